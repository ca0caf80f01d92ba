"""Activation loops. A tile is C-ordered (n_hidden, n_rows): one contiguous row per node."""

from collections.abc import Callable

import numpy as np

from fastelm._kernels import elementary
from fastelm._kernels.elementary import SINE_LIMIT, Real, sine
from fastelm._kernels.jit import Array, kernel

Loop = Callable[[Array, Array], None]


def _tile_loop(function: Callable[[Real], Real]) -> Loop:
    def activate(tile: Array, bias: Array) -> None:
        """Overwrite tile[j, i] with function(tile[j, i] + bias[j])."""
        for node in range(tile.shape[0]):
            offset = bias[node]
            for row in range(tile.shape[1]):
                tile[node, row] = function(tile[node, row] + offset)

    activate.__qualname__ = f"activate_{function.__name__}"  # twins need their own cache entries
    return kernel(activate)


def _flat_loop(function: Callable[[Real], Real]) -> Loop:
    def apply(values: Array, out: Array) -> None:
        """Fill the 1-D `out`, which must not overlap `values`, with function(values)."""
        for index in range(values.shape[0]):
            out[index] = function(values[index])

    apply.__qualname__ = f"apply_{function.__name__}"
    return kernel(apply)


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
}
SIGMOID: dict[int, Loop] = {
    8: _flat_loop(elementary.sigmoid64),
    4: _flat_loop(elementary.sigmoid32),
}
