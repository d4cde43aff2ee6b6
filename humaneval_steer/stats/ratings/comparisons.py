"""Which conditions are set against which."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from humaneval_steer.stats.arrays import Row
from humaneval_steer.stats.grid import Grid, label

MOST_CONTRASTS = 5_000  # all pairs of 100 systems


@dataclass(frozen=True)
class Comparison:
    levels: Row
    conditions: list[int]
    reference: list[int]
    reference_label: str
    styles: tuple[object, ...]  # the styles being steered towards, on either side
    marginal_factor: str | None = None


def comparisons_of(grid: Grid) -> list[Comparison]:
    """Each pair of sides once. The list is cut off just past `MOST_CONTRASTS`."""
    found = [*with_baseline(grid), *_with_rivals(grid)] or list(islice(_in_pairs(grid), MOST_CONTRASTS + 1))
    seen = {_sides(grid, each) for each in found}
    for each in islice(_of_marginal_means(grid), MOST_CONTRASTS + 1):
        if (sides := _sides(grid, each)) not in seen:
            seen.add(sides)
            found.append(each)
    return found


def marginal_factors(grid: Grid) -> dict[str, dict[object, list[int]]]:
    """Each factor's levels with their conditions, in a study with several factors and no strengths."""
    found: dict[str, dict[object, list[int]]] = {name: {} for name in grid.factors}
    for code, levels in enumerate(grid.levels):
        for name, level in levels.items():
            if level is not None:
                found[name].setdefault(level, []).append(code)
    varied = {name: levels for name, levels in found.items() if len(levels) > 1}
    if len(varied) < 2 or grid.has_doses or grid.rivals:
        return {}
    # Steered styles are each judged on their own scale, not against each other.
    is_steered = bool(grid.is_unsteered.any())
    return {name: own for name, own in varied.items() if not (name == "style" and is_steered)}


def like_with_like(grid: Grid, factor: str, sides: list[list[int]]) -> list[list[int]] | None:
    """Keep each side's conditions at the levels of the crossed factors that all the sides have.

    None if they have none in common, since a difference could then be the other factor's.
    """
    for name in grid.factors:
        pairs = {(each[factor], each[name]) for each in grid.levels if None not in (each[factor], each[name])}
        is_nested = any(len(set(own)) == len(pairs) for own in zip(*pairs, strict=True))
        values = [found for side in sides if (found := {grid.levels[code][name] for code in side} - {None})]
        if values and not is_nested:
            if not (shared := set.intersection(*values)):
                return None
            sides = [[code for code in side if grid.levels[code][name] in (*shared, None)] for side in sides]
    return sides


def _sides(grid: Grid, each: Comparison) -> frozenset[frozenset[int]]:
    return frozenset(frozenset(grid.cells[side].tolist()) for side in (each.conditions, each.reference))


def with_baseline(grid: Grid) -> Iterator[Comparison]:
    """Each condition against unsteered text, or against the baseline of a study of systems."""
    for code in np.flatnonzero(~grid.is_unsteered).tolist() if grid.is_unsteered.any() else []:
        levels = grid.levels[code]
        reference = np.flatnonzero(grid.reference_for(levels)).tolist()
        if reference:
            yield Comparison(
                levels, [code], reference, grid.reference_label(reference), (levels.get("style"),)
            )


def _with_rivals(grid: Grid) -> Iterator[Comparison]:
    """Against a named baseline with all else equal. One that has no strength is met at every strength."""
    steered = np.flatnonzero(~grid.is_unsteered).tolist()
    for factor, level in grid.rivals.items():
        for rival in (code for code in steered if grid.levels[code][factor] == level):
            shared = {k: v for k, v in grid.levels[rival].items() if k != factor and v is not None}
            if not shared.get(grid.dose or ""):
                shared.pop(grid.dose or "", None)
            matches = grid.where(**shared)
            for code in (code for code in steered if matches[code] and grid.levels[code][factor] != level):
                yield _between(grid, rival, code)


def _in_pairs(grid: Grid) -> Iterator[Comparison]:
    groups: list[list[int]] = []
    for varied in grid.factors:
        alike: dict[tuple[object, ...], list[int]] = {}
        for code, levels in enumerate(grid.levels):
            alike.setdefault(tuple(levels[name] for name in levels if name != varied), []).append(code)
        groups += [codes for codes in alike.values() if len(codes) > 1]
    # Where a factor names each condition, as a system's name does, every pair differs in that one.
    names_each = any(
        len({levels[name] for levels in grid.levels}) == len(grid.levels) for name in grid.factors
    )
    for codes in [list(range(len(grid.levels)))] if names_each or not groups else groups:
        yield from (_between(grid, first, second) for first, second in combinations(codes, 2))


def _between(grid: Grid, reference: int, code: int) -> Comparison:
    other, levels = grid.levels[reference], grid.levels[code]
    return Comparison(levels, [code], [reference], label(other), (other.get("style"), levels.get("style")))


def _of_marginal_means(grid: Grid) -> Iterator[Comparison]:
    for factor, levels in marginal_factors(grid).items():
        baseline = grid.baselines.get(factor)
        pairs = [(baseline, level) for level in levels if level != baseline]
        for first, second in pairs if baseline in levels else combinations(levels, 2):
            if not (sides := like_with_like(grid, factor, [levels[first], levels[second]])):
                continue
            reference, own = sides
            styles = (first, second) if factor == "style" else ()
            yield Comparison({factor: second}, own, reference, label({factor: first}), styles, factor)
