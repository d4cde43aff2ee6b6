"""The relations in `sql/`: parsed from their files, and created with their comments."""

import hashlib
import re
import tomllib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from duckdb import DuckDBPyConnection

from humaneval_steer.resources import SQL_FOLDER
from humaneval_steer.vocabulary import COEFFICIENTS, name_key

_FACTORS = "{factors}"
_SHARED_COLUMNS = re.compile(r"\{(?!factors)(\w+)\}")
_RULE = re.compile(
    r'^(\s+"?(\w+)"? [\w\[\]]+(?: not null)?) (?:check \((.+?)\)|references (\w+))(?=,? --|,?$)', re.MULTILINE
)
_DIRECTIVE = re.compile(r"(key|topics): (.*)")
_TABLE_COLUMN = re.compile(r'^\s+"?(\w+)"? .*?-- (.+)$', re.MULTILINE)
_DEFINED = re.compile(r'^\s+"?(\w+)"? \w', re.MULTILINE)
_BESIDE_IN_VIEWS = {
    *("rater", "attempt", "stimulus", "prompt", "scale", "rating", "is_imputed", "scorer", "score"),
    *("text", "n_tokens", "finish_reason", "seed", "n", "mean", "sd", "step", "row", "column"),
    *("is_named", "unsteered", "is_counted", "n_ratings", "position", "seconds", "duration"),
}
_VIEW_COLUMN = re.compile(r'(\w+)"?,? +-- (.+)$', re.MULTILINE)
_SOURCE = re.compile(r"\b(?:from|join)\s+\"?(\w+)", re.IGNORECASE)


@dataclass(frozen=True)
class Factor:
    """An experimental factor, which is a real column of the relations that describe conditions."""

    name: str
    is_numeric: bool

    @property
    def is_strength(self) -> bool:
        """Whether it says how hard a text was steered, so that its level 0 means unsteered."""
        return self.is_numeric and name_key(self.name) in map(name_key, ("strength", *COEFFICIENTS))


@dataclass(frozen=True)
class Relation:
    """One file of `sql/`."""

    name: str
    layer: str
    sql: str
    description: str
    key: tuple[str, ...]
    topics: tuple[str, ...]
    """For a result table, the analysis that fills it. For a stored one, those that a write makes stale."""
    comments: dict[str, str]
    sources: frozenset[str]
    checks: dict[str, str]
    """By column, an SQL condition that no row may fail."""
    references: dict[str, str]
    """By column, the table whose column of the same name must hold each value."""

    @property
    def is_view(self) -> bool:
        return self.layer not in ("stored", "results")


def quote(name: str) -> str:
    """A name as an SQL identifier, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def _parse(path: Path) -> Relation:
    text = path.read_text(encoding="utf-8")
    header = re.match(r"(?:--.*\n)*", text)
    assert header
    sql = text[header.end() :].strip().removesuffix(";")
    sql = _SHARED_COLUMNS.sub(lambda found: _shared_columns(found[1]), sql)
    # The schemas enforce the rules, and DuckDB never sees them, so that changing one needs no migration.
    rules, sql = _RULE.findall(sql), _RULE.sub(r"\1", sql)
    lines = [line.removeprefix("--").strip() for line in header.group().splitlines()]
    directives = {m[1]: tuple(m[2].split(", ")) for line in lines if (m := _DIRECTIVE.match(line))}
    column = _TABLE_COLUMN if sql.lower().startswith("create") else _VIEW_COLUMN
    return Relation(
        name=path.stem,
        layer=path.relative_to(SQL_FOLDER).parts[0],
        sql=sql,
        description=" ".join(line for line in lines if line and not _DIRECTIVE.match(line)),
        key=directives.get("key", ()),
        topics=directives.get("topics", ()),
        comments=dict(column.findall(sql)),
        sources=frozenset(_SOURCE.findall(re.sub("--.*", "", sql))) - {path.stem},
        checks={name: condition for _, name, condition, _ in rules if condition},
        references={name: table for _, name, _, table in rules if table},
    )


@cache
def _shared_columns(name: str) -> str:
    """What `{name}` stands for in a table's definition."""
    (path,) = SQL_FOLDER.rglob(f"{name}.columns")
    return path.read_text(encoding="utf-8").strip()


