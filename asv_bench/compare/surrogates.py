"""The default fit of noise-free functions, against SciPy's quintic RBF and a Gaussian process.

The process has a length for each input, tuned from one start, and is fitted on one draw of three.
"""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import gmean
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import fastelm
from asv_bench.compare.data import rmse
from asv_bench.compare.functions import SET_ASIDE, TUNED
from asv_bench.compare.harness import Row, summaries, timed

COLUMNS = ("function", "error ÷ the RBF's", "÷ the process's", "time ÷ the process's")
POINTS = 200


def measure(function: Callable, n_inputs: int) -> list[float]:
    """The ratio to the RBF is over three draws."""
    errors = []
    for seed in (3, 2, 1):
        X, new = np.split(np.random.default_rng(seed).random((POINTS + 2000, n_inputs)), [POINTS])
        y, truth = function(X), function(new)
        model, seconds = timed(partial(fastelm.fit, X, y, rng=seed))
        predicted = model.predict(new), RBFInterpolator(X, y, kernel="quintic")(new)
        errors.append([rmse(p, truth) / y.std() for p in predicted])
    kernel = ConstantKernel() * RBF(np.full(n_inputs, 0.5), (1e-2, 1e3))
    process, peer_seconds = timed(
        partial(GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit, X, y)
    )
    ours, theirs = gmean(errors)
    error = errors[-1][0] * y.std()
    return [ours / theirs, error / rmse(process.predict(new), truth), seconds / peer_seconds]


def rows(data: Path) -> Iterator[Row]:
    found = []
    for function, n_inputs in (TUNED | SET_ASIDE).items():
        with warnings.catch_warnings(action="ignore"):
            found.append(measure(function, n_inputs))
        yield function.__name__ + "†" * (function in SET_ASIDE), *map("{:.2g}".format, found[-1])
    yield from summaries("all", found)
