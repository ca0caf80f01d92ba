"""The work that the asv suite, the regression gates and the peer comparison share.

A function marked `@prepared` builds its inputs and returns the call to be timed.
"""

import functools
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

import fastelm

from . import inputs

RIDGE = 1e-3
Call = Callable[[], Any]


def prepared(make: Callable[..., Call]) -> Callable[..., Call]:
    """Make the call once beforehand, so that no timing includes compilation."""

    @functools.wraps(make)
    def prepare(*arguments: Any, **settings: Any) -> Call:
        call = make(*arguments, **settings)
        call()
        return call

    return prepare


def add_one_at_a_time(columns: np.ndarray, y: np.ndarray) -> list[float]:
    qr = fastelm.IncrementalQR(y)
    return [qr.add(column)[0] for column in columns]


def grow(
    X: np.ndarray, y: np.ndarray, n_hidden: int, n_threads: int | None = None
) -> fastelm.Model:
    solver = fastelm.Incremental(ridge=0, early_stopping=False)
    layer = inputs.uniform_layer(X.shape[1], n_hidden)
    return fastelm.fit(X, y, hidden=layer, solver=solver, intercept=False, n_threads=n_threads)


def stream(
    X: np.ndarray, y: np.ndarray, layer: fastelm.HiddenLayer, batch_rows: int
) -> fastelm.Model:
    learner = fastelm.Stream(hidden=layer, ridge=RIDGE)
    for start in range(0, len(X), batch_rows):
        learner.update(X[start : start + batch_rows], y[start : start + batch_rows])
    return learner.model()


@prepared
def sigmoid(size: int, dtype: str = "float64", n_threads: int = 1) -> Call:
    x = inputs.sigmoid_input(size, dtype)
    return functools.partial(fastelm.sigmoid, x, np.empty_like(x), n_threads=n_threads)


@prepared
def predict(
    n_samples: int,
    n_features: int = 20,
    dtype: str = "float64",
    n_threads: int = 1,
    activation: str = "sigmoid",
) -> Call:
    """With 100 nodes. With few features, nearly all of it is the activation."""
    X, y = inputs.regression(max(n_samples, 1000), n_features)
    layer = inputs.uniform_layer(n_features, 100, activation)
    model = fastelm.fit(X[:1000], y[:1000], hidden=layer, dtype=dtype)
    return functools.partial(model.predict, X[:n_samples], n_threads=n_threads)


@prepared
def fit(
    shape: tuple[int, int, int],
    ridge: float | str = RIDGE,
    dtype: str = "float64",
    n_threads: int = 1,
    **precision: str,
) -> Call:
    """`shape` is the rows, the features and the nodes."""
    X, y = inputs.regression(*shape[:2])
    settings = {
        "hidden": inputs.uniform_layer(*shape[1:]),
        "solver": fastelm.LeastSquares(ridge, **precision),
    }
    return functools.partial(fastelm.fit, X, y, dtype=dtype, n_threads=n_threads, **settings)


@prepared
def classify(n_classes: int) -> Call:
    """On 20,000 rows, with 300 given nodes."""
    settings = {"hidden": inputs.uniform_layer(20, 300), "task": "classification"}
    return functools.partial(fastelm.fit, *inputs.clusters(20_000, n_classes), **settings)


@prepared
def default_fit(solver: str, task: str, n_samples: int) -> Call:
    X, y = inputs.for_task(task, n_samples)
    return functools.partial(fastelm.fit, X, y, solver=solver, rng=0)


@prepared
def qr_update(n_samples: int, n_threads: int = 1) -> Call:
    """Each call adds one column to a factorisation that starts with 300 and has room to spare."""
    rng = np.random.default_rng(5)
    qr = fastelm.IncrementalQR(rng.random(n_samples), n_threads=n_threads)
    qr.add(rng.random((n_samples, 300)))
    return lambda: qr.add(rng.random(n_samples))


@prepared
def growth(n_samples: int, n_threads: int = 1) -> Call:
    return functools.partial(grow, *inputs.regression(n_samples, 20), 400, n_threads)


@prepared
def genetic(size: tuple[int, int, int, int], n_threads: int = 1) -> Call:
    """`size` is the rows, the nodes, the population and the generations."""
    X, y, layer = inputs.heavy_tailed(*size[:2])
    settings = {"hidden": layer, "solver": fastelm.Genetic(*size[2:]), "n_threads": n_threads}
    return functools.partial(fastelm.fit, X, y, rng=0, **settings)


@prepared
def quantile(n_samples: int, n_hidden: int = 50, n_threads: int = 1) -> Call:
    X, y, layer = inputs.heavy_tailed(n_samples, n_hidden)
    settings = {"hidden": layer, "solver": fastelm.Quantile(ridge=0), "n_threads": n_threads}
    return functools.partial(fastelm.fit, X, y, **settings)


