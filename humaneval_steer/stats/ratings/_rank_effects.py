"""A check that conclusions on short Likert scales do not rest on taking their points as evenly spaced."""

from dataclasses import replace

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import floats, table
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import collect_notes
from humaneval_steer.stats.ratings._effects import effect_rows
from humaneval_steer.stats.ratings._prepare import Factors, Panel, Ratings, prepare
from humaneval_steer.stats.ratings.answers import likert_scales
from humaneval_steer.stats.roles import Names, roles_of

_TESTS = {
    **dict.fromkeys(["scale", "family", "contrast", "reference"], pl.String),
    **floats("estimate", "conf_low", "conf_high", "p_value", "p_adjusted"),
    "is_significant": pl.Boolean,
}
COLUMNS = {**_TESTS, **floats("rating_estimate", "rating_p_adjusted"), "is_consistent": pl.Boolean}


def rank_effects(
    ratings: Ratings,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
) -> pl.DataFrame:
    """The rank transform (Conover and Iman, 1981): `effects` on each short scale's mid-ranks, as shares.

    Unlike Wilcoxon's test over prompts, it treats raters as a sample too. The other scales keep their
    ratings, so that Holm's families are those of `effects`.
    """
    data = prepare(ratings, factors, baselines)
    short = likert_scales(data)
    if not short:
        return table([], COLUMNS)
    ranked = replace(data, panels=[_ranked(panel, short) for panel in data.panels])
    roles = roles_of(data.scales, quality)
    with collect_notes():  # `effects` has given them
        on_ratings, on_ranks = (
            table(effect_rows(each, roles, "effects"), _TESTS, sort="scale") for each in (data, ranked)
        )
    # The design alone chooses the contrasts, so the two tables have the same rows.
    beside = on_ratings.select(pl.col("estimate", "p_adjusted", "is_significant").name.prefix("rating_"))
    is_same_way = pl.col("estimate").sign() == pl.col("rating_estimate").sign()
    is_same = pl.col("is_significant") == pl.col("rating_is_significant")
    return (
        on_ranks.with_columns(beside)
        .filter(pl.col("scale").is_in(short))
        .with_columns(is_consistent=is_same & (is_same_way | ~pl.col("is_significant")))
        .select(*COLUMNS)
    )


def _ranked(panel: Panel, scales: list[str]) -> Panel:
    from scipy.stats import rankdata  # slow to import, and only the full analysis needs it

    values = panel.values.copy()
    for column in np.flatnonzero(np.isin(panel.scales, scales)):
        rows = ~panel.is_imputed[:, column]
        values[rows, column] = (rankdata(values[rows, column]) - 0.5) / rows.sum()
    return replace(panel, values=values)
