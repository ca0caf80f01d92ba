"""Ridge regression in one call, for problems so small that each call to BLAS costs more than its
arithmetic."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import allocates, kernel, summing_kernel


@kernel
@allocates
def project_small(X: Array, center: Array, scale: Array, weights: Array, table: Array) -> None:
    """Fill the first rows of `table` with (((X - center) / scale) @ weights)ᵀ."""
    column = np.empty(len(X))
    for feature in range(X.shape[1]):
        for row in range(len(X)):
            column[row] = (X[row, feature] - center[feature]) / scale[feature]
        for node in range(weights.shape[1]):
            weight = weights[feature, node]
            for row in range(len(X)):
                table[node, row] = weight * column[row] + (table[node, row] if feature else 0.0)


@summing_kernel
def fill_gram(rows: Array, upper: Array) -> None:
    """Fill the upper triangle with rows · rowsᵀ."""
    size, width = rows.shape
    for i in range(size):
        for first in range(0, i + 1, 4):  # four sums at a time share the loads
            second = first + (first < i)
            third = second + (second < i)
            fourth = third + (third < i)
            a = b = c = d = 0.0
            for j in range(width):
                a += rows[i, j] * rows[first, j]
                b += rows[i, j] * rows[second, j]
                c += rows[i, j] * rows[third, j]
                d += rows[i, j] * rows[fourth, j]
            upper[first, i], upper[second, i], upper[third, i], upper[fourth, i] = a, b, c, d


@summing_kernel
@allocates
def _factor(spread: Array, size: int, ridge: float, most_condition: float) -> bool:
    """Put the Cholesky factor of the upper triangle's corner, plus ridge·I, below the diagonal.

    Returns whether the trace over the least eigenvalue is surely below `most_condition`.
    """
    trace = 0.0
    for j in range(size):
        trace += spread[j, j]
        for i in range(j, size):
            known = 0.0
            for k in range(j):
                known += spread[i, k] * spread[j, k]
            left = spread[j, i] - known
            spread[i, j] = np.sqrt(left + ridge) if i == j else left / spread[j, j]
    if trace < most_condition * ridge:
        return True
    inverse_trace, column = 0.0, np.empty(size)
    for j in range(size):
        for i in range(j, size):
            known = 0.0
            for k in range(j, i):
                known += spread[i, np.uint64(k)] * column[np.uint64(k)]
            column[i] = ((i == j) - known) / spread[i, i]
            inverse_trace += column[i] * column[i]
    return trace * inverse_trace < most_condition


@summing_kernel
@allocates
def _improve(tile: Array, lower: Array, ridge: float, beta: Array, residual: Array) -> None:
    """Take a Newton step from `beta`, and update it and its residual."""
    size, n_rows = tile.shape
    step = np.empty(size)
    for i in range(size):
        pull = -ridge * beta[i]
        for row in range(n_rows):
            pull += tile[i, row] * residual[row]
        for k in range(i):
            pull -= lower[i, k] * step[k]
        step[i] = pull / lower[i, i]
    for i in range(size - 1, -1, -1):
        change = step[i] / lower[i, i]
        beta[i] += change
        for k in range(i):
            step[k] -= change * lower[i, k]
        for row in range(n_rows):
            residual[row] -= change * tile[i, row]


@summing_kernel
def _center(rows: Array, weights: Array, intercept: bool, means: Array) -> None:
    """Subtract each row's mean if `intercept`, and scale by the roots of any weights."""
    width, heaviest = rows.shape[1], 0
    total = 0.0 if weights.shape[0] else 1.0 * width
    for j in range(weights.shape[0]):
        heaviest = j if weights[j] > weights[heaviest] else heaviest
        total += weights[j]
    for i in range(len(rows)):
        # Sums about this entry leave exact zeros in a constant row, and where one weight is vast.
        origin, summed = rows[i, heaviest], 0.0
        if weights.shape[0]:
            for j in range(width):
                summed += weights[j] * (rows[i, j] - origin)
        else:
            for j in range(width):
                summed += rows[i, j] - origin
        means[i] = mean = origin + summed / total if intercept else 0.0
        for j in range(width):
            rows[i, j] -= mean
        for j in range(weights.shape[0]):
            rows[i, j] *= np.sqrt(weights[j])


