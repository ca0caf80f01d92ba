"""Notice a time series that was fitted as if its rows were independent."""

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._fit.calibration import outputs_on
from fastelm._holdout.clock import ticks
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import column_names, warn
from fastelm._training.problem import Problem, Solution

_FEWEST_ROWS, _PAIRS, _PROBES = 200, 400, 50
_LEAST_CORRELATION = 0.5
_LEAST_NOISE = 0.02  # of y's variance; what little is left of a smooth function is smooth too


def _rising_columns(values: Array) -> Array:
    return np.flatnonzero(ticks(values[:: len(values) // _PROBES]))


def warn_if_serial(problem: Problem, solution: Solution) -> None:
    """Warn where a column runs with the rows, and each row's error is much like the next one's.

    Leave-one-out then rewards remembering the neighbours, which later rows do not have.
    """
    X, Y = problem.X, problem.Y
    if (
        problem.folding
        or not problem.is_regression
        or len(Y) < _FEWEST_ROWS
        or not isinstance(X, np.ndarray)
    ):
        return
    if not len(clocks := _rising_columns(X)) or len(_rising_columns(Y)):
        return
    first = spread_rows(len(Y) - 1, _PAIRS)
    if problem.all_rows:  # the nearest that the sample has to neighbours
        first = np.argsort(np.diff(np.asarray(problem.groups)), kind="stable")[:_PAIRS]
    pairs = problem.take(np.append(first, first + 1))
    with np.errstate(all="ignore"):
        errors = (pairs.Y - outputs_on(pairs, solution)) / pairs.Y.std(axis=0)
        errors = np.sign(errors - np.median(errors, axis=0)) * np.sqrt(
            np.abs(errors)
        )  # no outliers
        likeness = np.mean(np.multiply(*np.split(errors, 2)), axis=0) / np.mean(errors**2, axis=0)
        is_serial = (likeness > _LEAST_CORRELATION) & (np.mean(errors**4, axis=0) > _LEAST_NOISE)
    if is_serial.any():
        warn(
            f"the rows look like a time series: {column_names(clocks[:1], problem.feature_names)} "
            "runs with them, and neighbours have like errors. The model may then do far worse on "
            "later rows than its estimated_error says; pass ordered=True, or groups, or shuffle "
            "the rows if new ones will lie between them"
        )
