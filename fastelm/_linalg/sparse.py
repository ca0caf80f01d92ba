"""Sparse rows that stand in for a dense X."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, read_only

_MOST_DENSE_COLUMNS = 2000


class SparseRows:
    """A checked CSR matrix of float64, with the length, row indexing and products of an array."""

    def __init__(self, matrix: Any) -> None:
        self.matrix = matrix
        self.shape: tuple[int, int] = matrix.shape

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> "SparseRows":
        return SparseRows(self.matrix[rows])

    def __matmul__(self, other: Array) -> Array:
        return np.asarray(self.matrix @ other)

    @property
    def T(self) -> Any:
        return self.matrix.T

    def center_and_spread(self, weights: Array | None) -> tuple[Array, Array]:
        """As `scaling.center_and_spread`, from the stored entries alone."""
        matrix = self.matrix
        shares = np.full(len(self), 1 / len(self)) if weights is None else weights / weights.sum()
        shares = np.repeat(shares, np.diff(matrix.indptr))
        low, high = self.extremes()
        unit = np.maximum(np.maximum(-low, high), 1e-300)
        values = matrix.data / unit[matrix.indices]

        def by_column(terms: Array | float) -> Array:
            return np.bincount(matrix.indices, shares * terms, self.shape[1])

        mean = by_column(values)
        implicit = np.where(
            np.bincount(matrix.indices, None, len(mean)) < len(self), 1 - by_column(1.0), 0
        )
        variance = (
            by_column((values - mean[matrix.indices]) ** 2) + np.maximum(implicit, 0) * mean**2
        )
        constant = high / 2 - low / 2 <= np.finfo(np.float64).eps * unit
        return unit * mean, np.where(constant, 0.0, unit * np.sqrt(variance))

    def extremes(self) -> Array:
        return np.vstack([end(axis=0).toarray() for end in (self.matrix.min, self.matrix.max)])

    def sizes(self) -> Array:
        """Each column's mean absolute entry, among those that are stored."""
        indices, n_columns = self.matrix.indices, self.shape[1]
        counts = np.maximum(np.bincount(indices, minlength=n_columns), 1)
        return np.bincount(indices, np.abs(self.matrix.data) / counts[indices], n_columns) + 1e-300

    def divided(self, scale: Array) -> Any:
        """Return the matrix with each column divided by its scale."""
        matrix = self.matrix
        return type(matrix)(
            (matrix.data / scale[matrix.indices], matrix.indices, matrix.indptr), self.shape
        )

    def without_empty_columns(self) -> "SparseRows":
        return SparseRows(self.matrix[:, np.union1d(self.matrix.indices, [0])])

    def busiest_columns(self) -> tuple[Array, Array]:
        """Return the columns with the most entries, and those columns as a dense matrix."""
        counts = np.bincount(self.matrix.indices, minlength=self.shape[1])
        columns = np.sort(np.argsort(-counts, kind="stable")[:_MOST_DENSE_COLUMNS])
        return columns, read_only(self.matrix[:, columns].toarray(order="C"))


def take_rows(values: Any, rows: slice | Array) -> Any:
    """Index checked rows, dense or sparse, keeping the kernels' layout."""
    is_gathered = type(values) is np.ndarray and type(rows) is np.ndarray and rows.dtype != bool
    taken = values.take(rows, axis=0) if is_gathered else values[rows]  # the first is quicker
    return read_only(taken) if isinstance(taken, np.ndarray) else taken


def stack_rows(parts: Sequence[Any]) -> Any:
    """Join checked rows; the result is sparse, or a raw table, if any part is."""
    if all(isinstance(part, np.ndarray) for part in parts):
        return read_only(np.concatenate(parts))
    if raw := [part for part in parts if hasattr(part, "stacked")]:
        return raw[0].stacked(parts)
    from scipy.sparse import csr_array, vstack  # already imported, by whoever made the part

    return SparseRows(vstack([csr_array(getattr(part, "matrix", part)) for part in parts], "csr"))


def dense_columns(X: Array | SparseRows, columns: Array | slice) -> Array:
    return np.asarray(
        X[:, columns] if isinstance(X, np.ndarray) else X.matrix[:, columns].toarray()
    )
