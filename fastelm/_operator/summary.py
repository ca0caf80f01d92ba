"""The row summary: all that least squares needs to know of [H | Y], in a form that merges."""

import functools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.rows import center_tile
from fastelm._linalg import lapack
from fastelm._network.mapping import Mapper, tile_view
from fastelm._runtime.arrays import UNWEIGHTED, Array
from fastelm._runtime.memory import require_memory
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_ROWS = 1000
_TILE_VALUES = 300_000  # narrow tiles get more rows, to keep Python's share of the time small


@dataclass(frozen=True)
class RowSummary:
    """The weighted mean of some rows, and their scatter S about it.

    `spread` is the upper triangle of S or, if `factored`, a matrix F with F·Fᵀ = S. The factor
    costs about three times as much to build, and does not square the condition number.
    """

    n_rows: int
    weight: float
    mean: Array
    spread: Array
    factored: bool

    def merge(self, other: "RowSummary") -> "RowSummary":
        weight = self.weight + other.weight
        gap = other.mean - self.mean
        between = math.sqrt(self.weight * (other.weight / weight)) * gap
        if self.factored:
            spread = _widened(self.spread, np.column_stack([other.spread, between]))
        else:
            spread = self.spread + other.spread
            lapack.add_gram(between[:, None], spread)
        mean = self.mean + gap * (other.weight / weight)
        return RowSummary(self.n_rows + other.n_rows, weight, mean, spread, self.factored)

    def faded(self, share: float) -> "RowSummary":
        """Return the summary with every row's weight multiplied by `share`."""
        gain = math.sqrt(share) if self.factored else share
        return replace(self, weight=self.weight * share, spread=self.spread * gain)

    def recoded(self, matrix: Array, offset: Array) -> "RowSummary":
        """Return the summary with its last columns Y replaced by Y @ matrix + offset."""
        kept = len(self.mean) - len(matrix)
        mean = np.concatenate([self.mean[:kept], self.mean[kept:] @ matrix + offset])
        if self.factored:
            spread = _compress(np.vstack([self.spread[:kept], matrix.T @ self.spread[kept:]]))
        else:
            corner = np.triu(self.spread[kept:, kept:])
            corner = matrix.T @ (corner + np.triu(corner, 1).T) @ matrix
            top = [self.spread[:kept, :kept], self.spread[:kept, kept:] @ matrix]
            spread = np.block([top, [np.zeros((len(corner), kept)), np.triu(corner)]])
        return replace(self, mean=mean, spread=spread)

    def as_factor(self) -> "RowSummary":
        """Factor a Gram summary. What its rounding has lost stays lost."""
        norms = np.sqrt(self.spread.diagonal()) + 1e-300
        values, axes = np.linalg.eigh(self.spread / norms / norms[:, None], UPLO="U")
        factor = np.ascontiguousarray(norms[:, None] * axes * np.sqrt(np.maximum(values, 0)))
        return replace(self, spread=_compress(factor), factored=True)

    def about_origin(self) -> Array:
        """Return `spread` for the rows as they are, not centred: a fit with no intercept."""
        offset = math.sqrt(self.weight) * self.mean
        if self.factored:
            return np.column_stack([self.spread, offset])
        spread = self.spread.copy()
        lapack.add_gram(offset[:, None], spread)
        return spread


def _compress(factor: Array) -> Array:
    """Return a factor of the same scatter that is taller than wide, or lower triangular."""
    size, width = factor.shape
    if width < size:
        return factor
    lower = np.zeros((size, size))
    lapack.add_to_factor(np.ascontiguousarray(factor), lower)
    return lower


def _widened(factor: Array, columns: Array) -> Array:
    """Return a factor that takes in further columns, destroying them, at O(size²) each."""
    if factor.shape[1] < len(factor):  # with fewer rows than columns, they are their own factor
        return _compress(np.hstack([factor, columns]))
    lower = np.array(factor, order="C")
    lapack.add_to_factor(np.ascontiguousarray(columns), lower)
    return lower


class Accumulator:
    """Builds the summary of tiles, each (size, n_rows), that arrive one after another."""

    def __init__(self, size: int, factored: bool) -> None:
        self._factored = factored
        self._n_rows = 0
        self._weight = 0.0
        self._mean = np.zeros(size)
        self._spread = np.zeros((size, 0 if factored else size))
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
            self._spread = _widened(self._spread, tile)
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


def require_summary_memory(n_rows: int, size: int, factored: bool, n_threads: int) -> None:
    width = min(n_rows, size) if factored else size
    require_memory(
        8.0 * size * (width * (n_threads + (6 if factored else 2)) + min(n_rows, _TILE_ROWS)),
        f"least squares with {size:,} nodes and outputs",
        "use a smaller n_hidden",
    )


def summarize(mapper: Mapper, data: Dataset, *, factored: bool) -> RowSummary:
    """Summarise [H | Y] on several threads, holding one tile of H in each."""
    X, Y, weights, n_threads = data.X, data.Y, data.weights, data.n_threads
    data.monitor.begin(len(X), "row")
    n_hidden = mapper.n_hidden
    size = n_hidden + Y.shape[1]
    n_threads = useful_threads(n_threads, len(X) * (mapper.operations_per_row + size * size))
    if factored:  # merging two factors costs as much as adding `size` rows
        n_threads = max(1, min(n_threads, len(X) // (2 * size)))
    require_summary_memory(len(X), size, factored, n_threads)
    largest = max(_TILE_ROWS, _TILE_VALUES // size) * 8 // mapper.dtype.itemsize
    tiles = split_rows(len(X), largest, n_threads)

    def work(run: Iterator[slice]) -> RowSummary:
        accumulator = Accumulator(size, factored)
        buffer = np.empty(size * tiles[0].stop, mapper.dtype)
        with np.errstate(all="ignore"):
            for rows in run:
                tile = tile_view(buffer, size, rows)
                mapper.tile(X[rows], tile[:n_hidden])
                tile[n_hidden:] = Y[rows].T
                accumulator.add(tile, None if weights is None else weights[rows])
                data.monitor.advance(tile.shape[1])
        return accumulator.summary()

    with np.errstate(all="ignore"):
        summary = functools.reduce(RowSummary.merge, share_out(work, tiles, n_threads))
    # A Gram matrix is bounded by its diagonal.
    entries = summary.spread if factored else summary.spread.diagonal()
    require_finite_nodes(entries[:n_hidden])
    if not np.isfinite(entries).all():
        raise ValueError("y has values vastly larger than those of its other rows; check its units")
    return summary


def require_finite_nodes(values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError(
            "the hidden layer overflows on X; rescale X, or give the layer a center and a scale"
        )
