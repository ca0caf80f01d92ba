"""Compile every kernel ahead of its first use."""

import subprocess
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from fastelm._fit.entry import fit
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.ahead import process_for
from fastelm._kernels.cache import announce_compiling
from fastelm._layers.schemes import RandomNodes
from fastelm._operator.class_sums import MANY_CLASSES
from fastelm._runtime.records import public
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers import SOLVERS
from fastelm._solvers.genetic import Genetic
from fastelm._solvers.least_squares import LeastSquares
from fastelm._tools.importance import importance
from fastelm._tools.sigmoid import sigmoid

_MOST_PROCESSES = 8  # each takes a few hundred megabytes, and more would only repeat each other


def _jobs() -> Iterator[Callable[[], object]]:
    """Neighbours tend to need the same kernels."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((2000, 3))
    y, quiet = X.sum(axis=1) + rng.standard_normal(len(X)), partial(fit, rng=0, progress=False)
    stepped = y + 3 * (X[:, 0] > 1) * (X[:, 1] > 0)
    names = [[f"{'large' if value > 0 else 'small'} item {row}"] for row, value in enumerate(y)]

    def map_by(activation: str, dtype: str) -> None:
        nodes = (
            RandomNodes("radial") if activation == "radial" else RandomNodes("normal", activation)
        )
        for solver in (LeastSquares(precision="fast"), "least_squares", "incremental"):
            model = quiet(X, y, solver=solver, n_hidden=5, hidden=nodes, dtype=dtype)
        model.transform(X)
        model.predict(X[:1])

    def weigh(ridge: float) -> None:  # large weights take float64
        importance(quiet(X, y, solver=LeastSquares(ridge), hidden="linear", n_hidden=100), X, y)

    yield lambda: quiet(X, stepped, monotone={0: 1, 1: 1}).contributions(X[:20])
    yield lambda: quiet(X, stepped > 0, encode=True).predict(X[:1])
    yield partial(quiet, names, y)
    yield partial(quiet, X[:100], y[:100] > 0, solver=LeastSquares(1), n_hidden=5, hidden="normal")
    yield from (partial(weigh, ridge) for ridge in (0, 1))
    for dtype in ("float64", "float32"):
        yield partial(sigmoid, X.astype(dtype))
        yield from (partial(map_by, activation, dtype) for activation in ACTIVATE)
        labels = np.arange(len(X)) % (2 * MANY_CLASSES)
        yield partial(
            quiet, X, labels, n_hidden=5, hidden="normal", task="classification", dtype=dtype
        )
    yield from (partial(quiet, X[:100], y[:100], solver=solver, n_hidden=5) for solver in SOLVERS)
    for search in (Genetic(generations=1), Genetic.paper(generations=1)):
        yield from (partial(quiet, X, y, solver=search, n_hidden=8, n_threads=n) for n in (1, 2))


def work(place: int, count: int) -> None:
    """Do one of `count` shares of the jobs."""
    jobs = list(_jobs())
    for job in jobs[len(jobs) * place // count : len(jobs) * (place + 1) // count]:
        job()


@public
def warmup() -> None:
    """Compile all the kernels, on all cores, so that later processes compile nothing.

    Call it when building a container image. The code serves every processor of this one's level:
    AVX2, AVX-512, or AVX-512 with VNNI. Elsewhere it is for this model of processor.
    """
    count = min(resolve_threads(None), _MOST_PROCESSES)
    if not (calls := [call for place in range(count) if (call := process_for(work, place, count))]):
        work(0, 1)
        return
    announce_compiling()
    run = partial(subprocess.run, capture_output=True, text=True)
    with ThreadPoolExecutor(count) as pool:
        for finished in pool.map(lambda call: run(**call), calls):
            if finished.returncode:
                raise RuntimeError(f"compiling the kernels failed:\n{finished.stderr}")
