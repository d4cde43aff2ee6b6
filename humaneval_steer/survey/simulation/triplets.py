"""Simulated visits to the triplet task, by people who mostly go by the dimension that they were asked for."""

from datetime import datetime

import numpy as np
import polars as pl

from humaneval_steer.survey.protocol import Protocol
from humaneval_steer.survey.simulation.visits import (
    Habit,
    Page,
    Rehearsal,
    Visit,
    about_pages,
    crowd,
    simulated_id,
)
from humaneval_steer.survey.triplets.instrument import TripletInstrument

_LEAK = 0.3  # The weight of the other dimension, which the paper finds that people can't ignore.
_NOISE = 0.25
_SECONDS = 2.5, 0.25  # On a page: as usual, and in a rush.


def rehearse(instrument: TripletInstrument, items: pl.DataFrame, raters_per_arm: int, seed: int) -> Rehearsal:
    """Careful people for every arm, and besides them some who guess, rush or leave."""
    rng = np.random.default_rng(seed)
    arms = _with_evidence(instrument.task.trials(), items).partition_by("arm")

    def visit(habit: Habit, number: int, start: datetime) -> Visit:
        return _visit(arms[number % len(arms)], instrument.protocol, habit, start, rng)

    return crowd(visit, raters_per_arm * len(arms), _SECONDS, rng)


def _with_evidence(trials: pl.DataFrame, items: pl.DataFrame) -> pl.DataFrame:
    """Add how much more like the anchor the first option feels than the second."""

    def distance(values: pl.Series, option: str) -> pl.Expr:
        levels = values.rank("dense").cast(pl.Float64)
        anchor, other = (
            pl.col(role).replace_strict(items["item"], levels, default=None) for role in ("anchor", option)
        )
        gap = (anchor - other).abs()
        return (2 * gap / levels.max() if values.dtype.is_numeric() else gap.sign()).fill_null(1)

    evidence = pl.sum_horizontal(
        pl.when(dimension=values.name).then(1).otherwise(_LEAK)
        * (distance(values, "second") - distance(values, "first"))
        for values in items.drop("item")
    )
    is_same = (pl.col("anchor") == pl.col("first")).cast(int) - (pl.col("anchor") == pl.col("second"))
    return trials.with_columns(evidence=evidence + 10 * is_same)


def _visit(
    trials: pl.DataFrame, protocol: Protocol, habit: Habit, start: datetime, rng: np.random.Generator
) -> Visit:
    has_left, arm = habit.status == "RETURNED", trials["arm"][0]
    sex, age = ("Female", "Male")[rng.integers(2)], int(rng.integers(18, 70))
    about = about_pages(protocol, sex, age, 25.0, rng)
    trials = trials[rng.permutation(len(trials))[: len(trials) // 3 if has_left else None]]
    evidence = 0 if habit.guesses else trials["evidence"].to_numpy()
    places = (rng.normal(evidence, _NOISE, len(trials)) < 0).astype(int)
    seconds = rng.lognormal(np.log(habit.seconds), 0.3, len(trials)).round(3)
    pages = map(Page, trials["code"], seconds.tolist(), places.tolist())
    return Visit(
        participant_id=simulated_id(rng),
        session_id=simulated_id(rng),
        status=habit.status,
        sex=sex,
        age=age,
        arm=arm,
        started_at=start,
        pages=(Page("consent", 30.0, "Y"), *about, Page("instructions", 20.0, None), *pages),
        outcome=None if has_left else "completed",
    )
