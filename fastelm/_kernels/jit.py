"""The one place that spells the JIT options."""

import gc
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from fastelm._kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


KERNELS: dict[str, Any] = {}  # by the names that the cache has for them
# No kernel is passed as a value, so none needs a C wrapper, which is slow to compile.
# Code that allocates nothing needs no reference counts, which are slow to compile and to run.
_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _uncollected(compile_for: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Compiling makes millions of objects, and collecting among them takes a tenth of its time."""

    def compile_uncollected(signature: Any) -> Any:
        with global_compiler_lock:
            was_enabled = gc.isenabled()
            gc.disable()
            try:
                return compile_for(signature)
            finally:
                if was_enabled:
                    gc.enable()

    return compile_uncollected


def _compile_lazily(function: Function, fastmath: set[str], parallel: bool = False) -> Function:
    options = _SHARED | {"nogil": True, "fastmath": fastmath, "parallel": parallel}
    options["_nrt"] = parallel or hasattr(function, "allocates")
    name = f"{function.__module__}.{function.__qualname__}"
    KERNELS[name] = compiled = numba.njit(**options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache, compiled.compile = KernelCache(name), _uncollected(compiled.compile)
    return cast(Function, compiled)


def allocates(function: Function) -> Function:
    """Mark a kernel that makes arrays. Without the mark, compiling it raises."""
    vars(function)["allocates"] = True
    return function


def kernel(function: Function) -> Function:
    """Compile a serial, GIL-free kernel that may fuse multiply-adds and keeps NaN and infinity."""
    return _compile_lazily(function, {"contract"})


def summing_kernel(function: Function) -> Function:
    """Like `kernel`, but sums may be reordered, which lets them vectorise."""
    return _compile_lazily(function, {"contract", "reassoc"})


def parallel_kernel(function: Function) -> Function:
    """Compile a driver whose `prange` loops run on Numba's pool; enter it by `numba_threads`."""
    return _compile_lazily(function, {"contract"}, parallel=True)


def inline(function: Function) -> Function:
    """Mark a helper that is compiled into the kernels that call it."""
    register = register_jitable(**_SHARED, fastmath={"contract"}, forceinline=True)
    return cast(Function, register(function))
