"""The contrasts on which the findings rest."""

import polars as pl
from markupsafe import Markup

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Details,
    Finding,
    Heading,
    Method,
    Missing,
    Paragraph,
    Remark,
    Section,
    Table,
)
from humaneval_steer.report.charts.ratings.effects import MOST_LINES, effects_figure
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text import inference
from humaneval_steer.report.text.measures import TEXT_FEATURES, cautions, failed_scorers
from humaneval_steer.report.text.rankings import ranked
from humaneval_steer.report.text.ratings.contrasts import (
    BASELINE,
    MARGINAL,
    PAIR,
    UNSTEERED,
    Wording,
    by_kind,
    kind_of,
    largest,
    tidy,
)

POSITION = 20

_EFFECT_SIZE = (
    "The effect size d is the difference divided by the square root of the summed variance components "
    "(Westfall, Kenny and Judd, 2014)."
)
_D = columns.number(Markup("<i>d</i>"), "effect_size", signed=True)
_AUTOMATIC = Finding(
    "These findings rest on automatic scores.",
    "No human ratings have been analysed. A scorer can see a difference that readers do not, and miss one "
    "that they do.",
    "caution",
)
_AFTER_VOTES = Finding("The findings below rest on automatic scores, not on the votes.", kind="caution")
_ONE_PROMPT = Finding(
    "These findings hold for these texts only.",
    "Where a condition has a single prompt or text, the tests say nothing about others.",
    "caution",
)


def build(data: Data) -> Section | None:
    conditions = Conditions(data)
    if data.has_ratings:
        return _from_ratings(data, conditions)
    if data.has("score_descriptives"):
        return _from_scores(data, conditions)
    if data.has("win_rates") or data.has_voters:
        return None
    if not data.design.get("n_stimuli") and (data.has("triplet_accuracy") or data.has("embedding_fits")):
        return None
    text = (
        "This section needs ratings or automatic scores of the texts. It shows what differs between the "
        "conditions."
    )
    return Section("Effects", [Missing(text, "humaneval-steer ingest RATINGS, or humaneval-steer run")])


def _from_ratings(data: Data, conditions: Conditions) -> Section:
    if not data.has("effects"):
        return _without_contrasts(data, "effects")
    rows = tidy(data["effects"], conditions)
    findings = Wording(conditions, is_ranked=not ranked(data, conditions).is_empty()).findings(rows)
    findings += _scope(data, rows)
    blocks = [
        Paragraph(_introduction(rows, conditions)),
        *map(Remark, data.notes("effects")),
        *_blocks("effects", "ratings", data["effects"], conditions),
    ]
    return Section("Effects", blocks, findings, [_method(data, data["effects"], rows)])


def _from_scores(data: Data, conditions: Conditions) -> Section:
    frame = data["score_effects"]
    frame = frame if frame.is_empty() else frame.filter(pl.col("scorer") != TEXT_FEATURES)
    if frame.is_empty():
        return _without_contrasts(data, "score_effects")
    everything = tidy(frame, conditions)
    blocks: list[Block] = [
        Paragraph(_introduction(everything, conditions)),
        *map(Remark, data.notes("score_effects")),
    ]
    findings = [_AFTER_VOTES if data.has("win_rates") else _AUTOMATIC]
    # Scorers of style come before those of quality alone.
    scorers = frame.sort(pl.col("family") != "primary", "scorer")["scorer"].unique(maintain_order=True)
    for place, scorer in enumerate(scorers, 1):
        part = frame.filter(scorer=scorer)
        if scorer not in failed_scorers(data):
            findings += Wording(conditions, scorer).findings(tidy(part, conditions))
        blocks += [
            Heading(f"By {scorer}"),
            *cautions(data, [scorer]),
            *_blocks(f"score_effects_{place}", f"the scores of {scorer}", part, conditions),
        ]
    return Section("Effects", blocks, findings + _scope(data, everything), [_method(data, frame, everything)])


