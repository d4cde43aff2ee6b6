"""Prolific's demographic export, in its current layout and the one up to 2022. It holds no ratings."""

import re
from collections.abc import Sequence

import polars as pl

from humaneval_steer.ingest import people, sources
from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.merging import claim_origin, is_marked_simulated
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.vocabulary import USUAL_NAMES

# In the order in which a submission can pass through them, so that an older export can't undo a newer one.
# A rejection or a return can be reversed, and an approval can't.
STATUSES = [
    *("unknown", "reserved", "active", "timed_out", "awaiting_review"),
    *("screened_out", "rejected", "returned", "partially_approved", "approved"),
]
_FINISHED = ["awaiting_review", "rejected", "partially_approved", "approved"]
_SUBMISSION = ("Submission id", "session_id")
_CODE = ("Completion code", "entered_code")
_FIELDS = {
    "age": ("Age",),
    "sex": ("Sex",),
    "gender": ("Gender",),
    "ethnicity": ("Ethnicity simplified",),
    "country_of_birth": ("Country of birth",),
    "country": ("Country of residence", "Current Country of Residence"),
    "nationality": ("Nationality",),
    "language": ("Language", "First Language"),
    "student_status": ("Student status",),
    "employment_status": ("Employment status",),
}


def _spelled(table: Table, column: int) -> pl.Series:
    return table.labels(column).str.to_lowercase().str.replace_all(r"[\s-]+", "_")


def holds_statuses(table: Table, column: int) -> bool:
    return _spelled(table, column).is_in(STATUSES).any()


def has_revoked(table: Table) -> pl.Series:
    """The rows in which Prolific has blanked the answers of someone who revoked consent."""
    is_marked = pl.all().str.contains(r"(?i)^\s*consent.revoked\s*$").fill_null(False)
    return table.cells.select(pl.any_horizontal(is_marked)).to_series()


def read_statuses(table: Table, column: int) -> pl.Series:
    statuses = _spelled(table, column)
    allowed = ", ".join(status.upper() for status in STATUSES)
    table.refuse(
        ~statuses.is_in(STATUSES), column, f"{{}} is not a Prolific status. It must be one of {allowed}."
    )
    return statuses


def store_submissions(intake: Intake, frame: pl.DataFrame) -> pl.DataFrame:
    """Store `participant`, `status`, `is_consent_revoked` and what else is known of each submission.

    Returns the frame with `rater`, without the people who were forgotten.
    """
    writer = intake.writer
    frame = frame.with_columns(rater=people.pseudonyms(writer, frame["participant"], "rater"))
    frame = frame.filter(~people.is_erased(writer, frame["rater"]))
    if "submission_id" in frame.columns:
        frame = frame.with_columns(submission=people.pseudonyms(writer, frame["submission_id"], "submission"))
        frame = frame.filter(~people.is_erased(writer, frame["submission"]))
    people.store_identities(writer, frame["participant"], frame["rater"], frame["rater"], "participant")
    stored = writer.table("stored_submissions").drop("step")
    # A status from a tidy file has no submission id. It stands in only until Prolific's own export comes.
    stand_ins = people.pseudonyms(writer, frame["rater"], "submission")
    if "submission_id" in frame.columns:
        people.store_identities(
            writer, frame["submission_id"], frame["submission"], frame["rater"], "submission"
        )
        writer.delete("stored_submissions", "list_contains(?, submission)", [stand_ins.to_list() or [""]])
        incoming, overridden = frame, stored.filter(pl.col("submission").is_in(stand_ins.to_list()))
    else:
        exported = stored.filter(~pl.col("submission").is_in(stand_ins.to_list()))
        given = frame.with_columns(submission=stand_ins)
        is_exported = pl.col("rater").is_in(exported["rater"].to_list())
        incoming, overridden = given.filter(~is_exported), given.filter(is_exported)
    overridden = overridden.select("submission", "rater", "status", "is_consent_revoked")
    writer.upsert("stored_stand_ins", overridden.unique("submission", keep="last", maintain_order=True))
    incoming = incoming.select(column for column in stored.columns if column in incoming.columns)
    both = pl.concat([stored.join(incoming, on="submission", how="semi"), incoming], how="diagonal_relaxed")
    if not intake.options.replace:
        both = both.sort(pl.col("status").cast(pl.Enum(STATUSES)), maintain_order=True)
    status = pl.col("status")
    # Prolific blanks the answers of all who are rejected or have returned, which ends with the approval.
    is_reversed = status.is_in(["rejected", "returned"]) & status.last().str.ends_with("approved")
    merged = both.group_by("submission").agg(
        pl.exclude("is_consent_revoked").drop_nulls().last(),
        (pl.col("is_consent_revoked") & ~is_reversed).any(),
        is_reversed=is_reversed.any(),
    )
    writer.upsert("stored_submissions", merged.drop("is_reversed"))
    if n_reversed := merged["is_reversed"].sum():
        intake.note(
            f"Rejected or returned in one export and approved in another, and so approved: {n_reversed:,}. "
            "To go by this file alone, pass --replace."
        )
    return frame


