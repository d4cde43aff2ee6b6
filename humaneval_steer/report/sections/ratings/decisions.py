"""Which strength to use, by a fixed-sequence non-inferiority test."""

import polars as pl

from humaneval_steer.report import columns, formats
from humaneval_steer.report.blocks import (
    Block,
    Bullets,
    Details,
    Figure,
    Finding,
    Method,
    Missing,
    Note,
    Paragraph,
    Section,
    Table,
)
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.ratings.tradeoffs import gain_against_quality
from humaneval_steer.report.columns import Column, Row
from humaneval_steer.report.conditions import Conditions, level_labels
from humaneval_steer.report.data import Data
from humaneval_steer.report.text.inference import aims, reasons, series_column
from humaneval_steer.report.text.measures import damage_scorers
from humaneval_steer.report.text.ratings.caveats import cut_off, shared_corpus

POSITION = 25

_TITLE = "Which strength to use"
_MARGIN = "decisions.quality_margin"
_VERDICTS = ("recommended", "tied with it", "non-inferior", "non-inferiority not shown")
_AUTOMATIC = "Where the basis is automatic, no person has confirmed the gain or the quality."


def build(data: Data) -> Section | None:
    if not data.has("recommendations"):
        notes = data.notes("recommendations")
        has_strengths = any(factor.name == "strength" for factor in data.factors)
        return Section(_TITLE, [Missing(" ".join(notes))]) if notes and has_strengths else None
    conditions = Conditions(data)
    best, steps = (
        conditions.sort(data[name]).sort("is_negative", maintain_order=True)
        for name in ("recommendations", "tradeoffs")
    )
    named = _named(best, conditions, "tied_strengths", "scale")
    rated = [scale.name for scale in data.scales if scale.name in data.quality_scales]
    measured = [f"{kind}{name}" for name in damage_scorers(data) for kind in ("", "measured ")]
    is_damage = pl.col("quality_scale").is_in(measured) & (pl.col("basis") == "automatic")
    judged = {*rated, *steps.remove(is_damage)["quality_scale"].drop_nulls()}
    quality = formats.listing(sorted(judged), last="or") or "quality"
    loss = f"a loss of {quality} of more than {formats.label(100.0 * data.setting(_MARGIN))}% of its scale"
    if steps.filter(is_damage).height:
        loss = f"{loss}, and " * bool(judged) + "a loss beyond the margin on any measure of damage"
    blocks: list[Block] = [
        Paragraph(_introduction(loss)),
        *[Note(_AUTOMATIC)] * ("automatic" in best["basis"]),
        _table(best, named, conditions),
        Bullets(reasons(best, conditions)),
    ]
    rows = _named(steps, conditions, "is_collapsed", "goal").with_columns(
        verdict=_verdicts(steps), level=level_labels(steps["strength"])
    )
    for part in rows.drop_nulls(["gain", "quality_bound"]).partition_by("basis"):
        blocks.append(_figure(_upright(part)))
    blocks.append(
        Details("Gain and quality at every strength", [_steps_table(steps, rows)], is_printed=False)
    )
    was_weighed = steps["quality_scale"].is_not_null().any()
    findings = [*_collapses(rows.filter("is_collapsed", ~is_damage)), _finding(named, _caveats(best, data))]
    return Section(_TITLE, blocks, findings, [_method(loss)] * was_weighed)


def _named(frame: pl.DataFrame, conditions: Conditions, *more: str) -> pl.DataFrame:
    fields = (
        "strength",
        "basis",
        "gain",
        "conf_low",
        "conf_high",
        "quality_change",
        "quality_bound",
        "margin",
        "quality_scale",
    )
    return frame.select(*fields, *more).with_columns(aims(frame, conditions))


def _verdicts(steps: pl.DataFrame) -> pl.Series:
    flags = steps.select("is_recommended", "is_tied", "is_acceptable", otherwise=True)
    return pl.Series([_VERDICTS[row.index(True)] for row in flags.rows()])


def _introduction(loss: str) -> str:
    return (
        "The recommended strength has the largest significant gain among the strengths that pass a "
        f"non-inferiority test, which must rule out {loss}. The strengths are tested in a fixed sequence, "
        "which ends at the first one that fails."
    )


def _method(loss: str) -> Method:
    return Method(
        "Recommendations",
        "A fixed-sequence non-inferiority test (Blackwelder, 1982; Maurer, Hothorn and Lehmacher, 1995) "
        "took the strengths in order, outwards from zero and separately for each sign. A strength was "
        f"non-inferior if a one-sided 95% confidence bound ruled out {loss}, both there and at every weaker "
        "strength. Among the non-inferior strengths whose gain was significant after Holm's (1979) "
        "adjustment, the one with the largest gain was recommended. The others count as tied with it, "
        "unless a direct, Holm-adjusted contrast showed that they gain less.",
    )


def _collapses(rows: pl.DataFrame) -> list[Finding]:
    """For each scale of quality, the weakest strength of each series at which it fell past the margin."""
    findings = []
    for (scale, basis), part in rows.group_by("quality_scale", "basis", maintain_order=True):
        first = part.sort(pl.col("strength").abs(), maintain_order=True).unique(
            "series", keep="first", maintain_order=True
        )
        told = first.to_dicts()
        where = formats.listing(f"{formats.label(row['strength'])} for {row['series']}" for row in told)
        losses = formats.span(first["quality_change"].abs(), formats.number)
        findings.append(
            Finding(
                f"{formats.heading(str(scale))} collapsed at strength {where}.",
                f"Its {'ratings' if basis == 'human' else 'automatic scores'} there were worse than those "
                f"of unsteered text by {losses}. That exceeds the non-inferiority margin of "
                f"{formats.span(first['margin'], formats.number)} with one-sided 95% confidence.",
                "caution",
            )
        )
    return findings


