"""Find the rows that repeat others."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.hashes import find_repeats, hash_column


class Repeats(NamedTuple):
    hashes: Array
    firsts: Array  # each row's first equal, which may be itself
    n_earlier: Array

    @property
    def distinct(self) -> Array:
        return np.flatnonzero(self.n_earlier == 0)


@np.errstate(over="ignore")
def repeats_in(columns: Iterable[Array], n_rows: int, like: Repeats | None = None) -> Repeats:
    """Rows are equal if they are in all the columns, and in those that gave `like`."""
    hashes = np.zeros(n_rows, np.uint64) if like is None else like.hashes.copy()
    for column in columns:
        hash_column(read_only(np.ascontiguousarray(column, np.float64)), hashes)
    firsts, n_earlier = np.empty((2, n_rows), np.intp)
    find_repeats(hashes, np.zeros(2 << n_rows.bit_length(), np.int32), firsts, n_earlier)
    return Repeats(hashes, firsts, n_earlier)
