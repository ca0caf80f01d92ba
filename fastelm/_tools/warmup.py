"""Compile every kernel ahead of its first use."""

import numpy as np

from fastelm._fit.entry import fit
from fastelm._kernels.activations import ACTIVATE
from fastelm._layers.schemes import RandomNodes
from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._runtime.records import public
from fastelm._solvers import SOLVERS
from fastelm._solvers.genetic import Genetic
from fastelm._solvers.least_squares import LeastSquares
from fastelm._tools.explanations import importance
from fastelm._tools.sigmoid import sigmoid


@public
def warmup() -> None:
    """Fill Numba's cache on disk, so that later processes compile nothing.

    Call it when building a container image. The cache is for one CPU model, and the threaded
    kernel of `Genetic` is compiled only where there are several cores.
    """
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    y = X.sum(axis=1) + rng.standard_normal(len(X))
    for dtype in ("float64", "float32"):
        sigmoid(X.astype(dtype))
        for activation in ACTIVATE:
            nodes = (
                RandomNodes(activation)
                if activation == "radial"
                else RandomNodes("normal", activation)
            )
            for solver in ("least_squares", "incremental"):
                model = fit(
                    X,
                    y,
                    solver=solver,
                    n_hidden=5,
                    hidden=nodes,
                    dtype=dtype,
                    rng=rng,
                    progress=False,
                )
            fit(
                X,
                y,
                solver=LeastSquares(precision="fast"),
                n_hidden=5,
                hidden=nodes,
                dtype=dtype,
                rng=rng,
            )
            model.transform(X)
            model.predict(X[:1])
        many_classes = np.arange(len(X)) % (2 * MANY_CLASSES)
        fit(
            X,
            many_classes,
            n_hidden=5,
            hidden="normal",
            task="classification",
            dtype=dtype,
            rng=rng,
        )
    fit(X[:100], y[:100] > 0, solver=LeastSquares(1), n_hidden=5, hidden="normal", rng=rng)
    fit(X, y > 0, n_hidden=5, encode=True, rng=rng).predict(X[:1])
    names = [[f"{'large' if value > 0 else 'small'} item {row}"] for row, value in enumerate(y)]
    fit(names, y, n_hidden=5, rng=rng)
    stepped = y + 3 * (X[:, 0] > 1) * (X[:, 1] > 0)
    fit(X, stepped, monotone={0: 1, 1: 1}, rng=rng, progress=False).contributions(X[:20])
    for ridge in (0, 1):  # large weights take float64
        importance(
            fit(X, y, solver=LeastSquares(ridge), hidden="linear", n_hidden=100, rng=rng), X, y
        )
    for solver in SOLVERS:
        fit(X[:100], y[:100], solver=solver, n_hidden=5, rng=rng, progress=False)
    for search in (Genetic(generations=1), Genetic.paper(generations=1)):
        for n_threads in (1, 2):
            fit(X, y, solver=search, n_hidden=8, rng=rng, n_threads=n_threads, progress=False)