def _caveats(best: pl.DataFrame, data: Data) -> str:
    chosen, conditions = best.drop_nulls("strength"), Conditions(data)
    if chosen.is_empty():
        return ""
    told = [shared_corpus(scorer, data) for scorer in chosen["scorer"].unique(maintain_order=True)]
    if chosen["reason"].str.contains(") is unchecked.", literal=True).any():
        told.append(" The judge of quality is unchecked: it was not tested on damaged texts.")
    doses = chosen.with_columns(pl.col("strength").alias(conditions.dose or "strength"))
    return "".join(told) + cut_off(conditions.tidy(doses), data)


def _finding(rows: pl.DataFrame, caveats: str) -> Finding:
    chosen, without = rows.drop_nulls("strength"), rows.filter(pl.col("strength").is_null())
    if chosen.is_empty():
        why = "No strength has both a significant gain and non-inferior text quality."
        if rows["scale"].is_null().all():
            why = "No single scale measures the gain. That needs a scale named after each style."
        elif rows["quality_scale"].is_null().all():
            why = (
                "The non-inferiority test needs ratings of quality, or a judge or measure of damage that "
                "has not failed its check."
            )
        return Finding("No strength can be recommended.", why, "inconclusive")
    is_mixed = chosen["basis"].n_unique() > 1
    marks = [" (by automatic scores)" * (basis != "human") for basis in chosen["basis"]]
    picks = [
        f"{formats.label(row['strength'])} for {row['series']}{mark * is_mixed}"
        for row, mark in zip(chosen.to_dicts(), marks, strict=True)
    ]
    picks[-1] += marks[-1] * (not is_mixed)
    evidence = (
        "That gives the largest significant gain among the strengths whose text quality is non-inferior to "
        "that of unsteered text."
    )
    if chosen["tied_strengths"].list.len().sum():
        evidence += " Some other strengths do not gain significantly less."
    if without.height:
        evidence += f" No strength can be recommended for {formats.listing(without['series'].to_list())}."
    between = "; " if chosen["series"].str.contains(", ").any() else ", "
    return Finding(f"Use strength {formats.listing(picks, between=between)}.", evidence + caveats)


def _tied(row: Row) -> str:
    return ", ".join(map(formats.label, row["tied_strengths"]))


def _measures() -> list[Column]:
    return [
        columns.number("Gain", "gain", signed=True),
        columns.interval(),
        columns.number("Quality", "quality_change", signed=True),
        columns.number("95% bound", "quality_bound", signed=True),
        columns.text("Quality scale", "quality_scale"),
    ]


def _table(best: pl.DataFrame, rows: pl.DataFrame, conditions: Conditions) -> Table:
    printed = [
        series_column(conditions),
        Column("Strength", lambda row: "none" if row["strength"] is None else formats.label(row["strength"])),
        Column("Tied with", _tied, is_numeric=False),
        *_measures(),
        columns.text("Basis", "basis"),
    ]
    saved = best.with_columns(pl.col("tied_strengths").cast(pl.List(pl.String)).list.join(" "))
    note = (
        "Gain and quality are changes from unsteered text. Quality is given for the scale that is closest "
        "to failing the non-inferiority test, with its one-sided 95% confidence bound. The largest of "
        "several gains tends to be overestimated."
    )
    if "automatic" in best["basis"]:
        note += " On a measure of damage, quality is minus the loss, so −1 is wrecked text."
    return Table("recommendations", "Recommended strengths", saved, printed, printed=rows, note=note)


def _steps_table(steps: pl.DataFrame, rows: pl.DataFrame) -> Table:
    printed = [columns.text("Strength", "level"), *_measures(), columns.text("Verdict", "verdict")]
    return Table(
        "tradeoffs", "Gain and quality at every strength", steps, printed, printed=rows, group_by="series"
    )


def _upright(rows: pl.DataFrame) -> pl.DataFrame:
    """Turn gain and quality so that more is better, and put quality scales of unlike ranges on one."""
    sign = pl.when(pl.col("quality_bound") > pl.col("quality_change")).then(-1).otherwise(1)
    stretch = (pl.col("margin").max() / pl.col("margin")).fill_nan(1)
    return rows.with_columns(
        pl.col("quality_change", "quality_bound") * sign * stretch,
        gain=pl.when(goal="lower").then(-pl.col("gain")).otherwise("gain"),
        margin=pl.col("margin").max(),
        is_stretched=stretch != 1,
    )


def _figure(rows: pl.DataFrame) -> Figure:
    verdict = pl.col("verdict")
    is_stop = (verdict == _VERDICTS[-1]) & verdict.is_first_distinct()
    is_landmark = (
        (verdict == "recommended") | is_stop | (pl.col("strength").abs() == pl.col("strength").abs().max())
    )
    rows = rows.sort(pl.col("strength").abs().rank("dense").over("series"), maintain_order=True).with_columns(
        limit=-pl.col("margin"), tag=pl.when(is_landmark.over("series")).then("level").otherwise(pl.lit(""))
    )
    shown = charts.excerpt(rows, "series", "panels")
    chart = gain_against_quality(shown.rows, _VERDICTS)
    basis = rows["basis"][0]
    title = f"Gain against quality, by {'ratings' if basis == 'human' else 'automatic scores'}"
    note = (
        "The line joins the strengths in order. Points that are higher and further right are better. Each "
        "bar reaches the one-sided 95% confidence bound of quality, which must lie to the right of the "
        "dashed non-inferiority margin."
    )
    note += " The quality scales are rescaled to the widest one's margin." * rows["is_stretched"].any()
    return Figure(f"gain_against_quality_{basis}", title, chart, note=note + shown.note)
