"""What automatic nodes are placed on: the features' robust scaling, and a sample of the rows."""

from typing import NamedTuple, Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._network.layer import Layer
from fastelm._runtime import tuned
from fastelm._runtime.records import altered


class Ground(NamedTuple):
    blank: Layer  # the scaling, names and activation, without a node that counts
    varying: Array  # by feature
    columns: Array  # the features that bent nodes may use: of sparse rows, the busiest
    sample: Dataset

    @classmethod
    def of(cls, data: Dataset, activation: str, size: int, rng: np.random.Generator) -> Self:
        """The sample suits pilots for a layer of about `size` nodes."""
        center, spread = center_and_spread(data.X, data.weights, data.n_threads)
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
        return cls(blank, varying, columns, sample)

    def dense_sample(self) -> Dataset:
        """Return the sample with only the `columns`."""
        if isinstance(self.sample.X, np.ndarray) and len(self.columns) == len(self.varying):
            return self.sample
        return altered(self.sample, X=frozen_copy(self.sample.columns(self.columns)))
