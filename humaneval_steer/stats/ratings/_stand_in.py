"""The noise ceiling and the disattenuated correlation: can a scorer stand in for people?"""

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import (
    floats,
    group_means,
    ratio,
    recode,
    table,
)
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._agreement import pairable
from humaneval_steer.stats.ratings._alignment import Matched, match_scores, over_texts
from humaneval_steer.stats.ratings._prepare import Factors, Frame, Ratings, prepare

_STAND_IN_COLUMNS = {
    "scale": pl.String,
    "scorer": pl.String,
    "n_texts": pl.Int64,
    **floats("r", "conf_low", "conf_high", "reliability", "ceiling", "r_corrected", "equivalent_raters"),
}


def stand_in(
    ratings: Ratings, scores: Frame, factors: Factors = None, baselines: Baselines | None = None
) -> pl.DataFrame:
    """A scorer's text-level r beside its ceiling, the square root of the mean ratings' reliability.

    Even a perfect scorer can't correlate with noisy means beyond the ceiling. `r_corrected` is r / ceiling,
    and `equivalent_raters` is the number of people whose mean would follow the texts as closely.
    """
    rows = []
    for matched in match_scores(prepare(ratings, factors, baselines), scores, "stand_in"):
        if len(matched.pairs) < 3:
            continue
        row = {"scale": matched.scale, "scorer": matched.scorer, "n_texts": len(matched.pairs)}
        row |= over_texts(matched)
        reliability, n_raters = _reliability_of_means(matched)
        if reliability > 0:
            corrected = np.clip(row["r"] / np.sqrt(reliability), -1, 1)
            odds = ratio(corrected**2, 1 - corrected**2)
            row |= {
                "reliability": reliability,
                "ceiling": np.sqrt(reliability),
                "r_corrected": corrected,
                "equivalent_raters": odds * n_raters * (1 - reliability) / reliability,
            }
        else:
            note(
                "stand_in",
                "There is no noise ceiling, because raters do not overlap or do not agree.",
                matched.scale,
            )
        rows.append(row)
    return table(rows, _STAND_IN_COLUMNS, sort=["scale", "scorer"])


def _reliability_of_means(matched: Matched) -> tuple[float, float]:
    """The share of the mean ratings' variance that is not raters' noise, and the raters per text."""
    shared = pairable(matched.panel)
    if not len(shared.text):
        return np.nan, np.nan
    text = recode(shared.text)
    m = np.bincount(text)[text]
    residuals = (shared.values - group_means(text, shared.values)[text])[:, 0] * np.sqrt(m / (m - 1))
    n_raters = 1 / np.mean(1 / np.bincount(recode(matched.panel.text)))
    # A rater's leniency is no noise in so far as it moves all texts alike.
    common = np.sum(np.bincount(shared.rater, residuals / m / (text.max() + 1)) ** 2)
    noise = max(np.mean(residuals**2) / n_raters - common, 0)
    return float(1 - ratio(noise, matched.pairs[:, 0].var())), float(n_raters)
