"""The gain and the loss of quality at each strength."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeAlias

import numpy as np
import polars as pl

from humaneval_steer.errors import UserError
from humaneval_steer.stats.arrays import ALPHA, Floats, Row, floats, t_margin, table
from humaneval_steer.stats.contrasts import holm
from humaneval_steer.stats.grid import Baselines, Series
from humaneval_steer.stats.notes import collect_notes, note
from humaneval_steer.stats.ratings._effects import effect_rows
from humaneval_steer.stats.ratings._prepare import Factors, Ratings, prepare
from humaneval_steer.stats.ratings.followups import series_columns
from humaneval_steer.stats.ratings.model import model_of
from humaneval_steer.stats.roles import Measured, Names, Roles, roles_of

Margins: TypeAlias = float | Mapping[str, float]  # in rating points, for all quality scales or for each

MEASURES = {
    "scale": pl.String,
    "quality_scale": pl.String,
    "unit": pl.String,
    **floats("gain", "conf_low", "conf_high", "p_adjusted", "quality_change", "quality_bound", "margin"),
}
VERDICTS = dict.fromkeys(
    ["is_supported", "is_acceptable", "is_recommended", "is_tied", "is_collapsed"], pl.Boolean
)
LOSS = {"largest_loss": pl.Float64, "largest_loss_scale": pl.String}
AIM = {"goal": pl.String, "is_negative": pl.Boolean}


def tradeoffs(
    ratings: Ratings,
    margin: Margins,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
    lower_is_better: Names = None,
) -> pl.DataFrame:
    """A fixed-sequence non-inferiority test of quality, beside the gain at each strength.

    `margin` is the loss allowed, in rating points. A strength is acceptable if the one-sided 95% bound of its
    loss is within the margin on every quality scale, as is every weaker strength's. It is supported if its
    gain points the wanted way and passes Holm's adjustment in `effects`. The largest gain with both is
    recommended. Another with both is tied, unless it is worse in a direct contrast (Holm over the rivals).
    Negative strengths are searched on their own, for the largest fall of the style's scale.
    """
    data = prepare(ratings, factors, baselines)
    roles = roles_of(data.scales, quality, lower_is_better)
    with collect_notes():  # they belong to `effects`
        found = effect_rows(data, roles, "effects") if data.grid.has_doses else []

    def differ(best: Row, rivals: list[Row]) -> Floats:
        model = model_of(data, best["scale"])
        weights = np.array([model.difference([best["code"]], [step["code"]]) for step in rivals])
        return model.estimate(weights)["p_value"]

    return tradeoff_table(data, found, margin, roles, differ)


def tradeoff_table(
    data: Measured,
    found: list[Row],
    margin: Margins,
    roles: Roles,
    differ: Callable[[Row, list[Row]], Floats],
    is_overall: bool = False,
) -> pl.DataFrame:
    """From the effects in `found`. `differ` gives the p-values of the best step against its rivals.

    A scale that `is_overall` asks which text is better on the whole, so it needs no measure of quality.
    """
    rows = []
    for _, steps in searches(data, found, margin, roles, is_overall):
        best = recommended(steps)
        if rivals := [step for step in _candidates(steps) if step is not best]:
            for step, p in zip(rivals, holm(differ(best, rivals)), strict=True):
                step["is_tied"] = not p < ALPHA
        rows += steps
    if not rows:
        note("recommendations", "A recommendation needs unsteered text and at least one other strength.")
    columns = {"style": pl.String, **series_columns(data.grid), "strength": pl.Float64}
    return table(rows, {**columns, **MEASURES, **VERDICTS, **AIM, **LOSS})


def searches(
    data: Measured, found: list[Row], margin: Margins, roles: Roles, is_overall: bool = False
) -> Iterator[tuple[Series, list[Row]]]:
    """Each style with its strengths of one sign, judged by the effects in `found`. Ties are not marked."""
    by_key = {
        (*(row[name] for name in data.grid.factors), row["scale"]): row
        for row in found
        if row["reference"] == "unsteered" and row["marginal_factor"] is None
    }
    for series in data.grid.series if data.grid.has_doses else []:
        for sign in (1, -1):
            steps = list(_steps(data, series, sign, by_key, margin, roles, is_overall))
            if candidates := _candidates(steps):
                max(candidates, key=lambda step: abs(step["gain"]))["is_recommended"] = True
            if steps:
                yield series, steps


def recommended(steps: list[Row]) -> Row:
    """The step to use. Empty if there is none."""
    return next((step for step in steps if step["is_recommended"]), {})


def _steps(
    data: Measured,
    series: Series,
    sign: int,
    found: dict[tuple[object, ...], Row],
    margin: Margins,
    roles: Roles,
    is_overall: bool,
) -> Iterator[Row]:
    family = roles.families(data, [series.style])
    # A scale named after the style is its measure, even if that name is a quality's.
    named = [scale for scale in family if scale.lower() == str(series.style).lower()]
    own = named or [s for s in family if family[s] == "primary" and s.lower() not in roles.quality]
    scale = own[0] if len(own) == 1 else None
    wanted = min(sign, roles.sign(scale or ""))
    doses = series.of_sign(sign)
    keys = {strength: tuple(data.grid.levels[code].values()) for strength, code in doses.items()}
    rated = [s for s in family if s != scale and any((*key, s) in found for key in keys.values())]
    guards = [s for name in roles.quality for s in rated if s.lower() == name]
    is_acceptable = True
    for strength, key in keys.items():
        gain = found.get((*key, scale), {})
        costs = [_cost(s, found.get((*key, s), {}), margin, roles.sign(s)) for s in guards]
        cost = min(
            costs,
            key=lambda each: (not each["is_collapsed"], each["room"]),
            default={"room": 1 if is_overall and not named else -np.inf},
        )
        losses = {
            each["quality_scale"]: -roles.sign(each["quality_scale"]) * change / (each["margin"] or 1)
            for each in costs
            if not np.isnan(change := each["quality_change"])
        }
        is_acceptable = is_acceptable and cost["room"] > 0
        yield {
            **series.levels,
            **{
                name: gain.get(name)
                for name in ("std_error", "df", "conf_low", "conf_high", "p_adjusted", "unit")
            },
            "is_collapsed": False,
            **cost,
            "strength": strength,
            "code": doses[strength],
            "scale": scale,
            "gain": gain.get("estimate"),
            "goal": "raise" if wanted > 0 else "lower",
            "is_negative": sign < 0,
            "is_supported": bool(gain.get("is_significant") and wanted * gain["estimate"] > 0),
            "is_acceptable": is_acceptable,
            "is_recommended": False,
            "is_tied": False,
            "largest_loss": max(losses.values(), default=None),
            "largest_loss_scale": max(losses, key=losses.__getitem__, default=None),
        }


def _cost(scale: str, effect: Row, margins: Margins, sign: int) -> Row:
    """The change on one quality scale. `room` is how far its bound is inside the margin."""
    if isinstance(margins, Mapping) and scale not in margins:
        raise UserError(f"`margin` has no value for the quality scale {scale!r}.")
    margin = margins[scale] if isinstance(margins, Mapping) else margins
    change, std_error = effect.get("estimate", np.nan), effect.get("std_error", np.nan)
    reach = float(t_margin(std_error, effect.get("df", np.nan), 2 * ALPHA))
    if std_error == 0:
        # No prompt differed, so at most this share of prompts could lose a whole step of the scale.
        reach = (1 - ALPHA ** (1 / effect["n_prompts"])) * effect["__step"]
    return {
        "quality_scale": scale,
        "quality_change": change,
        "quality_bound": change - sign * reach,
        "margin": margin,
        "room": np.nan_to_num(sign * change - reach + margin, nan=-np.inf) / (margin or 1),
        "is_collapsed": bool(sign * change + reach < -margin),
    }


def _candidates(steps: list[Row]) -> list[Row]:
    return [step for step in steps if step["is_supported"] and step["is_acceptable"]]
