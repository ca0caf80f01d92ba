"""A least-squares fit that takes in columns one after another."""

from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.orthogonalize import deflate
from fastelm._linalg import lapack
from fastelm._linalg.basis import Basis, row_norms

BLOCK = 64  # columns taken in at once: wide enough for matrix products to run at full speed


def dependence_tolerance(dtype: np.dtype[Any]) -> float:
    """The reciprocal condition number at which a new column counts as dependent."""
    return max(1e-13, 8 * float(np.finfo(dtype).eps))


class Progress(NamedTuple):
    """The state of the fit once some column is in. Arrays have one entry for each output."""

    independent: bool
    norms: Array  # of the residual, the ridge's part included
    squares: Array  # the residual's sum of squares on the data alone
    left_out: Array  # the same for leave-one-out residuals


class GrowingFit:
    """Keeps the residual of Y, (n_rows, n_outputs), against a growing basis."""

    def __init__(self, Y: Array, basis: Basis) -> None:
        self.basis = basis
        self.residuals = np.array(Y.T, order="C")
        self.coefficients: list[Array] = []  # of Y on each basis vector
        self._leverage = np.zeros(len(Y))
        norms = row_norms(self.residuals)
        self.latest = Progress(False, norms, norms**2, norms**2)

    def add(self, columns: Array, penalties: Array) -> list[Progress]:
        """Add each row of `columns`, penalising its weight times its penalty, squared."""
        steps = []
        for start in range(0, len(columns), BLOCK):
            part = slice(start, start + BLOCK)
            independent = self.basis.extend(columns[part], penalties[part])
            if (growth := self.basis.length - self.residuals.shape[1]) > 0:
                self.residuals = np.pad(self.residuals, ((0, 0), (0, growth)))
            for kept in independent:
                self.latest = self._deflate() if kept else self.latest._replace(independent=False)
                steps.append(self.latest)
        return steps

    def _deflate(self) -> Progress:
        vector = self.basis.vectors[len(self.coefficients), : self.basis.length]
        sums = np.empty((4, len(self.residuals)))
        deflate(vector, self.residuals, self._leverage, sums)
        removed, left, squares, left_out = sums
        self.coefficients.append(removed)
        # The norm shrinks by the sine of the angle between the residual and the new vector. That
        # product has no cancellation, and the computed sine cannot exceed 1.
        before = left + removed * removed
        sines = np.sqrt(left / np.where(before > 0, before, 1))
        return Progress(True, self.latest.norms * sines, squares, left_out)

    def solve(self, independent: Array) -> Array:
        """Return the weights of the first len(independent) columns; dependent ones get 0."""
        rank = int(np.count_nonzero(independent))
        weights = np.zeros((len(independent), len(self.residuals)))
        if rank:
            solved = np.array(np.transpose(self.coefficients[:rank]), order="C")
            lapack.divide_by_lower(solved, self.basis.lower[:rank, :rank])
            weights[independent] = solved.T
        return weights

    def choose(self, candidates: Array, penalty: float, group: int) -> list[int]:
        """From each run of `group` candidates in turn, pick the one that cuts the residual most."""
        block = np.zeros((len(candidates), self.basis.length))
        block[:, : self.basis.n_rows] = candidates
        floor = 1e-24 * row_norms(block) ** 2
        _, gram = self.basis.project_out(block)
        gram.flat[:: len(gram) + 1] += penalty**2
        floor += 1e-12 * gram.diagonal()  # what the updates below can still resolve
        dots = block @ self.residuals.T
        chosen = []
        for start in range(0, len(gram), group):
            run = slice(start, start + group)
            squares = gram.diagonal()[run]
            gains = np.square(dots[run]).sum(axis=1) / np.where(
                squares > floor[run], squares, np.inf
            )
            chosen.append(best := start + int(gains.argmax()))
            if gains.max() > 0:  # take the pick out of the later candidates: a step of Cholesky
                shares = gram[best] / gram[best, best]
                dots -= np.outer(shares, dots[best])
                gram -= np.outer(shares, gram[best])
        return chosen
