"""A table as the page prints it, and as the CSV file that a reader saves."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from markupsafe import Markup, escape

from humaneval_steer.report.blocks import Table, plain
from humaneval_steer.report.formats import NO_VALUE
from humaneval_steer.spreadsheet import safe_rows

# These keep the page small and quick however many levels a study has.
MOST_PRINTED_CELLS = 4_000
MOST_SAVED_CELLS = 30_000

_WORDY, _PROSE = 18, 60  # characters in a column's longest cell
_NUMBER = r"[−+]?(?:[\d,]*\.?\d+|∞)%?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_FOR_PROGRAMS = str.maketrans({"−": "-", "+": "", ",": "", "∞": "Inf"})
# Cells that hold two numbers are saved as two columns, with these ends to their headings.
_PAIRS = {
    re.compile(rf"\[({_NUMBER}|{NO_VALUE}), ({_NUMBER}|{NO_VALUE})\]"): (", lower", ", upper"),
    re.compile(rf"({_NUMBER})(?: \(({_NUMBER}|{NO_VALUE})\))?"): ("", ", in parentheses"),
}

_Groups = list[tuple[str | None, list[list[str]]]]


@dataclass(frozen=True)
class Printed:
    """The table's HTML with its first `n_shown` rows, and all `n_rows` as CSV unless they are too many."""

    html: Markup
    n_shown: int
    n_rows: int
    csv: str | None


def printed(table: Table, is_simulated: bool) -> Printed:
    """Both forms, from one formatting of the cells."""
    n_rows, n_columns = table.shown.height, len(table.columns)
    n_shown = min(max(MOST_PRINTED_CELLS // n_columns, 1), n_rows)
    is_saved = n_rows * n_columns <= MOST_SAVED_CELLS
    groups = table.groups(None if is_saved else n_shown)
    html = _html(table, groups if n_shown == n_rows else table.groups(n_shown))
    return Printed(html, n_shown, n_rows, _csv(table, groups, is_simulated) if is_saved else None)


def _html(table: Table, groups: _Groups) -> Markup:
    classes = list(_classes(table, [row for _, rows in groups for row in rows]))
    heads = (
        f'<th scope="col"{own}>{_breakable(c.header)}</th>'
        for own, c in zip(classes, table.columns, strict=True)
    )
    lines = [f"<table><thead><tr>{''.join(heads)}</tr></thead>"]
    row_html = f"<tr>{''.join(f'<td{own}>{{}}</td>' for own in classes)}</tr>"
    for heading, rows in groups:
        lines.append("<tbody>")
        if heading is not None:
            lines.append(
                f'<tr><th scope="rowgroup" colspan="{len(classes)}"><span>{escape(heading)}</span></th></tr>'
            )
        lines += [*(row_html.format(*map(escape, row)) for row in rows), "</tbody>"]
    return Markup("\n".join([*lines, "</table>"]))


def _breakable(header: str) -> str:
    """A scale's long name may wrap at its underscores, or it would widen a column of short numbers."""
    return str(escape(header)).replace("_", "_<wbr>")


def _classes(table: Table, rows: list[list[str]]) -> Iterator[str]:
    """Each column's class attribute. The `label` column names the rows, and stays in view."""
    label = next((place for place, column in enumerate(table.columns[:2]) if not column.is_numeric), 0)
    for place, column in enumerate(table.columns):
        longest = 0 if column.is_numeric else max((len(row[place]) for row in rows), default=0)
        kind = "n" if column.is_numeric else "prose" if longest > _PROSE else "wordy" * (longest > _WORDY)
        names = f"{kind} {'label' * (place == label)}".strip()
        yield f' class="{names}"' * bool(names)


def _csv(table: Table, groups: _Groups, is_simulated: bool) -> str:
    rows = [row for _, own in groups for row in own]
    saved = [["Group", *(name or "" for name, own in groups for _ in own)]] * bool(table.group_by)
    for place, (column, header) in enumerate(zip(table.columns, _distinct_headers(table), strict=True)):
        saved += _columns(header, [plain(row[place]) for row in rows], column.is_numeric)
    saved += [["simulated", *["true"] * len(rows)]] * is_simulated
    return safe_rows(zip(*saved, strict=True))


def _distinct_headers(table: Table) -> Iterator[str]:
    """Programs keep only one column of a name, so a heading that repeats names the column that it follows."""
    headers, subject = [plain(column.header) for column in table.columns], ""
    for header in headers:
        if headers.count(header) == 1:
            subject = header
        yield header if header == subject or not subject else f"{subject}: {header}"


def _columns(header: str, cells: Sequence[str], is_numeric: bool) -> list[list[str]]:
    if not is_numeric:
        # Levels such as −0.2 are set as text, and are numbers all the same.
        return [[header, *(_number(c) if c.startswith("−") or c == NO_VALUE else c for c in cells)]]
    for pattern, endings in _PAIRS.items():
        found = {cell: pattern.fullmatch(cell) for cell in cells if cell not in ("", NO_VALUE)}
        pairs = {cell: match.groups("") for cell, match in found.items() if match}
        if len(pairs) == len(found) and any(second for _, second in pairs.values()):
            return [
                [header + ending, *(_number(pairs[cell][side]) if cell in pairs else "" for cell in cells)]
                for side, ending in enumerate(endings)
            ]
    return [[header, *map(_number, cells)]]


def _number(cell: str) -> str:
    """A printed number as programs read it. Anything else stays as it is."""
    return cell.translate(_FOR_PROGRAMS) if _IS_NUMBER(cell) else "" if cell == NO_VALUE else cell
