"""From rows to the cells of a grid: by bins while fitting, and by thresholds in a model.

A grid's columns are X[:, pairs[c, 0]] + factors[c] · X[:, pairs[c, 1]]. A cell's number has one bit
for each cut, the first cut highest, which is set where the column is above the threshold.
"""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import u64
from fastelm._kernels.jit import allocates, inline, kernel
from fastelm._kernels.vectors import count_below, load, load_four

_TILE, _FEW_ROWS = 128, 12
_LEAVES = 8 + 64  # where the edges themselves start in a search tree


@inline
def _fill_columns(X: Array, pairs: Array, factors: Array, tile: Array) -> None:
    for column in range(len(factors)):
        first, second, factor = u64(pairs[column, 0]), u64(pairs[column, 1]), factors[column]
        line = tile[column]
        if factor:
            for row in range(len(X)):
                line[row] = X[row, first] + factor * X[row, second]
        else:
            for row in range(len(X)):
                line[row] = X[row, first]


def search_trees(edges: Array) -> Array:
    """Put every 32nd and every 4th of 255 edges in front, so that three steps find a bin."""
    padded = np.column_stack([edges, np.full(len(edges), np.inf)])
    return np.hstack([padded[:, 31::32], padded[:, 3::4], padded])


def room_for(n_columns: int) -> Array:
    return np.empty((n_columns, _TILE))


@kernel
def bin_rows(
    X: Array,
    pairs: Array,
    factors: Array,
    trees: Array,
    counts: Array,
    first: int,
    end: int,
    bins: Array,
    tile: Array,
) -> None:
    """Fill rows of `bins`, (n_columns, n_rows), with how many edges lie below each value.

    Each column has `counts` finite edges in its `search_trees`. `tile` is `room_for` the columns.
    """
    for start in range(first, end, _TILE):
        rows = X[start : start + _TILE if start + _TILE < end else end]
        _fill_columns(rows, pairs, factors, tile)
        for column in range(len(factors)):
            values, tree, out = tile[column], trees[column], bins[column, start : start + len(rows)]
            if counts[column] == 1:
                for row in range(len(out)):
                    out[row] = values[row] > tree[_LEAVES]
                continue
            for row in range(len(out)):
                out[row] = count_below(load(tree, 0), values[row])
            for row in range(len(out)):
                out[row] = 8 * out[row] + count_below(load(tree, 8 + 8 * out[row]), values[row])
            for row in range(len(out)):
                place = 4 * out[row]
                out[row] = place + count_below(load_four(tree, _LEAVES + place), values[row])


@inline
def add_cut(bins: Array, column: int, start: int, threshold: np.generic, cells: Array) -> None:
    for row in range(len(cells)):
        cells[row] = 2 * cells[row] + (bins[u64(column), u64(start + row)] > threshold)


@inline
def find_cells(bins: Array, start: int, cuts: Array, cells: Array) -> None:
    """Fill `cells` for the binned rows from `start` on. A cut is a column and a bin."""
    for row in range(len(cells)):
        cells[row] = 0
    for level in range(len(cuts) % 4):
        add_cut(bins, cuts[level, 0], start, np.uint8(cuts[level, 1]), cells)
    for i in range(len(cuts) % 4, len(cuts), 4):  # four cuts at once stay within bytes
        a, b, c, d = u64(cuts[i, 0]), u64(cuts[i + 1, 0]), u64(cuts[i + 2, 0]), u64(cuts[i + 3, 0])
        at = np.uint8(cuts[i, 1]), np.uint8(cuts[i + 1, 1])
        to = np.uint8(cuts[i + 2, 1]), np.uint8(cuts[i + 3, 1])
        for place in range(len(cells)):
            own = u64(start + place)
            high = (bins[a, own] > at[0]) * 8 | (bins[b, own] > at[1]) * 4
            low = (bins[c, own] > to[0]) * 2 | (bins[d, own] > to[1])
            cells[place] = np.uint16(cells[place] << 4) | np.uint8(high | low)


@kernel
@allocates
def sum_grids(
    X: Array,
    pairs: Array,
    factors: Array,
    columns: Array,
    thresholds: Array,
    values: Array,
    sums: Array,
) -> None:
    """Add each row's `values`, (n_grids, n_cells, n_outputs), to `sums`, (n_rows, n_outputs)."""
    size = min(len(X), _TILE)
    tile, cells = np.empty((len(factors), size)), np.empty(size, np.uint64)
    for start in range(0, len(X), _TILE):
        rows, totals = X[start : start + _TILE], sums[start : start + _TILE]
        _fill_columns(rows, pairs, factors, tile)
        for grid in range(len(values)):
            own, cuts, table = columns[grid], thresholds[grid], values[grid]
            if len(rows) < _FEW_ROWS:  # vector loops would cost more to enter than they save
                for row in range(len(rows)):
                    cell = 0
                    for level in range(len(own)):
                        cell = 2 * cell + (tile[u64(own[level]), row] > cuts[level])
                    cells[row] = cell
            else:
                cells[:] = 0
                for level in range(len(own)):
                    column, threshold = tile[own[level]], cuts[level]
                    for row in range(len(rows)):
                        cells[row] = cells[row] + cells[row] + u64(column[row] > threshold)
            for output in range(table.shape[1]):
                for row in range(len(rows)):
                    totals[row, output] += table[cells[row], output]
