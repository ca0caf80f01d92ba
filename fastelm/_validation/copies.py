"""Merge copied rows, which would make cross-validation believe that noise can be predicted."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.sparse import SparseRows

Data = TypeVar("Data", bound=Dataset)

_MOST_VALUES = 2_000_000  # beyond this, there are too many rows for copies to mislead much
_MOST_SORTED_ROWS = 100
_CONTINUOUS_VALUES = 40


def _row_hashes(values: Array) -> Array:
    words = values.view(np.uint64)
    factors = np.arange(1, 2 * words.shape[1], 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(
        (words ^ (words >> np.uint64(29))) @ (factors ^ (factors >> np.uint64(32)) | np.uint64(1))
    )


def is_continuous(X: Array) -> bool:
    """Whether these distinct rows take so many values that a repeat cannot be chance."""
    sample = X[:: -(-len(X) // 500)]
    counts = 1 + (np.diff(np.sort(sample, axis=0), axis=0) != 0).sum(axis=0)
    return bool(counts[counts >= max(4, len(sample) / 2)].sum() >= _CONTINUOUS_VALUES)


def _all_differ(values: Array) -> bool:
    ordered = np.sort(values)
    return bool((ordered[1:] != ordered[:-1]).all())


def _merged(data: Data) -> Data:
    table = np.column_stack([data.X, data.Y if data.codes is None else data.codes])
    _, firsts, groups = np.unique(_row_hashes(table), return_index=True, return_inverse=True)
    has_copies = len(firsts) < len(table) and (table == table[firsts[groups]]).all()
    if not (has_copies and is_continuous(data.X[firsts])):
        return data
    order = np.argsort(firsts)
    weights = np.bincount(groups, data.weights).astype(np.float64)[order]
    return replace(data.take(firsts[order]), weights=read_only(weights), monitor=data.monitor)


def merge_copies(data: Data) -> Data:
    """Turn identical rows into one heavier row. Few rows are also sorted, so order cannot matter.

    Repeats of discrete features, as in a truth table, are real observations and stay apart.
    """
    if isinstance(data.X, SparseRows) and len(data.X) <= _MOST_SORTED_ROWS:
        columns, dense = data.X.busiest_columns()
        data = replace(data, X=dense) if len(columns) == data.X.shape[1] else data
    if not isinstance(data.X, np.ndarray) or data.X.size > _MOST_VALUES:
        return data
    if not _all_differ(data.X[:, 0]):  # else no row repeats, which is quick to see
        data = _merged(data)
    if len(data.X) > _MOST_SORTED_ROWS:
        return data
    return replace(data.take(np.lexsort(data.X.T[::-1])), monitor=data.monitor)
