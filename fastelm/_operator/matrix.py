"""H as an operator. A solver that asks only these questions never learns where the rows live.

A vector with an entry for each row may not fit in memory either. So it is given as a rule that
makes each tile's entries from that tile's outputs and targets, both (n_rows, n_outputs). A rule
must pickle, to reach Dask's workers.
"""

import operator
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._kernels.arrays import Array
from fastelm._network.mapping import Mapper, Network
from fastelm._operator.accumulate import summarize
from fastelm._operator.summary import RowSummary
from fastelm._runtime.records import altered
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_ROWS = 400
_NODES_PER_ROW = 4  # with more, the factor is much smaller than the Gram matrix
_INTEGER_GAIN = 3.0
# "rounded" is a Gram matrix too, from values rounded to 16 bits, and about three times as fast.
Form: TypeAlias = Literal["gram", "rounded", "factor"]


def rounds(n_rows: int, n_hidden: int, n_classes: int) -> bool:
    """Whether integers are the quicker way. The float route needs no column for each class."""
    return n_rows >= n_hidden and (n_hidden + n_classes) ** 2 < _INTEGER_GAIN * n_hidden**2 + 1e4


class Readout(NamedTuple):
    """The outputs (H - origin) @ weights + intercept. An origin at H's mean avoids cancellation."""

    weights: Array
    intercept: Array
    origin: Array | None = None

    def shifted(self, tile: Array) -> Array:
        """Return (H - origin)ᵀ in float64, given Hᵀ."""
        origin = 0.0 if self.origin is None else self.origin[:, None]
        return np.asarray(np.subtract(tile, origin, dtype=np.float64))


class HiddenMatrix(NamedTuple):
    """The values of a layer's nodes on some rows, computed anew in each pass and never held."""

    mapper: Mapper
    rows: Rows

    @property
    def for_passes(self) -> "HiddenMatrix":
        return self

    def gains_by_rounding(self, n_outputs: int) -> bool:
        return rounds(self.rows.n_rows, self.mapper.n_hidden, n_outputs)

    def suits_gram(self, rounded: bool) -> bool:
        return rounded or self.mapper.n_hidden <= _NODES_PER_ROW * self.rows.n_rows

    def times(self, weights: Array, intercept: Array) -> Array:
        """Return H @ weights + intercept, for all rows at once."""
        work = partial(_outputs, self.mapper, weights, intercept)
        return np.concatenate(self.rows.reduce(work, operator.add))

    def transposed_times(self, readout: Readout, rule: Callable[[Array, Array], Array]) -> Array:
        """Return (H - origin)ᵀ @ v, where v is rule(outputs, Y) times the row weights."""
        return self.rows.reduce(partial(_pull, self.mapper, readout, rule), operator.add)

    def summary(self, form: Form) -> RowSummary:
        """Return the summary of [H | Y]."""
        return self.rows.reduce(summarizer(self.mapper, form), RowSummary.merge)

    def fold_summaries(self, form: Form) -> dict[int, RowSummary]:
        """Return the summary of each fold that has rows, in one pass."""
        return self.rows.reduce(partial(_by_fold, summarizer(self.mapper, form)), _merge_folds)


def summarizer(mapper: Mapper, form: Form) -> Callable[[Dataset], RowSummary]:
    if form != "rounded":
        return partial(summarize, mapper, form == "factor")
    from fastelm._operator.rounded import summarize_rounded  # a small fit needs none of it

    return partial(summarize_rounded, mapper)


def _by_fold(summarize: Callable[[Dataset], RowSummary], data: Dataset) -> dict[int, RowSummary]:
    folds = data.folds()
    return {
        fold: summarize(altered(data.take(np.flatnonzero(folds == fold)), monitor=data.monitor))
        for fold in np.unique(folds).tolist()
    }


def _merge_folds(
    first: dict[int, RowSummary], second: dict[int, RowSummary]
) -> dict[int, RowSummary]:
    return (
        first
        | second
        | {fold: first[fold].merge(second[fold]) for fold in first.keys() & second.keys()}
    )


def _outputs(mapper: Mapper, weights: Array, intercept: Array, data: Dataset) -> list[Array]:
    return [Network(mapper, weights, intercept).outputs(data.X, data.n_threads)]


def _pull(
    mapper: Mapper, readout: Readout, rule: Callable[[Array, Array], Array], data: Dataset
) -> Array:
    def of_tile(rows: slice) -> Array:
        tile = readout.shifted(mapper.tile(data.X[rows]))
        v = rule(tile.T @ readout.weights + readout.intercept, data.Y[rows])
        return np.asarray(tile @ (v if data.weights is None else v * data.weights[rows, None]))

    n_threads = useful_threads(data.n_threads, 2 * mapper.operations_per_row * data.n_rows)
    tiles = split_rows(data.n_rows, _TILE_ROWS, n_threads)
    return np.asarray(sum(share_out(lambda run: sum(map(of_tile, run)), tiles, n_threads)))
