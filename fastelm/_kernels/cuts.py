"""Choose a grid's cuts one after another, each the best of fifteen that are drawn.

A row's slope and curvature are rounded to the halves of one int32, so one addition sums both.
"""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.cells import add_cut
from fastelm._kernels.elementary import f32, u64
from fastelm._kernels.jit import allocates, inline, kernel, summing_kernel
from fastelm._kernels.vectors import half_at, load, repeated, store, where_bits, zeros_for

CANDIDATES = 15  # the last lane of a vector takes the total
_WIDTH, _MOST_TRIES = 16, 8
_LARGEST_SUM = 32_000  # of an int16, with room for the rounding
_TWIN_LEVELS = 5  # few cells get a twin for the odd rows, so that no addition waits for the last


@summing_kernel
def pack_terms(slopes: Array, curvatures: Array, words: Array) -> float:
    """Fill `words` so that no sum of them overflows. Return the gain on the curvatures."""
    sizes, total, weight = f32(1e-30), f32(0), f32(1e-30)
    for row in range(len(words)):
        sizes, total = sizes + abs(slopes[row]), total + slopes[row]
        weight += curvatures[row]
    gain, other_gain = f32(2 * _LARGEST_SUM) / (sizes + abs(total)), f32(_LARGEST_SUM) / weight
    for row in range(len(words)):
        # Rounding at points that are spread evenly keeps the sums of small terms right.
        dither = f32(np.int32(row * 40503 & 0xFFFF)) * f32(1 / 65536)
        slope = np.int32(np.floor(slopes[row] * gain + dither))
        words[row] = (slope << 16) + np.int32(curvatures[row] * other_gain + dither)
    return float(other_gain)


@inline
def _drawn_threshold(values: Array, n_edges: int, draws: Array) -> int:
    """Between the bins of two rows, to follow the data; or anywhere, if those seldom differ."""
    first, place = np.intp(values[int(draws[0] * len(values))]), int(draws[1] * len(values))
    for _ in range(_MOST_TRIES):
        second = np.intp(values[place])
        if second != first:
            return int((first if first < second else second) + draws[2] * abs(second - first))
        place = place + 1 if place + 1 < len(values) else 0
    return int(draws[2] * n_edges)


@inline
def _drawn_column(chances: Array, draw: float) -> int:
    column, size, wanted = 0, len(chances), draw * chances[-1]
    while size > 1:
        column += size // 2 * (chances[column + size // 2 - 1] < wanted)
        size -= size // 2
    return column


@inline
def _fill_sides(bins: Array, start: int, drawn: Array, cuts: Array, sides: Array) -> None:
    """Set a bit for each of eight cuts that a row is above, in each line of `sides`."""
    for line in range(len(sides)):
        i = 8 * line
        a, b, c, d = u64(drawn[i]), u64(drawn[i + 1]), u64(drawn[i + 2]), u64(drawn[i + 3])
        e, f, g, h = u64(drawn[i + 4]), u64(drawn[i + 5]), u64(drawn[i + 6]), u64(drawn[i + 7])
        at = cuts[i], cuts[i + 1], cuts[i + 2], cuts[i + 3]
        to = cuts[i + 4], cuts[i + 5], cuts[i + 6], cuts[i + 7]
        for place in range(sides.shape[1]):
            row = u64(start + place)
            sides[line, place] = (
                (bins[a, row] > at[0])
                | (bins[b, row] > at[1]) * 2
                | (bins[c, row] > at[2]) * 4
                | (bins[d, row] > at[3]) * 8
                | (bins[e, row] > to[0]) * 16
                | (bins[f, row] > to[1]) * 32
                | (bins[g, row] > to[2]) * 64
                | (bins[h, row] > to[3]) * 128
            )


@inline
def _fill_gains(sums: Array, n_cells: int, twins: int, ridge: np.float32, gains: Array) -> None:
    """Σ G² / (H + λ) over both sides of each candidate. The sums are left at 0."""
    penalty, total = repeated(ridge), repeated(f32(0))
    for cell in range(twins):
        twin = _WIDTH * (n_cells + cell)
        store(sums, _WIDTH * cell, load(sums, _WIDTH * cell) + load(sums, twin))
        store(sums, twin, zeros_for(sums))
    for cell in range(n_cells):
        above = load(sums, _WIDTH * cell)
        below = repeated(sums[_WIDTH * cell + CANDIDATES]) - above
        slopes, others = half_at(above, 16), half_at(below, 16)
        own, rest = half_at(above, 0) + penalty, half_at(below, 0) + penalty
        total = total + (slopes * slopes * rest + others * others * own) / (own * rest)
        store(sums, _WIDTH * cell, zeros_for(sums))
    store(gains, 0, total)


@kernel
@allocates
def choose_cuts(
    bins: Array,
    start: int,
    words: Array,
    n_edges: Array,
    chances: Array,
    draws: Array,
    ridge: np.float32,
    chosen: Array,
) -> None:
    """Fill `chosen` with cuts, judging on the rows from `start` that `words` are of.

    `chances` is cumulative, by column. `draws` is uniform, (depth, 15, 4).
    """
    count = len(words)
    space = np.zeros((_WIDTH << max(len(chosen) - 1, _TWIN_LEVELS)) + _WIDTH, np.int32)
    sums = space[-space.ctypes.data % 64 // 4 :]  # on cache lines
    cells, sides = np.empty(count, np.uint16), np.empty(count, np.uint16)
    halves, gains = np.empty((2, count), np.uint8), np.empty(_WIDTH, np.float32)
    drawn, cuts = np.empty(_WIDTH, np.int32), np.empty(_WIDTH, np.uint8)
    drawn[CANDIDATES] = cuts[CANDIDATES] = 0
    for row in range(count):
        cells[row] = row & 1
    for level in range(len(chosen)):
        for lane in range(CANDIDATES):
            drawn[lane] = column = _drawn_column(chances, draws[level, lane, 3])
            values = bins[column, start : start + count]
            cuts[lane] = _drawn_threshold(values, n_edges[column], draws[level, lane])
        _fill_sides(bins, start, drawn, cuts, halves)
        twins = (1 << level) * (level < _TWIN_LEVELS)
        for row in range(count):
            sides[row] = halves[0, row] | halves[1, row] << 8 | 1 << CANDIDATES
            cells[row] &= twins + (1 << level) - 1
        for row in range(count):
            place = _WIDTH * cells[row]
            store(sums, place, load(sums, place) + where_bits(words[row], sides[row]))
        _fill_gains(sums, 1 << level, twins, ridge, gains)
        best = 0
        for lane in range(CANDIDATES):
            best = lane if gains[lane] > gains[best] else best
        chosen[level, 0], chosen[level, 1] = drawn[best], cuts[best]
        add_cut(bins, drawn[best], start, cuts[best], cells)


@kernel
@allocates
def choose_grids(
    bins: Array,
    start: int,
    slopes: Array,
    curvatures: Array,
    ridge: float,
    n_edges: Array,
    chances: Array,
    draws: Array,
    words: Array,
    chosen: Array,
) -> None:
    """`choose_cuts` for several grids, with a line of `slopes` each, or one for all."""
    gain = 0.0
    for grid in range(len(chosen)):
        if grid < len(slopes):
            gain = pack_terms(slopes[grid], curvatures, words)
        rounded = f32(min(max(ridge * gain, 1.0), 1e9))
        choose_cuts(bins, start, words, n_edges, chances, draws[grid], rounded, chosen[grid])
