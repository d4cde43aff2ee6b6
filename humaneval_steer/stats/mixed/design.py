"""The model matrix, ordered so that most of the mixed-model equations are block diagonal."""

import hashlib
from collections.abc import Mapping
from functools import cached_property
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from scipy import sparse

from humaneval_steer.stats.arrays import Codes, Floats, is_nested, pair_keys, parents, recode

# A multiplication in a sparse product costs about as much as this many in BLAS.
_SPARSE_COST = 40
_in_use: WeakValueDictionary[object, "Design"] = WeakValueDictionary()


def design_of(fixed: Codes, terms: Mapping[str, Codes], exact: bool | None, most_cost: float) -> "Design":
    """The design of the terms that can be separated. Scales that were rated together share one."""
    key = (
        exact,
        most_cost,
        *terms,
        *(hashlib.sha256(c.tobytes()).digest() for c in (fixed, *terms.values())),
    )
    if (design := _in_use.get(key)) is None:
        design = Design(fixed, separable(fixed, terms))
        if design.cost <= most_cost if exact is None else exact:
            design.densify()
        _in_use[key] = design
    return design


def separable(fixed: Codes, terms: Mapping[str, Codes]) -> dict[str, Codes]:
    """Drop each term that the fixed cells absorb, or that is an earlier term or the residual again."""
    kept: dict[str, Codes] = {}
    for name, given in terms.items():
        codes = recode(given)
        is_twin = any(other.max() == codes.max() and is_nested(codes, other) for other in kept.values())
        if not (is_twin or is_nested(fixed, codes) or codes.max() + 1 == len(codes)):
            kept[name] = codes
    return kept


def indicators(codes: Codes) -> sparse.csr_array:
    """A row for each code, with a one in its column."""
    return sparse.csr_array((np.ones(len(codes)), codes, np.arange(len(codes) + 1)))


class Design:
    """W = [Z X], in two parts. Terms nested in one grouping come first, and are eliminated block by block."""

    is_dense = False

    def __init__(self, fixed: Codes, terms: Mapping[str, Codes]) -> None:
        self.fixed, self.terms = fixed, dict(terms)
        plans = [self._plan(group) for group in terms.values()] or [(0.0, [], np.zeros(0, dtype=np.intp))]
        self.cost, self.eliminated, block = min(plans, key=lambda plan: plan[0])
        self.spans: dict[str, slice] = {}
        start = 0
        for name in [*self.eliminated, *(name for name in terms if name not in self.eliminated)]:
            self.spans[name] = slice(start, start := start + int(terms[name].max()) + 1)
        self.cells = slice(start, start + int(fixed.max()) + 1)
        self.split = len(block)
        columns = np.column_stack([*(terms[n] + span.start for n, span in self.spans.items()), fixed + start])
        pointers = np.arange(0, columns.size + 1, columns.shape[1])
        self.matrix = sparse.csr_array((np.ones(columns.size), columns.ravel(), pointers))
        self.transposed = self.matrix.T
        gram = self.transposed.tocsr() @ self.matrix
        self.blocks = Blocks(
            gram[: self.split, : self.split], block, next(iter(self.spans.values()), slice(0)).stop
        )
        self.coupling: Any = gram[: self.split, self.split :]
        self.rest: Any = gram[self.split :, self.split :]

    def per_column(self, values: Mapping[str, float]) -> Floats:
        """Each term's value on its columns, and zero on the fixed ones."""
        found = np.zeros(self.cells.stop)
        for name, span in self.spans.items():
            found[span] = values[name]
        return found

    @cached_property
    def shared_pairs(self) -> Floats:
        """For each two terms, the ordered pairs of ratings that share a level of both."""
        terms = list(self.terms.values())
        found = np.zeros((len(terms), len(terms)))
        for i, first in enumerate(terms):
            for j, second in enumerate(terms[: i + 1]):
                counts = np.bincount(recode(pair_keys(first, second)))
                found[i, j] = found[j, i] = counts @ (counts - 1.0)
        return found

    def _plan(self, group: Codes) -> tuple[float, list[str], Codes]:
        """The multiplications that eliminating within `group` costs, the terms, and their columns' blocks."""
        inside = [name for name, codes in self.terms.items() if is_nested(codes, group)]
        inside.sort(key=lambda name: -self.terms[name].max())
        block = np.concatenate([parents(self.terms[name], group) for name in inside])
        others = [self.fixed, *(codes for name, codes in self.terms.items() if name not in inside)]
        n_rest = sum(int(codes.max()) + 1.0 for codes in others)
        size, n_rows = np.bincount(block).astype(float), np.bincount(group)
        touched = sum(np.minimum(n_rows, codes.max() + 1) for codes in others)
        products = min(_SPARSE_COST * (size * touched**2).sum(), len(block) * n_rest**2)
        # Against a dense matrix, a sparse one's products cost a quarter as much.
        sweep = _SPARSE_COST * np.minimum(touched, n_rest / 4)
        return n_rest**3 + products + (size**2 * (4 * size + sweep)).sum(), inside, block

    def densify(self) -> None:
        """Hold the parts that are not block diagonal as arrays, where BLAS is the quicker."""
        self.rest, self.is_dense = self.rest.toarray(), True
        if np.prod(self.coupling.shape) < max(_SPARSE_COST * self.coupling.nnz, 100_000):
            self.coupling = self.coupling.toarray()


