"""Finding each intervention's layers and range of strengths, on prompts that the study does not test."""

from collections.abc import Callable
from dataclasses import asdict, dataclass

import polars as pl
import tomlkit

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.scoring.checks import validity
from humaneval_steer.scoring.probe import load_encoder
from humaneval_steer.scoring.protocol import Passage
from humaneval_steer.settings import Settings
from humaneval_steer.steering.blocks import check_layers
from humaneval_steer.steering.vectors import StyleVector
from humaneval_steer.steps.calibrate.bench import Bench, Classify, Dose
from humaneval_steer.steps.calibrate.search import Search, layer_sets
from humaneval_steer.steps.generate.plan import chosen_styles, listed_prompts
from humaneval_steer.steps.score.scorers import style_scorer
from humaneval_steer.steps.shared.context import Context
from humaneval_steer.steps.shared.interventions import Treatment, treatments
from humaneval_steer.steps.vectors import choice_of, compute_vectors, stored_vectors, style_names

_FEWEST_PROMPTS = 6
# Only where the search starts, in units of `Bench.unit_strength`.
_FIRST_GUESS = 0.7


@dataclass(frozen=True)
class Calibration:
    settings: str
    """The lines to put in study.toml."""
    trials: pl.DataFrame
    """Each set of layers and strength that was tried, with its gain and its worst loss."""


@dataclass(frozen=True)
class _Candidate:
    treatment: Treatment
    layers: list[int] | str
    vectors: list[StyleVector]
    search: Search


def calibrate(context: Context, replace: bool) -> Calibration:
    settings = context.settings
    every = treatments(settings)
    steered = [each for each in every.values() if not each.instructions]
    if not steered:
        raise UserError("No intervention steers with vectors, so there is nothing to calibrate.")
    prompts = _held_out_prompts(context, settings)
    styles = chosen_styles(settings, lambda each: style_names(context, choice_of(settings, each)))
    classify, scored = _style_measure(context, settings, {s for each in steered for s in styles[each.name]})
    for each in steered:
        styles[each.name] = [style for style in styles[each.name] if style in scored]
        if not styles[each.name]:
            raise UserError(
                f"The classifier has no label for the styles{_of(each)}, so their gain can't be measured. "
                'Under [scoring], set classifier to "probe" or to an entailment model.'
            )
    scoring = settings.scoring
    encoder = load_encoder(context.models.place(scoring.encoder), scoring.dtype, settings.model.device)
    compute_vectors(context, replace)

    grid = settings.generation.model_copy(update={"max_new_tokens": settings.calibration.max_new_tokens})
    tried: list[_Candidate] = []
    chosen: dict[str | None, _Candidate] = {}
    for model in dict.fromkeys(each.model for each in steered):
        bench = Bench(context.models.language_model(model), encoder, classify, prompts, grid)
        if bench.unchecked:
            say(f"These measures did not pass their checks, and are not used: {', '.join(bench.unchecked)}.")
        own = [each for each in steered if each.model == model]
        candidates = [
            c for each in own for c in _candidates(context, settings, bench, each, styles[each.name])
        ]
        _follow(bench, candidates, Search.towards_ruin)
        best = {each.name: found for each in own if (found := _best(each, candidates))}
        _follow(bench, list(best.values()), Search.towards_nothing)
        tried, chosen = tried + candidates, chosen | best
        del bench  # Two large models may not fit at once.
    if not chosen:
        raise UserError("No strength gave a gain with intact text. Try another corpus, extraction or model.")
    trials = pl.DataFrame(
        {"intervention": each.treatment.name, "layers": _span(each.layers), **asdict(trial)}
        for each in tried
        for trial in each.search.trials
    )
    say(f"Tried {len(trials)} strengths on {len(prompts)} prompts. Put this in {context.study_file}:")
    return Calibration(_as_toml(settings, chosen), trials)


def _held_out_prompts(context: Context, settings: Settings) -> list[str]:
    """Strengths that were fitted to the tested prompts would flatter the study."""
    folder = context.study_file.parent
    tested = {prompt.casefold() for prompt in listed_prompts(settings.generation.prompts, folder)}
    listed = listed_prompts(settings.calibration.prompts, folder, "calibration_prompts.txt")
    prompts = [prompt for prompt in listed if prompt.casefold() not in tested]
    if len(prompts) < _FEWEST_PROMPTS:
        raise UserError(
            f"Calibration needs at least {_FEWEST_PROMPTS} prompts that the study does not test on, and has "
            f"{len(prompts)}. List others as prompts under [calibration]."
        )
    if n_shared := len(listed) - len(prompts):
        say(f"Leaving out the {n_shared} calibration prompts that the study tests on.")
    return prompts


