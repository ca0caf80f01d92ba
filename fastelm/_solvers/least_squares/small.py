"""Ridge regression on so few rows and nodes that Python's share of the time must be kept down."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._holdout.holdout import VALIDATION_ROWS
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import UNWEIGHTED, Array
from fastelm._kernels.small_ridge import leave_out, project_small, solve_small, summarize_small
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.gram import choose_from_gram
from fastelm._readout.ridge.judges import LeaveOneOut
from fastelm._readout.ridge.path import RidgePath
from fastelm._readout.ridge.routes import request_for
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem

_MOST_GRAM_TERMS = 4_000_000  # beyond this, BLAS repays the cost of calling it
_MOST_PRODUCT_TERMS = 250_000  # the same for X @ W
_TRACE_OF_RIDGE = 1e-7  # with less, a row may be fitted so exactly that it cannot be left out
_MOST_CONDITION = policy.safe_trace(1, 1, 8, corrected=True)


class SmallFit(NamedTuple):
    output_weights: Array
    intercept: Array
    ridge: float
    objective: float
    left_out: Array | None  # for classes or a chosen ridge, each row's leave-one-out outputs
    path: RidgePath | None
    rmse: float | None  # as the path estimates it


def is_small(problem: Problem, n_hidden: int) -> bool:
    n_rows, n_outputs = problem.Y.shape
    if problem.all_rows or problem.folding or n_rows > VALIDATION_ROWS:
        return False
    size = n_hidden + 6 * n_outputs  # an output costs as much as six nodes
    return bool((n_rows + size) * size * size <= _MOST_GRAM_TERMS)


def fit_small(layer: Layer, data: Problem, ridge: float | None) -> SmallFit | None:
    """Return the fit, or None where rounding or overflow would show. A ridge of None is chosen.

    H is computed in float64 whatever the model's type, since here that is no slower.
    """
    Y, size, intercept = data.Y, layer.weights.shape[1], data.intercept
    n_rows, n_outputs = Y.shape
    table, work = (
        np.empty((size + n_outputs, n_rows)),
        np.empty((size + n_outputs + 2, size + n_outputs)),
    )
    if (
        n_rows * layer.weights.size <= _MOST_PRODUCT_TERMS
        and type(data.X) is np.ndarray
        and layer._is_plain
    ):
        project_small(data.X, layer.center, layer.scale, layer.weights, table)
        ACTIVATE[layer.activation][8](table[:size], layer.bias)
    else:
        with serial_blas, np.errstate(all="ignore"):
            Mapper(layer).tile(data.X, table[:size])
    weights, path = UNWEIGHTED if data.weights is None else data.weights, None
    summarize_small(table, Y, weights, intercept, ridge is None and data.codes is None, work)
    if ridge is None:
        if (path := _choose(layer, data, work)) is None:
            return None
        best = int(path.best(shared=True)[0])
        ridge = float(path.ridges[best])
    readout = np.empty((size + 1, n_outputs))
    if not math.isfinite(objective := solve_small(table, work, ridge, _MOST_CONDITION, readout)):
        return None
    readout.setflags(write=False)
    left_out = rmse = None
    if data.codes is not None or path:
        least_free = -math.inf if ridge > _TRACE_OF_RIDGE else 1e-9
        left_out = leave_out(table, Y, weights, intercept, work, least_free)
        if least_free > 0 and np.isnan(left_out).any():
            return None
    if path and data.codes is None:
        rmse = work[-1, size] * math.sqrt(path.errors[best, 0])
    return SmallFit(readout[:size], readout[size], ridge, objective, left_out, path, rmse)


@np.errstate(all="ignore")
def _choose(layer: Layer, data: Problem, work: Array) -> RidgePath | None:
    """None where the general route is needed: for copies, or a ridge for each of many outputs."""
    size, spread, (mean, scales) = layer.n_hidden, work[:-2], work[-2:]
    weight, totals = float(data.all_weights().sum()), spread.diagonal()[size:]
    # The squares of y may have left float64's range.
    is_scaled = data.classifies or (len(totals) == 1 and abs(totals[0] / weight - 1) < 1e-9)
    if not (is_scaled and spread.diagonal()[:size].sum() < 1e200):
        return None
    with serial_blas:
        if (sample := data.validation(copies=True)).has_copies:
            return None
        # Without an intercept nothing was centred, so the means are 0.
        mean = np.append(mean[:size], mean[size:] / scales[size:])
        summary = RowSummary(data.n_rows, weight, mean, np.triu(spread), False)
        sample = sample._replace(data=altered(data, Y=data.Y / scales[size:]))
        mapper = Mapper(layer)
        request = request_for(mapper, data, None, data.intercept)._replace(dtype=data.dtype)
        return choose_from_gram(summary, request, LeaveOneOut(mapper, sample))
