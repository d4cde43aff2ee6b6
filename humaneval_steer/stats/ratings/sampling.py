"""Who rated what on one scale: the samples that conclusions generalise over, and how they are crossed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from humaneval_steer.stats.arrays import Codes, Floats, distinct, firsts, is_nested, pair_keys, recode
from humaneval_steer.stats.ratings._prepare import Panel, Prepared

# A design with no more than this share of its ratings missing still counts as balanced.
_STRAY_GAPS = 0.005


@dataclass(frozen=True)
class Sampling:
    """Observed ratings, with one row per rater and text. Every code is numbered from 0."""

    y: Floats
    condition: Codes  # a cell of the grid, so unsteered copies are one
    item: Codes  # the prompt, or the text where there are not several prompts
    text: Codes
    rater: Codes
    source: Codes  # a row of `panel` that was averaged into this one
    place: Codes  # the row that each row of `panel` went into
    panel: Panel
    by_prompt: bool

    @cached_property
    def has_items(self) -> bool:
        return self.by_prompt or _count(self.text) > _count(self.condition)

    @property
    def has_raters(self) -> bool:
        return _count(self.rater) > 1

    @cached_property
    def is_crossed(self) -> bool:
        """Whether prompts and raters are two samples, neither within the other."""
        return self.has_items and self.has_raters and not is_nested(self.rater, self.item)

    @property
    def unit(self) -> str:
        name = "prompt" if self.by_prompt else "text"
        return f"{name} and rater" if self.is_crossed else name if self.has_items else "rater"

    @cached_property
    def is_balanced(self) -> bool:
        """Whether every prompt has every condition, and its raters, or all raters, rated all of them."""
        if self.has_items and not self.by_prompt:
            return False
        item = self.item if self.has_items else np.zeros_like(self.item)
        cell = recode(pair_keys(item, self.condition))
        if _count(cell) < _count(item) * _count(self.condition):
            return False
        n_texts = np.bincount(item[firsts(self.text)])
        n_raters = np.bincount(distinct(pair_keys(item, self.rater)) >> 32)
        if self.is_crossed:
            n_raters[:] = _count(self.rater)
        # Prompts count equally in the classical tests, which wastes ratings where some have far fewer.
        is_even = 2 * n_raters.min() >= np.median(n_raters)
        return bool(is_even and len(self.y) >= (1 - _STRAY_GAPS) * (n_texts @ n_raters))

    @cached_property
    def terms(self) -> dict[str, Codes]:
        """The random intercepts, by their names in the formula. The fit drops any it can't separate."""
        found = {"prompt": self.item} if self.by_prompt else {}
        found["text"] = self.text
        if self.by_prompt:
            found["prompt:condition"] = pair_keys(self.item, self.condition)
        found |= {"rater": self.rater, "rater:condition": pair_keys(self.rater, self.condition)}
        if self.by_prompt and self._are_prompts_rated_together():
            found["rater:prompt"] = pair_keys(self.rater, self.item)
        return found

    def _are_prompts_rated_together(self) -> bool:
        """Whether raters were dealt a prompt's texts together, or were shown them one after another."""

        def pairs(codes: Codes) -> float:
            counts = np.bincount(recode(codes))
            return float(counts @ (counts - 1.0))

        items = self.item[firsts(self.text)]
        chance = pairs(items) / (len(items) * (len(items) - 1))
        if pairs(pair_keys(self.rater, self.item)) > 1.5 * chance * pairs(self.rater):
            return True
        position = self.panel.position[self.source]
        if np.isnan(position).any():
            return False
        shown = pair_keys(self.rater, self.item)[np.lexsort((position, self.rater))]
        return bool(np.mean(shown[1:] == shown[:-1]) > max(1.5 * chance, 1 / 3))


def sampling_of(data: Prepared, panel: Panel) -> Sampling:
    """`panel` has one scale, and at least one observed rating."""
    panel = observed(panel)
    by_prompt = len(data.prompts) > 1 and bool(panel.item.min() < panel.item.max())
    condition = recode(data.grid.cells[panel.condition])
    # Without prompts, only the wording shows copies of a text, unless each condition has just the one.
    is_filed = bool(data.prompts) or data.texts.height == len(data.grid.levels)
    sample = recode(pair_keys(condition, (_samples(data) if is_filed else data.wording)[panel.text]))
    text = recode(pair_keys(panel.item, sample)) if by_prompt else sample
    item = panel.item if by_prompt else text
    place = recode(pair_keys(panel.rater, text))
    first = firsts(place)
    y = np.bincount(place, panel.values[:, 0]) / np.bincount(place)
    codes = (condition[first], recode(item[first]), text[first], recode(panel.rater[first]))
    return Sampling(y, *codes, first, place, panel, by_prompt)


def observed(panel: Panel) -> Panel:
    return panel.rows((panel.item >= 0) & ~panel.is_imputed[:, 0])


def _samples(data: Prepared) -> Codes:
    """Tells a prompt's texts in one condition apart. Unsteered copies of one text get the same number."""
    if "samples" not in data.cache:
        place = pl.int_range(pl.len()).over("prompt", *data.grid.factors)
        found = data.texts.select(place).to_series().to_numpy().astype(np.intp)
        steered = [panel.text[~data.grid.is_unsteered[panel.condition]] for panel in data.panels]
        if data.prompts and not any(found[texts].any() for texts in steered):
            found[:] = 0  # Nothing was sampled twice, so several unsteered texts are copies.
        if "text" in data.texts.columns and "text" not in data.grid.factors:
            found = np.where(data.texts["text"].is_null().to_numpy(), found, len(found) + data.wording)
        data.cache["samples"] = found
    return np.asarray(data.cache["samples"])


def _count(codes: Codes) -> int:
    return int(codes.max()) + 1
