"""Grids of threshold nodes, whose sum is one more column of H for each output."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen, frozen_copy, read_only
from fastelm._kernels.cells import sum_grids
from fastelm._linalg.sparse import SparseRows, dense_columns
from fastelm._runtime.checks import check_parameter
from fastelm._runtime.records import cached
from fastelm._runtime.threads import by_parts

_MOST_DEPTH, _SPARSE_ROWS = 16, 4096
_SHIFTS = np.array([-1, -0.7, -0.4, 0.4, 0.7, 1])  # in widths
_CUT_OPERATIONS = 10  # what a comparison costs, counted in BLAS operations


@dataclass(frozen=True, eq=False, repr=False)
class Grids:
    """docs/file-format.md gives the formula. Neighbouring cells of equal value share a run."""

    pairs: Array  # (n_columns, 2): column c is X[:, pairs[c, 0]] + factors[c] · X[:, pairs[c, 1]]
    factors: Array
    columns: Array  # (n_grids, depth)
    thresholds: Array  # (n_grids, depth)
    starts: Array  # each run's first cell, counted through all the grids
    values: Array  # (n_runs, n_outputs), float32
    smooth_shares: Array | None = None  # in format 3, where the smooth fit alone gives the slopes
    widths: Array | None = None  # by feature: the slope through the steps is measured over these

    def __post_init__(self) -> None:
        own: dict[str, Any] = vars(self)
        for name in ("factors", "thresholds", "values", "smooth_shares", "widths"):
            if own[name] is not None:
                own[name] = check_parameter(f"grids.{name}", own[name])
        own["values"] = frozen_copy(self.values, np.float32)
        for name in ("pairs", "columns", "starts"):
            own[name] = frozen_copy(own[name], np.int32)
        (n_grids, depth), starts = self.columns.shape, self.starts
        if not (
            self.pairs.shape == (len(self.factors), 2)
            and self.thresholds.shape == (n_grids, depth)
            and depth <= _MOST_DEPTH
            and 0 <= self.columns.min() <= self.columns.max() < len(self.pairs)
            and self.pairs.min() >= 0
            and len(starts) == len(self.values)
            and starts[0] == 0
            and (np.diff(starts, append=n_grids << depth) > 0).all()
            and (self.smooth_shares is None) != (self.widths is None)
            and own["smooth_shares" if self.widths is None else "widths"].min() > 0
        ):
            raise ValueError("the arrays of the grids do not match each other")

    def __reduce__(self) -> tuple[Any, ...]:
        return Grids, tuple(getattr(self, field.name) for field in fields(self))

    def __repr__(self) -> str:
        return "Grids(n_grids={}, depth={})".format(*self.columns.shape)

    @property
    def n_outputs(self) -> int:
        return int(self.values.shape[1])

    @property
    def runs(self) -> Array:
        """The run of each cell, (n_grids, n_cells)."""
        return self._by_cell(np.arange(len(self.starts), dtype=np.int32))

    def _by_cell(self, by_run: Array) -> Array:
        n_grids, depth = self.columns.shape
        lengths = np.diff(self.starts, append=n_grids << depth)
        return by_run.repeat(lengths, axis=0).reshape(n_grids, -1, *by_run.shape[1:])

    @cached
    def _table(self) -> Array:
        return frozen(self._by_cell(self.values))

    def add_to(self, sums: Array, X: Array) -> None:
        """Add the sums of the grids for dense rows, on this thread."""
        sum_grids(X, self.pairs, self.factors, self.columns, self.thresholds, self._table, sums)

    def sums(self, X: Array | SparseRows, n_threads: int) -> Array:
        sums = np.zeros((len(X), self.n_outputs))
        if isinstance(X, SparseRows):
            for start in range(0, len(X), _SPARSE_ROWS):
                rows = slice(start, start + _SPARSE_ROWS)
                self.add_to(sums[rows], frozen_copy(dense_columns(X[rows], slice(None))))
        else:
            cost = _CUT_OPERATIONS * self.columns.size
            by_parts(lambda rows: self.add_to(sums[rows], X[rows]), len(X), cost, n_threads)
        return sums

    def slopes(
        self, X: Array | SparseRows, features: Sequence[int] | None, n_threads: int
    ) -> Array:
        """Return those of lines through the sums near each row, (n_rows, n_outputs, n_features)."""
        assert self.widths is not None
        features = range(len(self.widths)) if features is None else features
        slopes = np.zeros((len(X), self.n_outputs, len(features)))
        gains = _SHIFTS / (_SHIFTS @ _SHIFTS)
        for start in range(0, len(X), _SPARSE_ROWS):
            rows = dense_columns(X[start : start + _SPARSE_ROWS], slice(None))
            moved = np.repeat(rows[None], len(_SHIFTS), axis=0)
            for place in np.flatnonzero(np.isin(features, self.pairs)).tolist():
                width = self.widths[feature := features[place]]
                moved[:, :, feature] += width * _SHIFTS[:, None]
                sums = self.sums(read_only(moved.reshape(-1, rows.shape[1])), n_threads)
                moved[:, :, feature] = rows[:, feature]
                own = np.tensordot(gains / width, sums.reshape(len(gains), len(rows), -1), 1)
                slopes[start : start + _SPARSE_ROWS, :, place] = own
        return slopes
