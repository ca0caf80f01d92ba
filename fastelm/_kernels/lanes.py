"""Four fits of one grid at once, in the lanes of a vector. Everything is float32.

Scores and values are (n, n_outputs, 4). Terms and sums are (n, n_outputs, 2, 4): the loss's slope
and its curvature. Class targets are 0 or 1. A loss is its code, and under a log link its power.
"""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.cells import find_cells
from fastelm._kernels.elementary import clamp, f32, growth32, short_sigmoid32
from fastelm._kernels.jit import inline, kernel
from fastelm._kernels.vectors import Vector, four, larger, load_four, store

LANES = 4
SQUARED, BINOMIAL, MULTINOMIAL, LOG = range(4)
_TILE_VALUES, _LEAST_TILE = 2048, 256


@inline
def _softmax(scores: Array, n_outputs: int, means: Array) -> None:
    width = LANES * n_outputs
    for first in range(0, len(scores), width):
        top = load_four(scores, first)
        for place in range(first, first + width, LANES):
            top = larger(top, load_four(scores, place))
        for place in range(first, first + width, LANES):
            store(means, place, load_four(scores, place) - top)
    for place in range(len(scores)):
        means[place] = growth32(means[place])
    for first in range(0, len(scores), width):
        total = four(f32(0))
        for place in range(first, first + width, LANES):
            total = total + load_four(means, place)
        share = four(f32(1)) / total
        for place in range(first, first + width, LANES):
            store(means, place, load_four(means, place) * share)


def room_for_terms(n_rows: int, n_outputs: int) -> Array:
    """The terms of so many rows come first, and two vectors for each to work in."""
    return np.empty(4 * LANES * n_rows * n_outputs, np.float32)


@kernel
def loss_terms(key: tuple[int, float], scores: Array, Y: Array, terms: Array) -> None:
    """Fill the start of `terms`, which is `room_for_terms`, for these rows."""
    flat, targets, one = scores.reshape(-1), Y.reshape(-1), four(f32(1))
    loss, power = key[0], f32(key[1])
    means, gains = flat if loss == SQUARED else terms[2 * len(flat) :], terms[3 * len(flat) :]
    if loss == BINOMIAL:
        for place in range(len(flat)):
            means[place] = short_sigmoid32(flat[place])
    elif loss == MULTINOMIAL:
        _softmax(flat, Y.shape[1], means)
    elif loss != SQUARED:
        for place in range(len(flat)):
            means[place] = growth32(flat[place])
            gains[place] = growth32((f32(1) - power) * flat[place])
    for place in range(len(targets)):
        mean, target = load_four(means, LANES * place), four(targets[place])
        slope, curvature = mean - target, one
        if loss == LOG:
            gain = load_four(gains, LANES * place)
            slope, curvature = (
                gain * slope,
                gain * (four(f32(2) - power) * mean + four(power - f32(1)) * target),
            )
        elif loss != SQUARED:
            curvature = mean * (one - mean)
        store(terms, 2 * LANES * place, slope)
        store(terms, 2 * LANES * place + LANES, curvature)


@inline
def _add_values(cells: Array, values: Array, scores: Array) -> None:
    width = LANES * scores.shape[1]
    for offset in range(0, width, LANES):
        for row in range(len(cells)):
            place = row * width + offset
            value = load_four(values, cells[row] * width + offset)
            store(scores, place, load_four(scores, place) + value)


@inline
def _add_terms(cells: Array, terms: Array, weights: Array, sums: Array) -> None:
    width = 2 * LANES * sums.shape[1]
    for offset in range(0, width, 2 * LANES):
        for row in range(len(cells)):
            weight = load_four(weights, LANES * row)
            own, cell = row * width + offset, cells[row] * width + offset
            store(sums, cell, load_four(sums, cell) + weight * load_four(terms, own))
            own, cell = own + LANES, cell + LANES
            store(sums, cell, load_four(sums, cell) + weight * load_four(terms, own))


def tile_for(n_outputs: int) -> tuple[Array, Array]:
    """Room for the cells and terms of some rows, which stay in cache from one step to the next."""
    size = max(_TILE_VALUES // n_outputs, _LEAST_TILE)
    return np.empty(size, np.uint16), room_for_terms(size, n_outputs)


@kernel
def add_and_sum(
    loss: tuple[int, float],
    bins: Array,
    Y: Array,
    weights: Array,
    last_cuts: Array,
    values: Array,
    cuts: Array,
    scores: Array,
    sums: Array,
    tile: Array,
    terms: Array,
) -> None:
    """Add the last grid's `values` to the scores, then the rows' terms to their cells in the next.

    Either step is left out if it has no cuts. `weights` is (n_rows, 4).
    """
    for start in range(0, len(Y), len(tile)):
        cells, rows = tile[: len(Y) - start], slice(start, start + len(tile))
        if len(last_cuts):
            find_cells(bins, start, last_cuts, cells)
            _add_values(cells, values, scores[rows])
        if len(cuts):
            find_cells(bins, start, cuts, cells)
            loss_terms(loss, scores[rows], Y[rows], terms)
            _add_terms(cells, terms, weights[rows], sums)


@inline
def _value(sums: Array, cell: int, tree: Array, parent: int, offset: int, ridge: Vector) -> Vector:
    width = 2 * LANES * sums.shape[1]
    pull = ridge * load_four(tree, parent * width + offset) - load_four(sums, cell * width + offset)
    return pull / (load_four(sums, cell * width + offset + LANES) + ridge)


def nested_ridge(sums: Array, ridge: np.float32, values: Array) -> None:
    """Minimise G·v + ½H·v² over the cells, plus ½λ times the squared step from each parent.

    A cell of the first d cuts is the parent of two of the first d + 1, and 0 is that of the whole.
    `values` gets the finest cells' v.
    """
    _nested_ridge(sums, ridge, np.empty_like(sums), values)


@kernel
def _nested_ridge(sums: Array, ridge: np.float32, tree: Array, values: Array) -> None:
    """`tree` gets the sums of the coarser cells: c has the children 2c and 2c + 1."""
    size, width, penalty = len(sums), 2 * LANES * sums.shape[1], four(ridge)
    for offset in range(0, width, 2 * LANES):
        for cell in range(size - 1, 0, -1):  # a child passes on the share λ / (λ + H) of its sums
            below = sums if 2 * cell >= size else tree
            left = (2 * cell & size - 1) * width + offset
            own, other = load_four(below, left + LANES), load_four(below, left + width + LANES)
            shares = penalty / (own + penalty), penalty / (other + penalty)
            slope = shares[0] * load_four(below, left) + shares[1] * load_four(below, left + width)
            store(tree, cell * width + offset, slope)
            store(tree, cell * width + offset + LANES, shares[0] * own + shares[1] * other)
        store(tree, offset, four(f32(0)))
        for cell in range(1, size):  # its v takes the place of its G
            store(tree, cell * width + offset, _value(tree, cell, tree, cell // 2, offset, penalty))
        for cell in range(size):
            value = _value(sums, cell, tree, (size + cell) // 2, offset, penalty)
            store(values, (cell * width + offset) // 2, value)


@kernel
def shorten(values: Array, largest: float, step: float, rounding: float) -> None:
    """Clip the values, take a share of them, and round them to multiples of `rounding`."""
    limit, gain = f32(largest), f32(step / rounding)
    for place in range(values.size):
        value = clamp(values.flat[place], -limit, limit)
        values.flat[place] = np.rint(value * gain) * f32(rounding)
