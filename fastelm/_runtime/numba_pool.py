"""Safe entry to Numba's own thread pool, for kernels that synchronise too often for ours.

Its workqueue layer aborts the process if two threads enter at once, and GNU OpenMP kills a forked
child that enters. Callers get one thread in those cases, and must give the same result with it.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

import numba
from numba.core.compiler_lock import global_compiler_lock


def _pool_has_started() -> bool:
    try:
        numba.threading_layer()
    except ValueError:
        return False
    return True


def _after_fork() -> None:
    global _inherited, _in_use
    _inherited, _in_use = _pool_has_started(), threading.Lock()


_in_use = threading.Lock()
# A worker process may have been forked before this module was imported.
_inherited = _pool_has_started() and import_module("multiprocessing").parent_process() is not None
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
    # A child forked while another thread loads a kernel would wait for that lock for ever.
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )


@contextmanager
def numba_threads(wanted: int) -> Iterator[int]:
    """Yield how many threads a `prange` kernel may use. With 1, it must not be entered at all."""
    count, lock = min(wanted, numba.config.NUMBA_NUM_THREADS), _in_use
    if count == 1 or _inherited or not lock.acquire(blocking=False):
        yield 1
        return
    try:
        before = numba.get_num_threads()  # this setting is the calling thread's own
        numba.set_num_threads(count)
        try:
            yield count
        finally:
            numba.set_num_threads(before)
    finally:
        lock.release()
