"""Moderation: does a style's gain depend on who rated?"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import Codes
from humaneval_steer.stats.contrasts import INFERENCE, finished
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import (
    Factors,
    Frame,
    Prepared,
    Ratings,
    prepare,
)
from humaneval_steer.stats.ratings.followups import series_columns, tested
from humaneval_steer.stats.ratings.frames import as_polars, require, spelled_as
from humaneval_steer.stats.ratings.model import Model
from humaneval_steer.stats.ratings.sampling import observed
from humaneval_steer.stats.roles import Names, roles_of

# Smaller groups give unreliable tests, and could identify their members.
FEWEST_IN_GROUP = 10
_MODERATOR_COLUMNS = {
    **dict.fromkeys(["rater_field", "rater_group", "reference_group", "scale"], pl.String),
    **INFERENCE,
}


def moderators(
    ratings: Ratings,
    demographics: Frame,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
) -> pl.DataFrame:
    """Whether a style's gain, averaged over its positive strengths, differs between groups of raters.

    `demographics` has `rater`, `field` and `value`. Each group of ten or more is set against the largest,
    and a numeric field is split at its median. Exploratory, with Holm's adjustment over the whole table.
    """
    data = prepare(ratings, factors, baselines)
    roles, rows = roles_of(data.scales, quality), []
    fields = list(_groups(data, as_polars(demographics)))
    for scale, panel in data.by_scale() if data.grid.is_unsteered.any() else []:
        own = [s for s in data.grid.series if roles.families(data, [s.style])[scale] == "primary"]
        for field, levels, group in fields if own and len(observed(panel).text) else []:
            model, gaps = Model(data, panel, group), []
            for series in own:
                sides = data.grid.towards(series), series.reference
                largest, *others = (model.difference(*sides, place) for place in range(len(levels)))
                names = series.levels | {"rater_field": field, "reference_group": levels[0]}
                for level, gain in zip(levels[1:], others, strict=True):
                    if gain is not None and largest is not None:
                        gaps.append((names | {"rater_group": level}, gain - largest))
            rows += tested(data, model, roles, gaps, ("primary",))
    if fields and not rows:
        note(
            "moderators",
            "Groups of raters are compared on their gains over a baseline, and this study has none.",
        )
    return finished(rows, {**series_columns(data.grid), **_MODERATOR_COLUMNS}, "moderators")


def _groups(data: Prepared, demographics: pl.DataFrame) -> Iterator[tuple[str, list[str], Codes]]:
    """Each field, its groups from the largest down, and each rater's group. Those in none come last."""
    require(demographics, "rater", "field", "value")
    known = (
        demographics.select(
            spelled_as(demographics["rater"], data.raters), pl.col("field", "value").cast(pl.String)
        )
        .join(
            pl.DataFrame({"rater": data.raters}, schema={"rater": pl.String}).with_row_index("code"),
            on="rater",
        )
        .drop_nulls()
    )
    if known.is_empty():
        note("moderators", "None of the fields to compare raters by is known.")
    for (field,), own in sorted(known.partition_by("field", as_dict=True).items()):
        groups = (
            own.group_by(group_levels(own["value"]))
            .agg("code", n=pl.len())
            .filter(pl.col("n") >= FEWEST_IN_GROUP)
            .sort("n", "value", descending=[True, False])
        )
        if groups.height < 2:
            note(
                "moderators",
                f"The field {field} does not have two groups of at least {FEWEST_IN_GROUP} raters.",
            )
        else:
            group = np.full(len(data.raters), groups.height)
            for place, codes in enumerate(groups["code"].to_list()):
                group[codes] = place
            yield field, groups["value"].to_list(), group


def group_levels(values: pl.Series) -> pl.Series:
    """A field's values as groups. Over three distinct numbers are split at their median; words stay."""
    numbers = values.cast(pl.Float64, strict=False).fill_nan(None)
    if numbers.drop_nulls().n_unique() <= 3:
        return values
    median = np.median(numbers.drop_nulls().to_numpy())
    sides = {True: f"over {median:g}", False: f"up to {median:g}"}
    return (numbers > median).replace_strict(sides, return_dtype=pl.String).fill_null(values).alias("value")
