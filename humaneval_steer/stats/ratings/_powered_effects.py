"""Prediction-powered inference: stretching people's ratings over prompts that only a scorer saw."""

from collections.abc import Iterator
from math import isnan

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import (
    ROUNDING,
    Floats,
    Row,
    floats,
    group_means,
    ratio,
    table,
)
from humaneval_steer.stats.contrasts import INFERENCE, adjusted, t_tests
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import Factors, Frame, Prepared, Ratings, prepare, scores_beside
from humaneval_steer.stats.ratings.model import Model, models_of
from humaneval_steer.stats.roles import Names, Roles, roles_of

FEWEST_RATED_PROMPTS = 8
_POWERED_COLUMNS = {
    **dict.fromkeys(["scorer", "scale", "family"], pl.String),
    **INFERENCE,
    "n_rated_prompts": pl.Int64,
    **floats("human_estimate", "human_std_error"),
}


def powered_effects(
    ratings: Ratings,
    scores: Frame,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
) -> pl.DataFrame:
    """Prediction-powered effects over all scored prompts, where people rated a random part of them.

    With y the human and f the scorer's difference from unsteered for each prompt, and b the slope of y on f
    over the n rated prompts, the estimate is mean(y) + b (mean of all N f - mean of the rated f). The
    scorer's bias and units cancel. Its variance is s²_resid (1/n + shift²/SS_f) + b² s²_f / N, plus the
    raters' share where they are crossed with prompts, with Satterthwaite's t. Fewer than eight rated
    prompts are refused.
    """
    data = prepare(ratings, factors, baselines)
    roles, rows = roles_of(data.scales, quality), []
    for scorer, scored in scores_beside(data, scores).items():
        if set(scored.prompts) - set(data.prompts) and data.grid.is_unsteered.any():
            rows += adjusted([row | {"scorer": scorer} for row in _powered(data, scored, roles)])
    if not rows:
        reason = (
            f"at least {FEWEST_RATED_PROMPTS} prompts that were both rated and scored, and further prompts "
            "that were only scored"
        )
        note("powered_effects", f"The method needs a baseline, {reason}.")
    return table(rows, {**data.grid.columns, **_POWERED_COLUMNS})


def _powered(data: Prepared, scored: Prepared, roles: Roles) -> Iterator[Row]:
    machines = {model.scale: model for model in models_of(scored) if model.sampling.by_prompt}
    for human in models_of(data):
        if human.scale not in machines or not human.sampling.by_prompt:
            continue
        machine = machines[human.scale]
        of_people, of_scorer = _by_prompt(data, human), _by_prompt(scored, machine)
        for code in np.flatnonzero(~data.grid.is_unsteered).tolist():
            levels = data.grid.levels[code]
            family = roles.families(data, [levels.get("style")])[human.scale]
            weights, scorer_weights = (
                each.difference(each.grid.where(**levels), each.grid.reference_for(levels))
                for each in (human, machine)
            )
            if family == "spillover" or weights is None or scorer_weights is None:
                continue
            y, f = _differences(data, of_people, weights), _differences(scored, of_scorer, scorer_weights)
            rated = [prompt for prompt in y if prompt in f]
            if FEWEST_RATED_PROMPTS <= len(rated) < len(f):
                (alone,) = human.rows([weights])
                pairs = np.array([(y[prompt], f[prompt]) for prompt in rated])
                yield {
                    **levels,
                    **alone,
                    **_regression_estimate(pairs, np.array(list(f.values())), alone),
                    "family": family,
                    "n_prompts": len(f),
                    "n_rated_prompts": len(rated),
                    "human_estimate": alone["estimate"],
                    "human_std_error": alone["std_error"],
                }


def _by_prompt(data: Prepared, model: Model) -> Floats:
    """Prompts × cells: the mean rating, adjusted for leniency. NaN where there is none."""
    own, shape = model.sampling, (len(data.prompts), len(model.means))
    place = own.panel.item[own.source] * shape[1] + model.cell
    size = shape[0] * shape[1]
    return group_means(place, model.adjusted_ratings()[:, None], size)[:size].reshape(shape)


def _differences(data: Prepared, means: Floats, weights: Floats) -> dict[str, float]:
    found = means[:, weights != 0] @ weights[weights != 0]
    return {prompt: d for prompt, d in zip(data.prompts, found.tolist(), strict=True) if not isnan(d)}


def _regression_estimate(pairs: Floats, all_scores: Floats, alone: Row) -> Row:
    n, (y, f) = len(pairs), (pairs - pairs.mean(axis=0)).T
    shift = all_scores.mean() - pairs[:, 1].mean()
    # A scorer that does not vary over the rated prompts adds nothing.
    ss_f = f @ f if f @ f > ROUNDING * np.sum(all_scores**2) else np.inf
    slope = f @ y / ss_f
    of_residuals = np.sum((y - slope * f) ** 2) / (n - 2) * (1 / n + shift**2 / ss_f)
    of_scores = slope**2 * all_scores.var(ddof=1) / len(all_scores)
    variance = of_residuals + of_scores
    df = ratio(variance**2, of_residuals**2 / (n - 2) + of_scores**2 / (n - 1))
    if alone["unit"] != "prompt":
        # What crossed raters add to the variance over prompts, no scorer can take away.
        variance += max(alone["std_error"] ** 2 - y @ y / (n * (n - 1)), 0)
        df = min(df, alone["df"])
    estimate, rounding = pairs[:, 0].mean() + slope * shift, ROUNDING * np.abs(pairs[:, 0]).max()
    found = t_tests(np.array([estimate]), np.array([variance]), np.array([df]), rounding)
    return {name: values.item() for name, values in found.items()}
