"""The first pass over chunks: a sample that stands in for the data in every automatic choice."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunked_rows import check_chunk
from fastelm._data.chunks import Chunks
from fastelm._data.sample import Sample
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import SURELY_QUANTITIES
from fastelm._inputs.targets import holds_labels
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 4_000_000
_LARGE_SAMPLE_ROWS = 50_000  # to learn levels from, or to choose cuts and to judge them


class Survey(NamedTuple):
    sample: Sample
    n_rows: int
    weight: float
    n_raw_rows: int
    label_weights: Counter[Any]  # empty where y cannot be classes

    @property
    def class_totals(self) -> Array:
        return np.array([weight for _, weight in sorted(self.label_weights.items())])


class _Surveyor(NamedTuple):
    layer: Layer
    task: str
    seed: int
    encode: bool | str
    size: int

    def _most_labels(self, batch: Batch) -> int:
        """How many distinct values the sample must show, for the task to be decided on it."""
        if holds_labels(batch.y, self.task, batch.categorical):
            return len(batch.y)
        may_be_classes = self.task == "auto" and batch.y.dtype.kind != "f"
        return SURELY_QUANTITIES + 1 if may_be_classes else 0

    def _trimmed(self, sample: Sample) -> Sample:
        X = sample.rows.X
        if sample.rows.is_raw:  # only levels that the sample has can be learnt
            return sample.trim(_LARGE_SAMPLE_ROWS, self._most_labels(sample.rows))
        values_a_row = X.shape[1] if isinstance(X, np.ndarray) else X.matrix.nnz // len(X)
        size = max(100, min(self.size, _SAMPLE_VALUES // max(values_a_row, 1)))
        return sample.trim(size, self._most_labels(sample.rows), with_rare=True)

    def of_chunk(self, position: int, *chunk: Any) -> Survey | None:
        if (batch := check_chunk(self.layer, self.task, self.encode, position, *chunk)) is None:
            return None
        totals: Counter[Any] = Counter()
        if most := self._most_labels(batch):
            labels, codes = np.unique(batch.y, return_inverse=True)
            sums = np.bincount(codes, batch.weights)
            totals.update(dict(zip(labels[:most].tolist(), sums[:most].tolist(), strict=True)))
        keys = np.random.default_rng([self.seed, position]).random(len(batch.y))
        return Survey(
            self._trimmed(Sample(batch, keys)),
            len(keys),
            float(batch.all_weights.sum()),
            len(keys) * batch.is_raw,
            totals,
        )

    def merge(self, first: Survey, second: Survey) -> Survey:
        return Survey(
            self._trimmed(first.sample.merge(second.sample)),
            first.n_rows + second.n_rows,
            first.weight + second.weight,
            first.n_raw_rows + second.n_raw_rows,
            first.label_weights + second.label_weights,
        )


def survey(
    chunks: Chunks,
    y: Any,
    layer: Layer,
    task: str,
    seed: int,
    *,
    chooses: bool,
    encode: bool | str,
    for_grids: bool,
) -> Survey:
    """Every chunk must have the columns of `layer`. A fit that `chooses` nothing needs no X."""
    is_numeric = task == "regression" or (
        task == "auto" and getattr(getattr(y, "dtype", None), "kind", None) == "f"
    )
    surveyor = _Surveyor(
        layer, task, seed, encode, _LARGE_SAMPLE_ROWS if for_grids else _SAMPLE_ROWS
    )
    found = chunks.reduce(
        surveyor.of_chunk, surveyor.merge, with_X=chooses or encode is True or not is_numeric
    )
    if 0 < found.n_raw_rows < found.n_rows:  # the chunks of plain numbers were sampled more thinly
        return survey(
            chunks, y, layer, task, seed, chooses=chooses, encode=True, for_grids=for_grids
        )
    return found
