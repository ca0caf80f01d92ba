"""Solve ridge regression from a row summary, choosing the ridge by generalised cross-validation."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg
from scipy.linalg import lapack

from fastelm._core.arrays import Array
from fastelm._core.dataset import Dataset
from fastelm._core.lapack import solve_transposed
from fastelm._core.mapping import Mapper
from fastelm._core.summary import RowSummary, summarize
from fastelm._core.threads import by_parts
from fastelm._kernels.ridge_path import resolvent_path

_EPS = float(np.finfo(np.float64).eps)
_RIDGES_PER_DECADE = 4
_CAUTION = 1.4  # plain GCV often picks far too little ridge; parameters count this much each
_MOST_PATH_NODES = 1000
# By item size: the estimated rounding error that a Gram solve may leave in the fitted values and
# in the weights, each relative.
_GRAM_TOLERANCE = {8: (1e-10, 1e-6), 4: (3e-4, 3e-2)}


@dataclass(frozen=True)
class RidgePath:
    """Candidate ridges, ascending, with the mean squared training error and the share of the rows'
    degrees of freedom that the fit uses at each."""

    ridges: Array
    mean_squares: Array
    used: Array

    @classmethod
    def of(
        cls, summary: RowSummary, ridges: Array, squares: Array, parameters: Array
    ) -> "RidgePath":
        return cls(ridges, np.maximum(squares, 0) / summary.weight, parameters / summary.n_rows)

    def errors(self, caution: float = 1.0) -> Array:
        """Generalised cross-validation's estimate of the held-out mean squared error."""
        free = 1 - caution * self.used
        return np.where(free > 1e-6, self.mean_squares / np.maximum(free, 1e-6) ** 2, np.inf)

    @functools.cached_property
    def criterion(self) -> Array:
        return self.errors(_CAUTION)

    @property
    def best(self) -> int:
        return len(self.ridges) - 1 - int(np.argmin(self.criterion[::-1]))  # ties: the larger


@dataclass(frozen=True)
class RidgeFit:
    output_weights: Array
    intercept: Array
    ridge: float
    objectives: Array  # ‖y - Hβ - c‖² + λ‖β‖² for each output
    summary: RowSummary
    whiten: Callable[[Array], Array]  # M -> A·M, where AᵀA = (HᵀH + λI)⁻¹; it may overwrite M
    nudged_weights: Array  # the same but for a trace of ridge, so that no row is fitted exactly
    rank: int | None = None
    path: RidgePath | None = None

    @property
    def estimated_error(self) -> float:
        return float(self.path.criterion.min()) if self.path else math.inf

    def usefulness(self) -> Array:
        """How much the objective would rise without each node."""
        freedom = np.square(self.whiten(np.eye(len(self.output_weights)))).sum(axis=0)
        return np.asarray(np.square(self.output_weights).sum(axis=1) / (freedom + 1e-300))

    def left_out(self, mapper: Mapper, data: Dataset, intercept: bool) -> Array:
        """Return the outputs that some of the training rows would get if each were left out."""
        mean = self.summary.mean * intercept
        h_mean, y_mean = mean[: mapper.n_hidden, None], mean[mapper.n_hidden :]
        outputs, roots = np.empty(data.Y.shape), data.weight_roots()

        def work(part: slice) -> None:
            tile = mapper.tile(data.X[part]) - h_mean
            residuals = data.Y[part] - y_mean - tile.T @ self.nudged_weights
            leverage = np.square(self.whiten(tile)).sum(axis=0) + intercept / self.summary.weight
            free = np.maximum(1 - roots[part] ** 2 * leverage, 1e-14)
            outputs[part] = data.Y[part] - residuals / free[:, None]

        by_parts(work, len(outputs), mapper.n_hidden**2, data.n_threads)
        return outputs


def fit_ridge(
    mapper: Mapper, data: Dataset, ridge: float | None, intercept: bool, *, rough: bool = False
) -> RidgeFit:
    """Try the Gram matrix, and go through the rows again for a factor if that was not safe.

    A ridge of None is chosen. A `rough` fit, for pilots, takes any Gram solve that succeeds.
    """
    settings = (mapper.n_hidden, ridge, intercept, mapper.dtype)
    # With far fewer rows than nodes, the factor is the smaller of the two.
    if ridge != 0 and mapper.n_hidden <= 4 * len(data.X):
        fit = solve_gram(summarize(mapper, data, factored=False), *settings, rough=rough)
        if fit:
            return fit
    return solve_factor(summarize(mapper, data, factored=True), *settings)


