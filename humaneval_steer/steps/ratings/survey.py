"""The rating survey, from the warehouse's texts and the settings."""

import math
from dataclasses import replace
from pathlib import Path

import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.ingest.platforms.own_survey import range_clash
from humaneval_steer.ingest.table.files import read_table
from humaneval_steer.progress import say
from humaneval_steer.settings import Settings
from humaneval_steer.spreadsheet import safe_csv
from humaneval_steer.steps.shared.context import Context, SurveyTask
from humaneval_steer.steps.shared.stored_settings import declared_ranges
from humaneval_steer.steps.shared.surveys import (
    design_protocol,
    lack_wording,
    refuse_unknown_names,
    require_texts,
    write_files,
)
from humaneval_steer.survey.ratings.blocks import count_deals
from humaneval_steer.survey.ratings.instrument import RatingInstrument, assign_arms
from humaneval_steer.survey.ratings.scales import COMPREHENSIBILITY, Scale
from humaneval_steer.survey.ratings.screening import Passage, Screening, emotion_passages
from humaneval_steer.survey.simulation.ratings.visits import rehearse
from humaneval_steer.warehouse import Reader

MAX_RATERS = 20_000

_LIKERT_RANGE, _MOST_BUTTONS = (1.0, 7.0), 11
_FLAGS = {"is_cut_off": "cut off", "is_empty": "empty", "is_looping": "looping"}


def _design(context: Context) -> RatingInstrument:
    settings = context.settings
    survey = settings.survey
    with context.warehouse.read() as reader:
        if reader.value("select exists (from stored_votes where source = 'human')"):
            raise UserError(
                "The warehouse holds people's votes, so it can't take their ratings. Ingest the texts into "
                "another with --db, and export the survey from there."
            )
        stimuli = _stimuli(reader, survey.controls)
        factors = [factor.name for factor in reader.factors()]
        styles = sorted(stimuli["style"].drop_nulls().cast(pl.String).unique()) if "style" in stimuli else []
        scales = _scales(reader, settings, styles)
    if survey.texts_per_rater and settings.design.complete is True:
        raise UserError(
            "With `texts_per_rater`, nobody is meant to rate everything. "
            "Remove `complete = true` from [design]."
        )
    show_prompt = _shows_prompt(survey.show_prompt, stimuli["prompt"], scales)
    size, n_deals = survey.texts_per_rater or None, count_deals(survey.raters_per_prompt)
    arms = assign_arms(stimuli, factors, survey.seed, size, n_deals, show_prompt)
    passages = screening_passages(context, survey.screening, [scale.name for scale in scales])
    if survey.screening is True and not passages:
        say(
            "No screening: the shipped passages need scales for two or more emotions. "
            "`screening` in [survey] takes your own."
        )
    competing = {*styles, *(passage.expected for passage in passages)}
    rules = settings.exclusions
    share = 0 if "failed_screening" in rules.skip else rules.screening_share
    if survey.attention_checks and rules.max_failed_checks is False:
        say("The attention checks exclude nobody unless max_failed_checks is set in [exclusions].")
    return RatingInstrument(
        design_protocol(context, settings, sorted(stimuli["text"]), "consent.txt"),
        tuple(replace(scale, is_style=scale.name in competing) for scale in scales),
        arms,
        Screening(
            passages,
            min_right=math.ceil(round(share * len(passages), 9)),
            tolerance=rules.screening_tolerance,
            is_literal=rules.screening_literal,
        ),
        survey.attention_checks,
        survey.instructions,
        survey.shuffle_scales,
        sum(map(len, arms)) // len(stimuli) if size else 0,
    )


def _stimuli(reader: Reader, with_controls: bool) -> pl.DataFrame:
    stimuli = reader.table("stimuli")
    if not with_controls and (n_controls := stimuli["is_control"].sum()):
        say(f"{n_controls:,} control texts are left out. `controls = true` in [survey] has them rated too.")
        stimuli = stimuli.filter(~pl.col("is_control"))
    require_texts(stimuli, "rate")
    return stimuli


def _shows_prompt(asked: bool | str, prompts: pl.Series, scales: list[Scale]) -> bool:
    if not asked or (asked == "auto" and not any("relevan" in scale.name for scale in scales)):
        return False
    if lack_wording(prompts):
        found = f"ids such as {prompts.min()!r}" if prompts.count() else "missing"
        raise UserError(
            f"The survey is to show each text's prompt, but the prompts are {found}. Ingest the texts with "
            "the prompts' wording in the column `prompt`, or set `show_prompt = false` in [survey]."
        )
    return True


