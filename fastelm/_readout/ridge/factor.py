"""Solve ridge regression from a factored summary, by the SVD."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from fastelm._kernels.arrays import Array, frozen
from fastelm._linalg.reduction import Reduction
from fastelm._linalg.svd import noise_floor, thin_svd
from fastelm._operator.summary import RowSummary
from fastelm._readout.ridge import policy
from fastelm._readout.ridge.judges import Judge, score_ridges
from fastelm._readout.ridge.path import Request, ridge_grid
from fastelm._readout.ridge.result import Primal, RidgeFit, at_best_ridges, intercept_for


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


def solve_factor(summary: RowSummary, request: Request, judge: Judge | None = None) -> RidgeFit:
    """Solve by the SVD of the factor. A ridge of 0 gives the minimum-norm solution."""
    n_hidden, intercept, dtype = request.n_hidden, request.intercept, request.dtype
    U, s, Vt = principal_axes(summary, n_hidden, intercept, dtype)
    targets = (summary.spread if intercept else summary.about_origin())[n_hidden:].T
    rotated = U.T @ targets
    unexplained = np.square(targets - U @ rotated).sum(axis=0)

    def solve(ridge: float) -> RidgeFit:
        with np.errstate(over="ignore"):
            gain = 1 / (s + ridge / s)
        weights = Vt.T @ (gain[:, None] * rotated)
        objectives = unexplained + (ridge / (s * s + ridge) @ np.square(rotated) if ridge else 0.0)
        with np.errstate(over="ignore", under="ignore"):
            roots = np.hypot(s, max(math.sqrt(ridge), 1e-3 * s.min(initial=np.inf)))[:, None]
        factor = Primal(
            summary.mean * intercept,
            intercept / summary.weight,
            lambda matrix: Vt @ matrix / roots,
            Vt.T @ (s[:, None] / roots / roots * rotated),
        )
        offset = intercept_for(summary.mean, weights, intercept)
        return RidgeFit(weights, offset, ridge, objectives, factor, summary, len(s))

    def reduce(part: RowSummary) -> tuple[Reduction, Array]:
        # Hᵀ·Y, formed and then rotated, would lose the digits that the factor is there to keep.
        left, values, axes = (
            (U, s, Vt) if part is summary else principal_axes(part, n_hidden, intercept, dtype)
        )
        outputs = (part.spread if intercept else part.about_origin())[n_hidden:].T
        return Reduction.of_axes(values**2, axes), values[:, None] * (left.T @ outputs)

    if judge is None or not (len(s) and 1e-140 < s[-1] <= s[0] < 1e140):
        return solve(request.ridge or 0.0)
    if request.ridge is None:
        # Where the rows are more than the nodes can fit, what is left over shows how little noise
        # there is.
        noise = float(np.min(unexplained / (np.square(targets).sum(axis=0) + 1e-300)))
        share = min(1e-4, noise) if 2 * len(s) < summary.n_rows else 1e-4
        lowest = max((100 * float(np.finfo(dtype).eps) * s[0]) ** 2, share * s[-1] ** 2)
        ridges = ridge_grid(lowest, 1e3 * float(s @ s))
    else:
        ridges = frozen(np.array([request.ridge]))
    path = score_ridges(judge, summary, request, reduce, 1, ridges)
    fit = at_best_ridges(
        path.unless_it_pays(policy.least_ridge(float(s @ s), n_hidden, 8)), request, solve
    )
    assert fit is not None
    return fit
