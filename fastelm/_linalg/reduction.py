"""A symmetric matrix A = Q·T·Qᵀ with T tridiagonal, which makes A + λI cheap for every λ.

That takes a third of the time of its eigenvectors.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dsytrd

from fastelm._kernels.arrays import Array
from fastelm._kernels.ridge_path import BLOCK, quadratic_path, solve_path
from fastelm._linalg.lapack import apply_reflectors


def _reflected(reflectors: Array, tau: Array, transposed: bool, matrix: Array) -> Array:
    matrix = np.array(matrix, np.float64, order="C")
    if len(tau):  # LAPACK may write to the reflectors for a moment, and threads share them
        apply_reflectors(reflectors.copy(), tau, matrix[1:], transposed=transposed)
    return matrix


class Reduction(NamedTuple):
    diagonal: Array
    off_diagonal: Array  # starts with a 0
    rotate: Callable[[Array], Array]  # M -> Qᵀ·M
    unrotate: Callable[[Array], Array]

    @classmethod
    def of(cls, upper: Array) -> "Reduction":
        stored, diagonal, off_diagonal, tau, _ = dsytrd(upper.T, lower=1, lwork=32 * len(upper))
        turn = partial(_reflected, stored.T[:-1, 1:], tau)
        return cls(
            diagonal, np.append(0.0, off_diagonal), partial(turn, True), partial(turn, False)
        )

    @classmethod
    def of_axes(cls, values: Array, axes: Array) -> "Reduction":
        """From eigenvalues, and an eigenvector in each row."""
        return cls(values, 0 * values, partial(np.matmul, axes), partial(np.matmul, axes.T))

    def solve(self, rotated: Array, ridges: Array) -> tuple[Array, Array]:
        """Return (T + λI)⁻¹ @ rotated, with the ridges on a last axis, and the factors."""
        factors = np.zeros((2, len(rotated), len(ridges)))
        solved = np.zeros((*rotated.shape, len(ridges)))
        solve_path(self.diagonal, self.off_diagonal, rotated, ridges, factors, solved)
        return solved, factors


def quadratic_forms(factors: Array, rotated: Array) -> Array:
    """Return pᵀ(T + λI)⁻¹p for each ridge (row) and each column p of `rotated`."""
    forms = np.zeros((factors.shape[2], rotated.shape[1]))
    quadratic_path(factors, rotated, forms, *np.empty((2, BLOCK)))
    return forms