def _scope(data: Data, rows: pl.DataFrame) -> list[Finding]:
    is_narrow = data.design.get("n_prompts") == 1 or "rater" in rows["unit"]
    return [_ONE_PROMPT] if is_narrow else []


def _without_contrasts(data: Data, analysis: str) -> Section:
    if data.factors:
        reason = " ".join(data.notes(analysis)) or "A contrast needs two conditions with data."
        finding = Finding("No conditions could be compared.", reason, "inconclusive")
        return Section("Effects", [Missing(f"There are no contrasts. {reason}")], [finding])
    finding = Finding(
        "The texts are not divided into conditions, so no effect is tested.",
        "The report describes the scales, and how far their measurements agree.",
        "inconclusive",
    )
    missing = Missing(
        "This section needs conditions to compare. If some columns of the file identify the conditions, "
        "name them:",
        "humaneval-steer ingest RATINGS --factors A,B",
    )
    return Section("Effects", [missing], [finding])


def _introduction(rows: pl.DataFrame, conditions: Conditions) -> str:
    sentences = {
        UNSTEERED: "Each steered condition is compared with the unsteered text.",
        MARGINAL: "The levels of each factor are compared by their marginal means.",
        BASELINE: f"Conditions are compared with “{conditions.baseline}” at equal {conditions.dose}.",
        PAIR: f"Conditions are compared with “{conditions.baseline}”."
        if conditions.baselines
        else "Conditions are compared in pairs.",
    }
    return " ".join(sentences[kind] for kind in by_kind(rows))


def _method(data: Data, frame: pl.DataFrame, rows: pl.DataFrame) -> Method:
    opening = "Effects are contrasts of estimated marginal means (Searle, Speed and Milliken, 1980)."
    sentences = [opening, _introduction(rows, Conditions(data))]
    if UNSTEERED in rows["kind"]:
        sentences.append("Copies of a prompt's unsteered text count as one text.")
        held = [f.name for f in data.factors if f.name not in ("style", "strength") and f.baseline is None]
        if held:
            sentences.append(
                f"Where possible, both sides of a contrast had the same {formats.listing(held)}."
            )
    sentences += _testing(frame, rows, failed_scorers(data))
    return Method("Effects", " ".join([*sentences, _EFFECT_SIZE]))


def _testing(frame: pl.DataFrame, rows: pl.DataFrame, failed: list[str]) -> list[str]:
    scope = {
        "primary": "the styles' own scales" if rows["is_own"].any() else "the main contrasts",
        "quality": "text quality",
        "spillover": "spill-over onto other scales, which is exploratory",
    }
    families = [words for family, words in scope.items() if family in rows["family"]]
    within = (
        f"separately for {formats.listing(families)}" if len(families) > 1 else "over all contrasts together"
    )
    scorers = frame["scorer"] if "scorer" in frame.columns else pl.repeat("", frame.height, eager=True)
    each = ", for each scorer" * (scorers.n_unique() > 1)
    sentences = [f"Tests are two-sided at the 5% level, with Holm's (1979) adjustment {within}{each}."]
    if len(set(scorers.filter(frame["family"] == "primary")) - set(failed)) > 1:
        sentences.append(
            "A Bonferroni correction covers the scorers of the primary scales: a scorer's effects are "
            "claimed only if one of them has an adjusted p below .05 divided by the number of these "
            "scorers."
        )
    if "quality" in rows["family"]:
        sentences.append(
            "A gatekeeping procedure (Dmitrienko, Offen and Westfall, 2003) covers text quality: changes "
            "in quality are claimed only if a primary effect is claimed, or if one of them has an adjusted "
            "p below .005."
        )
    return [*sentences, "The 95% confidence intervals are not adjusted."]


