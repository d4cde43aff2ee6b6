"""The preference survey, from the warehouse's texts and the settings."""

from dataclasses import replace

import numpy as np
import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.progress import say
from humaneval_steer.settings import Settings
from humaneval_steer.stats.grid import grid_of
from humaneval_steer.steps.shared.context import Context, SurveyTask, has_rows
from humaneval_steer.steps.shared.surveys import (
    design_protocol,
    lack_wording,
    refuse_unknown_names,
    require_texts,
)
from humaneval_steer.survey.preferences.instrument import Ask, PreferenceInstrument, Screen
from humaneval_steer.survey.preferences.pairing import (
    Match,
    Prompt,
    choose_pairs,
    deal,
    round_robin,
    with_sides,
)
from humaneval_steer.survey.ratings.scales import COMPREHENSIBILITY
from humaneval_steer.survey.simulation.preferences import rehearse
from humaneval_steer.survey.wording import fill
from humaneval_steer.warehouse import Reader

MAX_RATERS = 10_000
OVERALL = "preference"

_RULES = ("screening_share", "speed_share", "straight_line_share", "skip")
_STIMULI = """
    select stimuli.*, condition
    from stimuli join stored_stimuli using (stimulus) join condition_labels using (condition_id)
    order by stimulus
"""


def find_matches(reader: Reader, settings: Settings, stimuli: pl.DataFrame) -> list[Match]:
    """The conditions that are to meet: each with its baseline if the study has one, or else all."""
    conditions = stimuli.unique("condition", keep="first").sort("condition")
    names = conditions["condition"].to_list()
    if settings.survey.pairs == "all" or len(names) < 2:
        return round_robin(names)
    declared = dict(reader.rows("select factor, baseline from factors order by position"))
    baselines = {factor: level for factor, level in declared.items() if level is not None}
    grid = grid_of(conditions.select(list(declared)), baselines)
    matches = [
        (names[code], names[other])
        for code in np.flatnonzero(~grid.is_unsteered)
        for other in np.flatnonzero(grid.reference_for(grid.levels[code]))
    ]
    if not matches and settings.survey.pairs == "baseline":
        raise UserError(
            'The study has no baseline. Name one in [design], or set `pairs = "all"` in [survey].'
        )
    return matches or round_robin(names)


def surveyed_stimuli(reader: Reader, settings: Settings) -> pl.DataFrame:
    stimuli = reader.query(_STIMULI)
    return stimuli if settings.survey.controls else stimuli.remove("is_control")


def _design(context: Context) -> PreferenceInstrument:
    settings = context.settings
    survey, rng = settings.survey, np.random.default_rng(settings.survey.seed)
    with context.warehouse.read() as reader:
        if has_rows(reader, "stored_ratings"):
            raise UserError(
                "The warehouse holds people's ratings, so it can't take their votes. Ingest the texts into "
                "another with --db, and export the survey from there."
            )
        stimuli = surveyed_stimuli(reader, settings)
        require_texts(stimuli, "compare")
        matches = find_matches(reader, settings, stimuli)
        voted = [scale for (scale,) in reader.rows("select distinct scale from stored_votes order by 1")]
    texts: dict[str, dict[Prompt, list[str]]] = {name: {} for name in stimuli["condition"].unique().sort()}
    distinct = stimuli.unique(["condition", "prompt", "text"], keep="first", maintain_order=True)
    for condition, prompt, stimulus in distinct["condition", "prompt", "stimulus"].rows():
        texts[condition].setdefault(prompt, []).append(stimulus)
    pairs = choose_pairs(texts, matches, survey.max_pairs, rng)
    if left_out := sorted(texts.keys() - {name for pair in pairs for name in pair.match}):
        if not pairs:
            raise UserError(
                "No two conditions have a text for the same prompt, so there is nothing to compare."
            )
        say(f"These have no opponent on any of their prompts, and are left out: {'; '.join(left_out)}.")
    if len(pairs) == survey.max_pairs:
        say(f"The survey stops at {len(pairs):,} pairs. `max_pairs` in [survey] allows more.")

    style_of = _steered_styles(stimuli)
    scales = _scales(settings, sorted(set(style_of.values())), voted)
    protocol = design_protocol(context, settings, sorted(stimuli["text"]), "consent.txt")
    wording, show_prompt = (
        dict(stimuli["stimulus", "text"].rows()),
        _shows_prompt(survey.show_prompt, stimuli["prompt"]),
    )
    blocks = []
    dealt = deal(pairs, survey.pairs_per_rater, rng)
    n_catches = survey.catch_pairs_for(max(map(len, dealt)))
    for block in with_sides(dealt, rng):
        screens = []
        for pair, is_swapped in block:
            others = {*style_of.values()} - {style_of.get(name) for name in pair.match}
            asked = tuple(scale for scale in scales if scale not in others) or tuple(scales)
            shown = wording[pair.stimuli[0]], wording[pair.stimuli[1]]
            screen = Screen(pair.prompt if show_prompt else None, pair.stimuli, shown, asked)
            screens.append(screen.swapped() if is_swapped else screen)
        catches = [_catch(screens[n % len(screens)], n, protocol.words) for n in range(n_catches)]
        blocks.append((*screens, *catches))
    asks = tuple(_ask(scale, settings, protocol.words) for scale in scales)
    is_mirrored = survey.raters_per_prompt % 2 == 0
    return PreferenceInstrument(protocol, asks, tuple(blocks), is_mirrored, survey.ties, survey.instructions)


