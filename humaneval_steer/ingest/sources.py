"""Which file brought which rows, so that a file can be replaced or taken out again."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.ingest import doubling, people, scales, whole_files
from humaneval_steer.ingest.intake import Intake, Options
from humaneval_steer.ingest.joined import part_at, parts_of
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.warehouse import Reader, Step, Writer, catalog

_OWNERS = {"stored_ratings": ("attempt", "rating"), "stored_scores": ("scorer", "score")}
_OF_A_VISIT = ("stored_screening", "stored_checks", "stored_presentations", "stored_sessions")
_WHOLE = {"stored_votes": "votes", "stored_trials": "trials", "stored_coordinates": "items' coordinates"}
_OF_JUDGES = ("stored_trials", "stored_coordinates")
_OF_A_SUBMISSION = {
    "stored_studies": "submission",
    "stored_submissions": "submission",
    "stored_identities": "pseudonym",
}
_KEY = ["attempt", "scorer", "stimulus", "scale"]
# The steps that kept no sources stand for their files, under minus their number.
_FILES = """
    select file_id, place, name, sha256, step from stored_files
    union all
    select -step, null, file, sha256, step from stored_steps
    where not contains(details, '"has_sources"') and verb = 'ingest'
        and step in (select step from stored_ratings union select step from stored_scores)
"""
_SOURCES = f"""
    select * exclude (step) from stored_sources
    union all by name
    select * from (
        select -step as file_id, rowid as position, attempt, stimulus, scale, rating as value
        from stored_ratings
        union all by name
        select -step as file_id, rowid as position, scorer, stimulus, scale, score as value
        from stored_scores
    ) where file_id in (select file_id from ({_FILES}))
"""


@dataclass(frozen=True)
class _Names:
    """The ways in which a stored file can be the one at a path."""

    files: pl.DataFrame

    @classmethod
    def stored(cls, reader: Reader) -> "_Names":
        files = reader.query(f"{_FILES} order by step, file_id")
        bare = people.pseudonyms(reader, files["name"], "file")
        return cls(files.with_columns(pl.col("place").fill_null(bare)))

    def latest(self, place: str) -> list[int]:
        """Earlier files at one path shared no rating with the next, and so were other waves."""
        return self.files.filter(place=place)["file_id"].to_list()[-1:]

    def copies(self, sha256: str) -> list[int]:
        return self.files.filter(sha256=sha256)["file_id"].to_list()


def public_name(path: Path) -> str:
    """A file's name without the Prolific id that it may hold."""
    return re.sub(r"(?i)[0-9a-f]{24}", "…", path.name)


def record(intake: Intake, table: Table, values: pl.DataFrame, attempts: pl.DataFrame | None = None) -> None:
    """Link the stored values to their files, unless they double another file's.

    `values` has `row`, `stimulus`, `scale`, `value`, and `attempt` or `scorer`. `attempts` has `row` and
    `attempt`, for everyone in the table.
    """
    writer, parts = intake.writer, parts_of(table)
    intake.step.details["has_sources"] = True
    known = _Names.stored(writer)
    if not intake.step.n_changes and all(known.copies(part.sha256) for part in parts):
        return
    first = writer.value("select coalesce(max(file_id), 0) + 1 from stored_files")

    def numbered(frame: pl.DataFrame) -> pl.DataFrame:
        return frame.with_columns(file_id=first + part_at(frame["row"])).sort("row", maintain_order=True)

    # Ratings can only double or succeed ratings, and scores scores.
    owner = "attempt" if "attempt" in values.columns else "scorer"
    stored = writer.query(f"from ({_SOURCES}) where {owner} is not null order by file_id, position")
    frames = [stored.clear(), numbered(values).with_row_index("position")]
    if attempts is not None:
        visits = numbered(attempts).unique(["file_id", "attempt"], maintain_order=True)
        frames.append(visits.with_columns(position=0))
    sources = pl.concat(frames, how="diagonal_relaxed").select(stored.columns)
    if sources.select("file_id", *_KEY).hash_rows().n_unique() < len(sources):
        sources = sources.unique(["file_id", *_KEY], keep="first", maintain_order=True)
    own = sources.group_by("file_id").agg(pl.col("attempt").drop_nulls().n_unique())
    personal = set(own.filter(attempt=1)["file_id"])
    files = pl.DataFrame(
        {
            "file_id": range(first, first + len(parts)),
            "place": _places(writer, intake.options, parts),
            "name": [None if first + i in personal else public_name(t.path) for i, t in enumerate(parts)],
            "sha256": [part.sha256 for part in parts],
        },
        schema_overrides={"name": pl.String},
    )
    everything = pl.concat([stored, sources]).drop_nulls("value")
    every_file = pl.concat([known.files.drop("step"), files], how="vertical_relaxed")
    if not intake.options.add:
        doubling.refuse_copies(intake, dict(enumerate(parts, first)), every_file, everything)
    writer.insert("stored_files", files)
    for earlier, later in files.join(known.files, on="place")["file_id_right", "file_id"].rows():
        old, new = (everything.filter(file_id=each) for each in (earlier, later))
        lacking = old.join(new, on=_KEY, how="anti", nulls_equal=True)
        if len(lacking):
            intake.note(f"Values that an earlier version of it gave, and that stay: {len(lacking):,}.")
        if len(lacking) < len(old):
            kept = stored.filter(file_id=earlier).with_columns(file_id=pl.lit(later, pl.Int64))
            sources = pl.concat([sources, kept]).unique(["file_id", *_KEY], keep="first", maintain_order=True)
            _unlink(writer, [earlier])
    writer.insert("stored_sources", sources)


