"""Ridge regression in one call, for problems so small that each call to BLAS costs more than its
arithmetic."""

import numpy as np

from fastelm._kernels.jit import Array, summing_kernel


@summing_kernel
def _factor(tile: Array, ridge: float, most_trace: float, lower: Array) -> bool:
    """Fill `lower` with the Cholesky factor of T·Tᵀ + ridge·I, unless the trace is too large."""
    size, n_rows = tile.shape
    trace = 0.0
    for i in range(size):
        for first in range(0, i + 1, 4):  # four sums at a time share the loads
            second = first + (first < i)
            third = second + (second < i)
            fourth = third + (third < i)
            a = b = c = d = 0.0
            for row in range(n_rows):
                a += tile[i, row] * tile[first, row]
                b += tile[i, row] * tile[second, row]
                c += tile[i, row] * tile[third, row]
                d += tile[i, row] * tile[fourth, row]
            lower[i, first], lower[i, second], lower[i, third], lower[i, fourth] = a, b, c, d
        trace += lower[i, i]
    if not trace < most_trace:
        return False
    for j in range(size):
        for i in range(j, size):
            known = 0.0
            for k in range(j):
                known += lower[i, k] * lower[j, k]
            left = lower[i, j] - known
            lower[i, j] = np.sqrt(left + ridge) if i == j else left / lower[j, j]
    return True


@summing_kernel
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
def solve_small(
    tile: Array,
    Y: Array,
    weights: Array,
    ridge: float,
    most_trace: float,
    intercept: bool,
    lower: Array,
    residuals: Array,
    readout: Array,
) -> float:
    """Fill `readout` with β above c, and return the objective; NaN past `most_trace`.

    `tile` is Hᵀ, and is left centred and weighted. `lower` gets the Cholesky factor of its shifted
    Gram matrix, and `residuals`, (n_outputs, n_rows), the weighted residuals.
    """
    size, n_rows = tile.shape
    means = np.empty(size)
    _center(tile, weights, intercept, means)
    if not _factor(tile, ridge, most_trace, lower):
        return np.nan
    for output in range(len(residuals)):
        for row in range(n_rows):
            residuals[output, row] = Y[row, output]
    _center(residuals, weights, intercept, readout[size])
    objective, beta = 0.0, np.empty(size)
    for output in range(len(residuals)):
        for i in range(size):
            beta[i] = 0
        for _ in range(2):
            _improve(tile, lower, ridge, beta, residuals[output])
        for i in range(size):
            readout[i, output] = beta[i]
            readout[size, output] -= means[i] * beta[i]
            objective += ridge * beta[i] * beta[i]
        for row in range(n_rows):
            objective += residuals[output, row] * residuals[output, row]
    return objective


@summing_kernel
def leave_out(
    tile: Array, Y: Array, weights: Array, intercept: bool, lower: Array, residuals: Array
) -> Array:
    """From what `solve_small` left, return the outputs that each row gets from the others alone."""
    size, n_rows = tile.shape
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
        free = max(1 - leverage[row] - intercept * weight / total, 1e-14) * np.sqrt(weight)
        for output in range(len(residuals)):
            outputs[row, output] = Y[row, output] - residuals[output, row] / free
    return outputs
