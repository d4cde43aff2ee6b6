"""The title of a preference study, its findings, and its results in APA style."""

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Finding
from humaneval_steer.report.columns import Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text import apa
from humaneval_steer.report.text.inference import aim, left_out, reasons

_MOST_TOLD = 5
_ALPHA = 0.05


def title(data: Data) -> str:
    if not data.has("win_rates"):
        return ""
    if is_steered(data):
        return "Preferences between steered and unsteered text"
    return f"Preferences among {formats.count(data['win_rates']['condition'].n_unique(), 'condition')}"


def paragraphs(data: Data) -> dict[str, str]:
    if not data.has("win_rates"):
        return {}
    effects = data.of_votes("effects").sort(~pl.col("is_headline"), "p_adjusted", nulls_last=True).to_dicts()
    chosen, conditions = data.of_votes("recommendations"), Conditions(data)
    return {
        "Preferences": apa.some(
            [_tested(row, conditions) for row in effects if row["family"] != "spillover"]
        ),
        "Recommended strengths": apa.some(reasons(chosen, conditions) if chosen.height else []),
        "Bias": apa.some([_bias(row) for row in data.rows("preference_biases")]),
        "Agreement between votes": apa.some([_agreement(row) for row in data.rows("preference_agreement")]),
    }


def voters(source: str) -> str:
    return "people" if source == "human" else f"the judge “{source}”"


def on(scale: str) -> str:
    """` on fluency`, or nothing for a study's one unnamed question."""
    return "" if scale == "preference" else f" on {scale}"


def is_steered(data: Data) -> bool:
    """Whether the effects are win rates against unsteered text, rather than differences in log-odds."""
    return any(map(_is_win_rate, data.of_votes("effects").head(1).to_dicts()))


def _is_win_rate(effect: Row) -> bool:
    """A system may be called unsteered too, but its `reference_mean` is its log-odds."""
    return effect["reference"] == "unsteered" and effect["reference_mean"] == 0.5


def findings(data: Data) -> list[Finding]:
    if not data.has("win_rates"):
        found = _of_judges(data)
    else:
        found = _of_steering(data) if is_steered(data) else _of_systems(data)
        if (source := data["win_rates"]["source"][0]) != "human":
            found.append(Finding(f"These votes come from {voters(source)}, not from people.", kind="caution"))
    for row in data.rows("preference_biases"):
        # Several biases are tested, so only a clear one is told.
        if row["p_value"] is not None and row["p_value"] < _ALPHA / 10:
            kinds = ("second", "first") if row["bias"] == "position" else ("shorter", "longer")
            claim = f"The votes of {voters(row['source'])} favoured the {kinds[row['log_odds'] > 0]} text."
            found.append(Finding(claim, _bias(row), "caution"))
    for row in data.rows("preference_agreement"):
        if row["source"] != row["other_source"] == "human":
            claim = (
                f"{voters(row['source'])} agreed with people in {formats.percent(row['agreement'])} of votes."
            )
            found.append(Finding(claim[0].upper() + claim[1:], _agreement(row)))
    return found


def _of_systems(data: Data) -> list[Finding]:
    effects, found = data.of_votes("effects"), []
    boards = data.of_votes("leaderboard").sort("scale", "rank", nulls_last=True).partition_by("scale")
    for board in boards[:_MOST_TOLD]:
        scale, fitted = board["scale"][0], board.drop_nulls("estimate")
        own = effects.filter(scale=scale)
        if fitted.height < board.height:
            found.append(_unranked(data, board))
        if fitted.height:
            found.append(_leader(data, fitted, own, board.height))
    return found + left_out(len(boards[:_MOST_TOLD]), len(boards), "scale")


def _of_judges(data: Data) -> list[Finding]:
    """Beside ratings or scores, which the conclusions rest on, a judge's votes only rank the conditions."""
    boards = data["judge_leaderboard"].sort("source", "scale", "rank", nulls_last=True)
    found, parts = [], boards.partition_by("source", "scale")
    for board in parts[:_MOST_TOLD]:
        source, fitted = board["source"][0], board.drop_nulls("estimate")
        if fitted.height < board.height:
            told = _unranked(data, board)
        else:
            told = _leader(data, fitted, fitted.clear(), board.height)
        caveat = " These are a model's votes, and the other findings do not rest on them."
        found.append(
            Finding(f"In the votes of {voters(source)}, {told.claim}", told.evidence + caveat, told.kind)
        )
    return found + left_out(len(found), len(parts), "leaderboard")


