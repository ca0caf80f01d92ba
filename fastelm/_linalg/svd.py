"""The SVD, and the size below which its values are rounding error."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from fastelm._kernels.arrays import Array

_EPS = float(np.finfo(np.float64).eps)
# Some LAPACK builds' divide and conquer returns a zero as 16 eps times the largest value.
_FALSE_ZERO = 17 * _EPS


def thin_svd(matrix: Array) -> tuple[Array, Array, Array]:
    try:
        U, s, Vt = scipy.linalg.svd(matrix, full_matrices=False, check_finite=False)
    except np.linalg.LinAlgError:  # divide and conquer can fail to converge; QR iteration is slower
        U, s, Vt = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    floor = noise_floor(s[0], len(U), Vt.shape[1], np.dtype(float)) if s.size else 0.0
    if ((floor < s) & (s < _FALSE_ZERO * s[:1])).any():
        values = scipy.linalg.svdvals(matrix, check_finite=False)  # by another method
        s = np.where(values < floor, np.minimum(s, values), s)
    return U, s, Vt


def noise_floor(norm: float, n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> float:
    """The singular value below which rounding decides, for a matrix of the given norm.

    The first term is the factorisation's error, the second the rounding of the entries.
    """
    factorization = _EPS * max(4.0, 0.5 * math.sqrt(n_rows + n_columns))
    entries = 2 * float(np.finfo(dtype).eps) / math.sqrt(min(n_rows, n_columns))
    return norm * max(factorization, entries)
