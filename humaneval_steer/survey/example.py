"""The example study in `data/`: simulated ratings, beside a small model's steered texts.

`python -m humaneval_steer.survey.example [TEXTS.csv]` writes it again, with other texts if they are given.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

from humaneval_steer.resources import data_path
from humaneval_steer.survey.ratings.scales import EMOTIONS, scales_for
from humaneval_steer.survey.ratings.screening import Screening, emotion_passages
from humaneval_steer.survey.simulation.ratings.model import Floats, Truth, draw_truth, stimulus_grid
from humaneval_steer.survey.simulation.ratings.participants import (
    Behaviour,
    Participant,
    simulate_participants,
)

_SCALES = scales_for(EMOTIONS)
_NAMES = [scale.name for scale in _SCALES]
_N_MISSING_CELLS = 12
_STIMULUS = ["prompt", "emotion", "lambda"]


@dataclass(frozen=True)
class Example:
    ratings: pl.DataFrame
    scores: pl.DataFrame


def example_study(seed: int = 1, texts: Path | None = None) -> Example:
    """227 simulated people in the emotion paper's design, and a simulated classifier's scores.

    Neither depends on the wording of the `texts`, which by default are those that ship.
    """
    rng = np.random.default_rng(seed)
    grid = stimulus_grid()
    truth = draw_truth(grid, _SCALES, rng)
    prompts = data_path("prompts.txt").read_text(encoding="utf-8").splitlines()
    worded = pl.col("prompt").replace(grid["prompt"].unique(maintain_order=True), prompts)
    grid = grid.with_columns(worded).rename({"style": "emotion", "strength": "lambda"})
    arms = list(np.arange(len(grid)).reshape(grid["prompt"].n_unique(), -1))
    screening = Screening(emotion_passages())
    people = simulate_participants(truth, arms, screening, raters_per_arm=10, rng=rng)

    careful = [person for person in people if person.behaviour is Behaviour.CAREFUL]
    for n in rng.choice(len(careful), _N_MISSING_CELLS, replace=False):
        careful[n].ratings.flat[rng.integers(careful[n].ratings.size)] = np.nan

    ratings = pl.concat(_rows_of(person, grid[arms[person.arm]], screening) for person in people)
    return Example(_with_texts(ratings, texts or data_path("prolific.csv")), _scores(grid, truth, rng))


def _with_texts(ratings: pl.DataFrame, path: Path) -> pl.DataFrame:
    """Each text once, on the first row of its stimulus, which keeps the file small."""
    texts = pl.read_csv(path, columns=[*_STIMULUS, "text"]).drop_nulls()
    joined = ratings.join(texts, on=_STIMULUS, how="left", validate="m:1", maintain_order="left")
    first = pl.when(pl.struct(_STIMULUS).is_first_distinct()).then("text_right")
    return joined.with_columns(text=pl.coalesce("text", first)).select(ratings.columns)


def _rows_of(person: Participant, texts: pl.DataFrame, screening: Screening) -> pl.DataFrame:
    passages = pl.DataFrame(
        # The opening words name a passage and keep the file small.
        {"expected": passage.expected, "text": " ".join(passage.text.split()[:6]) + " ..."}
        for passage in screening.passages
    )
    rated = pl.concat([passages, texts[person.order]], how="diagonal")
    return rated.select(
        pl.lit(person.participant_id).alias("participant_id"),
        pl.lit(person.status).alias("status"),
        pl.lit(person.sex).alias("sex"),
        pl.lit(person.age).alias("age"),
        pl.lit(person.duration).alias("duration"),
        *texts.columns,
        *passages.columns,
        *_by_scale(np.vstack([person.screening_ratings, person.ratings[person.order]])),
        simulated=True,
    )


def _scores(grid: pl.DataFrame, truth: Truth, rng: np.random.Generator) -> pl.DataFrame:
    """A classifier that sees the true values through noise, and gives identical texts the same score."""
    _, text = np.unique(truth.centre, axis=0, return_inverse=True)
    noise = rng.normal(0, 0.2, truth.centre.shape)[text.ravel()]
    scores = np.round(expit(4 * (truth.centre + noise - 0.5)), 3)
    return (
        grid.hstack(_by_scale(scores))
        .unpivot(index=grid.columns, variable_name="scale", value_name="score")
        .with_columns(simulated=True)
    )


def _by_scale(values: Floats) -> pl.DataFrame:
    return pl.DataFrame(values, schema=_NAMES, orient="row").fill_nan(None)


if __name__ == "__main__":
    example = example_study(texts=Path(sys.argv[1]) if sys.argv[1:] else None)
    example.ratings.write_csv(data_path("prolific.csv"))
    example.scores.write_csv(data_path("example_scores.csv"))
