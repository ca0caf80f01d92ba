"""`precision="fast"`: its kernel against dsyrk, and whole fits against every other way."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, Threaded, faster, race, require_close, within
from asv_bench.compare.least_squares import fit_hpelm, fit_tiled
from asv_bench.compare.peak import PRODUCTS_A_STEP, multiply_in_registers
from asv_bench.suite.inputs import regression, uniform_layer
from asv_bench.suite.workloads import RIDGE
from fastelm._kernels.integer_gram import PANEL, add_products
from fastelm._kernels.rounding import TILE_ROWS
from fastelm._linalg.lapack import add_gram
from fastelm._operator.rounded import aligned_zeros

COLUMNS = harness.COLUMNS
KERNEL_ROWS = 2048


def fit(
    X: np.ndarray,
    y: np.ndarray,
    layer: fastelm.HiddenLayer,
    precision: str,
    n_threads: int,
    **settings: Any,
) -> fastelm.Model:
    solver = fastelm.LeastSquares(RIDGE, precision=precision)
    return fastelm.fit(
        X, y, hidden=layer, solver=solver, intercept=False, n_threads=n_threads, **settings
    )


def kernel_rows(size: int) -> Iterator[Row]:
    """All on one thread, on values that are already there."""
    rng, padding = np.random.default_rng(0), -size % PANEL
    tile, gram = rng.random((size, KERNEL_ROWS)), np.zeros((size, size))
    packed = aligned_zeros((2, (size + padding) // PANEL, TILE_ROWS // 2, PANEL), np.int32)
    packed.view(np.int16)[:] = rng.integers(-2000, 2000, packed.view(np.int16).shape)
    units, sums = np.ones((2, size + padding)), aligned_zeros((size + padding,) * 2, np.float64)

    def ours() -> None:
        for _ in range(KERNEL_ROWS // (2 * TILE_ROWS)):
            add_products(packed, units, sums, padding, 0, packed.shape[1])

    n_products = KERNEL_ROWS * size * (size + 1) // 2
    with threadpool_limits(1):
        contenders = {
            "fastelm": ours,
            "the core's peak": partial(multiply_in_registers, n_products // PRODUCTS_A_STEP),
            "`dsyrk`": partial(add_gram, tile, gram),
        }
        times, _ = race(contenders, 15, own=contenders, paired=True)
    work = f"the kernel, {KERNEL_ROWS:,} rows by {size:,} nodes"
    yield faster(work, times, "`dsyrk`")
    yield within(work, times, "the core's peak")


def fit_rows(shape: tuple[int, int, int], rounds: int, with_peers: bool) -> Iterator[Row]:
    X, y = regression(*shape[:2])
    problem = X, y, uniform_layer(*shape[1:])
    contenders = {
        "fastelm": Threaded(partial(fit, *problem, "fast")),
        "own exact": Threaded(partial(fit, *problem, "exact")),
    }
    if with_peers:
        contenders |= {
            "own float32": Threaded(partial(fit, *problem, "exact", dtype="float32")),
            "hpelm": partial(fit_hpelm, *problem),
            "hpelm's float32": partial(fit_hpelm, *problem, precision="single"),
            "tiled NumPy in a pool": Threaded(partial(fit_tiled, *problem)),
        }
    times, results = race(contenders, rounds)
    work = "fit {:,} × {}, {:,} nodes".format(*shape)
    require_close(
        work, *(results[name].predict(X[:1000]) for name in ("fastelm", "own exact")), 2e-3
    )
    yield from (faster(work, times, peer) for peer in list(contenders)[1:])


def rows(data: Path | None) -> Iterator[Row]:
    yield from kernel_rows(500)
    yield from kernel_rows(2000)
    yield from fit_rows((100_000, 20, 100), 15, True)
    yield from fit_rows((100_000, 20, 500), 9, True)
    yield from fit_rows((50_000, 100, 2000), 5, False)
