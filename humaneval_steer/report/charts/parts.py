"""Parts that several charts share. Their rows come from `Conditions.tidy`.

Users' names appear only as data and in axis titles. Vega-Lite pastes a field's or a tooltip's title into an
expression, so those are fixed.

Channels are objects such as `alt.X`, since Altair goes through its whole schema for each plain string.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs

from humaneval_steer.report import theme
from humaneval_steer.report.theme import Drawing
from humaneval_steer.vocabulary import QUALITY_SCALES

NARROWEST_PANEL = 130  # pixels. The page stacks panels sooner than make them narrower.
MOST_PANELS = 24
MOST_ROWS = 2_500  # More marks than this are slow to draw and hard to read.
LINE_LEGEND = {"title": None, "symbolType": "stroke", "symbolStrokeWidth": 3}
LAYER_AXIS = {
    "title": "Layer",
    "grid": False,
    "tickMinStep": 1,
    "labelExpr": "datum.value % 1 ? '' : datum.value",
}
_MOST_TICKS = 5
_AXIS_WIDTH = 50
_SPACING = 22


@dataclass(frozen=True)
class Excerpt:
    """The rows that a chart shows, and a sentence for its note if that is not all of them."""

    rows: pl.DataFrame
    note: str


def excerpt(rows: pl.DataFrame, field: str, noun: str, most: int = MOST_PANELS) -> Excerpt:
    """Keep as many of the first values of `field` as a chart can hold."""
    sizes = rows.group_by(field, maintain_order=True).len()
    n_fitting = sizes.filter(pl.col("len").cum_sum() <= MOST_ROWS).height
    kept = sizes.head(min(most, max(n_fitting, 1)))
    shown = rows.filter(pl.col(field).is_in(kept[field].implode())).head(MOST_ROWS)
    if shown.height == rows.height:
        return Excerpt(rows, "")
    if shown.height < kept["len"].sum():
        return Excerpt(shown, f" Only the first {shown.height:,} of {rows.height:,} values are drawn.")
    return Excerpt(shown, f" Only the first {kept.height:,} of {sizes.height:,} {noun} are drawn.")


def plotted(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows ready for a chart: numbered in `order`, and without the digits that nobody can see."""
    return rows.with_columns(cs.float().fill_nan(None).round_sig_figs(6)).with_row_index("order")


def in_order() -> Any:
    """Sort a channel as its rows come."""
    return {"field": "order", "op": "min"}


def n_columns(n_panels: int) -> int:
    """How many panels stand side by side."""
    return 2 if n_panels == 4 else min(n_panels, 3 if n_panels <= 9 else 4)


def panel_width(across: int, margin: int = _AXIS_WIDTH, spacing: int = _SPACING) -> int:
    """The width at which `across` panels fill the page."""
    return min((theme.WIDTH - margin - spacing * (across - 1)) // across, 520)


def layered(*layers: alt.Chart | Drawing, **properties: Any) -> Drawing:
    """The layers, one over another."""
    return {"layer": [each if isinstance(each, dict) else unit(each) for each in layers], **properties}


def unit(chart: alt.Chart) -> Drawing:
    """One mark with its encoding. Its data come from the drawing that holds it."""
    return chart.to_dict(validate=False, context={"top_level": False, "data": None})


def panels(*layers: alt.Chart, rows: pl.DataFrame, by: str = "group", height: int = 140) -> Drawing:
    """The layers, drawn once for each value of `by`."""
    across = n_columns(rows[by].n_unique())
    cell = layered(*layers, width=panel_width(across), height=height if across > 1 else 240)
    return wrapped(cell, rows, by, across)


def wrapped(cell: Drawing, rows: pl.DataFrame, by: str, across: int, spacing: int = _SPACING) -> Drawing:
    """A cell repeated for each value of `by`, in rows of `across`."""
    facet = {"field": by, "type": "nominal", "sort": in_order(), "header": {"title": None}}
    gaps = {"row": 14, "column": spacing}
    return {"data": plotted(rows), "facet": facet, "spec": cell, "columns": across, "spacing": gaps}


def dose_axis(title: str | None, rows: pl.DataFrame) -> alt.X:
    """The numeric factor, along the bottom. Where the panels share a few levels, the ticks stand at them."""
    levels = rows["dose"].drop_nulls().unique().sort().to_list()
    # A panel with one level and an axis of its own would print the other panels' levels at that place.
    panels = rows.drop_nulls("dose").partition_by("group") if "group" in rows.columns else []
    is_marked = len(levels) <= _MOST_TICKS and all(own["dose"].n_unique() == len(levels) for own in panels)
    ticks = {"values": levels, "format": ".6~g"} if is_marked else {"tickCount": 4}
    return alt.X(
        "dose:Q",
        scale=alt.Scale(zero=False, nice=False, padding=8),
        axis={"title": title, "grid": False, "labelFlush": False, **ticks},
    )


def own_doses(chart: Drawing, groups: Iterable[str]) -> Drawing:
    """Give each panel its own `dose_axis` where there are interventions, whose strengths differ in size."""
    return chart | {"resolve": {"scale": {"x": "independent"}}} if "intervention" in groups else chart


def value_axis(
    field: str, title: str | None, domain: tuple[float, float] | None = None, **axis: object
) -> alt.Y:
    """A measured value, up the side."""
    scale = alt.Scale(domain=domain, nice=False) if domain else alt.Scale(zero=False, nice=False, padding=8)
    return alt.Y(f"{field}:Q", scale=scale, axis={"title": title, "tickCount": 4, "domain": False} | axis)


def row_axis(field: str) -> alt.Y:
    """Names, down the side."""
    axis = {"title": None, "domain": False, "ticks": False, "grid": True, "labelPadding": 8}
    return alt.Y(f"{field}:N", sort=in_order(), axis=axis)


def column_angle(names: Iterable[str], step: int) -> int:
    """Names over the columns of a matrix lie level if they fit, and otherwise stand upright."""
    return 0 if all(theme.text_width(name, 11) < step for name in names) else -90


def tooltips(rows: pl.DataFrame, **titles: str) -> list[alt.Tooltip]:
    """A tooltip line for each field, under its title."""
    return [
        alt.Tooltip(f"{field}:Q", title=title, format=",.3~f")
        if rows.schema[field].is_numeric()
        else alt.Tooltip(f"{field}:N", title=title)
        for field, title in titles.items()
    ]


def measure_colours(names: Iterable[str]) -> alt.Scale:
    """A colour for each name. The first scale of quality is black in every figure."""
    palette, listed = cycle(theme.PALETTE), list(names)
    black = next((name for name in QUALITY_SCALES if name in listed), None)
    colours = {name: theme.INK if name == black else next(palette) for name in listed}
    return alt.Scale(domain=list(colours), range=list(colours.values()))