def _ridge_grid(low: float, high: float) -> Array:
    # Whole steps on a fixed lattice: rounding in the limits cannot move the candidates.
    first, last = (math.ceil(_RIDGES_PER_DECADE * math.log10(end)) for end in (low, high))
    return np.asarray(10.0 ** (np.arange(first, max(first, last) + 1) / _RIDGES_PER_DECADE))


def _intercept(summary: RowSummary, output_weights: Array, intercept: bool) -> Array:
    n_hidden, n_outputs = output_weights.shape
    if not intercept:
        return np.zeros(n_outputs)
    return np.asarray(summary.mean[n_hidden:] - summary.mean[:n_hidden] @ output_weights)


def solve_gram(
    summary: RowSummary,
    n_hidden: int,
    ridge: float | None,
    intercept: bool,
    dtype: np.dtype[Any],
    *,
    rough: bool = False,
) -> RidgeFit | None:
    """Solve by Cholesky, or return None where rounding would show. A ridge of None is chosen."""
    spread = summary.spread if intercept else summary.about_origin()
    gram, cross = spread[:n_hidden, :n_hidden], spread[:n_hidden, n_hidden:]
    totals = spread.diagonal()[n_hidden:]
    eps = float(np.finfo(dtype).eps)
    trace = float(gram.trace())
    if trace < 1e-200:
        return None
    path = None
    if ridge is None:
        # Below this floor the Gram matrix's own rounding would decide.
        ridges = _ridge_grid(100 * eps * trace / math.sqrt(n_hidden), 1e3 * trace)
        path = _gram_path(summary, gram, cross, float(totals.sum()), ridges, intercept)
        if path.best == 0 and dtype == np.float64 and not rough:
            return None
        ridge = float(ridges[path.best])

    shifted = gram.copy()
    shifted.flat[:: n_hidden + 1] += ridge
    factor, failed = lapack.dpotrf(shifted.T, lower=1, clean=0, overwrite_a=1)
    if failed:
        return None
    # Rounding moves each entry G[i, j] by about eps · sqrt(G[i, i] · G[j, j]). One extra
    # right-hand side of that shape, with scrambled signs, shows what that does to the solution.
    norms = np.sqrt(gram.diagonal())
    probe = eps * norms * np.cos(np.arange(n_hidden) ** 2)
    solved, _ = lapack.dpotrs(factor, np.column_stack([cross, probe]), lower=1)
    output_weights, response = solved[:, :-1], solved[:, -1]
    reach = np.linalg.norm(norms[:, None] * output_weights, axis=0)
    fit_tolerance, weight_tolerance = _GRAM_TOLERANCE[dtype.itemsize]
    fit_is_safe = reach * math.sqrt(abs(probe @ response)) <= fit_tolerance * np.sqrt(totals)
    weights_are_safe = reach * np.linalg.norm(response) <= weight_tolerance * np.linalg.norm(
        output_weights, axis=0
    )
    if not (rough or (fit_is_safe.all() and weights_are_safe.all())):
        return None
    objectives = np.maximum(totals - np.einsum("ij,ij->j", cross, output_weights), 0)
    offset = _intercept(summary, output_weights, intercept)

    def whiten(matrix: Array) -> Array:
        solve_transposed(factor.T, matrix)
        return matrix

    return RidgeFit(
        output_weights, offset, ridge, objectives, summary, whiten, output_weights, path=path
    )


