"""A whole ridge path from one symmetric tridiagonal matrix T, by way of T + λI = LDLᵀ."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel

BLOCK = 64  # columns swept together, which then stay in cache for every ridge


@kernel
def solve_path(
    diagonal: Array, off_diagonal: Array, C: Array, ridges: Array, factors: Array, out: Array
) -> None:
    """Fill out[:, output, ridge] with (T + λI)⁻¹·C, and `factors` with L's entries above 1/D.

    `off_diagonal` starts with a 0, and `factors` is (2, size, n_ridges).
    """
    size = len(diagonal)
    for row in range(size):
        above = max(row - 1, 0)
        for index in range(len(ridges)):
            factor = off_diagonal[row] * factors[1, above, index]
            factors[0, row, index] = factor
            factors[1, row, index] = 1 / (
                diagonal[row] + ridges[index] - factor * off_diagonal[row]
            )
        for output in range(C.shape[1]):
            for index in range(len(ridges)):
                out[row, output, index] = (
                    C[row, output] - factors[0, row, index] * out[above, output, index]
                )
    for row in range(size - 1, -1, -1):
        below = (row + 1) % size  # the last row meets the 0
        for output in range(C.shape[1]):
            for index in range(len(ridges)):
                out[row, output, index] = (
                    out[row, output, index] * factors[1, row, index]
                    - factors[0, below, index] * out[below, output, index]
                )


@kernel
def quadratic_path(factors: Array, P: Array, out: Array, carry: Array, sums: Array) -> None:
    """Add pᵀ(T + λI)⁻¹p to out[ridge, column], for each column p of P. Two BLOCKs are room."""
    for start in range(0, P.shape[1], BLOCK):
        width = BLOCK if start + BLOCK < P.shape[1] else P.shape[1] - start
        for index in range(factors.shape[2]):
            for column in range(width):
                carry[column] = sums[column] = 0.0
            for row in range(len(P)):
                factor, gain = factors[0, row, index], factors[1, row, index]
                for column in range(width):
                    value = P[row, np.uint64(start + column)] - factor * carry[column]
                    carry[column] = value
                    sums[column] += gain * value * value
            for column in range(width):
                out[index, start + column] += sums[column]
