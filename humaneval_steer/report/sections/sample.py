"""Who rated, who was excluded, and what was filled in."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Details, Finding, Method, Missing, Paragraph, Section, Table
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.data import Data

POSITION = 10

_ANSWERS_IN_PROSE = 3
_UNRATED = Missing(
    "Nobody has rated the texts yet. Ratings would add the sample and its exclusions, analyses of variance, "
    "reliability, and the raters' agreement with automatic scores.",
    "humaneval-steer survey, then humaneval-steer ingest RATINGS",
)
_RULES = {
    "withdrawn": "withdrawals",
    "rejected": "rejected submissions",
    "preview": "previews",
    "declined_consent": "consent",
    "timed_out": "time-outs",
    "failed_screening": "screening passages",
    "failed_catch": "catch trials",
    "too_fast": "speed",
    "incomplete": "missing ratings",
    "failed_attention": "attention checks",
    "straight_lining": "straight-lining",
    "inconsistent": "consistency on identical texts",
    "manual": "the researcher's own decisions",
}
# The rules that check how well a person worked, each with what it needs in `raters`.
_CHECKS = {
    "failed_screening": "n_passages",
    "failed_attention": "n_failed_checks",
    "failed_catch": "catch_share",
    "too_fast": "duration",
    "straight_lining": "straight_share",
    "inconsistent": "self_disagreement",
}
_IMPUTATIONS = {
    "text_mean": "the other included raters' mean for the same text and scale",
    "condition_mean": "the included raters' mean for its condition and scale",
}


def build(data: Data) -> Section | None:
    flow = data.rows("exclusion_flow")
    n_people = flow[0]["n_remaining"] + flow[0]["n_excluded"] if flow else 0
    if not n_people:
        return Section("Sample", [_UNRATED]) if data.design.get("n_stimuli") else None
    n_kept = flow[-1]["n_remaining"]
    if not n_kept and not (data.scales or data.has("triplet_exclusions") or data.has_voters):
        text = f"{formats.count(n_people, 'person is', 'people are')} on record, but none of their answers."
        return Section("Sample", [Missing(text, "humaneval-steer ingest RATINGS")])
    if n_kept and data.design.get("has_rater_ids") is False:
        return _without_ids(data, n_people, n_kept)
    sentences = [_flow_sentence(n_people, n_kept), *_unchecked(data), _people(data), _imputed(data)]
    summary = " ".join(filter(None, sentences))
    blocks: list[Block] = [Paragraph(summary), _flow_table(data, n_people), *_demographics(data)]
    findings = _untouched(data)
    if not n_kept:
        findings.append(_nobody_left(flow, n_people))
    return Section("Sample", blocks, findings, [Method("Exclusions", _rules(data))])


def _nobody_left(flow: list[Row], n_people: int) -> Finding:
    worst = max(flow, key=lambda row: row["n_excluded"])
    reason = f"The rule “{worst['description']}” excluded {worst['n_excluded']:,}."
    return Finding(
        "Nobody's answers could be analysed.", f"{_flow_sentence(n_people, 0)} {reason}", "caution"
    )


def _without_ids(data: Data, n_rows: int, n_kept: int) -> Section:
    limits = (
        "The number of raters is not known, and their attention, speed and leniency can't be checked. "
        "There is no analysis of variance by rater, and agreement is one-way: it counts differences "
        "between raters as error. The tests treat a text's ratings as independent, so the intervals may be "
        "too narrow if the same people gave many of them."
    )
    title = "The ratings came without rater ids."
    left_out = f"Of {n_rows:,} rows of ratings, {n_rows - n_kept:,} were excluded." * (n_kept < n_rows)
    blocks: list[Block] = [Paragraph(" ".join(filter(None, [title, limits, left_out, _imputed(data)])))]
    return Section(
        "Sample", blocks, [Finding(title, limits, "caution")], [Method("Raters", f"{title} {limits}")]
    )


def _flow_sentence(n_people: int, n_kept: int) -> str:
    people = formats.count(n_people, "person", "people")
    if n_kept == n_people:
        return f"The sample is {people}, and nobody was excluded."
    n_excluded = n_people - n_kept
    return (
        f"Of {people}, {n_excluded:,} ({formats.percent(n_excluded / n_people)}) "
        f"{'was' if n_excluded == 1 else 'were'} excluded, which leaves {formats.count(n_kept, 'rater')}."
    )


def _unchecked(data: Data) -> list[str]:
    """Few exclusions say nothing of the raters where the checks did not run, or did not reach them."""
    applied = [row["reason"] for row in data.rows("exclusion_flow") if row["is_applied"]]
    checks = [reason for reason in applied if reason in _CHECKS]
    if not checks:
        return ["The analysis ran no check of the raters' attention or speed."]
    if data.has("triplet_exclusions") or not data.has("raters"):
        return []  # The triplet section tells this for each source.
    included = data["raters"].filter("is_included")
    return [
        f"The rule on {_RULES[reason]} could not be applied to {n:,} of those included, for lack of data."
        for reason in checks
        if (n := included[_CHECKS[reason]].null_count())
    ]


def _untouched(data: Data) -> list[Finding]:
    raters = [row["rater"] for row in data.rows("untouched_sliders") if row["is_included"]]
    if not raters:
        return []
    return [
        Finding(
            f"{formats.count(len(raters), 'included rater')} never moved a slider.",
            f"All the ratings of {formats.listing(raters, most=20)} are at the slider's starting value, "
            "which shrinks any effect. The command humaneval-steer decide exclude leaves them out.",
            "caution",
        )
    ]


def _people(data: Data) -> str:
    rows = data.rows("pooled_demographics")
    sentences = [f"Their mean age was {_numeric_answer(row)}." for row in rows if row["mean"] is not None]
    for field in ("sex", "gender"):
        answers = [row for row in rows if row["field"] == field and row["value"]][:_ANSWERS_IN_PROSE]
        if answers:
            shares = formats.listing(
                f"{formats.percent(row['share'])} {row['value'].lower()}" for row in answers
            )
            sentences.append(f"By {field}, those who answered were {shares}.")
    return " ".join(sentences)


def _numeric_answer(row: Row) -> str:
    return f"{formats.number(row['mean'], 1)} (SD {formats.number(row['sd'], 1)})"


def _answer(row: Row) -> str:
    if row["is_pooled"]:
        return "rarer answers"
    return row["value"] if row["mean"] is None else f"mean {_numeric_answer(row)}"


def _imputed(data: Data) -> str:
    if not data.has("imputations"):
        return ""
    n_ratings, n_imputed = data["imputations"].select("n_ratings", "n_imputed").sum().row(0)
    if not n_imputed:
        return f"The analyses use {formats.count(n_ratings, 'rating')}, none of them imputed."
    share = formats.percent(n_imputed / n_ratings, 2)
    return (
        f"Conclusions use the {formats.count(n_ratings - n_imputed, 'observed rating')}. The descriptive "
        "statistics, analyses of variance, block ICCs and Pearson's r with scores also use "
        f"{formats.count(n_imputed, 'imputed rating')} ({share})."
    )


def _flow_table(data: Data, n_people: int) -> Table:
    flow = data["exclusion_flow"].sort("position")
    is_listed = pl.col("is_applied") | (pl.col("n_excluded") > 0)
    start = pl.DataFrame({"description": ["Took part"], "n_remaining": [n_people]})
    skipped = [_RULES[reason] for reason in flow.filter(~is_listed)["reason"] if reason in _RULES]
    note = "A person counts under the first rule that excludes them."
    if skipped:
        note += (
            f" The rules on {formats.listing(skipped, most=20)} did not run, because they are off or had no "
            "data."
        )
    return Table(
        "exclusion_flow",
        "Exclusions, in the order in which the rules apply",
        flow,
        [
            columns.text("Rule", "description"),
            columns.number("Excluded", "n_excluded", 0),
            columns.number("Remaining", "n_remaining", 0),
        ],
        printed=pl.concat([start, flow.filter(is_listed)], how="diagonal_relaxed"),
        note=note,
    )


def _demographics(data: Data) -> list[Block]:
    if not data.has("pooled_demographics"):
        return []
    frame = data["pooled_demographics"].sort("field", "is_pooled", -pl.col("n"), "value")
    table = Table(
        "demographics",
        "The included raters",
        frame,
        [Column("Answer", _answer, False), columns.size(), columns.percent("Share", "share")],
        group_by="field",
        note="Percentages are of those who answered. Answers that fewer than five people gave are pooled.",
    )
    return [Details("Demographics", [table])]


def _rules(data: Data) -> str:
    rules = [row for row in data.rows("exclusion_flow") if row["is_applied"]]
    described = "; ".join(row["description"][0].lower() + row["description"][1:] for row in rules)
    sentences = [f"A person was excluded under the first of these rules that applied: {described}."]
    if [row["reason"] for row in rules] == ["no_data"]:
        sentences = ["The only ground for exclusion was to have given no answers."]
    sentences += _unchecked(data)
    tolerance = data.setting("exclusions.screening_tolerance")
    if tolerance is not None and any(row["reason"] == "failed_screening" for row in rules):
        flat = "" if data.setting("exclusions.screening_literal") else ", unless all were that close"
        sentences.append(
            f"A screening passage counted as correct if its expected scale was within {tolerance:g} of the "
            f"highest of the rater's ratings of it{flat}. Scales of quality did not count."
        )
    if data.has("imputations") and data["imputations"]["n_imputed"].sum():
        source = _IMPUTATIONS[data.setting("design.imputation") or "condition_mean"]
        sentences.append(
            f"Mean imputation replaced a missing rating with {source}. No "
            "conclusion uses the imputed ratings."
        )
    return " ".join(sentences)
