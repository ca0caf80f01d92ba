"""Take the route that `policy` allows: the Gram matrix first, and else the QR factor."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix, Readout
from fastelm._operator.summary import RowSummary
from fastelm._ridge import policy
from fastelm._ridge.dual import solve_dual
from fastelm._ridge.factor import solve_factor
from fastelm._ridge.gram import solve_gram
from fastelm._ridge.path import Request
from fastelm._ridge.result import RidgeFit
from fastelm._ridge.tally import TalliedMatrix, TalliedRows
from fastelm._runtime.arrays import Array


def fit_ridge(
    H: HiddenMatrix | TalliedMatrix,
    ridge: float | None,
    intercept: bool,
    *,
    rough: bool = False,
    fast: bool = False,
) -> RidgeFit:
    """A ridge of None is chosen. A `rough` fit, for pilots, takes any Gram solve that succeeds.

    A `fast` one rounds H to integers, or is of a tally that did.
    """
    mapper, rows = H.mapper, H.rows
    request = request_for(mapper, rows, ridge, intercept)
    fit = None
    if isinstance(H, TalliedMatrix):
        # The rows are gone, so nothing can be refined.
        if ridge != 0 and H.suits_gram(fast):
            fit = solve_gram(
                H.summary(factored=False), request._replace(rounded=fast), rough=ridge is None
            )
    elif (
        isinstance(rows, Dataset)
        and not rough
        and policy.tries_dual(ridge, rows.n_rows, mapper.n_hidden)
    ):
        fit = solve_dual(mapper, rows, request)
    elif fast:
        fit = solve_gram(H.rounded_summary(), request._replace(rounded=True))
    elif policy.tries_gram(ridge, rows.n_rows, mapper.n_hidden):
        summary = H.summary(factored=False)
        fit = solve_gram(
            summary, request, partial(_gradient, H, summary.mean * intercept), rough=rough
        )
    return fit or solve_factor(H.summary(factored=True), request)


def request_for(
    mapper: Mapper, rows: Rows | TalliedRows, ridge: float | None, intercept: bool
) -> Request:
    evidence = rows.evidence if ridge is None else rows.n_rows
    shape = mapper.n_hidden, mapper.layer.n_features
    return Request(
        *shape, rows.classifies, ridge, intercept, mapper.dtype, evidence, rows.n_threads
    )


def _residuals(outputs: Array, Y: Array) -> Array:
    return np.asarray(Y - outputs)


def _gradient(H: HiddenMatrix, mean: Array, weights: Array) -> Array:
    """Return Hᵀ(Y - Hβ) for the rows less their `mean`. It costs far less than the Gram did."""
    h_mean, y_mean = np.split(mean, [len(weights)])
    return H.transposed_times(Readout(weights, y_mean, h_mean), _residuals)


def factor_for_basis(H: HiddenMatrix) -> RowSummary:
    """Return a factored summary that is good for a change of basis; by Cholesky, if that is."""
    if H.mapper.n_hidden < H.rows.n_rows:
        summary = H.summary(factored=False)
        factor, failed = lapack.dpotrf(summary.spread.T, lower=1)
        if not failed:
            least, _ = lapack.dpocon(factor, 1.0, uplo="L")  # 1 / ‖G⁻¹‖, given a norm of 1
            limit = policy.safe_trace(least, len(factor), H.mapper.dtype.itemsize, corrected=True)
            if summary.spread.trace() < limit:
                return replace(summary, spread=factor, factored=True)
    return H.summary(factored=True)
