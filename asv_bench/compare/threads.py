"""How fits of 100,000 × 20 scale with the threads."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

import fastelm
from asv_bench.compare.harness import THREAD_COUNTS, Row, duration, race
from asv_bench.suite import inputs, workloads

COLUMNS = (
    "work",
    *(f"{count} thread{'s' * (count > 1)}" for count in THREAD_COUNTS),
    "share on one thread",
)


def serial_share(fit: Callable[..., object]) -> float:
    """Of the time on two threads, that in which one is idle. Ours sleep, so CPU time shows it."""
    wall, cpu = time.perf_counter(), time.process_time()
    fit(n_threads=2)
    return 2 - (time.process_time() - cpu) / (time.perf_counter() - wall)


def rows(data: Path | None) -> Iterator[Row]:
    X, y = inputs.regression(100_000, 20)
    shape = (*X.shape, 500)
    for work, fit in {
        "default regression": partial(fastelm.fit, X, y, rng=0),
        "default, 3 classes": partial(fastelm.fit, X, np.digitize(y, [-0.5, 0.5]), rng=0),
        "500 given nodes": workloads.fit(shape),
        "the same, fast": workloads.fit(shape, precision="fast"),
    }.items():
        calls = {str(count): partial(fit, n_threads=count) for count in THREAD_COUNTS}
        times, _ = race(calls, 3, own=calls)
        share = np.median([serial_share(fit) for _ in range(9)])
        yield (work, *map(duration, times.values()), f"{share:.1%}")