@prepared
def back_allocation(n_samples: int, method: str = "alternation", n_threads: int = 1) -> Call:
    X, y = inputs.ordered_classes(n_samples)
    solver = fastelm.BackAllocation(range(3), margin=0.1, method=method, max_rounds=10, prune=False)
    return functools.partial(fastelm.fit, X, y, solver=solver, n_hidden=10, n_threads=n_threads)


@prepared
def refine(n_samples: int, method: str = "levenberg_marquardt", n_threads: int = 1) -> Call:
    X, y = inputs.regression(n_samples, 8)
    settings = {"solver": fastelm.Refine(method=method, max_rounds=20), "n_threads": n_threads}
    return functools.partial(fastelm.fit, X, y, n_hidden=10, rng=0, **settings)


@prepared
def streaming(n_batches: int, batch_rows: int) -> Call:
    X, y = inputs.regression(n_batches * batch_rows, 20)
    return functools.partial(stream, X, y, inputs.uniform_layer(20, 200), batch_rows)


@prepared
def raw_table(n_samples: int) -> Call:
    return functools.partial(fastelm.fit, *inputs.raw_table(n_samples), rng=0)


@prepared
def glm(family: str, ridge: float | str, n_samples: int = 20_000, n_threads: int = 1) -> Call:
    """With 200 given nodes."""
    settings = {"hidden": inputs.uniform_layer(20, 200), "solver": fastelm.GLM(family, ridge)}
    X, y = inputs.for_family(family, n_samples)
    return functools.partial(fastelm.fit, X, y, n_threads=n_threads, **settings)


@prepared
def question(name: str, n_samples: int = 10_000) -> Call:
    """What is asked of a fitted model of 20 features and 200 nodes, on one thread."""
    X, y = inputs.regression(n_samples, 20)
    model = fastelm.fit(X, y, hidden=inputs.uniform_layer(20, 200))
    if name == "importance":
        return functools.partial(fastelm.diagnostics.importance, model, X, y, rng=0, n_threads=1)
    return functools.partial(getattr(model, name), X, n_threads=1)


@prepared
def default_of(table: str, size: int, n_threads: int | None = None) -> Call:
    """`table` names a function of `inputs`."""
    X, y = getattr(inputs, table)(size)
    return functools.partial(fastelm.fit, X, y, rng=0, n_threads=n_threads)


@prepared
def raw_question(name: str, n_samples: int) -> Call:
    """What is asked of a default model of a raw table, on one thread."""
    X, y = inputs.raw_table(5000)
    return functools.partial(getattr(fastelm.fit(X, y, rng=0), name), X[:n_samples], n_threads=1)


@prepared
def grid_kernel(name: str, floor: bool = False) -> Call:
    """One grid of 12 cuts on 20,000 rows. Its `floor` copies as many bytes as it must read."""
    from fastelm._grids.shards import Grid, Shard, next_sums
    from fastelm._kernels import cuts, lanes
    from fastelm._kernels.arrays import read_only

    rng, n_rows, depth = np.random.default_rng(11), 20_000, 12
    if floor:
        a_row = depth * (cuts.CANDIDATES + 6) if name == "choose_cuts" else 2 * depth + 36
        return np.ones(n_rows * a_row, np.uint8).copy
    bins = read_only(rng.integers(256, size=(30, n_rows), dtype=np.uint8))
    weights, chosen = np.ones((n_rows, 4), np.float32), rng.integers([30, 255], size=(depth, 2))
    Y = (bins[3] > 99).astype(np.float32)[:, None]
    if name == "add_and_sum":
        # The gates also run this on the last release, whose shards and losses differ.
        is_released = len(Shard._fields) == 5
        parts = bins, Y, weights, *[Y] * is_released, np.zeros((n_rows, 1, 4), np.float32)
        loss = (
            (lanes.BINOMIAL, 0.0)
            if is_released
            else import_module("fastelm._readout.losses").Binomial()
        )
        last = Grid(chosen, np.zeros((2**depth, 1, 4), np.float32))
        return functools.partial(next_sums, loss, last, chosen, [Shard(*parts)])
    cuts.pack_terms(Y[:, 0] - Y.mean(), weights[:, 0].copy(), words := np.empty(n_rows, np.int32))
    draws = rng.random((depth, cuts.CANDIDATES, 4))
    settings = np.full(30, 255), np.arange(1.0, 31), draws, np.float32(5), chosen
    return functools.partial(cuts.choose_cuts, bins, 0, words, *settings)


@prepared
def additive_fit(n_samples: int) -> Call:
    return functools.partial(
        fastelm.fit, *inputs.raw_table(n_samples), interactions=False, rng=0, n_threads=1
    )
