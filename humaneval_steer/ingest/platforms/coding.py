"""Loading the export of a survey that the user built, as its codebook directs."""

from dataclasses import replace

import polars as pl

from humaneval_steer.guessing import unify
from humaneval_steer.ingest.intake import Intake
from humaneval_steer.ingest.merging import is_marked_simulated
from humaneval_steer.ingest.platforms import coded_ratings, drafting, standing
from humaneval_steer.ingest.platforms.answers import Answers, Lookup
from humaneval_steer.ingest.platforms.codebook import Codebook, fold, read_codebook
from humaneval_steer.ingest.platforms.export import Export
from humaneval_steer.ingest.platforms.rereading import EarlierReadings
from humaneval_steer.ingest.platforms.visits import PERSONAL, store_visits, usable_ids
from humaneval_steer.ingest.responses import Responses
from humaneval_steer.ingest.table.cells import shorten
from humaneval_steer.ingest.tidy.layout import DEMOGRAPHICS
from humaneval_steer.vocabulary import name_key


def load_export(intake: Intake, export: Export) -> None:
    """Store an export's visits and answers. Without a codebook, write a draft of one and stop."""
    path = intake.options.codebook
    if path is None or not path.exists():
        raise drafting.ask_for_codebook(
            intake.writer, export, path or drafting.default_path(intake.writer, export)
        )
    codebook = read_codebook(path)
    answers = _answers(intake, export, codebook)

    def having(*roles: str) -> list[Answers]:
        return [each for each in answers if each.entry.role in roles]

    earlier = EarlierReadings(intake, export, codebook)
    if intake.options.replace:
        earlier.remove()
    rated = coded_ratings.read(intake, codebook, having("rating", "screening"))
    if rated.ratings is None and rated.screening is None:
        _refuse_unread(having("rating"))
    visits = _visits(export, having("participant"), having("submission"), having("consent"), rated.ratings)
    if refused := standing.refusals(intake, export, codebook):
        otherwise = "has_consented" if "has_consented" in visits.columns else None
        is_refused = pl.col("attempt").is_in(refused)
        visits = visits.with_columns(has_consented=pl.when(is_refused).then(False).otherwise(otherwise))
    responses = Responses(
        export.platform,
        visits,
        rated.ratings,
        rated.screening,
        rated.presentations,
        _checks(having("attention")),
        _demographics(having(*DEMOGRAPHICS)),
        is_marked_simulated(export.table),
    )
    earlier.check(responses)
    known = store_visits(
        replace(intake, options=replace(intake.options, ranges=rated.ranges)), export.table, responses
    )
    standing.store_statuses(intake, export, codebook, visits.with_columns(usable_ids(visits["participant"])))
    if "is_rejected" in export.records.columns:
        standing.exclude_rejected(intake, export, known)
    if rated.sliders is not None:
        sliders = rated.sliders.join(known, on="attempt")
        intake.writer.upsert(
            "stored_sliders", sliders.select("n_sliders", "n_untouched", attempt="attempt_id")
        )
        if n_untouched := sliders["n_untouched"].sum():
            n_all = sliders["n_sliders"].sum()
            intake.note(f"Ratings at their slider's starting value: {n_untouched:,} of {n_all:,}.")
    earlier.add_this_one()


def _answers(intake: Intake, export: Export, codebook: Codebook) -> list[Answers]:
    """The answers of every row that has a role, and an account of what is left over."""
    if not codebook.having("rating"):
        raise codebook.table.error(f"no question has the role `rating`. Fill it in:\n{drafting.HOW_TO_FILL}")
    lookup = Lookup(export, {fold(entry.question) for entry in codebook.having("participant", "submission")})
    absent = [entry for entry in codebook.entries if fold(entry.question) not in lookup.questions]
    # One codebook serves all of an experiment's tasks, each of which has a file of its own.
    if absent and (not export.parts or len(absent) == len(codebook.entries)):
        raise absent[0].error(
            f"{export.table.path} has no such question ({len(absent):,} in all). Export it with the same "
            "headings as before, or pass --codebook with a new file's name to get a fresh draft."
        )
    answers = [lookup.answers(entry) for entry in codebook.entries if entry not in absent]
    used = {fold(each.entry.question) for each in answers}
    intake.note(f"Questions read by the codebook: {len(used):,} of {len(export.questions):,}.")
    if absent:
        intake.note(
            f"In the codebook but not in these files: {_listed([entry.question for entry in absent])}."
        )
    if unlisted := [name for name in export.questions if fold(name) not in codebook.listed]:
        intake.note(f"Not in the codebook, and so not read: {_listed(unlisted)}.")
    return answers


