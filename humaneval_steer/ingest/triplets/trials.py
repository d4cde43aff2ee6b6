"""Storing triplet trials. Every reader of judgments ends here."""

import hashlib
from collections.abc import Callable, Sequence

import polars as pl

from humaneval_steer.ingest import sources
from humaneval_steer.ingest.intake import Intake
from humaneval_steer.ingest.merging import claim_origin, is_marked_simulated
from humaneval_steer.ingest.responses import Responses, store_responses
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.triplets.columns import item_spellings

ROLES = ("anchor", "chosen", "other")
MAX_ITEMS = 50_000

Parse = Callable[[Table, Intake], pl.DataFrame]
"""A file's trials: `source`, `dimension`, `participant`, the roles, and other columns of `stored_trials`."""

_SET = ("source", "dimension")
_CONTENT = (*_SET, "rater", "attempt", *ROLES, "is_odd_one_out", "seconds")


def loader(parse: Parse) -> Callable[[Sequence[Table], Intake], None]:
    """The `load` of a reader of judgments."""

    def load(tables: Sequence[Table], intake: Intake) -> None:
        marks = {is_marked_simulated(table) for table in tables}
        if len(marks) > 1:
            raise tables[0].error("some of these files are simulated and others real. They never mix.")
        parsed = [parse(table, intake).with_columns(file=pl.lit(i)) for i, table in enumerate(tables)]
        trials = pl.concat(parsed, how="diagonal_relaxed")
        people = trials.select(pl.col("participant").drop_nulls().unique()).with_columns(
            attempt="participant"
        )
        if len(people):
            known = store_responses(
                intake, tables[0], Responses("triplets", people, is_simulated=marks.pop())
            )
            raters = known.select("rater", participant="attempt")
            trials = trials.join(raters, on="participant", how="left", maintain_order="left")
            # The forgotten have an id and no pseudonym.
            trials = trials.filter(pl.col("rater").is_null() == pl.col("participant").is_null())
        else:
            claim_origin(intake, tables[0], marks.pop())
        sources.record_whole(intake, tables)
        store_trials(intake, tables[0], trials)

    return load


def store_trials(intake: Intake, table: Table, trials: pl.DataFrame) -> None:
    """Add the trials that are not stored yet, so that exports may overlap. `file` numbers their files."""
    if trials.is_empty():
        return
    writer = intake.writer
    defaults = {
        "rater": pl.lit(None, pl.String),
        "attempt": pl.lit(None, pl.String),
        "is_odd_one_out": pl.lit(False),
        "is_first_chosen": pl.lit(None),
    }
    trials = trials.with_columns(
        **{name: value for name, value in defaults.items() if name not in trials.columns}
    )
    trials = _with_one_spelling(intake, table, trials).with_columns(pl.col("seconds").round(3))
    trials = trials.with_columns(occurrence=pl.int_range(pl.len()).over("file", *_CONTENT))
    for source in trials["source"].unique():
        if writer.value("select count(*) from model_judgments where source = ?", [source]):
            raise table.error(
                f"the source {source!r} is a model that `judge` ran. Name another with --source."
            )
    if intake.options.replace:
        _remove_earlier(intake, trials)

    named, unnamed = trials.filter(pl.col("rater").is_not_null()), trials.filter(pl.col("rater").is_null())
    batches = [_as_batch(intake, part) for part in unnamed.partition_by("file", *_SET)]
    key = [*_CONTENT, "batch", "occurrence"]
    rows = pl.concat([named.with_columns(batch=pl.lit(None, pl.String)), *batches])
    sources.record_shared(intake, "stored_trials", rows)
    n_new = writer.upsert(
        "stored_trials", rows.unique(key, maintain_order=True).select(*key, "is_first_chosen")
    )
    _describe(intake, trials, n_new)


def _with_one_spelling(intake: Intake, table: Table, trials: pl.DataFrame) -> pl.DataFrame:
    spellings = item_spellings(intake.writer, pl.concat([trials[role] for role in ROLES]))
    if len(spellings) > MAX_ITEMS:
        raise table.error(f"it names {len(spellings):,} items, over the limit of {MAX_ITEMS:,}.")
    unified = trials.with_columns(pl.col(ROLES).replace(spellings))
    # Spellings that are offered as alternatives, such as the letters a and A, are different items.
    return trials if (unified["chosen"] == unified["other"]).any() else unified


def _as_batch(intake: Intake, trials: pl.DataFrame) -> pl.DataFrame:
    """Without raters, equal rows in two files may be two people's. Only a file that grew replaces another."""

    def digest(n_rows: int) -> str:
        return hashlib.sha256(trials.head(n_rows).select(_CONTENT).write_csv().encode()).hexdigest()[:16]

    query = "select batch, count(*) from stored_trials where batch is not null group by batch"
    for batch, n_rows in intake.writer.rows(query):
        if n_rows < len(trials) and digest(n_rows) == batch:
            intake.writer.delete("stored_trials", "batch = ?", [batch])
    return trials.with_columns(batch=pl.lit(digest(len(trials))))


def _remove_earlier(intake: Intake, trials: pl.DataFrame) -> None:
    """Remove what these files gave before under another name, and these people's other trials of the set."""
    same_files = "step in (select step from stored_steps where sha256 = ?)"
    n_removed = intake.writer.delete("stored_trials", same_files, [intake.step.sha256])
    for source, dimension, raters in trials.group_by(_SET).agg(pl.col("rater").fill_null("").unique()).rows():
        same_people = "source = ? and dimension = ? and list_contains(?, coalesce(rater, ''))"
        n_removed += intake.writer.delete("stored_trials", same_people, [source, dimension, raters])
    if n_removed:
        intake.note(f"Replaced {n_removed:,} stored trials.")


def _describe(intake: Intake, trials: pl.DataFrame, n_new: int) -> None:
    for (source, dimension), group in trials.sort(_SET).group_by(_SET, maintain_order=True):
        n_items = pl.concat([group[role] for role in ROLES]).n_unique()
        n_catch = ((group["anchor"] == group["chosen"]) | (group["anchor"] == group["other"])).sum()
        n_raters = group["rater"].drop_nulls().n_unique()
        intake.note(
            f"Source {source}, dimension {dimension}: {len(group) - n_catch:,} trials and {n_catch:,} catch "
            f"trials on {n_items:,} items; raters: {f'{n_raters:,}' if n_raters else 'not named'}."
        )
    if n_new < len(trials):
        intake.note(f"{len(trials) - n_new:,} of these trials were already stored.")
