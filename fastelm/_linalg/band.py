"""Reduce a symmetric matrix to a band. Unlike a reduction to three diagonals, that is all matrix
products, so threads can share it."""

import numpy as np
from scipy.linalg.lapack import dgeqrt

from fastelm._linalg import lapack
from fastelm._runtime.arrays import Array
from fastelm._runtime.threads import by_parts

_WIDTH = 32


def reduce_to_band(upper: Array, sides: Array, n_threads: int) -> tuple[Array, Array]:
    """Return band[i, d] = B[i, i + d] and Qᵀ @ sides, where Q·B·Qᵀ has the given upper triangle."""
    size, sides = len(upper), sides.copy()
    padded = np.zeros((size, size + _WIDTH))
    matrix = padded[:, :size]

    def mirror(rows: slice) -> None:
        is_upper = np.arange(size) >= np.arange(rows.start, rows.stop)[:, None]
        matrix[rows] = np.where(is_upper, upper[rows], upper[:, rows].T)

    by_parts(mirror, size, 100 * size, n_threads)
    for start in range(_WIDTH, size - 1, _WIDTH):
        panel = matrix[start - _WIDTH : start, start:]
        count = min(panel.shape)
        reflected, triangle, _ = dgeqrt(count, panel.T)
        panel[:, :count] = reflected[:count].T  # only its part within the band is read again
        vectors = np.ascontiguousarray(reflected[:, :count])
        vectors[:count] = np.tril(vectors[:count], -1) + np.eye(count)
        scaled = vectors @ triangle
        sides[start:] -= vectors @ (scaled.T @ sides[start:])
        _reflect(matrix[start:, start:], vectors, scaled, n_threads)
    rows = np.arange(size)[:, None]
    return padded[rows, rows + np.arange(_WIDTH + 1)], sides


def _reflect(matrix: Array, vectors: Array, scaled: Array, n_threads: int) -> None:
    """Overwrite the matrix A with Qᵀ·A·Q, where Q = I - scaled @ vectorsᵀ."""
    images = np.empty(vectors.shape)
    split = (len(matrix), 4 * vectors.size, n_threads)
    by_parts(lambda part: np.matmul(matrix[part], scaled, out=images[part]), *split)
    images -= 0.5 * vectors @ (scaled.T @ images)
    left, right = np.hstack([vectors, images]), np.ascontiguousarray(np.hstack([images, vectors]).T)
    by_parts(lambda part: lapack.subtract_product(left[part], right, matrix[part]), *split)
