"""Which strength to use, and why."""

import polars as pl

from humaneval_steer.stats.arrays import Row, table
from humaneval_steer.stats.grid import Baselines
from humaneval_steer.stats.ratings._prepare import Factors, Ratings
from humaneval_steer.stats.ratings._tradeoffs import (
    AIM,
    LOSS,
    MEASURES,
    VERDICTS,
    Margins,
    recommended,
    tradeoffs,
)
from humaneval_steer.stats.roles import Names


def recommendations(
    ratings: Ratings,
    margin: Margins,
    factors: Factors = None,
    baselines: Baselines | None = None,
    quality: Names = None,
    lower_is_better: Names = None,
) -> pl.DataFrame:
    """Each style's best strength, null where none is supported, with the reason. See `tradeoffs`."""
    return best_strengths(tradeoffs(ratings, margin, factors, baselines, quality, lower_is_better))


def best_strengths(steps: pl.DataFrame) -> pl.DataFrame:
    """Reduce the table that `tradeoffs` gives to a row for each style and sign of strength."""
    keys = [name for name in steps.columns if name not in ("strength", *MEASURES, *VERDICTS, *AIM, *LOSS)]
    rows = []
    for part in steps.partition_by(*keys, "is_negative"):
        own = part.to_dicts()
        best = recommended(own)
        tied = [step["strength"] for step in own if step["is_tied"]]
        deciding = _first_failure(own) or own[0]
        shared = {name: deciding[name] for name in (*keys, *AIM, "scale", "quality_scale", "margin")}
        reason = _why(best, own, tied) if best else _why_none(own)
        rows.append({**shared, **best, "tied_strengths": tied, "reason": reason})
    columns = {name: steps.schema[name] for name in (*keys, "strength")}
    return table(
        rows, {**columns, "tied_strengths": pl.List(pl.Float64), "reason": pl.String, **MEASURES, **AIM}
    )


def _change(step: Row) -> str:
    return "gain" if step["goal"] == "raise" else "fall"


def _why(best: Row, steps: list[Row], tied: list[float]) -> str:
    text = f"Strength {best['strength']:g} has the largest established {_change(best)}"
    text += " among those whose quality is non-inferior." if best["quality_scale"] else "."
    if tied:
        *others, last = (f"{strength:g}" for strength in tied)
        rivals = f"{', '.join(others)} or {last}" if others else last
        text += f" That {_change(best)} can't be told apart from the one at strength {rivals}."
    if failed := _first_failure(steps):
        text += f" {_failure(failed)}"
    if best["unit"] == "rater":
        text += " This holds for the texts rated, and says nothing of other prompts."
    return text


def _why_none(steps: list[Row]) -> str:
    first = steps[0]
    if first["scale"] is None:
        return "No one scale measures this style. Name a scale after it."
    if not any(step["is_supported"] for step in steps):
        return f"No {_change(first)} in {first['scale']} was established at any strength."
    if first["quality_scale"] is None:
        return f"There is a {_change(first)}, but no measure of quality to weigh it against."
    failed = _first_failure(steps)
    if failed is first:
        return f"{_failure(failed)} That is the weakest strength tried."
    return f"{_failure(failed)} No {_change(first)} was established at a weaker strength."


def _failure(step: Row) -> str:
    verdict = "is worse by more than" if step["is_collapsed"] else "may be worse by more than"
    return f"At strength {step['strength']:g}, {step['quality_scale']} {verdict} the non-inferiority margin."


def _first_failure(steps: list[Row]) -> Row:
    return next((step for step in steps if not step["is_acceptable"]), {})
