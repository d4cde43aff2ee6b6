"""A file's cells as text, and strict casts whose errors say where the trouble is."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from pathlib import Path
from typing import Any, Self, TypeVar

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.guessing import TRUTHS
from humaneval_steer.vocabulary import name_key

# How R, Python, SPSS and spreadsheets write a gap.
MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."]

_DECIMAL_COMMA = r"^[+-]?\d*,\d+(e[+-]?\d+)?$"
_THOUSANDS = r"^[+-]?[1-9]\d{{0,2}}{}\d{{3}}$"


Parsed = TypeVar("Parsed")


def _once(parse: Callable[["Table", int], Parsed]) -> Callable[["Table", int], Parsed]:
    """Finding a file's layout asks for a column's numbers several times."""

    @wraps(parse)
    def remembered(table: "Table", column: int) -> Parsed:
        if (parse, column) not in table._parsed:
            table._parsed[parse, column] = parse(table, column)
        return table._parsed[parse, column]

    return remembered


@dataclass(frozen=True)
class Table:
    """Columns are addressed by position, since real headers repeat or are empty."""

    path: Path
    header: list[str]
    cells: pl.DataFrame
    rows: pl.Series
    """Each record's row number, as a spreadsheet shows it."""
    sha256: str
    separator: str | None = None
    given: frozenset[str] = frozenset()
    """The headings that the platform marks as something other than answers to the task."""
    value_labels: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """By heading, the word for each code. `labels` gives the words, and `numbers` the codes."""
    _parsed: dict[object, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __len__(self) -> int:
        return self.cells.height

    def find_all(self, *names: str) -> list[int]:
        """The columns that go by one of these names, in the order of the names."""
        keys = [name_key(heading) for heading in self.header]
        return [
            i for name in dict.fromkeys(map(name_key, names)) for i, key in enumerate(keys) if key == name
        ]

    def find(self, *names: str) -> int | None:
        """The first column that goes by one of these names."""
        return next(iter(self.find_all(*names)), None)

    def require(self, *names: str) -> int:
        """Like `find`, for a column that must be there."""
        column = self.find(*names)
        if column is None:
            raise self.error(f"it has no column {names[0]!r}. Add one, or rename one of {self.listing()}.")
        return column

    def filter(self, keep: pl.Series) -> Self:
        """Some of the rows, under their original numbers."""
        return replace(self, cells=self.cells.filter(keep), rows=self.rows.filter(keep))

    def raw(self, column: int) -> pl.Series:
        """The cells exactly as written, with null for blank ones."""
        cells = self.cells.to_series(column)
        return cells.set((cells.str.strip_chars() == "").fill_null(False), None)

    def text(self, column: int) -> pl.Series:
        """The cells without surrounding space, with null for blank ones."""
        return self.cells.to_series(column).str.strip_chars().replace("", None)

    def labels(self, column: int) -> pl.Series:
        """Names and ids. Spellings that only a spreadsheet changes are made one, and NA is a gap."""
        text = self.text(column)
        if words := self.value_labels.get(self.header[column]):
            text = text.replace(dict(words))
        tidy = _normalised(text).str.replace(r"^(\d+)\.0+$", "${1}")
        return tidy.replace(["NA", "NaN", "#N/A", "<NA>"], [None] * 4)

    @_once
    def numeric_share(self, column: int) -> float | None:
        """The share of filled cells that look like numbers. None if no cell is filled."""
        filled = self._number_text(column).drop_nulls()
        numbers = filled.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        return 1 - numbers.null_count() / len(filled) if len(filled) else None

    @_once
    def numbers(self, column: int) -> pl.Series:
        """The cells as numbers. Zero is a number; only blanks and marks such as NA are gaps."""
        text = self._number_text(column)
        commas, points = text.str.contains(_DECIMAL_COMMA), text.str.contains(".", literal=True)
        if commas.any():
            if points.any() or text.filter(commas).str.contains(_THOUSANDS.format(",")).all():
                self.refuse(commas, column, "{} may hold a decimal comma or a thousands mark. " + _PLAINLY)
            text = text.str.replace(",", ".", literal=True)
        elif self.separator == ";" and points.any():
            is_grouped = text.filter(points).str.contains(_THOUSANDS.format(r"\.")).all()
            if is_grouped and text.str.contains(r"^\d{3}$").any():
                self.refuse(points, column, "{} may hold a decimal point or a thousands mark. " + _PLAINLY)
        numbers = text.cast(pl.Float64, strict=False)
        is_bad = text.is_not_null() & ~numbers.is_finite().fill_null(False)
        self.refuse(is_bad, column, "{} is not a number. Correct it, or leave the cell empty.")
        return numbers + 0.0  # Minus zero is zero.

    def ratings(self, column: int) -> pl.Series:
        """The cells as numbers, with 1 and 0 for a column of true and false, or of yes and no."""
        return self.truths(column).cast(pl.Float64) if self.is_yes_no(column) else self.numbers(column)

    def is_yes_no(self, column: int) -> bool:
        """Whether the cells are words for true and false, or codes for them."""
        if words := self.value_labels.get(self.header[column]):
            return all(word.lower() in TRUTHS for word in words.values())
        return self.numeric_share(column) == 0 and self._number_text(column).is_in(list(TRUTHS)).all()

    def truths(self, column: int) -> pl.Series:
        """The cells as true or false."""
        text = self.labels(column).str.to_lowercase()
        if self.header[column] in self.value_labels and not text.is_in(list(TRUTHS)).all():
            text = self.text(column)
        self.refuse(~text.is_in(list(TRUTHS)), column, "{} is neither true nor false. Write one of them.")
        return text.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)

    def refuse(self, is_bad: pl.Series, column: int, problem: str) -> None:
        """Raise for the first bad row, if there is one. `{}` in the problem stands for the cell."""
        bad = is_bad.fill_null(False).arg_true()
        if len(bad):
            more = f" {len(bad) - 1:,} more rows have the same problem." if len(bad) > 1 else ""
            cell = shorten(self.cells[bad[0], column] or "")
            raise self.error(problem.replace("{}", repr(cell), 1) + more, self.rows[bad[0]], column)

    def error(self, problem: str, row: int | None = None, column: int | None = None) -> UserError:
        """An error that names the file, and the row and column if they are given."""
        place = [str(self.path)]
        if row is not None:
            place.append(f"row {row}")
        if column is not None:
            place.append(f"column {shorten(self.header[column]) or column + 1!r}")
        return UserError(f"{', '.join(place)}: {problem}")

    def listing(self, columns: list[int] | None = None) -> str:
        """Column names for a message."""
        names = [
            repr(shorten(self.header[i])) for i in (range(len(self.header)) if columns is None else columns)
        ]
        return ", ".join(names[:25]) + (f" and {len(names) - 25} more" if len(names) > 25 else "")

    def _number_text(self, column: int) -> pl.Series:
        text = _normalised(self.text(column)).str.to_lowercase().str.replace("−", "-", literal=True)
        return text.replace(MISSING, [None] * len(MISSING))


_PLAINLY = "Save the column's numbers in one style, with no thousands marks."


def _normalised(text: pl.Series) -> pl.Series:
    """One spelling for accents and full-width forms. It is slow, and ASCII needs none."""
    return text.str.normalize("NFKC") if (text.str.len_bytes() > text.str.len_chars()).any() else text


def as_cell(value: object) -> str:
    """A JSON value as text."""
    text = value if isinstance(value, str) else "" if value is None else json.dumps(value)
    # JSON can spell half of a surrogate pair, which is no character.
    return text.encode(errors="replace").decode()


def shorten(text: str, length: int = 60) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"
