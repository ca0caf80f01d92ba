"""Fill a row summary in integer arithmetic, from [H | Y] rounded to 16 bits."""

import math
import operator
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import UNWEIGHTED, Array, read_only
from fastelm._kernels.integer_gram import GROUP, PANEL, add_products
from fastelm._kernels.rounding import PACK, TILE_ROWS, Nodes
from fastelm._kernels.vectors import VECTOR_BYTES
from fastelm._network.mapping import Mapper
from fastelm._operator.accumulate import (
    Accumulator,
    require_least_squares_memory,
    summarize,
)
from fastelm._operator.summary import RowSummary
from fastelm._runtime.balance import on_demand, reduce_balanced
from fastelm._runtime.threads import even_parts, share_out, useful_threads

_TILES_AT_ONCE = 2  # each block of a shared Gram matrix takes in this many at a visit
_SHARED_COLUMNS = 1500  # from here on the threads share one Gram matrix, not the rows
_OPERATIONS_A_CALL = 2e8  # a millisecond or two: enough to hide Python's share
_MOST_MAPPED_VALUES = 2_000_000
_ORIGIN_ROWS = 15
_NO_GRAM, _BELOW = np.empty((0, 0)), np.tri(PANEL, k=-1, dtype=bool)


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Vectors that span two cache lines take longer to load."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + VECTOR_BYTES, np.uint8)
    return space[-space.ctypes.data % VECTOR_BYTES :][:n_bytes].view(dtype).reshape(shape)