def take_out_earlier(writer: Writer, tables: Sequence[Table], options: Options) -> list[str]:
    """Remove what these files, or earlier versions of them, brought."""
    known, places = _Names.stored(writer), _places(writer, options, tables)
    found = [known.copies(t.sha256) or known.latest(place) for t, place in zip(tables, places, strict=True)]
    files = known.files.filter(pl.col("file_id").is_in([each for ids in found for each in ids]))
    return [f"Replacing what was ingested from it before. {_remove(writer, files, options)}"] * bool(
        len(files)
    )


def take_out(writer: Writer, options: Options) -> list[str]:
    """Remove what the files in `options.remove` brought. Each goes by its path, its name or its hash."""
    if not options.remove:
        return []
    whole, known = whole_files.stored(writer), _Names.stored(writer)
    places = {name: _places_under(writer, name, options) for name in options.remove}
    every = {place for each in places.values() for place in each}
    found = {
        name: [] if known.latest(own[0]) else whole_files.named(whole, name, own, every)
        for name, own in places.items()
    }
    account = [_take_out_values(writer, name, options) for name, steps in found.items() if not steps]
    if steps := sorted({step for each in found.values() for step in each}):
        whole_files.require_whole(whole, steps)
        names = ", ".join(name for name, each in found.items() if each)
        account.append(f"{names}: {_remove_whole(writer, steps)}")
    return account


def record_whole(intake: Intake, tables: Sequence[Table]) -> None:
    """Let `--remove` find files whose names are not stored, since they may be people's."""
    paths = pl.Series(sorted({_relative(_on_disk(table.path), intake.options) for table in tables}))
    intake.step.details["places"] = people.pseudonyms(intake.writer, paths, "file").to_list()
    intake.step.details.setdefault("shares", [])


def record_shared(intake: Intake, name: str, rows: pl.DataFrame) -> None:
    """Note the earlier steps that gave some of these rows of a stored table too."""
    stored = intake.writer.table(name)
    key = list(catalog.relations()[name].key)
    given = rows.select(key).cast(stored.select(key).schema)
    steps = stored.join(given, on=key, how="semi", nulls_equal=True)["step"].unique()
    intake.step.details["shares"] = sorted({*intake.step.details.get("shares", []), *steps})


def _on_disk(path: Path) -> Path:
    """The zip file that a table is in, or else its own path."""
    return next((each for each in path.parents if each.is_file()), path)


def _remove_whole(writer: Writer, steps: list[int]) -> str:
    theirs = "list_contains(?, step)"
    # A person keeps the step of their first file, which may be gone already.
    judges = " union ".join(f"select rater from {name} where {theirs}" for name in _OF_JUDGES)
    attempts = writer.query(
        f"select attempt from stored_votes where {theirs} union select attempt from stored_attempts "
        f"where {theirs} or platform = 'triplets' and rater in ({judges})",
        [steps] * (2 + len(_OF_JUDGES)),
    )["attempt"]
    query = "select step from stored_steps where contains(details, '\"shares_votes\"')"
    with writer.step(Step("ingest", details={"kind": "removal", "removed": steps, "has_sources": True})):
        counts = {what: writer.delete(name, theirs, [steps]) for name, what in _WHOLE.items()}
        counts["submissions"] = _drop_submissions(writer, steps)
        n_restored = _restore_stand_ins(writer)
        drop_people(writer, attempts.drop_nulls().to_list(), steps)
        if counts["votes"]:
            _drop_texts(writer, writer.query(query)["step"].to_list())
    told = f"Removed {' and '.join(f'{n:,} {what}' for what, n in counts.items() if n)}."
    if n_restored:
        told += f" Only the statuses that other files gave hold for these people: {n_restored:,}."
    elif counts["submissions"] and writer.value("select exists (from stored_attempts)"):
        told += (
            " Their rejections and withdrawals no longer exclude anyone. If another file gave statuses too, "
            "ingest it again."
        )
    return told


