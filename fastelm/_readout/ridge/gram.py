"""Solve ridge regression from a Gram summary, by Cholesky, where rounding allows it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array, frozen
from fastelm._linalg.cholesky import factor_in_place, solve_factored
from fastelm._linalg.lapack import solve_transposed
from fastelm._linalg.reduction import Reduction
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.judges import Judge, score_ridges
from fastelm._readout.ridge.path import Request, RidgePath, gram_path
from fastelm._readout.ridge.result import Primal, RidgeFit, intercept_for
from fastelm._runtime import tuned

_MOST_REFINEMENTS = 4
_MOST_PATH_NODES = 1400
_MOST_COPIED_BYTES = 256 << 20  # a larger summary is factored where it lies, and so is lost

Gradient = Callable[[Array], Array]


def path_steps(summary: RowSummary, request: Request) -> tuple[int, int]:
    """The reduction is slow for many nodes, so every k-th stands in: k at first, and at least."""
    most = math.ceil(request.n_hidden / _MOST_PATH_NODES)
    if not request.are_nodes_alike:
        return most, most
    first = max(1, min(request.n_hidden // tuned.THIN_NODES, max(3, most)))
    return first, first if request.rough else most if summary.n_rows >= 3 * request.n_hidden else 1


def choose_from_gram(
    summary: RowSummary, request: Request, judge: Judge, step: int = 1
) -> RidgePath | None:
    """Return the path, or None where rounding would show."""
    size, intercept = request.n_hidden, request.intercept
    squares = summary.sums_of_squares(intercept)
    if (trace := float(squares[:size].sum())) < 1e-200:
        return None

    def reduce(part: RowSummary) -> tuple[Reduction, Array]:
        kept, spread = -(-size // step), part.spread if intercept else part.about_origin()
        reduction = Reduction.of(spread[:kept, :kept])
        return reduction, reduction.rotate(spread[:kept, kept:])

    score = partial(score_ridges, judge, summary, request, reduce, step)
    if request.ridge is not None:
        return score(frozen(np.array([request.ridge])))
    return gram_path(request, trace, score)


def solve_gram(
    summary: RowSummary, request: Request, ridge: float, gradient: Gradient | None = None
) -> RidgeFit | None:
    """Return the fit, or None where rounding would show.

    With `gradient`, which gives Hᵀ(Y - Hβ) from the rows themselves, moderate errors are mended by
    iterative refinement.
    """
    n_hidden, n_threads = request.n_hidden, request.n_threads
    is_spent = request.ridge is not None and summary.spread.nbytes > _MOST_COPIED_BYTES
    spread = summary.spread if request.intercept else summary.about_origin(in_place=is_spent)
    gram, cross = spread[:n_hidden, :n_hidden], spread[:n_hidden, n_hidden:]
    squares, totals = np.split(spread.diagonal().copy(), [n_hidden])
    if (trace := float(squares.sum())) < 1e-200:
        return None
    rounding = None
    if request.rounded:  # only the centred values were rounded
        offsets = (
            0.0 if request.intercept else summary.weight * np.square(summary.mean[:n_hidden]).sum()
        )
        rounding = policy.rounding_ridge(max(trace - offsets, 1e-6 * trace), n_hidden)
        ridge = max(ridge, rounding)
    factor = gram if is_spent else gram.copy()
    if not factor_in_place(factor, ridge, n_threads):
        return None

    solve = partial(solve_factored, factor, n_threads=n_threads)
    weights, fit_errors, weight_error = _solve_and_estimate(solve, squares, cross, request.dtype)
    fit_tolerance, weight_tolerance = policy.tolerances(
        summary.n_rows, n_hidden, request.dtype.itemsize
    )
    allowed = fit_tolerance * np.sqrt(totals)
    is_accurate = (fit_errors <= allowed).all() and weight_error <= weight_tolerance
    if not (request.rough or request.rounded or is_accurate):
        if gradient is None or not weight_error <= policy.MENDABLE:
            return None
        if not _refine(
            weights, solve, ridge, gradient, 10 * allowed, weight_tolerance / weight_error
        ):
            return None

    def whiten(matrix: Array) -> Array:
        solve_transposed(factor, matrix)
        return matrix

    return RidgeFit(
        weights,
        intercept_for(summary.mean, weights, request.intercept),
        ridge,
        np.maximum(totals - np.einsum("ij,ij->j", cross, weights), 0),
        Primal(
            summary.mean * request.intercept, request.intercept / summary.weight, whiten, weights
        ),
        summary=None if is_spent else summary,
        rounding_ridge=rounding,
    )


def _solve_and_estimate(
    solve: Callable[[Array], Array], diagonal: Array, cross: Array, dtype: np.dtype[Any]
) -> tuple[Array, Array, float]:
    """Return the weights, each output's error in its fitted values, and the weights' relative one.

    Rounding moves each entry G[i, j] by about eps · sqrt(G[i, i] · G[j, j]). One extra right-hand
    side of that shape, with scrambled signs, shows what that does to the solution.
    """
    probe = float(np.finfo(dtype).eps) * np.sqrt(diagonal) * np.cos(np.arange(len(diagonal)) ** 2)
    solved = solve(np.column_stack([cross, probe]))
    weights, response = solved[:, :-1], solved[:, -1]
    squares = weights * weights
    reach = np.sqrt(diagonal @ squares)
    relative = (reach / np.sqrt(squares.sum(axis=0) + 1e-300)).max() * math.sqrt(
        response @ response
    )
    return weights, reach * math.sqrt(abs(probe @ response)), float(relative)


def _refine(
    weights: Array,
    solve: Callable[[Array], Array],
    ridge: float,
    gradient: Gradient,
    allowed: Array,
    share: float,
) -> bool:
    """Correct `weights` in place. Return whether a correction has moved the fit by no more than
    `allowed`, and the weights by no more than `share` of their norm."""
    for _ in range(_MOST_REFINEMENTS):
        pull = gradient(weights) - ridge * weights
        correction = solve(pull)
        weights += correction
        moved, norms = np.linalg.norm(correction, axis=0), np.linalg.norm(weights, axis=0)
        is_near = np.einsum("ij,ij->j", pull, correction) <= allowed**2
        if (is_near & (moved <= share * norms)).all():
            return True
    return False
