"""Warn of outputs far outside the range of y, and name the columns that are to blame."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._kernels.moments import both_ranges
from fastelm._linalg.scaling import extremes
from fastelm._linalg.sparse import SparseRows
from fastelm._runtime.messages import column_names, row_name, warn

FEWEST_RANGE_ROWS = 10  # fewer say too little of what is usual
FEW_ROWS = 30  # new rows often fall outside the range of fewer
_RANGE_ROWS = 2000
_FAR_OUTPUT, _FAR_FEATURE = 0.5, 0.25  # as shares of the range's width
_RESCALED = 20.0  # as a change of units does, and time seldom
_MOST_NAMED, _MOST_EXAMINED = 3, 200


def _sampled_range(X: Array | SparseRows) -> Array:
    X = X[:: len(X) // _RANGE_ROWS | 1]
    return (
        X.extremes() if isinstance(X, SparseRows) else extremes(read_only(np.ascontiguousarray(X)))
    )


@np.errstate(over="ignore")
def widened(ends: Array, n_rows: int | None) -> Array:
    """Return the range in which new rows are expected: twice as wide as that of few."""
    if n_rows is None or n_rows >= FEW_ROWS:
        return ends
    return np.nan_to_num(ends + (ends / 2 - ends[::-1] / 2))


def training_ranges(X: Any, Y: Array, intercept: bool) -> tuple[Array, Array]:
    """Return those of X and Y. A sample is enough to tell which columns of a row are unusual."""
    if len(Y) <= _RANGE_ROWS and type(X) is np.ndarray:  # small fits count calls
        ends = np.empty((2, X.shape[1] + Y.shape[1]))
        both_ranges(X, Y, not intercept, ends)
        ends.setflags(write=False)
        return ends[:, : X.shape[1]], ends[:, X.shape[1] :]
    ends = extremes(Y)
    if not intercept:  # such a model falls back on 0
        ends = np.array([np.minimum(ends[0], 0), np.maximum(ends[1], 0)])
    return frozen(_sampled_range(X)), frozen(ends)


def output_limits(target_range: Array) -> Array:
    low, high = target_range
    with np.errstate(over="ignore"):
        margin = _FAR_OUTPUT * np.where(
            high - low > 1e-9 * np.abs(high), high - low, np.abs(high) + 1
        )
        return np.array([low - margin, high + margin])


def warn_of_strays(
    X: Any, outputs: Array, ranges: tuple[Array, Array], names: Sequence[str] | None, always: bool
) -> bool:
    """Return whether it warned. Unless `always`, that takes a single column that is far out."""
    (low, high), limits = ranges[0], output_limits(ranges[1])
    ends = extremes(read_only(outputs))
    if (limits[0] <= ends[0]).all() and (ends[1] <= limits[1]).all():
        return False
    with np.errstate(all="ignore"):
        excess = np.maximum(limits[0] - outputs, outputs - limits[1]) / (limits[1] - limits[0])
    strays = np.flatnonzero(((outputs < limits[0]) | (outputs > limits[1])).any(axis=1))
    worst = strays[np.argsort(-excess[strays].max(axis=1), kind="stable")[:_MOST_EXAMINED]]
    rows = X[worst] if isinstance(X, np.ndarray) else X[worst[:10]].matrix.toarray()
    with np.errstate(all="ignore"):
        widths = np.where(high > low, high - low, np.inf)
        beyond = (np.maximum(low - rows, rows - high) / widths).max(axis=0)
    columns = np.argsort(-beyond, kind="stable")[:_MOST_NAMED]
    far = columns[beyond[columns] > _FAR_FEATURE]
    if not (len(far) or always):
        return False
    listed = column_names(far if len(far) else columns, names)
    cause = (
        "far outside the training range in"
        if len(far)
        else "unlike the training rows, most of all in"
    )
    output = excess[worst[0]].argmax()
    warn(
        f"{len(strays):,} of {len(outputs):,} predictions lie far outside the training range of y, "
        f"which is within {ranges[1][0, output]:.4g} to {ranges[1][1, output]:.4g}, such as "
        f"{outputs[worst[0], output]:.4g} at {row_name(worst[0])}. Those rows are {cause} "
        f"{listed}; check their units and codes, or fit on such rows too"
    )
    return True


def warn_if_moved(X: Array, ends: Array, names: Sequence[str] | None, follows_trend: bool) -> None:
    """Warn of features whose every value is outside their range.

    A trend is meant to be followed there, unless the values are on another scale altogether.
    """
    low, high = ends
    columns = np.flatnonzero(((X[0] < low) | (X[0] > high)) & (low < high))
    if not len(columns):
        return
    values, low, high = X[:, columns], low[columns], high[columns]
    is_moved = (values.max(axis=0) < low) | (values.min(axis=0) > high)
    if follows_trend:
        with np.errstate(all="ignore"):
            widths = np.ptp(values, axis=0) / (high - low)
        is_moved &= (widths > _RESCALED) | ((widths > 0) & (widths < 1 / _RESCALED))
    if is_moved.any():
        warn(
            f"all {len(X):,} rows lie outside the training range in "
            f"{column_names(columns[is_moved][:_MOST_NAMED], names)}, so their predictions are "
            "guesses; check the units, or fit on such rows too"
        )
