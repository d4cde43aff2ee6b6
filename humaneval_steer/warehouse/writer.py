"""Changes to an open warehouse: checked by a schema, tied to their provenance, clearing stale results."""

import json
import platform
import secrets
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal

from humaneval_steer import __version__, imports
from humaneval_steer.errors import UserError
from humaneval_steer.warehouse import catalog
from humaneval_steer.warehouse.catalog import Factor, quote
from humaneval_steer.warehouse.migrations import FORMAT_VERSION, migrate
from humaneval_steer.warehouse.reader import Reader

if TYPE_CHECKING:
    import polars as pl

_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE_INTO", "COPY", "ALTER", "DROP")
_LIBRARIES = ("duckdb", "polars", "numpy", "scipy", "sklearn", "statsmodels", "torch", "transformers")


@dataclass
class Step:
    """The provenance of some rows. It is stored only if rows change."""

    verb: str
    file: str | None = None
    sha256: str | None = None
    origin: Literal["real", "simulated"] | None = None
    """Set for people's responses, and for anything simulated."""
    details: dict[str, Any] = field(default_factory=dict)
    number: int = 0
    n_changes: int = 0


class Writer(Reader):
    """A connection inside its one transaction. Every change happens within `step`."""

    _step: Step | None = None
    _lacks_derived = False
    _lacks_comments = False

    @contextmanager
    def step(self, step: Step) -> Iterator[Step]:
        """Attribute the changes made inside to one step."""
        assert self._step is None, "steps don't nest"
        step.number = self.value("select coalesce(max(step), 0) + 1 from stored_steps")
        self._step = step
        try:
            yield step
            if step.n_changes:
                self._record(step)
        finally:
            self._step = None

    def insert(self, name: str, frame: "pl.DataFrame") -> int:
        """Add rows whose keys the caller knows to be new."""
        if frame.is_empty():
            return 0
        return self._append(name, self._validated(name, frame))

    def upsert(self, name: str, frame: "pl.DataFrame") -> int:
        """Add rows, replacing those of the same key. Returns how many were new or different."""
        if frame.is_empty():
            return 0
        frame = self._validated(name, frame)
        if self.value(f"select count(*) from {name}"):
            same = _equal(column for column in frame.columns if column != "step")
            frame = self.query(f"from incoming anti join {name} as stored on {same}", incoming=frame)
            if frame.is_empty():
                return 0
            key = _equal(catalog.relations()[name].key)
            self._run(f"delete from {name} as stored using incoming where {key}", frame)
        return self._append(name, frame)

    def delete(self, name: str, where: str = "true", parameters: Sequence[Any] = ()) -> int:
        """Remove the rows that meet an SQL condition."""
        statement = f"delete from {name} where {where}"
        self._build_for(statement)
        ((n_rows,),) = self._connection.execute(statement, parameters).fetchall()
        return self._changed(name, n_rows)

    def update(
        self, name: str, values: Mapping[str, Any], where: str = "true", parameters: Sequence[Any] = ()
    ) -> int:
        """Set columns other than the key, in the rows that meet an SQL condition."""
        import polars as pl

        assert values.keys().isdisjoint(catalog.relations()[name].key), (
            "a key is changed by delete and insert"
        )
        rows = self.query(f"from {name} where {where}", parameters)
        self._validated(name, rows.with_columns(**{column: pl.lit(v) for column, v in values.items()}))
        assigned = ", ".join(f"{quote(column)} = ?" for column in values)
        self._connection.execute(
            f"update {name} set {assigned} where {where}", [*values.values(), *parameters]
        )
        return self._changed(name, rows.height)

    def clear_results(self, topics: Iterable[str]) -> None:
        """Empty the result tables of some topics, so that no query returns stale numbers."""
        for topic in self.analyses().keys() & set(topics):
            for relation in catalog.relations().values():
                if relation.layer == "results" and topic in relation.topics:
                    self._connection.execute(f"delete from {relation.name}")
            for name in ("stored_analyses", "analysis_notes"):
                self._connection.execute(f"delete from {name} where topic = ?", [topic])

    def set_factors(self, factors: Sequence[Factor]) -> None:
        """Give a study that has no stimuli yet its factors."""
        import polars as pl

        assert not self.value("select count(*) from stored_stimuli"), "stimuli fix the factors"
        self.delete("stored_factors")
        rows = [
            {
                "factor": f.name,
                "position": i,
                "is_numeric": f.is_numeric,
                "baseline": "0" if f.is_strength else None,
            }
            for i, f in enumerate(factors)
        ]
        self.insert("stored_factors", pl.DataFrame(rows, infer_schema_length=None))
        catalog.create(self._connection, [catalog.relations()["stored_conditions"]], factors)
        self.renew_derived()

    def upgrade(self) -> None:
        """Bring a new file, or one that other code wrote, to today's stored tables and views."""
        is_new = not self.rows("from duckdb_tables() where table_name = 'stored_meta'")
        told = [] if is_new else migrate(self._connection)
        present = {name for (name,) in self.rows("select table_name from duckdb_tables()")}
        lacking = [r for r in catalog.relations().values() if r.layer == "stored" and r.name not in present]
        if lacking:
            catalog.create(self._connection, lacking, [])
        if is_new:
            self._connection.execute(
                "insert into stored_meta values (?, ?, '', null)", [FORMAT_VERSION, secrets.token_bytes(32)]
            )
        if done := self.analyses():
            told.append(
                "The stored results came from another version of humaneval-steer. The study is analysed "
                "again under this version's rules, so numbers may change."
                + (" The robustness checks need `analyze --full` again." if any(done.values()) else "")
            )
        if told:
            self.set_upgrade_notice("\n".join(filter(None, [self.upgrade_notice(), *told])))
        self.renew_derived()

    def set_upgrade_notice(self, notice: str | None) -> None:
        """Keep a message for the next analysis, since any command may be the one that upgrades the file."""
        self._connection.execute("update stored_meta set upgrade_notice = ?", [notice])

    def renew_derived(self) -> None:
        """Have the views and empty result tables made afresh from today's definitions.

        That waits until they are read or committed, since a first ingest has yet to learn its factors.
        """
        self._lacks_derived = self._lacks_comments = True
        self._connection.execute("delete from stored_analyses")
        self._connection.execute("update stored_meta set sql_digest = ?", [catalog.digest()])

    def commit(self) -> None:
        """End the transaction."""
        self._build_derived()
        with imports.meanwhile():
            if self._lacks_comments:
                catalog.describe(self._connection, self.factors())
            self._connection.commit()

    def copy_from(self, source: Reader) -> None:
        """Become a copy of another database's stored rows, with empty results."""
        stored = [relation for relation in catalog.relations().values() if relation.layer == "stored"]
        catalog.create(self._connection, stored, source.factors())
        for relation in stored:
            self._run(f"insert into {relation.name} by name from incoming", source.table(relation.name))
        self.renew_derived()

    def _prepare(self, sql: str) -> None:
        # Otherwise a statement that is passed off as a query would bypass the schemas and the provenance.
        if any(each.type.name in _WRITES for each in self._connection.extract_statements(sql)):
            raise UserError("That is not a query: it would change the warehouse.")
        self._build_for(sql)

    def _build_for(self, sql: str) -> None:
        if self._lacks_derived and catalog.reads_derived(sql):
            self._build_derived()

    def _build_derived(self) -> None:
        if self._lacks_derived:
            self._lacks_derived = False
            derived = [relation for relation in catalog.relations().values() if relation.layer != "stored"]
            with imports.meanwhile():
                catalog.create(self._connection, derived, self.factors())

    def _run(self, statement: str, incoming: "pl.DataFrame") -> None:
        with self._holding({"incoming": incoming}):
            self._connection.execute(statement)

    def _validated(self, name: str, frame: "pl.DataFrame") -> "pl.DataFrame":
        import polars as pl

        from humaneval_steer.warehouse.schemas import validate

        assert self._step, "write inside `with writer.step(...)`"
        types = self.query(f"from {name} limit 0").schema
        required = [row[0] for row in self.rows(f"describe {name}") if row[2] == "NO"]
        if "step" in types and "step" not in frame.columns:
            frame = frame.with_columns(step=pl.lit(self._step.number))
        relation = catalog.relations()[name]
        referenced = {
            column: self.query(f"select {column} from {table}").to_series()
            for column, table in relation.references.items()
        }
        return validate(frame, relation, types, required, referenced)

    def _append(self, name: str, frame: "pl.DataFrame") -> int:
        self._run(f"insert into {name} from incoming", frame)
        return self._changed(name, frame.height)

    def _changed(self, name: str, n_rows: int) -> int:
        assert self._step, "write inside `with writer.step(...)`"
        relation = catalog.relations()[name]
        if n_rows and relation.layer == "stored":
            self.clear_results(relation.topics)
        self._step.n_changes += n_rows
        return n_rows

    def _record(self, step: Step) -> None:
        import polars as pl

        versions = {"humaneval_steer": __version__, "python": platform.python_version()}
        versions |= {name: str(sys.modules[name].__version__) for name in _LIBRARIES if name in sys.modules}
        row = {
            "verb": step.verb,
            "created_at": datetime.now(UTC).replace(tzinfo=None, microsecond=0),
            "file": step.file,
            "sha256": step.sha256,
            "origin": step.origin,
            "details": to_json(step.details),
            "settings": to_json(self.settings()),
            "versions": to_json(versions),
        }
        self.insert("stored_steps", pl.DataFrame([row]))


def to_json(value: Mapping[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True, default=str)


def _equal(columns: Iterable[str]) -> str:
    return " and ".join(f"stored.{c} is not distinct from incoming.{c}" for c in map(quote, columns))
