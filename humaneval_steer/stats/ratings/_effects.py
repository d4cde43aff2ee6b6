"""The contrasts on which conclusions rest: each condition against unsteered text, or against another."""

import numpy as np
import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.stats.arrays import Columns, Row, ratio, table
from humaneval_steer.stats.contrasts import INFERENCE, adjusted, note_untested, with_headlines
from humaneval_steer.stats.grid import Baselines, Grid, label
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import (
    AUTOMATIC,
    Factors,
    Prepared,
    Ratings,
    prepare,
)
from humaneval_steer.stats.ratings.comparisons import MOST_CONTRASTS, Comparison, comparisons_of
from humaneval_steer.stats.ratings.model import Model, model_of, models_of
from humaneval_steer.stats.roles import Names, Roles, roles_of


def effects(
    ratings: Ratings,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
    lower_is_better: Names = None,
) -> pl.DataFrame:
    """Contrasts of estimated marginal means, with prompts and raters as random samples.

    Each steered condition is set against unsteered text. Without any, conditions are compared in pairs.
    Holm's adjustment runs within each `family`: `primary` (a style on its own scale), `spillover`
    (exploratory) and `quality`. Intervals are not adjusted. Checked against t.test and lmerTest.
    """
    data = prepare(ratings, factors, baselines)
    rows = effect_rows(data, roles_of(data.scales, quality, lower_is_better), "effects")
    return table(with_headlines(with_effect_sizes(data, rows)), effect_columns(data.grid), sort="scale")


def effect_columns(grid: Grid) -> Columns:
    own = {
        **dict.fromkeys(["scale", "family", "contrast", "reference"], pl.String),
        "reference_mean": pl.Float64,
        **INFERENCE,
        "is_headline": pl.Boolean,
        "effect_size": pl.Float64,
        "is_better": pl.Boolean,
        "marginal_factor": pl.String,
    }
    for name in grid.factors:
        if name in own:
            raise UserError(f"A factor can't be called {name!r}, which is a result column. Rename it.")
    return {**grid.columns, **own}


def effect_rows(data: Prepared, roles: Roles, analysis: str) -> list[Row]:
    comparisons = comparisons_of(data.grid)
    if not comparisons or len(comparisons) > MOST_CONTRASTS:
        too_many = f"There would be over {MOST_CONTRASTS:,} contrasts. Name a baseline with --baseline."
        note(analysis, too_many if comparisons else "There are no conditions to contrast.")
        return []
    if not data.grid.is_unsteered.any() and not data.grid.rivals:
        note(
            analysis,
            "No condition is a baseline. If --baseline names one, tests are against it and not in pairs.",
        )
    grid = data.grid
    steered = (
        [grid.levels[code] for code in np.flatnonzero(~grid.is_unsteered)] if grid.is_unsteered.any() else []
    )
    if alone := [label(levels) for levels in steered if not grid.reference_for(levels).any()]:
        text = (
            f"No condition at the baseline matches {'; '.join(alone[:3])}{' and others' * (len(alone) > 3)}"
        )
        note(analysis, f"{text} in the other factors. If one level is the baseline, name it with --baseline.")
    family = {styles: roles.families(data, styles) for styles in {each.styles for each in comparisons}}
    rows = []
    for model in models_of(data):
        _note_scope(data, model, analysis)
        found = [(each, model.difference(each.conditions, each.reference)) for each in comparisons]
        rated = [(each, weights) for each, weights in found if weights is not None and _is_whole(model, each)]
        for (each, weights), row in zip(rated, model.rows([weights for _, weights in rated]), strict=True):
            row |= each.levels | {
                "contrast": label(each.levels),
                "reference": each.reference_label,
                "family": family[each.styles][model.scale],
                "is_better": roles.sign(model.scale) * row["estimate"] > 0,
                "marginal_factor": each.marginal_factor,
                "__weights": weights,
            }
            rows.append(row)
    for scale in sorted(set(data.scales) - {row["scale"] for row in rows}):
        note(analysis, "This scale was not measured on both sides of any contrast.", scale)
    note_untested(rows, analysis)
    return adjusted(rows)


def _is_whole(model: Model, each: Comparison) -> bool:
    """Marginal means that lack some of their conditions would no longer compare like with like."""
    return not each.marginal_factor or model.has_all(each.conditions + each.reference)


def with_effect_sizes(data: Prepared, rows: list[Row]) -> list[Row]:
    """Westfall, Kenny and Judd's d: the estimate over the SD of one rating within a condition."""
    sd = {s: sum(model_of(data, s).fit.variances.values()) ** 0.5 for s in {row["scale"] for row in rows}}
    return [row | {"effect_size": float(ratio(row["estimate"], sd[row["scale"]]))} for row in rows]


def _note_scope(data: Prepared, model: Model, analysis: str) -> None:
    if not model.sampling.has_items:
        note(analysis, "Each condition has one text, so the effects say nothing of other texts or prompts.")
    elif len(data.prompts) == 1:
        note(analysis, "There is one prompt, so the effects say nothing of other prompts.")
    if not data.has_rater_ids:
        note(
            analysis,
            "The ratings name no raters, so the tests can't allow for raters' leniency or tastes. If the "
            "same people gave many of the ratings, the intervals may be too narrow.",
        )
    elif not model.sampling.has_raters and data.raters != [AUTOMATIC]:
        note(analysis, "There is one rater, so the effects say nothing of other people.")
