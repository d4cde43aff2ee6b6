"""How often two votes on the same pair of texts agree."""

from itertools import combinations_with_replacement

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import Row, floats, group_sums, jackknife_margin, ratio, recode, table
from humaneval_steer.stats.preferences.votes import HUMAN, tidy_votes
from humaneval_steer.stats.ratings.frames import Frame

COLUMNS = {
    **dict.fromkeys(["scale", "source", "other_source"], pl.String),
    "n_comparisons": pl.Int64,
    **floats("agreement", "agreement_without_ties", "alpha", "conf_low", "conf_high"),
}
_OUTCOMES = ["low", "tie", "high"]
_COMPARISON = ["prompt", "low_side", "high_side", "item"]


def preference_agreement(votes: Frame) -> pl.DataFrame:
    """Percent agreement and Krippendorff's nominal alpha, among raters and between each two sources.

    A comparison is a prompt, an `item` if there is one, and two conditions in either order. Agreement is the
    share of pairs of its votes, by different raters, that are the same, as MT-Bench reports it. Alpha
    corrects it for chance, with both sides equally likely to win. Its interval is a jackknife over prompts.
    """
    frame = tidy_votes(votes).drop_nulls("prompt")
    is_ordered = pl.col("first") < pl.col("second")
    is_tie, low_won = pl.col("outcome") == "tie", (pl.col("outcome") == "first") == is_ordered
    counted = frame.select(
        *("scale", "source", "prompt"),
        voter=pl.col("rater").fill_null(pl.int_range(pl.len()).cast(pl.String)),
        low_side=pl.min_horizontal("first", "second"),
        high_side=pl.max_horizontal("first", "second"),
        item=pl.col("item").cast(pl.String).fill_null(""),
        low=low_won & ~is_tie,
        tie=is_tie,
        high=~low_won & ~is_tie,
    )
    rows = []
    for (scale,), own in sorted(counted.partition_by("scale", as_dict=True).items()):
        parts = {source: part for (source,), part in own.partition_by("source", as_dict=True).items()}
        for one, other in combinations_with_replacement(sorted(parts, key=lambda s: (s == HUMAN, s)), 2):
            # A file without the texts names its items differently, and then only the conditions can match.
            shares_items = one == other or parts[one]["item"].is_in(parts[other]["item"].implode()).any()
            keys = _COMPARISON if shares_items else _COMPARISON[:-1]
            counts = {source: _counted(parts[source], keys) for source in {one, other}}
            both = counts[one].join(counts[other], on=keys, suffix="_other")
            both = both.filter(pl.sum_horizontal(_OUTCOMES).round() > int(one == other)).sort(keys)
            if row := _agreement(both, is_one_source=one == other):
                rows.append({"scale": scale, "source": one, "other_source": other, **row})
    return table(rows, COLUMNS)


def _counted(votes: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """Each comparison's votes by outcome. One rater's repeated votes share a single vote."""
    own = ((pl.col(name) ** 2).sum().alias(f"own_{name}") for name in _OUTCOMES)
    by_voter = votes.group_by(*keys, "voter").agg(pl.col(_OUTCOMES).mean())
    return by_voter.group_by(keys).agg(
        pl.col(_OUTCOMES).sum(), *own, own_split=(pl.col("low") * pl.col("high")).sum()
    )


def _agreement(both: pl.DataFrame, is_one_source: bool) -> Row:
    one, other, own = (
        both.select(name.format(each) for each in _OUTCOMES).to_numpy()
        for name in ("{}", "{}_other", "own_{}")
    )
    same = one * other - is_one_source * own
    split = (
        one[:, 0] * other[:, 2] + one[:, 2] * other[:, 0] - is_one_source * 2 * both["own_split"].to_numpy()
    )
    n_one, n_other = one.sum(axis=1).round(), other.sum(axis=1).round()
    n_pairs = n_one * (n_other - is_one_source)
    is_paired = n_pairs > 0
    if not is_paired.any():
        return {}
    # As in alpha's coincidence matrix, a comparison weighs as much as it has votes.
    weight = ratio(n_one + n_other, 2 * n_pairs)
    ties = (ratio(one[:, 1], n_one) + ratio(other[:, 1], n_other)) / 2 * n_pairs
    parts = (
        np.column_stack([n_pairs, same.sum(axis=1), ties, same[:, 0] + same[:, 2], split]) * weight[:, None]
    )
    prompts = recode(both["prompt"].rank("dense").to_numpy()[is_paired])
    by_prompt = group_sums(prompts, parts[is_paired])
    n, n_same, n_ties, n_same_side, n_split = np.vstack(
        [by_prompt.sum(axis=0), by_prompt.sum(axis=0) - by_prompt]
    ).T
    tie_share, agreement = ratio(n_ties, n), ratio(n_same, n)
    chance = tie_share**2 + (1 - tie_share) ** 2 / 2
    alpha = 1 - ratio(1 - agreement, 1 - chance)
    margin = jackknife_margin(alpha[1:])
    return {
        "n_comparisons": int(is_paired.sum()),
        "agreement": agreement[0],
        "agreement_without_ties": ratio(n_same_side, n_same_side + n_split)[0],
        "alpha": alpha[0],
        "conf_low": alpha[0] - margin,
        "conf_high": np.minimum(alpha[0] + margin, 1),
    }
