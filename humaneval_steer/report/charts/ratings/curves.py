"""Means by condition: along the dose, as dots, and as a heat map."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import parts as charts
from humaneval_steer.report.charts.parts import measure_colours
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.theme import Drawing

_QUALITY = "text quality"
_TOOLTIP = {"label": "Condition", "scale": "Scale", "mean": "Mean", "sd": "SD", "n": "n"}


@dataclass(frozen=True)
class Curves:
    """One source's means, as a row of panels."""

    rows: pl.DataFrame
    domain: tuple[float, float] | None
    is_human: bool

    @property
    def axis_title(self) -> str:
        """What the means are of."""
        if self.rows["is_rate"].all():
            return "Rate"
        return "Rating" if self.is_human else "Score"


def scale_colours(scales: Sequence[str], has_quality: bool) -> alt.Color:
    """One colour per scale. Where colours would repeat, they tell a panel's own scale from the others."""
    legend = charts.LINE_LEGEND
    if len(set(scales)) - has_quality <= len(theme.PALETTE):
        return alt.Color("scale:N", scale=measure_colours(scales), legend=legend)
    roles = ["own scale", "other scales", *[_QUALITY] * has_quality]
    scale = alt.Scale(domain=roles, range=[theme.BLUE, theme.PALETTE[-1], theme.INK])
    return alt.Color("role:N", scale=scale, legend=legend)


def stacked_curves(sources: Sequence[Curves], scales: Sequence[str], conditions: Conditions) -> Drawing:
    """A panel for each group, with each further source's panel directly below the first's."""
    groups = sources[0].rows["group"].unique(maintain_order=True).to_list()
    across = charts.n_columns(len(groups))
    height = 240 if across == 1 else 150 if len(sources) == 1 else 125
    # One source wraps by itself. Several take turns, a row of panels each.
    step = across if len(sources) > 1 else len(groups)
    colour = scale_colours(scales, any(source.rows["is_quality"].any() for source in sources))
    cells = [
        _cell(source, colour, conditions.dose_title if source is sources[-1] else None, across, height)
        for source in sources
    ]
    place = pl.col("group").replace_strict(groups, range(len(groups)), default=None)
    drawn = []
    for turn, source in enumerate(sources):
        suffix = "" if len(sources) == 1 else " · raters" if source.is_human else " · model"
        title = pl.concat_str("group", pl.lit(suffix)).str.strip_prefix(" · ")
        # fit.js deals the panels out again by their `place` and `turn`.
        drawn.append(_roles(source.rows).with_columns(group=title, place=place, turn=turn))
    strips = [
        charts.own_doses(charts.wrapped(cell, rows, "group", across), conditions.groups)
        for start in range(0, len(groups), step)
        for whole, cell in zip(drawn, cells, strict=True)
        if (rows := whole.filter(pl.col("place").is_between(start, start + step - 1))).height
    ]
    return {"vconcat": strips, "spacing": 12}


def _roles(rows: pl.DataFrame) -> pl.DataFrame:
    is_quality = pl.col("is_quality")
    return rows.select(
        *_TOOLTIP,
        *("group", "dose", "low", "high"),
        role=pl.when("is_own")
        .then(pl.lit("own scale"))
        .when(is_quality)
        .then(pl.lit(_QUALITY))
        .otherwise(pl.lit("other scales")),
        is_bold=(pl.col("is_own") | is_quality | ~pl.col("is_own").any().over("group")),
        has_band=pl.col("is_own") | is_quality | (pl.col("scale").n_unique() <= 3),
    )


def _cell(source: Curves, colour: alt.Color, x_title: str | None, across: int, height: int) -> Drawing:
    shared: dict[str, Any] = {
        "x": charts.dose_axis(x_title, source.rows),
        "color": colour,
        "detail": alt.Detail("scale:N"),
    }
    y = charts.value_axis("mean", source.axis_title, source.domain, minExtent=24)
    line = alt.Chart().encode(y=y, **shared)
    return charts.layered(
        alt.Chart()
        .mark_area(opacity=0.11)
        .encode(y=alt.Y("low:Q"), y2=alt.Y2("high:Q"), **shared)
        .transform_filter("datum.has_band"),
        line.mark_line(
            strokeWidth=alt.ExprRef("datum.is_bold ? 2.4 : 1.2"),
            opacity=alt.ExprRef("datum.is_bold ? 1 : 0.6"),
            strokeDash=alt.ExprRef(f"datum.role == '{_QUALITY}' ? [5, 3] : [1, 0]"),
        ),
        # The invisible outline makes a small point easy to hover over.
        line.mark_circle(
            size=alt.ExprRef("datum.is_bold ? 26 : 7"), opacity=1, stroke="transparent", strokeWidth=8
        ).encode(tooltip=charts.tooltips(source.rows, **_TOOLTIP)),
        width=charts.panel_width(across, margin=55),
        height=height,
    )


