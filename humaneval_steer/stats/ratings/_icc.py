"""Intraclass correlations within blocks of texts that the same people rated, and their averages."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import (
    ROUNDING,
    Codes,
    Floats,
    Row,
    floats,
    jackknife_margin,
    pair_keys,
    ratio,
    recode,
    table,
)
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._agreement import interval_alpha
from humaneval_steer.stats.ratings._prepare import Factors, Panel, Prepared, Ratings, prepare
from humaneval_steer.stats.ratings.intraclass import MeanSquare, reliability_band, single_with_limits, step_up

_ESTIMATES = floats("icc_2_1", "icc_2_1_low", "icc_2_1_high", "icc_2_k", "icc_2_k_low", "icc_2_k_high")
BLOCK_COLUMNS = {
    **dict.fromkeys(["scale", "prompt", "style"], pl.String),
    "n_texts": pl.Int64,
    "n_raters": pl.Int64,
    "is_complete": pl.Boolean,
    **_ESTIMATES,
    "alpha": pl.Float64,
}
COLUMNS = {
    "scale": pl.String,
    **dict.fromkeys(["n_blocks", "n_constant", "n_incomplete"], pl.Int64),
    **floats("block_coverage", "n_raters"),
    **_ESTIMATES,
    "icc_2_k_stepped": pl.Float64,
    "band_2_1": pl.String,
    "band_2_k": pl.String,
}


def icc_blocks(ratings: Ratings, factors: Factors = None, baselines: Baselines | None = None) -> pl.DataFrame:
    """ICC(2,1) and ICC(2,k) of each scale's own texts, within each prompt and style.

    For n texts and k raters, ICC(2,1) = (MS_t - MS_e) / (MS_t + (k - 1) MS_e + k (MS_r - MS_e) / n), and
    ICC(2,k) is its Spearman-Brown step-up. Intervals follow McGraw and Wong (1996). A block in which
    someone lacks a text gets Krippendorff's alpha. Checked against pingouin and R's psych.
    """
    data = prepare(ratings, factors, baselines)
    blocks = [table([], BLOCK_COLUMNS)]
    if not data.has_rater_ids:
        note("icc", "There are no ICCs within blocks, because the ratings name no raters.")
        return blocks[0]
    for scale, panel in data.by_scale():
        for style in _styles(data, scale):
            own = panel if style is None else panel.rows(data.grid.of_style(style)[panel.condition])
            blocks.append(_blocks(data, scale, style, own))
    return pl.concat(blocks).sort("scale", "prompt", "style")


def icc(ratings: Ratings, factors: Factors = None, baselines: Baselines | None = None) -> pl.DataFrame:
    """Each scale's mean ICC over its blocks; see `icc_blocks` and `average_icc`."""
    return average_icc(icc_blocks(ratings, factors, baselines))


def average_icc(blocks: pl.DataFrame) -> pl.DataFrame:
    """Average the table that `icc_blocks` gives, with intervals from a jackknife over prompts.

    A mean of ICC(2,k) is biased low, so `icc_2_k_stepped` steps up the mean ICC(2,1) instead.
    """
    averages = (_average(own) for own in blocks.partition_by("scale"))
    return table((row for row in averages if row), COLUMNS, sort="scale")


def _styles(data: Prepared, scale: str) -> list[Any]:
    style = data.grid.style_of(scale)
    # Where style is the only factor, a prompt's styles are the texts to tell apart.
    if style is None and data.grid.factors == ["style"] and not data.grid.is_unsteered.any() and data.prompts:
        return [None]
    return [style] if style is not None else data.grid.styles or [None]


