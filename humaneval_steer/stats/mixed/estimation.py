"""Average-information REML (Gilmour, Thompson and Cullis, 1995), with Satterthwaite's degrees of freedom."""

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np

from humaneval_steer.stats.arrays import ROUNDING, Codes, Floats, is_nested, parents, quadratic, ratio
from humaneval_steer.stats.mixed.design import Blocks, Design, design_of
from humaneval_steer.stats.mixed.equations import Equations, Exact, MonteCarlo
from humaneval_steer.stats.threads import blas_threads

# Multiplications in one step of the exact fit. A dense system of 4,000 equations takes this many.
MOST_EXACT_COST = 4000.0**3
# A variance is zero when it is this share of the residual's, in a mean over a level's ratings.
_ZERO = 1e-8
# Added to the residual variance, as a share of the total, so that raters who agree perfectly leave a maximum.
_NUGGET = 1e-6
_MOST_STEPS = 100


class _Point:
    """The criterion and its derivatives at one value of the variance ratios."""

    def __init__(self, equations: Equations, y: Floats) -> None:
        self.equations, design = equations, equations.design
        self.ratios = np.array(list(equations.ratios.values()))
        self.df = max(len(y) - (design.cells.stop - design.cells.start), 1)
        self.solution = equations.solve(design.transposed @ y[:, None])[:, 0]
        self.residuals = y - design.matrix @ self.solution
        squares = self.residuals @ self.residuals + self.solution**2 @ equations.penalty + _NUGGET * (y @ y)
        self.variance = squares / self.df
        self.deviance = equations.log_determinant + self.df * np.log(squares) if squares > 0 else np.inf

    @cached_property
    def sums(self) -> list[Floats]:
        """Z'Py of each term, in residual standard deviations."""
        terms = self.equations.design.terms.values()
        return [np.bincount(codes, self.residuals) / np.sqrt(self.variance) for codes in terms]

    @cached_property
    def squares(self) -> Floats:
        return np.array([own @ own for own in self.sums])

    @cached_property
    def information(self) -> Floats:
        """The average information of the ratios, on the scale of the deviance."""
        terms = self.equations.design.terms.values()
        working = np.column_stack([own[codes] for own, codes in zip(self.sums, terms, strict=True)])
        found = working.T @ self.equations.residuals(working)
        return (found + found.T) / 2


class Fit:
    """A fitted model. Attributes with one row or column per cell follow the codes of `fixed`."""

    def __init__(self, point: _Point, is_free: np.ndarray, centres: Floats, scale: float) -> None:
        self._point, self.equations = point, point.equations
        self.terms = self.equations.design.terms
        self._free = [name for name, free in zip(self.terms, is_free, strict=True) if free]
        self._is_free, self._scale = is_free, scale
        self.is_approximate = not isinstance(self.equations, Exact)
        self.means = centres + scale * point.solution[self.equations.design.cells]
        self.residuals = scale * point.residuals
        residual = float(scale**2 * point.variance)
        found = (point.ratios * is_free * residual).tolist()
        # A standard error below this is the nugget's or rounding's, and stands for zero.
        is_bare = point.residuals @ point.residuals < _NUGGET * len(point.residuals) / 2
        self.resolution = 3 * residual**0.5 if is_bare else 1e-6 * scale
        self.variances = {**dict(zip(self.terms, found, strict=True)), "residual": residual}

    def predicted(self, name: str) -> Floats:
        """Each rating's best linear unbiased prediction of one term."""
        return self._scale * self._point.solution[self.equations.design.spans[name]][self.terms[name]]

    @cached_property
    def cell_columns(self) -> Floats:
        """The fixed cells' columns of C⁻¹."""
        cells = self.equations.design.cells
        return self.equations.solve(np.eye(cells.stop, cells.stop - cells.start, -cells.start))

    @cached_property
    def covariance(self) -> Floats:
        found = self.variances["residual"] * self.cell_columns[self.equations.design.cells]
        return (found + found.T) / 2

    @cached_property
    def variance_covariance(self) -> Floats:
        """The asymptotic covariance of `variances`. One that is zero counts as known."""
        variances = np.array(list(self.variances.values()))
        moves = np.eye(len(variances))[:, np.append(self._is_free, True)] * variances[-1]
        moves[:, -1] = variances
        return moves @ self._parameter_covariance @ moves.T

    def satterthwaite(self, weights: Floats) -> tuple[Floats, Floats]:
        """The variance and the degrees of freedom of each row's contrast of `means`."""
        variance = quadratic(weights, self.covariance)
        slopes = np.column_stack([*(quadratic(weights, slope) for slope in self._slopes), variance])
        df = ratio(2 * variance**2, quadratic(slopes, self._parameter_covariance))
        return variance, np.maximum(df, 1)

    @cached_property
    def _slopes(self) -> list[Floats]:
        """The derivatives of `covariance` by the ratios."""
        spans, ratios = self.equations.design.spans, self.equations.ratios
        parts = (self.cell_columns[spans[name]] / ratios[name] for name in self._free)
        return [self.variances["residual"] * part.T @ part for part in parts]

    @cached_property
    def _parameter_covariance(self) -> Floats:
        """Of the ratios above zero and the log residual variance, by the observed information."""
        point, free = self._point, self._is_free
        inner = point.information[np.ix_(free, free)] if self._free else np.zeros((0, 0))
        if isinstance(self.equations, Exact):
            with blas_threads(self.equations.design.rest.shape[0]):
                inner = 2 * inner - self.equations.squared_norms(self._free)
        edge = point.squares[free][:, None]
        return 2 * _inverse(np.block([[inner, edge], [edge.T, np.array([[point.df]])]]))


