"""Coded rows in memory: the case of `Rows` with one chunk."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

import numpy as np

from fastelm._data.folding import Folding
from fastelm._data.sample import distinct_rows, rare_rows, rows_per_label
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.sparse import dense_columns, take_rows
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.records import altered

Result = TypeVar("Result")

_HEAVY_ROWS = 10
_BY_ROW = ("X", "Y", "weights", "codes", "groups", "offsets")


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
    groups: Array | None = field(default=None, kw_only=True)  # or positions, given a folding
    offsets: Array | None = field(default=None, kw_only=True)  # numbers in Y are net of them
    folding: Folding | None = field(default=None, kw_only=True)

    @classmethod
    def of(
        cls, batch: Batch, coding: Coding, n_threads: int, monitor: Monitor, /, **more: Any
    ) -> Self:
        """`more` holds the further fields of a subclass."""
        data = object.__new__(cls)  # a frozen dataclass's own constructor is slow
        more["Y"], more["codes"], more["weights"] = coding.code(batch.y, batch.weights)
        more["groups"], more["offsets"] = batch.groups, batch.offsets
        vars(data).update(
            more, X=batch.X, feature_names=batch.feature_names, n_threads=n_threads, monitor=monitor
        )
        return data

    @property
    def n_rows(self) -> int:
        return len(self.Y)

    def folds(self) -> Array:
        assert self.folding is not None
        return self.folding.rule(self.X, np.asarray(self.groups))

    def is_held(self) -> Array:
        assert self.folding is not None
        return np.isin(np.arange(self.folding.n_folds), self.folding.held)[self.folds()]

    def with_targets(self, Y: Array) -> Self:
        return altered(self, Y=Y)

    def all_weights(self) -> Array:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def classifies(self) -> bool:
        return self.codes is not None

    def known_scores(self, rows: slice = slice(None)) -> Array | float:
        """What is to be added to a readout's outputs before they meet Y, as a column."""
        return 0.0 if self.offsets is None or self.codes is None else self.offsets[rows]

    def reduce(self, work: Callable[["Dataset"], Result], combine: object) -> Result:
        return work(self)

    @property
    def at_once(self) -> Self:
        return self

    def changed(self, change: Callable[["Dataset"], "Dataset"]) -> "Dataset":
        return change(self)

    @property
    def can_be_binned(self) -> bool:
        """A byte for every value would undo the saving of sparse rows."""
        return isinstance(self.X, np.ndarray)

    def dense_rows(self, rows: Array | slice = slice(None)) -> Array:
        return read_only(np.ascontiguousarray(dense_columns(self.X[rows], slice(None))))

    def columns(self, features: Array) -> Array:
        return dense_columns(self.X, features)

    def busiest_columns(self) -> tuple[Array, Self]:
        """Return as many features as can be held dense, and the rows with only those."""
        if isinstance(self.X, np.ndarray):
            return np.arange(self.X.shape[1]), self
        columns, dense = self.X.busiest_columns()
        return columns, replace(self, X=dense)

    def without_unstored_columns(self) -> Self:
        if isinstance(self.X, np.ndarray):
            return self
        return replace(self, X=self.X.without_empty_columns())

    def weight_roots(self) -> Array:
        return np.ones(len(self.X)) if self.weights is None else np.sqrt(self.weights)

    def tamed_weights(self) -> Array | None:
        """The weights, capped so that a few very heavy rows cannot pass for all of the data."""
        if self.weights is None:
            return None
        place = len(self.weights) - 1 - min(_HEAVY_ROWS, len(self.weights) // 10)
        return read_only(np.minimum(self.weights, np.partition(self.weights, place)[place]))

    def take(self, rows: Array | slice) -> Self:
        by_row = {name: getattr(self, name) for name in _BY_ROW}
        parts: dict[str, Any] = {n: take_rows(a, rows) for n, a in by_row.items() if a is not None}
        return altered(self, monitor=Monitor(), **parts)

    def sample(self, most_rows: int, rng: np.random.Generator) -> Self:
        """Return a silent random subset for a pilot fit, topped up with what is rare."""
        if len(self.X) <= most_rows:
            return replace(self, monitor=Monitor())
        return self.take(self.sampled_rows(most_rows, rng))

    def sampled_rows(self, count: int, rng: np.random.Generator) -> Array:
        rows = rng.choice(len(self.X), count, replace=False)
        if self.codes is not None:
            counts, least = (
                np.bincount(self.codes[rows], minlength=self.codes.max() + 1),
                rows_per_label(count, self.codes.max() + 1),
            )
            for code in np.flatnonzero(counts < least):
                members = rng.permutation(np.flatnonzero(self.codes == code))
                rows = np.append(rows, members[:least])
        if self.folding:
            rows = np.append(rows, np.unique(self.folds(), return_index=True)[1])
        rows = distinct_rows(rows)
        return distinct_rows(np.append(rows, rare_rows(self.X, rows)))
