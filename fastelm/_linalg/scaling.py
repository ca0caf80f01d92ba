"""Column means and standard deviations that survive any offset and any units."""

import functools
import operator

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.moments import column_moments, column_range
from fastelm._kernels.ranks import fill_robust_moments
from fastelm._kernels.rows import scaled_columns
from fastelm._linalg.sparse import SparseRows
from fastelm._runtime.threads import by_parts

_EPS = float(np.finfo(np.float64).eps)
_LONG = 5000
_NOISE = 1e-5  # the most that rounding, even in float32, is taken to move a value, relatively
_LARGEST_NOISE = 1e-3
_OPERATIONS = 50  # what a value costs, counted in BLAS operations


def center_and_spread(
    values: Array | SparseRows, weights: Array | None, n_threads: int = 1, ends: Array | None = None
) -> tuple[Array, Array]:
    """Return weighted means and standard deviations; the latter are 0 for constant columns.

    `ends` are the `extremes`, where those are known.
    """
    if isinstance(values, SparseRows):
        return values.center_and_spread(weights)
    low, high = extremes(values, n_threads) if ends is None else ends
    middle, radius = low / 2 + high / 2, high / 2 - low / 2
    # A column that varies only in its last bits, like 0.3 beside 0.1 + 0.2, is constant.
    constant = radius <= np.maximum(_EPS * np.abs(middle), 1e-307)
    if min(radius.tolist(), default=1) <= _LARGEST_NOISE:
        is_tiny = radius <= np.minimum(_NOISE * np.abs(middle) + 1e-12, _LARGEST_NOISE)
        for column in np.flatnonzero(is_tiny & ~constant):
            constant[column] = _is_rounding(values[:, column] - low[column])
    unit = np.where(constant, 1.0, radius)
    shares = np.empty(0) if weights is None else weights / weights.sum()
    mean, _ = _moments(values, shares, middle, 1 / unit, n_threads)
    center = np.where(constant, values[0], middle + unit * mean)
    mean, square = _moments(values, shares, center, 1 / unit, n_threads)
    spread = unit * np.sqrt(np.maximum(square - mean * mean, 0))
    return center, np.where(constant, 0.0, spread)


def _is_rounding(excess: Array) -> bool:
    """Whether tiny differences have so few bits that they are what cancellation has left."""
    steps = np.ldexp(excess, 16 - np.frexp(excess.max())[1])
    return bool((steps == np.rint(steps)).all())


def _is_long_column(values: Array) -> bool:
    """The kernels run along each row, so NumPy is quicker on these."""
    return values.shape[1] == 1 and len(values) > _LONG


def extremes(values: Array, n_threads: int = 1) -> Array:
    """Return each column's least value above its greatest."""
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


def by_column(X: Array) -> Array:
    """Return a new C-ordered X.T; NumPy is several times slower at making one."""
    X, columns = read_only(np.ascontiguousarray(X, np.float64)), np.empty(X.shape[::-1])
    features = np.arange(len(columns))
    scaled_columns(X, features, read_only(np.zeros(len(columns))), np.ones(len(columns)), columns)
    return columns


def robust_center_and_spread(sample: Array, spread: Array) -> tuple[Array, Array]:
    """Return medians, and spreads that outliers cannot inflate; `spread` holds the plain ones."""
    median, robust = np.empty((2, len(spread)))
    (ordered := by_column(sample)).sort(axis=1)
    fill_robust_moments(ordered, np.empty(len(sample)), median, robust)
    # A feature that is nearly always the same, like a rare category, keeps its plain spread.
    return median, np.where((robust > _EPS * np.abs(median)) & (spread > 0), robust, spread)
