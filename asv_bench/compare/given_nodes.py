"""Least squares on the same hidden layer for everyone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import hpelm
import numpy as np
import scipy.linalg

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, Threaded, faster, race, require_close, within
from asv_bench.suite.inputs import regression, uniform_layer
from asv_bench.suite.workloads import RIDGE

COLUMNS = harness.COLUMNS
TILE_ROWS = 2000
_POOL = ThreadPoolExecutor(harness.THREAD_COUNTS[-1])


def fit_ours(
    X: np.ndarray,
    y: np.ndarray,
    layer: fastelm.HiddenLayer,
    ridge: Any = RIDGE,
    precision: Any = "exact",
) -> fastelm.Model:
    """No intercept, because hpelm has none."""
    solver = fastelm.LeastSquares(ridge, precision=precision)
    return fastelm.fit(X, y, hidden=layer, solver=solver, intercept=False)


def fit_hpelm(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> hpelm.ELM:
    model = hpelm.ELM(layer.n_features, 1, norm=RIDGE)
    model.add_neurons(layer.n_hidden, "sigm", -layer.weights, -layer.bias)  # it negates its input
    model.train(X, y, "r")
    return model


def fit_tiled(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, n_threads: int = 1
) -> np.ndarray:
    """What a careful user would write: tiles that stay in cache, shared among Python threads."""
    weights, bias = -layer.weights, -layer.bias

    def work(starts: range) -> np.ndarray:
        gram, buffer = (
            np.zeros((layer.n_hidden + 1,) * 2),
            np.empty((layer.n_hidden + 1, TILE_ROWS)),
        )
        for start in starts:
            rows = slice(start, start + TILE_ROWS)
            tile = buffer[:, : len(y[rows])]
            H, tile[-1] = np.matmul(weights.T, X[rows].T, out=tile[:-1]), y[rows]
            H += bias[:, None]
            np.exp(H, out=H)
            H += 1
            np.reciprocal(H, out=H)
            gram += tile @ tile.T
        return gram

    runs = [range(TILE_ROWS * thread, len(X), TILE_ROWS * n_threads) for thread in range(n_threads)]
    gram = sum(_POOL.map(work, runs)) if n_threads > 1 else work(runs[0])
    factor = scipy.linalg.cho_factor(gram[:-1, :-1] + RIDGE * np.eye(layer.n_hidden))
    return scipy.linalg.cho_solve(factor, gram[:-1, -1])


def fit_rows(n_hidden: int) -> Iterator[Row]:
    problem = *regression(100_000, 20), uniform_layer(20, n_hidden)
    contenders = {
        "exact": partial(fit_ours, *problem),
        "fast": partial(fit_ours, *problem, precision="fast"),
        "hpelm": partial(fit_hpelm, *problem),
        "tiled NumPy": Threaded(partial(fit_tiled, *problem)),
    }
    times, results = race(contenders, 3, own=("exact", "fast"))
    work, model, sample = f"fit 100,000 × 20, {n_hidden} nodes", results["exact"], problem[0][:1000]
    for other, tolerance in (("hpelm", 1e-7), ("fast", 2e-3)):
        require_close(work, model.predict(sample), results[other].predict(sample), tolerance)
    require_close(
        work, model.predict(sample), model.transform(sample) @ results["tiled NumPy"], 1e-7
    )
    for ours, peer in (("fast", "hpelm"), ("exact", "hpelm"), ("exact", "tiled NumPy")):
        yield faster(f"{work}, {ours}", times, peer, ours)
    models = {"fastelm": model, "hpelm": results["hpelm"]}
    times, _ = race({name: partial(own.predict, problem[0]) for name, own in models.items()}, 2)
    yield faster("predict those rows", times, "hpelm")


def small_rows() -> Iterator[Row]:
    problem = *regression(150, 4), uniform_layer(4, 20)
    ours = {
        "a given ridge": partial(fit_ours, *problem),
        "its own": partial(fit_ours, *problem, "auto"),
    }
    times, _ = race(ours | {"hpelm": partial(fit_hpelm, *problem)}, 5, own=ours, paired=True)
    yield from (within(f"fit 150 × 4, 20 nodes, {name}", times, "hpelm", name) for name in ours)


def rows(data: Path) -> Iterator[Row]:
    yield from fit_rows(100)
    yield from fit_rows(500)
    yield from small_rows()
