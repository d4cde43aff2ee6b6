"""Label Studio's exports: JSON, with a row a task, or CSV, TSV and JSON-MIN, with a row an annotation."""

import json
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from humaneval_steer.ingest.people import map_distinct
from humaneval_steer.ingest.platforms.annotation import unpacked
from humaneval_steer.ingest.platforms.annotation.unpacked import Columns, Unpacked
from humaneval_steer.ingest.table.cells import Table, as_cell
from humaneval_steer.vocabulary import name_key

_BOOKKEEPING = ("annotation_id", "created_at", "updated_at", "lead_time", "agreement", "history")
# The key under which each control saves its answer: Rating, Number, Choices, Pairwise and TextArea.
_VALUES = ("rating", "number", "choices", "selected", "text")
_IS_CANCELLED = {True: True, False: False, None: False}  # The text "false" would count as true.


def recognises(table: Table) -> bool:
    return _is_nested(table) or len(table.find_all("annotator", "annotation_id", "lead_time")) >= 3


def unpack(table: Table, named: Collection[str]) -> Unpacked:
    n_rows = len(table)
    table, columns, given = _from_tasks(table) if _is_nested(table) else _from_annotations(table, named)
    if not len(table):
        raise table.error("no task in it has an annotation. Export it again once some do.")
    n_idle = n_rows - table.rows.n_unique()
    note = "Label Studio export." + (f" Tasks with no annotation: {n_idle:,}." if n_idle else "")
    return unpacked.assemble(table, columns, given, platform="label_studio", note=note, rater="annotator")


def _is_nested(table: Table) -> bool:
    column = table.find("annotations")
    if column is None or table.find("data") is None:
        return False
    return table.text(column).str.contains('"completed_by"', literal=True).any()


def _from_annotations(table: Table, named: Collection[str]) -> tuple[Table, Columns, list[str]]:
    table = table.filter(table.labels(table.require("annotation_id")).is_not_null())
    hidden = set(map(name_key, _BOOKKEEPING)) - set(named)
    columns = {
        heading: map_distinct(cells, _plain) if cells.str.contains(r"^\s*\[?\s*\{").any() else cells
        for heading, cells in unpacked.columns_of(table).items()
        if name_key(heading) not in hidden
    }
    return table, columns, ["id"]


def _plain(cell: str) -> str:
    """The answer within a control's JSON. Any other cell stays."""
    with suppress(ValueError, RecursionError):
        value = json.loads(cell)
        results = value if isinstance(value, list) else [value]
        if all(isinstance(each, dict) and len(each) == 1 and each.keys() <= {*_VALUES} for each in results):
            return " | ".join(map(_answer, results))
    return cell


def _answer(value: dict[str, Any]) -> str:
    answer = next((value[key] for key in _VALUES if key in value), value)
    return " | ".join(map(as_cell, answer)) if isinstance(answer, list) else as_cell(answer)


def _from_tasks(table: Table) -> tuple[Table, Columns, list[str]]:
    column = table.require("annotations")
    tasks = unpacked.parsed(table, table.require("data"), dict)
    places, answers = [], []
    for place, annotations in enumerate(unpacked.parsed(table, column, list)):
        try:
            done = [_annotation(each) for each in annotations if not _IS_CANCELLED[each.get("was_cancelled")]]
        except (AttributeError, KeyError, TypeError):
            problem = "it is not the JSON that Label Studio writes. Export the file again."
            raise table.error(problem, table.rows[place], column) from None
        places += [place] * len(done)
        answers += done
    table = replace(
        table, cells=table.cells[places], rows=table.rows.gather(pl.Series(places, dtype=pl.Int64))
    )
    given = {table.header[column]: table.text(column) for column in table.find_all("id")}
    given |= unpacked.spread([tasks[place] for place in places])
    said = unpacked.spread(answers)
    given = {f"data.{name}" if name in said else name: cells for name, cells in given.items()}
    return table, given | said, list(given)


def _annotation(annotation: dict[str, Any]) -> dict[str, Any]:
    who = annotation["completed_by"]
    answers: dict[str, list[str]] = {}
    for result in annotation["result"]:
        if "from_id" not in result:  # A relation between two spans is no answer.
            if not result["from_name"].strip():
                raise KeyError("from_name")
            answers.setdefault(result["from_name"], []).append(_answer(result["value"]))
    joined = {name: " | ".join(each) for name, each in answers.items()}
    return joined | {"annotator": who.get("email", who.get("id")) if isinstance(who, dict) else who}
