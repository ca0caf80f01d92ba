"""Push checked rows through a hidden layer, tile by tile."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastelm._kernels.activations import ACTIVATE, ROW_NETWORK
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._kernels.rows import all_finite, standardize
from fastelm._linalg.sparse import SparseRows
from fastelm._network.grids import Grids
from fastelm._network.layer import Layer
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import cached
from fastelm._runtime.threads import share_out, split_rows, useful_threads

_TILE_VALUES = 200_000  # small enough to stay in cache, large enough to hide Python's share
_ACTIVATION_OPERATIONS = 50  # what one activation costs, counted in BLAS operations
_ROW_BY_ROW_OPERATIONS = 2_000_000  # below this, one kernel call beats several BLAS calls
_READOUT_OPERATIONS = 25  # what a term of that kernel's serial sums costs


def _expanded(layer: Layer) -> tuple[Array, Array]:
    """Return a radial layer's weights on z and ‖z‖², with a row for each node, and its biases."""
    is_radial = np.arange(layer.n_hidden) < layer.n_hidden - layer.n_direct
    narrowness, centres = layer.bias * is_radial, layer.weights
    weights = np.vstack([centres * np.where(is_radial, 2 * narrowness, 1), -narrowness])
    return weights.T, frozen(
        np.where(is_radial, -narrowness * np.square(centres).sum(axis=0), layer.bias)
    )


