"""Ridge regression on a hidden layer, by the fastest method that is accurate."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._network.mapping import Mapper
from fastelm._operator.summary import RowSummary, summarize
from fastelm._ridge.factor import solve_factor
from fastelm._ridge.gram import gradient_from_rows, solve_gram
from fastelm._ridge.path import Request
from fastelm._ridge.result import RidgeFit
from fastelm._runtime.arrays import Array

__all__ = ["RidgeFit", "fit_ridge", "fit_ridge_in_parts"]

# reduce(work, combine) runs `work` on each part of the data, and combines the results.
Reduce = Callable[[Callable[[Dataset], Any], Callable[[Any, Any], Any]], Any]


def fit_ridge(
    mapper: Mapper, data: Dataset, ridge: float | None, intercept: bool, *, rough: bool = False
) -> RidgeFit:
    """A ridge of None is chosen. A `rough` fit, for pilots, takes any Gram solve that succeeds."""
    evidence = len(data.X) * data.effective_share() if ridge is None else len(data.X)
    request = Request.of(mapper, data.codes is not None, ridge, intercept, evidence)
    return fit_ridge_in_parts(mapper, lambda work, _: work(data), len(data.X), request, rough=rough)


def fit_ridge_in_parts(
    mapper: Mapper, reduce: Reduce, n_rows: int, request: Request, *, rough: bool = False
) -> RidgeFit:
    """Try the Gram matrix, and go through the rows again if that was not safe."""
    # With far fewer rows than nodes, the factor is the smaller of the two.
    if request.ridge != 0 and mapper.n_hidden <= 4 * n_rows:
        summary = reduce(partial(summarize, mapper, factored=False), RowSummary.merge)

        def gradient(weights: Array) -> Array:
            work = partial(gradient_from_rows, mapper, summary.mean * request.intercept, weights)
            return np.asarray(reduce(work, np.add))

        if fit := solve_gram(summary, request, gradient, rough=rough):
            return fit
    return solve_factor(
        reduce(partial(summarize, mapper, factored=True), RowSummary.merge), request
    )
