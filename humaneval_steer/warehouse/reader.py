"""Questions to an open warehouse."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from duckdb import DuckDBPyConnection, DuckDBPyRelation

from humaneval_steer import imports
from humaneval_steer.errors import UserError
from humaneval_steer.warehouse.catalog import Factor, quote

if TYPE_CHECKING:
    import polars as pl

_FOREIGN_TO_POLARS = re.compile(r"\b(INTERVAL|BIT|BIGNUM|VARINT|UNION)\b|.BLOB|BLOB.")
_BEYOND_THE_CALENDAR = r"infinity|\d{5}-\d\d-|\(BC\)"


class Reader:
    """An open connection. Values go into queries as `?` parameters, and users' names through `quote`."""

    def __init__(self, connection: DuckDBPyConnection, kept: dict[object, Any] | None = None) -> None:
        self._connection = connection
        self._kept = {} if kept is None else kept

    def query(self, sql: str, parameters: Sequence[Any] = (), **frames: "pl.DataFrame") -> "pl.DataFrame":
        """Run a query, in which each keyword argument is a table."""
        self._prepare(sql)
        with self._holding(frames):
            return self._connection.sql(sql, params=parameters or None).pl()

    def ask(self, sql: str, parameters: Sequence[Any] = ()) -> "pl.DataFrame":
        """Run a user's query. What polars lacks, such as intervals and infinite dates, comes as text."""
        self._prepare(sql)
        result = self._connection.sql(sql, params=parameters or None)
        if result is None:
            raise UserError('That is not a query. Try "show tables", or "from anova".')
        result = _as_text(result, [bool(_FOREIGN_TO_POLARS.search(str(kind))) for kind in result.types])
        is_dated = [bool(re.search("DATE|TIMESTAMP", str(kind))) for kind in result.types]
        if any(is_dated):
            result = self._connection.from_arrow(result.to_arrow_table())
            tests = [
                f"bool_or(regexp_matches(#{i}::varchar, '{_BEYOND_THE_CALENDAR}'))" if each else "false"
                for i, each in enumerate(is_dated, 1)
            ]
            result = _as_text(result, result.aggregate(", ".join(tests)).fetchall()[0])
        return result.pl()

    def table(self, name: str) -> "pl.DataFrame":
        """A whole relation."""
        return self.query(f"from {quote(name)}")

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
        """A small result as tuples, which needs no data frame library."""
        self._prepare(sql)
        return self._connection.execute(sql, parameters).fetchall()

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first cell of a result, or None if it has no rows."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def factors(self) -> list[Factor]:
        """The study's factors, in their order."""
        rows = self.rows("select factor, is_numeric from stored_factors order by position")
        return [Factor(*row) for row in rows]

    def settings(self) -> dict[str, Any]:
        """The stored settings, by `section.key`."""
        return {key: json.loads(value) for key, value in self.rows("select key, value from stored_settings")}

    def default_settings(self) -> set[str]:
        """The stored settings that nobody chose."""
        return {key for (key,) in self.rows("select key from stored_settings where is_default")}

    def upgrade_notice(self) -> str | None:
        """What the user has yet to be told about an upgrade."""
        return self.value("select upgrade_notice from stored_meta")

    def analyses(self) -> dict[str, bool]:
        """The topics whose results are up to date, each with whether its analysis was the full one."""
        return dict(self.rows("select topic, is_full from stored_analyses"))

    def last_change(self) -> int:
        """The latest step that changed what analyses rest on."""
        return int(self.value("select coalesce(max(step), 0) from stored_steps where verb <> 'analyze'"))

    def pin(self, *views: str, keep: bool = False) -> None:
        """Compute views once for the rest of this connection. The views that read them gain too.

        With `keep`, the next connection to pin one takes its rows from memory, unless the study has changed.
        """
        database = quote(self.value("select current_database()"))
        history = (
            "select md5(string_agg(stored_steps::varchar order by step)) from stored_steps where verb <> ?"
        )
        state = (*self.rows("from stored_meta")[0][:3], self.value(history, ["analyze"]))
        for view in views:
            self._prepare(f"from {view}")
            kept = self._kept.pop((view, state), None)
            source = f"{database}.main.{view}" if kept is None else "kept"
            with self._holding({} if kept is None else {"kept": kept}), imports.meanwhile():
                self._connection.execute(f"create or replace temp table {view} as from {source}")
            if keep:
                self._kept.clear()
                self._kept[view, state] = self.table(view)

    def _prepare(self, sql: str) -> None:
        """Make sure that what a statement reads exists. Only a writer can lack anything."""

    @contextmanager
    def _holding(self, frames: Mapping[str, "pl.DataFrame"]) -> Iterator[None]:
        for name, frame in frames.items():
            import polars as pl  # Not at the top, since `status` needs none.

            # The newest level hands strings over without copying them.
            self._connection.register(name, frame.to_arrow(compat_level=pl.CompatLevel.newest()))
        yield
        for name in frames:
            self._connection.unregister(name)


def _as_text(result: DuckDBPyRelation, is_cast: Sequence[bool]) -> DuckDBPyRelation:
    if not any(is_cast):
        return result
    columns = enumerate(zip(result.columns, is_cast, strict=True), 1)
    return result.project(
        ", ".join(f"#{i}{'::varchar' if cast else ''} as {quote(name)}" for i, (name, cast) in columns)
    )
