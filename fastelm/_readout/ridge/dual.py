"""Ridge regression with more nodes than rows: β = Hᵀα, where (HHᵀ + λI)·α = Y.

H is held whole, which here is less than a Gram matrix of the nodes.
"""

import functools
import math
import operator
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.holdout import Holdout
from fastelm._kernels.arrays import UNWEIGHTED, Array
from fastelm._kernels.rows import center_tile
from fastelm._linalg import lapack
from fastelm._linalg.cholesky import factor_in_place, solve_factored
from fastelm._linalg.reduction import Reduction, quadratic_forms
from fastelm._network.mapping import Mapper
from fastelm._operator.accumulate import require_least_squares_memory
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.judges import as_path, class_mixtures
from fastelm._readout.ridge.path import Request, RidgePath, gram_path
from fastelm._readout.ridge.result import Dual, RidgeFit, at_best_ridges, intercept_for, with_copies
from fastelm._runtime.threads import by_parts, share_out, useful_threads

_NODES_AT_ONCE = 500
_MOST_REFINEMENTS = 4


def _weighted(table: Array, data: Dataset, intercept: bool) -> Array:
    """Centre the rows of `table` if `intercept`, weigh its columns, and return the rows' means."""
    mean, weights = np.zeros(len(table)), UNWEIGHTED if data.weights is None else data.weights
    roots = np.sqrt(weights)
    if intercept:
        by_parts(
            lambda part: center_tile(table[part], weights, roots, mean[part], 0.0),
            len(table),
            50 * data.n_rows,
            data.n_threads,
        )
    elif len(roots):
        table *= roots
    return mean


def _gram_of_rows(table: Array, data: Dataset) -> Array:
    def work(starts: Iterator[int]) -> Array:
        gram = np.zeros((data.n_rows,) * 2)
        for start in starts:
            lapack.add_gram_of_columns(block := table[start : start + _NODES_AT_ONCE], gram)
            data.monitor.advance(len(block))
        return gram

    data.monitor.begin(len(table), "node")
    n_threads = useful_threads(data.n_threads, table.size * data.n_rows)
    return functools.reduce(
        operator.iadd, share_out(work, range(0, len(table), _NODES_AT_ONCE), n_threads)
    )


@np.errstate(all="ignore")
def solve_dual(
    mapper: Mapper, data: Dataset, request: Request, sample: Holdout | None
) -> RidgeFit | None:
    """Return the fit, or None where rounding would show. `sample` is for choosing a ridge."""
    n_rows, n_threads, intercept = data.n_rows, request.n_threads, request.intercept
    require_least_squares_memory(
        request.n_hidden, 1.5 * n_rows + (n_threads + 2) * n_rows**2 / request.n_hidden
    )
    table = mapper.transform(data.X, n_threads, transposed=True).astype(np.float64, copy=False)
    by_output = data.Y.T.copy()
    mean = np.append(_weighted(table, data, intercept), _weighted(by_output, data, intercept))
    gram, Y, roots = _gram_of_rows(table, data), by_output.T, data.weight_roots()
    if not 1e-200 < (trace := float(gram.trace())) < 1e200:
        return None
    # Centring leaves one eigenvalue at 0, and Y has no part in it. Raising it changes no solution.
    weight, raised = float(roots @ roots), intercept * trace / n_rows
    lapack.add_gram((math.sqrt(raised / weight) * roots)[:, None], gram)

    def excess(ridges: Any) -> Array:
        return np.asarray(intercept * roots**2 / weight / (raised + ridges))

    def solve(ridge: float) -> RidgeFit | None:
        upper = gram if request.ridge is not None or request.shared else gram.copy()
        if not factor_in_place(upper, ridge, n_threads):
            return None
        if (solved := _solve(table, upper, Y, ridge, trace, request)) is None:
            return None
        weights, alpha = solved
        objectives = ridge * (ridge * np.square(alpha).sum(axis=0) + np.square(weights).sum(axis=0))
        offset = intercept_for(mean, weights, intercept)
        return RidgeFit(
            weights, offset, ridge, objectives, Dual(upper, alpha, ridge, excess(ridge))
        )

    if request.ridge is not None:
        return solve(request.ridge)
    assert sample is not None
    path = gram_path(request, trace, partial(_leave_one_out, gram, Y, excess, request, sample))
    return None if path is None else at_best_ridges(path, request, solve)


def _leave_one_out(
    gram: Array,
    Y: Array,
    excess: Callable[[Array], Array],
    request: Request,
    sample: Holdout,
    ridges: Array,
) -> RidgePath:
    """A row's residual is λα, and 1 less its leverage is λ times its entry of (HHᵀ + λI)⁻¹."""
    reduction, mixtures = Reduction.of(gram), class_mixtures(request, Y.shape[1])
    solved, factors = reduction.solve(
        reduction.rotate(Y if mixtures is None else Y @ mixtures), ridges
    )

    @np.errstate(all="ignore")
    def work(part: slice) -> tuple[Array, Array]:
        units = reduction.rotate(np.arange(len(gram))[:, None] == sample.rows[part])
        return quadratic_forms(factors, units), np.tensordot(solved, units, (0, 0))

    parts = by_parts(work, len(sample.rows), 2 * gram.size, request.n_threads)
    forms, alphas = (np.concatenate(found, axis=-1) for found in zip(*parts, strict=True))
    free = with_copies(ridges[:, None] * (forms - excess(ridges[:, None])[:, sample.rows]), sample)
    squares = np.square(alphas * ridges[:, None] / free)
    return as_path(request, ridges, squares @ (sample.shares / sample.data.all_weights()))


def _solve(
    table: Array, upper: Array, Y: Array, ridge: float, trace: float, request: Request
) -> tuple[Array, Array] | None:
    """Return β and α, corrected from H itself until a correction is within the tolerance."""
    _, tolerance = policy.tolerances(len(Y), len(table), request.dtype.itemsize)
    alpha = solve_factored(upper, Y, request.n_threads)
    weights = table @ alpha
    for _ in range(_MOST_REFINEMENTS):
        step = solve_factored(upper, Y - table.T @ weights - ridge * alpha, request.n_threads)
        correction = table @ step
        alpha, weights = alpha + step, weights + correction
        allowed = tolerance * np.linalg.norm(weights, axis=0)
        if (np.linalg.norm(correction, axis=0) <= allowed).all():
            # No correction reaches what the rounding of Hᵀα leaves outside the span of the rows.
            stray = (
                np.finfo(np.float64).eps * math.sqrt(trace / len(Y)) * np.linalg.norm(alpha, axis=0)
            )
            return (weights, alpha) if (stray <= allowed).all() else None
    return None
