"""Map rows to [H | Y] in float32, and round and pack them for `integer_gram`, a panel at a time.

Each column of each tile is centred, weighted, and scaled to the same norm before it is rounded. So
no value is ever clipped, whatever the activation or the weights, and the rounding error is the same
small share of every column's variance.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import (
    Real,
    clamp,
    f32,
    gaussian32,
    radial32,
    relu,
    short_sigmoid32,
    sine,
    tanh32,
)
from fastelm._kernels.integer_gram import PANEL, add_products
from fastelm._kernels.jit import allocates, inline, kernel
from fastelm._kernels.vectors import (
    Vector,
    add_scaled,
    load,
    repeated,
    round_pairs,
    store,
    zeros_for,
)

TILE_ROWS = 512
NORM = 32_000.0  # no entry can then leave int16, with room for the error of a float32 sum
_BLOCK = 6  # rows mapped together: their inputs fill 12 of AVX2's 16 registers
_STRIP_ROWS = TILE_ROWS + -TILE_ROWS % _BLOCK
_NEGLIGIBLE = 1e-30  # a smaller sum of squares is lost in float32, and counts as 0


class Nodes(NamedTuple):
    """A node's input is ((X - origin) · gain) @ weights, plus the last row of the weights.

    `weights` is (n_panels, n_features + 1, PANEL). The columns start with `padding` zeros.
    """

    origin: Array
    gain: Array
    weights: Array
    padding: int


@inline
def _standardize(X: Array, origin: Array, gain: Array, inputs: Array) -> None:
    for row in range(len(X)):
        for feature in range(X.shape[1]):
            inputs[row, feature] = (X[row, feature] - origin[feature]) * gain[feature]


@inline
def _weigh(weights: Array, n_rows: int, roots: Array) -> tuple[int, float, float]:
    """Fill `roots` relative to the heaviest row; return that row, its weight, and their total."""
    heaviest, total = 0, 0.0
    for row in range(len(weights)):
        heaviest = row if weights[row] > weights[heaviest] else heaviest
    unit = weights[heaviest] if len(weights) else 1.0
    for row in range(TILE_ROWS):
        share = 0.0 if row >= n_rows else weights[row] / unit if len(weights) else 1.0
        roots[row], total = np.sqrt(f32(share)), total + share
    return heaviest, unit, total


@inline
def _add_up_inputs(inputs: Array, weights: Array, n_rows: int, strip: Array) -> None:
    n_features = inputs.shape[1]
    for row in range(0, n_rows, _BLOCK):
        block = inputs[np.uint64(row) :]
        z0 = z1 = z2 = z3 = z4 = z5 = load(weights, PANEL * n_features)
        for feature in range(n_features):
            column = load(weights, PANEL * feature)
            z0, z1 = (
                add_scaled(z0, block[0, feature], column),
                add_scaled(z1, block[1, feature], column),
            )
            z2, z3 = (
                add_scaled(z2, block[2, feature], column),
                add_scaled(z3, block[3, feature], column),
            )
            z4, z5 = (
                add_scaled(z4, block[4, feature], column),
                add_scaled(z5, block[5, feature], column),
            )
        store(strip, PANEL * row, z0)
        store(strip, PANEL * (row + 1), z1)
        store(strip, PANEL * (row + 2), z2)
        store(strip, PANEL * (row + 3), z3)
        store(strip, PANEL * (row + 4), z4)
        store(strip, PANEL * (row + 5), z5)


@inline
def _copy_given(given: Array, shift: int, heaviest: int, strip: Array) -> None:
    """Put given[:, lane + shift] in each lane that has one, less its value in the heaviest row."""
    for lane in range(max(0, -shift), min(PANEL, given.shape[1] - shift)):
        column = np.uint64(lane + shift)
        base = given[heaviest, column]
        for row in range(len(given)):
            strip[np.uint64(PANEL * row + lane)] = given[row, column] - base


@inline
def _weighted(vector: Vector, roots: Array, row: int, is_even: bool) -> Vector:
    return vector if is_even else vector * repeated(roots[np.uint64(row)])


@inline
def _add_up_strip(strip: Array, heaviest: int, roots: Array, is_even: bool, lanes: Array) -> None:
    """Fill `lanes` with the sums and the sums of squares, both about the heaviest row.

    About a value of the column itself, they lose few digits to cancellation.
    """
    base = load(strip, PANEL * heaviest)
    sums = squares = other_sums = other_squares = zeros_for(strip)
    for row in range(0, TILE_ROWS, 2):
        value = _weighted(load(strip, PANEL * row) - base, roots, row, is_even)
        other = _weighted(load(strip, PANEL * (row + 1)) - base, roots, row + 1, is_even)
        sums, squares = sums + _weighted(value, roots, row, is_even), squares + value * value
        other_sums = other_sums + _weighted(other, roots, row + 1, is_even)
        other_squares = other_squares + other * other
    store(lanes, 0, sums + other_sums)
    store(lanes, PANEL, squares + other_squares)


@inline
def _choose_units(base: Array, total: float, lanes: Array, units: Array, means: Array) -> None:
    """Turn the sums in `lanes` into each column's center and gain."""
    for lane in range(PANEL):
        offset = lanes[lane] / total
        means[lane] = base[lane] + offset
        center = f32(means[lane])
        scatter = lanes[PANEL + lane] - offset * lanes[lane] + total * (center - means[lane]) ** 2
        gain = f32(0) if scatter < _NEGLIGIBLE else f32(NORM / np.sqrt(scatter))
        units[lane] = 0.0 if scatter < _NEGLIGIBLE else 1.0 / gain  # overflow gives NaN or infinity
        lanes[lane], lanes[PANEL + lane] = center, gain


