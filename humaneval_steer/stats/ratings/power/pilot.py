"""Fitting the Tobit model to a pilot of any design, from the variance components of its mixed model."""

from collections.abc import Mapping

import numpy as np

from humaneval_steer.errors import UserError
from humaneval_steer.stats.arrays import ROUNDING, Floats
from humaneval_steer.stats.grid import Grid, label
from humaneval_steer.stats.ratings._prepare import Prepared
from humaneval_steer.stats.ratings.comparisons import Comparison, comparisons_of
from humaneval_steer.stats.ratings.model import Model, models_of
from humaneval_steer.stats.ratings.power.model import (
    Bounds,
    ScaleModel,
    Shares,
    correlation_before_censoring,
    spreads_before_censoring,
    variances_after_censoring,
)
from humaneval_steer.stats.roles import Names, roles_of

MOST_CONTRASTS = 300
_FEWEST_PROMPTS = 3
_FEWEST_REPEATS = 3  # ratings beyond each text's first
# The share of raters' disagreement that is taken to recur on every prompt, where the pilot can't show it.
_USUAL_SLOPES = 0.1


def fit_pilot(data: Prepared, bounds: Mapping[str, Bounds], quality: Names = None) -> list[ScaleModel]:
    """A model of each scale that has primary contrasts in `effects`, given each scale's ends."""
    roles, comparisons = roles_of(data.scales, quality), comparisons_of(data.grid)
    families = {styles: roles.families(data, styles) for styles in {each.styles for each in comparisons}}
    planned = []
    for model in models_of(data):
        primary = [each for each in comparisons if families[each.styles][model.scale] == "primary"]
        found = [(each, model.difference(each.conditions, each.reference)) for each in primary]
        if rated := [(each, weights) for each, weights in found if weights is not None]:
            planned.append((model, rated))
    if not 0 < (n_contrasts := sum(len(rated) for _, rated in planned)) <= MOST_CONTRASTS:
        raise UserError(f"It has {n_contrasts:,} primary contrasts, and power takes 1 to {MOST_CONTRASTS}.")
    if len(data.prompts) < _FEWEST_PROMPTS:
        raise UserError(
            f"It needs ratings for at least {_FEWEST_PROMPTS} prompts, and has {len(data.prompts)}."
        )
    return [_fit_scale(model, rated, bounds[model.scale]) for model, rated in planned]


def _fit_scale(model: Model, rated: list[tuple[Comparison, Floats]], bounds: Bounds) -> ScaleModel:
    own, grid = model.sampling, model.grid
    if len(own.y) - (own.text.max() + 1) < _FEWEST_REPEATS or own.item.max() + 1 < _FEWEST_PROMPTS:
        raise UserError(
            f"To tell the texts' noise from the raters', it needs at least {_FEWEST_PROMPTS} prompts with "
            f"texts that two or more people rated, and the ratings of {model.scale} have too few."
        )
    parts = dict(model.fit.variances)
    noise = (
        sum(parts.values()) - parts.get("prompt", 0) - parts.get("rater", 0) - parts.get("rater:prompt", 0)
    )
    if not noise > max(model.fit.resolution**2, ROUNDING):
        raise UserError(f"The contrasts on {model.scale} do not vary, so their noise can't be estimated.")

    # The mixed model has one row for a rater's copies of a text. Their disagreement belongs to the residual.
    ratings, cell, n_copies = own.panel.values[:, 0], model.cell[own.place], np.bincount(own.place)
    n_repeats = len(ratings) - len(own.y)
    disagreement = np.sum((ratings - own.y[own.place]) ** 2) / max(n_repeats, 1)
    parts["residual"] += disagreement * np.mean(1 - 1 / n_copies)
    means = np.clip(model.fit.means, *bounds)
    variances = np.bincount(cell, (ratings - means[cell]) ** 2) / np.bincount(cell)
    variances *= sum(parts.values()) / variances[model.cell].mean()
    spreads = _shrunk(spreads_before_censoring(means, variances, bounds), int(own.item.max()) + 1)
    is_repeated = np.bincount(model.cell, n_copies > 1) > 0
    shares = _shares(parts, disagreement, is_repeated, means, spreads, bounds)

    weights = np.array([weights for _, weights in rated])
    claims, profile = _claims(grid, model.scale, [each for each, _ in rated], weights, spreads)
    copies = np.bincount(grid.cells)[grid.cells[model.conditions]]
    has_dose = grid.dose is not None
    return ScaleModel(model.scale, bounds, weights, claims, copies, means, spreads, profile, shares, has_dose)