def _rates(data: Data, source: str, scale: str) -> pl.DataFrame:
    return pl.concat([data["win_rates"], data["judge_win_rates"]]).filter(source=source, scale=scale)


def _leader(data: Data, board: pl.DataFrame, effects: pl.DataFrame, n_conditions: int) -> Finding:
    top, second = board.head(2).to_dicts()
    where = on(top["scale"])
    among = " among the conditions that can be ranked" * (board.height < n_conditions)
    differing = effects.filter("is_headline")["contrast", "reference"].rows() if effects.height else []
    n_differing, n_pairs = len(differing), effects.height
    # Rank ranges are adjusted within a scale, and claims over all scales.
    beaten = {name for pair in differing if top["condition"] in pair for name in pair}
    rivals = [
        f"“{name}”"
        for name, rank_low in board.slice(1)["condition", "rank_low"].rows()
        if (name not in beaten if n_pairs else rank_low <= top["rank_low"])
    ]
    evidence = (
        f"The highest Bradley-Terry score was {formats.number(top['estimate'])} for “{top['condition']}”"
        f"{apa.interval(top, is_bounded=False)}, in log-odds, where zero is the average condition."
    )
    if n_pairs:
        evidence += f" {n_differing:,} of {formats.count(n_pairs, 'pair')} differed after Holm's adjustment."
    if top["scale"] in data.lower_is_better:
        evidence = evidence.replace("highest", "lowest", 1) + " Lower is better."
    rates = _rates(data, top["source"], top["scale"])
    for row in rates.filter(condition=top["condition"], opponent=second["condition"]).to_dicts():
        evidence += f" {_record(row)}"
    if not n_differing and n_pairs:
        return Finding(f"No preference was established{where}{among}.", evidence, "inconclusive")
    if rivals:
        doubt = f"{formats.listing(rivals, most=4, last='or')} could also rank first"
        return Finding(f"“{top['condition']}” ranked first{where}{among}, but {doubt}.", evidence)
    return Finding(f"“{top['condition']}” led{where}{among}.", evidence)


def _unranked(data: Data, board: pl.DataFrame) -> Finding:
    source, scale = board.select("source", "scale").row(0)
    names = board.filter(pl.col("estimate").is_null())["condition"].to_list()
    rates = _rates(data, source, scale).filter(pl.col("condition").is_in(names))
    told = (
        rates.sort(~pl.col("is_significant"), -pl.col("win_rate"), "condition", "opponent").head(1).to_dicts()
    )
    notes = [
        row["note"]
        for row in data.rows("analysis_notes")
        if (row["analysis"], row["scale"]) == ("leaderboard", scale)
    ]
    tests = [
        f"{_record(row)} That is {'' if row['is_significant'] else 'not '}significantly different from "
        "one half."
        for row in told
    ]
    listed = formats.listing((f"“{name}”" for name in names), most=4)
    claim = f"{listed} can't be given a Bradley-Terry score{on(scale)}."
    return Finding(claim, " ".join(notes + tests), "caution")


def _of_steering(data: Data) -> list[Finding]:
    conditions, found = Conditions(data), []
    scales = data.of_votes("effects").filter(pl.col("family") != "spillover").partition_by("scale")
    for rows in scales[: 2 * _MOST_TOLD]:
        scale, told = rows["scale"][0], rows.filter("is_headline")
        where = on(scale)
        is_lower_better = scale in data.lower_is_better
        verbs = ("won against", "lost against")
        if is_lower_better:
            verbs = ("was judged higher than", "was judged lower than")
        for is_win, verb in zip((True, False), verbs, strict=True):
            if (own := told.filter((pl.col("estimate") > 0) == is_win)).height:
                largest = own.sort(pl.col("estimate").abs()).row(-1, named=True)
                share = f"{own.height} of {formats.count(rows.height, 'condition')}"
                claim = f"Steered text {verb} unsteered text{where} in {share}."
                evidence = _tested(largest, conditions) + " Lower is better." * is_lower_better
                is_loss = rows["family"][0] == "quality" and not largest["is_better"]
                found.append(Finding(claim, evidence, "caution" if is_loss else "result"))
        if told.is_empty() and rows["family"][0] == "primary":
            largest = rows.sort("estimate", descending=is_lower_better).row(-1, named=True)
            claim = f"No preference for or against steered text was established{where}."
            found.append(Finding(claim, _tested(largest, conditions), "inconclusive"))
    found += left_out(len(scales[: 2 * _MOST_TOLD]), len(scales), "scale")
    chosen = data.of_votes("recommendations").to_dicts()
    picks = [_recommended(row, conditions) for row in chosen[: 2 * _MOST_TOLD]]
    return found + picks + left_out(len(picks), len(chosen), "recommendation")


