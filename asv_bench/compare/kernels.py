"""Hot kernels on one thread, beside the least time that their arithmetic or bytes can take."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from asv_bench.compare.harness import Row, duration, race
from asv_bench.suite import workloads
from asv_bench.suite.workloads import Call

COLUMNS = ("work", "time", "bound by", "share of that peak")
_SIDE = 512


def product(flops: float, dtype: str) -> tuple[str, Call, float]:
    """A matrix product by BLAS stands for the processor's peak."""
    square = np.ones((_SIDE, _SIDE), dtype)
    call = partial(np.matmul, square, square, out=np.empty_like(square))
    return f"{dtype} arithmetic", call, flops / (2 * _SIDE**3)


def reading(n_values: int, passes: int) -> tuple[str, Call, float]:
    return (
        "reading memory",
        partial(np.dot, np.ones((300, n_values // 300)), np.ones(n_values // 300)),
        passes,
    )


def copying(name: str) -> tuple[str, Call, float]:
    return "moving its bytes", workloads.grid_kernel(name, floor=True), 1


def rows(data: Path) -> Iterator[Row]:
    shape, x = (20_000, 20, 500), np.ones(10**7)
    flops, copy = 20_000 * 500 * (500 + 2 * 20), partial(np.copyto, np.empty_like(x), x)
    works = {
        "sigmoid": (workloads.sigmoid(len(x)), "moving its bytes", copy, 1),
        "exact fit, 500 nodes": (workloads.fit(shape), *product(flops, "float64")),
        "fast fit, in 16-bit integers": (
            workloads.fit(shape, precision="fast"),
            *product(flops, "float32"),
        ),
        "QR update, in three passes": (workloads.qr_update(20_000), *reading(20_000 * 330, 3)),
        "GA, 10,000 rows": (
            workloads.genetic((10_000, 32, 200, 100)),
            *product(2 * 10_000 * 33 * 200 * 100, "float32"),
        ),
        "choose a grid's cuts": (workloads.grid_kernel("choose_cuts"), *copying("choose_cuts")),
        "fit a grid": (workloads.grid_kernel("add_and_sum"), *copying("add_and_sum")),
    }
    for work, (call, bound, floor, count) in works.items():
        with threadpool_limits(1):
            times, _ = race({"fastelm": call, bound: floor}, 3, own=("fastelm", bound))
        yield (
            work,
            duration(times["fastelm"]),
            bound,
            f"{count * times[bound] / times['fastelm']:.0%}",
        )
