"""Files into the warehouse: each is recognised, then loaded by its reader, in one transaction."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from humaneval_steer.errors import UserError
from humaneval_steer.ingest import platforms, preferences, prolific, sources, triplets, whole_files
from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.table.files import EXTENSIONS, is_table, read_all, read_frame
from humaneval_steer.ingest.tidy import ratings as tidy
from humaneval_steer.ingest.tidy import reshaping, scores, shapes
from humaneval_steer.warehouse import Step, Writer

# The first that recognises a file reads it, so the most particular come first.
READERS: list[FileReader] = [
    prolific.READER,
    *triplets.READERS,
    preferences.OWN_SURVEY,
    *platforms.READERS,
    *preferences.READERS,
    *platforms.LAST_READERS,
]
_TIDY = [tidy.READER, scores.SCORES, scores.TEXTS]
"""These read what no other reader knows, once it is reshaped."""
_MANY_FILES = 8
"""More files of one layout than this load as one table, which is far quicker."""


def read_tables(
    paths: Iterable[object], sheet: str | None = None, encoding: str | None = None
) -> list[Table]:
    """Read files, the tables in folders and zip files, and data frames."""
    tables: dict[Path, list[Table]] = {}
    for path in paths:
        if not isinstance(path, Path):
            table = read_frame(path)
            tables[table.path] = [table]
            continue
        files = [file for file in sorted(path.rglob("*")) if is_table(file)] if path.is_dir() else [path]
        if not files:
            raise UserError(f"{path} holds no file that ends in {', '.join(EXTENSIONS)}.")
        tables |= {file: read_all(file, sheet, encoding) for file in files if file not in tables}
    return [table for each in tables.values() for table in each]


def load(writer: Writer, tables: Sequence[Table], options: Options) -> list[str]:
    """Load tables of any kinds. Returns the account of how each was read."""
    options = replace(options, added_factors=reshaping.added_factors(options))
    account = sources.take_out(writer, options)
    kinds: dict[FileReader, list[Table]] = {}
    for table in tables:
        for reader, piece in _recognise(table, options):
            kinds.setdefault(reader, []).append(piece)
    if options.replace and (own := [*kinds.get(tidy.READER, []), *kinds.get(scores.SCORES, [])]):
        account += sources.take_out_earlier(writer, own, options)
    for reader in sorted(kinds, key=lambda reader: reader.order):
        for batch in _batches(reader, kinds[reader], options):
            step = _load_batch(writer, reader, batch, options)
            name = batch[0].path if len(batch) == 1 else f"{len(batch):,} files"
            account.append(f"{name}: {reader.name}, {sum(map(len, batch)):,} rows")
            account += [f"  {note}" for note in dict.fromkeys(step.details.get("notes", []))]
            if not step.n_changes or "adds_nothing" in step.details:
                account.append("  Nothing in it is new.")
    return account + platforms.match_sessions(writer)


def _recognise(table: Table, options: Options) -> list[tuple[FileReader, Table]]:
    reader = next((each for each in READERS if each.recognises(table, options)), None)
    if reader and not (reader in preferences.READERS and reshaping.is_stacked(table, options)):
        return [(reader, table)]
    found = []
    for piece in reshaping.reshape(table, options):
        reader = next((each for each in _TIDY if each.recognises(piece, options)), None)
        if reader is None:
            raise shapes.no_rater(piece, options)
        found.append((reader, piece))
    return found


def _batches(reader: FileReader, tables: list[Table], options: Options) -> list[list[Table]]:
    if reader.is_per_person:
        return [tables]
    if reader not in (tidy.READER, scores.SCORES):
        return [[table] for table in tables]
    layouts: dict[tuple[object, ...], list[Table]] = {}
    for table in tables:
        layouts.setdefault((*table.header, table.separator, table.given), []).append(table)
    batches: list[list[Table]] = []
    for alike in layouts.values():
        if reader is tidy.READER:
            shapes.refuse_one_file_a_system(alike, options)
        batches += [alike] if len(alike) > _MANY_FILES or options.from_path else [[each] for each in alike]
    places = {id(table): place for place, table in enumerate(tables)}
    return sorted(batches, key=lambda batch: places[id(batch[0])])


def _load_batch(writer: Writer, reader: FileReader, tables: Sequence[Table], options: Options) -> Step:
    digests = sorted(table.sha256 for table in tables)
    digest = digests[0] if len(digests) == 1 else hashlib.sha256("".join(digests).encode()).hexdigest()
    name = None if reader.is_per_person or len(tables) > 1 else sources.public_name(tables[0].path)
    with writer.step(Step("ingest", name, digest, details={"kind": reader.name})) as step:
        reader.load(tables, Intake(writer, options, step))
        for table in tables:
            platforms.account_for(Intake(writer, options, step), table)
        whole_files.keep_if_repeating(writer, step)
    return step