def _blocks(data: Prepared, scale: str, style: Any, panel: Panel) -> pl.DataFrame:
    if not len(panel.text):
        return table([], BLOCK_COLUMNS)
    prompts, block = np.unique(np.minimum(panel.item, len(data.prompts)), return_inverse=True)
    values = panel.values[:, 0]
    count = np.bincount(block)
    centred = values - (np.bincount(block, values) / count)[block]
    n, ss_texts = _margin(block, panel.text, centred)
    k, ss_raters = _margin(block, panel.rater, centred)
    ss_total = np.bincount(block, centred**2)
    is_complete = (count == n * k) & (n > 1) & (k > 1)
    is_usable = is_complete & (ss_total > ROUNDING**2 * np.bincount(block, values**2))
    ss_error = np.where(is_usable, np.maximum(ss_total - ss_texts - ss_raters, 0), np.nan)
    error_df = (n - 1) * (k - 1)
    single = single_with_limits(
        MeanSquare(ratio(ss_texts, n - 1), n - 1, k),
        MeanSquare(ratio(ss_raters, k - 1), k - 1, n),
        MeanSquare(ratio(ss_error, error_df), error_df),
    )
    members = np.split(np.argsort(block, kind="stable"), np.cumsum(count)[:-1])
    alpha = np.full(len(count), np.nan)
    for code in np.flatnonzero(~is_complete & (n > 1) & (k > 1)):
        alpha[code] = interval_alpha(panel.rows(members[code]))
    names = [*data.prompts, None]
    columns = {
        "scale": [scale] * len(count),
        "prompt": [names[code] for code in prompts],
        "style": [None if style is None else str(style)] * len(count),
        "n_texts": n,
        "n_raters": k,
        "is_complete": is_complete,
        **dict(zip(_ESTIMATES, [*single, *step_up(single, k)], strict=True)),
        "alpha": alpha,
    }
    return pl.DataFrame(columns, schema=BLOCK_COLUMNS).fill_nan(None)


def _margin(block: Codes, member: Codes, centred: Floats) -> tuple[Codes, Floats]:
    """The number of texts, or raters, in each block, and their sum of squares."""
    _, first, place = np.unique(pair_keys(block, member), return_index=True, return_inverse=True)
    squares = np.bincount(place, centred) ** 2 / np.bincount(place)
    return np.bincount(block[first]), np.bincount(block[first], squares).astype(float)


def _average(blocks: pl.DataFrame) -> Row:
    scale = blocks["scale"][0]
    complete = blocks.filter("is_complete")
    used = complete.drop_nulls("icc_2_1")
    n_incomplete, n_constant = blocks.height - complete.height, complete.height - used.height
    if complete.is_empty():
        shared = " and ".join(name for name in ("prompt", "style") if blocks[name].count())
        block = f"A block is the texts of one {shared}" if shared else "All texts form one block here"
        need = "two or more texts and raters, and each of its raters to have rated each of its texts"
        note("icc", f"There are no block ICCs. {block}, and it needs {need}.", scale)
        return {}
    for count, reason in (
        (n_incomplete, "are incomplete, and are left out of the mean block ICC"),
        (n_constant, "have no variance, and are left out of the mean block ICC"),
        (used["icc_2_k"].null_count(), "have no defined ICC(2,k), which flatters its mean"),
    ):
        if count:
            note("icc", f"{count:,} of {blocks.height:,} blocks {reason}.", scale)
    row: Row = {
        "scale": scale,
        "n_blocks": used.height,
        "n_constant": n_constant,
        "n_incomplete": n_incomplete,
        "block_coverage": used.height / blocks.height,
    }
    if used.is_empty():
        return row
    row |= dict(_mean_with_limits(used, "icc_2_1")) | dict(_mean_with_limits(used, "icc_2_k"))
    k = used["n_raters"].to_numpy().mean()
    return row | {
        "n_raters": k,
        "icc_2_k_stepped": float(step_up(row["icc_2_1"], k)),
        "band_2_1": reliability_band(row["icc_2_1"]),
        "band_2_k": reliability_band(row.get("icc_2_k")),
    }


def _mean_with_limits(blocks: pl.DataFrame, name: str) -> Iterator[tuple[str, float]]:
    blocks = blocks.drop_nulls(name)
    if blocks.height < 2:
        for row in blocks.select(name, f"{name}_low", f"{name}_high").to_dicts():
            yield from row.items()
        return
    values = blocks[name].to_numpy()
    prompt = recode(blocks["prompt"].rank("dense").fill_null(0).to_numpy())
    unit = prompt if prompt.any() else np.arange(len(values))
    margin = jackknife_margin((values.sum() - np.bincount(unit, values)) / (len(values) - np.bincount(unit)))
    yield name, values.mean()
    yield f"{name}_low", values.mean() - margin
    yield f"{name}_high", min(values.mean() + margin, 1.0)
