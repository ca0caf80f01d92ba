"""Forward selection of columns, from their normal equations alone."""

from collections.abc import Iterator

import numpy as np

from fastelm._kernels.arrays import Array

_RESOLVED = 1e-12  # of a column's sum of squares: what the updates can still tell from rounding


def ranked_columns(upper: Array, size: int, ridge: float) -> Iterator[int]:
    """Yield the column that lowers the objective most, given those before: a pivoted Cholesky.

    `upper` has the upper triangle of the products of `size` columns and then the targets.
    """
    pulls, squares = upper[:size, size:].copy(), upper.diagonal()[:size] + ridge
    floors, factor, is_free = (
        _RESOLVED * np.abs(squares),
        np.empty((size, size)),
        np.ones(size, bool),
    )
    for count in range(size):
        gains = np.einsum("ij,ij->i", pulls, pulls) / np.where(squares > floors, squares, np.inf)
        best = int(np.where(is_free, gains, -1).argmax())
        yield best
        is_free[best], gain = False, squares[best] ** -0.5 if squares[best] > floors[best] else 0.0
        products = np.append(upper[:best, best], upper[best, best:size])
        factor[count] = row = gain * (products - factor[:count, best] @ factor[:count])
        pulls -= np.outer(row, gain * pulls[best])
        squares -= row * row
