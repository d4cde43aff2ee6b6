"""Building and writing the report."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from humaneval_steer import imports, steps
from humaneval_steer.errors import UserError
from humaneval_steer.participants.outputs import record_output
from humaneval_steer.progress import say
from humaneval_steer.report.bundle import vega_bundle
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.warehouse import Reader, catalog

if TYPE_CHECKING:
    import polars as pl

    from humaneval_steer.report.page.document import Report


@dataclass(frozen=True)
class _Relations:
    """An open warehouse, as a report's source."""

    reader: Reader

    def __getitem__(self, name: str, /) -> "pl.DataFrame":
        return self.reader.table(catalog.relations()[name].name)


def write_report(context: Context, out: str | os.PathLike[str] | None) -> Path:
    path = prepare_report(context, out)
    context.collect()
    steps.analyze.analyze(context)
    page = build_report(context).html()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(page, encoding="utf-8")
    except OSError as error:
        raise UserError(f"Can't write {path}: {error.strerror}. Choose another place with --out.") from None
    record_output(context.warehouse.path, path, "report")
    say(f"Wrote {path}")
    return path


def prepare_report(context: Context, out: str | os.PathLike[str] | None) -> Path:
    path = Path(out).expanduser() if out else context.folder / "reports"
    if not out or path.is_dir():
        path /= "report.html"
    # This also keeps a slip of the hand from overwriting the ratings or the warehouse.
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"The report is an HTML file, but --out is {path}. End its name in .html.")
    vega_bundle()
    imports.expect("jinja2", "jsonschema", "narwhals", "altair", "humaneval_steer.report.page.document")
    return path


def build_report(context: Context) -> "Report":
    """The report of a study whose results are up to date."""
    with context.warehouse.read() as reader:
        reader.pin("raters", "analysis_ratings")
        from humaneval_steer.report.page.document import build_report as build

        return build(_Relations(reader))
