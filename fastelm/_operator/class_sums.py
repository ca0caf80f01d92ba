"""Summarise many classes by adding up H for each, not by multiplying it with a column for each."""

from dataclasses import replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.rows import add_class_sums
from fastelm._operator.summary import RowSummary

MANY_CLASSES = 64  # with more than this, the class columns are a large part of a Gram matrix


def has_many_classes(data: Dataset) -> bool:
    return data.codes is not None and data.Y.shape[1] > MANY_CLASSES


class ClassSums:
    """The weighted sum of H over each class's rows, measured from the first row."""

    def __init__(self, n_hidden: int, data: Dataset) -> None:
        self._codes, self._weights = np.asarray(data.codes), data.weights
        self._low, self._high = data.Y[0].min(), data.Y[0].max()  # in others' columns, and its own
        self._origin = np.empty(0)
        self._sums, self._totals = np.zeros((n_hidden, data.Y.shape[1])), np.zeros(data.Y.shape[1])

    def add(self, tile: Array, rows: slice) -> None:
        codes = read_only(self._codes[rows])
        weights = read_only(np.ones(len(codes))) if self._weights is None else self._weights[rows]
        if not len(self._origin):
            self._origin = tile[:, 0].astype(np.float64)
        add_class_sums(tile, self._origin, codes, weights, self._sums)
        self._totals += np.bincount(codes, weights, len(self._totals))

    def complete(self, of_h: RowSummary, spread: Array) -> RowSummary:
        """Return the summary of [H | Y]. `spread` has its size, and holds H's part already."""
        size, step, shares = len(self._sums), self._high - self._low, self._totals / of_h.weight
        spread[:size, size:] = step * (self._sums - np.outer(self._sums.sum(axis=1), shares))
        spread[size:, size:] = step**2 * np.triu(
            np.diag(self._totals) - np.outer(self._totals, shares)
        )
        return replace(of_h, mean=np.append(of_h.mean, self._low + step * shares), spread=spread)
