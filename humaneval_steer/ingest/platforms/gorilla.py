"""Gorilla's long exports: a file a task or questionnaire, and a row an event, of which few are answers."""

from collections.abc import Sequence

import polars as pl

from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.platforms import export
from humaneval_steer.ingest.platforms.coding import load_export
from humaneval_steer.ingest.platforms.export import Export
from humaneval_steer.ingest.platforms.stacking import stack
from humaneval_steer.ingest.table.cells import Table

_PERSON = "Participant Private ID"
_BOOKKEEPING = (
    *("Event Index", "UTC Timestamp", "UTC Date", "UTC Date and Time", "Local Timestamp", "Local Timezone"),
    *(
        "Local Date",
        "Local Date and Time",
        "Experiment ID",
        "Schedule ID",
        "Room ID",
        "Room Order",
        "Response",
    ),
    *("Reaction Time", "Reaction Onset", "X Coordinate", "Y Coordinate"),
)
# The events that have a `Response` and are no answers, by their `Zone Type` or `Response Type`.
_OTHER_EVENTS = r"^((content|continue|feedback|fixation|progress|timelimit)(_|$)|(action|info|timed ?out)$)"


class _Events:
    """An export's columns by name. Each of Gorilla's builders writes only some of them."""

    def __init__(self, table: Table) -> None:
        self.table = table

    def __getitem__(self, name: str) -> pl.Series:
        column = self.table.find(name)
        if column is None:
            return pl.repeat(None, len(self.table), dtype=pl.String, eager=True).alias(name)
        return self.table.labels(column).alias(name)

    def lower(self, name: str) -> pl.Expr:
        return pl.lit(self[name].str.to_lowercase().fill_null(""))

    def numbers(self, name: str) -> pl.Series:
        column = self.table.find(name)
        return self[name].cast(pl.Float64) if column is None else self.table.numbers(column)


def _answers(events: _Events) -> pl.DataFrame:
    """The events that are answers, each under the name of its task and of its place in it."""
    zone, key = events.lower("Zone Type"), events.lower("Key") + events.lower("Question Key")
    is_answer = (
        # Task Builder 1 logs where a slider started, too.
        (zone.str.starts_with("response") & ~zone.str.ends_with("initialvalue"))
        | ((zone == "") & (events.lower("Response Type") == "response"))
        | ~events.lower("Question Key").is_in(["", "begin questionnaire", "end questionnaire"])
        # A choice comes twice: as its label, and as its position.
    ) & ~key.str.ends_with("quantised")
    parts = ["Task Name", "Display", "Screen Name", "Screen", "Zone Name", "Object Name", "Question Key"]
    names = [*(pl.lit(events[part]) for part in parts), pl.lit(events["Key"]).replace("value", None)]
    table = events.table
    frame = pl.DataFrame({"answer": table.text(table.require("Response")), "wording": events["Question"]})
    frame = frame.with_row_index("record").with_columns(
        name=pl.concat_str(names, separator=" / ", ignore_nulls=True)
    )
    has_answer = pl.col("answer").is_not_null()
    answers = frame.filter(is_answer & has_answer)
    # An event is an answer by its type alone, so a spoiled type would lose one.
    for part, heading in (("Zone Name", "Zone Type"), ("Object Name", "Response Type")):
        is_alike = pl.lit(events[part]).is_not_null() & pl.col("name").is_in(answers["name"].implode())
        is_other = events.lower(heading).str.contains(f"{_OTHER_EVENTS}|^response_.*initialvalue$")
        is_doubtful = frame.select(is_alike & has_answer & ~is_answer & ~is_other).to_series()
        if is_doubtful.any():
            table.refuse(
                is_doubtful,
                table.require(heading),
                "{} is no type of event that is known here, and other rows of this question hold answers. "
                "Ingest the export as it came, or delete the row.",
            )
    return answers


def _events(events: _Events) -> pl.DataFrame:
    """Whose each event is, and when it took place."""
    table = events.table
    for name in (_PERSON, "UTC Timestamp"):
        column = table.require(name)
        problem = "{} is not a whole number; a spreadsheet may have rounded it. Ingest the export as it came."
        table.refuse(~events[name].str.contains(r"^\d+$").fill_null(False), column, problem)
    seconds = pl.lit(events.numbers("Reaction Time")) / 1000
    frame = pl.DataFrame(
        {
            "attempt": events[_PERSON],
            "row": table.rows,
            "task": events["Tree Node Key"].fill_null(""),
            "at": events.numbers("UTC Timestamp"),
            "participant": events["Participant Public ID"],
            "session": events["Participant External Session ID"],
            "status": events["Participant Status"].str.to_lowercase(),
        }
    ).with_columns(seconds=pl.when(seconds >= 0).then(seconds))
    # The answers on one screen share a place. Gorilla's server stamps events in batches, hence the index.
    screen = [
        pl.lit(events[name]) for name in ("Trial Number", "Screen Number", "Screen Counter", "Page Counter")
    ]
    order = pl.struct(pl.col("at").min().over("attempt", "task"), index=pl.lit(events.numbers("Event Index")))
    frame = frame.with_columns(
        place=order.rank("ordinal"), screen=pl.concat_str(screen, separator=" ", ignore_nulls=True)
    )
    return frame.with_columns(pl.col("place").min().over("attempt", "task", "screen"))


def _start(events: _Events) -> pl.Expr:
    """Where each event's slider started, which Task Builder 1 logs as an event of its own."""
    logged = pl.when(events.lower("Zone Type").str.ends_with("initialvalue")).then(
        pl.lit(events["Response"].cast(pl.Float64, strict=False))
    )
    return logged.max().over("attempt", "place", pl.lit(events["Zone Name"]))


def _visits(events: pl.DataFrame) -> pl.DataFrame:
    span = (pl.col("at").max() - pl.col("at").min()) / 1000
    durations = (
        events.group_by("attempt", "task")
        .agg(duration=span)
        .group_by("attempt")
        .agg(pl.col("duration").sum())
    )
    visits = events.group_by("attempt", maintain_order=True).agg(
        pl.col("row", "participant", "session").drop_nulls().first(),
        started_at=pl.from_epoch(pl.col("at").min().cast(pl.Int64), "ms"),
        is_finished=(pl.col("status").drop_nulls() == "complete").max(),
    )
    return visits.join(durations, on="attempt", maintain_order="left")


def _load(tables: Sequence[Table], intake: Intake) -> None:
    table = stack(tables)
    table = table.filter(table.text(table.require("Event Index")).ne_missing("END OF FILE"))
    named = _Events(table)
    events = _events(named)
    hidden = table.find_all(*_BOOKKEEPING, *export.PERSONAL_COLUMNS)
    shown = {
        c: h
        for c, h in enumerate(table.header)
        if c not in hidden and not h.lower().startswith("participant ")
    }
    columns = export.name_columns(shown)
    questions = export.trial_questions(table, _answers(named)) | export.column_questions(table, columns)
    # Gorilla's statuses for this are rejected, rejectedManual, rejectedTimeLimit and the like.
    is_rejected = pl.col("status").str.starts_with("rejected").any().over("attempt")
    records = events.select("attempt", "place", "seconds", is_rejected=is_rejected, start=_start(named))
    tasks = events["task"].unique().to_list()
    load_export(intake, Export("gorilla", table, records, _visits(events), columns, questions, tasks))


def _recognises(table: Table, options: Options) -> bool:
    is_long = all(table.find(name) is not None for name in ("Event Index", _PERSON))
    return is_long and not export.is_tidied(table, options)


READER = FileReader("Gorilla export", _recognises, _load, is_per_person=True)
