"""Fill a row summary from tiles of [H | Y]."""

import functools
from collections.abc import Iterator

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import UNWEIGHTED, Array
from fastelm._kernels.rows import center_tile
from fastelm._linalg import lapack
from fastelm._network.mapping import Mapper, require_finite_nodes, tile_view
from fastelm._operator.class_sums import ClassSums, has_many_classes
from fastelm._operator.summary import RowSummary, widened
from fastelm._runtime.balance import reduce_balanced
from fastelm._runtime.memory import require_memory
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_ROWS = 1000
_TILE_VALUES = 300_000  # narrow tiles get more rows, to keep Python's share of the time small
_MOST_BALANCED = 4500  # columns


class Accumulator:
    """Builds the summary of tiles, each (size, n_rows), that arrive one after another."""

    def __init__(self, size: int, factored: bool, spread: Array | None = None) -> None:
        """A given `spread` is added to, in place."""
        self._factored = factored
        self._n_rows = 0
        self._weight = 0.0
        self._mean = np.zeros(size)
        self._spread = np.zeros((size, 0 if factored else size)) if spread is None else spread
        self._single: Array | None = None

    def add(self, tile: Array, weights: Array | None) -> None:
        """Add a tile, destroying it."""
        if self._factored:
            tile = tile.astype(np.float64, copy=False)
        weights = UNWEIGHTED if weights is None else weights
        # Weights may lie outside float32's range.
        unit = weights.max() if len(weights) and tile.dtype != np.float64 else np.float64(1)
        roots = np.sqrt(weights / unit)
        self._weight = center_tile(tile, weights, roots, self._mean, self._weight)
        if self._factored:
            self._spread = widened(self._spread, tile)
        elif tile.dtype == np.float64:
            lapack.add_gram(tile, self._spread)
        else:  # summing tiles in float64 keeps the error from growing with the rows
            if self._single is None:
                self._single = np.zeros(self._spread.shape, np.float32)
            lapack.add_gram(tile, self._single, keep=0.0)
            self._spread += self._single if unit == 1 else unit * self._single
        self._n_rows += tile.shape[1]

    def summary(self) -> RowSummary:
        return RowSummary(self._n_rows, self._weight, self._mean, self._spread, self._factored)


def require_least_squares_memory(size: int, width: float) -> None:
    """`width` is the number of float64 values held for each node and output."""
    require_memory(
        8.0 * size * width,
        "least squares with {:,} nodes and outputs",
        "use a smaller n_hidden",
        size,
    )


def require_summary_memory(n_rows: int, size: int, factored: bool, n_threads: int) -> None:
    width = min(n_rows, size) if factored else size
    copies = n_threads + (6 if factored else 2)
    require_least_squares_memory(size, width * copies + min(n_rows, _TILE_ROWS))


def summarize(mapper: Mapper, factored: bool, data: Dataset) -> RowSummary:
    """Summarise [H | Y] on several threads, holding one tile of H in each."""
    X, Y, weights, n_threads = data.X, data.Y, data.weights, data.n_threads
    data.monitor.begin(len(X), "row")
    n_hidden = mapper.n_hidden
    by_class = has_many_classes(data) and not factored
    size = n_hidden + Y.shape[1]
    height = n_hidden if by_class else size
    n_threads = useful_threads(n_threads, len(X) * (mapper.operations_per_row + height * height))
    if factored:  # merging two factors costs as much as adding `size` rows
        n_threads = max(1, min(n_threads, len(X) // (2 * size)))
    require_summary_memory(len(X), size, factored, n_threads)
    largest = max(_TILE_ROWS, _TILE_VALUES // height) * 8 // mapper.dtype.itemsize
    tiles = split_rows(len(X), largest, n_threads)

    def work(run: Iterator[slice]) -> RowSummary:
        spread = np.zeros((size, 0 if factored else size))
        accumulator = Accumulator(height, factored, spread[:height, :height])
        class_sums = ClassSums(n_hidden, data) if by_class else None
        buffer = np.empty(height * tiles[0].stop, mapper.dtype)
        with np.errstate(all="ignore"):
            for rows in run:
                tile = tile_view(buffer, height, rows)
                mapper.tile(X[rows], tile[:n_hidden])
                if class_sums:
                    class_sums.add(tile, rows)
                else:
                    tile[n_hidden:] = Y[rows].T
                accumulator.add(tile, None if weights is None else weights[rows])
                data.monitor.advance(tile.shape[1])
            found = accumulator.summary()
            return class_sums.complete(found, spread) if class_sums else found

    def merge(total: RowSummary, more: RowSummary) -> RowSummary:
        with np.errstate(all="ignore"):
            return total.merge(more, in_place=True)

    # Balancing makes several summaries for each thread, so they must be quick to merge.
    if factored or size > _MOST_BALANCED:
        summary = functools.reduce(merge, share_out(work, tiles, n_threads))
    else:
        summary = reduce_balanced(work, merge, tiles, n_threads)
    # A Gram matrix is bounded by its diagonal.
    entries = summary.spread if factored else summary.spread.diagonal()
    require_finite_nodes(entries[:n_hidden])
    if not np.isfinite(entries).all():
        raise ValueError("y has values vastly larger than those of its other rows; check its units")
    return summary
