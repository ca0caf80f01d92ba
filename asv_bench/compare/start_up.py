"""Whole-process time, over that of importing Numba and SciPy; and the wait after Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import scipy.linalg
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, duration, race, within
from asv_bench.suite import inputs
from asv_bench.suite.timed import SOLVERS

COLUMNS = harness.COLUMNS
FLOOR = "import numba, scipy.linalg"
FIT = "import fastelm, numpy; fastelm.fit(**numpy.load('iris.npz'), solver={!r})"


def run(code: str, folder: str, *, cold: bool = False) -> None:
    """Bytecode is cached, as it is in an installed package; a cold run has no Numba cache."""
    with tempfile.TemporaryDirectory() as empty:
        caches = {"NUMBA_CACHE_DIR": empty if cold else folder, "PYTHONPYCACHEPREFIX": folder}
        environment = os.environ | caches | {"PYTHONDONTWRITEBYTECODE": ""}
        subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, check=True)


def seconds_to_stop(fit: Callable[[], object], after: float) -> float:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    due = time.perf_counter() + after
    timer.start()
    with suppress(KeyboardInterrupt):
        fit()
        timer.cancel()
        raise SystemExit("a fit ended before it could be interrupted")
    return time.perf_counter() - due


def interrupt_row() -> Row:
    X, y = inputs.regression(300_000, 6)
    waits = {}
    fastelm.warmup()
    for solver, n_hidden in (
        (fastelm.LeastSquares(0), 1500),
        (fastelm.Incremental(1, early_stopping=False), 1000),
        (fastelm.Quantile(ridge=1), 400),
        (fastelm.Genetic(generations=10**6), 20),
        (fastelm.BackAllocation(method="alternation", rtol=0, max_rounds=10**6), 20),
        (fastelm.Refine(decay=1e-3, rtol=0, max_rounds=10**6), 20),
        (fastelm.Prune(), 1500),
    ):
        fit = partial(fastelm.fit, X, y, solver=solver, n_hidden=n_hidden, progress=False)
        waits[type(solver).__name__] = max(seconds_to_stop(fit, after) for after in (1, 2, 3.5))
    slowest = max(waits, key=waits.get)
    work = f"Ctrl-C on 300,000 rows, the longest of {3 * len(waits)} waits (`{slowest}`)"
    return (work, duration(waits[slowest]), "", "", "")


def factorization_row() -> Row:
    """Ctrl-C cannot enter LAPACK, so the longest wait is one whole call."""
    matrix, started = np.random.default_rng(0).random((2000, 2000)), time.perf_counter()
    with threadpool_limits(1):
        scipy.linalg.svd(matrix)
    work = "Ctrl-C at the start of the SVD of 2,000 nodes"
    return (work, duration(time.perf_counter() - started), "", "", "")


def rows(data: Path | None) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        X, y = load_iris(return_X_y=True)
        np.savez(Path(folder, "iris.npz"), X=X, y=y)
        floor, default_fit = partial(run, FLOOR, folder), FIT.format("auto")
        for work, code, cold, rounds in (
            ("`import fastelm`", "import fastelm", False, 15),
            ("import and fit iris, warm cache", default_fit, False, 11),
            ("the same, empty cache", default_fit, True, 5),
            *((f"`{name}`, empty cache", FIT.format(name), True, 3) for name in SOLVERS),
        ):
            times, _ = race(
                {"fastelm": partial(run, code, folder, cold=cold), FLOOR: floor},
                rounds,
                warm_up=not cold,
                own=("fastelm", FLOOR),
                paired=True,
            )
            yield within(work, times, FLOOR)
    yield interrupt_row()
    yield factorization_row()
