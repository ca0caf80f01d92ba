"""Column means and standard deviations that survive any offset and any units."""

import numpy as np

from fastelm._core.arrays import UNWEIGHTED, Array, read_only
from fastelm._core.sparse import SparseRows
from fastelm._kernels.moments import column_moments, column_range


def center_and_spread(values: Array | SparseRows, weights: Array | None) -> tuple[Array, Array]:
    """Return weighted means and standard deviations; the latter are 0 for constant columns."""
    if isinstance(values, SparseRows):
        return values.center_and_spread(weights)
    center, spread = values[0].copy(), values[0].copy()
    column_range(values, center, spread)
    column_moments(values, UNWEIGHTED if weights is None else weights, center, spread)
    return center, spread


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
