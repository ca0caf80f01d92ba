"""Solve ridge regression from a Gram summary, by Cholesky, where rounding allows it."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg import lapack

from fastelm._linalg.lapack import shifted_factor, solve_transposed
from fastelm._operator.summary import RowSummary
from fastelm._ridge import policy
from fastelm._ridge.path import Request, gram_path, ridge_grid
from fastelm._ridge.result import RidgeFit, intercept_for
from fastelm._runtime.arrays import Array

_MOST_REFINEMENTS = 4

Gradient = Callable[[Array], Array]


def solve_gram(
    summary: RowSummary,
    request: Request,
    gradient: Gradient | None = None,
    *,
    rough: bool = False,
) -> RidgeFit | None:
    """Return the fit, or None where rounding would show.

    With `gradient`, which gives Hᵀ(Y - Hβ) from the rows themselves, moderate errors are mended by
    iterative refinement. A `rough` fit is any for which Cholesky succeeds.
    """
    n_hidden, ridge = request.n_hidden, request.ridge
    intercept, dtype = request.intercept, request.dtype
    spread = summary.spread if intercept else summary.about_origin()
    gram, cross = spread[:n_hidden, :n_hidden], spread[:n_hidden, n_hidden:]
    totals = spread.diagonal()[n_hidden:]
    trace = float(gram.trace())
    if trace < 1e-200:
        return None
    path = None
    if ridge is None:
        floor = policy.least_ridge(trace, n_hidden, dtype.itemsize)
        ridges = ridge_grid(floor, 1e3 * trace)
        path = gram_path(summary, gram, cross, float(totals.sum()), ridges, request)
        if dtype == np.float64:
            path, whole = path.above(10 * floor), path
            if whole.criterion[0] < 0.9 * path.criterion.min() and not rough:
                return None  # the targets are so clean that far less ridge would pay
        ridge = float(path.ridges[path.best])

    if (factor := shifted_factor(gram, ridge)) is None:
        return None
    weights, fit_errors, weight_error = _solve_and_estimate(factor, gram, cross, dtype)
    fit_tolerance, weight_tolerance = policy.tolerances(summary.n_rows, n_hidden, dtype.itemsize)
    allowed = fit_tolerance * np.sqrt(totals)
    if not (rough or ((fit_errors <= allowed).all() and weight_error <= weight_tolerance)):
        if gradient is None or not weight_error <= policy.MENDABLE:
            return None
        if not _refine(
            weights, factor, ridge, gradient, 10 * allowed, weight_tolerance / weight_error
        ):
            return None

    def whiten(matrix: Array) -> Array:
        solve_transposed(factor.T, matrix)
        return matrix

    objectives = np.maximum(totals - np.einsum("ij,ij->j", cross, weights), 0)
    offset = intercept_for(summary, weights, intercept)
    return RidgeFit(weights, offset, ridge, objectives, summary, whiten, weights, path=path)


def _solve_and_estimate(
    factor: Array, gram: Array, cross: Array, dtype: np.dtype[Any]
) -> tuple[Array, Array, float]:
    """Return the weights, each output's error in its fitted values, and the weights' relative one.

    Rounding moves each entry G[i, j] by about eps · sqrt(G[i, i] · G[j, j]). One extra right-hand
    side of that shape, with scrambled signs, shows what that does to the solution.
    """
    norms = np.sqrt(gram.diagonal())
    probe = float(np.finfo(dtype).eps) * norms * np.cos(np.arange(len(gram)) ** 2)
    solved, _ = lapack.dpotrs(factor, np.column_stack([cross, probe]), lower=1)
    weights, response = solved[:, :-1], solved[:, -1]
    squares = weights * weights
    reach = np.sqrt(gram.diagonal() @ squares)
    relative = (reach / np.sqrt(squares.sum(axis=0) + 1e-300)).max() * math.sqrt(
        response @ response
    )
    return weights, reach * math.sqrt(abs(probe @ response)), float(relative)


def _refine(
    weights: Array, factor: Array, ridge: float, gradient: Gradient, allowed: Array, share: float
) -> bool:
    """Correct `weights` in place. Return whether a correction has moved the fit by no more than
    `allowed`, and the weights by no more than `share` of their norm."""
    for _ in range(_MOST_REFINEMENTS):
        pull = gradient(weights) - ridge * weights
        correction, _ = lapack.dpotrs(factor, pull, lower=1)
        weights += correction
        moved, norms = np.linalg.norm(correction, axis=0), np.linalg.norm(weights, axis=0)
        if (
            (np.einsum("ij,ij->j", pull, correction) <= allowed**2) & (moved <= share * norms)
        ).all():
            return True
    return False