def _steered_styles(stimuli: pl.DataFrame) -> dict[str, str]:
    """By condition."""
    if "style" not in stimuli.columns:
        return {}
    steered = stimuli.remove(pl.col("condition").str.contains(r"(^|, )(unsteered|none)(,|$)")).drop_nulls(
        "style"
    )
    return dict(steered["condition", "style"].rows())


def _scales(settings: Settings, styles: list[str], voted: list[str]) -> list[str]:
    is_chosen = "quality_scales" in settings.design.model_fields_set
    quality = settings.design.quality_scales if is_chosen else [COMPREHENSIBILITY]
    names = list(
        dict.fromkeys(settings.survey.scales or voted or ([*styles, *quality] if styles else [OVERALL]))
    )
    refuse_unknown_names(settings, names, "scales")
    return names


def _ask(scale: str, settings: Settings, words: dict[str, str]) -> Ask:
    """A vote goes to the text with more of the scale, so that `lower_is_better` means what it says."""
    label = settings.survey.labels.get(scale, scale.replace("_", " "))
    question = words["pair_question"] if label == OVERALL else fill(words["pair_scale_question"], scale=label)
    return Ask(
        scale, label if label.endswith(("?", "？", "؟")) else question, settings.survey.help.get(scale, "")
    )


def _shows_prompt(asked: bool | str, prompts: pl.Series) -> bool:
    are_ids = lack_wording(prompts)
    if are_ids and asked is True:
        raise UserError(
            "The survey is to show each pair's prompt, but the prompts are ids or missing. Ingest the texts "
            "with the prompts' wording in the column `prompt`, or set `show_prompt = false` in [survey]."
        )
    return bool(asked) and not are_ids


def _catch(model: Screen, number: int, words: dict[str, str]) -> Screen:
    """A real text beside one that asks to be chosen, which suits any question."""
    catch = replace(model, stimuli=(None, model.stimuli[1]), texts=(words["pair_catch"], model.texts[1]))
    return catch.swapped() if number % 2 else catch


def _stimuli(context: Context, _: str) -> pl.DataFrame:
    with context.warehouse.read() as reader:
        return reader.query(_STIMULI)


TASK = SurveyTask(
    instrument=PreferenceInstrument,
    design=_design,
    plan=lambda settings: {f"exclusions.{rule}": getattr(settings.exclusions, rule) for rule in _RULES},
    cells=lambda reader, _: reader.table("survey_cells"),
    counts_raters=True,
    material=_stimuli,
    rehearse=rehearse,
    most_raters=lambda instrument: max(MAX_RATERS // instrument.n_arms, 1),
)
