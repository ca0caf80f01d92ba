"""Hold BLAS at one thread, since its idle workers would spin against ours."""

import functools
import os
import threading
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


class _SerialBlas:
    """Holds BLAS at one thread while any caller is inside, then restores the user's setting."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders: list[int] = []
        self._saved: list[tuple[Any, int]] = []

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._saved = [(library, library.num_threads) for library in _blas_libraries()]
            is_nested = threading.get_ident() in self._holders
            self._holders.append(threading.get_ident())
            for library, _ in () if is_nested else self._saved:
                _set_threads(library, 1)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._holders.remove(threading.get_ident())
            self._restore_if_free()

    def _restore_if_free(self) -> None:
        if not self._holders:
            for library, count in self._saved:
                _set_threads(library, count)
            self._saved = []

    def forget_other_threads(self) -> None:
        self._lock = threading.Lock()
        self._holders = [ident for ident in self._holders if ident == threading.get_ident()]
        self._restore_if_free()


serial_blas = _SerialBlas()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=serial_blas.forget_other_threads)
