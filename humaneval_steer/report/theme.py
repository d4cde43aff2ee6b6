"""The look that all charts share."""

import textwrap
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import cycle
from typing import Any

import altair as alt
import polars as pl
import polars.selectors as cs
from altair.utils.schemapi import debug_mode

# Vega-Lite, with frames for its data. Altair writes each layer, and layers nest as plain dicts, since Altair
# would copy every part again at each level of nesting.
Drawing = dict[str, Any]

WIDTH = 760  # Of the text column, in pixels. page/templates/fit.js lays a chart out again for less.

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY = "#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9"
INK, GREY, RULE = "#1d232a", "#66707a", "#e4e7ea"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, "#949ca4")
RAMP = ("#f4f8fb", "#a9cfe7", "#2b7fb8", "#08306b")
SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down", "cross")

_NESTED: dict[str, Any] = {"layer": alt.LayerChart, "concat": alt.ConcatChart, "vconcat": alt.VConcatChart}
_SIMULATED = {"text": "Simulated data", "color": "#8a6100", "fontSize": 11, "fontWeight": 400}
_SIMULATED |= {"orient": "bottom", "anchor": "end", "offset": 5}
_LABELS = {"labelColor": INK, "labelFontSize": 11, "titleColor": GREY, "titleFontSize": 11.5}
_LABELS |= {"labelLimit": 0}  # No label is ever cut short.
_CONFIG = {
    "font": "Helvetica Neue, Helvetica, Arial, Liberation Sans, sans-serif",
    "background": "white",
    "aria": False,  # The tables hold the same numbers, and read better than a label on every mark.
    "view": {"stroke": None, "continuousWidth": 300, "continuousHeight": 200},
    "scale": {"zero": False},  # Or one layer that names no range would stretch the whole axis to zero.
    "axis": _LABELS
    | {"labelColor": GREY, "titleFontWeight": 400, "titlePadding": 7, "labelSeparation": 4}
    | {"gridColor": RULE, "domainColor": "#aab1b8", "tickColor": "#aab1b8", "tickSize": 4},
    "axisDiscrete": {"labelColor": INK},
    "legend": _LABELS
    | {"orient": "top", "titleFontWeight": 400, "labelFontSize": 12, "offset": 10, "symbolOpacity": 1},
    "header": _LABELS | {"labelFontSize": 12.5, "labelFontWeight": 600, "labelPadding": 6},
    "title": {"color": INK, "fontSize": 12.5, "fontWeight": 600, "anchor": "start"},
    "range": {"category": list(PALETTE), "heatmap": list(RAMP), "ramp": list(RAMP)},
    "mark": {"color": BLUE},
    "text": {"color": INK},
}


def text_width(text: str, font_size: float) -> float:
    """About how many pixels a text takes, erring on the wide side."""
    return font_size * sum(map(_letter_width, text))


def _letter_width(letter: str) -> float:
    if letter in " .,:;'!ijlftr()-":
        return 0.38
    return 1.0 if letter in "mwMW@%" or letter >= "\u2e80" else 0.78 if letter.isupper() else 0.63


def colours(names: Iterable[str]) -> alt.Scale:
    """A colour for each name, in order. Beyond seven names they repeat: add `shapes`, or panels."""
    return _assigned(names, PALETTE)


def shapes(names: Iterable[str]) -> alt.Scale:
    """A point shape for each name, so that series stay apart in black and white."""
    return _assigned(names, SHAPES)


def _assigned(names: Iterable[str], looks: Iterable[str]) -> alt.Scale:
    pairs = dict(zip(names, cycle(looks)))
    return alt.Scale(domain=list(pairs), range=list(pairs.values()))


@contextmanager
def unvalidated() -> Iterator[None]:
    """Build charts without Altair's schema checks, which cost more than all else. The tests validate."""
    with debug_mode(False):
        yield


def as_altair(drawing: Drawing) -> Any:
    """The drawing as an Altair chart."""
    parts = dict(drawing)
    if "params" in parts:
        parts["params"] = [alt.VariableParameter(**each) for each in parts["params"]]
    if "facet" in parts:
        return alt.FacetChart(spec=as_altair(parts.pop("spec")), **parts)
    if "mark" in parts:
        return alt.Chart(encoding=alt.FacetedEncoding(**parts.pop("encoding")), **parts)
    (key,) = parts.keys() & _NESTED
    parts[key] = list(map(as_altair, parts[key]))
    return _NESTED[key](**parts)


def specification(drawing: Drawing, is_simulated: bool) -> dict[str, Any]:
    """The drawing in the report's theme, with its data inside."""
    datasets: dict[str, list[dict[str, Any]]] = {}

    def with_named_data(part: Drawing) -> dict[str, Any]:
        if "vconcat" in part:
            return part | {"vconcat": list(map(with_named_data, part["vconcat"]))}
        name = f"data-{len(datasets)}"
        datasets[name] = (
            part["data"].with_columns(pl.when(cs.float().is_finite()).then(cs.float())).to_dicts()
        )
        return part | {"data": {"name": name}}

    spec = with_named_data(drawing) | {"$schema": alt.SCHEMA_URL, "datasets": datasets, "config": _CONFIG}
    if not is_simulated:
        return spec
    title = spec.get("title")
    if title is None:
        return spec | {"title": _SIMULATED}
    title = title if isinstance(title, dict) else {"text": title}
    return spec | {"title": title | {"subtitle": _SIMULATED["text"], "subtitleColor": _SIMULATED["color"]}}


def caption(title: str, note: str) -> dict[str, Any]:
    """A figure's title and note, as the heading of a drawing that is to be read on its own."""
    lines = {"text": textwrap.wrap(title, 80), "subtitle": textwrap.wrap(note, 115)}
    return lines | {
        "fontSize": 14,
        "subtitleFontSize": 11.5,
        "subtitleColor": GREY,
        "subtitlePadding": 6,
        "offset": 14,
    }


def captioned(spec: dict[str, Any], heading: dict[str, Any]) -> dict[str, Any]:
    """The chart under a `caption`. It keeps its own title, which may be the mark of simulated data."""
    outer = {key: spec[key] for key in ("$schema", "config", "datasets", "params") if key in spec}
    return outer | {"title": heading, "vconcat": [{key: spec[key] for key in spec if key not in outer}]}