@summing_kernel
def summarize_small(
    table: Array, Y: Array, weights: Array, intercept: bool, scaled: bool, work: Array
) -> None:
    """Complete the table [H | Y]ᵀ, centre and weigh it, and put its Gram matrix in `work`.

    If `scaled`, each output gets a mean square of 1. `work` has two more rows, which get
    the means and the scales.
    """
    size, n_rows, frame = len(table) - Y.shape[1], len(Y), work[len(table) :]
    total = 0.0 if len(weights) else 1.0 * n_rows
    for row in range(len(weights)):
        total += weights[row]
    for output in range(Y.shape[1]):
        for row in range(n_rows):
            table[size + output, row] = Y[row, output]
    _center(table, weights, intercept, frame[0])
    for column in range(size, len(table)):
        squares = 0.0
        for row in range(n_rows):
            squares += table[column, row] * table[column, row]
        frame[1, column] = scale = np.sqrt(squares / total) if scaled and squares > 0 else 1.0
        for row in range(n_rows):
            table[column, row] /= scale
    fill_gram(table, work)


@summing_kernel
@allocates
def solve_small(
    table: Array, work: Array, ridge: float, most_condition: float, readout: Array
) -> float:
    """Fill `readout` with β above c, and return the objective; NaN past `most_condition`.

    The outputs' rows of `table` become their residuals, and `work` gets the factor.
    """
    size, n_rows, frame = len(readout) - 1, table.shape[1], work[len(table) :]
    if not _factor(work, size, ridge, most_condition):
        return np.nan
    objective, beta = 0.0, np.empty(size)
    for column in range(size, len(table)):
        scale, offset, squares = frame[1, column], frame[0, column], 0.0
        for i in range(size):
            beta[i] = 0
        for _ in range(2):
            _improve(table[:size], work, ridge, beta, table[column])
        for i in range(size):
            readout[i, column - size] = scale * beta[i]
            offset -= frame[0, i] * readout[i, column - size]
            squares += ridge * beta[i] * beta[i]
        for row in range(n_rows):
            squares += table[column, row] * table[column, row]
            table[column, row] *= scale
        readout[size, column - size] = offset
        objective += squares * scale * scale
    return objective


@summing_kernel
@allocates
def leave_out(
    table: Array, Y: Array, weights: Array, intercept: bool, lower: Array, least_free: float
) -> Array:
    """From what `solve_small` left, return the outputs that each row gets from the others alone.

    They are NaN where 1 less the row's leverage is under `least_free`.
    """
    size, n_rows = len(table) - Y.shape[1], len(Y)
    tile, residuals = table[:size], table[size:]
    leverage, total = np.zeros(n_rows), 0.0
    for row in range(n_rows):
        total += weights[row] if weights.shape[0] else 1.0
    for i in range(size):
        for k in range(0, i, 2):  # two at a time halve the stores
            other = k + (k + 1 < i)
            factor, other_factor = lower[i, k], lower[i, other] * (other > k)
            for row in range(n_rows):
                tile[i, row] -= factor * tile[k, row] + other_factor * tile[other, row]
        factor = 1 / lower[i, i]
        for row in range(n_rows):
            tile[i, row] *= factor
            leverage[row] += tile[i, row] * tile[i, row]
    outputs = np.empty(Y.shape)
    for row in range(n_rows):
        weight = weights[row] if weights.shape[0] else 1.0
        free = 1 - leverage[row] - intercept * weight / total
        free = np.nan if free < least_free else max(free, 1e-14) * np.sqrt(weight)
        for output in range(len(residuals)):
            outputs[row, output] = Y[row, output] - residuals[output, row] / free
    return outputs
