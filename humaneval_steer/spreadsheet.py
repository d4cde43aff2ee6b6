"""CSV that a spreadsheet opens without running any of it."""

import csv
import io
import re
from collections.abc import Iterable

import polars as pl
import polars.selectors as cs

_FORMULA_STARTS = r"^(\s*[=+\-@]|[\t\r])"
_FORMULA = re.compile(rf"(?!-[\d.]+%?\Z){_FORMULA_STARTS}")  # A negative number is none.


def _defused(text: pl.Expr) -> pl.Expr:
    return text.str.replace(_FORMULA_STARTS, "'${1}")


def safe_csv(frame: pl.DataFrame) -> str:
    """The frame as CSV. Text that would be read as a formula, headers too, gets an apostrophe in front."""
    header = pl.DataFrame([frame.columns], orient="row")
    return "".join(
        part.with_columns(
            _defused((cs.string(include_categorical=True) | cs.enum()).cast(pl.String))
        ).write_csv(include_header=False)
        for part in (header, frame)
    )


def safe_rows(rows: Iterable[Iterable[str]]) -> str:
    """Cells that are already written out, as CSV that is safe in the same way."""
    written = io.StringIO()
    csv.writer(written).writerows(
        [f"'{cell}" if _FORMULA.match(cell) else cell for cell in row] for row in rows
    )
    return written.getvalue()
