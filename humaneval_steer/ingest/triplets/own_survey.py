"""Answers to our own triplet survey. A page's response is 0 or 1; `survey_triplets` says what it showed."""

from collections.abc import Sequence

import polars as pl

from humaneval_steer.ingest import sources
from humaneval_steer.ingest.intake import FileReader, Intake, Options
from humaneval_steer.ingest.platforms import own_jspsych
from humaneval_steer.ingest.table.cells import Table
from humaneval_steer.ingest.triplets.columns import answers
from humaneval_steer.ingest.triplets.trials import store_trials

_TRIAL = r"^Q\d+$"


def _recognises(table: Table, _: Options) -> bool:
    if not own_jspsych.recognises(table):
        return False
    return table.text(table.require("code")).str.contains(f"{_TRIAL}|^instructions$").any()


def _load(tables: Sequence[Table], intake: Intake) -> None:
    sources.record_whole(intake, tables)
    for runs in own_jspsych.read_runs(tables, intake):
        intake.note(f"Survey: {runs.survey.id}.")
        real_visits = runs.responses.attempts.filter(~pl.col("is_preview").fill_null(False))
        raters = runs.store(intake).join(real_visits, on="attempt", how="semi")
        is_trial = runs.pages["code"].str.contains(_TRIAL)
        if not is_trial.any():
            continue
        table = runs.table.filter(is_trial)
        shown = intake.writer.query("from survey_triplets where survey = ?", [runs.survey.id])
        pages = runs.pages.filter(is_trial).join(
            shown.cast({"arm": pl.Float64}), on=["arm", "code"], how="left", maintain_order="left"
        )
        as_sent = "Ingest the lines as the survey sent them."
        table.refuse(
            pages["anchor"].is_null(), table.require("code"), f"{{}} is no page of this arm. {as_sent}"
        )
        is_answer = pages["response"].is_in(["0", "1"]).fill_null(False)
        table.refuse(~is_answer, table.require("response"), f"{{}} is neither 0 nor 1. {as_sent}")

        trials = pages.select(
            "attempt",
            "dimension",
            "anchor",
            "seconds",
            **answers(pages["first"], pages["second"], pages["response"] == "0"),
            source=pl.lit(intake.options.source or "human"),
            file=0,
        )
        trials = trials.join(raters, on="attempt", maintain_order="left").with_columns(attempt="attempt_id")
        store_trials(intake, table, trials)


READER = FileReader("answers to our triplet survey", _recognises, _load, is_per_person=True)
