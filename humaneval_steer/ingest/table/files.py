"""Files to tables of text: CSV and its relatives, workbooks, JSON and typed data. No type is guessed."""

import csv
import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path

import polars as pl
from charset_normalizer import from_bytes

from humaneval_steer.errors import UserError
from humaneval_steer.ingest.table import archives, typed
from humaneval_steer.ingest.table.cells import Table, as_cell
from humaneval_steer.progress import say

MAX_FILE_BYTES = 500_000_000
MAX_COLUMNS = 10_000
MAX_CELLS = 20_000_000
EXTENSIONS = (
    *(".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".parquet", ".json", ".jsonl"),
    *(".sav", ".zsav", ".dta", ".rds", ".rda", ".rdata"),
)

_ENCODINGS = ["utf_16", "utf_32", "cp1252", "mac_roman"]
# Rare in Windows' encoding, and the bytes of Mac Roman's commonest accented letters.
_DOUBTFUL = re.compile("[‚ƒ†‡ˆ‰Š‹ŒŽ˜š›œžŸ]")
_ACCENTED_WORD = re.compile(r"[A-Za-z]{0,20}[^\x00-\x7f]\w{0,20}")
_SEPARATORS = ",;\t|"
_HEAD = 40  # Records in which to look for the separator and the header.
_CELLS_AT_ONCE = 500_000
_NOT_DATA = re.compile(r"END OF FILE|```\w*|sep=.?")
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_SPACE = re.compile(r"\s*")

Records = Iterator[list[str]]


def read_table(path: Path, sheet: str | None = None, encoding: str | None = None) -> Table:
    """Read a file as people save it. A title above the header and empty rows are passed over."""
    first, *others = read_all(path, sheet, encoding)
    if others:
        raise UserError(f"{path} holds several tables, where one is needed. Unpack it, and name that one.")
    return first


def read_all(path: Path, sheet: str | None = None, encoding: str | None = None) -> list[Table]:
    """Like `read_table`, but a zip file is read as a folder would be."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UserError(f"{path} is over the limit of {MAX_FILE_BYTES // 10**6} MB a file. Split it.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path} can't be read: {error.strerror}. Check the path.") from None
    if path.suffix.lower() != ".zip":
        return [_read(path, content, sheet, encoding)]
    members = archives.unzip(path, content, MAX_FILE_BYTES, is_table)
    if not members:
        raise UserError(f"{path} holds no file that ends in {', '.join(EXTENSIONS)}.")
    return [_read(inner, members[inner], sheet, encoding) for inner in sorted(members)]


def is_table(file: Path) -> bool:
    """Whether to read a file in a folder, which also holds hidden files, Excel's locks and JATOS's notes."""
    return _suffix(file) in EXTENSIONS and file.name[0] not in ".~" and file.name != "metadata.json"


def read_frame(frame: object) -> Table:
    """A polars or pandas frame. It is named after its content, so that two are never taken for one file."""
    source = typed.from_frame(frame)
    table = _from_typed(Path("the data frame"), source, "")
    digest = hashlib.sha256(
        f"{table.header}{table.value_labels}{table.cells.write_csv()}".encode()
    ).hexdigest()
    return replace(table, path=Path(f"frame-{digest[:8]}"), sha256=digest)


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read(path: Path, content: bytes, sheet: str | None, encoding: str | None) -> Table:
    if path.suffix.lower() == ".gz":
        content = archives.gunzip(path, content, MAX_FILE_BYTES)
    if not content.strip():
        raise UserError(f"{path} is empty. Export or save it again.")
    digest = hashlib.sha256(content).hexdigest()
    # Each sheet of a workbook counts as a file of its own.
    part = f"{digest}#{sheet}" if sheet else digest
    match suffix := _suffix(path):
        case ".parquet":
            return _parquet(path, content, digest)
        case ".xlsx" | ".xlsm" | ".xls" | ".ods":
            return _assemble(path, _sheet(path, content, sheet), part)
        case ".sav" | ".zsav" | ".dta":
            return _from_typed(path, typed.read_spss_or_stata(path, content, suffix, encoding), digest)
        case ".rds" | ".rda" | ".rdata":
            return _from_typed(path, typed.read_r(path, content, suffix, sheet), part)
        case ".tar" | ".tgz" | ".7z" | ".rar" | ".bz2" | ".xz":
            raise UserError(f"{path} is an archive other than zip or gzip. Unpack it, and name its folder.")
        case _:
            text = decode(path, content, encoding)
            # JATOS saves JSON as .txt.
            if suffix in (".json", ".jsonl") or _JSON_START.match(text):
                return read_json(path, text, digest)
            separator = _separator(text)
            return _assemble(path, _delimited(path, text, separator), digest, separator)


def decode(path: Path, content: bytes, encoding: str | None = None) -> str:
    """A text file's content. Valid UTF-8 is taken as such, however odd a model's text looks.

    Any other file is read in `encoding`. Without it, a guess is announced, and a doubtful one is refused.
    """
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    remedy = "Save the file as UTF-8, or pass `ingest` its encoding, as in --encoding mac_roman."
    if encoding:
        try:
            text = content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, ValueError) as error:
            raise UserError(f"{path} can't be read as {encoding}: {error}. {remedy}") from None
        say(f"{path} is read as {encoding}.")
        return text
    best = from_bytes(content, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    if best is None:
        raise UserError(f"{path} is not UTF-8, and its encoding is not clear. {remedy}")
    text = str(best)
    if best.encoding == "mac_roman" or (best.encoding == "cp1252" and _DOUBTFUL.search(text)):
        spelled = next(re.finditer(rb"[A-Za-z]{0,20}[\x80-\xff][A-Za-z\x80-\xff]{0,20}", content))[0]
        readings = (f"{spelled.decode(name, 'replace')!r} as {name}" for name in ("cp1252", "mac_roman"))
        raise UserError(f"{path} is not UTF-8, and one word reads {' but '.join(readings)}. {remedy}")
    word = _ACCENTED_WORD.search(text)
    example = f", which gives {word[0]!r}" if word else ""
    say(f"{path} is not UTF-8, and is read as {best.encoding}{example}. Is that wrong? {remedy}")
    return text


def _separator(text: str) -> str:
    """The separator that splits the most records into the same number of cells."""
    csv.field_size_limit(MAX_FILE_BYTES)
    source = io.StringIO(text[:20_000_000], newline="")

    def evenness(separator: str) -> tuple[int, int]:
        source.seek(0)
        widths = Counter(len(cells) for cells in islice(csv.reader(source, delimiter=separator), _HEAD))
        return max(((n, width) for width, n in widths.items() if width > 1), default=(0, 0))

    return max(_SEPARATORS, key=evenness)


def _delimited(path: Path, text: str, separator: str) -> Records:
    number = 0
    # StringIO would hold four bytes a character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8", newline="")
    records = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in records:
            number += 1
            yield cells
    except csv.Error as error:
        raise UserError(
            f"{path}, row {number + 1}: a quotation mark is unbalanced ({error}). "
            "Put the cell in quotes and double the quotes inside it, or save the file as xlsx."
        ) from None


def _sheet(path: Path, content: bytes, name: str | None) -> Records:
    import fastexcel

    try:
        book = fastexcel.read_excel(content)
        if name and name not in book.sheet_names:
            raise UserError(f"{path} has no sheet {name!r}. Its sheets are {', '.join(book.sheet_names)}.")
        names = [name] if name else book.sheet_names
        sheets = [book.load_sheet(each, header_row=None, skip_rows=0, dtypes="string") for each in names]
        filled = [sheet for sheet in sheets if sheet.height]
        filled = [sheet for sheet in filled if sheet.visible == "visible"] or filled
        if len(filled) > 1:
            listed = ", ".join(sheet.name for sheet in filled)
            raise UserError(f"{path} has several sheets ({listed}). Choose one with --sheet.")
        if not filled:
            return iter([])
        cells, errors = filled[0].to_arrow_with_errors()
    except fastexcel.FastExcelError as error:
        raise UserError(f"{path} can't be read as a workbook: {error}. Save it again, or as CSV.") from None
    rows = [list(row) for row in pl.DataFrame(cells).fill_null("").iter_rows()]
    # A failed formula comes as an empty cell, which would be taken for a skipped question and imputed.
    for failure in errors.errors if errors else []:
        row, column = failure.offset_position
        rows[row][column] = "#N/A" if "Error(NA)" in failure.detail else "#ERROR!"
    return iter(rows)


def read_json(path: Path, text: str, digest: str) -> Table:
    """Objects, one a row: in a list, one a line, or in a run of lists."""
    objects, decoder, at = [], json.JSONDecoder(), 0
    try:
        while (space := _SPACE.match(text, at)) and space.end() < len(text):
            value, at = decoder.raw_decode(text, space.end())
            objects += value if isinstance(value, list) else [value]
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}. Export it again, or delete that line.") from None
    if not all(isinstance(each, dict) for each in objects):
        raise UserError(f"{path} must hold JSON objects, one a row, as jsPsych saves them.")
    names = list(dict.fromkeys(name for each in objects for name in each))
    _limit_size(path, len(objects), len(names))
    columns = {f"column_{i}": [as_cell(each.get(name)) for each in objects] for i, name in enumerate(names)}
    cells = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String))
    return _table(path, names, cells, pl.int_range(1, len(objects) + 1, eager=True), digest)


def _limit_size(path: Path, n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise UserError(f"{path} has {n_columns:,} columns, over the limit of {MAX_COLUMNS:,}.")
    if n_rows * n_columns > MAX_CELLS:
        raise UserError(
            f"{path} has over {MAX_CELLS:,} cells, the limit. Delete unused columns, or split it."
        )


def _parquet(path: Path, content: bytes, digest: str) -> Table:
    try:
        scan = pl.scan_parquet(content)
        _limit_size(path, scan.select(pl.len()).collect().item(), scan.collect_schema().len())
        return _from_typed(path, typed.Typed(scan.collect()), digest)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise UserError(f"{path} can't be read as Parquet: {error}. Save it again, or as CSV.") from None


def _from_typed(path: Path, source: typed.Typed, digest: str) -> Table:
    _limit_size(path, *source.frame.shape)
    flat, labels = source.as_text(path)
    cells = pl.DataFrame([column.alias(f"column_{i}") for i, column in enumerate(flat)])
    numbers = pl.int_range(1, cells.height + 1, eager=True)
    return replace(_table(path, flat.columns, cells, numbers, digest), value_labels=labels)


def _assemble(path: Path, records: Records, digest: str, separator: str | None = None) -> Table:
    numbered = ((number, cells) for number, cells in enumerate(records, 1) if _is_data(cells))
    head = list(islice(numbered, _HEAD))
    if not head:
        raise UserError(f"{path} is empty. Export or save it again.")
    start = _header_index([cells for _, cells in head])
    header = head[start][1]
    _limit_size(path, 0, len(header))
    names = [f"column_{i}" for i in range(len(header))]
    numbers: Sequence[int] = [number for number, _ in head[start + 1 :]]
    frames: list[pl.DataFrame] = []
    batch, n_read = [cells for _, cells in head[start + 1 :]], head[-1][0]
    while batch or not frames:
        frames.append(_body(path, header, names, numbers, batch))
        _limit_size(path, sum(map(len, frames)), len(header))
        batch = list(islice(records, _CELLS_AT_ONCE // len(header)))
        numbers, n_read = range(n_read + 1, n_read + 1 + len(batch)), n_read + len(batch)
    cells = pl.concat(frames, rechunk=True)
    return _table(path, header, cells.drop("row"), cells["row"], digest, separator)


def _body(
    path: Path, header: list[str], names: list[str], numbers: Sequence[int], records: list[list[str]]
) -> pl.DataFrame:
    """The records that hold data, with their numbers in `row`."""
    # A header that comes again is where two exports were pasted together.
    kept = [i for i, cells in enumerate(records) if cells != header and _is_data(cells)]
    rows = [
        records[i] if len(records[i]) == len(header) else _fit(path, numbers[i], records[i], header)
        for i in kept
    ]
    flat = pl.Series(list(chain.from_iterable(rows)), dtype=pl.String)
    columns = {name: flat.gather_every(len(names), i) for i, name in enumerate(names)}
    return pl.DataFrame(columns).with_columns(row=pl.Series(numbers, dtype=pl.Int64).gather(kept))


def _is_data(cells: list[str]) -> bool:
    joined = "".join(cells).strip()
    return bool(joined) and not _NOT_DATA.fullmatch(joined)


def _header_index(rows: Sequence[list[str]]) -> int:
    """The first row that is about as full as any. Titles and export details above it are sparser."""
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in rows]
    usual_width = Counter(map(len, rows)).most_common(1)[0][0]
    fullest = min(max(filled), usual_width)
    for index, (cells, n_filled) in enumerate(zip(rows, filled, strict=True)):
        # pandas and R leave the heading over their row numbers empty.
        if n_filled + (n_filled > 1 and not cells[0].strip()) >= 0.75 * fullest:
            return index
    return 0


def _fit(path: Path, number: int, cells: list[str], header: list[str]) -> list[str]:
    """A row may differ from the header only by empty cells at the end of the longer one."""
    unmatched = cells[len(header) :] + header[len(cells) :]
    # MTurk's rows stop short of the two columns that it adds for the requester to fill in.
    if "".join(unmatched).strip() and unmatched not in (["Approve", "Reject"], ["Reject"]):
        raise UserError(
            f"{path}, row {number}: it has {len(cells)} cells where the header has {len(header)}. "
            "Complete or delete the row, and put quotes around any cell that holds the separator."
        )
    return (cells + [""] * len(header))[: len(header)]


def _table(
    path: Path,
    header: list[str],
    cells: pl.DataFrame,
    rows: pl.Series,
    digest: str,
    separator: str | None = None,
) -> Table:
    if cells.is_empty():
        raise UserError(f"{path} has a header and no rows. Export it again with the responses.")
    return Table(path, [name.strip() for name in header], cells, rows.alias("row"), digest, separator)
