"""Choose the ridge by generalised cross-validation (GCV)."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from fastelm._kernels.ridge_path import resolvent_path
from fastelm._ridge import policy
from fastelm._runtime.arrays import Array, frozen
from fastelm._runtime.records import cached, unchecked
from fastelm._runtime.threads import by_parts

_RIDGES_PER_DECADE = 4
_CLASS_NOISE = 0.01  # separable classes look noise-free, and would get wild weights
_SLACK = 2e-3  # a larger ridge is safer on unusual rows, and is worth this much of the criterion
_MOST_PATH_NODES = 1000
_THIN_NODES, _ROWS_TO_THIN, _CLEAN = 450, 50, 0.03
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
    n_threads: int = 1
    rounded: bool = False  # whether the summary is of values rounded to integers

    def path(self, weight: float, ridges: Array, squares: Array, parameters: Array) -> "RidgePath":
        # GCV assumes that all rows have the same leverage. On wide data they nearly do; otherwise
        # it often picks far too little ridge, unless a parameter counts for 1.4.
        n_rows = self.evidence
        caution = 1 + 0.4 * max(0.0, 1 - 2 * self.n_features / n_rows)
        mean_squares = np.maximum(squares, 0) / weight + self.classes * _CLASS_NOISE
        return RidgePath(ridges, mean_squares, (parameters + self.intercept) / n_rows, caution)


@dataclass(frozen=True)
class RidgePath:
    """Candidate ridges, ascending, with the mean squared training error and the share of the rows'
    degrees of freedom that the fit uses at each."""

    ridges: Array
    mean_squares: Array
    used: Array
    caution: float = 1.0  # what a parameter counts for in the criterion
    is_thinned: bool = False  # whether it awaits `anchored`

    def above(self, least: float) -> "RidgePath":
        kept = slice(self.ridges.searchsorted(least), None)
        parts = {
            name: getattr(self, name)[kept]
            for name in ("ridges", "mean_squares", "used", "criterion")
        }
        return unchecked(RidgePath, caution=self.caution, is_thinned=self.is_thinned, **parts)

    def anchored(self, mean_square: float) -> "RidgePath":
        """Scale the errors of a thinned layer to the whole one's at the best ridge."""
        gain = max(mean_square, 1e-300) / self.mean_squares[self.best]
        return RidgePath(self.ridges, gain * self.mean_squares, self.used, self.caution)

    def errors(self, caution: float = 1.0) -> Array:
        """GCV's estimate of the held-out mean squared error."""
        # Any closer to interpolation, it is all rounding.
        free = np.maximum(1 - caution * self.used, 1e-4)
        return np.where(free > 1e-4, self.mean_squares / free**2, np.inf)

    def mean_squares_by(self, objectives: Array) -> Array:
        """Share the best ridge's estimated error among the outputs, as their objectives are."""
        free = max(1 - self.used[self.best], 1e-4)
        error = min(self.mean_squares[self.best] / free**2 if free > 1e-4 else math.inf, 1e300)
        return np.asarray(objectives / (objectives.sum() + 1e-300) * error)

    @cached
    def criterion(self) -> Array:
        return self.errors(self.caution)

    @cached
    def best(self) -> int:
        return int((self.criterion <= (1 + _SLACK) * self.criterion.min()).nonzero()[0][-1])


def ridge_grid(low: float, high: float) -> Array:
    # Whole steps on a fixed lattice: rounding in the limits cannot move the candidates.
    first, last = (math.ceil(_RIDGES_PER_DECADE * math.log10(end)) for end in (low, high))
    return _lattice(first, max(first, last))


@functools.lru_cache(maxsize=64)
def _lattice(first: int, last: int) -> Array:
    return frozen(10.0 ** (np.arange(first, last + 1) / _RIDGES_PER_DECADE))


def choose_ridge(
    request: Request, trace: float, score: Callable[[Array], RidgePath], rough: bool
) -> RidgePath | None:
    """Score the ridges that a Gram matrix resolves; None if a far smaller one would pay."""
    if request.rounded:
        return score(ridge_grid(policy.rounding_ridge(trace, request.n_hidden), 1e3 * trace))
    floor = policy.least_ridge(trace, request.n_hidden, request.dtype.itemsize)
    whole = score(ridge_grid(floor, 1e3 * trace))
    if request.dtype.itemsize != 8:
        return whole
    path = whole.above(10 * floor)
    return path if rough or not whole.criterion[0] < 0.9 * path.criterion.min() else None


def resolvents(upper: Array, sides: Array, ridges: Array, n_threads: int) -> Array:
    """For M = (A + λI)⁻¹ at each ridge, return the rows tr(M), tr(sidesᵀ·M·sides) and ‖M·sides‖².

    All come from one reduction A = Q·T·Qᵀ, a third of the cost of eigenvectors.
    """
    size, n_sides = sides.shape
    reflectors, diagonal, off_diagonal, tau, _ = lapack.dsytrd(upper.T, lower=1, lwork=32 * size)
    rotated = sides.copy()
    if size > 1:
        # LAPACK's optimum: a block of reflectors for each column, and their triangular factor.
        work_size = _LAPACK_BLOCK * (n_sides + _LAPACK_BLOCK + 1)
        rotated[1:] = lapack.dormqr("L", "T", reflectors[1:, :-1], tau, sides[1:], work_size)[0]
    sums = np.zeros((len(ridges), 3))

    def sweep(part: slice) -> None:
        resolvent_path(
            diagonal, off_diagonal, rotated, ridges[part], np.zeros((2, n_sides)), sums[part]
        )

    by_parts(sweep, len(ridges), 50 * sides.size, n_threads)
    return sums.T


def gram_path(
    request: Request, n_rows: int, weight: float, spread: Array, ridges: Array
) -> RidgePath:
    """Score every ridge, given the upper triangle of the Gram matrix of [H | Y].

    The reduction is slow for many nodes, and runs on one thread. With rows to spare, every k-th
    node at a k-th of the ridge is nearly the same model.
    """
    size, total = request.n_hidden, float(spread.diagonal()[request.n_hidden :].sum())

    def score(step: int) -> RidgePath:
        gram, cross = spread[:size:step, :size:step], spread[:size:step, size:]
        if step > 1:
            gram, cross = gram * step, cross * math.sqrt(step)
        trace, explained, weight_squares = resolvents(gram, cross, ridges, request.n_threads)
        squares = total - explained - ridges * weight_squares
        return request.path(weight, ridges, squares, len(gram) - ridges * trace)

    if size > _THIN_NODES and request.evidence >= _ROWS_TO_THIN * size:
        path = score(math.ceil(size / _THIN_NODES))
        if path.mean_squares.min() > _CLEAN * total / weight:  # else the last nodes may matter most
            return replace(path, is_thinned=True)
    return score(math.ceil(size / _MOST_PATH_NODES) if n_rows >= 3 * size else 1)
