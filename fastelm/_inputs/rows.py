"""Batches of checked rows whose targets are not yet coded, and random samples of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs.features import check_features, check_weights
from fastelm._inputs.numbers import finite_matrix
from fastelm._inputs.targets import check_labels, read_targets
from fastelm._linalg.sparse import SparseRows
from fastelm._network.hidden import HiddenLayer
from fastelm._runtime.arrays import Array, read_only

_ROWS_PER_LABEL = 10


class Rows(NamedTuple):
    """y holds labels or numbers, 1-D for one output. Every weight is positive."""

    X: Array
    y: Array
    weights: Array

    def take(self, rows: Array | slice) -> "Rows":
        return Rows(*(read_only(array[rows]) for array in self))

    @staticmethod
    def join(parts: Sequence["Rows"]) -> "Rows":
        return Rows(*(read_only(np.concatenate(arrays)) for arrays in zip(*parts, strict=True)))

    @property
    def uneven_weights(self) -> Array | None:
        return None if (self.weights == 1).all() else self.weights


class Batch(NamedTuple):
    rows: Rows
    feature_names: tuple[str, ...] | None
    flat: bool
    categorical: bool


def check_batch(X: Any, y: Any, sample_weight: Any, layer: HiddenLayer | None) -> Batch:
    """Check some of the rows, and drop those of weight 0. With X as None, only y is read."""
    X, names = (np.empty((len(y), 0)), None) if X is None else check_features(X, layer)
    if isinstance(X, SparseRows):
        raise TypeError("X is sparse, which only `fit` takes; convert this batch with .toarray()")
    values, flat, categorical = read_targets(y, len(X))
    if values.ndim == 1 and values.dtype.kind in "biuUS":
        check_labels(values)
    else:
        values = finite_matrix("y", values).reshape(values.shape)
    weights = check_weights(sample_weight, len(X), some_positive=False)
    rows = Rows(X, values, read_only(np.ones(len(X))) if weights is None else weights)
    kept = rows if weights is None or weights.all() else rows.take(np.flatnonzero(weights))
    return Batch(kept, names, flat, categorical)


class Sample(NamedTuple):
    """Rows with random keys. The lowest keys are a uniform sample, however samples are merged."""

    rows: Rows
    keys: Array

    def merge(self, other: "Sample") -> "Sample":
        return Sample(Rows.join([self.rows, other.rows]), np.concatenate([self.keys, other.keys]))

    def trim(self, size: int, most_labels: int = 0) -> "Sample":
        """Keep `size` rows, and ten rows of each of the first `most_labels` distinct labels."""
        if len(self.keys) <= size:
            return self
        kept = np.zeros(len(self.keys), dtype=bool)
        kept[np.argpartition(self.keys, size)[:size]] = True
        if most_labels:
            labels, counts = np.unique(self.rows.y[kept], return_counts=True)
            rare = np.flatnonzero(~np.isin(self.rows.y, labels[counts >= _ROWS_PER_LABEL]))
            rare = rare[np.lexsort((self.keys[rare], self.rows.y[rare]))]
            _, starts, groups = np.unique(self.rows.y[rare], return_index=True, return_inverse=True)
            places = np.arange(len(rare)) - starts[groups]
            kept[rare[(places < _ROWS_PER_LABEL) & (groups < most_labels)]] = True
        return Sample(self.rows.take(kept), self.keys[kept])
