"""Ready-made embeddings: a row an item, with numbered columns of coordinates."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from humaneval_steer.ingest import people, sources
from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.merging import claim_origin, is_marked_simulated
from humaneval_steer.ingest.responses import Responses, store_responses
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.triplets import items
from humaneval_steer.ingest.triplets.columns import item_spellings, rater_column, whose
from humaneval_steer.vocabulary import name_key

_AXIS = re.compile(r"(?:dim|dimension|embed|embedding|coord|coordinate|axis)\d+")
_SHORT_AXIS = re.compile(r"(?:x|v|d|pc)?\d+|[xyz]")
_ROUND_THINGS = {"kind": ("knd1", "knd2"), "size": ("sz1", "sz2")}
_NOT_COORDINATES = (
    "so it holds distances or similarities, and not coordinates. Place the items first, as R's cmdscale() "
    "or scikit-learn's MDS does, and ingest the result."
)
_OWNER = ("source", "dimension", "rater")


def _axes(table: Table, options: Options) -> list[int]:
    """The columns of coordinates, in the order of their numbers."""
    keys = [name_key(heading) for heading in table.header]
    axes = [column for column, key in enumerate(keys) if _AXIS.fullmatch(key)]
    # In a table with raters, x1 and x2 are more likely to be rating scales.
    if not axes and rater_column(table, options) is None:
        short = [column for column, key in enumerate(keys) if _SHORT_AXIS.fullmatch(key)]
        axes = short if len(short) > 1 else []
    return sorted(axes, key=lambda column: (len(keys[column]), keys[column]))


def _recognises(table: Table, options: Options) -> bool:
    if (names := table.find(*items.ITEM_NAMES)) is None or options.columns.scales:
        return False
    if len(table) > 2 and set(table.text(names)) <= set(table.header):
        raise table.error(f"it has a row and a column for each item, {_NOT_COORDINATES}")
    # Coordinates are not all whole numbers, as ratings on scales named dim1 and dim2 would be.
    is_placed = any(
        table.text(column).str.contains(r"[.,]\d*[1-9]|-").any() for column in _axes(table, options)
    )
    return is_placed or items.is_round_things(table)


def _load(tables: Sequence[Table], intake: Intake) -> None:
    sources.record_whole(intake, tables)
    for table in tables:
        if items.is_round_things(table):
            _load_round_things(table, intake)
        else:
            _store(intake, table, whose(table, intake.options), _axes(table, intake.options))


def _load_round_things(table: Table, intake: Intake) -> None:
    published = items.parse_items(table)
    if items.orphaned(intake.writer, published.frame["item"]):
        intake.note("The study keeps its own items, so only those that this file shares can be compared.")
    else:
        items.store_items(intake.writer, published)
        intake.note(f"{items.describe(published)} They are the columns Domain and MnDiam.")
    for dimension, headings in _ROUND_THINGS.items():
        owners = whose(table, intake.options).with_columns(dimension=pl.lit(dimension))
        _store(intake, table, owners, table.find_all(*headings))


def _store(intake: Intake, table: Table, owners: pl.DataFrame, axes: list[int]) -> None:
    writer, item_column = intake.writer, table.require(*items.ITEM_NAMES)
    names, coordinates = items.item_names(table), [table.numbers(axis) for axis in axes]
    for axis, values in zip(axes, coordinates, strict=True):
        table.refuse(values.is_null(), axis, "a coordinate is missing. Fill it in, or delete the item's row.")
    frame = owners.with_columns(
        item=names.replace(item_spellings(writer, names)),
        coordinates=pl.concat_list(coordinates),
        rater=people.pseudonyms(writer, people.normalise_ids(owners["participant"]), "rater"),
    )
    is_repeat = frame.select(~pl.struct(*_OWNER, "item").is_first_distinct()).to_series()
    table.refuse(
        is_repeat, item_column, "{} comes twice. Tell embeddings apart by a `source` or `dimension` column."
    )
    for rows in frame.partition_by(_OWNER):
        if shape := _matrix_shape(rows["coordinates"].to_list()):
            raise table.error(f"its numbers are square and {shape}, {_NOT_COORDINATES}")
    frame = frame.filter(~people.is_erased(writer, frame["rater"]).fill_null(False))

    named = (
        frame.drop_nulls("rater").select(pl.col("participant").unique()).with_columns(attempt="participant")
    )
    if len(named):
        store_responses(intake, table, Responses("triplets", named, is_simulated=is_marked_simulated(table)))
    else:
        claim_origin(intake, table, is_marked_simulated(table))
    for (source, dimension), rows in frame.group_by("source", "dimension", maintain_order=True):
        _merge(intake, table, rows.drop("participant"))
        n_people = rows["rater"].drop_nulls().n_unique()
        intake.note(
            f"Source {source}, dimension {dimension}: {rows['item'].n_unique():,} items, placed by "
            f"{table.listing(axes)}" + (f", for each of {n_people:,} people." if n_people else ".")
        )


def _matrix_shape(rows: list[list[float]]) -> str | None:
    """What gives away a matrix of items by items, if it is one."""
    if len(rows) < 3 or len(rows) != len(rows[0]):
        return None
    matrix = np.array(rows)
    is_hollow = not matrix.diagonal().any()
    if np.allclose(matrix, matrix.T, rtol=1e-3):
        return "symmetric" + (", with a zero diagonal" if is_hollow else "")
    is_triangular = not np.triu(matrix).any() or not np.tril(matrix).any()
    return "triangular, with a zero diagonal" if is_triangular else None


def _merge(intake: Intake, table: Table, rows: pl.DataFrame) -> None:
    """Add one source and dimension's embedding, or more people's own embeddings of the same items."""
    writer, labels = intake.writer, [rows["source"][0], rows["dimension"][0]]
    where = "source = ? and dimension = ?"
    if intake.options.replace:
        writer.delete("stored_coordinates", where, labels)
    stored = writer.query(f"select * exclude (step) from stored_coordinates where {where}", labels)
    both = pl.concat([stored, rows.select(stored.columns)]).unique()
    shapes = both.group_by("rater").agg(pl.col("item").sort(), n_dims=pl.col("coordinates").list.len().max())
    is_grown = len(stored) and stored["rater"].has_nulls() and len(both) > len(stored)
    if is_grown or both.select("rater", "item").is_duplicated().any():
        raise table.error(
            f"source {labels[0]!r} already has another embedding of {labels[1]!r}. "
            "Name this one with --source or --dimension, or pass --replace."
        )
    if shapes.drop("rater").n_unique() > 1:
        raise table.error(
            "people's embeddings can be averaged only if all have the same items and dimensions."
        )
    sources.record_shared(intake, "stored_coordinates", rows)
    writer.upsert("stored_coordinates", rows)


READER = FileReader("ready-made embedding", _recognises, _load, order=6, is_per_person=True)
