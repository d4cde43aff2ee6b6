"""Google Forms and Microsoft Forms: a row a response, under the questions' own wording."""

from collections.abc import Sequence

import polars as pl

from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.platforms import export
from humaneval_steer.ingest.platforms.coding import load_export
from humaneval_steer.ingest.platforms.export import Export
from humaneval_steer.ingest.platforms.retiming import EarlierResponses
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.vocabulary import LIKELY_FACTORS, USUAL_NAMES

_TIMESTAMP = ("Timestamp", "Zeitstempel", "Horodateur", "Marca temporal", "Carimbo de data/hora")
_MICROSOFT = ("ID", "Start time", "Completion time")
_EMAIL = ("Email Address", "Email", "Username")
_STANDARD = (*_TIMESTAMP, *_MICROSOFT, *_EMAIL, "Name", "Last modified time")
_MOMENT = (
    r"^(?<a>\d{1,4})[./-](?<b>\d\d?)[./-](?<c>\d{1,4})[ t,]+(?<hour>\d\d?):(?<minute>\d\d)"
    r"(?::(?<second>\d\d)(?:\.\d+)?)?\s*(?<half>[ap])?"
)


def _moments(table: Table, column: int) -> pl.DataFrame:
    """Each `day`, named alike whichever of its parts comes first, and the `clock` in seconds."""
    found = table.labels(column).str.to_lowercase().str.extract_groups(_MOMENT).struct.unnest()
    problem = "{} is not a date and time. Ingest the export as it came."
    table.refuse(found["hour"].is_null(), column, problem)
    found = found.with_columns(pl.exclude("half").cast(pl.Int32, strict=False))
    hour, half = pl.col("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int32))
    parts = pl.concat_list(pl.col(part) % 100 for part in "abc").list.sort()
    return found.select(
        day=parts.cast(pl.List(pl.String)).list.join("-"),
        clock=3600 * hour + 60 * pl.col("minute") + pl.col("second").fill_null(0),
        has_seconds=pl.col("second").is_not_null(),
    )


def _google_visits(table: Table) -> pl.DataFrame:
    """Google gives a response no id, so it is known from export to export by the second that it came."""
    column = table.require(*_TIMESTAMP)
    moments = _moments(table, column)
    problem = "{} has lost its seconds, which tell responses apart. Ingest the export as it came."
    table.refuse(~moments["has_seconds"], column, problem)
    return moments.select(
        attempt=pl.format("{} {} {}", "day", "clock", pl.int_range(pl.len()).over("day", "clock"))
    )


def _microsoft_visits(table: Table) -> pl.DataFrame:
    number, start, end = (table.require(name) for name in _MICROSOFT)
    export.one_row_a_visit(table, table.labels(number), number)
    began, ended = _moments(table, start), _moments(table, end)
    seconds = ended["clock"] - began["clock"]
    is_timed = (began["day"] == ended["day"]) & began["has_seconds"] & (seconds >= 0)
    # Every form counts its responses from 1.
    return began.select(
        attempt=pl.format("{} {} {}", pl.lit(table.labels(number)), "day", pl.col("clock") // 60),
        duration=seconds.cast(pl.Float64).set(~is_timed, None),
    )


def _load(tables: Sequence[Table], intake: Intake) -> None:
    (table,) = tables
    is_google = table.find(*_TIMESTAMP) == 0
    visits = (_google_visits if is_google else _microsoft_visits)(table)
    visits = visits.with_columns(row=table.rows, sequence=table.rows, is_finished=True)
    for column in table.find_all(*_EMAIL)[:1]:
        addresses = table.labels(column)  # Microsoft writes "anonymous" where it has none.
        is_address = addresses.str.contains("@", literal=True).fill_null(False)
        visits = visits.with_columns(participant=addresses.set(~is_address, None))
    # A question of the user's own may be headed ID, but none that asks for a name or an address is read.
    standard = set(table.find_all(*_STANDARD)) - set(table.find_all("ID")[0 if is_google else 1 :])
    columns = export.name_columns({c: heading for c, heading in enumerate(table.header) if c not in standard})
    questions = export.column_questions(table, columns)
    platform = "google_forms" if is_google else "microsoft_forms"
    found = Export(platform, table, visits.select("attempt"), visits, columns, questions)
    earlier = EarlierResponses(intake, found)
    load_export(intake, found)
    earlier.settle()


def _recognises(table: Table, options: Options) -> bool:
    if table.find(*_TIMESTAMP) != 0 and [table.find(name) for name in _MICROSOFT] != [0, 1, 2]:
        return False
    # A tidy file may begin with a time too, but says what each row is about.
    names = options.columns
    about = [*(n for role in ("stimulus", "prompt", "text", "strength") for n in USUAL_NAMES[role])]
    about += [*LIKELY_FACTORS, names.stimulus, names.prompt, *names.factors]
    is_tidy = table.find(*filter(None, about)) is not None or export.is_tidied(table, options)
    return options.codebook is not None or not (is_tidy or options.stack or options.from_path)


READER = FileReader("Google or Microsoft Forms export", _recognises, _load)
