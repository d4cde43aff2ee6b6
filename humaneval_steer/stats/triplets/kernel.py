"""The crowd-kernel loss (Tamuz et al., 2011) and its minimisation.

A triplet (anchor, chosen, other) has probability (mu + far²) / (2 mu + near² + far²), where near and far are
the anchor's distances to the chosen and the other item. The loss is the mean negative log probability.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.optimize import fmin_l_bfgs_b

from humaneval_steer.stats.threads import blas_threads

MU = 0.05

_SPARE_DIMS = 3
_SPARE_STEPS = 15
_START_SPREAD = 0.3
_MAX_STEPS = 1000
_MAX_LOG_MU = 40.0


@dataclass(frozen=True)
class Fit:
    coordinates: np.ndarray  # (items, dimensions), centred, on its principal axes
    loss: float


class Loss:
    """The loss of a set of triplets, with each distinct pair and each distinct question computed once."""

    def __init__(self, triplets: np.ndarray, n_items: int) -> None:
        anchor, chosen, other = triplets.astype(np.int64).T
        self.n_triplets, self.n_items = len(triplets), n_items
        self.n_appearances = np.bincount(triplets.ravel(), minlength=n_items)

        codes = _pair_codes(np.tile(anchor, 2), np.concatenate([chosen, other]), n_items)
        pairs, pair_of = np.unique(codes, return_inverse=True)
        near, far = pair_of.reshape(2, -1)
        self._ends = np.divmod(pairs, n_items)
        self._pair_weights = np.bincount(far, minlength=len(pairs)) / len(triplets)
        self._pairs_to_items = _two_a_row(*self._ends, second_sign=-1, n_columns=n_items).T

        # Either answer to a question has the same denominator.
        questions, counts = np.unique(_pair_codes(near, far, len(pairs)), return_counts=True)
        self._question_weights = counts / len(triplets)
        self._pairs_to_questions = _two_a_row(
            *np.divmod(questions, len(pairs)), second_sign=1, n_columns=len(pairs)
        )
        self._questions_to_pairs = self._pairs_to_questions.T

    def __call__(self, axes: np.ndarray, mu: float) -> tuple[float, np.ndarray, float]:
        """The loss at `axes` (dimensions, items), and its gradients by `axes` and by `mu`."""
        gaps = axes.take(self._ends[0], axis=1) - axes.take(self._ends[1], axis=1)
        numerators = np.einsum("dp,dp->p", gaps, gaps) + mu
        denominators = self._pairs_to_questions @ numerators
        loss = self._question_weights @ np.log(denominators) - self._pair_weights @ np.log(numerators)
        slopes = self._questions_to_pairs @ (self._question_weights / denominators)
        slopes -= self._pair_weights / numerators
        gaps *= slopes
        return float(loss), 2 * np.array([self._pairs_to_items @ gap for gap in gaps]), slopes.sum()


def fit_kernel(
    triplets: np.ndarray, n_items: int, *, n_dims: int, n_starts: int, mu: float, rng: np.random.Generator
) -> Fit:
    """The best of `n_starts` fits to `triplets`, rows of item indices (anchor, chosen, other)."""
    loss = Loss(triplets, n_items)
    # NumPy and SciPy each bring a pool of BLAS threads. Called by turns, the pools starve each other.
    with blas_threads():
        return min((_start(loss, n_dims, mu, rng) for _ in range(n_starts)), key=lambda fit: fit.loss)


def distance_margins(coordinates: np.ndarray, triplets: np.ndarray) -> np.ndarray:
    """far² − near² of each triplet: positive where the embedding predicts the choice that was made."""
    anchor, chosen, other = coordinates[triplets.T]
    return ((anchor - other) ** 2).sum(axis=1) - ((anchor - chosen) ** 2).sum(axis=1)


def _start(loss: Loss, n_dims: int, mu: float, rng: np.random.Generator) -> Fit:
    # Most local minima are items stuck behind others. In spare dimensions they can pass each other.
    axes = rng.normal(scale=_START_SPREAD, size=(n_dims + _SPARE_DIMS, loss.n_items))
    axes, _ = _descend(loss, axes, _SPARE_STEPS, mu_rate=0.0)
    axes, value = _descend(loss, _principal_axes(axes)[:n_dims], _MAX_STEPS, mu_rate=3 / loss.n_items**0.5)
    return Fit(_principal_axes(axes).T * mu**0.5, value)


def _descend(loss: Loss, axes: np.ndarray, max_steps: int, mu_rate: float) -> tuple[np.ndarray, float]:
    """Run L-BFGS. The axes go in and come out in the units in which mu is 1.

    Shrinking mu is the same as stretching the layout. As a parameter of its own, log mu covers in a few steps
    the stretch that would take the coordinates hundreds, when judgments are consistent.
    """
    # An item's curvature grows with its number of judgments, so scale its steps to match.
    appearances = np.maximum(loss.n_appearances, 1)
    step = np.sqrt(appearances.mean() / appearances)

    def unpack(parameters: np.ndarray) -> tuple[np.ndarray, float]:
        log_mu = min(max(parameters[-1] * mu_rate, -_MAX_LOG_MU), _MAX_LOG_MU)
        return parameters[:-1].reshape(axes.shape) * step, np.exp(log_mu)

    def objective(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        moved, mu = unpack(parameters)
        value, by_axes, by_mu = loss(moved, mu)
        return value, np.concatenate([(by_axes * step).ravel(), [by_mu * mu * mu_rate]])

    # Stop when a step gains 0.0001 nats over all judgments together, or next to nothing on each.
    tolerance = max(1e-4 / loss.n_triplets, 2e-8)
    best, value, _ = fmin_l_bfgs_b(
        objective,
        np.append(axes / step, 0),
        maxiter=max_steps,
        factr=tolerance / np.finfo(float).eps,
        pgtol=0,
    )
    moved, mu = unpack(best)
    return moved / mu**0.5, float(value)


def _principal_axes(axes: np.ndarray) -> np.ndarray:
    centred = axes - axes.mean(axis=1, keepdims=True)
    return np.linalg.eigh(centred @ centred.T).eigenvectors[:, ::-1].T @ centred


def _pair_codes(first: np.ndarray, second: np.ndarray, n_values: int) -> np.ndarray:
    return np.minimum(first, second) * n_values + np.maximum(first, second)


def _two_a_row(first: np.ndarray, second: np.ndarray, second_sign: int, n_columns: int) -> sparse.csr_array:
    """The matrix that takes x to x[first] + second_sign * x[second]."""
    values = np.tile([1.0, second_sign], len(first))
    columns = np.column_stack([first, second]).ravel().astype(np.int32)
    row_starts = np.arange(0, len(columns) + 1, 2, dtype=np.int32)
    return sparse.csr_array((values, columns, row_starts), shape=(len(first), n_columns))
