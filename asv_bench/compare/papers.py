"""Growth against SciPy's QR updates, and the genetic algorithm against NumPy and the optimum."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg
from sklearn.datasets import load_iris

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import read
from asv_bench.compare.harness import Row, faster, race, require_close
from asv_bench.suite import inputs, workloads

COLUMNS = harness.COLUMNS
BITS = 16


class BitSearch:
    """The basis, seeds, Gray code and batched fitness, in NumPy."""

    def __init__(self, X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, size: int) -> None:
        H = fastelm.sigmoid(X @ layer.weights + layer.bias)
        self.basis, self.y = np.linalg.qr(np.column_stack([np.ones(len(X)), H]))[0].T.copy(), y
        fit = self.basis @ y
        reach = np.linalg.norm(y - fit @ self.basis)
        self.low, high = np.minimum(fit, 0) - reach, np.maximum(fit, 0) + reach
        self.step = (high - self.low) / (2**BITS - 1)
        self.rng = np.random.default_rng(0)
        genes = self.rng.uniform(self.low, high, (size, len(fit)))
        genes[::2] = fit + self.rng.normal(0, reach / np.sqrt(4 * len(y)), genes[::2].shape)
        levels = np.rint((genes - self.low) / self.step).astype(int)
        digits = (levels ^ (levels >> 1))[..., None] >> np.arange(BITS)[::-1] & 1
        self.strings = digits.reshape(size, -1).astype(np.uint8)
        self.powers = 2.0 ** np.arange(BITS)[::-1]
        self.buffer = np.empty((size, len(y)))

    def errors(self, strings: np.ndarray) -> np.ndarray:
        digits = np.bitwise_xor.accumulate(strings.reshape(len(strings), -1, BITS), axis=2)
        genes = self.low + digits @ self.powers * self.step
        fitted = np.matmul(genes, self.basis, out=self.buffer[: len(strings)])
        fitted -= self.y
        return np.abs(fitted, out=fitted).sum(axis=1)


def numpy_ga(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, size: int, generations: int
) -> float:
    search = BitSearch(X, y, layer, size)
    strings, rng = search.strings, search.rng
    errors, length = search.errors(strings), strings.shape[1]
    positions = np.arange(length)
    for _ in range(generations):
        first, second = rng.integers(size, size=(2, size))
        pairs = strings[np.where(errors[first] <= errors[second], first, second)].reshape(
            2, -1, length
        )
        cuts = np.where(rng.random(size // 2) < 0.9, rng.integers(1, length, size // 2), length)
        children = np.where(positions < cuts[:, None], pairs, pairs[::-1]).reshape(size, length)
        children ^= rng.random(children.shape, np.float32) < 1 / length
        children[0] = strings[errors.argmin()]
        strings, errors = children, search.errors(children)
    return errors.min()


def qr_insert_path(columns: np.ndarray, y: np.ndarray) -> list[float]:
    Q, R = scipy.linalg.qr(columns[:1].T, mode="economic")
    residual = y - Q[:, 0] * (Q[:, 0] @ y)
    norms = [np.linalg.norm(residual)]
    for position, column in enumerate(columns[1:], 1):
        Q, R = scipy.linalg.qr_insert(Q, R, column, position, "col", check_finite=False)
        residual -= Q[:, -1] * (Q[:, -1] @ residual)
        norms.append(np.linalg.norm(residual))
    return norms


def growth_rows() -> Iterator[Row]:
    columns, y = inputs.hidden_columns(10_000, 300)
    contenders = {
        "fastelm": partial(workloads.grow, *inputs.regression(10_000, 20), 300),
        "`qr_insert`": partial(qr_insert_path, columns, y),
        "one `lstsq`": partial(np.linalg.lstsq, columns.T, y),
    }
    times, results = race(contenders, 2)
    require_close("path", results["fastelm"].report.history, results["`qr_insert`"], 1e-10)
    for peer in ("`qr_insert`", "one `lstsq`"):
        yield faster("grow 300 nodes on 10,000 rows", times, peer)


def ours(
    X: np.ndarray,
    y: np.ndarray,
    layer: fastelm.HiddenLayer,
    size: int,
    generations: int,
) -> float:
    solver = fastelm.Genetic(size, generations)
    settings = {"task": "regression", "rng": 0}
    return fastelm.fit(X, y, hidden=layer, solver=solver, **settings).report.objective


def worst_over_optimum(work: str, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Row:
    ratios = []
    for seed in range(12):
        found = fastelm.fit(
            X, y, solver="genetic", n_hidden=n_hidden, hidden="uniform", task="regression", rng=seed
        )
        exact = fastelm.fit(
            X, y, solver=fastelm.Quantile(ridge=0), hidden=found.hidden, task="regression"
        )
        errors = [np.abs(y - model.predict(X)).sum() for model in (found, exact)]
        ratios.append((errors[0] / errors[1], *errors))
    ratio, error, optimum = max(ratios)
    figures = (f"{error:.6g}", "exact optimum", f"{optimum:.6g}", f"{ratio:.5f}×")
    return (f"error on {work}, worst of 12 seeds", *figures)


def rows(data: Path) -> Iterator[Row]:
    yield from growth_rows()
    X, y = load_iris(return_X_y=True)
    example = (X[:, :3], y + 1.0, inputs.uniform_layer(3, 4), 50, 1000)
    large = (*inputs.heavy_tailed(10_000, 32), 200, 100)
    for work, problem in (("GA, Example 3", example), ("GA, 10,000 rows, 32 nodes", large)):
        peers = {"fastelm": partial(ours, *problem), "NumPy": partial(numpy_ga, *problem)}
        times, errors = race(peers, 2)
        require_close(work, errors["fastelm"], errors["NumPy"], 0.01)
        yield faster(work, times, "NumPy")
    yield worst_over_optimum("Example 3", *example[:2], 4)
    yield worst_over_optimum("concrete, 32 nodes", *read(data, "concrete"), 32)
