"""Outputs on rows in which a few features are changed.

That is a change of low rank to the nodes' inputs, and only the nodes that use those features move.
"""

from collections.abc import Iterator

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.shifts import shift_inputs
from fastelm._linalg.scaling import extremes
from fastelm._network.mapping import Mapper, Network, in_unit_size
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.memory import has_room
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_ROWS, _TILE_VALUES = 256, 120_000
_MOST_HELD_BYTES = 1 << 30
_SINGLE_ERROR = 1e-4  # of the outputs' spread: what float32 may add to a change in them


class Variants:
    def __init__(self, network: Network, X: Array, n_threads: int) -> None:
        layer, self._X, self._n_threads = network.mapper.layer, X, n_threads
        self._outputs, readout = network.outputs(X, n_threads), network.output_weights
        self._grids, self._grid_weights = network.grids, network.grid_weights
        self._grid_sums = self._grids.sums(X, n_threads) if self._grids else None
        reach = np.abs(extremes(X) - layer.center).max(axis=0) / np.abs(layer.scale)
        with np.errstate(all="ignore"):
            noise = np.linalg.norm(readout / self._outputs.std(axis=0), axis=0).max()
            noise *= np.finfo(np.float32).eps
            is_single = noise < _SINGLE_ERROR and (reach @ np.abs(layer.weights)).max() < 1e5
        self._mapper = mapper = Mapper(layer, np.float32 if is_single else np.float64)
        readout, self._unit = in_unit_size(readout)
        self._readout = readout.astype(mapper.dtype)
        self._tiles = split_rows(len(X), _TILE_ROWS, n_threads)
        n_bytes = len(X) * layer.n_hidden * mapper.dtype.itemsize
        self._kept: dict[int, Array] | None = (
            {} if n_bytes <= _MOST_HELD_BYTES and has_room(2 * n_bytes) else None
        )

    def _node_inputs(self, rows: slice) -> Array:
        if self._kept is None:
            return self._mapper.node_inputs(self._X[rows])
        if rows.start not in self._kept:
            self._kept[rows.start] = self._mapper.node_inputs(self._X[rows])
        return self._kept[rows.start]

    def outputs(self, features: Array, values: Array) -> Array:
        """Given the features' new values, (n_variants, n_rows, n), return each variant's
        outputs."""
        mapper, result = self._mapper, np.repeat(self._outputs[None], len(values), axis=0)
        weights, changes = mapper.input_changes(features, self._X[:, features], values)
        nodes = np.flatnonzero(weights.any(axis=1))
        # The first variant changes nothing, so that rounding cancels where a row stays the same.
        changes = np.pad(changes.transpose(2, 0, 1), ((0, 0), (1, 0), (0, 0)))
        count = max(8, _TILE_VALUES // (_TILE_ROWS * changes.shape[1]))
        blocks = [
            (n, weights[n], self._readout[n].T)
            for n in np.split(nodes, range(count, len(nodes), count))
        ]

        def work(tiles: Iterator[slice]) -> None:
            buffer = np.empty(count * changes.shape[1] * self._tiles[0].stop, mapper.dtype)
            for rows in tiles:
                inputs, own = self._node_inputs(rows), np.ascontiguousarray(changes[:, :, rows])
                total = np.zeros((len(self._unit), own[0].size))
                for block, block_weights, readout in blocks:
                    tile = buffer[: len(block) * own[0].size].reshape(len(block), -1)
                    shift_inputs(inputs, block, block_weights, own, tile.reshape(-1, *own[0].shape))
                    mapper.activate(tile, block)
                    total += readout @ tile
                moved = total.T.reshape(*own[0].shape, -1)
                result[:, rows] += (moved[1:] - moved[0]) * self._unit

        if len(nodes):
            with serial_blas:
                share_out(
                    work,
                    self._tiles,
                    useful_threads(self._n_threads, 20.0 * len(nodes) * changes[0].size),
                )
        if self._grids and np.isin(self._grids.pairs, features).any():
            changed = self._X.copy()
            for outputs, variant in zip(result, values, strict=True):
                changed[:, features] = variant
                sums = self._grids.sums(read_only(changed), self._n_threads)
                outputs += (sums - self._grid_sums) @ self._grid_weights
        return result
