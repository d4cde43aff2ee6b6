"""Loading files, or a shared package, into the warehouse."""

import dataclasses
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from humaneval_steer import imports
from humaneval_steer.errors import Question, UserError
from humaneval_steer.ingest import loading, platforms
from humaneval_steer.ingest.intake import ColumnNames, Options
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.tidy import reshaping
from humaneval_steer.participants.ledger import ledger_lines
from humaneval_steer.progress import say
from humaneval_steer.settings import Flags
from humaneval_steer.steps import shared
from humaneval_steer.steps.ingest.restore import find_package, restore
from humaneval_steer.steps.ingest.suggesting import Call, followed_through
from humaneval_steer.steps.shared import directions
from humaneval_steer.steps.shared.context import Context, has_rows
from humaneval_steer.steps.shared.stored_settings import declared_ranges, store_baselines, store_settings
from humaneval_steer.steps.shared.summaries import baseline_lines, recruiting_lines
from humaneval_steer.vocabulary import UNKNOWN_RATERS
from humaneval_steer.warehouse import Reader


def ingest(
    context: Context, paths: list[Any], sheet: str | None, encoding: str | None, flags: Flags, **options: Any
) -> None:
    """`paths` may hold frames. `flags` override settings, and `options` are further fields of `Options`."""
    imports.expect("scipy.special", "scipy.sparse", "scipy.linalg")  # For the analysis that follows.
    if not paths and not options.get("remove"):
        if any(flags.values()) or not context.served.exists():
            raise UserError("Name at least one file to ingest.")
        account = []
    elif package := find_package(paths):
        if any(flags.values()):
            raise UserError(f"{package} is a whole study with its own settings. Ingest it with no flags.")
        with context.transaction() as (writer, _):
            account = restore(writer, package)
    else:
        others = {"sheet": sheet, "encoding": encoding, **_whereabouts(context)}
        call = Call(paths, flags, Options(folder=context.folder, **options), others)
        account = _load_or_ask(context, loading.read_tables(paths, sheet, encoding), call)
    if context.served.exists():
        account += shared.served.collect(context)
    with context.warehouse.read() as reader:
        say("\n".join(account + _outlook(reader)))


def _whereabouts(context: Context) -> dict[str, Path | None]:
    """The flags that name this study, where they are not the defaults."""
    path = context.warehouse.path
    return {
        "db": None if path.resolve() == Path("study.duckdb").resolve() else path,
        "study": context.study_file if context.reads_file else None,
    }


class _Rehearsed(Exception):
    """Undoes a load that was only a trial."""


def _load_or_ask(context: Context, tables: list[Table], call: Call) -> list[str]:
    def rehearse(other: Call) -> None:
        with suppress(_Rehearsed):
            _load(context, tables, other.flags, other.options, is_trial=True)

    try:
        return _load(context, tables, call.flags, call.options)
    except Question as question:
        raise followed_through(question, call, context.settings, rehearse) from None


def _load(
    context: Context, tables: list[Table], flags: Flags, options: Options, is_trial: bool = False
) -> list[str]:
    columns = _named_columns(context, flags)
    tables = [platforms.unpack(table, columns) for table in tables]
    reshaped = []
    if tables and (options.stack or options.from_path):
        reshaping.require_matches(tables, options)
        reshaped = [piece for table in tables for piece in reshaping.reshape(table, options)]
    if tables:
        _require_columns(reshaped + tables, flags)
    if ranges := flags["scales.ranges"] or {}:
        flags = {**flags, "scales.ranges": {**context.settings.scales.ranges, **ranges}}
    named = {key: flags[key] or [] for key in directions.FLAGS}
    lower, higher = named["design.lower_is_better"], named["design.higher_is_better"]
    if lower or higher:
        flags = {**flags, **directions.with_earlier(context.settings, lower, higher)}
    with context.overriding(flags), context.transaction(adds_levels=True) as (writer, settings):
        design = settings.design
        options = dataclasses.replace(
            options,
            columns=ColumnNames(**settings.columns.model_dump()),
            ranges=declared_ranges(settings),
            named_scales=[*design.quality_scales, *design.lower_is_better, *design.higher_is_better],
        )
        account = loading.load(writer, tables, options)
        _require_scales(writer, "--range", ranges)
        _require_scales(writer, "--scored", options.scored)
        for key, names in named.items():
            if complaint := directions.unknown_names(writer, directions.FLAGS[key], names):
                raise UserError(complaint)
        if plain := directions.plain_perplexities(writer, settings):
            with context.overriding(directions.with_earlier(settings, plain, [])):
                resolved = context.resolve(writer)
            store_settings(writer, resolved)
            settings = resolved.settings
            account.append(f"Lower counts as better for {', '.join(plain)}.")
        directions.require_directions(writer, settings)
        store_baselines(writer, settings)
        if is_trial:
            raise _Rehearsed
        return account + baseline_lines(writer)


def _named_columns(context: Context, flags: Flags) -> list[str]:
    """The headings that the flags or the settings name."""
    values = [*context.settings.columns.model_dump().values(), *(flags[k] for k in flags if "columns." in k)]
    return [name for value in values if value for name in (value if isinstance(value, list) else [value])]


def _require_columns(tables: Sequence[Table], flags: Flags) -> None:
    """A flag need not fit every file, but one that fits none is a slip."""
    columns = {key.removeprefix("columns."): given for key, given in flags.items() if "columns." in key}
    columns.pop("outcomes")
    for role, given in columns.items():
        for name in [given] if isinstance(given, str) else given or []:
            parts = name.split(",") if role in ("rater", "stimulus", "prompt") else [name]
            if all(table.find(name) is None and None in map(table.find, parts) for table in tables):
                raise tables[0].error(f"--{role} names {name!r}, which is not among {tables[0].listing()}.")


def _require_scales(reader: Reader, flag: str, names: Iterable[str]) -> None:
    scales = [scale for (scale,) in reader.rows("select scale from scales")]
    for name in names:
        if scales and name.strip().lower() not in scales:
            raise UserError(
                f"{flag} names {name!r}, which is not a scale. The scales are {', '.join(scales)}."
            )


def _outlook(reader: Reader) -> list[str]:
    """Who is accounted for, and what the study still lacks."""
    if reader.value("select exists (from stored_submissions) and not exists (from stored_attempts)"):
        return [
            "Prolific's export holds no ratings. Next, ingest your survey platform's export, or a table of "
            "ratings with the same participant ids: humaneval-steer ingest FILE"
        ]
    if reader.value("select count(*) from stored_attempts where platform = ?", [UNKNOWN_RATERS]):
        return []
    if has_rows(reader, "stored_ratings"):
        reader.pin("raters", keep=True)  # Both accounts read it, and then the analysis.
    return ledger_lines(reader) + recruiting_lines(reader)
