"""A jsPsych triplet task: `stimulus` is the anchor, `choices` the two options, `response` 0 or 1."""

import json

import polars as pl

from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.triplets.columns import answers, filled, note_once, whose
from humaneval_steer.ingest.triplets.layouts import answered
from humaneval_steer.ingest.triplets.trials import loader

_RESPONSE = ("response", "button_pressed")
_TRIALS = ["random", "validation", "check"]


def _recognises(table: Table, options: Options) -> bool:
    stimulus, choices, response = table.find("stimulus"), table.find("choices"), table.find(*_RESPONSE)
    anchors = set() if stimulus is None else set(table.text(stimulus).drop_nulls())
    offered = set() if choices is None else {item for side in _options(table) for item in side.drop_nulls()}
    # A task with two fixed buttons, such as Yes and No, has no stimulus that is also an option.
    is_alike = len(offered) > 2 and (not anchors or not offered.isdisjoint(anchors))
    if is_alike and stimulus is not None and response is not None:
        return True
    # A file that lacks a part is still this task, so that the refusal names the column. Otherwise the
    # places of the chosen options would pass for ratings.
    names, category = options.columns, table.find("trial_category")
    if options.codebook or names.rating or names.scales or names.winner:
        return False
    if category is not None and table.labels(category).str.to_lowercase().is_in(_TRIALS).any():
        return is_alike or (not offered and bool(anchors) and response is not None)
    is_binary = response is not None and set(table.labels(response).drop_nulls()) <= {"0", "1"}
    has_lost_options = choices is not None and not offered and bool(anchors) and is_binary
    return (is_alike or has_lost_options) and table.find("trial_type") is None


def _parse(table: Table, intake: Intake) -> pl.DataFrame:
    choices, response_column = table.require("choices"), table.require(*_RESPONSE)
    anchors, (first, second) = table.text(table.require("stimulus")), _options(table)
    is_trial = first.is_not_null()
    # An answer about an item is a trial, even if its options or its category are spoiled.
    items = pl.concat([anchors.filter(is_trial), first, second]).drop_nulls().to_list()
    is_answered = table.labels(response_column).is_in(["0", "1"])
    is_meant = is_answered & (anchors.is_in(items) if items else anchors.is_not_null())
    if (category := table.find("trial_category")) is not None:
        kinds = table.labels(category).str.to_lowercase()
        problem = "it is empty, so this may be a trial or practice. Fill it in, or delete the row."
        is_offered = anchors.is_in(pl.concat([first, second]).drop_nulls().to_list())
        table.refuse(is_answered & is_offered & is_trial & kinds.is_null(), category, problem)
        is_meant = kinds.is_in(_TRIALS)
        is_trial &= ~kinds.fill_null("practice").is_in(["practice", "instructions"])
    problem = "{} is not a JSON list of two options. Export the data again, or delete the row."
    table.refuse(is_meant & ~is_trial, choices, problem)
    if not is_trial.all():
        note_once(intake, "Left out the rows that are no trials: instructions, practice and fixation.")
    table = answered(table.filter(is_trial), response_column, intake)

    (first, second), response = _options(table), table.labels(response_column)
    table.refuse(first == second, choices, "{} offers one item twice. Delete the row.")
    problem = "{} is neither 0 nor 1. It must be the place of the chosen option in `choices`."
    table.refuse(~response.is_in(["0", "1"]), response_column, problem)
    time_column = table.find("rt")
    return whose(table, intake.options).with_columns(
        # jsPsych saves a file a person, so a file that names nobody is one person's.
        pl.col("participant").fill_null(f"file {table.sha256}"),
        anchor=filled(table, table.require("stimulus")),
        **answers(first, second, response == "0"),
        seconds=pl.lit(None, pl.Float64)
        if time_column is None
        else table.numbers(time_column).clip(0) / 1000,
    )


def _options(table: Table) -> tuple[pl.Series, pl.Series]:
    pairs = [_pair(cell) for cell in table.text(table.require("choices"))]
    first, second = (pl.Series(side, dtype=pl.String) for side in zip(*pairs, strict=True))
    return first, second


def _pair(cell: str | None) -> tuple[str | None, str | None]:
    try:
        options = json.loads(cell or "")
    except (ValueError, RecursionError):
        return None, None
    is_pair = isinstance(options, list) and len(options) == 2
    return (str(options[0]).strip(), str(options[1]).strip()) if is_pair else (None, None)


READER = FileReader("jsPsych triplet judgments", _recognises, loader(_parse), is_per_person=True)
