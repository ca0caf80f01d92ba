"""Activation loops. A tile is C-ordered (n_hidden, n_rows): one contiguous row per node."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastelm._kernels import elementary
from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import SINE_LIMIT, Real, sine
from fastelm._kernels.jit import allocates, kernel

Loop = Callable[[Array, Array], None]


def _tile_loop(function: Callable[[Real], Real]) -> Loop:
    def activate(tile: Array, bias: Array) -> None:
        """Overwrite tile[j, i] with function(tile[j, i] + bias[j])."""
        half: Any = np.uint64(tile.shape[1] // 2)  # unsigned: no check for negative indices
        for node in range(tile.shape[0]):
            offset = bias[node]
            for row in range(half):  # two independent streams hide each other's latency
                first, second = tile[node, row] + offset, tile[node, half + row] + offset
                tile[node, row], tile[node, half + row] = function(first), function(second)
            if tile.shape[1] % 2:
                tile[node, -1] = function(tile[node, -1] + offset)

    activate.__qualname__ = f"activate_{function.__name__}"  # twins need their own cache entries
    return kernel(activate)


def _flat_loop(function: Callable[[Real], Real]) -> Loop:
    def apply(values: Array, out: Array) -> None:
        """Fill the 1-D `out`, which must not overlap `values`, with function(values)."""
        for index in range(values.shape[0]):
            out[index] = function(values[index])

    apply.__qualname__ = f"apply_{function.__name__}"
    return kernel(apply)


def _row_network(function: Callable[[Real], Real]) -> Callable[..., bool]:
    def network(X: Array, parameters: Array, n_hidden: int, out: Array) -> bool:
        """Fill `out` with the network's outputs for a few rows; return whether all is in bounds.

        `parameters` is center, scale, bias, weights, output weights (transposed), the outputs'
        lower and upper bounds, and intercept, end to end, because
        each array argument costs as much as a row's arithmetic.
        """
        n_features, n_outputs = X.shape[1], out.shape[1]
        nodes = np.empty(n_hidden)
        finite = True
        for row in range(X.shape[0]):
            rest = parameters[2 * n_features :]
            for node in range(n_hidden):
                nodes[node] = rest[node]
            for feature in range(n_features):
                rest = rest[n_hidden:]
                value = (X[row, feature] - parameters[feature]) / parameters[n_features + feature]
                finite &= abs(value) < np.inf
                for node in range(n_hidden):
                    nodes[node] += value * rest[node]
            for node in range(n_hidden):
                nodes[node] = function(nodes[node])
            for output in range(n_outputs):
                rest = rest[n_hidden:]
                total = 0.0
                for node in range(n_hidden):
                    total += nodes[node] * rest[node]
                out[row, output] = total + parameters[output - n_outputs]
                low, high = parameters[output - 3 * n_outputs], parameters[output - 2 * n_outputs]
                finite &= (low < out[row, output]) & (out[row, output] < high)
        return finite

    network.__qualname__ = f"network_{function.__name__}"
    return kernel(allocates(network))


@kernel
def _activate_sine(tile: Array, bias: Array) -> None:
    for node in range(tile.shape[0]):
        offset = bias[node]
        too_large = False
        for row in range(tile.shape[1]):
            too_large |= abs(tile[node, row] + offset) > SINE_LIMIT
        if too_large:
            for row in range(tile.shape[1]):
                tile[node, row] = np.sin(tile[node, row] + offset)
        else:
            for row in range(tile.shape[1]):
                tile[node, row] = sine(np.float64(tile[node, row] + offset))


_activate_relu = _tile_loop(elementary.relu)

# Keyed by activation, then by item size in bytes.
ACTIVATE: dict[str, dict[int, Loop]] = {
    "sigmoid": {8: _tile_loop(elementary.sigmoid64), 4: _tile_loop(elementary.sigmoid32)},
    "tanh": {8: _tile_loop(elementary.tanh64), 4: _tile_loop(elementary.tanh32)},
    "relu": {8: _activate_relu, 4: _activate_relu},
    "sine": {8: _activate_sine, 4: _activate_sine},
    "gaussian": {8: _tile_loop(elementary.gaussian64), 4: _tile_loop(elementary.gaussian32)},
    "radial": {8: _tile_loop(elementary.radial64), 4: _tile_loop(elementary.radial32)},
}
SIGMOID: dict[int, Loop] = {
    8: _flat_loop(elementary.sigmoid64),
    4: _flat_loop(elementary.sigmoid32),
}
ROW_NETWORK = {
    "sigmoid": _row_network(elementary.sigmoid64),
    "tanh": _row_network(elementary.tanh64),
    "relu": _row_network(elementary.relu),
    "sine": _row_network(np.sin),
    "gaussian": _row_network(elementary.gaussian64),
}