class Mapper:
    """A hidden layer prepared for one floating-point type. X is C-ordered, read-only float64.

    A node's input is `weights` @ terms + `bias`. The terms are the scaled features z, and for a
    radial layer also ‖z‖², since -γ·‖z - c‖² is a weighted sum of those.
    """

    def __init__(self, layer: Layer, dtype: DTypeLike = np.float64) -> None:
        self.layer = layer
        self.dtype = np.dtype(dtype)
        n_features, self.n_hidden = layer.weights.shape
        self.n_activated = self.n_hidden - layer.n_direct
        self.operations_per_row = self.n_hidden * (2 * n_features + _ACTIVATION_OPERATIONS)
        self.is_radial = layer.activation == "radial"
        self.weights, self.bias = (
            _expanded(layer) if self.is_radial else (layer.weights.T, layer.bias)
        )
        if self.dtype.itemsize != 8:
            self.weights, self.bias = self.weights.astype(dtype), read_only(self.bias.astype(dtype))
        self._activate = ACTIVATE[layer.activation][self.dtype.itemsize]

    def scaled(self, X: Array) -> Array:
        scaled = np.empty(X.shape, self.dtype)
        standardize(read_only(X), self.layer.center, self.layer.scale, scaled)
        return scaled

    def terms(self, X: Array) -> Array:
        Z = self.scaled(X)
        return np.column_stack([Z, np.einsum("ij,ij->i", Z, Z)]) if self.is_radial else Z

    def node_inputs(self, X: Array | SparseRows, out: Array | None = None) -> Array:
        """Return the nodes' inputs without their biases, laid out like a tile."""
        if not isinstance(X, SparseRows):
            return np.asarray(np.matmul(self.weights, self.terms(X).T, out=out))
        rows, (weights, origin, shift) = X.divided(self.layer.scale), self._uncentred
        product = rows @ weights[: X.shape[1]]
        if self.is_radial:
            norms = np.ravel(rows.power(2).sum(axis=1)) - 2 * (rows @ origin) + origin @ origin
            product += np.outer(norms, weights[-1])
        out = np.empty((self.n_hidden, len(X)), self.dtype) if out is None else out
        return np.asarray(np.subtract(product.T, shift[:, None], out=out))

    @cached
    def _uncentred(self) -> tuple[Array, Array, Array]:
        """Centring would make sparse rows dense, so it moves into the nodes."""
        layer, origin = self.layer, self.layer.center / self.layer.scale
        weights = _expanded(layer)[0].T if self.is_radial else layer.weights
        return weights, origin, origin @ weights[: len(origin)]

    def input_changes(self, features: Array, before: Array, after: Array) -> tuple[Array, Array]:
        """Return weights and changes, whose product is how far the nodes' inputs move."""
        center, scale = self.layer.center[features], self.layer.scale[features]
        changes = (after - before) / scale
        if self.is_radial and len(features):
            squares = changes * (changes + 2 * (before - center) / scale)
            features, changes = np.append(features, -1), np.dstack([changes, squares.sum(axis=2)])
        return np.ascontiguousarray(self.weights[:, features]), changes.astype(self.dtype)

    def activate(self, tile: Array, nodes: Array | None = None) -> Array:
        """Turn the inputs of all nodes, or of some in ascending order, into their values."""
        bias = self.bias if nodes is None else read_only(self.bias[nodes])
        if self.layer.n_direct:
            count = self.n_activated if nodes is None else int(nodes.searchsorted(self.n_activated))
            self._activate(tile[:count], bias[:count])
            tile[count:] += bias[count:, None]
        else:
            self._activate(tile, bias)
        return tile

    def tile(self, X: Array | SparseRows, out: Array | None = None) -> Array:
        """Return Hᵀ for the rows X, C-ordered: each node's values are contiguous."""
        return self.activate(self.node_inputs(X, out))

    def __reduce__(self) -> tuple[Any, ...]:
        return Mapper, (self.layer, self.dtype)  # a pickled kernel would be compiled again

    def for_each_tile(
        self,
        X: Array,
        consume: Callable[[slice, Array], object],
        n_threads: int,
        *,
        activated: bool = True,
    ) -> None:
        """Call consume(rows, their Hᵀ or node inputs) from several threads; the tile is reused."""
        fill = self.tile if activated else self.node_inputs
        operations = len(X) * self.operations_per_row
        n_threads = useful_threads(n_threads, operations)
        tiles = split_rows(len(X), max(_TILE_VALUES // self.n_hidden, 200), n_threads)

        def work(run: Iterator[slice]) -> None:
            buffer = np.empty(self.n_hidden * tiles[0].stop, self.dtype)
            with np.errstate(all="ignore"):  # callers check for overflow, and name the row
                for rows in run:
                    out = tile_view(buffer, self.n_hidden, rows)
                    consume(rows, fill(X[rows], out))

        with serial_blas:
            share_out(work, tiles, n_threads)

    def empty_matrix(self, n_rows: int, *, transposed: bool = False, n_more: int = 0) -> Array:
        size = self.n_hidden + n_more
        require_memory(
            n_rows * size * self.dtype.itemsize,
            f"H for {n_rows:,} rows and {size:,} nodes",
            "use fewer rows or a smaller n_hidden",
        )
        return np.empty((size, n_rows) if transposed else (n_rows, size), self.dtype)

    def transform(
        self, X: Array, n_threads: int, *, transposed: bool = False, n_more: int = 0
    ) -> Array:
        """Return the whole of H, or of Hᵀ, C-ordered, and with room for `n_more` nodes."""
        result = self.empty_matrix(len(X), transposed=transposed, n_more=n_more)
        by_node = (result if transposed else result.T)[: self.n_hidden]
        self.for_each_tile(X, lambda rows, tile: np.copyto(by_node[:, rows], tile), n_threads)
        return result


def in_unit_size(output_weights: Array) -> tuple[Array, Array]:
    """Return a 2-D readout over its units, and those: the units of y may not fit in float32."""
    readout = output_weights.reshape(len(output_weights), -1)
    units = np.abs(readout).max(axis=0) + np.finfo(np.float64).tiny
    return readout / units, units


class Network:
    """A hidden layer and a readout, prepared for computing outputs without holding H.

    The rows of the readout that follow those of the nodes are for the columns of any `grids`.
    """

    def __init__(
        self,
        mapper: Mapper,
        output_weights: Array,
        intercept: Array,
        limits: Array | None = None,
        grids: Grids | None = None,
    ) -> None:
        self.mapper, self._limits, self._intercept, self.grids = mapper, limits, intercept, grids
        readout = output_weights.reshape(len(output_weights), -1)
        output_weights, self.grid_weights = readout[: mapper.n_hidden], readout[mapper.n_hidden :]
        self._readout = self.output_weights = output_weights
        operations = mapper.operations_per_row + _READOUT_OPERATIONS * output_weights.size
        # That kernel works in float64, which on few rows is as quick as float32.
        self._few_rows = _ROW_BY_ROW_OPERATIONS * mapper.dtype.itemsize // (8 * operations)
        self._units = None
        if mapper.dtype != np.float64:
            readout, self._units = in_unit_size(output_weights)
            self._readout = readout.astype(mapper.dtype)

    @cached
    def _parameters(self) -> Array:
        layer = self.mapper.layer
        parts = (layer.center, layer.scale, layer.bias, layer.weights, self.output_weights.T)
        unlimited = np.repeat([-np.inf, np.inf], self._readout.shape[1])
        limits = unlimited if self._limits is None else self._limits
        return np.concatenate([*parts, limits, self._intercept], axis=None)

    def outputs_of_few(self, X: Array) -> Array | None:
        """Return the outputs in a few calls, unless rows are many or any is out of limits."""
        if len(X) > self._few_rows:
            return None
        if self.mapper.layer._is_plain:
            result = np.empty((len(X), self._readout.shape[1]))
            network = ROW_NETWORK[self.mapper.layer.activation]
            is_usual = network(X, self._parameters, len(self._readout), result)
        else:
            result, is_usual = self._few_by_products(X)
        if is_usual and self.grids:  # their sum is bounded, and so needs no check of its own
            self.grids.add_to(sums := np.zeros((len(X), len(self.grid_weights))), X)
            result += sums.dot(self.grid_weights)
        return result if is_usual else None

    @np.errstate(all="ignore")
    def _few_by_products(self, X: Array) -> tuple[Array, bool]:
        result = np.asarray(self.mapper.tile(X).T @ self.output_weights + self._intercept)
        low, high = (-np.inf, np.inf) if self._limits is None else self._limits
        return result, all_finite(X) and bool(((low < result) & (result < high)).all())

    def outputs(self, X: Array, n_threads: int) -> Array:
        """Return H @ output_weights + intercept, 2-D and in float64."""
        result = np.empty((len(X), self._readout.shape[1]))
        self.mapper.for_each_tile(
            X, lambda rows, tile: np.matmul(tile.T, self._readout, out=result[rows]), n_threads
        )
        if self._units is not None:
            result *= self._units
        result += self._intercept
        if self.grids:
            result += self.grids.sums(X, n_threads) @ self.grid_weights
        return result


def tile_view(buffer: Array, n_columns: int, rows: slice) -> Array:
    """Shape the start of a flat buffer as a contiguous tile for `rows`."""
    return buffer[: n_columns * (rows.stop - rows.start)].reshape(n_columns, -1)


def require_finite_nodes(values: Array) -> None:
    if not np.isfinite(values).all():
        raise ValueError(
            "the hidden layer overflows on X; rescale X, or give the layer a center and a scale"
        )