def reml(y: Floats, fixed: Codes, terms: Mapping[str, Codes], exact: bool | None = None) -> Fit:
    """Fit a mean for each fixed cell and a random intercept for each term. Checked against lmerTest.

    `fixed` numbers the cells from 0 with none empty. Terms that the design can't separate are dropped. Past
    `MOST_EXACT_COST`, or with `exact=False`, the variances are Monte Carlo REML estimates.
    """
    design = design_of(fixed, terms, exact, MOST_EXACT_COST)
    centres = np.bincount(fixed, y) / np.bincount(fixed)
    y, size = y - centres[fixed], np.abs(y).max()
    scale = float(y.std())
    if scale <= ROUNDING * size:
        # Nothing varies. Any residuals will do: the fit is scaled by zero, or by NaN without replicates.
        y, scale = np.cos(np.arange(len(y)) ** 2), 0.0 if len(y) > len(centres) else np.nan
    else:
        y = y / scale
    with blas_threads(design.rest.shape[0] * design.is_dense):
        point, is_free = _optimise_exactly(design, y) if design.is_dense else _optimise_roughly(design, y)
    fit = Fit(point, is_free, centres, scale)
    if not scale > 0:
        fit.means = centres
    return fit


def _optimise_exactly(design: Design, y: Floats) -> tuple[_Point, np.ndarray]:
    return _optimise(design, y, lambda ratios: Exact(design, ratios), 1e-9)


def _optimise_roughly(design: Design, y: Floats) -> tuple[_Point, np.ndarray]:
    # The preconditioner keeps the nested terms of the widest grouping together, as a rater's are.
    rest = {name: design.terms[name] for name in design.spans if name not in design.eliminated}
    block = np.arange(design.cells.stop)
    for outer, group in sorted(rest.items(), key=lambda term: -term[1].max()):
        for name, codes in rest.items():
            if is_nested(codes, group) and codes.max() < 200 * (group.max() + 1):
                block[design.spans[name]] = design.spans[outer].start + parents(codes, group)
    blocks = Blocks(design.rest, block[design.split :])
    point, is_free = _optimise(design, y, lambda ratios: MonteCarlo(design, ratios, blocks, 1e-4), 0.1)
    final = _Point(MonteCarlo(design, point.equations.ratios, blocks, 1e-8), y)
    if design.terms:
        final.information = point.information
    return final, is_free


def _optimise(
    design: Design, y: Floats, equations_at: Callable[[dict[str, float]], Equations], tolerance: float
) -> tuple[_Point, np.ndarray]:
    """Newton steps until the deviance has less than `tolerance` to gain. Also which ratios are above zero."""

    def at(ratios: Floats) -> _Point:
        return _Point(equations_at(dict(zip(design.terms, ratios.tolist(), strict=True))), y)

    levels = np.array([codes.max() + 1.0 for codes in design.terms.values()])
    floor = _ZERO * levels / len(y)
    point = at(_first_guess(design, y))
    for _ in range(_MOST_STEPS if design.terms else 0):
        traces = point.equations.traces()
        gradient = traces - point.squares
        curvature = point.information - np.outer(point.squares, point.squares) / point.df
        step = _bounded_step(gradient, curvature, floor - point.ratios)
        if -gradient @ step < tolerance:
            break
        # The deviance is far from quadratic in a variance, but close to it in the inverse of a mean square.
        share = np.minimum(step * traces / levels, 0.9)
        bent = np.where(point.ratios + step > 2 * floor, step / (1 - np.maximum(share, 0)), step)
        for move in (bent, *(step / 2**halvings for halvings in range(20))):
            trial = at(np.maximum(point.ratios + move, floor))
            if isinstance(trial.equations, MonteCarlo) or trial.deviance <= point.deviance:
                break
        else:
            break
        point = trial
    return point, point.ratios > 2 * floor


def _bounded_step(gradient: Floats, curvature: Floats, lowest: Floats) -> Floats:
    """The Newton step that takes no ratio below zero: the best over every choice of ratios held there."""
    best, gain, n = np.zeros_like(gradient), 0.0, len(gradient)
    for choice in range(2**n):
        held = (choice >> np.arange(n)) % 2 == 1
        step = np.where(held, lowest, 0)
        step[~held] = -_inverse(curvature[np.ix_(~held, ~held)]) @ (gradient + curvature @ step)[~held]
        if (step >= lowest).all():
            slope = gradient + curvature @ step
            if (slope[held] >= 0).all():
                return step
            if (found := float(-(gradient + slope) @ step)) > gain:
                best, gain = step, found
    return best


def _first_guess(design: Design, y: Floats) -> Floats:
    """Haseman-Elston regression: the product of two ratings estimates the variances that they share."""
    terms = list(design.terms.values())
    if not terms:
        return np.zeros(0)
    products = np.array([np.sum(np.bincount(codes, y) ** 2) - y @ y for codes in terms])
    variances = np.clip(_inverse(design.shared_pairs) @ products, 0.01, 1)
    return variances / max(1 - variances.sum(), 0.1)


def _inverse(matrix: Floats) -> Floats:
    """Of a symmetric matrix, leaving out the directions that the data say nothing of, as lmerTest does."""
    size = np.sqrt(np.maximum(np.abs(np.diag(matrix)), np.finfo(float).tiny))
    values, vectors = np.linalg.eigh(matrix / size / size[:, None])
    vectors = vectors[:, values > 1e-9] / size[:, None]
    return vectors / values[values > 1e-9] @ vectors.T