def dots(rows: pl.DataFrame, axis_title: str, domain: tuple[float, float] | None) -> Drawing:
    """Each condition's mean and SD, one panel per scale. With no conditions, one line per scale."""
    has_conditions = bool((rows["label"] != "").any())
    across = min(rows["scale"].n_unique(), 3) if has_conditions else 1
    width = charts.panel_width(across, margin=200)
    y = charts.row_axis("label" if has_conditions else "scale")
    scale = alt.Scale(domain=domain, nice=False) if domain else alt.Scale(zero=False)
    x = alt.X("mean:Q", scale=scale, axis={"title": axis_title, "grid": False, "tickCount": 5})
    tooltip = charts.tooltips(rows, **{k: v for k, v in _TOOLTIP.items() if has_conditions or k != "label"})
    cell = charts.layered(
        alt.Chart()
        .mark_rule(strokeWidth=6, opacity=0.25, color=theme.BLUE)
        .encode(x=alt.X("low:Q"), x2=alt.X2("high:Q"), y=y),
        alt.Chart().mark_circle(size=64, opacity=1).encode(x=x, y=y, tooltip=tooltip),
        width=width,
        height={"step": 21},
    )
    rows = rows.select(*_TOOLTIP, "low", "high")
    if has_conditions:
        return charts.wrapped(cell, rows, "scale", across)
    return cell | {"data": charts.plotted(rows)}


def heat_map(rows: pl.DataFrame, conditions: Conditions, domain: tuple[float, float], start: str) -> Drawing:
    """Groups by scales at one dose, `start`, with a menu for the others."""
    axis = {"domain": False, "ticks": False, "labelPadding": 6}
    n_scales = rows["scale"].n_unique()
    step = max(min(560 // n_scales, 84), 36)
    across = {"labelAngle": charts.column_angle(rows["scale"].unique(), step)}
    base = alt.Chart().encode(
        x=alt.X("scale:N", sort=charts.in_order(), axis={"title": "Scale", "orient": "top"} | axis | across),
        y=alt.Y("group:N", sort=charts.in_order(), axis={"title": conditions.group_title} | axis),
        tooltip=charts.tooltips(rows, **_TOOLTIP),
    )
    legend = {
        "title": "Mean",
        "orient": "right",
        "gradientLength": min(140, 34 * n_scales - 24),
        "gradientThickness": 10,
    }
    is_dark = f"datum.mean > {domain[0] + 0.6 * (domain[1] - domain[0])}"
    chart = charts.layered(
        base.mark_rect(stroke="white", strokeWidth=2).encode(
            color=alt.Color("mean:Q", scale=alt.Scale(domain=domain, range=theme.RAMP), legend=legend)
        ),
        base.mark_text(
            fontSize=12,
            color=alt.ExprRef(f"{is_dark} ? 'white' : '{theme.INK}'"),
            fontWeight=alt.ExprRef("datum.is_own ? 700 : 400"),
        ).encode(text=alt.Text("mean:Q", format=".2f")),
        data=charts.plotted(rows.select(*_TOOLTIP, "group", "level", "is_own")),
        width={"step": step},
        height={"step": 34},
    )
    if not conditions.dose:
        return chart
    levels = rows.sort("dose")["level"].unique(maintain_order=True).to_list()
    menu = {"input": "select", "options": levels, "name": conditions.dose_title}
    params = [
        {"name": "chosen", "value": start, "bind": menu},
        {"name": "dose_title", "value": conditions.dose_title},
    ]
    title = {"text": {"expr": "dose_title + ' = ' + chosen"}, "fontWeight": 400}
    placed = {"orient": "bottom", "anchor": "middle", "frame": "group"}
    return chart | {
        "params": params,
        "transform": [{"filter": "datum.level == chosen"}],
        "title": title | placed,
    }
