"""What a warehouse holds, and the next step."""

import shlex
from dataclasses import dataclass
from html import escape
from pathlib import Path

from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.shared.summaries import recruiting_lines


@dataclass(frozen=True)
class Status:
    title: str
    lines: list[str]
    next_step: str

    def __repr__(self) -> str:
        return "\n".join([self.title, *(f"  {line}" for line in self.lines), f"Next: {self.next_step}"])

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"


def status(context: Context) -> Status:
    path, kinds = context.warehouse.path, context.kinds
    db = "" if path == Path("study.duckdb") else f" --db {shlex.quote(str(path))}"

    def command(verb: str) -> str:
        return f"`humaneval-steer {verb}{db}`"

    start = command("run") if context.study_file.exists() else "`humaneval-steer init emotion`"
    first_step = f"{command('ingest FILE')} for ratings that you have, or {start} to make texts."
    if not path.exists():
        return Status(f"There is no warehouse at {path} yet.", [], first_step)
    nouns = {"stored_submissions": "Prolific submissions"}
    nouns |= {table: noun for kind in kinds for table, noun in kind.counts.items()}
    with context.warehouse.read() as reader:
        counts = {table: n for table in nouns if (n := reader.value(f"select count(*) from {table}"))}
        lines = [f"{n:,} {nouns[table]}" for table, n in counts.items()]
        lines += [line for kind in kinds for line in kind.summary(reader)] + recruiting_lines(reader)
        is_simulated = reader.value("select count(*) from stored_steps where origin = 'simulated'")
        resolved = context.resolve(reader)
        is_stale = {kind.name for kind in kinds} - reader.analyses().keys() or resolved.stale_topics
    has_people = any(kind.responses in counts for kind in kinds)
    if has_people or any(kind.model_responses in counts for kind in kinds):
        next_step = command("report")
        if is_stale:
            next_step = f"{command('analyze')}, since the results are not up to date."
        elif not has_people:
            next_step += f", or {command('survey')} to collect people's judgments."
    elif context.served.exists():
        next_step = f"{command('report')}, which loads any answers that `serve` has taken."
    elif "stored_submissions" in counts:
        next_step = f"{command('ingest FILE')} with the survey's export, which holds the ratings."
    elif "stored_texts" in counts:
        next_step = f"{command('serve')} to host a survey of the texts, or {command('survey')} to export one."
        if "generation" in resolved.settings.model_fields_set:
            next_step += f" {command('run')} does any model steps that are left."
    else:
        next_step = first_step
    return Status(f"{path}{' (simulated responses)' if is_simulated else ''}", lines, next_step)
