"""The sigmoid, the least-squares fit and prediction, on the same hidden layer for everyone."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import hpelm
import numpy as np
import scipy.linalg
from scipy.special import expit
from sklearn.neural_network import MLPRegressor

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, Threaded, faster, race, require_close
from asv_bench.suite.inputs import regression, sigmoid_input, uniform_layer
from asv_bench.suite.workloads import RIDGE

COLUMNS = harness.COLUMNS
TILE_ROWS = 2000
_POOL = ThreadPoolExecutor(harness.THREAD_COUNTS[-1])


def fit_ours(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, ridge: float = RIDGE, **settings: Any
) -> fastelm.Model:
    """No intercept, because hpelm has none."""
    solver = fastelm.LeastSquares(ridge)
    return fastelm.fit(X, y, hidden=layer, solver=solver, intercept=False, **settings)


def fit_hpelm(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, **settings: Any
) -> hpelm.ELM:
    model = hpelm.ELM(layer.n_features, 1, norm=RIDGE, **settings)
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


def fit_lstsq(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> np.ndarray:
    return scipy.linalg.lstsq(expit(X @ layer.weights + layer.bias), y, check_finite=False)[0]


def sigmoid_rows() -> Iterator[Row]:
    x = sigmoid_input(10**7)
    ours, theirs = np.empty_like(x), np.empty_like(x)
    times, _ = race(
        {"fastelm": partial(fastelm.sigmoid, x, ours), "expit": partial(expit, x, theirs)}, 15
    )
    require_close("sigmoid", ours, theirs, 1e-15)
    yield faster("sigmoid, 1e7 values", times, "expit")


def fit_rows(shape: tuple[int, int, int], rounds: int, with_hpelm: bool = True) -> Iterator[Row]:
    n_samples, n_features, n_hidden = shape
    X, y = regression(n_samples, n_features)
    layer = uniform_layer(n_features, n_hidden)
    contenders = {
        "fastelm": partial(fit_ours, X, y, layer),
        "hpelm": partial(fit_hpelm, X, y, layer),
        "tiled NumPy": partial(fit_tiled, X, y, layer),
        "the same in a pool": Threaded(partial(fit_tiled, X, y, layer)),
    }
    times, results = race(contenders, rounds)
    work = f"fit {n_samples:,} × {n_features}, {n_hidden:,} nodes"
    model, sample = results["fastelm"], X[:1000]
    require_close(work, model.predict(sample), results["hpelm"].predict(sample), 1e-7)
    for loop in ("tiled NumPy", "the same in a pool"):
        require_close(work, model.predict(sample), model.transform(sample) @ results[loop], 1e-7)
    yield from (faster(work, times, peer) for peer in list(contenders)[1 if with_hpelm else 2 :])


def variant_rows() -> Iterator[Row]:
    X, y = regression(100_000, 20)
    fit = partial(fit_ours, X, y, layer := uniform_layer(20, 500))
    peer = "expit + lstsq"
    times, results = race({"fastelm": partial(fit, 0), peer: partial(fit_lstsq, X, y, layer)}, 3)
    require_close("ridge=0", results["fastelm"].output_weights, results[peer], 1e-9)
    yield faster("the 500-node fit with `ridge=0`", times, peer)


def predict_rows() -> Iterator[Row]:
    X, y = regression(1000, 20)
    model = fit_ours(X, y, layer := uniform_layer(20, 100))
    mlp = MLPRegressor(hidden_layer_sizes=100, activation="logistic").partial_fit(X[:200], y[:200])
    mlp.coefs_ = [layer.weights, model.output_weights[:, None]]
    mlp.intercepts_ = [layer.bias, np.zeros(1)]
    models = {"fastelm": model, "scikit-learn MLP": mlp}
    times, results = race({n: partial(m.predict, X[:1]) for n, m in models.items()})
    require_close("one row", results["fastelm"], results["scikit-learn MLP"], 1e-10)
    yield faster("predict one row, 100 nodes", times, "scikit-learn MLP")


def memory_rows() -> Iterator[Row]:
    peak = harness.peak_bytes(
        "import fastelm; from asv_bench.suite.inputs import *\n"
        "X, y = regression(2_000_000, 20)\n"
        f"fastelm.fit(X, y, hidden=uniform_layer(20, 500), solver=fastelm.LeastSquares({RIDGE}))"
    )
    given = 2_000_000 * 21 * 8
    extra = (peak - given) / 1e6
    sizes = (f"{peak / 1e6:.0f} MB", "the input", f"{given / 1e6:.0f} MB", f"+{extra:.0f} MB")
    work = "peak memory, fit 2,000,000 × 20, 500 nodes"
    yield (work, *sizes)


def rows(data: Path | None) -> Iterator[Row]:
    yield from sigmoid_rows()
    yield from fit_rows((100_000, 20, 100), 9, with_hpelm=False)  # the table of peers has it
    yield from fit_rows((100_000, 20, 500), 7)
    yield from fit_rows((50_000, 100, 2000), 3)
    yield from variant_rows()
    yield from predict_rows()
    yield from memory_rows()