def _load(tables: Sequence[Table], intake: Intake) -> None:
    (table,) = tables
    claim_origin(intake, table, is_marked_simulated(table))
    ids = {}
    for name, names in {"participant": ("Participant id",), "submission_id": _SUBMISSION}.items():
        column = table.require(*names)
        ids[name] = people.normalise_ids(table.labels(column))
        table.refuse(ids[name].is_null(), column, "{} is not an id. Ingest the export as Prolific wrote it.")
    column = table.require("Status")
    statuses = read_statuses(table, column)
    table.refuse(statuses.is_null(), column, "it is empty. Ingest the export as Prolific wrote it.")
    column = table.require("Time taken")
    seconds = table.numbers(column)
    table.refuse(seconds < 0, column, "{} is not a duration in seconds. Correct it, or leave the cell empty.")
    codes = table.labels(table.require(*_CODE))
    fields = _demographic_columns(table)
    frame = pl.DataFrame(ids).with_columns(
        status=statuses,
        is_consent_revoked=has_revoked(table),
        # Unfinished submissions run on for weeks.
        duration=seconds.set(~statuses.is_in(_FINISHED), None),
        # People paste ids, addresses and messages here too.
        completion_code=codes.set(~codes.str.contains(r"^[A-Z0-9_-]{1,16}$").fill_null(False), None),
        answers=pl.DataFrame(
            {f: people.read_demographic(table, c) for f, c in fields.items()} or {"": statuses}
        ).to_struct(),
    )
    if (study := table.find("Study id")) is not None:
        frame = frame.with_columns(study=table.labels(study))
    stored = store_submissions(intake, frame)
    _store_study(intake, table, stored)
    if fields:
        answers = (
            stored.select("rater", "answers").unnest("answers").unpivot(index="rater", variable_name="field")
        )
        first = answers.drop_nulls().unique(["rater", "field"], keep="first", maintain_order=True)
        intake.writer.upsert("stored_demographics", first.with_columns(source=pl.lit("prolific")))
    counts = statuses.value_counts().sort("count", statuses.name, descending=True).iter_rows()
    intake.note(f"Submissions: {', '.join(f'{n:,} {status}' for status, n in counts).replace('_', ' ')}.")
    intake.note(f"Demographics: {', '.join(fields) or 'none'}.")


def _store_study(intake: Intake, table: Table, submissions: pl.DataFrame) -> None:
    """An export covers one study, which only the file's name gives, or the submissions that it shares."""
    known = intake.writer.table("stored_studies")
    shared = known.join(submissions, on="submission", how="semi")["study"]
    if named := re.search(r"export_([0-9a-f]{24})", table.path.name.lower()):
        study = named[1]
    elif len(shared):
        study = shared.sort()[0]
    else:
        study = (intake.step.file or "export").partition(".")[0]
        study += f"-{intake.step.number}" if study in known["study"] else ""
    studies = pl.coalesce(r"^study$", pl.lit(study)).str.replace_all(r"[^\w-]+", "-").alias("study")
    found = submissions.select("submission", "rater", studies).unique("submission", maintain_order=True)
    sources.record_shared(intake, "stored_studies", found)
    intake.writer.upsert("stored_studies", found)


def _demographic_columns(table: Table) -> dict[str, int]:
    """The standard fields. Prescreeners can be about anything, health included, so they are left out."""
    return {field: column for field, names in _FIELDS.items() if (column := table.find(*names)) is not None}


def _recognises(table: Table, options: Options) -> bool:
    wanted = (("Participant id",), ("Status",), _SUBMISSION, ("Started at", "started_datetime"))
    if any(table.find(*names) is None for names in wanted):
        return False
    # Joined to ratings, the export says what was rated or has many rows a submission, and is a tidy file.
    names = options.columns
    about = [*USUAL_NAMES["stimulus"], *USUAL_NAMES["prompt"], *USUAL_NAMES["strength"], "rating"]
    if (
        table.find(*filter(None, [*about, names.stimulus, names.prompt, names.rating, *names.scales]))
        is not None
    ):
        return False
    return 2 * table.labels(table.require(*_SUBMISSION)).n_unique() >= len(table)


READER = FileReader("Prolific export", _recognises, _load, order=20)
