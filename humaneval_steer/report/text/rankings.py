"""The rows of `leaderboard`, as the report and the manuscript tell them."""

import polars as pl

from humaneval_steer.report import formats
from humaneval_steer.report.columns import Row
from humaneval_steer.report.conditions import Conditions
from humaneval_steer.report.data import Data

RANK_RANGE = (
    "A rank range is a simultaneous 95% confidence interval for the rank, from Holm-adjusted tests of all "
    "pairs. It runs from just below the conditions that are significantly better to just above those that "
    "are significantly worse."
)


def ranked(data: Data, conditions: Conditions) -> pl.DataFrame:
    """Each scale's conditions, best first. Empty where there are strengths, or nothing to rank."""
    if conditions.has_strengths or not data.has("leaderboard"):
        return pl.DataFrame()
    frame = data["leaderboard"].filter(pl.len().over("scale") > 1)
    return described(conditions.sort_scales(frame.sort("rank", "condition")), conditions)


def described(frame: pl.DataFrame, conditions: Conditions) -> pl.DataFrame:
    """Adjusted means with their scale's traits. A rate's interval is truncated at 0 and 1."""
    ends = pl.col("conf_low", "conf_high")
    return frame.with_columns(**conditions.traits(frame)).with_columns(
        pl.when("is_rate").then(ends.clip(0, 1)).otherwise(ends)
    )


def ranks(row: Row) -> str:
    """A row's rank range: `2 to 5`, or `1`."""
    return formats.span([row["rank_low"], row["rank_high"]], str)
