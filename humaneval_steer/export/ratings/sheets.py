"""The sheets that give ratings the shapes that R, JASP and SPSS expect."""

from collections.abc import Mapping, Sequence

import polars as pl
import polars.selectors as cs

from humaneval_steer.export.sheets import Sheet
from humaneval_steer.stats.grid import Grid, label
from humaneval_steer.stats.ratings.comparisons import comparisons_of

_SPREADSHEET_COLUMNS = 16_000


def wide_by_text(long: Sheet) -> Sheet:
    """The given ratings, with a column for each scale."""
    given = long.frame.filter(~pl.col("is_imputed")).drop("is_imputed")
    index = [name for name in given.columns if name not in ("scale", "rating")]
    headings = {s: f"rating_{s}" if s in [*index, "simulated"] else s for s in given["scale"].unique().sort()}
    wide = given.with_columns(pl.col("scale").replace(headings)).pivot("scale", index=index, values="rating")
    meanings = {heading: f"The rating of {scale}." for scale, heading in headings.items()}
    description = "One row per included rater and text. A missing rating is empty here, not imputed."
    return Sheet(wide.select(*index, *map(cs.by_name, meanings)), description, {**long.meanings, **meanings})


def wide_by_rater(long: Sheet, factors: Sequence[str]) -> Sheet | None:
    """Cell means with a row for each rater, as JASP and SPSS take repeated measures. None if too wide."""
    grid = long.frame.filter(~pl.col("is_control"))
    keys = ["scale", *factors]
    cells = grid.select(keys).unique().sort(keys)
    if not 0 < cells.height <= _SPREADSHEET_COLUMNS:
        return None
    rows = cells.to_dicts()
    headings = ["_".join(label({name: level}) for name, level in row.items()) for row in rows]
    if len({"rater", "simulated", *headings}) < len(headings) + 2:
        headings = [f"{heading}_{place}" for place, heading in enumerate(headings, 1)]
    named = grid.join(cells.with_columns(column=pl.Series(headings)), on=keys, nulls_equal=True)
    means = named.group_by("rater", "column").agg(pl.col("rating").mean().round(12))
    wide = means.pivot("column", index="rater", values="rating").sort("rater")
    meanings = {
        heading: f"The mean rating of {row.pop('scale')}" + f" for {label(row)}" * bool(factors) + "."
        for heading, row in zip(headings, rows, strict=True)
    }
    description = (
        "One row per included rater, with a column for each scale and condition. Imputed ratings are "
        "included."
    )
    return Sheet(wide.select("rater", *map(cs.by_name, headings)), description, {**long.meanings, **meanings})


def design_sheets(grid: Grid, meanings: Mapping[str, str]) -> dict[str, Sheet]:
    """Which conditions there are, and which are compared, for the R script."""
    conditions = pl.DataFrame(grid.levels, schema=dict(grid.columns)).with_columns(
        unsteered=pl.Series(grid.is_unsteered)
    )
    sides = [
        (label(each.levels), each.reference_label, each.marginal_factor, side, grid.cell_label(code))
        for each in comparisons_of(grid)
        for side, codes in (("reference", each.reference), ("contrast", each.conditions))
        for code in codes
    ]
    schema = dict.fromkeys(["contrast", "reference", "marginal_factor", "side", "condition"], pl.String)
    return {
        "conditions": Sheet(
            conditions,
            "One row per rated condition, without the controls.",
            {
                **meanings,
                "unsteered": "Whether it is the baseline, which in a steering study is unsteered text.",
            },
        ),
        "contrasts": Sheet(
            pl.DataFrame(sides, schema=schema, orient="row").unique(maintain_order=True),
            "One row per contrast in results/effects.csv and condition on one of its sides.",
            {
                **meanings,
                "side": "contrast or reference. A side of several conditions is their mean.",
                "condition": "The condition, as model_frame.csv names it.",
            },
        ),
    }


def model_sheet(frame: pl.DataFrame, meanings: Mapping[str, str]) -> Sheet:
    """The rows that the mixed model was fitted to."""
    own = {
        "rating": "The rating, or a rater's mean over the copies of one text.",
        "condition": "The condition in words. A baseline that is filed under several conditions is one.",
        "text": "The text's number within this scale.",
    }
    description = (
        "One row per scale, rater and text. These are the observed ratings, as results/effect_models.csv "
        "fits them."
    )
    return Sheet(frame.sort("scale", "text", "rater"), description, {**meanings, **own})