def _scales(reader: Reader, settings: Settings, styles: list[str]) -> list[Scale]:
    survey = settings.survey
    rated = {
        scale: (low, high) for scale, low, high in reader.rows("select scale, minimum, maximum from scales")
    }
    # By default several names count as quality, but people are asked about just the one.
    is_chosen = "quality_scales" in settings.design.model_fields_set
    usual = (
        [*styles, *(settings.design.quality_scales if is_chosen else [COMPREHENSIBILITY])] if styles else []
    )
    names = list(dict.fromkeys(survey.scales or rated or usual))
    if not names:
        raise UserError(
            'The texts have no styles to rate. Name the scales in [survey], as in scales = ["fluency"], '
            "or with `serve --scales fluency`."
        )
    refuse_unknown_names(settings, names, "scales")
    scales = []
    for name in names:
        is_likert = survey.likert if isinstance(survey.likert, bool) else name in survey.likert
        usual_range = _LIKERT_RANGE if is_likert else (Scale.minimum, Scale.maximum)
        low, high = declared_ranges(settings).of(name) or rated.get(name) or usual_range
        if is_likert and (low % 1 or high % 1 or high - low >= _MOST_BUTTONS):
            raise UserError(
                f"Likert buttons are up to {_MOST_BUTTONS} whole numbers, but {name} runs from {low:g} to "
                f"{high:g}. Change its range in [scales], or leave it out of `likert` in [survey]."
            )
        scale = Scale(
            name,
            low,
            high,
            1.0 if is_likert else survey.step,
            wording=survey.labels.get(name),
            is_likert=is_likert,
            ends=survey.ends.get(name, Scale.ends) if isinstance(survey.ends, dict) else survey.ends,
            help=survey.help.get(name, ""),
        )
        if round(scale.span / scale.step, 6) % 1:
            raise UserError(
                f"Steps of {scale.step:g} don't lead from {scale.minimum:g} to {scale.maximum:g}, the range "
                f"of {name}. Change `step` in [survey], or `range` in [scales]."
            )
        scales.append(scale)
    if len({scale.label.casefold() for scale in scales}) < len(scales):
        raise UserError("Two sliders would have the same label. Tell them apart with `labels` in [survey].")
    return scales


def screening_passages(context: Context, source: bool | str, scales: list[str]) -> tuple[Passage, ...]:
    if not source:
        return ()
    if source is True:
        passages = tuple(passage for passage in emotion_passages() if passage.expected in scales)
        return passages if len(passages) > 1 else ()
    table = read_table(context.locate(source))
    answer, wording = table.require("expected"), table.require("text", "passage")
    expected, texts = table.labels(answer).str.to_lowercase(), table.raw(wording)
    table.refuse(texts.is_null(), wording, "it is empty. Write the passage, or delete the row.")
    is_scale = expected.is_in(scales).fill_null(False)
    table.refuse(
        ~is_scale, answer, f"{{}} is not one of the survey's scales. Write one of {', '.join(scales)}."
    )
    column = table.find("prompt")
    prompts = [None] * len(texts) if column is None else table.raw(column)
    return tuple(map(Passage, expected, texts, prompts))


def _plan(settings: Settings) -> dict[str, object]:
    rules = {f"exclusions.{key}": value for key, value in settings.exclusions.model_dump(mode="json").items()}
    return rules | {
        "design.complete": settings.design.complete,
        "design.imputation": settings.design.imputation,
    }


def _review(reader: Reader, survey: str, folder: Path) -> None:
    if clash := range_clash(reader, survey):
        raise UserError(f"The scale {clash} Restore its range in [scales], or give it another name.")
    flagged = reader.query(
        f"""
        select stimuli.* exclude (is_control, text), {", ".join(_FLAGS)}, text
        from stimuli join text_flags using (stimulus)
        where stimulus in (select stimulus from survey_slots where survey = ?) and ({" or ".join(_FLAGS)})
        order by prompt, stimulus
        """,
        [survey],
    )
    path = folder / "flagged_texts.csv"
    write_files({path: safe_csv(flagged).encode()})
    counts = ", ".join(f"{flagged[flag].sum():,} {words}" for flag, words in _FLAGS.items())
    advice = f" They are in the survey as they are: read {path} before you recruit."
    say(f"Flagged texts: {counts}.{advice if len(flagged) else ''}")


def _shown_stimuli(context: Context, survey: str) -> pl.DataFrame:
    with context.warehouse.read() as reader:
        return reader.query(
            "select stimuli.* replace (survey_slots.text as text) "
            "from stimuli join survey_slots using (stimulus) where survey = ?",
            [survey],
        )


TASK = SurveyTask(
    instrument=RatingInstrument,
    design=_design,
    plan=_plan,
    cells=lambda reader, _: reader.table("survey_cells"),
    counts_raters=True,
    material=_shown_stimuli,
    rehearse=rehearse,
    most_raters=lambda instrument: MAX_RATERS // instrument.n_arms,
    review=_review,
)
