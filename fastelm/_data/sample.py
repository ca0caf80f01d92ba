"""Uniform samples of rows that are never all seen at once."""

from typing import NamedTuple

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._runtime.arrays import Array

_ROWS_PER_LABEL = 10


class Sample(NamedTuple):
    """Rows with random keys. The lowest keys are a uniform sample, however samples are merged."""

    rows: Batch
    keys: Array

    def merge(self, other: "Sample") -> "Sample":
        return Sample(Batch.join([self.rows, other.rows]), np.concatenate([self.keys, other.keys]))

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
