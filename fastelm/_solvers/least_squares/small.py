"""Ridge regression on so few rows and nodes that Python's share of the time must be kept down."""

import math
from contextlib import nullcontext
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.small_ridge import leave_out, solve_small, summarize_small
from fastelm._network.mapping import Mapper
from fastelm._ridge import policy
from fastelm._ridge.path import RidgePath, choose_ridge, gram_path
from fastelm._ridge.routes import request_for
from fastelm._runtime.arrays import UNWEIGHTED, Array
from fastelm._runtime.blas_threads import serial_blas
from fastelm._solvers.problem import CALIBRATION_ROWS, Problem

_MOST_GRAM_TERMS = 4_000_000  # beyond this, BLAS repays the cost of calling it
_MOST_PRODUCT_TERMS = 250_000  # OpenBLAS starts threads for a larger X @ W
_TRACE_OF_RIDGE = 1e-7  # with less, a row may be fitted so exactly that it cannot be left out
_AS_IT_IS = nullcontext()


class SmallFit(NamedTuple):
    output_weights: Array
    intercept: Array
    ridge: float
    objective: float
    left_out: Array | None  # for classes, each row's leave-one-out scores
    path: RidgePath | None
    rmse: float | None  # as the path estimates it


def is_small(problem: Problem, n_hidden: int) -> bool:
    n_rows, n_outputs = problem.Y.shape
    if problem.all_rows or n_rows > CALIBRATION_ROWS:
        return False
    size = n_hidden + 6 * n_outputs  # an output costs as much as six nodes
    return bool((n_rows + size) * size * size <= _MOST_GRAM_TERMS)


@np.errstate(all="ignore")
def fit_small(
    mapper: Mapper, data: Dataset, ridge: float | None, intercept: bool
) -> SmallFit | None:
    """Return the fit, or None where rounding or overflow would show. A ridge of None is chosen."""
    Y, size = data.Y, mapper.n_hidden
    width = size + Y.shape[1]
    table, spread, frame = np.empty((width, len(Y))), np.empty((width, width)), np.empty((3, width))
    is_threaded = len(Y) * mapper.layer.weights.size > _MOST_PRODUCT_TERMS
    with serial_blas if is_threaded else _AS_IT_IS:
        if mapper.dtype.itemsize == 8:
            mapper.tile(data.X, table[:size])
        else:
            table[:size] = mapper.tile(data.X)
    weights, path = UNWEIGHTED if data.weights is None else data.weights, None
    summarize_small(
        table, Y, weights, intercept, ridge is None and data.codes is None, spread, frame
    )
    if ridge is None:
        if (path := _choose(mapper, data, spread, intercept)) is None:
            return None
        ridge = float(path.ridges[path.best])
    readout, most_condition = (
        np.empty((size + 1, Y.shape[1])),
        policy.safe_trace(1, size, 8, corrected=True),
    )
    objective = solve_small(table, spread, frame, ridge, most_condition, readout)
    if not math.isfinite(objective):
        return None
    readout.setflags(write=False)
    left_out = rmse = None
    if data.codes is not None:
        least_free = -math.inf if ridge > _TRACE_OF_RIDGE else 1e-9
        left_out = leave_out(table, Y, weights, intercept, spread, least_free)
        if least_free > 0 and np.isnan(left_out).any():
            return None
    elif path:
        rmse = math.sqrt(path.mean_squares_by(frame[2, size:]) @ frame[1, size:] ** 2 / Y.shape[1])
    return SmallFit(readout[:size], readout[size], ridge, objective, left_out, path, rmse)


def _choose(mapper: Mapper, data: Dataset, spread: Array, intercept: bool) -> RidgePath | None:
    request, diagonal = request_for(mapper, data, None, intercept), spread.diagonal().tolist()
    trace, weight = (
        sum(diagonal[: mapper.n_hidden]),
        data.n_rows if data.weights is None else data.weights.sum(),
    )
    is_scaled = data.codes is not None or all(
        abs(total / weight - 1) < 1e-9 for total in diagonal[mapper.n_hidden :]
    )
    if not (1e-200 < trace < 1e200 and is_scaled):  # the squares of y may have left float64's range
        return None
    return choose_ridge(
        request, trace, partial(gram_path, request, data.n_rows, weight, spread), False
    )