def _blocks(name: str, measure: str, frame: pl.DataFrame, conditions: Conditions) -> list[Block]:
    blocks: list[Block] = []
    planned, spillover = (frame.filter(pl.col("family") != "spillover"), frame.filter(family="spillover"))
    for kind, rows in by_kind(tidy(planned, conditions)).items():
        # The plain name is for the main contrasts of conditions.
        is_main = kind == PAIR or (kind != MARGINAL and not blocks)
        part = planned.filter(kind_of(conditions) == kind)
        blocks += _of_kind(name if is_main else f"{name}_{kind}", measure, part, rows, conditions)
    if not spillover.is_empty():
        table = _table(
            f"{name}_spillover", f"Exploratory contrasts in {measure} of other styles", spillover, conditions
        )
        told = Wording(conditions).spillover(tidy(spillover, conditions))
        blocks += [Paragraph(told), Details("Every spill-over contrast", [table], is_printed=False)]
    return blocks


def _of_kind(
    name: str, measure: str, frame: pl.DataFrame, rows: pl.DataFrame, conditions: Conditions
) -> list[Block]:
    kind = rows["kind"][0]
    figure = effects_figure(name, measure, rows, conditions)
    table = _table(name, figure.title, frame, conditions)
    if conditions.dose and kind in (UNSTEERED, BASELINE):
        summary = _summary(f"{name}_summary", rows, conditions)
        return [figure, summary, Details("Every contrast", [table], is_printed=False)]
    if rows.height <= MOST_LINES:
        return [figure, table]
    tally = f"{rows['is_significant'].sum():,} of {rows.height:,} are significant"
    return [Details(f"{figure.title}: {tally}", [figure, table], is_printed=False)]


def _table(name: str, title: str, frame: pl.DataFrame, conditions: Conditions) -> Table:
    rows = conditions.sort_scales(tidy(frame, conditions))
    compared = conditions.columns()
    if (rows["kind"] != UNSTEERED).any():
        compared = [columns.text("Condition", "contrast"), columns.text("Minus", "reference")]
    return Table(
        name,
        title,
        conditions.sort_scales(conditions.sort(frame)),
        [*compared, *inference.tested("Difference"), _D],
        printed=rows,
        group_by="scale",
        note=f"{inference.BOLD} The column d is the standardised effect size."
        + " Differences of rates are in percentage points (pp)." * rows["is_rate"].any(),
    )


def _significant_levels(row: Row) -> str:
    first, _, others = row["significant"].partition(", ")
    if others and row["is_onwards"]:
        return "all" if row["is_always"] else f"{first} and above"
    return row["significant"] or "none"


def _summary(name: str, rows: pl.DataFrame, conditions: Conditions) -> Table:
    series = ("scale", "group")
    levels = rows.group_by(series, maintain_order=True).agg(
        significant=pl.col("level").filter("is_significant").str.join(", "),
        is_always=pl.col("is_significant").all(),
        is_onwards=(pl.col("is_significant").cum_max() == pl.col("is_significant")).all(),
    )
    top = largest(rows).unique(series, keep="first")
    summary = levels.join(top, on=series, maintain_order="left").with_columns(
        heading=pl.when("is_own").then(pl.lit("The style's own scale")).otherwise("scale")
    )
    summary = summary.sort(~pl.col("is_own"), "heading", maintain_order=True)
    is_change = rows["kind"][0] == UNSTEERED
    noun = "change" if is_change else "difference"
    printed = [
        *conditions.columns()[:-1],
        Column("Significant at", _significant_levels, is_numeric=False),
        Column(
            "Unsteered" if is_change else "Baseline",
            lambda row: formats.mean(row["reference_mean"], row["is_rate"]),
        ),
        inference.estimate(f"Largest {noun}"),
        Column("95% CI", formats.ends),
        _D,
        Column(f"At {conditions.dose}", lambda row: row["level"]),
    ]
    fields = (
        "significant",
        "reference_mean",
        "estimate",
        "conf_low",
        "conf_high",
        "p_adjusted",
        "effect_size",
        "dose",
    )
    return Table(
        name,
        f"Significant {noun}s by {conditions.dose}",
        summary.select(*series, *fields),
        printed,
        printed=summary,
        group_by="heading",
        note=(
            "The largest of several estimates tends to overestimate its effect. The column d is the "
            "standardised effect size."
        ),
    )
