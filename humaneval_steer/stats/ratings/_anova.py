"""Repeated-measures, between and mixed ANOVA, from orthonormal contrasts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import combinations
from math import prod

import numpy as np
import polars as pl
from scipy import special

from humaneval_steer.stats.arrays import (
    ROUNDING,
    Codes,
    Floats,
    Row,
    floats,
    group_means,
    pair_keys,
    recode,
    table,
)
from humaneval_steer.stats.grid import Baselines, Grid
from humaneval_steer.stats.notes import note
from humaneval_steer.stats.ratings._prepare import Factors, Panel, Prepared, Ratings, prepare

COLUMNS = {
    **dict.fromkeys(["scale", "unit", "term", "kind"], pl.String),
    "n_units": pl.Int64,
    **floats("df1", "df2", "epsilon", "f", "p_value", "eta_p2", "mauchly_w", "mauchly_p"),
}
_MOST_CELLS = 2_000


class _DoesNotApply(Exception):
    """The reason why these units can't be analysed."""


@dataclass(frozen=True)
class _Layout:
    """Cell means, and the number of levels of each factor."""

    means: Floats  # units × within cells × scales
    group: Codes  # each unit's between cell
    within: dict[str, int]
    between: dict[str, int]
    n_dropped: int


def anova(ratings: Ratings, factors: Factors = None, baselines: Baselines | None = None) -> pl.DataFrame:
    """ANOVA on cell means, by rater and by prompt, always Greenhouse-Geisser corrected.

    With E the error matrix of a term's q orthonormal contrasts, epsilon = tr(E)² / (q tr(E²)). Mauchly's
    test is null where there are fewer error degrees of freedom than contrasts. A factor that never
    varies within a unit is a between factor, with type III sums of squares.
    Checked against R's afex and against pingouin.
    """
    data = prepare(ratings, factors, baselines)
    if len(data.grid.levels) < 2:
        note("anova", "There is one condition only, so there is nothing to compare.")
        return table([], COLUMNS)
    if not data.prompts:
        note("anova", "There is no ANOVA by prompt, because the ratings name no prompts.")
    if not data.has_rater_ids:
        note("anova", "There is no ANOVA by rater, because the ratings name no raters.")
    rows = [
        row
        for unit in ["rater"] * data.has_rater_ids + ["prompt"] * bool(data.prompts)
        for panel in data.panels
        for row in _by_unit(data, panel, unit)
    ]
    return table(rows, COLUMNS, sort="scale")


def _by_unit(data: Prepared, panel: Panel, unit: str) -> Iterator[Row]:
    def tell(text: str) -> None:
        for scale in [None] if len(data.panels) == 1 else panel.scales:
            note("anova", text, scale)

    if unit == "prompt":
        panel = panel.rows((panel.item >= 0) & (panel.item < len(data.prompts)))
    levels = _levels(data.grid, panel.condition)
    if not _is_factorial(levels):
        steered = panel.rows(~data.grid.is_unsteered[panel.condition])
        steered_levels = _levels(data.grid, steered.condition)
        if steered_levels and _is_factorial(steered_levels):
            tell("The baseline is left out, because it is not crossed with every factor.")
            panel, levels = steered, steered_levels
        else:
            tell("Some combinations of factors were not run, so the conditions are compared as one factor.")
            levels = {"condition": recode(panel.condition)}
    try:
        layout = _layout(recode(panel.rater if unit == "rater" else panel.item), levels, panel.values, unit)
    except _DoesNotApply as reason:
        tell(f"There is no ANOVA by {unit}, because {reason}.")
        return
    if layout.n_dropped:
        tell(f"The ANOVA by {unit} leaves out the {unit}s that lack a condition ({layout.n_dropped:,}).")
    for term in _terms(list(levels)):
        for scale, row in zip(panel.scales, _test(layout, term), strict=True):
            if np.isnan(row["f"]):
                note("anova", f"F by {unit} is undefined where the ratings leave no error variance.", scale)
            yield {"scale": scale, "unit": unit, "term": ":".join(term), **row}


def _levels(grid: Grid, condition: Codes) -> dict[str, Codes]:
    """Each row's level of each factor that varies."""
    present, place = np.unique(condition, return_inverse=True)
    codes = {name: recode(np.array([repr(grid.levels[c][name]) for c in present])) for name in grid.factors}
    return {name: code[place] for name, code in codes.items() if code.any()}


def _sizes(levels: dict[str, Codes]) -> dict[str, int]:
    return {name: int(codes.max()) + 1 for name, codes in levels.items()}


def _cell(levels: dict[str, Codes], sizes: dict[str, int]) -> Codes:
    return reduce(lambda cell, name: cell * sizes[name] + levels[name], sizes, np.zeros(1, dtype=np.intp))


