"""Tell equal rows by one number each."""

import numpy as np

from fastelm._kernels.arrays import Array

_ROWS_AT_ONCE = 2000


def row_hashes(columns: Array) -> Array:
    """`columns` is (n_columns, n_rows)."""
    total = np.zeros(columns.shape[1], np.uint64)
    odd = np.arange(1, 2 * len(columns), 2, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    odd = odd ^ (odd >> np.uint64(32)) | np.uint64(1)
    for start in range(0, len(total), _ROWS_AT_ONCE):
        words = (columns[:, start : start + _ROWS_AT_ONCE] + 0.0).view(np.uint64)  # no -0.0
        total[start : start + _ROWS_AT_ONCE] = odd @ (words ^ (words >> np.uint64(29)))
    return total
