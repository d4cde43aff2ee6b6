"""An LLM judge: ask what it has not answered yet, then read scores, checks and votes from its answers."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.ingest.preferences.votes import store_votes
from humaneval_steer.progress import Advance, progress, say
from humaneval_steer.scoring.checks import Check
from humaneval_steer.scoring.llm.local import ask_local
from humaneval_steer.scoring.llm.questions import Answer, Question, read_choice, read_rating
from humaneval_steer.scoring.llm.server import Server, read_key
from humaneval_steer.scoring.protocol import Passage
from humaneval_steer.scoring.spoiling import check_measure, intact_sample, spoiled
from humaneval_steer.settings import Settings
from humaneval_steer.settings.generation import ModelSettings
from humaneval_steer.settings.llm import LlmJudge
from humaneval_steer.steps.score.questions import Pair, Rubric, pairs_of, rubrics_of
from humaneval_steer.steps.score.store import ABOUT_SCORERS, check_name, register, store_scores, verdict
from humaneval_steer.steps.shared.configs import details_of
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.shared.saving import save_as_they_come
from humaneval_steer.warehouse import Step

_MOST_FAILED = 0.1

Answers = dict[Question, Answer]


def check_judges(context: Context, settings: Settings) -> None:
    """Stop at a key that is missing, unless the judge has answered before and may need none."""
    answered = context.query("select scorer from llm_answers") if context.warehouse.path.exists() else None
    for judge in settings.scoring.llm:
        if _is_stated(context) and (answered is None or judge.name not in answered["scorer"]):
            read_key(judge.api_key_env)


def drop_former_judges(context: Context, settings: Settings) -> None:
    """A judge that left the settings must not go on gating recommendations. Its answers stay cached."""
    stored = context.query("select scorer from scorers where kind = 'llm'")["scorer"]
    for name in (
        sorted(set(stored) - {judge.name for judge in settings.scoring.llm}) if _is_stated(context) else []
    ):
        with context.write(Step("score", details={"dropped": name})) as writer:
            writer.delete("stored_votes", "source = ?", [name])
            for table in ("stored_scores", *ABOUT_SCORERS):
                writer.delete(table, "scorer = ?", [name])
        say(f"The judge {name} is no longer in the settings, so its scores and votes were taken out.")


def run_judge(context: Context, settings: Settings, judge: LlmJudge, passages: Sequence[Passage]) -> None:
    """`passages` has one for each stimulus."""
    rubrics, sample = rubrics_of(judge, passages), intact_sample(passages)
    own_only = settings.scoring.own_style_only
    ratings = [
        (passage, rubric)
        for rubric in rubrics
        for passage in passages
        if not (own_only and rubric.style) or rubric.style in passage.styles.values()
    ]
    with context.warehouse.read() as reader:
        check_name(reader, judge.name)
        pairs, stored = (
            pairs_of(judge, passages, reader),
            details_of(reader, "scorers", "scorer = ?", judge.name),
        )
        shown = reader.rows("select stimulus, step from stored_texts order by all")
        query = "select question, answer, model, is_cut_off from llm_answers where scorer = ?"
        known = {key: Answer(*rest) for key, *rest in reader.rows(query, [judge.name])}
    questions = [rubric.question(passage) for passage, rubric in ratings]
    for rubric in (rubric for rubric in rubrics if rubric.tests):
        copies = [copy for test in rubric.tests for copy in spoiled(sample, test)]
        questions += map(rubric.question, [*sample, *copies])
    questions += [question for pair in pairs for question in (pair.forwards, pair.backwards)]

    config = _config(context, settings, judge)
    keys = {question: _digest(config, question.message) for question in questions}
    answers = {question: known[key] for question, key in keys.items() if key in known}
    if len(answers) < len(keys):
        if judge.base_url and not _is_stated(context):
            # A warehouse from someone else must not decide where texts and keys are sent.
            say(f"The judge {judge.name} is only in the stored settings, so it is not called.")
            return
        _ask(context, settings, judge, keys, answers)

    lower = [rubric.scale for rubric in rubrics if rubric.scale in settings.design.lower_is_better]
    basis = _digest(
        [keys[q] for q in questions if q in answers],
        shown,
        list(judge.rubrics),
        list(judge.pairs),
        lower,
        len(sample),
    )
    if stored.get("answers") == basis:
        say(f"The scores of {judge.name} are up to date.")
        return

    def score(rubric: Rubric, passage: Passage) -> float | None:
        answer = answers.get(rubric.question(passage))
        value = read_rating(answer, rubric.bounds) if answer else None
        return sum(rubric.bounds) - value if rubric.is_reversed and value is not None else value

    scores = [(p, {r.scale: value}) for p, r in ratings if (value := score(r, p)) is not None]
    votes = [vote for pair in pairs for vote in _votes(pair, answers)]
    checks = list(_checks(rubrics, sample, score, lower))
    missing = _missing({"ratings": (len(scores), len(ratings)), "pairs": (len(votes) // 2, len(pairs))})
    models = sorted({answer.model for answer in answers.values()})
    details = config | {"served": models, "range": judge.range, "answers": basis, "pairs": judge.pairs}
    details["rubrics"] = {rubric.scale: rubric.wording for rubric in rubrics}
    description = _description(judge, config["model"], rubrics) + missing
    with context.write(Step("score", details=details)) as writer:
        writer.delete("stored_scores", "scorer = ?", [judge.name])
        writer.delete("stored_votes", "source = ?", [judge.name])
        register(writer, judge.name, "llm", config["model"], description, checks)
        store_scores(writer, judge.name, scores, own_style_only=False)
        current = set(writer.rows("select stimulus, text from stored_texts"))
        if kept := [vote for texts, vote in votes if texts <= current]:
            store_votes(writer, pl.DataFrame(kept).with_columns(source=pl.lit(judge.name)))
    for check in checks:
        say(verdict(judge.name, check))
    say(f"Stored {len(scores):,} scores and {len(votes):,} votes of {judge.name}.{missing}")
    if len(set(models) - {config["model"]}) > 1:
        say(f"Its answers come from several models: {', '.join(models)}. Rename the judge to start again.")


def _is_stated(context: Context) -> bool:
    return "scoring.llm" in context.resolve(None).changes


def _digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def _local_model(settings: Settings, judge: LlmJudge) -> ModelSettings:
    return settings.model.model_copy(update={"name": judge.model, "revision": "main"} if judge.model else {})


def _config(context: Context, settings: Settings, judge: LlmJudge) -> dict[str, Any]:
    """What decides an answer besides its question. The address does not, since a server may move."""
    if judge.base_url:
        return {"model": judge.model, "options": judge.options}
    model = _local_model(settings, judge)
    return {
        "model": model.name,
        "source": context.models.source(model.name, model.revision),
        "dtype": model.dtype,
    }


def _ask(
    context: Context, settings: Settings, judge: LlmJudge, keys: dict[Question, str], answers: Answers
) -> None:
    """Add the answers that are lacking, saving them as they come."""
    waiting, server = [question for question in keys if question not in answers], None
    if judge.base_url:
        limits = (judge.concurrency, judge.timeout, judge.retries)
        server = Server(judge.base_url, judge.model, read_key(judge.api_key_env), judge.options, *limits)
    where = f"{judge.model} at {judge.base_url}" if server else "a local model"
    earlier = f" {len(answers):,} answers are stored already." * bool(answers)
    say(f"The judge {judge.name} will make {len(waiting):,} calls to {where}.{earlier}")
    if server:
        coming = server.ask(waiting)
    else:
        coming = ask_local(context.models.language_model(_local_model(settings, judge)), waiting)

    def batches(advance: Advance) -> Iterator[Iterable[tuple[Question, Answer]]]:
        for batch in coming:
            answers.update(batch)
            yield batch.items()
            advance(len(batch))

    def save(rows: list[tuple[Question, Answer]]) -> None:
        columns = ["scorer", "question", "answer", "model", "is_cut_off"]
        frame = [(judge.name, keys[question], a.text, a.model, a.is_cut_off) for question, a in rows]
        with context.write(Step("score", details={"scorer": judge.name})) as writer:
            writer.upsert("llm_answers", pl.DataFrame(frame, schema=columns, orient="row"))

    with progress(f"Asking {judge.name}", len(waiting), "calls") as advance:
        save_as_they_come(batches(advance), save)
    if server and (n_lacking := len(keys) - len(answers)):
        problem = (
            f"{n_lacking:,} of the {len(keys):,} calls of {judge.name} are unanswered. The last failure was: "
            f"{server.problem}\nThe other answers are saved, and `humaneval-steer score` asks for the rest."
        )
        if n_lacking > _MOST_FAILED * len(keys):
            raise UserError(f"{problem} Check base_url, model, api_key_env and options in [[scoring.llm]].")
        say(problem)


def _votes(pair: Pair, answers: Answers) -> list[tuple[set[tuple[str, str]], dict[str, Any]]]:
    """Each with the texts it is about. One order alone would carry the judge's bias for a position."""
    outcomes = [read_choice(answers[q]) if q in answers else None for q in (pair.forwards, pair.backwards)]
    sides = [(next(iter(passage.styles)), passage.text) for passage in (pair.first, pair.second)]
    return [
        (
            set(sides),
            {
                "scale": pair.scale,
                "first_stimulus": first,
                "second_stimulus": second,
                "first_length": len(first_text),
                "second_length": len(second_text),
                "outcome": outcome,
            },
        )
        for ((first, first_text), (second, second_text)), outcome in zip(
            (sides, sides[::-1]), outcomes, strict=True
        )
        if all(outcomes)
    ]


