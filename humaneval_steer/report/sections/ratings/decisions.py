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
from humaneval_steer.report.text.inference import aim, aims, left_out, reasons, series_column, together
from humaneval_steer.report.text.measures import damage_scorers, on_scale
from humaneval_steer.report.text.ratings.caveats import cut_off, shared_corpus

POSITION = 25

_TITLE = "Which strength to use"
_MOST_TOLD = 6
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
    named = _named(best, conditions, "tied_strengths")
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
    rows = _named(steps, conditions, "goal").with_columns(
        verdict=_verdicts(steps), level=level_labels(steps["strength"])
    )
    for part in rows.drop_nulls(["gain", "quality_bound"]).partition_by("basis"):
        blocks.append(_figure(_upright(part)))
    blocks.append(
        Details("Gain and quality at every strength", [_steps_table(steps, rows)], is_printed=False)
    )
    was_weighed = steps["quality_scale"].is_not_null().any()
    findings = [
        *_collapses(steps.filter("is_collapsed", ~is_damage), conditions),
        *_findings(best, _margins(steps, is_damage, data), conditions),
    ]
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
        "A fixed-sequence non-inferiority test (Maurer, Hothorn and Lehmacher, 1995) "
        "took the strengths in order, outwards from zero and separately for each sign. A strength was "
        f"non-inferior if a one-sided 95% confidence bound ruled out {loss}, both there and at every weaker "
        "strength. Among the non-inferior strengths whose gain was significant after Holm's (1979) "
        "adjustment, the one with the largest gain was recommended. The others count as tied with it, "
        "unless a direct, Holm-adjusted contrast showed that they gain less.",
    )


def _collapses(rows: pl.DataFrame, conditions: Conditions) -> list[Finding]:
    """For each scale of quality, the weakest strength of each series at which it fell past the margin."""
    findings, rows = [], rows.with_columns(aims(rows, conditions))
    for (scale, basis), part in rows.group_by("quality_scale", "basis", maintain_order=True):
        first = part.sort(pl.col("strength").abs(), maintain_order=True).unique(
            "series", keep="first", maintain_order=True
        )
        where = formats.listing(_pick(row, conditions) for row in first.to_dicts())
        span = on_scale(conditions.data, [str(scale)]) * (basis == "human")
        losses = formats.span(first["quality_change"].abs(), formats.number)
        findings.append(
            Finding(
                f"{formats.heading(str(scale))} collapsed at strength {where}.",
                f"Its {'ratings' if basis == 'human' else 'automatic scores'} there were worse than those "
                f"of unsteered text by {losses}{span}. That exceeds the non-inferiority margin of "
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


def _margins(steps: pl.DataFrame, is_damage: pl.Expr, data: Data) -> str:
    """A sentence with the non-inferiority margin of each scale of quality that decided something."""
    guards = steps.drop_nulls("quality_scale").group_by("margin", "basis", is_damage=is_damage)
    told = []
    for row in guards.agg(pl.col("quality_scale").unique().sort()).sort(pl.all()).to_dicts():
        span = on_scale(data, row["quality_scale"]) * (row["basis"] == "human")
        span = ", where 1 is as bad as wrecked text" if row["is_damage"] else span
        told.append(f"{formats.number(row['margin'])} in {formats.listing(row['quality_scale'])}{span}")
    return f" The non-inferiority margin is a loss of {'; and '.join(told)}." * bool(told)


def _pick(row: Row, conditions: Conditions) -> str:
    return " for ".join(filter(None, [formats.label(row["strength"]), aim(row, conditions)]))


def _findings(best: pl.DataFrame, margins: str, conditions: Conditions) -> list[Finding]:
    """A finding for each intervention, or each level of the other factors, that has a strength to use."""
    chosen = best.drop_nulls("strength")
    if chosen.is_empty():
        why = "No strength has both a significant gain and non-inferior text quality." + margins
        if best["scale"].is_null().all():
            why = "No single scale measures the gain. That needs a scale named after each style."
        elif best["quality_scale"].is_null().all():
            why = (
                "The non-inferiority test needs ratings of quality, or a judge or measure of damage that "
                "has not failed its check."
            )
        return [Finding("No strength can be recommended.", why, "inconclusive")]
    alike: dict[tuple[str, str | None], list[Row]] = {}
    for row in chosen.to_dicts():
        bare = row | {name: None for name in conditions.groups if name != "style"}
        alike.setdefault((conditions.context(row), row["scorer"]), []).append(bare)
    findings = [_use(rows, context, conditions) for (context, _), rows in alike.items()][:_MOST_TOLD]
    rule = (
        f" {'Each recommended strength' if chosen.height > 1 else 'That strength'} has the largest "
        f"significant gain among those whose text quality is non-inferior to that of unsteered text.{margins}"
    )
    if lacking := [aim(row, conditions) for row in best.filter(pl.col("strength").is_null()).to_dicts()]:
        names = together((name or "positive strengths" for name in lacking), last="or")
        rule += f" No strength can be recommended for {names}."
    last = findings.pop()
    findings.append(Finding(last.claim, last.evidence + rule + _caveats(best, conditions.data)))
    return findings + left_out(len(findings), len(alike), "set of recommendations", "sets of recommendations")


def _use(rows: list[Row], context: str, conditions: Conditions) -> Finding:
    scorer, data = rows[0]["scorer"], conditions.data
    picks = formats.listing(_pick(row, conditions) for row in rows)
    claim = f"with {context}, " * bool(context) + f"use strength {picks}"
    claim += " (by automatic scores)" * bool(scorer)
    span = on_scale(data, (row["scale"] for row in rows), scorer)
    gains = []
    for row in rows:
        is_rate = not scorer and row["scale"] in data.yes_no_scales
        gains.append(
            f"{formats.difference(row['gain'], is_rate, signed=True)}{formats.POINTS * is_rate} in "
            f"{row['scale']} (95% CI {formats.ends(row | {'is_rate': is_rate})})"
        )
    measure = f"scores of {scorer}" if scorer else "ratings"
    evidence = f"Against unsteered text, the {measure}{span} changed there by {formats.listing(gains)}."
    if tied := [aim(row, conditions) for row in rows if row["tied_strengths"]]:
        where = f"for {formats.listing(tied)}, " * (len(rows) > 1 and all(tied))
        evidence += " " + formats.heading(f"{where}that gain can't be told apart from another strength's.")
    return Finding(f"{formats.heading(claim)}.", evidence)


def _tied(row: Row) -> str:
    return ", ".join(map(formats.label, row["tied_strengths"]))


def _measures() -> list[Column]:
    return [
        columns.number("Gain", "gain", signed=True),
        columns.interval(),
        columns.number("Change in quality", "quality_change", signed=True),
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
    if "automatic" in best["basis"] and conditions.data.has("damage"):
        note += " On a measure of damage, quality is minus the loss, so −1 is as bad as wrecked text."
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
        "dashed non-inferiority margin. Numbers beside points are strengths."
    )
    note += " The quality scales are rescaled to the widest one's margin." * rows["is_stretched"].any()
    return Figure(f"gain_against_quality_{basis}", title, chart, note=note + shown.note)
