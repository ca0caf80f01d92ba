"""Four fits of one grid at once, in the lanes of a vector. Everything is float32.

Scores and values are (n, n_outputs, 4). Terms and sums are (n, n_outputs, 2, 4): the loss's slope
and its curvature. Class targets are 0 or 1. A loss is its code and two numbers: under a log link
the power, and for the pinball loss the quantile and the width of the corner.
"""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.cells import find_cells
from fastelm._kernels.elementary import clamp, f32, growth32, short_sigmoid32
from fastelm._kernels.jit import allocates, inline, kernel
from fastelm._kernels.vectors import Vector, four, larger, load_four, store

LANES = 4
SQUARED, BINOMIAL, MULTINOMIAL, LOG, PINBALL = range(5)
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
def loss_terms(key: tuple[int, float, float], scores: Array, Y: Array, terms: Array) -> None:
    """Fill the start of `terms`, which is `room_for_terms`, for these rows."""
    flat, targets, one = scores.reshape(-1), Y.reshape(-1), four(f32(1))
    loss, power = key[0], f32(key[1])
    means, gains = (
        flat if loss in (SQUARED, PINBALL) else terms[2 * len(flat) :],
        terms[3 * len(flat) :],
    )
    if loss == BINOMIAL:
        for place in range(len(flat)):
            means[place] = short_sigmoid32(flat[place])
    elif loss == MULTINOMIAL:
        _softmax(flat, Y.shape[1], means)
    elif loss == LOG:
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
        elif loss == PINBALL:
            size = larger(larger(slope, target - mean), four(f32(key[2])))
            curvature = four(f32(0.5)) / size
            slope = slope * curvature + four(f32(0.5) - power)
        elif loss != SQUARED:
            curvature = mean * (one - mean)
        store(terms, 2 * LANES * place, slope)
        store(terms, 2 * LANES * place + LANES, curvature)


@inline
def _add_values(cells: Array, values: Array, scores: Array) -> None:
    width = LANES * scores.shape[1]
    if width == LANES:
        for row in range(len(cells)):
            value = load_four(values, LANES * cells[row])
            store(scores, LANES * row, load_four(scores, LANES * row) + value)
        return
    for row in range(len(cells)):
        place, cell = row * width, cells[row] * width
        for offset in range(0, width, LANES):
            value = load_four(values, cell + offset)
            store(scores, place + offset, load_four(scores, place + offset) + value)


@inline
def _add_terms(cells: Array, terms: Array, weights: Array, sums: Array) -> None:
    width = 2 * LANES * sums.shape[1]
    for row in range(len(cells)):
        weight, own, cell = load_four(weights, LANES * row), row * width, cells[row] * width
        for offset in range(0, width, 2 * LANES):
            for at in (offset, offset + LANES):
                term = weight * load_four(terms, own + at)
                store(sums, cell + at, load_four(sums, cell + at) + term)


@inline
def _add_one_output(
    loss: int, cells: Array, scores: Array, Y: Array, weights: Array, means: Array, sums: Array
) -> None:
    """The two commonest losses need no stored terms."""
    flat, targets, one = scores.reshape(-1), Y.reshape(-1), four(f32(1))
    if loss == BINOMIAL:
        for place in range(len(flat)):
            means[place] = short_sigmoid32(flat[place])
    for row in range(len(cells)):
        weight, cell = load_four(weights, LANES * row), 2 * LANES * cells[row]
        mean = load_four(means if loss == BINOMIAL else flat, LANES * row)
        bend = weight * mean * (one - mean) if loss == BINOMIAL else weight
        store(sums, cell, load_four(sums, cell) + weight * (mean - four(targets[row])))
        store(sums, cell + LANES, load_four(sums, cell + LANES) + bend)


def tile_for(n_outputs: int) -> tuple[Array, Array]:
    """Room for the cells and terms of some rows, which stay in cache from one step to the next."""
    size = max(_TILE_VALUES // n_outputs, _LEAST_TILE)
    return np.empty(size, np.uint16), room_for_terms(size, n_outputs)


@kernel
def _sum_terms(
    loss: tuple[int, float, float],
    cells: Array,
    scores: Array,
    Y: Array,
    weights: Array,
    terms: Array,
    sums: Array,
) -> None:
    if Y.shape[1] == 1 and loss[0] <= BINOMIAL:
        _add_one_output(loss[0], cells, scores, Y, weights, terms, sums)
    else:
        loss_terms(loss, scores, Y, terms)
        _add_terms(cells, terms, weights, sums)


@kernel
def add_and_sum(
    loss: tuple[int, float, float],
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
            _sum_terms(loss, cells, scores[rows], Y[rows], weights[rows], terms, sums)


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


@kernel
@allocates
def fit_grids(
    loss: tuple[int, float, float],
    bins: Array,
    Y: Array,
    weights: Array,
    scores: Array,
    cuts: Array,
    steps: Array,
    limits: tuple[float, float, float],
    fitted: Array,
    tile: Array,
    terms: Array,
) -> None:
    """Fit one grid after another to rows that are all here, without a return to Python.

    `limits` are the ridge, and the largest value and the rounding for `shorten`. `fitted`,
    (n_grids, n_cells, n_outputs), gets the values of the last lane.
    """
    n_cells, n_outputs = fitted.shape[1:]
    sums = np.empty((n_cells, n_outputs, 2, LANES), np.float32)
    tree = np.empty((n_cells, n_outputs, 2, LANES), np.float32)
    values, cells = np.empty((n_cells, n_outputs, LANES), np.float32), np.empty(len(Y), np.uint16)
    for grid in range(len(cuts) + 1):
        for place in range(sums.size):
            sums.flat[place] = 0
        for start in range(0, len(Y), len(tile)):
            rows = slice(start, start + len(tile))
            if grid:
                _add_values(cells[rows], values, scores[rows])
            if grid < len(cuts):
                find_cells(bins, start, cuts[grid], cells[rows])
                _sum_terms(loss, cells[rows], scores[rows], Y[rows], weights[rows], terms, sums)
        if grid < len(cuts):
            _nested_ridge(sums, f32(limits[0]), tree, values)
            shorten(values, limits[1], steps[grid], limits[2])
            own = fitted[grid].reshape(-1)
            for place in range(len(own)):
                own[place] = values.flat[LANES * place + LANES - 1]
