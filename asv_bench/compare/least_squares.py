"""The sigmoid, the least-squares fit and prediction, on the same hidden layer for everyone."""

from collections.abc import Callable, Iterator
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
from asv_bench.compare.harness import Row, faster, race, require_close, within
from asv_bench.suite.inputs import regression, sigmoid_input, uniform_layer
from asv_bench.suite.workloads import RIDGE

COLUMNS = harness.COLUMNS


def fit_ours(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, ridge: float = RIDGE, **settings: Any
) -> fastelm.Model:
    """No intercept, because hpelm has none."""
    solver = fastelm.LeastSquares(ridge)
    return fastelm.fit(X, y, hidden=layer, solver=solver, intercept=False, **settings)


def fit_hpelm(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> hpelm.ELM:
    model = hpelm.ELM(layer.n_features, 1, norm=RIDGE)
    model.add_neurons(layer.n_hidden, "sigm", -layer.weights, -layer.bias)  # it negates its input
    model.train(X, y, "r")
    return model


def fit_numpy(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> np.ndarray:
    H = expit(X @ layer.weights + layer.bias)
    factor = scipy.linalg.cho_factor(H.T @ H + RIDGE * np.eye(layer.n_hidden))
    return scipy.linalg.cho_solve(factor, H.T @ y)


def fit_lstsq(X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer) -> np.ndarray:
    return scipy.linalg.lstsq(expit(X @ layer.weights + layer.bias), y, check_finite=False)[0]


def bare_blas(X: np.ndarray, layer: fastelm.HiddenLayer) -> Callable[[], np.ndarray]:
    """The two products that any fit needs, into memory that is already there."""
    H = np.empty((len(X), layer.n_hidden))
    return lambda: np.matmul(X, layer.weights, out=H).T @ H


def sigmoid_rows() -> Iterator[Row]:
    x = sigmoid_input(10**7)
    ours, theirs = np.empty_like(x), np.empty_like(x)
    times, _ = race(
        {"fastelm": partial(fastelm.sigmoid, x, ours), "expit": partial(expit, x, theirs)}, 15
    )
    require_close("sigmoid", ours, theirs, 1e-15)
    yield faster("sigmoid, 1e7 values", times, "expit", 6)


def fit_rows(shape: tuple[int, int, int], rounds: int, targets: dict[str, Any]) -> Iterator[Row]:
    n_samples, n_features, n_hidden = shape
    X, y = regression(n_samples, n_features)
    layer = uniform_layer(n_features, n_hidden)
    contenders = {
        "fastelm": partial(fit_ours, X, y, layer),
        "hpelm": partial(fit_hpelm, X, y, layer),
        "NumPy": partial(fit_numpy, X, y, layer),
    }
    if "bare BLAS" in targets:
        contenders["bare BLAS"] = bare_blas(X, layer)
    times, results = race(contenders, rounds)
    work = f"fit {n_samples:,} × {n_features}, {n_hidden:,} nodes"
    model, sample = results["fastelm"], X[:1000]
    require_close(work, model.predict(sample), results["hpelm"].predict(sample), 1e-7)
    require_close(work, model.predict(sample), model.transform(sample) @ results["NumPy"], 1e-7)
    for peer in ("hpelm", "NumPy"):
        yield faster(work, times, peer, targets.get(peer))
    if "bare BLAS" in targets:
        yield within(work, times, "bare BLAS", targets["bare BLAS"])


def variant_rows() -> Iterator[Row]:
    X, y = regression(100_000, 20)
    fit = partial(fit_ours, X, y, layer := uniform_layer(20, 500))
    times, results = race({"fastelm": partial(fit, dtype="float32"), "own float64": fit}, 21)
    require_close("float32", *(model.predict(X) for model in results.values()), 1e-3)
    yield faster("the 500-node fit in float32", times, "own float64", 1.6)

    peer = "expit + lstsq"
    times, results = race({"fastelm": partial(fit, 0), peer: partial(fit_lstsq, X, y, layer)}, 3)
    require_close("ridge=0", results["fastelm"].output_weights, results[peer], 1e-9)
    yield faster("the 500-node fit with `ridge=0`", times, peer, 1.5)


def predict_rows() -> Iterator[Row]:
    X, y = regression(100_000, 20)
    layer = uniform_layer(20, 100)
    model, peer = fit_ours(X, y, layer), fit_hpelm(X, y, layer)
    times, results = race(
        {"fastelm": partial(model.predict, X), "hpelm": partial(peer.predict, X)}, 15
    )
    require_close("predict", results["fastelm"], results["hpelm"], 1e-7)
    yield faster("predict 100,000 rows, 100 nodes", times, "hpelm", 4)

    mlp = MLPRegressor(hidden_layer_sizes=100, activation="logistic").partial_fit(X[:200], y[:200])
    mlp.coefs_ = [layer.weights, model.output_weights[:, None]]
    mlp.intercepts_ = [layer.bias, np.zeros(1)]
    models = {"fastelm": model, "scikit-learn MLP": mlp, "hpelm": peer}
    times, results = race({n: partial(m.predict, X[:1]) for n, m in models.items()})
    require_close("one row", results["fastelm"], results["scikit-learn MLP"], 1e-10)
    yield faster("predict one row, 100 nodes", times, "scikit-learn MLP", 5)
    yield faster("predict one row, 100 nodes", times, "hpelm")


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
    yield (work, *sizes, "≤ +500 MB", harness.verdict(extra <= 500))


def rows(data: Path | None) -> Iterator[Row]:
    yield from sigmoid_rows()
    yield from fit_rows((150, 4, 20), 7, {})
    yield from fit_rows((100_000, 20, 100), 9, {"hpelm": 8, "NumPy": 2.5})
    yield from fit_rows((100_000, 20, 500), 15, {"hpelm": 3, "bare BLAS": 1.2})
    yield from fit_rows((50_000, 100, 2000), 3, {"hpelm": 2, "bare BLAS": 1.2})
    yield from variant_rows()
    yield from predict_rows()
    yield from memory_rows()