def _shrunk(spreads: Floats, n_prompts: int) -> Floats:
    """Draw the cells' SDs towards their median, as far as a sample of so many prompts explains their scatter.

    Left alone, those that are low by luck would make power look higher than it is.
    """
    logs = np.log(spreads / np.median(spreads))
    error = 1 / (n_prompts - 1)
    return np.median(spreads) * np.exp(logs * (1 - error / max(np.mean(logs**2), error)))


def _shares(
    parts: Mapping[str, float],
    disagreement: float,
    is_repeated: np.ndarray,
    means: Floats,
    spreads: Floats,
    bounds: Bounds,
) -> Shares:
    """Split the latent variance by how alike two ratings are that share a prompt, a text, a rater or more."""
    variances, is_one_cell = variances_after_censoring(means, spreads, bounds), np.eye(len(means), dtype=bool)
    scaling = variances.mean() / sum(parts.values())  # Shrinking moved the variances.

    def alike(pairs: np.ndarray, *names: str) -> float:
        covariance = sum(parts.get(name, 0) for name in names) * scaling
        return max(correlation_before_censoring(covariance, pairs, means, spreads, bounds), 0)

    prompt, visit = alike(~is_one_cell, "prompt"), alike(~is_one_cell, "prompt", "rater", "rater:prompt")
    text = float(np.clip(alike(is_one_cell, "prompt", "text", "prompt:condition") - prompt, 0, 1 - visit))
    rater, personal = max(visit - prompt, 0), max(1 - visit - text, 0)
    residual = personal
    if is_repeated.any():
        shared = variances[is_repeated].mean() - disagreement
        residual = min(
            1 - correlation_before_censoring(shared, np.diag(is_repeated), means, spreads, bounds), personal
        )
    lasting = alike(~is_one_cell, "rater")
    slopes = _USUAL_SLOPES * personal
    if "rater:condition" in parts:
        slopes = float(np.clip(alike(is_one_cell, "rater", "rater:condition") - lasting, 0, personal))
    by_prompt = max(rater - lasting, 0) if "rater:prompt" in parts else 0.0
    return Shares(prompt, text, rater, personal - residual, residual, by_prompt, slopes)


def _claims(
    grid: Grid, scale: str, comparisons: list[Comparison], weights: Floats, spreads: Floats
) -> tuple[list[str], Floats]:
    """What each contrast would establish, and each cell's gain when the effect is one point.

    Contrasts of marginal means only take their place in Holm's adjustment.
    """
    is_plain = np.array([each.marginal_factor is None for each in comparisons])
    if not grid.is_unsteered.any():
        # Not every pair can differ by the same amount, so one condition stands above the rest. It has the
        # median spread: one that is always rated alike would be told from the others with hardly any data.
        cells = np.flatnonzero(weights.any(axis=0))
        typical = cells[spreads[cells] == np.sort(spreads[cells])[len(cells) // 2]][-1]
        return np.where(is_plain, scale, "").tolist(), np.eye(weights.shape[1])[typical]
    series = [label({k: v for k, v in each.levels.items() if k != grid.dose}) for each in comparisons]
    is_named = grid.factors == [grid.dose]
    claim = np.array(
        [scale if is_named or name.lower() == scale else f"{name} on {scale}" for name in series]
    )
    claim[~is_plain] = ""
    gain = np.ones(len(comparisons))
    if grid.has_doses:
        dose = np.array([each.levels.get(grid.dose or "") or 0.0 for each in comparisons])
        top = np.array([np.abs(dose[claim == own]).max() for own in claim])
        np.divide(dose, top, out=gain, where=top > 0)
    # A condition that is set against several others gains only once.
    is_steered = np.maximum(weights, 0) * is_plain[:, None]
    return claim.tolist(), gain @ is_steered / np.maximum(is_steered.sum(axis=0), 1)
