"""Ridge regression on so few rows and nodes that Python's share of the time must be kept down."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.small_ridge import leave_out, project_small, solve_small, summarize_small
from fastelm._network.hidden import HiddenLayer
from fastelm._network.mapping import Mapper
from fastelm._ridge import policy
from fastelm._ridge.path import RidgePath, choose_ridge, gram_path
from fastelm._ridge.routes import request_for
from fastelm._runtime.arrays import UNWEIGHTED, Array
from fastelm._runtime.blas_threads import serial_blas
from fastelm._solvers.problem import CALIBRATION_ROWS, Problem

_MOST_GRAM_TERMS = 4_000_000  # beyond this, BLAS repays the cost of calling it
_MOST_PRODUCT_TERMS = 250_000  # the same for X @ W
_TRACE_OF_RIDGE = 1e-7  # with less, a row may be fitted so exactly that it cannot be left out
_MOST_CONDITION = policy.safe_trace(1, 1, 8, corrected=True)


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


def fit_small(layer: HiddenLayer, data: Problem, ridge: float | None) -> SmallFit | None:
    """Return the fit, or None where rounding or overflow would show. A ridge of None is chosen.

    H is computed in float64 whatever the model's type, since here that is no slower.
    """
    Y, size, intercept = data.Y, layer.weights.shape[1], data.intercept
    n_rows, n_outputs = Y.shape
    table, work = (
        np.empty((size + n_outputs, n_rows)),
        np.empty((size + n_outputs + 3, size + n_outputs)),
    )
    if n_rows * layer.weights.size <= _MOST_PRODUCT_TERMS and type(data.X) is np.ndarray:
        project_small(data.X, layer.center, layer.scale, layer.weights, table)
        ACTIVATE[layer.activation][8](table[:size], layer.bias)
    else:
        with serial_blas, np.errstate(all="ignore"):
            Mapper(layer).tile(data.X, table[:size])
    weights, path = UNWEIGHTED if data.weights is None else data.weights, None
    summarize_small(table, Y, weights, intercept, ridge is None and data.codes is None, work)
    if ridge is None:
        if (path := _choose(Mapper(layer, data.dtype), data, work[:-3], intercept)) is None:
            return None
        ridge = float(path.ridges[path.best])
    readout = np.empty((size + 1, n_outputs))
    if not math.isfinite(objective := solve_small(table, work, ridge, _MOST_CONDITION, readout)):
        return None
    readout.setflags(write=False)
    left_out = rmse = None
    if data.codes is not None:
        least_free = -math.inf if ridge > _TRACE_OF_RIDGE else 1e-9
        left_out = leave_out(table, Y, weights, intercept, work, least_free)
        if least_free > 0 and np.isnan(left_out).any():
            return None
    elif path:
        scales, objectives = work[-2:, size:]
        rmse = math.sqrt(path.mean_squares_by(objectives) @ scales**2 / n_outputs)
    return SmallFit(readout[:size], readout[size], ridge, objective, left_out, path, rmse)


@np.errstate(all="ignore")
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
