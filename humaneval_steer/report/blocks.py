"""The pieces that a section is made of.

Every `str` is plain text and is escaped in the page. For emphasis, pass `Markup("<i>{}</i>").format(name)`.
"""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from itertools import groupby
from typing import Any, Literal

import altair as alt
import polars as pl
from markupsafe import Markup

from humaneval_steer.report import formats, theme
from humaneval_steer.report.bundle import VEGA_LITE_VERSION
from humaneval_steer.report.columns import Column


def plain(text: str) -> str:
    """The text without its emphasis."""
    return text.striptags() if isinstance(text, Markup) else text


@dataclass(frozen=True)
class _Text:
    text: str


class Heading(_Text):
    """A heading inside a section."""


class Paragraph(_Text):
    """Running text."""


class Note(_Text):
    """A caution, set off from the running text."""


class Remark(_Text):
    """What did not apply, and why. It is less prominent than a `Note`."""


class Verbatim(_Text):
    """Text to copy as it is, such as LaTeX, with a button that copies it."""


@dataclass(frozen=True)
class Bullets:
    """A list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Missing:
    """Stands where there are no data: what would be here, and the command that brings it."""

    text: str
    command: str = ""


@dataclass(frozen=True)
class Table:
    """A printed table. `frame` holds the unrounded numbers."""

    name: str
    title: str
    frame: pl.DataFrame
    columns: Sequence[Column]
    _: KW_ONLY
    note: str = ""
    group_by: str | None = None  # Each run of this field's values gets a heading row.
    printed: pl.DataFrame | None = None  # The rows to print, where they are not the frame's: a pivot, say.
    after: str = ""  # The published table that this one follows.

    @property
    def shown(self) -> pl.DataFrame:
        """The rows to print."""
        return self.frame if self.printed is None else self.printed

    def groups(self, most: int | None = None) -> list[tuple[str | None, list[list[str]]]]:
        """Each group's heading and the cells of its rows, for the first `most` rows or for all."""
        rows = self.shown.slice(0, most).to_dicts()
        runs = groupby(rows, lambda row: formats.label(row[self.group_by]) if self.group_by else None)
        return [(name, [[column.cell(row) for column in self.columns] for row in run]) for name, run in runs]


@dataclass(frozen=True, eq=False)
class Figure:
    """A chart with its caption."""

    name: str
    title: str
    drawing: theme.Drawing
    _: KW_ONLY
    note: str = ""
    after: str = ""  # The published figure that this one follows.
    is_simulated: bool = False  # Set by `build_report`. The mark is in the drawing, so a saved copy keeps it.

    @cached_property
    def chart(self) -> alt.TopLevelMixin:
        """The figure as an Altair chart, to change as you like."""
        with theme.unvalidated():
            chart: alt.TopLevelMixin = theme.as_altair(self.drawing)
        return chart

    @cached_property
    def spec(self) -> dict[str, Any]:
        """The Vega-Lite specification, in the report's theme."""
        return theme.specification(self.drawing, self.is_simulated)

    @property
    def caption(self) -> dict[str, Any]:
        """The title and the note, as a saved drawing has them."""
        return theme.caption(plain(self.title), plain(self.note))

    def svg(self, *, caption: bool = True) -> str:
        """The figure as a vector image. Leave the `caption` out where a manuscript sets its own."""
        import vl_convert

        spec = theme.captioned(self.spec, self.caption) if caption else self.spec
        return vl_convert.vegalite_to_svg(spec, vl_version=VEGA_LITE_VERSION, allowed_base_urls=[])


@dataclass(frozen=True)
class Details:
    """Blocks that are folded away on screen. Unless they would fill pages, they unfold for printing."""

    summary: str
    blocks: Sequence["Block"]
    is_printed: bool = True


@dataclass(frozen=True)
class Method:
    """A paragraph of the closing methods, under a run-in heading."""

    topic: str
    text: str


@dataclass(frozen=True)
class TextBrowser:
    """The texts of any two conditions of a prompt, side by side.

    A text has its `text`, a `remark`, and the indices of its `prompt` and its `condition`. A condition has a
    `name`, and the `group` that a menu lists it under. `start` holds the two conditions that are shown first.
    """

    prompts: Sequence[str | None]
    conditions: Sequence[dict[str, str]]
    texts: Sequence[dict[str, Any]]
    start: Sequence[int]


Block = (
    Heading
    | Paragraph
    | Bullets
    | Note
    | Remark
    | Verbatim
    | Missing
    | Table
    | Figure
    | Details
    | Method
    | TextBrowser
)


@dataclass(frozen=True)
class Finding:
    """One of the report's opening statements: a short claim in plain words, then its evidence."""

    claim: str
    evidence: str = ""
    kind: Literal["result", "inconclusive", "caution"] = "result"


@dataclass(frozen=True)
class Section:
    """A part of the report, with what it adds to the opening findings and to the methods."""

    title: str
    blocks: Sequence[Block]
    findings: Sequence[Finding] = ()
    methods: Sequence[Method] = ()