def _drop_submissions(writer: Writer, steps: list[int]) -> int:
    """Take out Prolific's exports, with the ids and demographics that nothing else needs."""
    gone = writer.query("select submission, rater from stored_studies where list_contains(?, step)", [steps])
    submissions, raters = [gone["submission"].to_list()], [gone["rater"].to_list()]
    for name, column in _OF_A_SUBMISSION.items():
        writer.delete(name, f"list_contains(?::varchar[], {column})", submissions)
    unlisted = "list_contains(?::varchar[], rater) and rater not in (select rater from stored_studies)"
    writer.delete("stored_demographics", f"{unlisted} and source = 'prolific'", raters)
    writer.delete("stored_identities", f"{unlisted} and {_unused('rater', 'stored_identities')}", raters)
    return len(gone)


def _restore_stand_ins(writer: Writer) -> int:
    """Or someone whom another file lists as withdrawn would be analysed and shared."""
    bare = "rater not in (select rater from stored_submissions)"
    restored = writer.query(f"select * exclude (step) from stored_stand_ins where {bare}")
    writer.delete("stored_stand_ins", bare)
    return writer.insert("stored_submissions", restored)


def _take_out_values(writer: Writer, name: str, options: Options) -> str:
    known, place = _Names.stored(writer), _place_of(writer, name, options)
    files = known.files.filter(pl.col("file_id").is_in(known.latest(place)))
    if files.is_empty():
        is_hash = pl.col("sha256").str.starts_with(name) & (len(name) >= 8)
        files = known.files.filter((pl.col("name") == name) | is_hash)
    if files["sha256"].n_unique() != 1:
        every = [f"{n or 'unnamed'} ({sha[:8]})" for n, sha in known.files["name", "sha256"].rows()]
        listed = [*every, *map(str, whole_files.stored(writer))][-25:]
        raise UserError(
            f"--remove {name} names {'several' if len(files) else 'none'} of the files that can be removed: "
            f"{', '.join(listed) or 'there are none'}. Give the path that it was ingested from, or the hash "
            "in brackets."
        )
    copies = known.files.filter(sha256=files["sha256"][0])
    return f"{name}: {_remove(writer, copies, options)}"


def _place_of(reader: Reader, name: str, options: Options) -> str:
    return people.pseudonyms(reader, pl.Series([_relative(Path(name), options)]), "file")[0]


def _places_under(reader: Reader, name: str, options: Options) -> list[str]:
    """The place of this path, and then those of the files in it, if it is a folder."""
    paths = [Path(name), *(Path(name).rglob("*") if Path(name).is_dir() else [])]
    return people.pseudonyms(
        reader, pl.Series([_relative(path, options) for path in paths]), "file"
    ).to_list()


def _relative(path: Path, options: Options) -> str:
    return Path(os.path.relpath(path.resolve(), options.folder.resolve())).as_posix()


def _places(reader: Reader, options: Options, tables: Sequence[Table]) -> pl.Series:
    """A frame has no path, so it is never another frame's later version."""

    def place(table: Table) -> str:
        is_saved = any(path.is_file() for path in (table.path, *table.path.parents))
        return _relative(table.path, options) + "".join(table.sha256.partition("#")[1:]) if is_saved else ""

    return people.pseudonyms(reader, pl.Series([place(table) or table.sha256 for table in tables]), "file")


def _unlink(writer: Writer, ids: list[int]) -> None:
    for name in ("stored_sources", "stored_files"):
        writer.delete(name, "list_contains(?, file_id)", [ids])


