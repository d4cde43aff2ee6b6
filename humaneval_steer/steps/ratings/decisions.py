"""Filling the tables that build on the effects."""

import polars as pl

from humaneval_steer import stats
from humaneval_steer.stats.ratings._intervention_comparisons import compare_best
from humaneval_steer.stats.ratings.damage import control_damage, damage_table
from humaneval_steer.stats.ratings.evidence import Evidence, best_scorer, needs_scores, weigh_evidence
from humaneval_steer.steps.ratings.gates import Gates, automatic_gates
from humaneval_steer.steps.ratings.inputs import RatingInputs, lower_among, noting, quality_among
from humaneval_steer.steps.ratings.robustness import check_robustness
from humaneval_steer.steps.shared.context import Analysis


def fill_decisions(analysis: Analysis, given: RatingInputs) -> None:
    results = analysis.results
    quality = quality_among(analysis, given.data.scales)
    evidence = _evidence(analysis, given)
    with noting(analysis):
        if evidence:
            results["tradeoffs"], results["recommendations"] = weigh_evidence(
                evidence, results.get("score_effects")
            )
            _compare_interventions(analysis, evidence)
        else:
            analysis.notes.append(
                ("recommendations", None, "There are no ratings, and no usable scores of a style.")
            )
        _compare_controls(analysis, given)
        if given.intactness.height:
            kept, margin = stats.as_ratings(given.intactness), analysis.settings.decisions.damage_margin
            results["damage"] = damage_table(given.prepare(kept), margin)
            if kept["is_control"].any():
                results["control_damage"] = control_damage(
                    kept, given.factors, given.baselines_in(kept), margin
                )
        if evidence:
            _follow_up(analysis, given, evidence[0])
        if given.data.panels:
            results["moderators"] = stats.moderators(given.data, _demographics(analysis), quality=quality)
            results["fatigue"] = stats.fatigue(given.data)
        if given.data.panels and given.scores.height:
            results["stand_in"] = stats.stand_in(given.data, given.scores)
            results["powered_effects"] = stats.powered_effects(given.data, given.scores, quality=quality)
    if analysis.is_full and evidence:
        check_robustness(analysis, evidence[0])


def _evidence(analysis: Analysis, given: RatingInputs) -> list[Evidence]:
    """People's ratings first, then automatic scores where those are needed."""
    share = analysis.settings.decisions.quality_margin
    found = []
    if given.data.panels:
        widths = dict(analysis.reader.rows("select scale, maximum - minimum from scales"))
        margins = {scale: share * widths[scale] for scale in quality_among(analysis, given.data.scales)}
        found.append(Evidence(given.data, margins, None, lower_among(analysis, given.data.scales)))
    quality = quality_among(analysis, set(given.scores["scale"].unique()), is_scored=True)
    if needs_scores(given.data, given.scores) and (
        best := best_scorer(given.scores, quality, given.validity)
    ):
        (scorer, scores), gates = best, automatic_gates(analysis, given)
        data = given.prepare(stats.as_ratings(pl.concat([scores, *gates.scores], how="vertical_relaxed")))
        margins = {name: margin for name, margin in gates.margins.items() if name in data.scales}
        lower = lower_among(analysis, set(scores["scale"].unique())) + gates.lower_is_better
        lower = [name for name in lower if name in data.scales]
        found.append(Evidence(data, margins, scorer, lower, _caveat(gates)))
    return found


def _caveat(gates: Gates) -> str:
    unchecked = f" The judge of quality ({', '.join(gates.unchecked)}) is unchecked."
    left_out = f" These measures did not pass their checks, and were left out: {', '.join(gates.left_out)}."
    return unchecked * bool(gates.unchecked) + left_out * bool(gates.left_out)


def _follow_up(analysis: Analysis, given: RatingInputs, main: Evidence) -> None:
    """Trends and spill-over: in people's ratings, or else in the scores that the gains rest on."""
    data = given.scorers[main.scorer] if main.scorer else main.data
    quality = quality_among(analysis, data.scales, is_scored=bool(main.scorer))
    for name, test in (("trends", stats.trends), ("spillover", stats.spillover)):
        analysis.results[name] = test(data, quality=quality).with_columns(
            scorer=pl.lit(main.scorer, pl.String)
        )


def _compare_interventions(analysis: Analysis, evidence: list[Evidence]) -> None:
    steps = analysis.results["tradeoffs"]
    if "intervention" in steps.columns:
        analysis.results["intervention_comparisons"] = pl.concat(
            compare_best(each.data, steps.filter(pl.col("scorer").eq_missing(each.scorer))).with_columns(
                basis=pl.lit("automatic" if each.scorer else "human"), scorer=pl.lit(each.scorer, pl.String)
            )
            for each in evidence
        )


def _compare_controls(analysis: Analysis, given: RatingInputs) -> None:
    sources: dict[str | None, pl.DataFrame] = {None: given.ratings}
    for part in given.scores.sort("scorer").partition_by("scorer"):
        sources[part["scorer"][0]] = stats.as_ratings(part)
    found = [
        stats.control_comparisons(
            frame,
            given.factors,
            given.baselines_in(frame),
            quality_among(analysis, set(frame["scale"]), is_scored=bool(scorer)),
        ).with_columns(scorer=pl.lit(scorer, pl.String))
        for scorer, frame in sources.items()
        if frame["is_control"].any()
    ]
    if found:
        analysis.results["control_comparisons"] = pl.concat(found)
    else:
        analysis.notes.append(("control_comparisons", None, "No control texts were rated or scored."))


def _demographics(analysis: Analysis) -> pl.DataFrame:
    fields = analysis.settings.decisions.moderators
    return analysis.reader.table("demographics").filter(pl.col("field").is_in(fields))
