"""In-place BLAS and LAPACK calls that release the GIL, which SciPy's Python wrappers do not.

Fortran sees a C-ordered array as its transpose. The docstrings speak of the arrays as NumPy does.
"""

import ctypes
import functools
from collections.abc import Callable

import numpy as np
from scipy.linalg import cython_blas, cython_lapack
from scipy.linalg.lapack import dpotrf

from fastelm._kernels.arrays import Array

_QR_BLOCK = 32

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


@functools.cache
def _routine(name: str) -> Callable[..., None]:
    capsule = cython_blas.__pyx_capi__.get(name) or cython_lapack.__pyx_capi__[name]
    signature = _capsule_name(capsule)
    if b" int *" not in signature.replace(b"(", b" "):  # other integers would be misread, silently
        raise RuntimeError(
            "this SciPy was built with 64-bit BLAS and LAPACK integers (ILP64), which fastelm "
            "cannot call; install SciPy from PyPI or conda-forge, whose builds have 32-bit ones"
        )
    return ctypes.CFUNCTYPE(None)(_capsule_pointer(capsule, signature))


def _call(name: str, *arguments: bytes | int | float | Array) -> None:
    """Call a routine in the type of its first array. A matrix passes its leading dimension too."""
    is_single = next(a for a in arguments if isinstance(a, np.ndarray)).itemsize == 4
    real = ctypes.c_float if is_single else ctypes.c_double
    pointers: list[object] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            pointers.append(ctypes.c_void_p(argument.ctypes.data))
            if argument.ndim == 2:
                leading = max(argument.strides[0] // argument.itemsize, argument.shape[1], 1)
                pointers.append(ctypes.byref(ctypes.c_int(leading)))
        elif isinstance(argument, int):
            pointers.append(ctypes.byref(ctypes.c_int(argument)))
        elif isinstance(argument, float):
            pointers.append(ctypes.byref(real(argument)))
        else:
            pointers.append(argument)
    _routine(("s" if is_single else "d") + name)(*pointers)


def add_gram(tile: Array, gram: Array, keep: float = 1.0) -> None:
    """Set the upper triangle of `gram` to keep · gram + tile · tileᵀ."""
    _call("syrk", b"L", b"T", tile.shape[0], tile.shape[1], 1.0, tile, keep, gram)


def add_to_factor(tile: Array, lower: Array) -> None:
    """Update the lower triangle L so that L·Lᵀ grows by tile · tileᵀ, by QR. Destroys `tile`."""
    size, n_rows = tile.shape
    block = min(_QR_BLOCK, size)
    reflectors, work, info = np.empty((size, block)), np.empty(size * block), np.zeros(1, np.intc)
    _call("tpqrt", n_rows, size, 0, block, lower, tile, reflectors, work, info)


def subtract_product(left: Array, right: Array, out: Array) -> None:
    """Set out -= left @ right. Rows must be contiguous, here and below."""
    if left.size:
        _call("gemm", b"N", b"N", out.shape[1], len(out), len(right), -1.0, right, left, 1.0, out)


def solve_lower(lower: Array, matrix: Array) -> None:
    """Overwrite `matrix` with L⁻¹ @ matrix."""
    _call("trsm", b"R", b"U", b"N", b"N", matrix.shape[1], len(matrix), 1.0, lower, matrix)


def divide_by_lower(matrix: Array, lower: Array) -> None:
    """Overwrite `matrix` with matrix @ L⁻¹."""
    if len(matrix) == 1:
        _call("trsv", b"U", b"N", b"N", len(lower), lower, matrix[0], 1)
    else:
        _call("trsm", b"L", b"U", b"N", b"N", len(lower), len(matrix), 1.0, lower, matrix)


def solve_transposed(upper: Array, matrix: Array) -> None:
    """Overwrite `matrix` with U⁻ᵀ @ matrix."""
    _call("trsm", b"R", b"L", b"T", b"N", matrix.shape[1], len(matrix), 1.0, upper, matrix)


def shifted_factor(upper: Array, shift: float) -> Array | None:
    """Return the lower Cholesky factor of a matrix plus shift·I; None if it is not positive."""
    matrix = upper.copy()
    matrix.flat[:: len(matrix) + 1] += shift
    factor, failed = dpotrf(matrix.T, lower=1, overwrite_a=1)
    return None if failed else np.asarray(factor)


def add_gram_of_columns(matrix: Array, gram: Array, factor: float = 1.0) -> None:
    """Add factor · matrixᵀ · matrix to the upper triangle of `gram`."""
    _call("syrk", b"L", b"N", matrix.shape[1], len(matrix), factor, matrix, 1.0, gram)


def subtract_transposed_product(left: Array, right: Array, out: Array) -> None:
    """Set out -= leftᵀ @ right."""
    if out.size:
        _call("gemm", b"N", b"T", out.shape[1], len(out), len(right), -1.0, right, left, 1.0, out)


def solve_upper(upper: Array, matrix: Array) -> None:
    """Overwrite `matrix` with U⁻¹ @ matrix."""
    _call("trsm", b"R", b"L", b"N", b"N", matrix.shape[1], len(matrix), 1.0, upper, matrix)


def factor_upper(upper: Array) -> bool:
    """Overwrite an upper triangle with U, where it was UᵀU; return whether it was positive."""
    info = np.zeros(1, np.intc)
    _call("potrf", b"L", len(upper), upper, info)
    return not info[0]


def apply_reflectors(reflectors: Array, tau: Array, matrix: Array, *, transposed: bool) -> None:
    """Overwrite `matrix` with Q @ matrix, or Qᵀ @ matrix. Q has a reflector in each row given."""
    size, width = matrix.shape
    # LAPACK's optimum: a block of 64 reflectors for each column, and their triangular factor.
    work, info = np.empty(64 * (width + 65)), np.zeros(1, np.intc)
    order = b"N" if transposed else b"T"
    _call("ormqr", b"R", order, width, size, size, reflectors, tau, matrix, work, len(work), info)
