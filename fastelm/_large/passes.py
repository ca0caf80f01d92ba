"""The passes of a least-squares fit over chunks: a survey, then the row summary."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunks import Chunks, Result
from fastelm._data.dataset import Dataset
from fastelm._inputs.rows import Rows, Sample, check_batch
from fastelm._inputs.targets import SURELY_QUANTITIES, class_columns
from fastelm._network.hidden import HiddenLayer
from fastelm._network.mapping import Mapper
from fastelm._ridge import fit_ridge_in_parts
from fastelm._ridge.path import Request
from fastelm._ridge.result import RidgeFit
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.monitor import Monitor

_SAMPLE_ROWS, _SAMPLE_VALUES = 5000, 4_000_000


class Survey(NamedTuple):
    """What the first pass learns. The sample stands in for the data in every automatic choice."""

    sample: Sample
    n_rows: int
    label_weights: Counter[Any]  # empty where y cannot be classes
    flat: bool
    categorical: bool


class _Surveyor(NamedTuple):
    layer: HiddenLayer | None
    task: str
    seed: int
    size: int

    def _most_labels(self, y: Array, categorical: bool) -> int:
        """How many distinct values the sample must show, for the task to be decided on it."""
        if self.task == "regression" or y.ndim == 2:
            return 0
        if self.task == "classification" or categorical or y.dtype.kind in "US":
            return len(y)
        return 0 if y.dtype.kind == "f" else SURELY_QUANTITIES + 1

    def of_chunk(self, position: int, X: Any, y: Any, weights: Any) -> Survey | None:
        rows, _, flat, categorical = check_batch(X, y, weights, self.layer)
        if not len(rows.y):
            return None
        totals: Counter[Any] = Counter()
        if most := self._most_labels(rows.y, categorical):
            labels, codes = np.unique(rows.y, return_inverse=True)
            sums = np.bincount(codes, rows.weights)
            totals.update(dict(zip(labels[:most].tolist(), sums[:most].tolist(), strict=True)))
        keys = np.random.default_rng([self.seed, position]).random(len(rows.y))
        return Survey(
            Sample(rows, keys).trim(self.size, most), len(keys), totals, flat, categorical
        )

    def merge(self, first: Survey, second: Survey) -> Survey:
        sample = first.sample.merge(second.sample)
        return first._replace(
            sample=sample.trim(self.size, self._most_labels(sample.rows.y, first.categorical)),
            n_rows=first.n_rows + second.n_rows,
            label_weights=first.label_weights + second.label_weights,
        )


def survey(
    chunks: Chunks, layer: HiddenLayer | None, task: str, seed: int, *, with_X: bool
) -> Survey:
    size = max(100, min(_SAMPLE_ROWS, _SAMPLE_VALUES // max(chunks.n_features, 1)))
    surveyor = _Surveyor(layer, task, seed, size)
    found = chunks.reduce(surveyor.of_chunk, surveyor.merge, with_X=with_X)
    if found is None:
        raise ValueError("X is empty, or sample_weight is zero for every row")
    return found


class _Coder(NamedTuple):
    """Turns a chunk into a Dataset coded like the sample, and hands it to `work`."""

    work: Callable[[Dataset], Any]
    layer: HiddenLayer
    classes: Array | None
    class_factors: Array | None
    center: Array
    scale: Array
    n_threads: int

    def run(self, position: int, X: Any, y: Any, weights: Any) -> Any:
        rows: Rows = check_batch(X, y, weights, self.layer).rows
        if not len(rows.y):
            return None
        codes, weights = None, rows.uneven_weights
        if self.classes is None:
            Y = read_only((rows.y.reshape(len(rows.y), -1) - self.center) / self.scale)
        else:
            codes = np.searchsorted(self.classes, rows.y)
            Y = class_columns(codes, len(self.classes))
            if self.class_factors is not None:
                weights = read_only(rows.weights * self.class_factors[codes])
        with serial_blas:
            return self.work(Dataset(rows.X, Y, weights, codes, None, self.n_threads, Monitor()))


@dataclass(frozen=True)
class ChunkedRows:
    chunks: Chunks
    n_rows: int
    classes: Array | None
    class_factors: Array | None
    effective_share: float

    def fit(
        self, mapper: Mapper, center: Array, scale: Array, ridge: float | None, intercept: bool
    ) -> RidgeFit:
        coder = partial(
            _Coder,
            layer=mapper.layer,
            classes=self.classes,
            class_factors=self.class_factors,
            center=center,
            scale=scale,
            n_threads=self.chunks.threads_per_chunk,
        )

        def reduce(
            work: Callable[[Dataset], Result], combine: Callable[[Result, Result], Result]
        ) -> Any:
            return self.chunks.reduce(coder(work).run, combine)

        evidence = self.n_rows * self.effective_share
        request = Request.of(mapper, self.classes is not None, ridge, intercept, evidence)
        return fit_ridge_in_parts(mapper, reduce, self.n_rows, request)
