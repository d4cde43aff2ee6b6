"""One model of a scale's ratings answers every contrast, so that contrasts add up."""

from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import count
from typing import Protocol

import numpy as np
from scipy import special

from humaneval_steer.stats.arrays import (
    ALPHA,
    ROUNDING,
    Codes,
    Floats,
    Mask,
    Row,
    firsts,
    pair_keys,
    parents,
    ratio,
    recode,
)
from humaneval_steer.stats.clusters import ClusteredMeans
from humaneval_steer.stats.contrasts import t_tests
from humaneval_steer.stats.mixed import Fit, Sandwich, influence, reml
from humaneval_steer.stats.ratings._prepare import Panel, Prepared
from humaneval_steer.stats.ratings.sampling import observed, sampling_of

# With fewer prompts or crossed raters, a test of each contrast alone has less power than a pooled one.
FEWEST_FOR_CLASSICAL = 30
# Among systems, the variances are pooled until one condition's SD is this many times another's.
UNEQUAL_SYSTEMS = 2.0
FEWEST_TO_CLUSTER = 10


class _Errors(Protocol):
    def satterthwaite(self, weights: Floats) -> tuple[Floats, Floats]: ...


class Model:
    """The mean of each cell, which is a condition or a condition within a group of raters."""

    def __init__(self, data: Prepared, panel: Panel, groups: Codes | None = None) -> None:
        self.scale, self.grid = panel.scales[0], data.grid
        self.has_rater_ids = data.has_rater_ids
        self.sampling = own = sampling_of(data, panel)
        group = np.zeros_like(own.rater) if groups is None else groups[own.panel.rater[own.source]]
        self.cell = recode(pair_keys(group, own.condition))
        first = firsts(self.cell)
        self.conditions = own.panel.condition[own.source[first]]  # one of each cell's conditions
        self._groups = group[first]

    @cached_property
    def fit(self) -> Fit:
        return reml(self.sampling.y, self.cell, self.sampling.terms)

    @property
    def formula(self) -> str:
        return " + ".join(["rating ~ condition", *(f"(1 | {name})" for name in self.fit.terms)])

    @cached_property
    def name(self) -> str:
        """The test that the design calls for."""
        own = self.sampling
        if not own.is_balanced:
            return "mixed model"
        is_large = all(
            codes.max() + 1 >= FEWEST_FOR_CLASSICAL for codes in self._samples[: 1 + own.is_crossed]
        )
        if own.is_crossed:
            return "quasi-F test" if is_large else "mixed model"
        # Pooling gains nothing with two conditions, and one rater's or scorer's variances are seldom alike.
        if is_large or own.condition.max() < 2 or not own.has_raters or self.levene[0] < ALPHA:
            return "paired t-test" if own.has_items else "t-test over raters"
        return "mixed model"

    @property
    def is_mixed(self) -> bool:
        return self.name == "mixed model"

    @cached_property
    def is_robust(self) -> bool:
        """Whether the standard errors leave each condition its own variance."""
        if not self.is_mixed:
            return True
        p_value, sd_ratio = self.levene
        if self.grid.dose is not None or not self.sampling.is_crossed:
            return p_value < ALPHA
        # A few raters can't show each system's own variance, so among systems theirs is always pooled.
        has_many_raters = self.sampling.rater.max() + 1 >= FEWEST_TO_CLUSTER
        return p_value < ALPHA and sd_ratio > UNEQUAL_SYSTEMS and bool(has_many_raters)

    @property
    def means(self) -> Floats:
        return self.fit.means if self.is_mixed else self._clustered.means

    @property
    def counts(self) -> Codes:
        """The ratings in each cell."""
        return np.bincount(self.cell[self.sampling.place])

    def has_all(self, conditions: list[int]) -> bool:
        return set(self.grid.cells[conditions].tolist()) <= set(self._grid_cells.tolist())

    def mean_of(self, conditions: Mask | list[int], group: int = 0) -> Floats | None:
        """The weights that average the cells of some conditions. None if none of them was rated."""
        is_wanted = np.bincount(self.grid.cells[conditions], minlength=len(self.grid.cells)) > 0
        chosen = is_wanted[self._grid_cells] & (self._groups == group)
        return chosen / chosen.sum() if chosen.any() else None

    def difference(
        self, conditions: Mask | list[int], reference: Mask | list[int], group: int = 0
    ) -> Floats | None:
        own, other = self.mean_of(conditions, group), self.mean_of(reference, group)
        return None if own is None or other is None else own - other

    def estimate(self, weights: Floats) -> dict[str, Floats]:
        """Each row's contrast with its t-test. A side that rests on one prompt or one rater has no test."""
        variance, df = self._errors.satterthwaite(weights)
        for lone in self._lone_levels:
            for side in (weights > 0, weights < 0):
                lowest = np.where(side, lone, np.inf).min(axis=1)
                variance[(lowest >= 0) & (lowest == np.where(side, lone, -1).max(axis=1))] = np.nan
        rounding = max(ROUNDING * np.abs(self.sampling.y).max(), self.fit.resolution if self.is_mixed else 0)
        return t_tests(weights @ self.means, variance, df, rounding)

    def rows(self, contrasts: list[Floats]) -> list[Row]:
        """The INFERENCE columns that need no family, and `reference_mean`."""
        if not contrasts:
            return []
        weights, own = np.array(contrasts), self.sampling
        columns = self.estimate(weights) | {
            "reference_mean": np.maximum(-weights, 0) @ self.means,
            "n_prompts": self._reach(own.item, weights)
            if own.has_items
            else np.ones(len(weights), dtype=int),
            "n_raters": self._reach(own.rater, weights)
            if self.has_rater_ids
            else np.full(len(weights), None),
        }
        values = zip(*(column.tolist() for column in columns.values()), strict=True)
        shared: Row = {"scale": self.scale, "unit": own.unit}
        if not columns["std_error"].all():
            answers = np.unique(own.y)
            shared["__step"] = np.diff(answers).min() if len(answers) > 1 else 1
        return [dict(zip(columns, row, strict=True)) | shared for row in values]

    def without_each_prompt(self, weights: Floats) -> Callable[[int], dict[str, Floats]]:
        """Case deletion from this one fit: `estimate` without a prompt, by its place in the study's.

        It is exact for the paired t-test. Otherwise it is a one-step estimate at the fitted variances.
        """
        own, whole = self.sampling, self.estimate(weights)
        items = dict(zip(parents(own.item, own.panel.item[own.source]).tolist(), count()))
        scores, shares = influence(self.fit, own.item) if self.is_mixed else self._clustered.influence()
        squares, total = weights**2, weights**2 @ shares.sum(axis=0)

        def without(prompt: int) -> dict[str, Floats]:
            if prompt not in items or not own.by_prompt:
                return whole
            leverage = squares @ shares[items[prompt]] / total
            shift = ratio(weights @ scores[items[prompt]], 1 - leverage)
            variance = ratio(
                whole["std_error"] ** 2 - self.is_robust * shift**2, 1 - (1 + self.is_robust) * leverage
            )
            return t_tests(whole["estimate"] - shift, variance, np.maximum(whole["df"] - 1, 1))

        return without

    def adjusted_ratings(self) -> Floats:
        """The ratings less what the model puts down to their raters' leniency."""
        is_adjusted = self.is_mixed and "rater" in self.fit.terms
        return self.sampling.y - (self.fit.predicted("rater") if is_adjusted else 0)

    @cached_property
    def levene(self) -> tuple[float, float]:
        """Levene's test that the conditions spread alike, with texts as units, and the ratio of their SDs."""
        own, fit = self.sampling, self.fit
        shared = (fit.predicted(name) for name in ("prompt", "rater", "rater:prompt") if name in fit.terms)
        squares = (own.y - fit.means[self.cell] - sum(shared)) ** 2
        unit = recode(pair_keys(own.text, self.cell)) if own.has_items else np.arange(len(squares))
        spread, cell = np.sqrt(np.bincount(unit, squares) / np.bincount(unit)), parents(unit, self.cell)
        centres = (np.bincount(cell, spread) / np.bincount(cell))[cell]
        between, within = np.sum((centres - spread.mean()) ** 2), np.sum((spread - centres) ** 2)
        df1, df2 = cell.max(), len(cell) - cell.max() - 1
        if not (df1 and df2 and between > ROUNDING * spread @ spread):
            return 1.0, 1.0
        variances = np.bincount(self.cell, squares) / np.bincount(self.cell)
        with np.errstate(divide="ignore"):
            statistic, widest = between / df1 / (within / df2), variances.max() / variances.min()
        return float(special.fdtrc(df1, df2, statistic)), float(np.sqrt(widest))

    @cached_property
    def _grid_cells(self) -> Codes:
        return self.grid.cells[self.conditions]

    @cached_property
    def _clustered(self) -> ClusteredMeans:
        own = self.sampling
        return ClusteredMeans(own.y, self.cell, self._samples[0], own.rater if own.is_crossed else None)

    @cached_property
    def _errors(self) -> _Errors:
        if not self.is_mixed:
            return self._clustered
        return (
            Sandwich(self.fit, self._samples[: 1 + self.sampling.is_crossed]) if self.is_robust else self.fit
        )

    @property
    def _samples(self) -> list[Codes]:
        own = self.sampling
        return [own.item] * own.has_items + [own.rater] * (own.has_raters or not own.has_items)

    @cached_property
    def _lone_levels(self) -> list[Codes]:
        """For each sample, the one level that each cell rests on, or -1 where it has several."""
        found = []
        for codes in self._samples:
            lone = parents(self.cell, codes)
            lone[self.cell[lone[self.cell] != codes]] = -1
            found.append(lone)
        return found

    def _reach(self, codes: Codes, weights: Floats) -> Codes:
        """How many of the prompts or raters have a rating in each contrast's cells."""
        has = np.zeros((weights.shape[1], codes.max() + 1), dtype=bool)
        has[self.cell, codes] = True
        packed = np.packbits(has, axis=1)
        return np.array([np.bitwise_count(np.bitwise_or.reduce(packed[row != 0])).sum() for row in weights])


def model_of(data: Prepared, scale: str) -> Model:
    return _models(data)[scale]


def models_of(data: Prepared) -> Iterator[Model]:
    """The model of each scale that has observed ratings."""
    yield from _models(data).values()


def _models(data: Prepared) -> dict[str, Model]:
    if "models" not in data.cache:
        panels = sorted(data.by_scale(), key=lambda each: each[0])
        data.cache["models"] = {
            scale: Model(data, panel) for scale, panel in panels if len(observed(panel).text)
        }
    return dict(data.cache["models"])
