"""Compile the slowest kernels of a default fit on other cores, while it compiles the rest.

Numba compiles one kernel at a time in a process, so the helpers are processes. They only fill the
cache: whatever becomes of them, the fit compiles what it does not find there.
"""

import atexit
import functools
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba import types

from fastelm._kernels import cache
from fastelm._kernels.cells import sum_grids
from fastelm._kernels.cuts import choose_grids
from fastelm._kernels.lanes import fit_grids
from fastelm._kernels.targets import LEVELS, own_target

_CALL = """
import importlib, sys
module, name, numbers, *sys.path[:] = sys.argv[1:]
getattr(importlib.import_module(module), name)(*map(int, numbers.split()))
"""


def process_for(function: Any, *numbers: int) -> dict[str, Any] | None:
    """Return the arguments for a process that calls it, and whose kernels this one will find."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")  # not an embedding app
    if not (is_python and cache.writable_folder()) or getattr(sys, "frozen", False):
        return None
    call = function.__module__, function.__name__, " ".join(map(str, numbers))
    target = LEVELS.get(own_target().level or "", own_target())
    # The genetic algorithm's threaded kernel needs two threads, however few this machine has.
    environment = target.environment() | {"NUMBA_NUM_THREADS": "2"}
    return {"args": [sys.executable, "-c", _CALL, *call, *map(str, sys.path)], "env": environment}


def _arrays(dtype: Any, *n_axes: int, fixed: bool = False) -> list[Any]:
    return [types.Array(dtype, count, "C", readonly=fixed) for count in n_axes]


@functools.cache
def slow_kernels() -> list[tuple[Any, tuple[Any, ...]]]:
    """Return them with their signatures, in the order in which a fit needs them."""
    single, double, whole = types.float32, types.float64, types.intp
    bins = types.Array(types.uint8, 2, "C", readonly=True)
    choosing = [bins, whole, *_arrays(single, 2, 1), double, *_arrays(whole, 1)]
    choosing += _arrays(double, 1, 4) + _arrays(types.int32, 1) + _arrays(whole, 3)
    fitting = [types.Tuple((whole, double, double)), bins, *_arrays(single, 2, 2, fixed=True)]
    fitting += _arrays(single, 3) + _arrays(whole, 3) + _arrays(double, 1)
    fitting += [types.UniTuple(double, 3), *_arrays(single, 3), *_arrays(types.uint16, 1)]
    fitting += _arrays(single, 1)
    fixed = (double, 2), (types.int32, 2), (double, 1), (types.int32, 2), (double, 2), (single, 3)
    summing = [types.Array(*own, "C", readonly=True) for own in fixed] + _arrays(double, 2)
    return [(choose_grids, (*choosing,)), (fit_grids, (*fitting,)), (sum_grids, (*summing,))]


def compile_those(*places: int) -> None:
    for kernel, signature in (slow_kernels()[place] for place in places):
        kernel.compile(signature)


def _missing() -> list[int]:
    return [
        place
        for place, (kernel, signature) in enumerate(slow_kernels())
        if not (kernel.overloads or kernel._cache.entry(signature))
    ]


@functools.cache
def compile_ahead(n_threads: int) -> None:
    if n_threads == 1 or numba.config.DISABLE_JIT or cache.HELPERS:
        return
    missing = _missing()
    given, own = missing[:n_threads], missing[n_threads:]  # a lone helper has enough with two
    for share in filter(None, (given[first :: n_threads - 1] for first in range(n_threads - 1))):
        if call := process_for(compile_those, *share):
            with suppress(OSError):
                quiet = subprocess.DEVNULL
                helper = subprocess.Popen(**call, stdin=quiet, stdout=quiet, stderr=quiet)
                cache.HELPERS.update({slow_kernels()[p][0]._cache.name: helper for p in share})
                atexit.register(_end, helper)
    compile_those(*own)


def _end(helper: subprocess.Popen[bytes]) -> None:
    helper.kill()
    helper.wait()
