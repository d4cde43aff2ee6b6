"""The omnibus tests, by rater and by prompt."""

import polars as pl
from markupsafe import Markup

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import Block, Method, Missing, Paragraph, Remark, Section, Table
from humaneval_steer.report.columns import Column
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data
from humaneval_steer.report.text import apa

POSITION = 40

_COLUMNS = (
    Column("Term", lambda row: row["term"].replace(":", " × "), is_numeric=False),
    columns.number(Markup("<i>df</i><sub>1</sub>"), "df1"),
    columns.number(Markup("<i>df</i><sub>2</sub>"), "df2"),
    columns.number(Markup("<i>F</i>"), "f"),
    columns.p_value(Markup("<i>p</i>")),
    columns.bounded(Markup("η<sub>p</sub><sup>2</sup>"), "eta_p2", 3),
    columns.bounded("ε", "epsilon"),
    columns.p_value(Markup("Mauchly <i>p</i>"), "mauchly_p"),
)


def build(data: Data) -> Section | None:
    if not data.has_ratings:
        return None
    notes = data.notes("anova")
    if not data.has("anova"):
        reason = " ".join(notes) or "It needs ratings of at least two conditions."
        return Section("Analysis of variance", [Missing(f"There is no analysis of variance. {reason}")])
    conditions = Conditions(data)
    frame = data["anova"].sort(pl.col("term").str.count_matches(":"), _factor_order(data), "term")
    by_unit = conditions.sort_scales(frame).partition_by("unit", as_dict=True)
    units = [unit for unit in ("rater", "prompt") if (unit,) in by_unit]
    blocks: list[Block] = [
        Paragraph(_introduction(units)),
        Paragraph(_tally(frame, units)),
        *map(Remark, notes),
    ]
    blocks += [_table(unit, by_unit[unit,], conditions) for unit in units]
    return Section("Analysis of variance", blocks, methods=[_method(units)])


def _method(units: list[str]) -> Method:
    by = " and again ".join(f"with {unit}s as the unit" for unit in units)
    return Method(
        "Analysis of variance",
        f"A repeated-measures analysis of variance (ANOVA) was run on each scale's cell means, {by}. The "
        "degrees of freedom of repeated factors always have the Greenhouse-Geisser correction (Greenhouse "
        "and Geisser, 1959), and the p values are not adjusted. The effect size is partial eta squared.",
    )


def _factor_order(data: Data) -> pl.Expr:
    places = {factor.name: place for place, factor in enumerate(data.factors)}
    return pl.col("term").replace_strict(places, default=len(places))


def _introduction(units: list[str]) -> str:
    text = (
        "These omnibus tests ask whether the conditions differ at all. They do not say which differ, or in "
        "which direction, so the findings do not rest on them."
    )
    if "prompt" in units and "rater" in units:
        text += (
            " The test by rater treats the prompts as fixed effects, so it applies only to these texts. "
            "The test by prompt asks whether an effect generalises to other prompts, and is usually the "
            "harder one to pass."
        )
    elif "rater" in units:
        text += (
            " With raters as the unit they treat the texts as fixed effects, and apply only to these texts."
        )
    return text


def _tally(frame: pl.DataFrame, units: list[str]) -> str:
    sentences = []
    for unit in units:
        tests = frame.filter(unit=unit).drop_nulls("p_value")
        if not tests.is_empty():
            n_small = tests.filter(pl.col("p_value") < 0.05).height
            top = tests.sort("eta_p2", "scale", descending=True, nulls_last=True).row(0, named=True)
            effect = f"{top['term'].replace(':', ' × ')} on {top['scale']}"
            sentences.append(
                f"By {unit}, {n_small:,} of {tests.height:,} tests had an unadjusted p below .05. The "
                f"largest effect was that of {effect}, {apa.f_test(top)}."
                if tests.height > 1
                else f"By {unit}, the test of the effect of {effect} gave {apa.f_test(top)}."
            )
    return " ".join(sentences)


def _table(unit: str, frame: pl.DataFrame, conditions: Conditions) -> Table:
    size = formats.span(frame["n_units"], "{:,}".format)
    note = "The degrees of freedom are multiplied by the Greenhouse-Geisser ε."
    if frame["mauchly_p"].has_nulls():
        note += f" Mauchly's test needs at least two contrasts, and more {unit}s than contrasts."
    between = frame.filter(kind="between")["term"].unique(maintain_order=True)
    if not between.is_empty():
        note += f" These terms vary between {unit}s: {formats.listing(between.str.replace_all(':', ' × '))}."
    return Table(
        f"anova_by_{unit}",
        f"Analysis of variance by {unit} (n = {size})",
        frame,
        _COLUMNS,
        group_by="scale",
        note=note,
        after=conditions.after("Table II") if unit == "rater" else "",
    )
