"""Simulated visits to the preference task, by people whose tastes differ a little."""

from datetime import datetime

import numpy as np
import polars as pl

from humaneval_steer.survey.preferences.instrument import PreferenceInstrument
from humaneval_steer.survey.simulation.visits import (
    Habit,
    Page,
    Rehearsal,
    Visit,
    about_pages,
    crowd,
    simulated_id,
)

# All in log-odds.
_GAIN = 2.0  # on a style's own scale, at the highest strength
_DAMAGE = 1.0  # on the scales that are no style's, at the highest strength
_SPREAD = 1.5  # from the worst system to the best
_TEXT_SD, _TASTE_SD = 0.6, 0.3
_TIE = 0.4  # the largest lead that feels like a tie

Worth = dict[tuple[str, str], float]
"""By stimulus and scale."""
_SECONDS = 25.0, 1.0  # On a page: as usual, and in a rush.


def rehearse(
    instrument: PreferenceInstrument, stimuli: pl.DataFrame, raters_per_arm: int, seed: int
) -> Rehearsal:
    """Careful people for every arm, and besides them some who guess, rush or leave.

    `stimuli` has `stimulus`, `condition` and the factors.
    """
    rng, n_arms = np.random.default_rng(seed), instrument.n_arms
    worth = _worth(stimuli, [ask.scale for ask in instrument.asks], rng)
    conditions = dict(stimuli["stimulus", "condition"].rows())

    def visit(habit: Habit, number: int, start: datetime) -> Visit:
        turn, arm = divmod(number, n_arms)
        sex = ("Male", "Female")[(turn + arm) % 2]
        return _visit(instrument, arm + 1, worth, conditions, habit, sex, start, rng)

    return crowd(visit, raters_per_arm * n_arms, _SECONDS, rng)


def _worth(stimuli: pl.DataFrame, scales: list[str], rng: np.random.Generator) -> Worth:
    """Steering raises its own style and lowers quality. Systems get better in the order of their names."""
    styles = set(stimuli.get_column("style", default=pl.Series([])))
    has_doses = "strength" in stimuli.columns and stimuli["strength"].dtype.is_numeric()
    dose = (
        (pl.col("strength") / pl.col("strength").abs().max()).fill_nan(0).fill_null(0)
        if has_doses
        else pl.lit(1)
    )
    place = pl.col("condition").rank("dense") - 1
    found: Worth = {}
    for scale in scales:
        if scale in styles:
            mean = _GAIN * dose * pl.col("style").eq_missing(scale)
        else:
            mean = -_DAMAGE * dose**2 if has_doses else _SPREAD * place / place.max()
        values = stimuli.select(mean).to_series() + rng.normal(0, _TEXT_SD, len(stimuli))
        found |= {(name, scale): value for name, value in zip(stimuli["stimulus"], values, strict=True)}
    return found


def _visit(
    instrument: PreferenceInstrument,
    arm: int,
    worth: Worth,
    conditions: dict[str, str],
    habit: Habit,
    sex: str,
    start: datetime,
    rng: np.random.Generator,
) -> Visit:
    has_left, age, codes = habit.status == "RETURNED", int(rng.integers(18, 70)), instrument.question_codes
    taste = {condition: rng.normal(0, _TASTE_SD) for condition in dict.fromkeys(conditions.values())}

    def answer(stimuli: tuple[str | None, str | None], scale: str) -> str:
        if habit.guesses:
            return instrument.outcomes[rng.integers(len(instrument.outcomes))]
        one, other = (
            np.inf if each is None else worth[each, scale] + taste[conditions[each]] for each in stimuli
        )
        lead = one - other + rng.logistic()
        return "tie" if instrument.has_ties and abs(lead) < _TIE else "first" if lead > 0 else "second"

    screens = list(instrument.screens(arm).items())
    pages = [
        Page(
            code,
            round(rng.lognormal(np.log(habit.seconds), 0.3), 3),
            {codes[scale]: answer(screen.stimuli, scale) for scale in screen.scales},
        )
        for code, screen in (screens[i] for i in rng.permutation(len(screens)))
    ]
    about = about_pages(instrument.protocol, sex, age, habit.seconds, rng)
    opening = (Page("consent", habit.seconds, "Y"), Page("briefing", habit.seconds, None))
    return Visit(
        participant_id=simulated_id(rng),
        session_id=simulated_id(rng),
        status=habit.status,
        sex=sex,
        age=age,
        arm=arm,
        started_at=start,
        pages=(*opening, *(pages[: len(pages) // 3] if has_left else [*pages, *about])),
        outcome=None if has_left else "completed",
    )
