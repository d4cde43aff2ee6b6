"""Agreement among raters. Alpha comes from sums of squares, so its cost does not grow with the values."""

from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import (
    ROUNDING,
    Codes,
    Floats,
    Row,
    firsts,
    floats,
    group_sums,
    jackknife_margin,
    ratio,
    recode,
    table,
)
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import Factors, Panel, Ratings, prepare
from humaneval_steer.stats.ratings.answers import yes_no_scales
from humaneval_steer.stats.ratings.intraclass import overall_icc

COLUMNS = {
    "scale": pl.String,
    "metric": pl.String,
    "n_texts": pl.Int64,
    "n_ratings": pl.Int64,
    **floats("alpha", "conf_low", "conf_high", "raters_per_text"),
    **floats(*(f"icc_{name}{end}" for name in ("single", "average") for end in ("", "_low", "_high"))),
    **dict.fromkeys(["band_single", "band_average"], pl.String),
    **floats("kappa", "kappa_low", "kappa_high"),
}


def agreement(ratings: Ratings, factors: Factors = None, baselines: Baselines | None = None) -> pl.DataFrame:
    """Each scale's intraclass correlations and Krippendorff's alpha, on its own texts' observed ratings.

    alpha = 1 - (n - 1) / n × sum(m / (m - 1) × SS of a text's m ratings) / SS of all n ratings. The ordinal
    metric is the interval metric on mid-ranks. A yes/no scale also gets the nominal metric, and Fleiss's
    kappa. Their intervals are a jackknife over prompts, or texts. `intraclass.py` has the ICCs. Checked
    against the krippendorff package, statsmodels, psych and lme4.
    """
    data = prepare(ratings, factors, baselines)
    yes_no = yes_no_scales(data)
    rows = (row for scale, own in data.own_texts() for row in _rows(scale, own, scale in yes_no))
    return table(rows, COLUMNS, sort="scale")


def interval_alpha(panel: Panel) -> float:
    """Alpha of a one-scale panel."""
    shared = pairable(panel)
    if not len(shared.text):
        return np.nan
    return float(_alpha(_text_sums(recode(shared.text), shared.values[:, 0]).sum(axis=0)))


def pairable(panel: Panel) -> Panel:
    """The observed ratings of texts that have at least two."""
    observed = panel.observed()
    return observed.rows(np.bincount(observed.text)[observed.text] > 1)


def _rows(scale: str, own: Panel, is_yes_no: bool) -> Iterator[Row]:
    shared = pairable(own)
    if not len(shared.text):
        note("agreement", "No text was rated by two people.", scale)
        return
    text = recode(shared.text)
    first = firsts(text)
    unit = recode(shared.item[first])
    if not unit.any():
        unit = np.arange(len(first))
    values = shared.values[:, 0]
    common = {"scale": scale, "n_texts": len(first), "n_ratings": len(values), **overall_icc(own.observed())}
    metrics = {"interval": values, "ordinal": _mid_ranks(values)}
    if is_yes_no:
        metrics["nominal"] = values  # Two answers are either the same or one apart.
        sums = group_sums(unit, _kappa_sums(text, values))
        common |= dict(zip(("kappa", "kappa_low", "kappa_high"), _jackknifed(_kappa, sums), strict=True))
    for metric, measured in metrics.items():
        alpha, low, high = _jackknifed(_alpha, group_sums(unit, _text_sums(text, measured)))
        if np.isnan(alpha):
            note("agreement", "Every rating is the same, so agreement is undefined.", scale)
        yield common | {"metric": metric, "alpha": alpha, "conf_low": low, "conf_high": high}


def _jackknifed(statistic: Callable[[Floats], Floats], sums: Floats) -> tuple[float, float, float]:
    """A coefficient and its limits, from each unit's sums."""
    value = float(statistic(sums.sum(axis=0)))
    margin = jackknife_margin(statistic(sums.sum(axis=0) - sums))
    return value, np.maximum(value - margin, min(value, -1)), np.minimum(value + margin, 1)


def _kappa_sums(text: Codes, values: Floats) -> Floats:
    """For each text: one, its share of yes, and the variance of its answers."""
    m, total, squares = np.bincount(text), np.bincount(text, values), np.bincount(text, values**2)
    return np.column_stack([np.ones(len(m)), total / m, (squares - total**2 / m) / (m - 1)])


def _kappa(sums: Floats) -> Floats:
    """Fleiss's kappa with each text counting equally. statsmodels's needs equally many raters per text."""
    n, shares, variances = sums.T
    by_chance = ratio(shares * (n - shares), n)
    return 1 - ratio(variances, np.where(by_chance > ROUNDING, by_chance, 0))


def _mid_ranks(values: Floats) -> Floats:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[place]


def _text_sums(text: Codes, values: Floats) -> Floats:
    """For each text: the count, sum and sum of squares of its ratings, and their weighted disagreement."""
    centred = values - values[0]
    m, total, squares = np.bincount(text), np.bincount(text, centred), np.bincount(text, centred**2)
    return np.column_stack([m, total, squares, (squares - total**2 / m) * m / (m - 1)])


def _alpha(sums: Floats) -> Floats:
    n, total, squares, disagreement = sums.T
    spread = squares - ratio(total**2, n)
    return 1 - ratio((n - 1) * disagreement, n * np.where(spread > ROUNDING * squares, spread, 0))
