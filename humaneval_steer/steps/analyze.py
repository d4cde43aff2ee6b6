"""Bringing the result tables up to date."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.steps.shared import directions
from humaneval_steer.steps.shared.context import Analysis, Context, has_rows
from humaneval_steer.steps.shared.stored_settings import changed_baselines, store_baselines
from humaneval_steer.warehouse import Reader, Step, Writer


def analyze(context: Context, full: bool = False) -> None:
    """Store the settings in force, then fill the result tables of each kind that lacks them."""
    with _reading_under_settings(context) as reader:
        done = reader.analyses()
        due = [kind for kind in context.kinds if kind.name not in done or (full and not done[kind.name])]
        if not due:
            return
        basis, settings = reader.last_change(), context.resolve(reader).settings
        analyses = {kind.name: Analysis(context.warehouse, reader, settings, full) for kind in due}
        if notice := reader.upgrade_notice():
            say(notice)
        for kind in due:
            if has_rows(reader, *kind.inputs):
                kind.analyse(analyses[kind.name])
    with context.warehouse.write() as writer, writer.step(Step("analyze", details={"full": full})):
        if writer.last_change() != basis:
            raise UserError("Another command changed the warehouse during the analysis. Run `analyze` again.")
        for topic, analysis in analyses.items():
            _store(writer, topic, analysis)
        writer.set_upgrade_notice(None)


@contextmanager
def _reading_under_settings(context: Context) -> Iterator[Reader]:
    """Open the warehouse once it holds the settings and baselines in force, if the data allow them."""
    with context.warehouse.read() as reader:
        resolved = context.resolve(reader)
        is_done = {kind.name for kind in context.kinds} <= reader.analyses().keys()
        if resolved.unstored or not is_done:
            directions.require_directions(reader, resolved.settings)
        if not resolved.unstored and (is_done or not changed_baselines(reader, resolved.settings)):
            yield reader
            return
    with context.transaction() as (writer, settings):
        store_baselines(writer, settings)
    with context.warehouse.read() as reader:
        yield reader


def _store(writer: Writer, topic: str, analysis: Analysis) -> None:
    for write in analysis.writes:
        write(writer)
    writer.clear_results([topic])
    for name, frame in analysis.results.items():
        writer.insert(name, frame)
    notes = pl.DataFrame(
        analysis.notes, schema=dict.fromkeys(["analysis", "scale", "note"], pl.String), orient="row"
    )
    writer.insert("analysis_notes", notes.with_columns(topic=pl.lit(topic)))
    writer.insert("stored_analyses", pl.DataFrame({"topic": [topic], "is_full": [analysis.is_full]}))
