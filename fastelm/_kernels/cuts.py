"""Choose a grid's cuts one after another, each the best of fifteen that are drawn."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.cells import add_cut
from fastelm._kernels.elementary import f32
from fastelm._kernels.jit import inline, kernel
from fastelm._kernels.vectors import load, repeated, store, where_bits

CANDIDATES = 15  # the last lane of a vector takes the total
_WIDTH, _MOST_TRIES = 16, 8


@inline
def _drawn_threshold(values: Array, n_edges: int, draws: Array) -> int:
    """Between the bins of two rows, to follow the data; or anywhere, if those seldom differ."""
    first, place = np.intp(values[int(draws[0] * len(values))]), int(draws[1] * len(values))
    for step in range(_MOST_TRIES):
        second = np.intp(values[(place + step) % len(values)])
        if second != first:
            return int(min(first, second) + draws[2] * abs(second - first))
    return int(draws[2] * n_edges)


@inline
def _fill_gains(sums: Array, n_cells: int, ridge: np.float32, gains: Array) -> None:
    """Σ G² / (H + λ) over both sides of each candidate, in every cell that has rows."""
    penalty, total = repeated(ridge), repeated(f32(0))
    for cell in range(n_cells):
        whole = sums[cell, 1, CANDIDATES]
        if whole > 0:
            slopes, curvatures = load(sums, 2 * _WIDTH * cell), load(sums, (2 * cell + 1) * _WIDTH)
            others, rest = (
                repeated(sums[cell, 0, CANDIDATES]) - slopes,
                repeated(whole) - curvatures,
            )
            total = total + slopes * slopes / (curvatures + penalty)
            total = total + others * others / (rest + penalty)
        store(sums, 2 * _WIDTH * cell, repeated(f32(0)))
        store(sums, (2 * cell + 1) * _WIDTH, repeated(f32(0)))
    store(gains, 0, total)


@kernel
def choose_cuts(
    bins: Array,
    start: int,
    slopes: Array,
    curvatures: Array,
    n_edges: Array,
    chances: Array,
    draws: Array,
    ridge: np.float32,
    sums: Array,
    columns: Array,
    thresholds: Array,
) -> None:
    """Fill `columns` and `thresholds`, judging on the rows from `start` that `slopes` are of.

    `chances` is cumulative, by column. `draws` is uniform, (depth, 15, 4). `sums` is room for half
    of the cells, (n, 2, 16); it must be 0, and is left so.
    """
    count = len(slopes)
    cells, sides = np.zeros(count, np.uint16), np.empty(count, np.uint16)
    drawn, cuts = np.empty(CANDIDATES, np.intp), np.empty(CANDIDATES, np.uint8)
    gains = np.empty(_WIDTH, np.float32)
    for level in range(len(columns)):
        sides[:] = 1
        for lane in range(CANDIDATES - 1, -1, -1):
            column = 0
            while chances[column] < draws[level, lane, 3] * chances[-1]:
                column += 1
            values = bins[column, start : start + count]
            drawn[lane] = column
            cuts[lane] = _drawn_threshold(values, n_edges[column], draws[level, lane])
            add_cut(values, cuts[lane], sides)
        for row in range(count):
            place, bits = 2 * _WIDTH * cells[row], sides[row]
            store(sums, place, load(sums, place) + where_bits(slopes[row], bits))
            place += _WIDTH
            store(sums, place, load(sums, place) + where_bits(curvatures[row], bits))
        _fill_gains(sums, 1 << level, ridge, gains)
        best = 0
        for lane in range(CANDIDATES):
            best = lane if gains[lane] > gains[best] else best
        columns[level], thresholds[level] = drawn[best], cuts[best]
        add_cut(bins[drawn[best], start : start + count], cuts[best], cells)
