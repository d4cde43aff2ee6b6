"""Small array and table helpers that the analyses share."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import special

Floats = NDArray[np.float64]
Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]
Row = dict[str, Any]
Columns = Mapping[str, Any]  # name to polars type

ALPHA = 0.05
# A spread this small beside the values themselves is rounding error.
ROUNDING = 1e-10


def recode(keys: NDArray[Any]) -> Codes:
    """Number the distinct keys from 0, in their sorted order."""
    if keys.dtype == np.intp and len(keys) and keys.min() >= 0:
        # Codes and their `pair_keys` mostly fit a small table, which is ten times as quick as sorting.
        second = keys & (2**32 - 1)
        packed = (keys >> 32) * (second.max() + 1) + second
        if packed.max() < 16 * len(keys):
            is_used = np.zeros(packed.max() + 1, dtype=bool)
            is_used[packed] = True
            used, codes = np.flatnonzero(is_used), np.empty(len(is_used), dtype=np.intp)
            codes[used] = np.arange(len(used))
            return codes[packed]
    return np.unique(keys, return_inverse=True)[1]


def firsts(codes: Codes) -> Codes:
    """Where each of the codes from 0 first stands."""
    found = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(found, codes, np.arange(len(codes)))
    return found


def distinct(keys: Codes) -> Codes:
    """The distinct keys, sorted. Plain `np.unique` hashes, which takes a second on a million pair keys."""
    ordered = np.sort(keys)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])[: len(ordered)]]


def pair_keys(first: Codes, second: Codes) -> Codes:
    """One key for each pair of codes. Keys sort by `first`, and compare across arrays."""
    return (first << 32) | second


def parents(codes: Codes, group: Codes) -> Codes:
    """The group of each level of `codes`, where those are nested in it."""
    found = np.zeros(codes.max() + 1, dtype=np.intp)
    found[codes] = group
    return found


def is_nested(codes: Codes, group: Codes) -> bool:
    """Whether each level of `codes` lies within one group."""
    return np.array_equal(parents(codes, group)[codes], group)


def quadratic(weights: Floats, matrix: Floats) -> Floats:
    """w'Mw for each row w."""
    return ((weights @ matrix) * weights).sum(axis=1)


def group_sums(groups: Codes, values: Floats, size: int = 0) -> Floats:
    """Sum the rows of a matrix by group."""
    return np.column_stack([np.bincount(groups, column, size) for column in values.T])


def group_means(groups: Codes, values: Floats, size: int = 0) -> Floats:
    """Average the rows of a matrix by group. An empty group gets NaN."""
    return ratio(group_sums(groups, values, size), np.bincount(groups, minlength=size)[:, None])


def ratio(numerator: Any, denominator: Any) -> Floats:
    """Divide, with NaN wherever the denominator is not positive."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def t_margin(std_error: Any, df: Any, alpha: float = ALPHA) -> Any:
    """Half the width of a two-sided t interval."""
    return special.stdtrit(df, 1 - alpha / 2) * std_error


def jackknife_margin(left_out: Floats) -> float:
    """Half the width of a 95% interval, from the estimates that leave out each unit in turn."""
    n = len(left_out)
    if n < 2 or not np.isfinite(left_out).all():
        return np.nan
    return float(t_margin(np.sqrt((n - 1) * left_out.var()), n - 1))


def table(rows: Iterable[Row], columns: Columns, sort: str | list[str] | None = None) -> pl.DataFrame:
    """A result table with a fixed schema, even when empty. What could not be computed is null."""
    records = list(rows)
    frame = pl.DataFrame(
        [pl.Series(name, [row.get(name) for row in records], dtype) for name, dtype in columns.items()]
    ).fill_nan(None)
    return frame.sort(sort, maintain_order=True) if sort else frame


def floats(*names: str) -> Columns:
    return dict.fromkeys(names, pl.Float64)
