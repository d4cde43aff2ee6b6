"""Labelled maps of embeddings."""

import altair as alt
import polars as pl

from humaneval_steer.report import theme
from humaneval_steer.report.charts import labels, parts
from humaneval_steer.report.theme import Drawing

_SIDE, _LONE_SIDE = 370, 520  # pixels
_SMALLEST_SIDE, _MARGIN = 314, 22  # The smallest fits a phone of 360 pixels.
_MOST_LABELS = 150


def embedding_maps(points: pl.DataFrame, categories: list[str]) -> Drawing:
    """`points` has `panel`, `item`, `x`, `y` and `category`, with the panels in the order to draw."""
    panels = points.partition_by("panel", maintain_order=True)
    side = _SIDE if len(panels) > 1 else _LONE_SIDE
    legend = {"title": None} if len(categories) > 1 else None
    scale = alt.Scale(domain=[0, _SMALLEST_SIDE], nice=False)
    dots = alt.Chart().mark_point(filled=True, size=28 if len(panels[0]) <= _MOST_LABELS else 9, opacity=0.7)
    leads, names = labels.layers("x", "y", "item")
    x, y = alt.X("x:Q", scale=scale, axis=None), alt.Y("y:Q", scale=scale, axis=None)
    cell = parts.layered(
        leads.encode(x=x, y=y),
        dots.encode(
            x=x,
            y=y,
            color=alt.Color("category:N", scale=theme.colours(categories), legend=legend),
            shape=alt.Shape("category:N", scale=theme.shapes(categories), legend=legend),
            tooltip=[alt.Tooltip("item:N")],
        ),
        names,
        view={"stroke": theme.RULE},
        width=side,
        height=side,
    )
    frame = pl.concat(_labelled(_in_pixels(panel)) for panel in panels)
    return parts.wrapped(cell, frame, "panel", min(len(panels), 2), spacing=12)


def _in_pixels(panel: pl.DataFrame) -> pl.DataFrame:
    """Fill the panel, with one scale for both axes."""
    axes = pl.col("x", "y")
    extent = max(panel.select(axes.max() - axes.min()).row(0))
    centred = axes - (axes.max() + axes.min()) / 2
    return panel.with_columns(
        (centred / extent * (_SMALLEST_SIDE - 2 * _MARGIN) + _SMALLEST_SIDE / 2).round(1)
    )


def _labelled(panel: pl.DataFrame) -> pl.DataFrame:
    """A name that finds no place is left to the tooltip."""
    size, every = (_SMALLEST_SIDE, _SMALLEST_SIDE), len(panel) // _MOST_LABELS + 1
    points = [
        (None if n % every else item, x, y) for n, (item, x, y) in enumerate(panel["item", "x", "y"].rows())
    ]
    if len(panel) > _MOST_LABELS:
        return panel.hstack(labels.places(points, size, [], most_lines=0))
    return panel.hstack(labels.places(points, size, (labels.Box(x - 3, x + 3, y) for _, x, y in points)))
