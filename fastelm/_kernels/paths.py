"""Follow rows through grids, from a baseline's cell to their own, one feature at a time."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import allocates, kernel


@kernel
@allocates
def add_path_changes(
    columns: Array, starts: Array, steps: Array, cuts: Array, values: Array, shares: Array
) -> None:
    """Add each change in a grid's value to `shares`, (n_features, n_outputs, n_rows).

    `columns` is (n_features, n_rows), and `starts` (n_grids, n_paths). A step is the feature that
    moves, a bit of the cell or 0, and two features; its cut is their factors and a threshold.
    """
    n_rows = columns.shape[1]
    cells, last = np.empty(n_rows, np.uint64), np.empty((values.shape[2], n_rows))
    for grid in range(len(starts)):
        for path in range(starts.shape[1]):
            for row in range(n_rows):
                cells[row] = starts[grid, path]
            for output in range(len(last)):
                for row in range(n_rows):
                    last[output, row] = values[grid, starts[grid, path], output]
            for place in range(steps.shape[2]):
                step, cut = steps[grid, path, place], cuts[grid, path, place]
                bit, first, second = np.uint64(step[1]), columns[step[2]], columns[step[3]]
                own, other, threshold = cut[0], cut[1], cut[2]
                for row in range(n_rows if bit else 0):
                    is_above = own * first[row] + other * second[row] > threshold
                    cells[row] = cells[row] | bit if is_above else cells[row] & ~bit
                for output in range(len(last) if bit else 0):
                    share, before, table = shares[step[0], output], last[output], values[grid]
                    for row in range(n_rows):
                        value = table[cells[row], output]
                        share[row] += value - before[row]
                        before[row] = value
