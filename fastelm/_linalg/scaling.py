"""Column means and standard deviations that survive any offset and any units."""

import numpy as np

from fastelm._kernels.moments import column_moments, column_range
from fastelm._linalg.sparse import SparseRows
from fastelm._runtime.arrays import Array, read_only


def center_and_spread(values: Array | SparseRows, weights: Array | None) -> tuple[Array, Array]:
    """Return weighted means and standard deviations; the latter are 0 for constant columns."""
    if isinstance(values, SparseRows):
        return values.center_and_spread(weights)
    low, high = values[0].copy(), values[0].copy()
    column_range(values, low, high)
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    # A column that varies only in its last bits, like 0.3 beside 0.1 + 0.2, is constant.
    constant = radius <= np.maximum(np.finfo(np.float64).eps * np.abs(middle), 1e-307)
    unit = np.where(constant, 1.0, radius)
    weights = np.empty(0) if weights is None else weights / weights.sum()
    mean, square = np.zeros_like(low), np.zeros_like(low)
    column_moments(values, weights, middle, 1 / unit, mean, square)
    center = np.where(constant, values[0], middle + unit * mean)
    mean[:], square[:] = 0, 0
    column_moments(values, weights, center, 1 / unit, mean, square)
    spread = unit * np.sqrt(np.maximum(square - mean * mean, 0))
    return center, np.where(constant, 0.0, spread)


def robust_center_and_spread(sample: Array, spread: Array) -> tuple[Array, Array]:
    """Return medians, and spreads that outliers cannot inflate; `spread` holds the plain ones."""
    columns = np.sort(sample.T, axis=1)
    low, median, high = columns[
        :, np.rint(np.array([0.02, 0.5, 0.98]) * (len(sample) - 1)).astype(int)
    ].T
    clipped = np.clip(sample, low, high)
    _, robust = center_and_spread(read_only(clipped), None)
    # A feature that is nearly always the same, like a rare category, keeps its plain spread.
    return median, np.where(robust > 0, robust, spread)
