"""The one place that spells the JIT options and the cache policy."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])


def _source_digest() -> str:
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


_SOURCE_DIGEST = _source_digest()
# No kernel is passed as a value, so none needs a C wrapper, which is slow to compile.
# Code that allocates nothing needs no reference counts, which are slow to compile and to run.
_SHARED: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}


def _compile_lazily(function: Function, fastmath: set[str], parallel: bool = False) -> Function:
    # Numba hashes only a function's own file. Its name is part of the cache file's name, so this
    # suffix also retires old machine code when a callee or an option changes.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    options = _SHARED | {"nogil": True, "fastmath": fastmath, "parallel": parallel}
    options["_nrt"] = parallel or hasattr(function, "allocates")
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # no writable cache directory
        return cast(Function, numba.njit(**options)(function))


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
