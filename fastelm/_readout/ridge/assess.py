"""Judge a solved fit at its own ridge, with all of its nodes."""

from dataclasses import replace

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge.factor import solve_factor
from fastelm._readout.ridge.gram import solve_gram
from fastelm._readout.ridge.judges import Judge, LeaveFoldsOut, scaled_to_all
from fastelm._readout.ridge.path import Request
from fastelm._readout.ridge.result import RidgeFit


def fit_without_folds(
    judge: LeaveFoldsOut, request: Request, ridge: float
) -> tuple[tuple[Array, Array], ...]:
    """Return the readout that each held fold has no part in."""

    def readout(seen: RowSummary) -> tuple[Array, Array]:
        own = request._replace(ridge=ridge * seen.weight / judge.whole.weight, rough=True)
        fit = (
            None if seen.factored else solve_gram(seen, own._replace(ridge=None), own.ridge or 0.0)
        )
        fit = fit or solve_factor(seen if seen.factored else seen.as_factor(), own)
        return fit.output_weights, fit.intercept

    return tuple(map(readout, judge.splits))


@np.errstate(all="ignore")
def assessed(fit: RidgeFit, summary: RowSummary, request: Request, judge: Judge) -> RidgeFit:
    """Return the fit with its errors, and with what gave them."""
    if fit.by_ridge:
        return replace(
            fit,
            by_ridge=tuple((own, assessed(f, summary, request, judge)) for own, f in fit.by_ridge),
        )
    if isinstance(judge, LeaveFoldsOut):
        fit = replace(fit, fold_fits=fit_without_folds(judge, request, float(np.max(fit.ridge))))
        parts, outputs = (
            [judge.parts[fold] for fold in judge.folding.held],
            np.arange(len(fit.intercept)),
        )
        pairs = zip(parts, fit.fold_fits, strict=True)
        errors = np.sum([part.squared_errors(*readout, outputs) for part, readout in pairs], axis=0)
        errors /= sum(part.weight for part in parts)
    else:
        sample = judge.sample
        residuals, free = fit.factor.residuals(judge.mapper, sample)
        fit = replace(fit, held_out=(sample, sample.data.Y - residuals / free))
        errors, fitted = (sample.shares @ np.square(r) for r in (residuals / free, residuals))
        totals = summary.sums_of_squares(request.intercept)[request.n_hidden :]
        squares = fit.objectives - fit.ridge * np.square(fit.output_weights).sum(axis=0)
        errors = scaled_to_all(errors, fitted, squares, totals, summary.weight)
    return replace(fit, errors=errors.sum(keepdims=True) if request.classes else errors)
