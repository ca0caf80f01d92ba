"""Ridge regression on so few rows and nodes that Python's share of the time must be kept down."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.small_ridge import leave_out, solve_small
from fastelm._network.mapping import Mapper
from fastelm._ridge import policy
from fastelm._runtime.arrays import UNWEIGHTED, Array
from fastelm._runtime.blas_threads import serial_blas
from fastelm._solvers.problem import CALIBRATION_ROWS, Problem

_MOST_GRAM_TERMS = 4_000_000  # beyond this, BLAS repays the cost of calling it
_MOST_PRODUCT_TERMS = 250_000  # OpenBLAS starts threads for a larger X @ W


class SmallFit(NamedTuple):
    output_weights: Array
    intercept: Array
    objective: float
    left_out: Array | None  # for classes, each row's leave-one-out scores


def is_small(problem: Problem, n_hidden: int) -> bool:
    n_rows, n_outputs = problem.Y.shape
    if problem.all_rows or problem.dtype.itemsize != 8 or n_rows > CALIBRATION_ROWS:
        return False
    size = n_hidden + 6 * n_outputs  # an output costs as much as six nodes
    return bool((n_rows + size) * size * size <= _MOST_GRAM_TERMS)


@np.errstate(all="ignore")
def fit_small(mapper: Mapper, data: Dataset, ridge: float, intercept: bool) -> SmallFit | None:
    """Return the fit, or None where rounding or overflow would show."""
    Y, size = data.Y, mapper.n_hidden
    if len(Y) * mapper.layer.weights.size <= _MOST_PRODUCT_TERMS:
        tile = mapper.tile(data.X)
    else:
        with serial_blas:
            tile = mapper.tile(data.X)
    weights = UNWEIGHTED if data.weights is None else data.weights
    lower, residuals = np.empty((size, size)), np.empty(Y.shape[::-1])
    readout = np.empty((size + 1, Y.shape[1]))
    most_trace = policy.safe_trace(ridge, size, 8, corrected=True)
    objective = solve_small(
        tile, Y, weights, ridge, most_trace, intercept, lower, residuals, readout
    )
    if not math.isfinite(objective):
        return None
    readout.setflags(write=False)
    left_out = None
    if data.codes is not None:
        left_out = leave_out(tile, Y, weights, intercept, lower, residuals)
    return SmallFit(readout[:size], readout[size], objective, left_out)
