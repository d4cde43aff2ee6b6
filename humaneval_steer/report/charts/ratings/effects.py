"""Contrasts with their intervals."""

from typing import Any

import altair as alt
import polars as pl

from humaneval_steer.report import formats, theme
from humaneval_steer.report.blocks import Figure
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.parts import measure_colours
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.text.ratings.contrasts import BASELINE, MARGINAL, PAIR, UNSTEERED
from humaneval_steer.report.theme import Drawing

_OWN = "the style's own scale"
MOST_LINES = 45
_NOTE = (
    "The bars are unadjusted 95% confidence intervals. Filled points are significant after Holm's adjustment."
)


def effects_figure(name: str, measure: str, rows: pl.DataFrame, conditions: Conditions) -> Figure:
    """Contrasts of one kind: along the dose where there is one and a baseline, else a line for each."""
    rows = rows.with_columns(
        series=pl.when("is_own").then(pl.lit(_OWN)).otherwise("scale"),
        interval=pl.Series([formats.interval(*ends) for ends in rows.select("conf_low", "conf_high").rows()]),
        p=pl.Series([formats.p_value(p) for p in rows["p_adjusted"]]),
    )
    # An untested contrast has a point and no bar.
    rows = rows.with_columns(pl.col("conf_low", "conf_high").fill_nan(None).fill_null(pl.col("estimate")))
    kind = rows["kind"][0]
    pairwise = kind in (PAIR, MARGINAL)
    title = {
        UNSTEERED: f"Change in {measure} from {conditions.reference}",
        MARGINAL: f"Differences in {measure} between marginal means",
        BASELINE: f"Differences in {measure} from “{conditions.baseline}” at equal {conditions.dose}",
        PAIR: f"Differences in {measure} between conditions",
    }[kind]
    if conditions.dose and not pairwise:
        series = charts.excerpt(
            rows.sort("is_own", descending=True, maintain_order=True), "series", "scales", 7
        )
        shown = charts.excerpt(
            rows.join(series.rows, on="series", how="semi", maintain_order="left"), "group", "panels"
        )
        return Figure(
            name, title, _along_dose(shown.rows, conditions, kind), note=_NOTE + series.note + shown.note
        )
    line = pl.concat_str("contrast", pl.lit(" − "), "reference") if pairwise else pl.col("contrast")
    if rows["scale"].n_unique() > 1:
        line = pl.concat_str("scale", pl.lit(": "), line)
    shown = charts.excerpt(
        conditions.sort_scales(rows).with_columns(line=line), "line", "contrasts", MOST_LINES
    )
    return Figure(name, title, _forest(shown.rows), note=_NOTE + shown.note)


def _points(rows: pl.DataFrame, **encoding: Any) -> list[alt.Chart]:
    """Hollow and filled points. Filling is a property of the mark, so each kind is a layer."""
    tooltip = charts.tooltips(
        rows,
        contrast="Condition",
        reference="Against",
        scale="Scale",
        estimate="Difference",
        interval="95% CI",
        p="Adjusted p",
    )
    base = alt.Chart().encode(tooltip=tooltip, **encoding)
    return [
        base.mark_point(size=42, opacity=1, fill="white", strokeWidth=1.5),
        base.mark_point(size=48, opacity=alt.ExprRef("datum.is_significant ? 1 : 0"), filled=True),
    ]


def _along_dose(rows: pl.DataFrame, conditions: Conditions, kind: str) -> Drawing:
    names = rows.sort("is_own", descending=True, maintain_order=True)["series"].unique(maintain_order=True)
    rows = rows.select(
        "group",
        "dose",
        "series",
        "contrast",
        "reference",
        "scale",
        "estimate",
        "conf_low",
        "conf_high",
        "interval",
        "p",
        "is_significant",
    )
    x = charts.dose_axis(conditions.dose_title, rows)
    colour = alt.Color("series:N", scale=measure_colours(names), legend={"title": None})
    shape = alt.Shape("series:N", scale=theme.shapes(names), legend={"title": None})
    y = charts.value_axis("estimate", "Change" if kind == UNSTEERED else "Difference")
    chart = charts.panels(
        alt.Chart().mark_rule(color=theme.GREY).encode(y=alt.YDatum(0)).transform_aggregate(n="count()"),
        alt.Chart().mark_line(strokeWidth=1, opacity=0.45).encode(x=x, y=y, color=colour),
        alt.Chart()
        .mark_rule(strokeWidth=1.5)
        .encode(x=x, y=alt.Y("conf_low:Q"), y2=alt.Y2("conf_high:Q"), color=colour),
        *_points(rows, x=x, y=y, color=colour, shape=shape),
        rows=rows,
    )
    return charts.own_doses(chart, conditions.groups)


def _forest(rows: pl.DataFrame) -> Drawing:
    y = charts.row_axis("line")
    unit = {"format": ".0%"} if rows["is_rate"].all() else {}
    x = alt.X("estimate:Q", axis={"title": "Difference", "grid": False, "tickCount": 6} | unit)
    return charts.layered(
        alt.Chart().mark_rule(color=theme.GREY).encode(x=alt.XDatum(0)).transform_aggregate(n="count()"),
        alt.Chart()
        .mark_rule(strokeWidth=1.5, color=theme.BLUE)
        .encode(x=alt.X("conf_low:Q"), x2=alt.X2("conf_high:Q"), y=y),
        *_points(rows, x=x, y=y),
        data=charts.plotted(rows),
        width=440,
        height={"step": 21},
    )
