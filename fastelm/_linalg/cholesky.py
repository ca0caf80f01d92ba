"""Cholesky's method in place, on several threads, and in steps that Ctrl-C can come between."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs, spotrf, spotrs

from fastelm._kernels.arrays import Array
from fastelm._linalg import lapack
from fastelm._runtime.balance import on_demand
from fastelm._runtime.threads import by_parts, useful_threads

_UNBLOCKED_SIZE = 500
_SMALL_SIZE = 100  # up to here SciPy's wrappers are quicker, though they hold the GIL
_POTRF, _POTRS = {4: spotrf, 8: dpotrf}, {4: spotrs, 8: dpotrs}


def factor_in_place(upper: Array, shift: float, n_threads: int) -> bool:
    """Overwrite the upper triangle of A with U, where UᵀU = A + shift·I; False if that fails."""
    size = len(upper)
    np.einsum("ii->i", upper)[:] += shift
    if size <= _SMALL_SIZE and upper.flags.c_contiguous:
        return not _POTRF[upper.itemsize](upper.T, lower=1, clean=0, overwrite_a=1)[1]
    step = (
        size
        if size <= _UNBLOCKED_SIZE * (4 if n_threads == 1 else 1)
        else 128
        if size < 2500
        else 384
    )
    for start in range(0, size, step):
        block, rest = slice(start, start + step), slice(start + step, None)
        if not lapack.factor_upper(upper[block, block]):
            return False
        if start + step < size:
            _eliminate(upper[block, block], upper[block, rest], upper[rest, rest], n_threads)
    return True


def _eliminate(pivot: Array, panel: Array, rest: Array, n_threads: int) -> None:
    step, size = panel.shape
    by_parts(lambda part: lapack.solve_transposed(pivot, panel[:, part]), size, step**2, n_threads)

    def update(start: int) -> None:
        rows, later = slice(start, start + step), slice(start + step, None)
        lapack.add_gram_of_columns(panel[:, rows], rest[rows, rows], -1.0)
        lapack.subtract_transposed_product(panel[:, rows], panel[:, later], rest[rows, later])

    on_demand(update, range(0, size, step), useful_threads(n_threads, step * size**2))


def solve_factored(upper: Array, sides: Array, n_threads: int) -> Array:
    """Return (UᵀU)⁻¹ @ sides."""
    if len(upper) <= _SMALL_SIZE and sides.size:
        return np.ascontiguousarray(_POTRS[upper.itemsize](upper.T, sides, lower=1)[0])
    solved = np.array(sides, upper.dtype, order="C")

    def solve(part: slice) -> None:
        lapack.solve_transposed(upper, solved[:, part])
        lapack.solve_upper(upper, solved[:, part])

    by_parts(solve, solved.shape[1], 2 * upper.size, n_threads)
    return solved
