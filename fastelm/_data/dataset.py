"""Coded rows in memory: the case of `Rows` with one chunk."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._linalg.sparse import take_rows
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.monitor import Monitor

Result = TypeVar("Result")

_ROWS_PER_CLASS = 10
_HEAVY_ROWS = 10


@dataclass(frozen=True)
class Dataset:
    """Rows in the kernels' layout, and the means to pass over them. Every weight is positive."""

    X: Any  # an array, or SparseRows
    Y: Array
    weights: Array | None
    codes: Array | None  # each row's class, from 0; None for regression
    feature_names: tuple[str, ...] | None
    n_threads: int
    monitor: Monitor

    @classmethod
    def of(
        cls, batch: Batch, coding: Coding, n_threads: int, monitor: Monitor, **more: Any
    ) -> Self:
        """`more` holds the further fields of a subclass."""
        data = object.__new__(cls)  # a frozen dataclass's own constructor is slow
        more["Y"], more["codes"], more["weights"] = coding.code(batch.y, batch.weights)
        vars(data).update(
            more, X=batch.X, feature_names=batch.feature_names, n_threads=n_threads, monitor=monitor
        )
        return data

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    @property
    def evidence(self) -> float:
        return self.n_rows * self.effective_share()

    @property
    def classifies(self) -> bool:
        return self.codes is not None

    def reduce(self, work: Callable[["Dataset"], Result], combine: object) -> Result:
        return work(self)

    def weight_roots(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else np.sqrt(self.weights)

    def tamed_weights(self) -> Array | None:
        """The weights, capped so that a few very heavy rows cannot pass for all of the data."""
        if self.weights is None:
            return None
        place = len(self.weights) - 1 - min(_HEAVY_ROWS, len(self.weights) // 10)
        return read_only(np.minimum(self.weights, np.partition(self.weights, place)[place]))

    def effective_share(self) -> float:
        """What these rows are worth as evidence, relative to as many of equal weight (Kish)."""
        if (weights := self.tamed_weights()) is None:
            return 1.0
        return float(1 / np.mean(np.square(weights / weights.mean())))

    def take(self, rows: Array) -> Self:
        by_row = {name: getattr(self, name) for name in ("X", "Y", "weights", "codes")}
        parts: dict[str, Any] = {n: take_rows(a, rows) for n, a in by_row.items() if a is not None}
        return replace(self, monitor=Monitor(), **parts)

    def sample(self, most_rows: int, rng: np.random.Generator) -> Self:
        """Return a silent random subset for a pilot fit, topped up so that no class is absent."""
        if len(self.X) <= most_rows:
            return replace(self, monitor=Monitor())
        rows = rng.choice(len(self.X), most_rows, replace=False)
        if self.codes is not None:
            counts = np.bincount(self.codes[rows], minlength=self.codes.max() + 1)
            for code in np.flatnonzero(counts < _ROWS_PER_CLASS):
                members = rng.permutation(np.flatnonzero(self.codes == code))
                rows = np.append(rows, members[:_ROWS_PER_CLASS])
        return self.take(np.unique(rows))