def _nodes(mapper: Mapper, X: Array, padding: int) -> Nodes:
    """Return the nodes that have an activation. A radial layer's are for its `terms`."""
    layer, size = mapper.layer, mapper.n_activated
    if mapper.is_radial:
        origin, gain, bias = (
            np.zeros(layer.n_features + 1),
            np.ones(layer.n_features + 1),
            mapper.bias,
        )
    else:  # measured from a typical row, a feature with a large offset keeps its digits in float32
        sample = np.sort(X[:: -(-len(X) // _ORIGIN_ROWS)], axis=0)
        origin, gain = sample[len(sample) // 2], 1 / layer.scale
        bias = layer.bias + (origin - layer.center) / layer.scale @ layer.weights
    n_panels = -(-(padding + size) // PANEL)
    table = np.zeros((len(origin) + 1, n_panels * PANEL), np.float32)
    table[:-1, padding : padding + size], table[-1, padding : padding + size] = (
        mapper.weights[:size].T,
        bias[:size],
    )
    weights = aligned_zeros((n_panels, len(table), PANEL), np.float32)
    weights[:] = table.reshape(len(table), n_panels, PANEL).transpose(1, 0, 2)
    return Nodes(origin, gain, weights, padding)


class _Pass:
    """One pass over some rows. The tiles' scatters go into Gram matrices, and their means here."""

    def __init__(self, mapper: Mapper, data: Dataset) -> None:
        self._mapper, self._data, self._exact = mapper, data, Mapper(mapper.layer)
        size = mapper.n_hidden + data.Y.shape[1]
        self.padding = -size % PANEL
        self.width, self.n_tiles = self.padding + size, -(-data.n_rows // TILE_ROWS)
        self.means, self.totals = np.empty((self.n_tiles, self.width)), np.empty(self.n_tiles)
        # The kernel maps dense rows itself. Otherwise H is made beforehand, and handed on like Y.
        self._is_fused = isinstance(data.X, np.ndarray)
        if self._is_fused:
            self._nodes = _nodes(mapper, data.X, self.padding)
        else:
            self._nodes = Nodes(
                np.empty(0), np.empty(0), np.empty((0, 1, PANEL), np.float32), self.padding
            )

    def _buffers(self, n_slots: int) -> tuple[Array, Array]:
        packed = aligned_zeros((n_slots, self.width // PANEL, TILE_ROWS // 2, PANEL), np.int32)
        return packed, aligned_zeros((n_slots, self.width), np.float64)

    def _pack(self, tiles: slice, packed: Array, units: Array, gram: Array) -> None:
        data, rows = self._data, slice(TILE_ROWS * tiles.start, TILE_ROWS * tiles.stop)
        X, given, weights = (
            data.X[rows],
            data.Y[rows],
            None if data.weights is None else data.weights[rows],
        )
        if not self._is_fused:
            with np.errstate(all="ignore"):
                tile = self._mapper.tile(X)
            X, given = read_only(np.empty((len(given), 0))), np.vstack([tile, given.T]).T
            given = read_only(np.ascontiguousarray(given))
        elif not (layer := self._mapper.layer)._is_plain:
            links, exact = slice(self._mapper.n_activated, None), self._exact
            with np.errstate(all="ignore"):
                terms = exact.terms(X)
                given = read_only(
                    np.hstack([terms @ exact.weights[links].T + layer.bias[links], given])
                )
            X = read_only(terms) if exact.is_radial else X
        weights = UNWEIGHTED if weights is None else weights
        pack = PACK[self._mapper.layer.activation]
        pack(
            X,
            self._nodes,
            given,
            weights,
            packed,
            units,
            self.means[tiles],
            self.totals[tiles],
            gram,
        )
        data.monitor.advance(len(given))

    def by_rows(self, n_threads: int) -> Array:
        """Give each thread a run of the tiles, and a Gram matrix of its own."""
        most = _OPERATIONS_A_CALL / (TILE_ROWS * (self._mapper.operations_per_row + self.width**2))
        if not self._is_fused:
            most = min(most, _MOST_MAPPED_VALUES / (TILE_ROWS * self.width))

        def work(runs: Iterator[slice]) -> Array:
            gram, buffers = aligned_zeros((self.width,) * 2, np.float64), self._buffers(1)
            for tiles in runs:
                self._pack(tiles, *buffers, gram)
            return gram

        n_calls = n_threads * math.ceil(self.n_tiles / (n_threads * math.ceil(most)))
        calls = even_parts(self.n_tiles, n_calls)
        return reduce_balanced(work, operator.iadd, calls, n_threads)

    def by_columns(self, n_threads: int) -> Array:
        """Have the threads pack a few tiles, then add them to their own rows of one Gram matrix."""
        n_slots = n_threads * _TILES_AT_ONCE
        gram, (packed, units) = (
            aligned_zeros((self.width,) * 2, np.float64),
            self._buffers(n_slots),
        )

        def pack(start: int, runs: Iterator[slice]) -> None:
            for slots in runs:
                self._pack(
                    slice(start + slots.start, start + slots.stop),
                    packed[slots],
                    units[slots],
                    _NO_GRAM,
                )

        def multiply(count: int, group: int) -> None:
            for slots in even_parts(count, count // _TILES_AT_ONCE or 1):
                add_products(packed[slots], units[slots], gram, self.padding, group, group + GROUP)

        for start in range(0, self.n_tiles, n_slots):
            count = min(n_slots, self.n_tiles - start)
            share_out(partial(pack, start), even_parts(count, n_threads), n_threads)
            on_demand(partial(multiply, count), range(0, self.width // PANEL, GROUP), n_threads)
        return gram


def summarize_rounded(mapper: Mapper, data: Dataset) -> RowSummary:
    """Summarise [H | Y] as a Gram matrix. Values beyond float32's range take the float route."""
    data.monitor.begin(data.n_rows, "row")
    size = mapper.n_hidden + data.Y.shape[1]
    n_threads = useful_threads(
        data.n_threads, data.n_rows * (mapper.operations_per_row + size * size) / 4
    )
    is_shared = size >= _SHARED_COLUMNS
    require_least_squares_memory(
        size, size * (2 if is_shared else n_threads + 1) + TILE_ROWS * n_threads
    )
    with np.errstate(all="ignore"):
        rounded = _Pass(mapper, data)
        gram = rounded.by_columns(n_threads) if is_shared else rounded.by_rows(n_threads)
        for start in range(0, len(gram), PANEL):  # whole panels were filled across the diagonal
            block = gram[start : start + PANEL, start : start + PANEL]
            block[_BELOW] = 0
        real = slice(rounded.padding, None)
        between = Accumulator(size, False, gram[real, real])
        between.add(np.ascontiguousarray(rounded.means[:, real].T), read_only(rounded.totals))
    summary = replace(between.summary(), n_rows=data.n_rows)
    if np.isfinite(summary.spread.diagonal()).all():
        return summary
    return summarize(mapper, False, data)
