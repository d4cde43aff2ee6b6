"""Files with the same columns, read as one table whose rows remember their file."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.ingest.table.cells import Table

_STRIDE = 10**8  # More rows than a file may have.


@dataclass(frozen=True)
class _Joined(Table):
    parts: Sequence[Table] = ()

    def error(self, problem: str, row: int | None = None, column: int | None = None) -> UserError:
        if row is None:
            return self.parts[0].error(problem, None, column)
        return self.parts[row // _STRIDE].error(problem, row % _STRIDE, column)


def join(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    given = {field.name: getattr(tables[0], field.name) for field in fields(Table) if field.init}
    given["cells"] = pl.concat([table.cells for table in tables], rechunk=True)
    given["rows"] = pl.concat([t.rows.cast(pl.Int64) + i * _STRIDE for i, t in enumerate(tables)]).rechunk()
    return _Joined(**given, parts=tables)


def parts_of(table: Table) -> Sequence[Table]:
    """The files that a table was read from."""
    return table.parts if isinstance(table, _Joined) else [table]


def part_at(rows: pl.Series) -> pl.Series:
    """The place of each row's file among `parts_of`."""
    return (rows.cast(pl.Int64) // _STRIDE).alias("part")


def spell_row(table: Table, row: int) -> str:
    """A row for a message."""
    if isinstance(table, _Joined):
        return f"row {row % _STRIDE} of {table.parts[row // _STRIDE].path}"
    return f"row {row}"
