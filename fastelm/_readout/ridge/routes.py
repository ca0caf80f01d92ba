"""Take the route that `policy` allows: the Gram matrix first, and else the QR factor."""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy.linalg import lapack

from fastelm._data.dataset import Dataset
from fastelm._data.rows import CountedRows
from fastelm._holdout.holdout import Holdout
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import Form, HiddenMatrix, Readout
from fastelm._operator.protocol import Summable
from fastelm._operator.summary import RowSummary
from fastelm._readout.losses import Squared
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.assess import assessed
from fastelm._readout.ridge.dual import solve_dual
from fastelm._readout.ridge.factor import solve_factor
from fastelm._readout.ridge.gram import choose_from_gram, path_steps, solve_gram
from fastelm._readout.ridge.judges import Judge, LeaveFoldsOut, LeaveOneOut
from fastelm._readout.ridge.path import Request
from fastelm._readout.ridge.result import RidgeFit, at_best_ridges
from fastelm._runtime.records import altered

_CLEAN = 0.03  # of y's variance
# A whole layer that errs more than its thinned one, or far less, was given the wrong ridge.
_LIKE = 0.6, 1.03


def fit_ridge(
    H: Summable,
    ridge: float | None,
    intercept: bool,
    sample: Holdout | None = None,
    *,
    rough: bool = False,
    fast: bool = False,
    with_fold_fits: bool = False,
    is_clean: bool = False,
    are_nodes_alike: bool = True,
) -> RidgeFit:
    """A ridge of None is chosen: on the rows' folds if they have any, and else on `sample`.

    A `rough` fit, for pilots, has one ridge, and takes any Gram solve that succeeds. A `fast` one
    rounds H to integers. Where y `is_clean` and rows are few, a Gram matrix would hide the best
    ridge behind a pause in the error.
    """
    mapper, rows = H.mapper, H.rows
    request = request_for(mapper, rows, ridge, intercept, rough)._replace(
        with_fold_fits=with_fold_fits, are_nodes_alike=are_nodes_alike
    )
    fit, sample = None, sample if ridge is None else None
    whole = None if rough or rows.folding else rows.at_once
    if whole and policy.tries_dual(ridge, rows.n_rows, mapper.n_hidden):
        fit = None if is_clean else solve_dual(mapper, whole, request, sample)
    elif ridge != 0 and H.suits_gram(fast):
        fit = _by_gram(H, request._replace(rounded=fast), sample)
    if fit is None:
        summary, judge = _summary_and_judge(H, "factor", sample)
        fit = solve_factor(summary, request, judge)
        if request.with_fold_fits and isinstance(judge, LeaveFoldsOut):
            fit = assessed(fit, summary, request, judge)
    return fit


def fit_pilot(layer: Layer, data: Dataset, sample: Holdout) -> tuple[RidgeFit, Array]:
    """Return a rough fit with a chosen ridge, and its fitted values. `data` may have a new Y."""
    H = HiddenMatrix(Mapper(layer), data)
    sample = sample._replace(data=altered(sample.data, Y=data.Y[sample.rows]))
    fit = fit_ridge(H, None, True, sample, rough=True)
    return fit, H.times(fit.output_weights, fit.intercept)


def request_for(
    mapper: Mapper,
    rows: CountedRows,
    ridge: float | None,
    intercept: bool,
    rough: bool = False,
) -> Request:
    return Request(
        mapper.n_hidden,
        ridge,
        intercept,
        mapper.dtype,
        rows.classifies,
        rows.n_threads,
        rough=rough,
    )


def _summary_and_judge(
    H: Summable, form: Form, sample: Holdout | None
) -> tuple[RowSummary, Judge | None]:
    if H.rows.folding and (passes := H.for_passes):
        judge = LeaveFoldsOut.of(H.rows.folding, passes.fold_summaries(form))
        return judge.whole, judge
    return H.summary(form), sample and LeaveOneOut(H.mapper, sample)


def _by_gram(H: Summable, request: Request, sample: Holdout | None) -> RidgeFit | None:
    summary, judge = _summary_and_judge(H, "rounded" if request.rounded else "gram", sample)
    mean = summary.mean * request.intercept
    gradient = partial(_gradient, passes, mean) if (passes := H.for_passes) else None
    if judge is None:
        return solve_gram(summary, request, request.ridge or 0.0, gradient)
    # Without passes nothing can be refined; a chosen ridge suits the Gram matrix as it is.
    solving = request._replace(rough=request.rough or gradient is None)

    def solve(step: int, ridge: float) -> RidgeFit | None:
        fit = solve_gram(summary, solving, ridge, gradient)
        is_known = step == 1 and not (request.with_fold_fits and H.rows.folding)
        return fit if fit is None or is_known else assessed(fit, summary, request, judge)

    step, least = path_steps(summary, request)
    path = choose_from_gram(summary, request, judge, step)
    if step > least and path:
        variances = summary.sums_of_squares(request.intercept)[request.n_hidden :] / summary.weight
        thin_errors = path.errors.min(axis=0)
        # Where little noise is left, the last nodes may matter most.
        if request.classes or (thin_errors > _CLEAN * variances).all():
            fit = at_best_ridges(path, request, partial(solve, step))
            if (
                fit
                and fit.errors is not None
                and np.all(
                    (_LIKE[0] * thin_errors < fit.errors) & (fit.errors < _LIKE[1] * thin_errors)
                )
            ):
                return fit
    if step > least:
        path = choose_from_gram(summary, request, judge, least)
    return path and at_best_ridges(path, request, partial(solve, least))


def _slopes(outputs: Array, Y: Array) -> Array:
    return Squared().terms(outputs, Y)[1]


def _gradient(H: HiddenMatrix, mean: Array, weights: Array) -> Array:
    """Return Hᵀ(Y - Hβ) for the rows less their `mean`. It costs far less than the Gram did."""
    h_mean, y_mean = np.split(mean, [len(weights)])
    return -H.transposed_times(Readout(weights, y_mean, h_mean), _slopes)


def factor_for_basis(H: HiddenMatrix) -> RowSummary:
    """Return a factored summary that is good for a change of basis; by Cholesky, if that is."""
    if H.mapper.n_hidden < H.rows.n_rows:
        summary = H.summary("gram")
        factor, failed = lapack.dpotrf(summary.spread.T, lower=1)
        if not failed:
            least, _ = lapack.dpocon(factor, 1.0, uplo="L")  # 1 / ‖G⁻¹‖, given a norm of 1
            limit = policy.safe_trace(least, len(factor), H.mapper.dtype.itemsize, corrected=True)
            if summary.spread.trace() < limit:
                return replace(summary, spread=factor, factored=True)
    return H.summary("factor")
