"""Each workload against its floor: the bare BLAS calls or memory traffic that it cannot avoid.

A floor works on arrays that are already there, at its best thread count.
"""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numba
import numpy as np

from asv_bench.compare.harness import Row, duration, race
from asv_bench.suite import inputs, workloads
from asv_bench.suite.workloads import Call

COLUMNS = ("work", "fastelm", "floor", "its time", "distance")
THREADS = numba.config.NUMBA_NUM_THREADS
_random = np.random.default_rng(0).random


def product(rows: int, inner: int, columns: int, dtype: str = "float64") -> Call:
    left, right = _random((rows, inner), dtype), _random((inner, columns), dtype)
    return partial(np.matmul, left, right, out=np.empty((rows, columns), dtype))


def gram(rows: int, columns: int, dtype: str = "float64") -> Call:
    matrix = _random((rows, columns), dtype)
    return partial(np.matmul, matrix.T, matrix, out=np.empty((columns, columns), dtype))


def copy(size: int) -> Call:
    sources, targets = np.split(_random((2, THREADS, size // THREADS)), 2)
    pool = ThreadPoolExecutor(THREADS)
    return lambda: list(pool.map(np.copyto, targets[0], sources[0]))


def repeated(count: int, *calls: Call) -> Call:
    return lambda: [call() for call in calls * count]


def fit_floor(rows: int, features: int, nodes: int, dtype: str = "float64") -> Call:
    return repeated(1, product(rows, features, nodes, dtype), gram(rows, nodes, dtype))


def _cases() -> Iterator[tuple[str, Call, str, Call]]:
    threads = {"n_threads": THREADS}
    yield "sigmoid, 1e7 values", workloads.sigmoid(10**7, **threads), "a copy", copy(10**7)
    for shape in ((150, 4, 20), (100_000, 20, 100), (100_000, 20, 500)):
        work = "fit {:,} × {}, {} nodes".format(*shape)
        yield work, workloads.fit(shape, **threads), "X·W, HᵀH", fit_floor(*shape)
    single = workloads.fit(shape, dtype="float32", **threads)
    yield "the same in float32", single, "X·W, HᵀH", fit_floor(*shape, "float32")
    by_qr = repeated(1, product(*shape), repeated(2, gram(100_000, 500)))
    exact = workloads.fit(shape, 0, **threads)
    yield "the same with `ridge=0`", exact, "X·W, HᵀH twice (QR's operations)", by_qr
    floor = repeated(1, product(100_000, 20, 100), product(100_000, 100, 1))
    yield (
        "predict 100,000 rows, 100 nodes",
        workloads.predict(100_000, **threads),
        "X·W, H·β",
        floor,
    )
    stream = workloads.streaming(100, 1000)
    yield "stream 100 × 1,000 rows, 200 nodes", stream, "X·W, HᵀH", fit_floor(100_000, 20, 200)

    work, floor = "grow 400 nodes on 20,000 rows", repeated(4, gram(20_000, 400))
    yield work, workloads.growth(20_000, **threads), "HᵀH 4 times (Gram-Schmidt twice)", floor
    columns, y = inputs.hidden_columns(20_000, 400)
    singly, floor = partial(workloads.add_one_at_a_time, columns, y), product(1, 200, 20_000)
    yield "the same by 400 `add` calls", singly, "3 passes over Q a call", repeated(1200, floor)
    for rows, nodes, population, generations in ((150, 4, 50, 1000), (10_000, 32, 200, 100)):
        search = workloads.genetic((rows, nodes, population, generations), **threads)
        floor = repeated(generations, product(population, nodes + 1, rows, "float32"))
        yield f"GA, {rows:,} rows, {nodes} nodes", search, "one product a generation", floor
    for work, fit, shape in (
        ("quantile, 10,000 rows, 50 nodes", workloads.quantile(10_000, **threads), (10_000, 51)),
        (
            "α/V, 20,000 rows",
            workloads.back_allocation(20_000, "projection", THREADS),
            (20_000, 22),
        ),
        ("refine, 10,000 × 8, 10 nodes", workloads.refine(10_000, **threads), (10_000, 101)),
    ):
        floor = repeated(len(fit().report.history), gram(*shape))
        yield work, fit, "one Gram matrix a round", floor


def rows(data: Path | None) -> Iterator[Row]:
    for work, ours, name, floor in _cases():
        times, _ = race({"fastelm": ours, name: floor}, 7)
        ours, floor = times.values()
        yield (work, duration(ours), name, duration(floor), f"{ours / floor:.2f}×")