def _recommended(row: Row, conditions: Conditions) -> Finding:
    goal = f" for {name}" if (name := aim(row, conditions)) else ""
    margin = ""
    if row["margin"] is not None:
        points = formats.label(round(100.0 * row["margin"], 6))
        margin = f" The non-inferiority margin is {points}{formats.POINTS} of win rate."
    if row["strength"] is None:
        return Finding(f"No strength is recommended{goal}.", row["reason"] + margin, "inconclusive")
    rate = _rate(row | {"estimate": row["gain"]}, 0.5)
    evidence = f"Its win rate against unsteered text{on(row['scale'])} was {rate}. {row['reason']}{margin}"
    return Finding(f"Use strength {formats.label(row['strength'])}{goal}.", evidence)


def _rate(row: Row, shift: float = 0) -> str:
    """A win rate and its interval, as `62%, 95% CI [55%, 69%]`."""
    rate = formats.percent(row["estimate" if shift else "win_rate"] + shift)
    if row["conf_low"] is None:
        return rate
    return (
        f"{rate}, 95% CI "
        f"[{', '.join(formats.percent(row[end] + shift) for end in ('conf_low', 'conf_high'))}]"
    )


def _record(row: Row) -> str:
    return (
        f"“{row['condition']}” won {row['n_wins']:,}, tied {row['n_ties']:,} and lost "
        f"{row['n_losses']:,} against "
        f"“{row['opponent']}”, a win rate of {_rate(row)}."
    )


def _tested(row: Row, conditions: Conditions) -> str:
    test = "" if row["p_adjusted"] is None else f", Holm-adjusted {formats.p_phrase(row['p_adjusted'])}"
    if _is_win_rate(row):
        level = row.get(conditions.dose or "")
        dose = "" if level is None else f"{conditions.dose} {formats.label(level)}"
        name = " at ".join(filter(None, [conditions.subject(row), dose]))
        return f"The win rate of {name} against unsteered text{on(row['scale'])} was {_rate(row, 0.5)}{test}."
    return (
        f"The Bradley-Terry score of “{row['contrast']}” minus that of “{row['reference']}”"
        f"{on(row['scale'])} was {formats.number(row['estimate'])} in log-odds"
        f"{apa.interval(row, is_bounded=False)}{test}."
    )


def _bias(row: Row) -> str:
    text = "the first text" if row["bias"] == "position" else "a text twice as long as the other"
    return (
        f"In the votes of {voters(row['source'])}{on(row['scale'])}, {text} had a win rate of {_rate(row)}, "
        "between conditions that are otherwise equally good."
    )


def _agreement(row: Row) -> str:
    who = f"Votes of {voters(row['source'])} agreed with those of {voters(row['other_source'])}"
    if row["source"] == row["other_source"]:
        who = f"Two votes of {voters(row['source'])} on the same two texts agreed"
    text = f"{who}{on(row['scale'])} in {formats.percent(row['agreement'])} of cases"
    if row["agreement_without_ties"] is not None:
        text += f" ({formats.percent(row['agreement_without_ties'])} without ties)"
    if row["alpha"] is not None:
        text += f", Krippendorff's α = {formats.bounded(row['alpha'])}{apa.interval(row)}"
    if row["spearman"] is not None:
        text += (
            f". Their Bradley-Terry scores correlated at Spearman's ρ = {formats.bounded(row['spearman'])}"
        )
    return f"{text}."
