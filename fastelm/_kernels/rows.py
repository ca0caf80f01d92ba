"""Passes over rows of data: finiteness, scaling and centring. All arrays are C-ordered."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel, summing_kernel


@kernel
def all_finite(values: Array) -> bool:
    """Whether a 2-D array is free of NaN and infinity."""
    found = False
    for index in range(values.size):
        found |= not abs(values.flat[index]) < np.inf
    return not found


@kernel
def standardize(X: Array, center: Array, scale: Array, out: Array) -> None:
    """Fill `out` with (X - center) / scale, rounding to its type only at the end."""
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            out[row, column] = (X[row, column] - center[column]) / scale[column]


@summing_kernel
def center_tile(tile: Array, weights: Array, roots: Array, mean: Array, seen: float) -> float:
    """Centre a (n_columns, n_rows) tile so that T·Tᵀ is what it adds to a running scatter matrix.

    `mean` is the mean of the earlier rows, whose total weight is `seen`; it is updated in place.
    `roots` is sqrt(weights); both are empty for unit weights. Returns the new total weight.

    Merging groups a and b adds w_a·w_b/(w_a + w_b) · d·dᵀ to their scatters, d being the gap
    between their means. Centring b at sqrt(w_a/(w_a + w_b))·d from its own mean adds just that.
    """
    n_rows = tile.shape[1]
    weighted = weights.shape[0] > 0
    added = 0.0 if weighted else 1.0 * n_rows
    for row in range(weights.shape[0]):
        added += weights[row]
    total = seen + added
    pull = np.sqrt(seen / total)
    for column in range(tile.shape[0]):
        summed = 0.0
        if weighted:
            for row in range(n_rows):
                summed += weights[row] * tile[column, row]
        else:
            for row in range(n_rows):
                summed += tile[column, row]
        gap = summed / added - mean[column]
        center = tile.dtype.type(summed / added - pull * gap)
        mean[column] += gap * (added / total)
        if weighted:
            for row in range(n_rows):
                tile[column, row] = (tile[column, row] - center) * roots[row]
        else:
            for row in range(n_rows):
                tile[column, row] -= center
    return total


@kernel
def add_class_sums(tile: Array, origin: Array, codes: Array, weights: Array, sums: Array) -> None:
    """Add weights · (tile - origin) to sums[column, code], for a (n_columns, n_rows) tile."""
    for column in range(tile.shape[0]):
        for row in range(tile.shape[1]):
            sums[column, np.uint64(codes[row])] += weights[row] * (
                tile[column, row] - origin[column]
            )


@kernel
def scaled_columns(X: Array, features: Array, center: Array, gains: Array, out: Array) -> None:
    """Fill `out`, (n, n_rows), with these features less their centres, each times its gain."""
    for start in range(0, len(X), 64):  # so many rows stay in cache
        rows = X[start : start + 64]
        for place in range(len(features)):
            feature, line = np.uint64(features[place]), out[place, start : start + 64]
            origin, gain = center[feature], gains[place]
            for row in range(len(rows)):
                line[row] = (rows[row, feature] - origin) * gain
