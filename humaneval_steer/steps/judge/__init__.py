"""Steered triplet judgments."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.settings import Settings
from humaneval_steer.settings.generation import ModelSettings
from humaneval_steer.settings.judge import JudgedModel, Method
from humaneval_steer.steering.blocks import check_layers
from humaneval_steer.steering.models import LoadedModel
from humaneval_steer.steering.sae import check_fit, find_sae, load_sae, sae_digest, sae_folder
from humaneval_steer.steps.judge.plan import Condition, Plan, judged_models, make_plan
from humaneval_steer.steps.judge.stages import ModelJudge
from humaneval_steer.steps.judge.store import (
    JudgeStore,
    Origin,
    discard_outdated,
    is_finished,
    record_not_run,
)
from humaneval_steer.steps.shared.configs import Config
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.triplets.design import current_items, store_design
from humaneval_steer.steps.triplets.intent import require_intent
from humaneval_steer.warehouse import Reader, Step, Writer

Names = str | os.PathLike[str] | Sequence[str | os.PathLike[str]]


def judge(
    context: Context,
    models: Names | None,
    methods: str | Sequence[str] | None,
    saes: Names | None,
    replace: bool,
) -> None:
    require_intent(context)
    flags = _model_flags(_named(models), _named(saes))
    flags["judge.methods"] = [methods] if isinstance(methods, str) else methods or None
    with context.overriding(flags):
        judge_triplets(context, replace)


_NO_SAE = "The settings list no SAE for this model."


@dataclass(frozen=True)
class _Job:
    """One model's part of the plan."""

    label: str
    model: ModelSettings
    saes: list[str]
    requested: dict[Method, Config]
    conditions: list[Condition]

    def is_finished(self, reader: Reader, plan: Plan) -> bool:
        return all(is_finished(reader, plan, each, self.requested[each.method]) for each in self.conditions)


class _RollBack(Exception):
    """Ends a transaction that was only a rehearsal."""


def judge_triplets(context: Context, replace: bool) -> None:
    # Nothing is stored or discarded until a model has loaded, so that a mistyped name costs nothing.
    with suppress(_RollBack), context.transaction() as (writer, settings):
        models, plan = judged_models(settings), _store_plan(context, writer, settings)
        _allow(discard_outdated(writer, plan), replace)
        jobs = [_job(context, settings, plan, model) for model in models]
        jobs = [job for job in jobs if not job.is_finished(writer, plan)]
        raise _RollBack

    @contextmanager
    def settling() -> Iterator[tuple[Writer, list[str]]]:
        with context.transaction() as (writer, _):
            _store_plan(context, writer, settings)
            discarded = discard_outdated(writer, plan)
            yield writer, discarded
            _allow(discarded, replace)
        for problem in discarded:
            say(f"{problem}. They are discarded.")

    if not set(settings.judge.saes) <= {name for model in models for name in model.saes}:
        say(f"`saes` under [judge] is for {settings.model.name} alone. Give others theirs within `models`.")
    for job in jobs:
        judge = _load(context, plan, job)
        with settling() as (writer, discarded):
            discarded += judge.store.claim(writer)
        judge.run(job.conditions)
        say(
            f"{job.label} has judged {len(plan.test):,} triplets in each of {len(job.conditions)} conditions."
        )
        del judge  # Two large models may not fit at once.
    with settling() as (writer, _):
        for model in models:
            if "sae" in plan.settings.methods and not model.saes:
                record_not_run(writer, model.label, "sae", _NO_SAE)
    if not jobs:
        say("There are no judgments left to make.")


def _store_plan(context: Context, writer: Writer, settings: Settings) -> Plan:
    path = settings.triplets.items
    with writer.step(Step("items")) as step:
        items = current_items(writer, step, context.locate(path) if path else None, settings.triplets)
    with writer.step(Step("sample")):
        return make_plan(settings.judge, items, store_design(writer, items, settings.triplets))


def _allow(discarded: list[str], replace: bool) -> None:
    """Undo the transaction if it has discarded judgments unasked."""
    if discarded and not replace:
        raise UserError(
            f"{discarded[0]}. Discard them with `humaneval-steer judge --replace`, restore the settings, "
            "or start another warehouse with --db."
        )


def _job(context: Context, settings: Settings, plan: Plan, model: JudgedModel) -> _Job:
    methods = [method for method in dict.fromkeys(plan.settings.methods) if method != "sae" or model.saes]
    chosen = settings.model.model_copy(update={"name": model.name, "revision": model.revision})
    saes = [sae_folder(name) for name in model.saes if "sae" in methods]
    named = {"model": context.models.source(chosen.name, chosen.revision), "dtype": chosen.dtype}
    requested = _by_method(methods, named, saes=sorted(map(context.models.source, saes)))
    return _Job(model.label, chosen, saes, requested, plan.conditions(model.label, methods))


def _load(context: Context, plan: Plan, job: _Job) -> ModelJudge:
    methods, saes = list(job.requested), {name: find_sae(context.models.place(name)) for name in job.saes}
    loaded = context.models.language_model(job.model)
    is_swept = plan.settings.layers != "all" and {"task_vector", "diffmean"} & set(methods)
    layers = check_layers(map(int, plan.settings.layers) if is_swept else None, loaded.n_layers)
    _check_saes(saes, loaded)

    identity = _by_method(methods, _identity(loaded), saes=sorted(map(sae_digest, saes.values())))
    origins = {method: Origin(job.requested[method], identity[method]) for method in methods}
    details = loaded.describe() | {"label": job.label, "methods": methods, "saes": job.saes}
    store = JudgeStore(context.warehouse, plan, job.label, origins, details)
    return ModelJudge(loaded, plan, store, layers, list(saes.values()))


def _by_method(methods: list[Method], model: Config, saes: list[str]) -> dict[Method, Config]:
    return {method: model | {"saes": saes} if method == "sae" else model for method in methods}


def _identity(loaded: LoadedModel) -> Config:
    """What stays the same when a model is moved or copied, and changes when it is another."""
    template = str(loaded.tokenizer.chat_template).encode()
    return {
        "the model's fingerprint": loaded.fingerprint,
        "its chat template": hashlib.sha256(template).hexdigest()[:16],
        "dtype": loaded.describe()["dtype"],
    }


def _check_saes(folders: dict[str, Path], loaded: LoadedModel) -> None:
    seen: dict[int, str] = {}
    for name, folder in folders.items():
        sae = load_sae(folder)
        check_fit(sae, loaded, name)
        if seen.setdefault(sae.layer, name) != name:
            raise UserError(
                f"The SAEs {seen[sae.layer]!r} and {name!r} are both for layer {sae.layer}. List one."
            )


def _named(names: Names | None) -> list[str]:
    """Paths become absolute: an argument is relative to the working directory, a setting to its file."""
    listed = [names] if isinstance(names, str | os.PathLike) else names or []
    return [str(Path(name).absolute() if Path(name).exists() else name) for name in listed]


def _model_flags(models: list[str], saes: list[str]) -> dict[str, Any]:
    if not (models and saes):
        return {"judge.models": models or None, "judge.saes": saes or None}
    if len(models) > 1:
        raise UserError(
            "An SAE belongs to one model. Judge with one model at a time, or in study.toml list each with "
            'its own: models = [{ name = "...", saes = ["..."] }, ...]'
        )
    return {"judge.models": [{"name": models[0], "saes": saes}]}
