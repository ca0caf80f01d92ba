"""Ridge regression on a hidden layer, by the fastest method that is accurate."""

from functools import partial

from fastelm._core.dataset import Dataset
from fastelm._core.mapping import Mapper
from fastelm._core.ridge.factor import solve_factor
from fastelm._core.ridge.gram import gradient_from_rows, solve_gram
from fastelm._core.ridge.path import Request
from fastelm._core.ridge.result import RidgeFit
from fastelm._core.summary import summarize

__all__ = ["RidgeFit", "fit_ridge"]


def fit_ridge(
    mapper: Mapper, data: Dataset, ridge: float | None, intercept: bool, *, rough: bool = False
) -> RidgeFit:
    """Try the Gram matrix, and go through the rows again for a factor if that was not safe.

    A ridge of None is chosen. A `rough` fit, for pilots, takes any Gram solve that succeeds.
    """
    request = Request(
        mapper.n_hidden, data.X.shape[1], data.codes is not None, ridge, intercept, mapper.dtype
    )
    # With far fewer rows than nodes, the factor is the smaller of the two.
    if ridge != 0 and mapper.n_hidden <= 4 * len(data.X):
        summary = summarize(mapper, data, factored=False)
        gradient = partial(gradient_from_rows, mapper, data, summary.mean * intercept)
        if fit := solve_gram(summary, request, gradient, rough=rough):
            return fit
    return solve_factor(summarize(mapper, data, factored=True), request)