def _remove(writer: Writer, files: pl.DataFrame, options: Options) -> str:
    """A value that another file gave too stays, as that file gave it."""
    ids, told = files["file_id"].to_list(), []
    sources = writer.query(f"from ({_SOURCES}) order by file_id")
    gone, kept = (sources.filter(pl.col("file_id").is_in(ids) == is_gone) for is_gone in (True, False))
    others = writer.query(_FILES).filter(~pl.col("file_id").is_in(ids))
    steps = sorted(set(files["step"]) - set(others["step"]))
    with writer.step(Step("ingest", details={"kind": "removal", "removed": steps, "has_sources": True})):
        _unlink(writer, ids)
        for name, (owner, value) in _OWNERS.items():
            key = [owner, "stimulus", "scale"]
            own = gone.select(key).drop_nulls().unique()
            shared = kept.join(own, on=key, how="semi").unique(key, keep="last")
            only = own.join(shared, on=key, how="anti")
            listed = "select unnest(?::varchar[]), unnest(?::varchar[]), unnest(?::varchar[])"
            n_rows = writer.delete(name, f"({', '.join(key)}) in ({listed})", [c.to_list() for c in only])
            writer.upsert(name, shared.select(*key, pl.col("value").alias(value)))
            if len(own):
                also = f" ({len(shared):,} more stay, since other files gave them too)" * bool(len(shared))
                told.append(f"{n_rows:,} {value}s{also}")
        drop_people(writer, gone["attempt"].drop_nulls().unique().to_list(), steps)
        _drop_texts(writer, steps)
        scales.refresh(writer, options.ranges)
    return f"Removed {' and '.join(told) or 'no ratings'}."


def _unused(column: str, *but: str) -> str:
    """An SQL condition: no stored table but these has the value."""
    users = (
        f"select {own} from {name} where {own} is not null"
        for name, relation in catalog.relations().items()
        if relation.layer == "stored" and name not in but
        for own in re.findall(rf"(?m)^\s+((?:first_|second_)?{column}) varchar", relation.sql)
    )
    return f"{column} not in ({' union '.join(users)})"


def drop_people(writer: Writer, attempts: list[str], steps: list[int]) -> None:
    """Those who are in no other file go too. Decisions, payments and Prolific's export stay."""
    theirs = "attempt in (select unnest(?::varchar[]))"
    raters = writer.query(f"select distinct rater from stored_attempts where {theirs}", [attempts])["rater"]
    for name in ("stored_screening", "stored_checks"):
        writer.delete(name, f"{theirs} and list_contains(?::int[], step)", [attempts, steps])
    unrated = "(attempt, stimulus) not in (select attempt, stimulus from stored_ratings)"
    writer.delete("stored_presentations", f"{theirs} and {unrated}", [attempts])
    # The rows of a triplet file name their person, and not the visit.
    judges = " union ".join(f"select rater from {name} where rater is not null" for name in _OF_JUDGES)
    judging = f"select attempt from stored_attempts where platform = 'triplets' and rater in ({judges})"
    idle = (
        f"{theirs} and attempt not in ({judging}) and {_unused('attempt', 'stored_attempts', *_OF_A_VISIT)}"
    )
    for name in (*_OF_A_VISIT, "stored_attempts"):
        writer.delete(name, idle, [attempts])
    absent = "rater in (select unnest(?::varchar[])) and rater not in (select rater from stored_attempts)"
    stand_ins = people.pseudonyms(writer, raters, "submission").to_list()
    given = [raters.to_list()]
    writer.delete(
        "stored_submissions", f"{absent} and list_contains(?::varchar[], submission)", [*given, stand_ins]
    )
    writer.delete("stored_stand_ins", absent, given)
    writer.delete("stored_demographics", f"{absent} and source = 'survey'", given)
    writer.delete("stored_identities", f"{absent} and {_unused('rater', 'stored_identities')}", given)


def _drop_texts(writer: Writer, steps: list[int]) -> None:
    """The texts and scales that came only with ratings or scores, and that nothing needs now."""
    own = (
        "step in (select step from stored_steps where contains(details, '\"has_sources\"') "
        "or list_contains(?::int[], step))"
    )
    writer.delete(
        "stored_texts", f"{own} and {_unused('stimulus', 'stored_stimuli', 'stored_texts')}", [steps]
    )
    writer.delete("stored_stimuli", f"{own} and {_unused('stimulus', 'stored_stimuli')}", [steps])
    writer.delete("stored_conditions", _unused("condition_id", "stored_conditions"))
    writer.delete("stored_scales", _unused("scale", "stored_scales", "stored_scores", "stored_sources"))
    if not writer.value("select count(*) from stored_stimuli"):
        writer.delete("stored_factors")
        writer.set_factors([])
