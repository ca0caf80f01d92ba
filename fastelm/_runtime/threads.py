"""One pool of Python threads for GIL-free kernels and BLAS calls.

Python threads, unlike Numba's own pool, can be entered from many threads at once, survive a fork,
cost no compilation, and can call any BLAS or LAPACK routine.
"""

import functools
import math
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import TypeVar

import numba
import proclimits

from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.checks import check_integer

Item = TypeVar("Item")
Result = TypeVar("Result")

_MAX_THREADS = 1024


@functools.cache
def _default_threads() -> int:
    count = int(numba.config.NUMBA_NUM_THREADS)  # CPU affinity, or the variable that joblib sets
    if (limit := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        count = min(count, int(limit))
    if quota := proclimits.get_cpu_limit():
        count = min(count, math.ceil(quota))
    return max(count, 1)


def check_threads(n_threads: int | None) -> int | None:
    return None if n_threads is None else resolve_threads(n_threads)


def resolve_threads(n_threads: int | None) -> int:
    if n_threads is None:
        return _default_threads()
    return check_integer("n_threads", n_threads, 1, _MAX_THREADS)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(
        _MAX_THREADS, "fastelm", serial_blas.adopt_thread
    )  # started on demand


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def share_out(
    work: Callable[[Iterator[Item]], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Give each thread a run of `items`, and return the results of `work` on the runs, in order.

    The runs are fixed, so results repeat exactly. The calling thread takes the first. An exception
    or Ctrl-C ends every run at its next item.
    """
    n_runs = min(n_threads, len(items))
    if n_runs <= 1:
        return [work(iter(items))]
    failed = False

    def feed(run: int) -> Iterator[Item]:
        for item in items[len(items) * run // n_runs : len(items) * (run + 1) // n_runs]:
            if failed:
                raise _Abandoned
            yield item

    def attempt(run: int) -> list[Result]:
        nonlocal failed
        try:
            return [work(feed(run))]
        except _Abandoned:
            return []
        except BaseException:
            failed = True
            raise

    futures: list[Future[list[Result]]] = []
    try:
        with suppress(RuntimeError):  # no new threads, as after the main thread has ended
            for run in range(1, n_runs):
                futures.append(_pool().submit(attempt, run))
        results = attempt(0)
        for run in range(1, n_runs):
            results += futures[run - 1].result() if run <= len(futures) else attempt(run)
    except BaseException:
        failed = True
        wait(futures)
        raise
    return results


class _Abandoned(Exception):
    """Another run failed, and its exception is the one to report."""


def useful_threads(n_threads: int, operations: float) -> int:
    """Limit threads to those whose share of the floating-point work repays waking them."""
    return max(1, min(n_threads, int(operations / 1e7)))


def split_rows(n_rows: int, largest: int, n_threads: int) -> list[slice]:
    """Cut rows into near-equal tiles of about `largest` rows at most, as many for each thread."""
    n_tiles = n_threads * math.ceil(n_rows / (largest * n_threads))
    # An odd multiple of 16 keeps vector loops whole and columns out of each other's cache sets.
    size = 16 * (math.ceil(n_rows / (16 * n_tiles)) | 1)
    return [slice(start, min(start + size, n_rows)) for start in range(0, n_rows, size)]


def even_parts(length: int, n_parts: int) -> list[slice]:
    """Cut range(length) into at most `n_parts` near-equal parts, none of them empty."""
    n_parts = min(n_parts, length)
    return [
        slice(length * part // n_parts, length * (part + 1) // n_parts) for part in range(n_parts)
    ]


def by_parts(
    work: Callable[[slice], Result], length: int, operations_each: float, n_threads: int
) -> list[Result]:
    """Cut range(length) into one part for each useful thread, and return `work` of each."""
    n_parts = min(useful_threads(n_threads, operations_each * length), length)
    if n_parts == 1:
        return [work(slice(0, length))]
    return share_out(lambda parts: work(next(parts)), even_parts(length, n_parts), n_parts)