def _refuse_unread(questions: list[Answers]) -> None:
    """An export of which no rating is read must have none."""
    for each in questions:
        if n_answers := each.lookup.questions[fold(each.entry.question)].answers.labels(0).count():
            raise each.entry.error(
                f"{each.lookup.export.table.path} has {n_answers:,} answers to this question, and the "
                "codebook reads no rating from it at all. Check `when` and `labels`, or leave that file out."
            )


def _listed(names: list[str]) -> str:
    return shorten(", ".join(dict.fromkeys(names)), 200)


def _visits(
    export: Export,
    ids: list[Answers],
    sessions: list[Answers],
    consents: list[Answers],
    ratings: pl.DataFrame | None,
) -> pl.DataFrame:
    """The visits with their people. The link's id wins over a typed one, and that over the platform's."""
    visits = export.visits
    ids = sorted(ids, key=lambda each: name_key(each.entry.question) != "prolificpid")
    for name, questions in {"participant": ids, "session": sessions}.items():
        found = [_ids(each) for each in questions]
        found.append(visits.select("attempt", id=name if name in visits.columns else pl.lit(None, pl.String)))
        first = pl.concat(found).drop_nulls().unique("attempt", keep="first").rename({"id": name})
        visits = visits.drop(name, strict=False).join(first, on="attempt", how="left", maintain_order="left")
    if consents:
        given = pl.concat(each.keys().select("attempt", has_consented=each.verdicts()) for each in consents)
        # Every statement must be agreed to.
        agreed = given.group_by("attempt").agg(pl.col("has_consented").all())
        visits = visits.join(agreed, on="attempt", how="left", maintain_order="left")
        if ratings is not None:
            # A box that was left unticked is an empty cell, as is a question that was never reached.
            went_on = pl.col("attempt").is_in(ratings["attempt"].unique().implode())
            visits = visits.with_columns(pl.col("has_consented").fill_null(pl.when(went_on).then(False)))
    if export.parts and ratings is None:
        return visits.drop("duration", strict=False)  # The time on a consent form is not the time to finish.
    return visits


def _ids(answers: Answers) -> pl.DataFrame:
    question = answers.lookup.questions[fold(answers.entry.question)]
    asks_for_prolific = "prolific" in f"{answers.entry.question} {question.wording}".lower()
    ids = answers.keys().select("attempt", "row", id=usable_ids(answers.table.labels(0), asks_for_prolific))
    differs = ids.select(pl.col("id") != pl.col("id").drop_nulls().first().over("attempt")).to_series()
    answers.table.refuse(
        differs, 0, "{} differs from the id earlier in the same visit. Check the codebook's roles."
    )
    return ids.drop("row")


def _checks(questions: list[Answers]) -> pl.DataFrame | None:
    """Each answer is a check of its own, so a trial that comes three times is three checks."""
    frames = [
        each.keys().select("attempt", name=pl.lit(each.entry.question), is_passed=each.verdicts())
        for each in questions
        if len(each.table)
    ]
    if not frames:
        return None
    count = pl.int_range(1, pl.len() + 1).over("attempt", "name")
    return pl.concat(frames).select("attempt", "is_passed", question=pl.format("{} #{}", "name", count))


def _demographics(questions: list[Answers]) -> pl.DataFrame | None:
    frames = []
    for each in questions:
        values = each.words()
        # People type anything into a box, and these answers are printed in reports.
        values = values.set(
            (values.str.contains(PERSONAL) | (values.str.len_chars() > 100)).fill_null(False), None
        )
        frames.append(
            each.keys().select("attempt", value=unify(values, [])).with_columns(field=pl.lit(each.entry.role))
        )
    return pl.concat(frames) if frames else None
