"""How well automatic scores follow people's ratings."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy import special

from humaneval_steer.stats.arrays import (
    ROUNDING,
    Codes,
    Floats,
    Row,
    floats,
    group_means,
    group_sums,
    jackknife_margin,
    pair_keys,
    ratio,
    recode,
    t_margin,
    table,
)
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import Factors, Frame, Panel, Prepared, Ratings, prepare
from humaneval_steer.stats.ratings.matching import text_scores

COLUMNS = {
    **dict.fromkeys(["scale", "scorer", "level"], pl.String),
    "n": pl.Int64,
    **floats("r", "conf_low", "conf_high", "spearman", "kendall"),
}
COMPARISON_COLUMNS = {
    **dict.fromkeys(["scale", "scorer", "reference"], pl.String),
    "n_texts": pl.Int64,
    **floats("r", "r_reference", "estimate", "conf_low", "conf_high", "p_value", "p_adjusted"),
    "is_significant": pl.Boolean,
}
_FEWEST_POINTS = 3


@dataclass(frozen=True)
class Matched:
    """A scale's own texts that both people and one scorer judged."""

    scale: str
    scorer: str
    panel: Panel  # their observed ratings
    text: Codes
    pairs: Floats  # one row per text: the mean rating and the score
    unit: Codes  # each text's prompt, or the text itself where there is at most one prompt
    condition: Codes
    filled_means: Floats  # the mean ratings with the imputed ones


def alignment(
    ratings: Ratings, scores: Frame, factors: Factors = None, baselines: Baselines | None = None
) -> pl.DataFrame:
    """Pearson's, Spearman's and Kendall's correlation of scores with mean ratings, by condition and text.

    `scores` has `scale`, `score`, optionally `scorer`, and either `stimulus` or the prompt and factors.
    Intervals are a jackknife over prompts (texts, without them) of Fisher's z. As in the emotion paper's
    table, Pearson's r counts imputed ratings; the rank correlations do not. Checked against R's cor.
    """
    rows = []
    for matched in match_scores(prepare(ratings, factors, baselines), scores, "alignment"):
        filled = replace(matched, pairs=np.column_stack([matched.filled_means, matched.pairs[:, 1]]))
        names = {"scale": matched.scale, "scorer": matched.scorer}
        for level, points, correlate in (
            ("condition", group_means(matched.condition, matched.pairs), _over_conditions),
            ("stimulus", matched.pairs, over_texts),
        ):
            unit = "text" if level == "stimulus" else level
            if len(points) < _FEWEST_POINTS:
                note("alignment", f"A correlation over {unit}s needs at least three.")
                continue
            rows.append({**names, "level": level, "n": len(points), **correlate(filled), **_of_ranks(points)})
            if np.isnan(rows[-1]["r"]):
                text = (
                    f"The ratings or the scores of {matched.scorer} do not vary by {unit}, so r is undefined."
                )
                note("alignment", text, matched.scale)
    return table(rows, COLUMNS, sort=["scale", "scorer"])


def match_scores(data: Prepared, scores: Frame, analysis: str) -> Iterator[Matched]:
    """Pair each scale's ratings with each scorer's scores of the same name."""
    scored = text_scores(data, scores)
    if scored.is_empty():
        note(analysis, "No rated text has an automatic score.")
        return
    for scale, filled in data.own_texts():
        own = filled.observed()
        found = scored.filter(pl.col("scale") == scale, pl.col("__text").is_in(np.unique(own.text)))
        if found.is_empty():
            note(analysis, "No automatic score has this scale's name.", scale)
            continue
        means, filled_means = (group_means(each.text, each.values)[:, 0] for each in (own, filled))
        for part in found.partition_by("scorer"):
            panel = own.rows(np.isin(own.text, part["__text"].to_numpy()))
            text, first = np.unique(panel.text, return_index=True)
            pairs = np.column_stack([means[text], part["score"].to_numpy()])
            prompt, condition = recode(panel.item[first]), recode(panel.condition[first])
            unit = prompt if prompt.any() else np.arange(len(first))
            yield Matched(scale, part["scorer"][0], panel, text, pairs, unit, condition, filled_means[text])


def over_texts(matched: Matched) -> Row:
    return _with_interval(*_with_each_left_out(matched.pairs, matched.unit))


def _with_each_left_out(pairs: Floats, unit: Codes) -> tuple[Floats, Floats]:
    """Pearson's r, and r without each unit in turn."""
    sums = group_sums(unit, _moments(pairs - pairs[0]))
    return _pearson(sums.sum(axis=0)), _pearson(sums.sum(axis=0) - sums)