class Blocks:
    """The diagonal blocks of a symmetric matrix, stacked by shape to be inverted together.

    The first `n_apart` columns are those of one term, so that the matrix is diagonal there.
    """

    def __init__(self, matrix: sparse.csr_array, block: Codes, n_apart: int = 0) -> None:
        size = np.bincount(block)[block]
        shape = pair_keys(size, np.bincount(block[:n_apart], minlength=len(block) and block.max() + 1)[block])
        order = np.lexsort((block, shape))
        place = np.argsort(order)
        entries = matrix.tocoo()
        is_inside = block[entries.row] == block[entries.col]
        row, column, value = (each[is_inside] for each in (*entries.coords, entries.data))
        self.pointers = np.concatenate([[0], np.cumsum(size)])
        self.columns = np.zeros(self.pointers[-1], dtype=np.intp)
        self.stacks, of_entry = [], shape[row]
        for key in np.unique(shape):
            n, n_own_apart = divmod(key, 2**32)
            members = order[shape[order] == key].reshape(-1, n)
            own, first = of_entry == key, place[members[0, 0]]
            stack = np.zeros((members.size, n))
            stack[place[row[own]] - first, (place[column[own]] - first) % n] = value[own]
            slots = self.pointers[members][..., None] + np.arange(n)
            self.columns[slots] = members[:, None, :]
            self.stacks.append((members, slots, stack.reshape(-1, n, n), n_own_apart))

    def inverse(self, diagonal: Floats) -> tuple[sparse.csr_array, float]:
        """The inverse with `diagonal` added, and the log-determinant."""
        values, log_determinant = np.zeros(len(self.columns)), 0.0
        for members, slots, stack, m in self.stacks:
            # The diagonal corner is eliminated first, which leaves little to invert.
            added, identity = diagonal[members], np.eye(members.shape[1] - m)
            corner, edge = stack.diagonal(0, 1, 2)[:, :m] + added[:, :m], stack[:, :m, m:]
            swept = edge / corner[..., None]
            schur = stack[:, m:, m:] + added[:, m:, None] * identity - edge.mT @ swept
            sides = np.concatenate([-swept, np.broadcast_to(identity, schur.shape)], axis=1)
            inverse = sides @ np.linalg.inv(schur) @ sides.mT
            inverse[:, np.arange(m), np.arange(m)] += 1 / corner
            values[slots] = inverse
            log_determinant += np.log(corner).sum() + np.linalg.slogdet(schur)[1].sum()
        shape = (len(diagonal), len(diagonal))
        return sparse.csr_array((values, self.columns, self.pointers), shape=shape), log_determinant