def _checks(
    rubrics: list[Rubric],
    sample: list[Passage],
    score: Callable[[Rubric, Passage], float | None],
    lower_is_better: list[str],
) -> Iterator[Check]:
    for rubric in rubrics:

        def measure(batch: Sequence[Passage], rubric: Rubric = rubric) -> list[float | None]:
            return [score(rubric, passage) for passage in batch]

        sign = -1 if rubric.scale in lower_is_better else 1
        for check in check_measure(measure, sample, rubric.tests, sign):
            yield replace(check, test=f"{check.test} ({rubric.scale})")


def _missing(counts: dict[str, tuple[int, int]]) -> str:
    gaps = [f"{n_all - n:,} of {n_all:,} {what}" for what, (n, n_all) in counts.items() if n < n_all]
    return f" Refused, unreadable or failed answers left {' and '.join(gaps)} missing." * bool(gaps)


def _description(judge: LlmJudge, model: str, rubrics: list[Rubric]) -> str:
    sentences = [f"The LLM judge {judge.name} ({model}) saw each text with its prompt."]
    if rubrics:
        how = "" if judge.base_url else ", as the expectation over those answers"
        asked = " ".join(
            f"For {r.scale}{', with the answer reversed' * r.is_reversed}: “{r.wording}”" for r in rubrics
        )
        sentences.append(f"It rated from {judge.range[0]} to {judge.range[1]}{how}. {asked}")
    if judge.pairs:
        asked = " ".join(f"For {scale}: “{wording}”" for scale, wording in judge.pairs.items())
        sentences.append(f"It compared pairs in both orders. {asked}")
    return " ".join(sentences)
