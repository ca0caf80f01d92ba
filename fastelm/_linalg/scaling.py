"""Column means and standard deviations that survive any offset and any units."""

import functools
import operator

import numpy as np

from fastelm._kernels.moments import column_moments, column_range
from fastelm._linalg.sparse import SparseRows
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.threads import by_parts

_EPS = float(np.finfo(np.float64).eps)
_LONG = 5000
_OPERATIONS = 50  # what a value costs, counted in BLAS operations


def center_and_spread(
    values: Array | SparseRows, weights: Array | None, n_threads: int = 1
) -> tuple[Array, Array]:
    """Return weighted means and standard deviations; the latter are 0 for constant columns."""
    if isinstance(values, SparseRows):
        return values.center_and_spread(weights)
    low, high = _extremes(values, n_threads)
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    # A column that varies only in its last bits, like 0.3 beside 0.1 + 0.2, is constant.
    constant = radius <= np.maximum(_EPS * np.abs(middle), 1e-307)
    unit = np.where(constant, 1.0, radius)
    shares = np.empty(0) if weights is None else weights / weights.sum()
    mean, _ = _moments(values, shares, middle, 1 / unit, n_threads)
    center = np.where(constant, values[0], middle + unit * mean)
    mean, square = _moments(values, shares, center, 1 / unit, n_threads)
    spread = unit * np.sqrt(np.maximum(square - mean * mean, 0))
    return center, np.where(constant, 0.0, spread)


def _is_long_column(values: Array) -> bool:
    """The kernels run along each row, so NumPy is quicker on these."""
    return values.shape[1] == 1 and len(values) > _LONG


def _extremes(values: Array, n_threads: int) -> Array:
    if _is_long_column(values):
        return np.array([[values.min()], [values.max()]])

    def work(part: slice) -> Array:
        ends = values[:1].repeat(2, axis=0)
        column_range(values[part], *ends)
        return ends

    ends, *others = by_parts(work, len(values), _OPERATIONS * values.shape[1], n_threads)
    for other in others:
        column_range(read_only(other), *ends)
    return ends


def _moments(values: Array, shares: Array, origin: Array, gain: Array, n_threads: int) -> Array:
    """The means and mean squares of (values - origin) · gain. Empty `shares` are equal."""
    if _is_long_column(values) and not len(shares):
        scaled = values[:, 0] - origin
        scaled *= gain
        return np.array([[scaled.mean()], [np.einsum("i,i", scaled, scaled) / len(values)]])

    def work(part: slice) -> Array:
        sums = np.zeros((2, len(origin)))
        column_moments(values[part], shares[part], 1 / len(values), origin, gain, *sums)
        return sums

    return functools.reduce(
        operator.iadd, by_parts(work, len(values), _OPERATIONS * values.shape[1], n_threads)
    )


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