def _gram_path(
    summary: RowSummary, gram: Array, cross: Array, total: float, ridges: Array, intercept: bool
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
        work_size = 64 * cross.shape[1] + 4160
        rotated[1:] = lapack.dormqr("L", "T", reflectors[1:, :-1], tau, cross[1:], work_size)[0]
    sums = np.zeros((len(ridges), 3))
    resolvent_path(diagonal, off_diagonal, rotated, ridges, np.zeros((2, cross.shape[1])), sums)
    trace, explained, weight_squares = sums.T
    squares = total - explained - ridges * weight_squares
    return RidgePath.of(summary, ridges, squares, size - ridges * trace + intercept)


def as_factor(summary: RowSummary, dtype: np.dtype[Any]) -> RowSummary | None:
    """Turn a Gram summary into a factored one, if it is well enough conditioned to lose nothing
    that matters to a change of basis."""
    factor, failed = lapack.dpotrf(summary.spread.T, lower=1)
    if failed:
        return None
    reciprocal, _ = lapack.dpocon(factor, summary.spread.trace(), uplo="L")
    if not reciprocal > 1e5 * np.finfo(dtype).eps:
        return None
    return replace(summary, spread=factor, factored=True)


def thin_svd(matrix: Array) -> tuple[Array, Array, Array]:
    try:
        U, s, Vt = scipy.linalg.svd(matrix, full_matrices=False, check_finite=False)
    except np.linalg.LinAlgError:  # divide and conquer can fail to converge; QR iteration is slower
        U, s, Vt = scipy.linalg.svd(matrix, full_matrices=False, lapack_driver="gesvd")
    return U, s, Vt


def noise_floor(norm: float, n_rows: int, n_columns: int, dtype: np.dtype[Any]) -> float:
    """The singular value below which rounding decides, for a matrix of the given norm.

    The first term is the factorisation's error, the second the rounding of the entries.
    """
    factorization = _EPS * max(4.0, 0.5 * math.sqrt(n_rows + n_columns))
    entries = 2 * float(np.finfo(dtype).eps) / math.sqrt(min(n_rows, n_columns))
    return norm * max(factorization, entries)


def principal_axes(
    summary: RowSummary, n_hidden: int, intercept: bool, dtype: np.dtype[Any]
) -> tuple[Array, Array, Array]:
    """Return the SVD of H's part of the factor, transposed, without what rounding decides."""
    factor = summary.spread if intercept else summary.about_origin()
    U, s, Vt = thin_svd(factor[:n_hidden].T)
    # H was rounded before it was centred, so its mean counts towards the noise.
    mean_norm = math.sqrt(summary.weight) * scipy.linalg.norm(summary.mean[:n_hidden])
    norm = math.hypot(s[0], mean_norm if intercept else 0.0)
    floor = noise_floor(norm, summary.n_rows, n_hidden, dtype)
    rank = min(int(np.count_nonzero(s > floor)), summary.n_rows - intercept)
    return U[:, :rank], s[:rank], Vt[:rank]


def solve_factor(
    summary: RowSummary, n_hidden: int, ridge: float | None, intercept: bool, dtype: np.dtype[Any]
) -> RidgeFit:
    """Solve by the SVD of the factor. A ridge of 0 gives the minimum-norm solution."""
    U, s, Vt = principal_axes(summary, n_hidden, intercept, dtype)
    rank = len(s)
    targets = (summary.spread if intercept else summary.about_origin())[n_hidden:].T
    rotated = U.T @ targets
    unexplained = np.square(targets - U @ rotated).sum(axis=0)

    path = None
    if ridge is None and rank and 1e-140 < s[-1] <= s[0] < 1e140:
        lowest = max((100 * float(np.finfo(dtype).eps) * s[0]) ** 2, 1e-4 * s[-1] ** 2)
        ridges = _ridge_grid(lowest, 1e3 * float(s @ s))
        left = ridges[:, None] / (s * s + ridges[:, None])
        squares = unexplained.sum() + left**2 @ np.square(rotated).sum(axis=1)
        path = RidgePath.of(summary, ridges, squares, rank - left.sum(axis=1) + intercept)
        ridge = float(ridges[path.best])
    ridge = ridge or 0.0
    with np.errstate(over="ignore"):
        gain = 1 / (s + ridge / s)
    output_weights = Vt.T @ (gain[:, None] * rotated)
    objectives = unexplained + (ridge / (s * s + ridge) @ np.square(rotated) if ridge else 0.0)
    offset = _intercept(summary, output_weights, intercept)
    with np.errstate(over="ignore", under="ignore"):
        roots = np.hypot(s, max(math.sqrt(ridge), 1e-3 * s.min(initial=np.inf)))[:, None]
    nudged = Vt.T @ (s[:, None] / roots / roots * rotated)
    return RidgeFit(
        output_weights,
        offset,
        ridge,
        objectives,
        summary,
        lambda matrix: Vt @ matrix / roots,
        nudged,
        rank,
        path,
    )