def _is_factorial(levels: dict[str, Codes]) -> bool:
    sizes = _sizes(levels)
    return len(np.unique(_cell(levels, sizes))) == prod(sizes.values())


def _layout(units: Codes, levels: dict[str, Codes], values: Floats, unit: str) -> _Layout:
    if not levels:
        raise _DoesNotApply("only one condition was rated")
    n_units, sizes = int(units.max()) + 1, _sizes(levels)
    if n_units < 2:
        raise _DoesNotApply(f"there is only one {unit}")
    if prod(sizes.values()) > _MOST_CELLS:
        raise _DoesNotApply(f"there are more than {_MOST_CELLS:,} conditions")
    between = {
        name: n for name, n in sizes.items() if len(np.unique(pair_keys(units, levels[name]))) == n_units
    }
    within = {name: n for name, n in sizes.items() if name not in between}
    n_cells = prod(within.values())
    cell = units * n_cells + _cell(levels, within)
    is_complete = np.bincount(np.unique(cell) // n_cells) == n_cells
    # A complete minority is an odd subset of the sample, not the sample.
    if is_complete.mean() < 0.5:
        raise _DoesNotApply(f"most {unit}s lack some conditions (the effects do not need them all)")
    group = np.zeros(n_units, dtype=np.intp)
    group[units] = _cell(levels, between)
    counts = np.bincount(group[is_complete], minlength=prod(between.values()))
    if counts.min() == 0 or counts.max() == 1:
        raise _DoesNotApply(f"there are too few complete {unit}s in each group")
    means = group_means(cell, values, n_units * n_cells).reshape(n_units, n_cells, -1)
    return _Layout(means[is_complete], group[is_complete], within, between, int((~is_complete).sum()))


def _terms(factors: list[str]) -> list[tuple[str, ...]]:
    return [term for order in range(1, len(factors) + 1) for term in combinations(factors, order)]


def _contrasts(sizes: dict[str, int], term: tuple[str, ...]) -> Floats:
    """Orthonormal contrasts of the cells, one a column, that span a term."""
    matrix = np.ones((1, 1))
    for name, n in sizes.items():
        basis = np.linalg.qr(np.ones((n, 1)), mode="complete").Q
        matrix = np.kron(matrix, basis[:, 1:] if name in term else basis[:, :1])
    return matrix


def _test(layout: _Layout, term: tuple[str, ...]) -> Iterator[Row]:
    """One term's row for each scale."""
    within, between = _contrasts(layout.within, term), _contrasts(layout.between, term)
    counts = np.bincount(layout.group)
    n_units, q = len(layout.group), within.shape[1]
    df_error = n_units - len(counts)
    n_between = sum(name in layout.between for name in term)
    kind = "within" if n_between == 0 else "between" if n_between == len(term) else "mixed"
    for means in np.ascontiguousarray(layout.means.transpose(2, 0, 1)):
        scores = means @ within
        centres = group_means(layout.group, scores)
        residuals = scores - centres[layout.group]
        error = residuals.T @ residuals
        effect = between.T @ centres
        ss_effect = np.sum(effect * np.linalg.solve(between.T @ (between / counts[:, None]), effect))
        ss_error = np.trace(error)
        if ss_error <= ROUNDING**2 * np.sum(means**2):
            yield {"kind": kind, "n_units": n_units, "f": np.nan}
            continue
        epsilon = ss_error**2 / (q * np.sum(error**2))
        df1, df2 = epsilon * q * between.shape[1], epsilon * q * df_error
        f = (ss_effect / df1) / (ss_error / df2)
        yield {
            "kind": kind,
            "n_units": n_units,
            "df1": df1,
            "df2": df2,
            "epsilon": epsilon,
            "f": f,
            "p_value": special.fdtrc(df1, df2, f),
            "eta_p2": ss_effect / (ss_effect + ss_error),
            **_mauchly(error, df_error, len(within)),
        }


def _mauchly(error: Floats, df: int, n_cells: int) -> Row:
    """Mauchly's W, and its p by Box's two-term chi-square series as R evaluates it."""
    q = len(error)
    if q < 2 or df < q:
        return {}
    roots = np.linalg.eigvalsh(error)
    if roots[0] <= ROUNDING * roots[-1]:
        return {}
    log_w = np.log(roots / roots.mean()).sum()
    rho = 1 - (2 * q**2 + q + 2) / (6 * q * df)
    cubic = 2 * q**3 + 6 * q**2 + 3 * n_cells + 2
    second = (q + 2) * (q - 1) * (q - 2) * cubic / (288 * (df * q * rho) ** 2)
    chi2, chi2_df = max(-df * rho * log_w, 0), q * (q + 1) / 2 - 1
    p, p_next = special.chdtrc([chi2_df, chi2_df + 4], chi2)
    return {"mauchly_w": np.exp(log_w), "mauchly_p": min(p + second * (p_next - p), 1.0)}
