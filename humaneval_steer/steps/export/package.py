"""Building the shared package.

Its tables, figures and report come from a second warehouse that holds only the de-identified rows. So none of
them can tell more than those rows do, and what a reader will get is tried before it is written. Only the
checks of `analyze --full`, which are slow and say nothing of any one person, are copied and not repeated."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
from polars.testing import assert_frame_equal

from humaneval_steer.errors import UserError
from humaneval_steer.export import sheets
from humaneval_steer.export.folder import write_folder
from humaneval_steer.export.local_paths import without_folders
from humaneval_steer.export.package import Package
from humaneval_steer.export.sheets import Sheet
from humaneval_steer.participants.deidentification import Shared, deidentify
from humaneval_steer.participants.shareable import ABSENT, WITHHELD
from humaneval_steer.progress import say
from humaneval_steer.steps.analyze import analyze
from humaneval_steer.steps.ingest.restore import store_tables
from humaneval_steer.steps.ratings.robustness import without_rule
from humaneval_steer.steps.report import build_report
from humaneval_steer.steps.shared.context import Context, Kind, has_rows
from humaneval_steer.steps.shared.sheets import relation_sheet
from humaneval_steer.warehouse import Reader, Step, Warehouse, catalog

_SUMMARIES = ("descriptives", "score_descriptives", "exclusion_flow", "imputations")
_CHECKS = ("robustness", "robustness_changes", "rank_effects")
_MODEL_STEPS = ("vectors", "generate", "score", "judge")


def write(context: Context, folder: Path) -> None:
    analyze(context)
    settings = context.settings
    with context.warehouse.read() as reader:
        reader.pin("raters", "analysis_ratings")
        if not any(has_rows(reader, *kind.evidence) for kind in context.kinds):
            raise UserError("There is nothing to share yet. Ingest ratings, scores or triplets first.")
        shared = deidentify(reader, settings)
        own_results, history = _results(reader), _history(reader)
        full = reader.query("select topic, is_full from stored_analyses where is_full")
        plan = reader.value("select arg_max(details, step) from provenance where verb = 'power'")

    with TemporaryDirectory() as scratch:
        copy = context.as_stored(Warehouse(Path(scratch, "shared.duckdb")))
        _fill(copy, shared, plan)
        analyze(copy)
        if full.height:
            _copy_checks(copy, own_results, full)
        with copy.warehouse.read() as reader:
            reader.pin("raters", keep=True)
            reader.pin("analysis_ratings")
            results = _results(reader)
            found = {
                **dict(_data(reader, context.kinds)),
                **{f"results/{name}": sheet for name, sheet in results.items()},
            }
        report = build_report(copy)

    differing = [name for name in results if not _are_alike(own_results[name].frame, results[name].frame)]
    filled = {
        path: sheets.with_coordinates(sheet) if "coordinates" in sheet.frame.columns else sheet
        for path, sheet in (found | history).items()
        if not sheet.frame.is_empty()
    }
    n_absent = sum(shared.facts["absent"].values())
    package = Package(shared.tables, filled, shared.settings, report, n_absent, differing)
    write_folder(folder, "package", package.files(), shared.facts)
    if shared.verdicts.height:
        say(f"People in it under new ids: {shared.verdicts.height:,}. Only counted: {n_absent:,}.")
    if differing:
        say(f"De-identifying changed these tables, as its README says: {', '.join(differing)}.")


def _fill(copy: Context, shared: Shared, plan: str | None) -> None:
    """Load the copy. A rule may rest on people who are now absent, so a verdict that moved is set back."""
    with copy.transaction() as (writer, _):
        store_tables(writer, shared.tables, shared.facts)
        if plan and "power_assumptions" in shared.tables:
            with writer.step(Step("power", details=json.loads(plan))):  # The step holds the currency.
                writer.delete("power_assumptions")
                writer.insert("power_assumptions", shared.tables["power_assumptions"])
        moved = writer.query(
            "select verdicts.* from verdicts join raters using (rater) "
            "where verdicts.is_included <> raters.is_included",
            verdicts=shared.verdicts,
        )
        if moved.height:
            with writer.step(Step("decide")):
                writer.upsert("stored_decisions", moved.with_columns(note=pl.lit(WITHHELD)))
            shared.tables["stored_decisions"] = writer.table("stored_decisions").drop("step").sort("rater")


def _copy_checks(copy: Context, own: Mapping[str, Sheet], full: pl.DataFrame) -> None:
    """Add what `analyze --full` added, less the variants that rest on the ratings of absent people."""
    is_shared = ~pl.col("variant").is_in([without_rule(reason) for reason in ABSENT])
    with copy.warehouse.write() as writer, writer.step(Step("analyze", details={"full": True})):
        for name in _CHECKS:
            frame = own[name].frame
            writer.insert(name, frame.filter(is_shared) if "variant" in frame.columns else frame)
        writer.insert("analysis_notes", own["analysis_notes"].frame.filter(pl.col("analysis").is_in(_CHECKS)))
        writer.upsert("stored_analyses", full)


def _results(reader: Reader) -> dict[str, Sheet]:
    names = [name for name, relation in catalog.relations().items() if relation.layer == "results"]
    return {name: relation_sheet(reader, name) for name in [*names, *_SUMMARIES, "power"]}


def _data(reader: Reader, kinds: Sequence[Kind]) -> Iterator[tuple[str, Sheet]]:
    for kind in kinds:
        for file, name in kind.shared.items():
            yield f"data/{file}", relation_sheet(reader, name)
    people = relation_sheet(
        reader, "raters", "select rater, is_included, reason, round(duration) as duration from raters"
    )
    yield (
        "data/raters",
        Sheet(
            people.frame.filter(~pl.col("reason").is_in(list(ABSENT)).fill_null(False)),
            people.description,
            {**people.meanings, "duration": "Seconds taken, rounded to a twentieth of the median."},
        ),
    )
    for kind in kinds:
        yield from kind.sheets(reader)


def _history(reader: Reader) -> dict[str, Sheet]:
    """How the texts were made and what was planned, which concerns no person."""
    steps = relation_sheet(
        reader,
        "provenance",
        f"select distinct verb, details, versions from provenance where verb in {_MODEL_STEPS}",
    )
    details = [
        json.dumps(without_folders(json.loads(text)), ensure_ascii=False) for text in steps.frame["details"]
    ]
    frame = steps.frame.with_columns(details=pl.Series(details, dtype=pl.String))
    return {
        "data/model_steps": replace(
            steps, frame=frame, description="One row a way in which a model was run."
        ),
        "data/survey_plans": relation_sheet(reader, "survey_plans"),
    }


def _are_alike(first: pl.DataFrame, second: pl.DataFrame) -> bool:
    try:
        assert_frame_equal(first, second, rel_tol=1e-7, abs_tol=1e-9)
    except AssertionError:
        return False
    return True
