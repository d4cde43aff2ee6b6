"""Automatic measures and controls, along the dose."""

from itertools import cycle

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.theme import Drawing
from humaneval_steer.vocabulary import DAMAGE_SCALES

GRID = "style vector"
_METHODS = {GRID: theme.BLUE, "random vector": theme.GREY, "prompt": theme.VERMILION}


def feature_curves(rows: pl.DataFrame, conditions: Conditions) -> Drawing:
    """Each `measure`'s `share` of its maximum."""
    kinds = dict(rows.select("measure", "is_quality").unique(maintain_order=True).rows())
    judged = cycle([theme.INK, theme.VERMILION, theme.PURPLE])
    counted = cycle([theme.BLUE, theme.GREEN, theme.ORANGE])
    looks = [next(judged if is_quality else counted) for is_quality in kinds.values()]
    legend = {"title": None, "symbolStrokeWidth": 0}
    base = alt.Chart().encode(
        x=charts.dose_axis(conditions.dose_title, rows),
        y=charts.value_axis("share", "Share of the maximum", format=".0%"),
        color=alt.Color("measure:N", scale=alt.Scale(domain=list(kinds), range=looks), legend=legend),
    )
    chart = charts.panels(
        base.mark_line(strokeWidth=alt.ExprRef("datum.is_quality ? 2.2 : 1.2")),
        base.mark_point(size=30, filled=True, opacity=1).encode(
            shape=alt.Shape("measure:N", scale=theme.shapes(kinds), legend=legend),
            tooltip=charts.tooltips(rows, label="Condition", measure="Measure", mean="Mean", share="Share"),
        ),
        rows=rows,
    )
    return charts.own_doses(chart, conditions.groups)


def damage_curves(rows: pl.DataFrame, conditions: Conditions) -> Drawing:
    """The `loss` on each `scale` of damage, against the `margin`."""
    looks = dict(zip(DAMAGE_SCALES, [theme.VERMILION, theme.BLUE, theme.GREEN, theme.ORANGE], strict=True))
    names = [name for name in DAMAGE_SCALES if name in rows["scale"]]
    colours = alt.Scale(domain=names, range=[looks[name] for name in names])
    legend = {"title": None, "symbolStrokeWidth": 0}
    base = alt.Chart().encode(
        x=charts.dose_axis(conditions.dose_title, rows),
        y=charts.value_axis("loss", "Loss"),
        color=alt.Color("scale:N", scale=colours, legend=legend),
    )
    chart = charts.panels(
        alt.Chart().mark_rule(color=theme.INK, strokeDash=[4, 3]).encode(y=alt.YDatum(rows["margin"][0])),
        base.mark_line(),
        base.mark_point(size=30, filled=True, opacity=1).encode(
            shape=alt.Shape("scale:N", scale=theme.shapes(names), legend=legend),
            tooltip=charts.tooltips(rows, label="Condition", scale="Measure", loss="Loss", margin="Margin"),
        ),
        rows=rows,
    )
    return charts.own_doses(chart, conditions.groups)


def control_curves(rows: pl.DataFrame, conditions: Conditions, title: str) -> Drawing:
    """Each `method`'s `mean`. A control without a dose is a level line."""
    methods = [method for method in _METHODS if method in rows["method"]]
    scale = alt.Scale(domain=methods, range=[_METHODS[method] for method in methods])
    base = alt.Chart().encode(
        y=charts.value_axis("mean", title),
        color=alt.Color("method:N", scale=scale, legend=charts.LINE_LEGEND),
        tooltip=charts.tooltips(rows, method="Method", label="Condition", mean="Mean", sd="SD", n="n"),
    )
    dosed = base.encode(x=charts.dose_axis(conditions.dose_title, rows)).transform_filter(
        "isValid(datum.dose)"
    )
    chart = charts.panels(
        base.mark_rule(strokeWidth=2, strokeDash=[5, 3]).transform_filter("!isValid(datum.dose)"),
        dosed.mark_line(strokeWidth=alt.ExprRef(f"datum.method == '{GRID}' ? 2.4 : 1.2")),
        dosed.mark_circle(size=28, opacity=1, stroke="transparent", strokeWidth=8),
        rows=rows,
    )
    return charts.own_doses(chart, conditions.groups)


def two_axes(
    rows: pl.DataFrame,
    conditions: Conditions,
    ratings: tuple[float, float],
    scores: tuple[float, float] | None,
) -> Drawing:
    """Mean ratings on the left axis and mean scores on the right, for each `panel`."""
    scores = scores or rows.select(pl.col("low_score").min(), pl.col("high_score").max()).row(0)
    fields = {"label": "Condition", "mean": "Mean rating", "sd": "SD of ratings"}
    fields |= {"mean_score": "Mean score", "sd_score": "SD of scores"}
    base = alt.Chart().encode(x=charts.dose_axis(conditions.dose_title, rows))

    def curve(suffix: str, title: str, domain: tuple[float, float], colour: str, **axis: object) -> Drawing:
        y = charts.value_axis(f"mean{suffix}", title, domain, titleColor=colour, labelColor=colour, **axis)
        line = base.encode(y=y, color=alt.ColorValue(colour))
        return charts.layered(
            base.mark_area(opacity=0.13, color=colour).encode(
                y=alt.Y(f"low{suffix}:Q"), y2=alt.Y2(f"high{suffix}:Q")
            ),
            line.mark_line(strokeDash=[5, 3] if suffix else [1, 0]),
            line.mark_circle(size=26, opacity=1, stroke="transparent", strokeWidth=8).encode(
                tooltip=charts.tooltips(rows, **fields)
            ),
        )

    across = min(rows["panel"].n_unique(), 3)
    width = charts.panel_width(across, margin=72 * across, spacing=26)
    apart = {"scale": {"y": "independent"}}
    cell = charts.layered(
        curve("", "Raters (solid)", ratings, theme.BLUE, titlePadding=4),
        curve(
            "_score", "Model (dashed)", scores, theme.VERMILION, orient="right", grid=False, titlePadding=4
        ),
        width=width,
        height=140 if across > 1 else 240,
        resolve=apart,
    )
    plotted = rows.select("panel", "dose", *fields, "low", "high", "low_score", "high_score")
    return charts.wrapped(cell, plotted, "panel", across, spacing=26) | {"resolve": apart}