def _of_ranks(points: Floats) -> Row:
    """Spearman's rho and Kendall's tau-b, tested against scipy.stats, whose import takes 0.4 s."""
    # Means that are equal but for rounding error are ties.
    x, y = (recode(pl.Series(column).round_sig_figs(12).round(14).to_numpy()) for column in points.T)
    if not (x.any() and y.any()):
        return {}
    mid_ranks = [(np.cumsum(n) - n / 2)[codes] for codes in (x, y) for n in [np.bincount(codes)]]
    n_pairs, tied_x, tied_y, tied_both = (
        _tied_pairs(codes) for codes in (np.zeros_like(x), x, y, recode(pair_keys(x, y)))
    )
    surplus = n_pairs - tied_x - tied_y + tied_both - 2 * _inversions(y[np.lexsort((y, x))])
    tau = surplus / np.sqrt((n_pairs - tied_x) * (n_pairs - tied_y))
    return {"spearman": np.asarray(np.corrcoef(mid_ranks))[0, 1], "kendall": tau}


def _tied_pairs(codes: Codes) -> float:
    counts = np.bincount(codes)
    return float(counts @ (counts - 1.0)) / 2


def _inversions(codes: Codes) -> int:
    """The pairs that are out of order, each counted at the highest bit in which they differ."""
    total = 0
    for bit in range(int(codes.max()).bit_length()):
        grouped = codes[np.argsort(codes >> bit + 1, kind="stable")] >> bit
        ones_before = np.cumsum(grouped & 1) - (grouped & 1)
        starts = np.searchsorted(grouped >> 1, grouped >> 1)
        total += int((ones_before - ones_before[starts])[grouped & 1 == 0].sum())
    return total


def compared(first: Matched, second: Matched) -> Row:
    """The scorer with the larger absolute r against the other, on the texts that both scored."""
    _, *rows = np.intersect1d(first.text, second.text, return_indices=True)
    if len(rows[0]) <= _FEWEST_POINTS:
        return {}
    unit = recode(first.unit[rows[0]])
    unit = unit if unit.any() else np.arange(len(unit))
    both = [
        (each.scorer, *_with_each_left_out(each.pairs[own], unit))
        for each, own in zip((first, second), rows, strict=True)
    ]
    (scorer, r, left_out), (reference, r_other, other) = sorted(both, key=lambda each: -abs(each[1]))
    estimate, df = float(abs(r) - abs(r_other)), unit.max()
    std_error = np.sqrt(df * np.var(np.copysign(1, r) * left_out - np.copysign(1, r_other) * other))
    std_error = std_error if std_error > ROUNDING else np.nan
    margin = t_margin(std_error, df)
    return {
        "scale": first.scale,
        "scorer": scorer,
        "reference": reference,
        "n_texts": len(unit),
        "r": float(r),
        "r_reference": float(r_other),
        "estimate": estimate,
        "conf_low": estimate - margin,
        "conf_high": estimate + margin,
        "p_value": 2 * special.stdtr(df, -abs(estimate) / std_error),
    }


def _over_conditions(matched: Matched) -> Row:
    counted = np.column_stack([np.ones(len(matched.pairs)), matched.pairs - matched.pairs[0]])
    totals = group_sums(matched.condition, counted)
    moments = _moments(totals[:, 1:] / totals[:, :1])
    # Leaving out a unit moves the mean of each condition that it has texts in.
    cells, cell = np.unique(matched.unit * len(totals) + matched.condition, return_inverse=True)
    unit, condition = np.divmod(cells, len(totals))
    rest = totals[condition] - group_sums(cell, counted)
    moved = _moments(ratio(rest[:, 1:], rest[:, :1])) - moments[condition]
    whole = moments.sum(axis=0)
    return _with_interval(_pearson(whole), _pearson(whole + group_sums(unit, moved)))


def _moments(pairs: Floats) -> Floats:
    x, y = pairs.T
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y])


def _pearson(sums: Floats) -> Floats:
    n, x, y, xx, yy, xy = sums.T
    ss_x, ss_y = xx - ratio(x * x, n), yy - ratio(y * y, n)
    varies = (ss_x > ROUNDING * xx + ROUNDING**2) & (ss_y > ROUNDING * yy + ROUNDING**2)
    return np.clip(ratio(xy - ratio(x * y, n), np.sqrt(np.where(varies, ss_x * ss_y, 0))), -1, 1)


def _with_interval(r: Floats, left_out: Floats) -> Row:
    with np.errstate(divide="ignore"):  # a perfect correlation has no interval
        z, margin = np.arctanh(r), jackknife_margin(np.arctanh(left_out))
    return {"r": float(r), "conf_low": np.tanh(z - margin), "conf_high": np.tanh(z + margin)}
