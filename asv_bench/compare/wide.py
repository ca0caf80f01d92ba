"""Very many nodes. It takes some minutes, and 4 GB."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, faster, race, require_close, within
from asv_bench.suite.inputs import regression, uniform_layer
from asv_bench.suite.workloads import RIDGE

COLUMNS = harness.COLUMNS


def fit(
    shape: tuple[int, int, int], precision: str = "exact", ridge: float | str = RIDGE
) -> np.ndarray:
    X, y = regression(*shape[:2])
    solver = fastelm.LeastSquares(ridge, precision=precision)
    return fastelm.fit(X, y, hidden=uniform_layer(*shape[1:]), solver=solver).predict(X[:100])


def memory_row(*arguments: object) -> Row:
    peak = harness.peak_bytes(f"from asv_bench.compare.wide import fit; fit{arguments}")
    return ("its peak memory", f"{peak / 1e9:.2f} GB", "", "", "")


def rows(data: Path | None) -> Iterator[Row]:
    fit((5000, 20, 2000), "fast")  # compiles
    shape = (50_000, 20, 10_000)
    contenders = {"fastelm": partial(fit, shape, "fast"), "own exact": partial(fit, shape)}
    times, results = race(contenders, 1, own=contenders, warm_up=False)
    require_close("10,000 nodes", *results.values(), 5e-3)
    yield faster("fast fit 50,000 × 20, 10,000 nodes", times, "own exact")
    yield memory_row(shape, "fast")

    shape = (2000, 20, 30_000)
    X, layer, H = regression(*shape[:2])[0], uniform_layer(*shape[1:]), np.empty(shape[::2])
    floor = "the map and HHᵀ"
    contenders = {
        "fastelm": partial(fit, shape),
        "auto": partial(fit, shape, ridge="auto"),
        floor: lambda: fastelm.sigmoid(np.matmul(X, layer.weights, out=H), H) @ H.T,
    }
    times, _ = race(contenders, 3, own=("fastelm", "auto"))
    yield within("exact fit 2,000 × 20, 30,000 nodes", times, floor)
    yield memory_row(shape)
    yield within('the same with `ridge="auto"`', times, floor, "auto")
