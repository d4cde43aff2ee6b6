"""Adding to what is stored without changing it by accident."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from humaneval_steer.errors import Question, UserError
from humaneval_steer.ingest.intake import Intake
from humaneval_steer.ingest.joined import spell_row
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.warehouse.catalog import relations

_NOUNS = {"stored_ratings": "ratings", "stored_screening": "screening answers", "stored_scores": "scores"}


def is_marked_simulated(table: Table) -> bool:
    """Whether a `simulated` column marks the file's rows as made up."""
    column = table.find("simulated", "is_simulated")
    if column is None:
        return False
    marks = table.truths(column).fill_null(False)
    if marks.any():
        table.refuse(
            ~marks, column, "this row is real and others are simulated. Keep them in separate files."
        )
    return marks.any()


def claim_origin(intake: Intake, table: Table, is_simulated: bool) -> None:
    """Mark the step as real or simulated. One warehouse never holds both."""
    origin, other = ("simulated", "real") if is_simulated else ("real", "simulated")
    if intake.writer.value("select count(*) from stored_steps where origin = ?", [other]):
        remedy = "" if is_simulated else ", or remove them with `humaneval-steer forget --simulated`"
        raise table.error(
            f"its responses are {origin}, and the warehouse holds {other} ones. They never mix. "
            f"Use another warehouse with --db{remedy}."
        )
    intake.step.origin = "simulated" if is_simulated else "real"


def error_at(table: Table, place: dict[str, Any], problem: str) -> UserError:
    """An error at the `row` and `column`, and perhaps the `file`, that a value came from."""
    if place.get("file"):
        return replace(table, path=Path(place["file"])).error(problem, place["row"])
    return table.error(problem, place["row"], place["column"])


def merge_values(intake: Intake, table: Table, name: str, frame: pl.DataFrame, value: str) -> None:
    """Add new values. One that contradicts the file or the warehouse is refused, unless it may replace."""
    key, writer = list(relations()[name].key), intake.writer
    # Hashes are far quicker to compare than keys, and leave few rows.
    repeated = frame.filter(frame.select(key).hash_rows().is_duplicated()).filter(
        pl.struct(key).is_duplicated()
    )
    if len(repeated) and intake.options.average_repeats and name == "stored_ratings":
        intake.note(f"Repeated ratings: {len(repeated):,}, averaged into {repeated.n_unique(key):,}.")
        frame = frame.with_columns(pl.col(value).mean().over(key)).unique(
            key, keep="first", maintain_order=True
        )
    elif len(repeated):
        clashes = repeated.filter(pl.col(value).n_unique().over(key) > 1)
        if len(clashes):
            first, *others = clashes.join(clashes.head(1), on=key, how="semi").iter_rows(named=True)
            second = next(other for other in others if other[value] != first[value])
            is_rating = name == "stored_ratings"
            error = error_at(
                table,
                second,
                f"{second[value]} contradicts {first[value]} in {spell_row(table, first['row'])}, which is "
                "about the same text and scale. Delete one, or name the column that tells them apart with "
                "--stimulus, --prompt, --factors or --scale."
                + " If one person rated one text again, pass --average-repeats."
                * is_rating,
            )
            # Where most ratings come again, a column that tells the texts apart is more likely missing.
            is_rare = 2 * repeated.n_unique(key) < frame.n_unique(key)
            raise Question(error, average_repeats=True) if is_rating and is_rare else error
        intake.note(f"Exact repeats, counted once: {len(repeated) - repeated.n_unique(key):,}.")
        frame = frame.unique(key, keep="first", maintain_order=True)

    stored = writer.query(f"select {', '.join(key)}, {value} as stored_value from {name}")
    compared = frame.join(stored, on=key, how="left", maintain_order="left")
    is_known = pl.col("stored_value").is_not_null()
    conflicts = compared.filter((pl.col(value) - pl.col("stored_value")).abs() > 1e-8)
    if len(conflicts) and not intake.options.replace:
        first = conflicts.row(0, named=True)
        raise error_at(
            table,
            first,
            f"{first[value]:g} conflicts with the stored {first['stored_value']:g} for the same {value} "
            f"({len(conflicts):,} in all). Pass --replace to keep the file's values."
            + (" If these are other people, give them ids of their own." if value == "rating" else ""),
        )
    fresh = pl.concat([compared.filter(~is_known), conflicts])
    n_changed = writer.upsert(name, fresh.drop("stored_value", "row", "column", "file", strict=False))
    if len(frame):
        counts = {
            "new": n_changed - len(conflicts),
            "replaced": len(conflicts),
            "already stored": len(frame) - n_changed,
        }
        told = ", ".join(f"{n:,} {what}" for what, n in counts.items() if n)
        intake.note(f"{_NOUNS[name].capitalize()}: {told}.")
