"""The Bradley-Terry model with a tie as half a win, and its covariance clustered by prompt and by rater.

It is R's `glm` with `sandwich::vcovCL`, under the constraint that the strengths sum to zero.
"""

import numpy as np
from scipy import sparse, special
from scipy.sparse.csgraph import breadth_first_order, connected_components

from humaneval_steer.stats.arrays import ROUNDING, Codes, Floats, Mask, pair_keys, quadratic, recode
from humaneval_steer.stats.clusters import crossed_variance, effective_df
from humaneval_steer.stats.contrasts import t_tests
from humaneval_steer.stats.preferences.votes import Votes

_LARGEST_LOG_ODDS = 15


def standing(votes: Votes) -> tuple[Mask, Mask, Mask]:
    """The conditions that have strengths, those that are above all of them, and those below.

    Strengths exist only within a set where each can be reached from each by wins or ties (Ford, 1957). Of
    several such sets, the one with the most votes is taken.
    """
    winners = np.concatenate([votes.first[votes.points > 0], votes.second[votes.points < 1]])
    losers = np.concatenate([votes.second[votes.points > 0], votes.first[votes.points < 1]])
    k = len(votes.conditions)
    beats = sparse.csr_array(np.bincount(winners * k + losers, minlength=k * k).reshape(k, k))
    group = connected_components(beats, connection="strong")[1]
    within = group[votes.first][group[votes.first] == group[votes.second]]
    is_fitted = group == np.bincount(within).argmax() if len(within) else np.zeros(k, dtype=bool)

    def reached(graph: sparse.sparray) -> Mask:
        found = breadth_first_order(graph, is_fitted.argmax(), return_predecessors=False)
        return np.isin(np.arange(k), found) & ~is_fitted & is_fitted.any()

    return is_fitted, reached(beats.T), reached(beats)


class BradleyTerry:
    """`coefficients` are the strengths, then one for each column of `covariates`, which favour the first."""

    def __init__(self, votes: Votes, covariates: Floats | None = None) -> None:
        n, k = len(votes.points), len(votes.conditions)
        extra = np.zeros((n, 0)) if covariates is None else covariates
        size = k + extra.shape[1]
        columns = np.column_stack([votes.first, votes.second, np.tile(np.arange(k, size), (n, 1))])
        values = np.column_stack([np.ones(n), -np.ones(n), extra])
        design = sparse.csr_array(
            (values.ravel(), columns.ravel(), np.arange(n + 1) * values.shape[1]), (n, size)
        )
        # Votes between the same two conditions are fitted as one row, unless a covariate tells them apart.
        row = recode(votes.first * k + votes.second) if not np.ptp(extra, axis=0).any() else np.arange(n)
        one = np.zeros(row.max() + 1, dtype=np.intp)
        one[row] = np.arange(n)
        self.coefficients, inverse = _newton(
            design[one], np.bincount(row, votes.points).astype(float), np.bincount(row), k
        )
        self.is_identified = bool(np.isfinite(self.coefficients).all())
        chance = special.expit(design @ self.coefficients)

        def sums(cluster: Codes, weights: Floats, matrix: sparse.sparray) -> sparse.sparray:
            return sparse.csc_array((weights, cluster, np.arange(n + 1))).tocsr() @ matrix

        def covariance(cluster: Codes) -> Floats:
            scores, n_clusters = sums(cluster, votes.points - chance, design), int(cluster.max()) + 1
            return inverse @ (scores.T @ scores).toarray() @ inverse * n_clusters / max(n_clusters - 1, 1)

        def share_products(cluster: Codes) -> Floats:
            """The products of the clusters' shares in each coefficient's information."""
            shares = sums(cluster, chance * (1 - chance), design.power(2))
            total = np.maximum(shares.sum(axis=0), ROUNDING)
            return (shares.T @ shares).toarray() / np.outer(total, total)

        samples = list(votes.samples().values())
        self._parts = [(covariance(codes), share_products(codes)) for codes in samples]
        self._shared = covariance(recode(pair_keys(*samples))) if len(samples) == 2 else None
        self._sizes = np.diag(inverse)
        self._plain = (
            inverse * np.sum((votes.points - chance) ** 2) / max(np.sum(chance * (1 - chance)), ROUNDING)
        )

    def estimate(self, weights: Floats) -> dict[str, Floats]:
        """Each row's contrast of the coefficients, with its t-test."""
        parts = np.array([quadratic(weights, covariance) for covariance, _ in self._parts])
        dfs = np.array([effective_df(weights**2 * self._sizes, products) for _, products in self._parts])
        variance, df = parts[0], dfs[0]
        if self._shared is not None:
            shared = quadratic(weights, self._shared)
            variance, df = parts.sum(axis=0) - shared, crossed_variance(parts, dfs, shared)[1]
        # Scores cancel within a cluster that holds most of a condition, so it may not lower a variance.
        return t_tests(
            weights @ self.coefficients, np.maximum(variance, quadratic(weights, self._plain)), df, 1e-7
        )


def _newton(design: sparse.sparray, points: Floats, counts: Codes, k: int) -> tuple[Floats, Floats]:
    """The coefficients and the inverse of their information. NaN where they have no finite maximum."""
    size = design.shape[1]
    centre = np.zeros((size, size))
    centre[:k, :k] = 1 / k
    found = np.zeros(size)
    for _ in range(100):
        chance = special.expit(design @ found)
        information = (design.T @ (design * (counts * chance * (1 - chance))[:, None])).toarray() + centre
        if np.linalg.cond(information, 1) > 1e11 or np.abs(found[k:]).max(initial=0) > _LARGEST_LOG_ODDS:
            break
        inverse = np.linalg.inv(information) - centre
        step = inverse @ (design.T @ (points - counts * chance))
        found += step / max(np.abs(step).max() / 2, 1)
        if np.abs(step).max() < 1e-9:
            return found, inverse
    return np.full(size, np.nan), np.full((size, size), np.nan)
