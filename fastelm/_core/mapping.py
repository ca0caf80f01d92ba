"""Push checked rows through a hidden layer, tile by tile."""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.typing import DTypeLike

from fastelm._core.arrays import Array, read_only
from fastelm._core.hidden import HiddenLayer
from fastelm._core.memory import require_memory
from fastelm._core.threads import serial_blas, share_out, split_rows, useful_threads
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.rows import standardize

_CACHED_VALUES = 48_000  # a tile of this many values stays in the L2 cache
_ACTIVATION_OPERATIONS = 50  # what one activation costs, counted in BLAS operations
_TINY_OPERATIONS = 2e5  # below this BLAS does not thread, and the tile machinery is the main cost


class Mapper:
    """A hidden layer prepared for one floating-point type. X is C-ordered, read-only float64."""

    def __init__(self, layer: HiddenLayer, dtype: DTypeLike = np.float64) -> None:
        self.layer = layer
        self.dtype = np.dtype(dtype)
        self.n_hidden = layer.n_hidden
        self.operations_per_row = layer.n_hidden * (2 * layer.n_features + _ACTIVATION_OPERATIONS)
        self._weights = layer.weights.astype(dtype, copy=False).T
        self._bias = read_only(layer.bias.astype(dtype, copy=False))
        self._activate = ACTIVATE[layer.activation][self.dtype.itemsize]

    def scaled(self, X: Array) -> Array:
        scaled = np.empty(X.shape, self.dtype)
        standardize(X, self.layer.center, self.layer.scale, scaled)
        return scaled

    def tile(self, X: Array, out: Array | None = None) -> Array:
        """Return Hᵀ for the rows X, C-ordered: each node's values are contiguous."""
        tile: Array = np.matmul(self._weights, self.scaled(X).T, out=out)
        self._activate(tile, self._bias)
        return tile

    def for_each_tile(
        self, X: Array, consume: Callable[[slice, Array], object], n_threads: int
    ) -> None:
        """Call consume(rows, Hᵀ of those rows) from several threads; the tile is then reused."""
        operations = len(X) * self.operations_per_row
        # Callers check the result for overflow, and name the row.
        if operations < _TINY_OPERATIONS:
            with np.errstate(all="ignore"):
                consume(slice(None), self.tile(X))
            return
        n_threads = useful_threads(n_threads, operations)
        tiles = split_rows(len(X), max(_CACHED_VALUES // self.n_hidden, 200), n_threads)

        def work(run: Iterator[slice]) -> None:
            buffer = np.empty(self.n_hidden * tiles[0].stop, self.dtype)
            with np.errstate(all="ignore"):
                for rows in run:
                    out = tile_view(buffer, self.n_hidden, rows)
                    consume(rows, self.tile(X[rows], out))

        with serial_blas:
            share_out(work, tiles, n_threads)

    def transform(self, X: Array, n_threads: int, *, transposed: bool = False) -> Array:
        """Return the whole of H, or of Hᵀ, C-ordered."""
        require_memory(
            len(X) * self.n_hidden * self.dtype.itemsize,
            f"H for {len(X):,} rows and {self.n_hidden:,} nodes",
            "use fewer rows at a time",
        )
        shape = (self.n_hidden, len(X)) if transposed else (len(X), self.n_hidden)
        result = np.empty(shape, self.dtype)
        by_node = result if transposed else result.T
        self.for_each_tile(X, lambda rows, tile: np.copyto(by_node[:, rows], tile), n_threads)
        return result

    def product(self, X: Array, matrix: Array, n_threads: int) -> Array:
        """Return H @ matrix in float64, without holding H."""
        size = None
        if self.dtype != np.float64:  # the units of y may lie outside float32's range
            size = np.abs(matrix).max(axis=0) + np.finfo(np.float64).tiny
            matrix = (matrix / size).astype(self.dtype)
        result = np.empty((len(X), matrix.shape[1]))
        self.for_each_tile(
            X, lambda rows, tile: np.matmul(tile.T, matrix, out=result[rows]), n_threads
        )
        return result if size is None else result * size


def tile_view(buffer: Array, n_columns: int, rows: slice) -> Array:
    """Shape the start of a flat buffer as a contiguous tile for `rows`."""
    return buffer[: n_columns * (rows.stop - rows.start)].reshape(n_columns, -1)
