"""The default fit of noise-free functions, against SciPy's quintic RBF and a Gaussian process.

The process has a length for each input, tuned from one start. It takes a minute or so for each
function at 2,000 points, and so is fitted once, with BLAS's default threads, on the first draw.
"""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.stats import gmean
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel

import fastelm
from asv_bench.compare.data import rmse
from asv_bench.compare.functions import SET_ASIDE, TUNED
from asv_bench.compare.harness import Row, duration

COLUMNS = (
    "function",
    "points",
    "RMSE ÷ y's spread",
    "÷ the RBF's",
    "÷ the process's",
    "fit time",
    "÷ the process's",
)


def timed(fit: Callable[[], Any]) -> tuple[Any, float]:
    started = time.perf_counter()
    return fit(), time.perf_counter() - started


def measure(function: Callable, n_inputs: int, n_points: int) -> tuple[float, float, list[float]]:
    """Return our error and time, and the three ratios. That to the RBF is over three draws."""
    errors = []
    for seed in (3, 2, 1):
        X, new = np.split(
            np.random.default_rng(seed).random((n_points + 2000, n_inputs)), [n_points]
        )
        y, truth = function(X), function(new)
        model, seconds = timed(partial(fastelm.fit, X, y, rng=seed))
        predicted = model.predict(new), RBFInterpolator(X, y, kernel="quintic")(new)
        errors.append([rmse(p, truth) / y.std() for p in predicted])
    kernel = ConstantKernel() * RBF(np.full(n_inputs, 0.5), (1e-2, 1e3))
    process, peer_seconds = timed(
        partial(GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit, X, y)
    )
    ours, theirs = gmean(errors)
    return (
        ours,
        seconds,
        [
            ours / theirs,
            errors[-1][0] * y.std() / rmse(process.predict(new), truth),
            seconds / peer_seconds,
        ],
    )


def rows(data: Path | None) -> Iterator[Row]:
    for n_points in (200, 2000):
        found = []
        for function, n_inputs in (TUNED | SET_ASIDE).items():
            with warnings.catch_warnings(action="ignore"):
                error, seconds, ratios = measure(function, n_inputs, n_points)
            found.append(ratios)
            a, b, c = map("{:.2g}".format, ratios)
            yield (
                function.__name__ + "*" * (function in SET_ASIDE),
                f"{n_points:,}",
                f"{error:.1e}",
                a,
                b,
                duration(seconds),
                c,
            )
        for title, summary in (("geometric mean", gmean), ("median", np.median), ("worst", np.max)):
            a, b, c = map("{:.2g}".format, summary(found, axis=0))
            yield f"**{title}**", f"{n_points:,}", "", a, b, "", c
