"""Column statistics of a C-ordered matrix."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel


@kernel
def column_range(X: Array, low: Array, high: Array) -> None:
    """Widen `low` and `high` to hold each column."""
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = X[row, column]
            low[column] = value if value < low[column] else low[column]
            high[column] = value if value > high[column] else high[column]


@kernel
def column_moments(
    X: Array,
    shares: Array,
    equal_share: float,
    origin: Array,
    gain: Array,
    mean: Array,
    square: Array,
) -> None:
    """Add the mean and mean square of (X - origin) · gain to the last two arguments.

    `shares` are the rows' weights; if it is empty, each is `equal_share`.
    """
    for row in range(X.shape[0]):
        share = shares[row] if shares.shape[0] else equal_share
        for column in range(X.shape[1]):
            value = (X[row, column] - origin[column]) * gain[column]
            mean[column] += share * value
            square[column] += share * value * value


@kernel
def both_ranges(X: Array, Y: Array, with_zero: bool, ends: Array) -> None:
    """Fill `ends` with the least value of each column of [X | Y], above the greatest.

    Those of Y may be `with_zero` among the values.
    """
    for column in range(ends.shape[1]):
        has_zero = with_zero and column >= X.shape[1]
        ends[0, column], ends[1, column] = (0.0, 0.0) if has_zero else (np.inf, -np.inf)
    column_range(X, ends[0], ends[1])
    column_range(Y, ends[0][X.shape[1] :], ends[1][X.shape[1] :])
