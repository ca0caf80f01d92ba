"""What automatic nodes are placed on: the features' robust scaling, and a sample of the rows."""

from typing import NamedTuple, Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._linalg.scaling import center_and_spread, extremes, robust_center_and_spread
from fastelm._network.layer import Layer
from fastelm._runtime import tuned
from fastelm._runtime.records import altered


class Ground(NamedTuple):
    blank: Layer  # the scaling, names and activation, without a node that counts
    varying: Array  # by feature
    columns: Array  # the features that bent nodes may use: of sparse rows, the busiest
    sample: Dataset
    ends: Array  # each feature's least value above its greatest

    @classmethod
    def of(cls, data: Dataset, activation: str, size: int, rng: np.random.Generator) -> Self:
        """The sample suits pilots for a layer of about `size` nodes."""
        X, n_threads = data.X, data.n_threads
        ends = extremes(X, n_threads) if isinstance(X, np.ndarray) else X.extremes()
        center, spread = center_and_spread(X, data.weights, n_threads, ends)
        varying = spread > 0
        sample = data.sample(int(np.clip(tuned.ROWS_A_NODE * size, *tuned.PILOT_ROWS)), rng)
        columns, dense = sample.busiest_columns()
        center[columns], spread[columns] = robust_center_and_spread(dense.X, spread[columns])
        blank = Layer(
            np.zeros((len(center), 1)),
            [0],
            activation,
            center,
            np.where(varying, spread, 1.0),
            feature_names=data.feature_names,
        )
        return cls(blank, varying, columns, sample, ends)

    def dense_sample(self) -> Dataset:
        """Return the sample with only the `columns`."""
        if isinstance(self.sample.X, np.ndarray) and len(self.columns) == len(self.varying):
            return self.sample
        return altered(self.sample, X=frozen_copy(self.sample.columns(self.columns)))
