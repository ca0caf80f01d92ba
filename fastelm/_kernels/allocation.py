"""Back-allocation: the objective, its derivatives and the bounded α step.

Node i has the input z_i = coefficients[i] @ features. `moments` is the weighted Gram matrix of the
rows [h_1..h_L, 1, dh_1/dα_1..dh_L/dα_L, residuals]; the 1 is 0 where there is no intercept.
A readout is (L + 1, n_outputs), with the intercept last.
"""

import math

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.elementary import sigmoid64
from fastelm._kernels.jit import allocates, inline, kernel, summing_kernel
from fastelm._kernels.small_ridge import fill_gram

_SMALL_GRAM = 48  # beyond this, BLAS repays packing the tile and doing both triangles
_TILE_ROWS = 63 * 8  # an odd number of cache lines, so a tile's rows fall in different cache sets


@kernel
def allocate(alpha: Array, targets: Array, out: Array) -> None:
    """Fill the first L rows of `out` with logit(α_i · targets[i]), the rest with its derivative."""
    for node in range(len(alpha)):
        for level in range(targets.shape[1]):
            share = alpha[node] * targets[node, level]
            out[node, level] = math.log(share / (1.0 - share))
            out[len(alpha) + node, level] = 1.0 / (alpha[node] * (1.0 - share))


@inline
def _combine(factors: Array, rows: Array, start: int, out: Array) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for row in range(0, len(factors), 3):  # three at a time share the passes over `out`
        second, third = min(row + 1, len(factors) - 1), min(row + 2, len(factors) - 1)
        a, b, c = factors[row], factors[second] * (second > row), factors[third] * (third > second)
        one, two, three = rows[row, start:], rows[second, start:], rows[third, start:]
        for i in range(len(out)):
            out[i] += a * one[i] + b * two[i] + c * three[i]


@kernel
@allocates
def add_moments(
    coefficients: Array,
    features: Array,
    Y: Array,
    roots: Array,
    constant: float,
    readout: Array,
    start: int,
    stop: int,
    moments: Array,
) -> None:
    """Add samples [start, stop). `features` and Y have one column a sample."""
    n_nodes, size = len(coefficients) // 2, len(moments)
    buffer, gram = np.empty(size * _TILE_ROWS), np.empty((size, size))
    for low in range(start, stop, _TILE_ROWS):
        width = min(_TILE_ROWS, stop - low)
        tile, root = buffer[: size * width].reshape(size, width), roots[low:]
        for node in range(n_nodes):
            h, rate = tile[node], tile[n_nodes + 1 + node]
            _combine(coefficients[node], features, low, h)
            _combine(coefficients[n_nodes + node], features, low, rate)
            for i in range(width):
                value = sigmoid64(h[i])
                h[i] = root[i] * value
                rate[i] *= root[i] * value * (1.0 - value)
        for i in range(width):
            tile[n_nodes, i] = constant * root[i]
        for output in range(len(Y)):
            residual, y = tile[2 * n_nodes + 1 + output], Y[output, low:]
            _combine(readout[:, output], tile, 0, residual)
            for i in range(width):
                residual[i] = root[i] * y[i] - residual[i]
        if size <= _SMALL_GRAM:
            fill_gram(tile, gram)
        else:
            np.dot(tile, tile.T, gram)
        for row in range(size):
            for column in range(row, size):
                moments[column, row] = moments[row, column] = (
                    moments[row, column] + gram[row, column]
                )


@summing_kernel
def eliminate(matrix: Array, count: int, n_solved: int, solution: Array) -> None:
    """Gaussian elimination of the first `count` unknowns of a positive semi-definite matrix.

    The trailing block becomes the Schur complement. `solution`, (count, n_solved), gets the least
    squares weights for the last `n_solved` columns. An unknown without a pivot gets 0.
    """
    size = len(matrix)
    for pivot in range(count):
        if matrix[pivot, pivot] > 0:
            for row in range(pivot + 1, size):
                factor = matrix[row, pivot] / matrix[pivot, pivot]
                for column in range(pivot + 1, size):
                    matrix[row, column] -= factor * matrix[pivot, column]
    for pivot in range(count - 1, -1, -1):
        for output in range(n_solved):
            total = matrix[pivot, size - n_solved + output]
            for later in range(pivot + 1, count):
                total -= matrix[pivot, later] * solution[later, output]
            solution[pivot, output] = (
                total / matrix[pivot, pivot] if matrix[pivot, pivot] > 0 else 0.0
            )


@kernel
@allocates
def settle(moments: Array, readout: Array, ridge: float, refit: bool) -> float:
    """Return the penalised loss; if `refit`, first make `readout` the best one, in place.

    Afterwards the trailing block of `moments`, from the derivatives on, is the Gauss-Newton system:
    for a fixed readout, or with the readout eliminated.
    """
    n_nodes, n_outputs = len(readout) - 1, readout.shape[1]
    first = len(moments) - n_outputs
    for node in range(n_nodes):  # the ridge, as extra rows of the problem
        moments[node, node] += ridge
        for output in range(n_outputs):
            moments[node, first + output] -= ridge * readout[node, output]
            moments[first + output, node] -= ridge * readout[node, output]
            moments[first + output, first + output] += ridge * readout[node, output] ** 2
    if refit:
        change = np.empty((n_nodes + 1, n_outputs))
        eliminate(moments, n_nodes + 1, n_outputs, change)
        for row in range(n_nodes + 1):
            for output in range(n_outputs):
                readout[row, output] += change[row, output]
    loss = 0.0
    for output in range(first, len(moments)):
        loss += moments[output, output]
    return loss


@kernel
@allocates
def step_alpha(
    moments: Array, readout: Array, alpha: Array, lowest: float, damping: float, out: Array
) -> None:
    """Fill `out` with α after a damped Gauss-Newton step in log α, kept within [lowest, 1]."""
    n_nodes, n_outputs = len(alpha), readout.shape[1]
    offset = n_nodes + 1
    system, scale = np.zeros((n_nodes + 1, n_nodes + 1)), np.zeros(n_nodes)
    for i in range(n_nodes):
        descent = 0.0
        for output in range(n_outputs):
            descent += readout[i, output] * moments[offset + i, offset + n_nodes + output]
        blocked = (alpha[i] >= 1.0 and descent > 0) or (alpha[i] <= lowest and descent < 0)
        scale[i] = 0.0 if blocked else alpha[i]
        system[i, n_nodes] = system[n_nodes, i] = descent * scale[i]
    largest = 0.0
    for i in range(n_nodes):
        for j in range(n_nodes):
            for output in range(n_outputs):
                system[i, j] += readout[i, output] * readout[j, output]
            system[i, j] *= moments[offset + i, offset + j] * scale[i] * scale[j]
        largest = max(largest, system[i, i])
    for i in range(n_nodes):
        system[i, i] += damping * (abs(system[i, i]) + 1e-3 * largest)
    step = np.empty((n_nodes, 1))
    eliminate(system, n_nodes, 1, step)
    for i in range(n_nodes):
        out[i] = min(1.0, max(lowest, alpha[i] * math.exp(min(3.0, max(-3.0, step[i, 0])))))
