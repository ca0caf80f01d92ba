"""The first pass over chunks: a sample that stands in for the data in every automatic choice."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunks import Chunks
from fastelm._data.sample import Sample
from fastelm._inputs.batch import UNREAD, Batch, check_batch
from fastelm._inputs.coding import SURELY_QUANTITIES
from fastelm._inputs.targets import holds_labels
from fastelm._network.hidden import HiddenLayer
from fastelm._runtime.arrays import Array

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 4_000_000


class Survey(NamedTuple):
    sample: Sample
    n_rows: int
    label_weights: Counter[Any]  # empty where y cannot be classes

    @property
    def class_totals(self) -> Array:
        return np.array([weight for _, weight in sorted(self.label_weights.items())])


class _Surveyor(NamedTuple):
    layer: HiddenLayer
    task: str
    seed: int
    size: int

    def _most_labels(self, batch: Batch) -> int:
        """How many distinct values the sample must show, for the task to be decided on it."""
        if holds_labels(batch.y, self.task, batch.categorical):
            return len(batch.y)
        may_be_classes = self.task == "auto" and batch.y.dtype.kind != "f"
        return SURELY_QUANTITIES + 1 if may_be_classes else 0

    def of_chunk(self, position: int, X: Any, y: Any, weights: Any) -> Survey | None:
        batch = check_batch(UNREAD if X is None else X, y, weights, self.layer, self.task)
        if not len(batch.y):
            return None
        totals: Counter[Any] = Counter()
        if most := self._most_labels(batch):
            labels, codes = np.unique(batch.y, return_inverse=True)
            sums = np.bincount(codes, batch.weights)
            totals.update(dict(zip(labels[:most].tolist(), sums[:most].tolist(), strict=True)))
        keys = np.random.default_rng([self.seed, position]).random(len(batch.y))
        return Survey(Sample(batch, keys).trim(self.size, most), len(keys), totals)

    def merge(self, first: Survey, second: Survey) -> Survey:
        sample = first.sample.merge(second.sample)
        return Survey(
            sample.trim(self.size, self._most_labels(sample.rows)),
            first.n_rows + second.n_rows,
            first.label_weights + second.label_weights,
        )


def survey(
    chunks: Chunks, y: Any, layer: HiddenLayer, is_given: bool, task: str, seed: int
) -> Survey:
    """Every chunk must have the columns of `layer`, which is a blank one unless given."""
    size = max(100, min(_SAMPLE_ROWS, _SAMPLE_VALUES // chunks.n_features))
    is_numeric = task == "regression" or (
        task == "auto" and getattr(getattr(y, "dtype", None), "kind", None) == "f"
    )
    surveyor = _Surveyor(layer, task, seed, size)
    # Rows of X are needed only to draw nodes and to calibrate probabilities.
    return chunks.reduce(surveyor.of_chunk, surveyor.merge, with_X=not (is_given and is_numeric))
