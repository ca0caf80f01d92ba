"""Choose the ridge by generalised cross-validation (GCV)."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastelm._kernels.ridge_path import resolvent_path
from fastelm._operator.summary import RowSummary
from fastelm._runtime.arrays import Array
from fastelm._runtime.records import cached

_RIDGES_PER_DECADE = 4
_CLASS_NOISE = 0.01  # separable classes look noise-free, and would get wild weights
_SLACK = 2e-3  # a larger ridge is safer on unusual rows, and is worth this much of the criterion
_MOST_PATH_NODES = 1000
_LAPACK_BLOCK = 64  # NBMAX in dormqr


class Request(NamedTuple):
    """What to solve for. A ridge of None is chosen."""

    n_hidden: int
    n_features: int
    classes: bool
    ridge: float | None
    intercept: bool
    dtype: np.dtype[Any]
    evidence: float  # the rows that count for GCV: fewer than there are, if weights are uneven

    def path(
        self, summary: RowSummary, ridges: Array, squares: Array, parameters: Array
    ) -> "RidgePath":
        # GCV assumes that all rows have the same leverage. On wide data they nearly do; otherwise
        # it often picks far too little ridge, unless a parameter counts for 1.4.
        n_rows = self.evidence
        caution = 1 + 0.4 * max(0.0, 1 - 2 * self.n_features / n_rows)
        mean_squares = np.maximum(squares, 0) / summary.weight + self.classes * _CLASS_NOISE
        return RidgePath(ridges, mean_squares, (parameters + self.intercept) / n_rows, caution)


@dataclass(frozen=True)
class RidgePath:
    """Candidate ridges, ascending, with the mean squared training error and the share of the rows'
    degrees of freedom that the fit uses at each."""

    ridges: Array
    mean_squares: Array
    used: Array
    caution: float = 1.0  # what a parameter counts for in the criterion

    def above(self, least: float) -> "RidgePath":
        kept = self.ridges >= least
        return RidgePath(self.ridges[kept], self.mean_squares[kept], self.used[kept], self.caution)

    def errors(self, caution: float = 1.0) -> Array:
        """GCV's estimate of the held-out mean squared error."""
        free = np.maximum(
            1 - caution * self.used, 1e-4
        )  # any closer to interpolation, it is all rounding
        return np.where(free > 1e-4, self.mean_squares / free**2, np.inf)

    @cached
    def criterion(self) -> Array:
        return self.errors(self.caution)

    @property
    def best(self) -> int:
        return int(np.flatnonzero(self.criterion <= (1 + _SLACK) * self.criterion.min())[-1])


def ridge_grid(low: float, high: float) -> Array:
    # Whole steps on a fixed lattice: rounding in the limits cannot move the candidates.
    first, last = (math.ceil(_RIDGES_PER_DECADE * math.log10(end)) for end in (low, high))
    return np.asarray(10.0 ** (np.arange(first, max(first, last) + 1) / _RIDGES_PER_DECADE))


def gram_path(
    summary: RowSummary, gram: Array, cross: Array, total: float, ridges: Array, request: Request
) -> RidgePath:
    """Score every ridge from one reduction G = Q·T·Qᵀ, a third of the cost of eigenvectors."""
    size, step = len(gram), 1
    if summary.n_rows >= 3 * size:
        # The reduction is slow for many nodes. With rows to spare, every k-th node at a k-th of
        # the ridge is nearly the same model.
        step = math.ceil(size / _MOST_PATH_NODES)
        gram, cross = gram[::step, ::step] * step, cross[::step] * math.sqrt(step)
        size = len(gram)
    reflectors, diagonal, off_diagonal, tau, _ = lapack.dsytrd(gram.T, lower=1, lwork=32 * size)
    rotated = cross.copy()
    if size > 1:
        # LAPACK's optimum: a block of reflectors for each column, and their triangular factor.
        work_size = _LAPACK_BLOCK * (cross.shape[1] + _LAPACK_BLOCK + 1)
        rotated[1:] = lapack.dormqr("L", "T", reflectors[1:, :-1], tau, cross[1:], work_size)[0]
    sums = np.zeros((len(ridges), 3))
    resolvent_path(diagonal, off_diagonal, rotated, ridges, np.zeros((2, cross.shape[1])), sums)
    trace, explained, weight_squares = sums.T
    squares = total - explained - ridges * weight_squares
    return request.path(summary, ridges, squares, size - ridges * trace)
