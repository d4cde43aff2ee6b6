"""Names beside points, placed so that none covers another.

They are placed for the smallest panel that the page draws. In a larger one they only move apart.
"""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple

import altair as alt
import polars as pl

from humaneval_steer.report import theme

_FONT_SIZE = 10
_LINE = 12  # pixels, as are all lengths here
_GAP = 7
_SCHEMA = {"label_x": pl.Float64, "label_y": pl.Float64, "label_align": pl.String}


class Box(NamedTuple):
    """A strip that is one line of text high."""

    left: float
    right: float
    y: float


def places(
    points: Sequence[tuple[str | None, float, float]],
    size: tuple[float, float],
    taken: Iterable[Box],
    most_lines: int = 12,
) -> pl.DataFrame:
    """For each name at x and y, the nearest free place within `most_lines`. Null if there is none."""
    boxes, (width, height) = list(taken), size
    tries = list(product(sorted(range(-most_lines, most_lines + 1), key=abs), ("left", "right")))

    def place(name: str, x: float, y: float) -> tuple[float, float, str] | None:
        length = theme.text_width(name, _FONT_SIZE)
        near = [
            box
            for box in boxes
            if abs(box.left + box.right - 2 * x) < box.right - box.left + 2 * (length + _GAP)
        ]
        for line, align in tries:
            left = x + _GAP if align == "left" else x - _GAP - length
            right, at = left + length, y + line * _LINE
            is_inside = left >= 0 and right <= width and _LINE / 2 <= at <= height - _LINE / 2
            if is_inside and not any(
                abs(at - b.y) < _LINE and left < b.right and b.left < right for b in near
            ):
                boxes.append(Box(left, right, at))
                return left if align == "left" else right, at, align
        return None

    found = [(name and place(name, x, y)) or (None, None, None) for name, x, y in points]
    return pl.DataFrame(found, schema=_SCHEMA, orient="row")


def layers(x: str, y: str, text: str) -> list[alt.Chart]:
    """The names, and a line from each to its point. `label_x` and `label_y` are in the units of x and y."""
    named = alt.Chart().transform_filter("isValid(datum.label_x)")
    return [
        named.mark_rule(color=theme.GREY, strokeWidth=0.7, strokeDash=[1, 2]).encode(
            x=alt.X(f"{x}:Q"), y=alt.Y(f"{y}:Q"), x2=alt.X2("label_x:Q"), y2=alt.Y2("label_y:Q")
        ),
        named.mark_text(align=alt.ExprRef("datum.label_align"), fontSize=_FONT_SIZE).encode(
            x=alt.X("label_x:Q"), y=alt.Y("label_y:Q"), text=alt.Text(f"{text}:N")
        ),
    ]