@inline
def _round_strip(strip: Array, roots: Array, is_even: bool, lanes: Array, packed: Array) -> None:
    centers, gains = load(lanes, 0), load(lanes, PANEL)
    for row in range(0, TILE_ROWS, 2):
        low = _weighted(load(strip, PANEL * row) - centers, roots, row, is_even)
        high = _weighted(load(strip, PANEL * (row + 1)) - centers, roots, row + 1, is_even)
        store(packed, PANEL // 2 * row, round_pairs(low * gains, high * gains))


def _packer(function: Callable[[Real], Real]) -> Callable[..., None]:
    def pack(
        X: Array,
        nodes: Nodes,
        given: Array,
        weights: Array,
        packed: Array,
        units: Array,
        means: Array,
        totals: Array,
        gram: Array,
    ) -> None:
        """Pack the nodes' values on X and the columns `given`; fill each tile's mean and weight.

        Empty `weights` are equal. Unless `gram` is empty, `packed` holds one tile, and each is
        added to `gram` while it is still in cache.
        """
        n_panels = packed.shape[1]
        first_given = PANEL * n_panels - given.shape[1]
        inputs = np.zeros((_STRIP_ROWS, X.shape[1]), np.float32)
        space = np.zeros(PANEL * (_STRIP_ROWS + 3), np.float32)
        lanes = space[-space.ctypes.data % 64 // 4 :]  # vectors that span cache lines are slow
        strip, roots = lanes[2 * PANEL :], np.empty(TILE_ROWS, np.float32)
        for tile in range(len(totals)):
            rows, slot = slice(TILE_ROWS * tile, TILE_ROWS * (tile + 1)), 0 if len(gram) else tile
            part = given[rows]
            _standardize(X[rows], nodes.origin, nodes.gain, inputs)
            heaviest, unit, total = _weigh(weights[rows], len(part), roots)
            totals[tile], is_even = unit * total, total == TILE_ROWS
            for panel in range(n_panels):
                start = PANEL * panel
                if panel < len(nodes.weights):
                    _add_up_inputs(inputs, nodes.weights[panel], len(part), strip)
                    half: Any = np.uint64(PANEL // 2 * len(part))
                    for index in range(half):  # two independent streams hide each other's latency
                        first, second = function(strip[index]), function(strip[half + index])
                        strip[index], strip[half + index] = first, second
                _copy_given(part, start - first_given, heaviest, strip)
                _add_up_strip(strip, heaviest, roots, is_even, lanes)
                _choose_units(
                    strip[PANEL * heaviest :],
                    total,
                    lanes,
                    units[slot, start:],
                    means[tile, start:],
                )
                _round_strip(strip, roots, is_even, lanes, packed[slot, panel])
            for column in range(units.shape[1]):
                units[slot, column] *= np.sqrt(unit)
            for column in range(given.shape[1]):
                means[tile, first_given + column] += part[heaviest, column]
            if len(gram):
                add_products(packed, units, gram, nodes.padding, 0, n_panels)

    pack.__qualname__ = f"pack_{function.__name__}"  # twins need their own cache entries
    return kernel(allocates(pack))


# Tails are cut where they no longer count, because denormal numbers would slow the sums.


@inline
def _gaussian(z: Real) -> Real:
    return gaussian32(clamp(z, f32(-4.5), f32(4.5)))


@inline
def _sine(z: Real) -> Real:
    return sine(np.float64(z))


PACK = {
    "sigmoid": _packer(short_sigmoid32),
    "tanh": _packer(tanh32),
    "relu": _packer(relu),
    "sine": _packer(_sine),
    "gaussian": _packer(_gaussian),
    "radial": _packer(radial32),
}
