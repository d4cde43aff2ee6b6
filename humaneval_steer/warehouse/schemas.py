"""The pandera schema of each table, derived from its definition so that the two can't drift apart."""

from collections.abc import Collection, Mapping

import polars as pl

from humaneval_steer import imports
from humaneval_steer.warehouse.catalog import Relation

# pandera loads these wherever they are installed, which would take a tenth of a short run.
_UNUSED = ("pandas", "hypothesis")
with imports.without(*_UNUSED):
    import pandera.polars as pa

_FINITE = pa.Check(lambda data: data.lazyframe.select(pl.col(data.key).is_finite()), error="finite")


def validate(
    frame: pl.DataFrame,
    relation: Relation,
    types: pl.Schema,
    required: Collection[str],
    referenced: Mapping[str, pl.Series],
) -> pl.DataFrame:
    """The frame in the table's columns and types. Optional columns may be left out; unknown ones may not.

    `referenced` has the stored values for each column that references another table.
    """
    is_result = relation.layer == "results"
    absent = [pl.lit(None, types[name]).alias(name) for name in types if name not in frame.columns]
    frame = frame.with_columns(absent).cast(pl.Schema(types))
    if is_result:
        frame = frame.fill_nan(None)
    columns = {
        name: pa.Column(
            dtype,
            nullable=name not in required,
            checks=[_FINITE] if dtype.is_float() and not is_result else [],
        )
        for name, dtype in types.items()
    }
    rules = {condition: pl.sql_expr(condition) for condition in relation.checks.values()}
    for name, table in relation.references.items():
        rules[f"{name} references {table}"] = pl.col(name).is_in(referenced[name].implode())
    schema = pa.DataFrameSchema(
        columns,
        checks=[_check(text, rule) for text, rule in rules.items()],
        unique=list(relation.key) or None,
        strict=True,
        name=relation.name,
    )
    with imports.without(*_UNUSED):
        return schema.validate(frame).select(types.names())


def _check(text: str, rule: pl.Expr) -> pa.Check:
    """As in SQL, a null passes. Rounding lets through a correlation that comes out as 1 + 2e-16."""
    rounded = pl.col(pl.Float64).round(9)
    return pa.Check(
        lambda data: data.lazyframe.with_columns(rounded).select(rule.fill_null(True)), error=text
    )