def _style_measure(context: Context, settings: Settings, styles: set[str]) -> tuple[Classify, set[str]]:
    """The study's scorer of style, and the styles that it has a score for."""
    scorer = style_scorer(context, settings, sorted(styles))
    if not scorer:
        raise UserError(
            'Calibration needs a measure of style. Under [scoring], set classifier, as to "probe".'
        )
    sample = [Passage("A text.", {style: style for style in styles}, False)]
    ready = scorer.load(sample)
    if validity(ready.checks()) is False:
        say(f"{scorer.name} FAILED its check, so don't rely on the gains or on the choice of layers.")
    return ready.score, styles & ready.score(sample)[0].keys()


def _candidates(
    context: Context, settings: Settings, bench: Bench, treatment: Treatment, styles: list[str]
) -> list[_Candidate]:
    """The layers that the settings give, or else the sets to choose from."""
    stored, n_layers = stored_vectors(context, treatment.vector_set), bench.loaded.n_layers
    vectors = [stored[style] for style in styles]
    filled = {layer for layer in range(n_layers) if all(each.directions[layer].any() for each in vectors)}
    if "layers" in treatment.grid.model_fields_set:
        sets = [check_layers(treatment.grid.chosen_layers, n_layers)]
    else:  # An SAE's or an imported vector may lack layers, which makes some sets the same or empty.
        whole, *parts = layer_sets(n_layers)
        sets = [whole, *(part for part in parts if set() < filled & set(part) < filled)]
    found = []
    for layers in sets:
        for vector in vectors:
            vector.check_layers(layers)
        own = [vector.only(layers) for vector in vectors]
        search = Search(_FIRST_GUESS * bench.unit_strength(own), settings.decisions.damage_margin)
        found.append(_Candidate(treatment, "all" if len(layers) == n_layers else layers, own, search))
    return found


def _follow(bench: Bench, candidates: list[_Candidate], ask: Callable[[Search], float | None]) -> None:
    """Advance all searches together, a trial at a time, until each is done."""
    while due := [(each, strength) for each in candidates if (strength := ask(each.search))]:
        doses = [Dose(each.vectors, each.treatment.grid.positions, strength) for each, strength in due]
        for (each, _), trial in zip(due, bench.run(doses), strict=True):
            each.search.add(trial)
            verdict = f"ruined ({trial.measure})" if trial.loss > each.search.margin else "intact"
            say(
                f"Layers {_span(each.layers)}{_of(each.treatment)} at {trial.strength:.3g}: "
                f"gain {trial.gain:+.2f}, loss {trial.loss:.2f}, {verdict}."
            )


def _best(treatment: Treatment, candidates: list[_Candidate]) -> _Candidate | None:
    best = max((c for c in candidates if c.treatment is treatment), key=lambda c: c.search.best_gain)
    if best.search.best_gain <= 0:
        say(
            f"No strength{_of(treatment)} gave a gain with intact text, so its settings are left as they are."
        )
        return None
    if not best.search.ruined:
        say(
            f"No strength{_of(treatment)} ruined the text, so its range ends at the strongest that was tried."
        )
    return best


def _as_toml(settings: Settings, chosen: dict[str | None, _Candidate]) -> str:
    found = {
        name: {"layers": c.layers, "strengths": [0.0, *c.search.strengths(settings.calibration.n_strengths)]}
        for name, c in chosen.items()
    }
    listed = [
        each.model_dump(exclude_none=True) | found.get(each.name, {})
        for each in settings.generation.interventions
    ]
    return tomlkit.dumps({"interventions": listed} if listed else {"generation": found[None]})


def _span(layers: list[int] | str) -> str:
    if isinstance(layers, str):
        return layers
    is_run = len(layers) > 2 and layers[-1] - layers[0] == len(layers) - 1
    return f"{layers[0]} to {layers[-1]}" if is_run else ", ".join(map(str, layers))


def _of(treatment: Treatment) -> str:
    return f" of {treatment.name!r}" if treatment.name else ""
