"""Henderson's mixed-model equations C = W'W + diag(1 / ratio), at given ratios to the residual variance.

P = I - W C⁻¹ W' is the REML projection. The block-diagonal part A is eliminated, which leaves the Schur
complement S. `Exact` inverts S. `MonteCarlo` only multiplies by it, for designs too large for that.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from humaneval_steer.stats.arrays import Floats
from humaneval_steer.stats.mixed.design import Blocks, Design

_BATCH_CELLS = 8_000_000  # of a matrix with a row a rating


class Equations(ABC):
    log_determinant = np.nan  # of C, with the ratios' own

    def __init__(self, design: Design, ratios: Mapping[str, float]) -> None:
        self.design, self.ratios = design, dict(ratios)
        self.penalty = design.per_column({name: 1 / ratio for name, ratio in ratios.items()})
        self.block_inverse, self._log_blocks = design.blocks.inverse(self.penalty[: design.split])

    def solve(self, right: Floats) -> Floats:
        """C⁻¹ times a matrix."""
        first, coupling = right[: self.design.split], self.design.coupling
        rest = self._solve_rest(right[self.design.split :] - coupling.T @ (self.block_inverse @ first))
        return np.vstack([self.block_inverse @ (first - coupling @ rest), rest])

    def residuals(self, values: Floats) -> Floats:
        """P times a matrix."""
        return values - self.design.matrix @ self.solve(self.design.transposed @ values)

    def simulated(self, n_draws: int) -> Iterator[Floats]:
        """Batches of P y for ratings drawn from the model. Every call gives the same draws."""
        rng, design = np.random.default_rng(0), self.design
        sd = design.per_column({name: ratio**0.5 for name, ratio in self.ratios.items()})
        batch = max(_BATCH_CELLS // len(design.fixed), 1)
        for start in range(0, n_draws, batch):
            # Signs have the normal's variance, and their squares add no noise to a trace.
            levels, own = (
                2.0 * rng.integers(0, 2, (n, min(batch, n_draws - start)), dtype=np.int8) - 1
                for n in (len(sd), len(design.fixed))
            )
            yield self.residuals(design.matrix @ (sd[:, None] * levels) + own)

    @abstractmethod
    def traces(self) -> Floats:
        """tr(Z'PZ) of each term."""

    @abstractmethod
    def _solve_rest(self, right: Floats) -> Floats: ...


class Exact(Equations):
    def __init__(self, design: Design, ratios: Mapping[str, float]) -> None:
        super().__init__(design, ratios)
        self._swept = self.block_inverse @ design.coupling
        schur = design.rest - _dense(design.coupling.T @ self._swept)
        schur[np.diag_indices_from(schur)] += self.penalty[design.split :]
        self._factor, failed = lapack.dpotrf(schur.T, lower=True, overwrite_a=True)
        of_ratios = -np.log(self.penalty[: design.cells.start]).sum()
        of_schur = np.inf if failed else 2 * np.log(np.diag(self._factor)).sum()
        self.log_determinant = self._log_blocks + of_schur + of_ratios

    def traces(self) -> Floats:
        sizes = np.array([span.stop - span.start for span in map(self.design.spans.get, self.ratios) if span])
        ratios = np.array(list(self.ratios.values()))
        return (sizes - np.array([self._trace_of_inverse(name) for name in self.ratios]) / ratios) / ratios

    def squared_norms(self, names: list[str]) -> Floats:
        """‖Z_k'PZ_l‖² for each pair of terms, which the observed information needs."""
        spans, ratios = self.design.spans, self.ratios
        # Each term's rows of C⁻¹ are T S⁻¹ T' beside A⁻¹. `products` holds S⁻¹ T'T.
        products = {name: self._times_inverse(name) for name in names}
        found = np.zeros((len(names), len(names)))
        for i, first in enumerate(names):
            for j, second in enumerate(names[: i + 1]):
                norm = np.einsum("ij,ji->", products[first], products[second])
                if first in self._grams and second in self._grams:
                    part = self.block_inverse[spans[first], spans[second]]
                    cross = self._swept[spans[first]].T @ (part @ self._swept[spans[second]])
                    norm += np.sum(part.data**2) + 2 * _inner(cross, self._inverse)
                norm /= (ratios[first] * ratios[second]) ** 2
                if i == j:
                    size = spans[first].stop - spans[first].start
                    norm += (size - 2 * self._trace_of_inverse(first) / ratios[first]) / ratios[first] ** 2
                found[i, j] = found[j, i] = norm
        return found

    def _solve_rest(self, right: Floats) -> Floats:
        return lapack.dpotrs(self._factor, right, lower=True)[0]

    @cached_property
    def _inverse(self) -> Floats:
        lower = lapack.dpotri(self._factor, lower=True)[0]
        whole = lower + lower.T  # The factor's upper triangle is zero.
        np.fill_diagonal(whole, lower.diagonal())
        return whole

    @cached_property
    def _grams(self) -> dict[str, Any]:
        rows = {name: self._swept[self.design.spans[name]] for name in self.design.eliminated}
        return {name: own.T @ own for name, own in rows.items()}

    def _in_rest(self, name: str) -> slice:
        span = self.design.spans[name]
        return slice(span.start - self.design.split, span.stop - self.design.split)

    def _trace_of_inverse(self, name: str) -> float:
        if name not in self._grams:
            return float(np.diag(self._inverse)[self._in_rest(name)].sum())
        own = self.block_inverse.diagonal()[self.design.spans[name]].sum()
        return float(own + _inner(self._grams[name], self._inverse))

    def _times_inverse(self, name: str) -> Floats:
        if name in self._grams:
            return self._inverse @ _dense(self._grams[name])
        found = np.zeros_like(self._inverse)
        found[:, self._in_rest(name)] = self._inverse[:, self._in_rest(name)]
        return found


class MonteCarlo(Equations):
    """Conjugate gradients, and traces from simulated ratings (García-Cortés and others, 1992)."""

    def __init__(self, design: Design, ratios: Mapping[str, float], rest: Blocks, tolerance: float) -> None:
        super().__init__(design, ratios)
        self._preconditioner = rest.inverse(self.penalty[design.split :])[0]
        self._tolerance = tolerance

    def traces(self) -> Floats:
        n_draws = int(np.clip(2_000_000 // len(self.design.fixed), 4, 64))
        squares = sum(((self.design.transposed @ each) ** 2).sum(axis=1) for each in self.simulated(n_draws))
        return (
            np.array([np.asarray(squares)[self.design.spans[name]].sum() for name in self.ratios]) / n_draws
        )

    def _solve_rest(self, right: Floats) -> Floats:
        from scipy.sparse.linalg import LinearOperator, cg

        coupling, penalty = self.design.coupling, self.penalty[self.design.split :, None]

        def schur(flat: Floats) -> Floats:
            x = flat.reshape(right.shape)
            return self.design.rest @ x + penalty * x - coupling.T @ (self.block_inverse @ (coupling @ x))

        # The columns are solved as one system, so that each sparse product serves them all.
        system, preconditioner = (
            LinearOperator((right.size, right.size), times, dtype=float)
            for times in (schur, lambda flat: self._preconditioner @ flat.reshape(right.shape))
        )
        size = np.maximum(np.linalg.norm(right, axis=0), np.finfo(float).tiny)
        found, failed = cg(
            system, (right / size).ravel(), M=preconditioner, rtol=self._tolerance, maxiter=5000
        )
        if failed:
            raise np.linalg.LinAlgError("conjugate gradients did not converge")
        return found.reshape(right.shape) * size


def _inner(matrix: Any, symmetric: Floats) -> float:
    """The sum of the entries' products."""
    if not sparse.issparse(matrix):
        return float(np.vdot(matrix, symmetric))
    entries = matrix.tocoo(copy=False)
    return float(entries.data @ symmetric[entries.coords])


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
