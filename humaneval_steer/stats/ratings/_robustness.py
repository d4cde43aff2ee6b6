"""Do the conclusions survive other reasonable choices about the data?"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from operator import itemgetter

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import Row, pair_keys, table
from humaneval_steer.stats.contrasts import adjusted
from humaneval_steer.stats.grid import label
from humaneval_steer.stats.notes import collect_notes
from humaneval_steer.stats.ratings._effects import effect_rows
from humaneval_steer.stats.ratings._prepare import Prepared
from humaneval_steer.stats.ratings._tradeoffs import Margins, recommended, searches
from humaneval_steer.stats.ratings.model import models_of
from humaneval_steer.stats.ratings.sampling import observed
from humaneval_steer.stats.roles import Names, Roles, roles_of

# Up to so many prompts, a mixed model is fitted anew without each. Past it, one fit is close enough.
_MOST_REFITS = 30
# A prompt whose deletion leaves less than this share of a standard error held nearly all of the variance.
_COLLAPSE = 0.01
_NOTHING = {"effect": "not supported", "recommendation": "none"}
_contrast = itemgetter("scale", "contrast", "reference", "marginal_factor")
_NAMES = {"kind": pl.String, "variant": pl.String}
_SUMMARY_COLUMNS = {
    **_NAMES,
    **dict.fromkeys(["n_raters", "n_ratings", "n_effects_changed", "n_recommendations_changed"], pl.Int64),
    "largest_shift": pl.Float64,
}
_CHANGE_COLUMNS = {**_NAMES, **dict.fromkeys(["finding", "subject", "main", "changed_to"], pl.String)}


@dataclass(frozen=True)
class Variant:
    kind: str
    name: str
    data: Prepared
    left_out: int | None = None  # a prompt of `data` to leave out


@dataclass(frozen=True)
class Robustness:
    variants: pl.DataFrame  # one row per variant
    changes: pl.DataFrame  # a row for each conclusion that a variant changes


@dataclass(frozen=True)
class _Findings:
    verdicts: dict[tuple[str, str], str]  # by kind of finding and subject
    estimates: dict[str, float]


def robustness(
    main: Prepared,
    variants: Iterable[Variant],
    margin: Margins,
    quality: Names = None,
    lower_is_better: Names = None,
) -> Robustness:
    """Repeat the primary effects and the recommendations on each variant, and list what changes.

    An effect changes when its direction or its significance after Holm's adjustment does.
    `largest_shift` is the largest move of a primary estimate, in rating points.
    """
    roles = roles_of(main.scales, quality, lower_is_better)
    expected = _findings(main, _effects(main, roles), margin, roles)
    summaries: list[Row] = []
    changes: list[Row] = []
    for variant in variants:
        found = _findings(variant.data, _effects_of(variant, roles), margin, roles)
        names = {"kind": variant.kind, "variant": variant.name}
        changed = [
            {**names, "finding": finding, "subject": subject, "main": verdict, "changed_to": new}
            for (finding, subject), verdict in expected.verdicts.items()
            if (new := found.verdicts.get((finding, subject), _NOTHING[finding])) != verdict
        ]
        shifts = [
            abs(found.estimates[k] - value) for k, value in expected.estimates.items() if k in found.estimates
        ]
        n_effects = sum(change["finding"] == "effect" for change in changed)
        changes += changed
        summaries.append(
            {
                **names,
                **_counts(variant),
                "n_effects_changed": n_effects,
                "n_recommendations_changed": len(changed) - n_effects,
                "largest_shift": max(shifts, default=None),
            }
        )
    return Robustness(table(summaries, _SUMMARY_COLUMNS), table(changes, _CHANGE_COLUMNS))


def without_each_prompt(data: Prepared) -> Iterator[Variant]:
    """Leave out one prompt at a time. Two must remain, or the conclusions would be of another kind."""
    for code, prompt in enumerate(data.prompts if len(data.prompts) > 2 else []):
        yield Variant("prompt", f"without prompt {prompt}", data, code)


def _effects(data: Prepared, roles: Roles) -> list[Row]:
    with collect_notes():  # the main analysis has made them
        return [row for row in effect_rows(data, roles, "effects") if row["family"] != "spillover"]


def _effects_of(variant: Variant, roles: Roles) -> list[Row]:
    data = variant.data
    if variant.left_out is None:
        return _effects(data, roles)
    if ("deletion", roles) not in data.cache:
        data.cache["deletion", roles] = _deletion(data, roles)
    return list(data.cache["deletion", roles](variant.left_out))


def _deletion(data: Prepared, roles: Roles) -> Callable[[int], list[Row]]:
    """The effects without a prompt: from the fit to all of them wherever that will do, and else refitted."""
    rows, parts = _effects(data, roles), {}
    for model in models_of(data):
        own = [
            row | {"n_prompts": max(row["n_prompts"] - 1, 1)} for row in rows if row["scale"] == model.scale
        ]
        is_exact = model.name == "paired t-test"
        if own and (is_exact or len(data.prompts) > _MOST_REFITS):
            deleted = model.without_each_prompt(np.array([row["__weights"] for row in own]))
            parts[model.scale] = own, deleted, np.array([row["std_error"] for row in own])
    scales = {row["scale"] for row in rows}

    def without(prompt: int) -> list[Row]:
        found, left = [], set(scales)
        for scale, (own, deleted, errors) in parts.items():
            columns = deleted(prompt)
            is_sound = (columns["std_error"] > _COLLAPSE * errors)[errors > 0].all()
            if is_sound and np.isfinite(columns["estimate"]).all():
                left.remove(scale)
                values = zip(own, *(column.tolist() for column in columns.values()), strict=True)
                found += [row | dict(zip(columns, new, strict=True)) for row, *new in values]
        return adjusted(found + (_refitted(data, rows, roles, left, prompt) if left else []))

    return without


def _refitted(data: Prepared, rows: list[Row], roles: Roles, scales: set[str], prompt: int) -> list[Row]:
    """The contrasts of `rows` on some scales. They keep their families, which depend on the other scales."""
    some = replace(data, panels=[panel for scale, panel in data.by_scale() if scale in scales])
    families = {_contrast(row): row["family"] for row in rows}
    with collect_notes():
        found = effect_rows(some.keeping(lambda panel: panel.item != prompt), roles, "effects")
    return [row | {"family": families[_contrast(row)]} for row in found if _contrast(row) in families]


def _counts(variant: Variant) -> Row:
    """The raters and the observed ratings that a variant keeps."""
    data = variant.data
    if "counts" not in data.cache:
        panels = [observed(panel) for _, panel in data.by_scale()]
        item, rater = (
            np.concatenate([np.zeros(0, int), *(getattr(p, n) for p in panels)]) for n in ("item", "rater")
        )
        pairs = np.divmod(np.unique(pair_keys(rater, item)), 1 << 32)
        only = pairs[1][np.bincount(pairs[0])[pairs[0]] == 1]
        data.cache["counts"] = (
            len(np.unique(rater)),
            len(item),
            Counter(only.tolist()),
            Counter(item.tolist()),
        )
    n_raters, n_ratings, raters_lost, ratings_lost = data.cache["counts"]
    return {
        "n_raters": n_raters - raters_lost[variant.left_out],
        "n_ratings": n_ratings - ratings_lost[variant.left_out],
    }


def _findings(data: Prepared, found: list[Row], margin: Margins, roles: Roles) -> _Findings:
    verdicts, estimates = {}, {}
    for row in (row for row in found if row["family"] == "primary"):
        subject = row["contrast"] + f" on {row['scale']}" * (row["scale"] != row.get("style"))
        subject += f" against {row['reference']}" * (row["reference"] != "unsteered")
        direction = "higher" if row["estimate"] > 0 else "lower"
        verdicts["effect", subject] = direction if row["is_significant"] else _NOTHING["effect"]
        estimates[subject] = row["estimate"]
    for series, steps in searches(data, found, margin, roles):
        best, subject = recommended(steps), label(series.levels) if series.levels else "steering"
        subject += " at negative strengths" * steps[0]["is_negative"]
        verdicts["recommendation", subject] = f"{best['strength']:g}" if best else _NOTHING["recommendation"]
    return _Findings(verdicts, estimates)
