"""Four fits of one grid at once, in the lanes of a vector. Everything is float32.

Scores and values are (n, n_outputs, 4). Terms and sums are (n, n_outputs, 2, 4): the loss's slope
and its curvature. Class targets are 0 or 1. A loss is its code, and under a log link its power.
"""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.cells import find_cells
from fastelm._kernels.elementary import clamp, f32, growth32, short_sigmoid32
from fastelm._kernels.jit import inline, kernel
from fastelm._kernels.vectors import four, larger, load_four, store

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


@kernel
def loss_terms(key: tuple[int, float], scores: Array, Y: Array, terms: Array) -> None:
    """Fill the start of `terms` for these rows."""
    flat, targets, one = scores.reshape(-1), Y.reshape(-1), four(f32(1))
    loss, power = key[0], f32(key[1])
    means = flat if loss == SQUARED else np.empty_like(flat)
    gains = np.empty_like(flat) if loss == LOG else flat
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
) -> None:
    """Add the last grid's `values` to the scores, then the rows' terms to their cells in the next.

    Either step is left out if it has no cuts. `weights` is (n_rows, 4).
    """
    size = max(_TILE_VALUES // Y.shape[1], _LEAST_TILE)  # one tile stays in cache for both steps
    buffer, terms = np.empty(size, np.uint16), np.empty((size, Y.shape[1], 2, LANES), np.float32)
    for start in range(0, len(Y), size):
        cells, rows = buffer[: len(Y) - start], slice(start, start + size)
        if len(last_cuts):
            find_cells(bins, start, last_cuts, cells)
            _add_values(cells, values, scores[rows])
        if len(cuts):
            find_cells(bins, start, cuts, cells)
            loss_terms(loss, scores[rows], Y[rows], terms)
            _add_terms(cells, terms, weights[rows], sums)


@kernel
def nested_ridge(sums: Array, ridge: np.float32, values: Array) -> None:
    """Minimise G·v + ½H·v² over the cells, plus ½λ times the squared step from each parent.

    A cell of the first d cuts is the parent of two of the first d + 1, and 0 is that of the whole.
    `values` gets the finest cells' v.
    """
    n_cells, width, penalty = len(sums), values[0].size, four(ridge)
    tree = np.empty((2 * n_cells, 2 * width), np.float32)  # cell c has the children 2c and 2c + 1
    for offset in range(0, 2 * width, 2 * LANES):
        for cell in range(2 * n_cells - 1, 0, -1):
            if cell >= n_cells:
                own = (cell - n_cells) * 2 * width + offset
                slope, curvature = load_four(sums, own), load_four(sums, own + LANES)
            else:
                left, right = 4 * cell * width + offset, (4 * cell + 2) * width + offset
                passed = load_four(tree, left + LANES), load_four(tree, right + LANES)
                slope = penalty * (load_four(tree, left) + load_four(tree, right))
                # A child passes on the share λ / (λ + H) of its H.
                curvature = passed[0] + passed[1]
            inverse = four(f32(1)) / (curvature + penalty)
            place = 2 * cell * width + offset
            store(tree, place, slope * inverse)
            store(tree, place + LANES, penalty * curvature * inverse)
        store(tree, offset, four(f32(0)))
        for cell in range(1, 2 * n_cells):
            place = 2 * cell * width + offset
            share = four(f32(1)) - load_four(tree, place + LANES) / penalty
            value = share * load_four(tree, cell // 2 * 2 * width + offset) - load_four(tree, place)
            store(tree, place, value)
            if cell >= n_cells:
                store(values, (cell - n_cells) * width + offset // 2, value)


@kernel
def shorten(values: Array, largest: float, step: float, rounding: float) -> None:
    """Clip the values, take a share of them, and round them to multiples of `rounding`."""
    limit, gain = f32(largest), f32(step / rounding)
    for place in range(values.size):
        value = clamp(values.flat[place], -limit, limit)
        values.flat[place] = np.rint(value * gain) * f32(rounding)