@cache
def relations() -> dict[str, Relation]:
    """Every relation by name, each after those that it reads."""
    parsed = sorted(map(_parse, SQL_FOLDER.rglob("*.sql")), key=lambda r: (r.layer, r.name))
    found = {relation.name: relation for relation in parsed}
    assert len(found) == len(parsed), "two files of sql/ have the same name"
    graph = {name: sorted(relation.sources & found.keys()) for name, relation in found.items()}
    return {name: found[name] for name in TopologicalSorter(graph).static_order()}


def reads_derived(sql: str) -> bool:
    """Whether a statement reads a view or a result table."""
    return any(name in relations() and relations()[name].layer != "stored" for name in _SOURCE.findall(sql))


@cache
def digest() -> str:
    """Changes whenever a definition or any of the code does, which is the sign to rebuild views and results.

    All modules count, so that nobody has to keep a list of those that the analysis rests on.
    """
    found = hashlib.sha256("".join(r.name + r.sql for r in relations().values()).encode())
    for path in sorted(Path(__file__).parents[1].rglob("*.py"), key=Path.as_posix):
        found.update(path.read_bytes())
    return found.hexdigest()


def create(connection: DuckDBPyConnection, chosen: Sequence[Relation], factors: Sequence[Factor]) -> None:
    """Create relations, replacing any of the same name."""
    # DuckDB binds every view below a new one. An empty table in place of a much-read view spares it that.
    readers = Counter(source for relation in chosen for source in relation.sources)
    shadowed = [r.name for r in chosen if r.is_view and readers[r.name] > 1]
    statements = []
    for relation in chosen:
        statements.append(_statement(relation, factors))
        if relation.name in shadowed:
            statements.append(f"create temp table {relation.name} as from {relation.name} with no data")
    connection.execute("\n;\n".join([*statements, *(f"drop table temp.{name}" for name in shadowed)]))


def _statement(relation: Relation, factors: Sequence[Factor]) -> str:
    if relation.is_view:
        return f"create or replace view {relation.name} as\n{relation.sql}"
    own = _DEFINED.findall(relation.sql)
    # A factor that the table has anyway, as stored_conditions has `method`, is that column.
    columns = [
        f"{quote(f.name)} {'double' if f.is_numeric else 'varchar'}," for f in factors if f.name not in own
    ]
    return re.sub("(?i)^create", "create or replace", relation.sql).replace(_FACTORS, " ".join(columns))


@cache
def reserved_names() -> frozenset[str]:
    """The columns that stand beside the factors in some relation, and so can't name one."""
    tables = [r for r in relations().values() if _FACTORS in r.sql]
    beside = {name for relation in tables for name in _DEFINED.findall(relation.sql)}
    return frozenset((beside | _BESIDE_IN_VIEWS) - {"method", "intervention", "style", "strength"})


def describe(connection: DuckDBPyConnection, factors: Sequence[Factor]) -> None:
    """Comment every relation and column. A column with no comment of its own inherits one by name."""
    glossary = tomllib.loads((SQL_FOLDER / "columns.toml").read_text(encoding="utf-8"))
    glossary = {f.name: f"Level of the factor {f.name}." for f in factors} | glossary
    columns = dict(
        connection.execute(
            "select table_name, list(column_name) from duckdb_columns() "
            "where database_name = current_database() and schema_name = 'main' and not internal group by all"
        ).fetchall()
    )
    known: dict[str, dict[str, str]] = {}
    statements = []
    for name, relation in relations().items():
        comments = dict(glossary)
        for source in sorted(relation.sources & known.keys()):
            comments |= known[source]
        comments |= relation.comments
        known[name] = {column: comments[column] for column in columns[name] if column in comments}
        kind = "view" if relation.is_view else "table"
        statements.append(f"comment on {kind} {name} is {_literal(relation.description)}")
        statements += [
            f"comment on column {name}.{quote(column)} is {_literal(comment)}"
            for column, comment in known[name].items()
        ]
    connection.execute(";\n".join(statements))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
