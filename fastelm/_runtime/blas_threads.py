"""Hold BLAS at one thread, since its idle workers would spin against ours."""

import functools
import os
import threading
from contextlib import suppress
from typing import Any

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS before the controller looks for libraries)
from threadpoolctl import ThreadpoolController


@functools.cache
def _blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


def _set_threads(library: Any, count: int) -> None:
    # threadpoolctl 3.8 ignores all but the first thread to set OpenBLAS's count. Here the last
    # fit to end restores it, from whichever thread, and no thread may keep that claim.
    release = getattr(library, "clear_controlling_thread", lambda force: None)
    release(force=True)
    library.set_num_threads(count)
    release(force=True)


@functools.cache
def _counts_by_thread(library: Any) -> bool:
    """Whether each calling thread has its own count, as in MKL and OpenMP builds.

    That depends on the build and on threadpoolctl's version, so it is tried out. The caller's count
    is above 1, and is about to be set to 1 anyway.
    """
    other = threading.Thread(target=_set_threads, args=(library, 1))
    with suppress(RuntimeError):  # no new threads at shutdown, when the answer no longer matters
        other.start()
        other.join()
    return bool(library.num_threads > 1)


class _SerialBlas:
    """Holds BLAS at one thread while a caller is inside, then restores the user's setting.

    A thread's own count is restored when it leaves, and the process's when the last thread does.
    """

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._depths: dict[int, int] = {}
        self._saved: dict[int | None, dict[Any, int]] = {}  # by thread; None is the process

    def __enter__(self) -> None:
        thread = threading.get_ident()
        with self.lock:
            for library in () if thread in self._depths else _blas_libraries():
                if (count := library.num_threads or 1) > 1:
                    owner = thread if _counts_by_thread(library) else None
                    self._saved.setdefault(owner, {})[library] = count
                    _set_threads(library, 1)
            self._depths[thread] = self._depths.get(thread, 0) + 1

    def __exit__(self, *exception: object) -> None:
        thread = threading.get_ident()
        with self.lock:
            self._depths[thread] -= 1
            if not self._depths[thread]:
                del self._depths[thread]
                self._restore(thread)
            if not self._depths:
                self._restore(None)

    def _restore(self, owner: int | None) -> None:
        for library, count in self._saved.pop(owner, {}).items():
            _set_threads(library, count)

    def adopt_thread(self) -> None:
        """Leave the calling thread's own counts at 1 for good: it is one of our workers."""
        with self, self.lock:
            self._saved.pop(threading.get_ident(), None)

    def forget_other_threads(self) -> None:
        kept = (threading.get_ident(), None)
        self._depths = {thread: n for thread, n in self._depths.items() if thread in kept}
        self._saved = {owner: counts for owner, counts in self._saved.items() if owner in kept}
        if not self._depths:
            self._restore(None)
        self.lock.release()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=serial_blas.lock.acquire,
        after_in_parent=serial_blas.lock.release,
        after_in_child=serial_blas.forget_other_threads,
    )
