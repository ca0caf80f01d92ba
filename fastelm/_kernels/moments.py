"""Column statistics of a C-ordered matrix."""

import numpy as np

from fastelm._kernels.jit import Array, kernel

_EPS = float(np.finfo(np.float64).eps)


@kernel
def column_range(X: Array, low: Array, high: Array) -> None:
    """Widen `low` and `high` to hold each column."""
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = X[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@kernel
def column_moments(X: Array, weights: Array, center: Array, spread: Array) -> None:
    """Fill in each column's mean and standard deviation; empty `weights` are equal.

    On entry `center` and `spread` hold the columns' lowest and highest values. The sums are taken
    in units of that range, so they cannot overflow, and twice, the second time about the mean.
    """
    n_rows, n_columns = X.shape
    gain, mean, square = np.empty(n_columns), np.empty(n_columns), np.empty(n_columns)
    for column in range(n_columns):
        low, high = center[column] / 2, spread[column] / 2
        # A column that varies only in its last bits, like 0.3 beside 0.1 + 0.2, is constant.
        varies = high - low > _EPS * abs(low + high) and high - low > 1e-307
        center[column] = low + high if varies else X[0, column]
        spread[column], gain[column] = (high - low, 1 / (high - low)) if varies else (0.0, 0.0)
    for sweep in range(2):
        total = 0.0
        for column in range(n_columns):
            mean[column] = square[column] = 0
        for row in range(n_rows):
            weight = weights[row] if weights.shape[0] else 1.0
            total += weight
            for column in range(n_columns):
                value = (X[row, column] - center[column]) * gain[column]
                mean[column] += weight * value
                square[column] += weight * value * value
        for column in range(n_columns):
            shift = mean[column] / total
            if sweep:
                variance = square[column] / total - shift * shift
                spread[column] *= np.sqrt(variance) if variance > 0 else 0.0
            else:
                center[column] += spread[column] * shift
