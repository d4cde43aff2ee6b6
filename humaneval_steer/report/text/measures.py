"""Mean ratings and mean scores by condition, sorted into what each says about a text."""

from collections.abc import Iterable

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.blocks import Note
from humaneval_steer.report.conditions import Conditions, grid
from humaneval_steer.report.data import Data

TEXT_FEATURES = "text_features"  # The scorer that counts and does not judge.
RATERS = "raters"
OWN_TEXTS = " A scale that is named after a style uses only that style's texts."

_FROM_0_TO_1 = ("classifier", "zero_shot", "probe", "judge")
_FIELDS = ("scale", "n", "mean", "sd")


def rating_range(data: Data) -> tuple[float, float]:
    """The range that holds every scale."""
    return min(scale.minimum for scale in data.scales), max(scale.maximum for scale in data.scales)


def on_scale(data: Data, scales: Iterable[str], scorer: str | None = None) -> str:
    """` on a scale from 0 to 7`. Empty for rates, and where these scales have no one known range."""
    if scorer:
        kinds = [row["kind"] for row in data.rows("scorers") if row["scorer"] == scorer]
        return " on a scale from 0 to 1" * any(kind in _FROM_0_TO_1 for kind in kinds)
    names = set(scales) - set(data.yes_no_scales)
    own = [scale for scale in data.scales if scale.name in names]
    ranges = {f"{formats.label(scale.minimum)} to {formats.label(scale.maximum)}" for scale in own}
    inferred = " (inferred)" * (not all(scale.is_declared for scale in own))
    return f" on a scale from {ranges.pop()}{inferred}" if len(ranges) == 1 else ""


def score_range(rows: pl.DataFrame) -> tuple[float, float] | None:
    """0 to 1, as for a classifier's probabilities, if the means fit there."""
    return (0, 1) if rows["mean"].is_between(0, 1).all() else None


def _tidy(data: Data, relation: str, *fields: str) -> pl.DataFrame:
    conditions = Conditions(data)
    return conditions.tidy(conditions.share_baseline(grid(data[relation])), *fields, *_FIELDS)


def rating_means(data: Data) -> pl.DataFrame:
    """The grid's mean ratings as tidy rows, with `low` and `high`."""
    rows = _tidy(data, "descriptives")
    lowest = pl.col("scale").replace_strict({scale.name: float(scale.minimum) for scale in data.scales})
    highest = pl.col("scale").replace_strict({scale.name: float(scale.maximum) for scale in data.scales})
    return with_spread(rows, lowest, highest)


def score_means(data: Data) -> dict[str, pl.DataFrame]:
    """The same for each automatic scorer, by name. The measures of damage have a section of their own."""
    if not data.has("score_descriptives"):
        return {}
    rows = _tidy(data, "score_descriptives", "scorer")
    return {
        scorer: with_spread(part, *(score_range(part) or (None, None)))
        for (scorer,), part in sorted(rows.partition_by("scorer", as_dict=True).items())
        if scorer not in damage_scorers(data)
    }


def damage_scorers(data: Data) -> list[str]:
    return [row["scorer"] for row in data.rows("scorers") if row["kind"] == "damage"]


def failed_scorers(data: Data) -> list[str]:
    """The scorers that failed their own checks."""
    return sorted(row["scorer"] for row in data.rows("scorers") if row["is_valid"] is False)


def cautions(data: Data, scorers: Iterable[str]) -> list[Note]:
    """A caution, if any of these scorers failed its checks."""
    failed = sorted(set(scorers) & set(failed_scorers(data)))
    return [Note(f"Do not rely on the scores of {name}: they failed a check.") for name in failed]


def with_spread(
    rows: pl.DataFrame, lowest: pl.Expr | float | None, highest: pl.Expr | float | None
) -> pl.DataFrame:
    """Add `low` and `high`: one standard deviation either side of the mean, within the scale's range."""
    mean, sd = pl.col("mean"), pl.col("sd").fill_null(0)
    return rows.with_columns(low=(mean - sd).clip(lowest, highest), high=(mean + sd).clip(lowest, highest))
