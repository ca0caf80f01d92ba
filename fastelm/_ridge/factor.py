"""Solve ridge regression from a factored summary, by the SVD."""

import math
from typing import Any

import numpy as np
import scipy.linalg

from fastelm._linalg.svd import noise_floor, thin_svd
from fastelm._operator.summary import RowSummary
from fastelm._ridge.path import Request, ridge_grid
from fastelm._ridge.result import Primal, RidgeFit, intercept_for
from fastelm._runtime.arrays import Array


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


def solve_factor(summary: RowSummary, request: Request) -> RidgeFit:
    """Solve by the SVD of the factor. A ridge of 0 gives the minimum-norm solution."""
    n_hidden, ridge = request.n_hidden, request.ridge
    intercept, dtype = request.intercept, request.dtype
    U, s, Vt = principal_axes(summary, n_hidden, intercept, dtype)
    rank = len(s)
    targets = (summary.spread if intercept else summary.about_origin())[n_hidden:].T
    rotated = U.T @ targets
    unexplained = np.square(targets - U @ rotated).sum(axis=0)

    path = None
    if ridge is None and rank and 1e-140 < s[-1] <= s[0] < 1e140:
        lowest = max((100 * float(np.finfo(dtype).eps) * s[0]) ** 2, 1e-4 * s[-1] ** 2)
        ridges = ridge_grid(lowest, 1e3 * float(s @ s))
        left = ridges[:, None] / (s * s + ridges[:, None])
        squares = unexplained.sum() + left**2 @ np.square(rotated).sum(axis=1)
        path = request.path(summary.weight, ridges, squares, rank - left.sum(axis=1))
        ridge = float(ridges[path.best])
    ridge = ridge or 0.0
    with np.errstate(over="ignore"):
        gain = 1 / (s + ridge / s)
    output_weights = Vt.T @ (gain[:, None] * rotated)
    objectives = unexplained + (ridge / (s * s + ridge) @ np.square(rotated) if ridge else 0.0)
    offset = intercept_for(summary.mean, output_weights, intercept)
    with np.errstate(over="ignore", under="ignore"):
        roots = np.hypot(s, max(math.sqrt(ridge), 1e-3 * s.min(initial=np.inf)))[:, None]
    nudged = Vt.T @ (s[:, None] / roots / roots * rotated)
    factor = Primal(
        summary.mean * intercept,
        intercept / summary.weight,
        lambda matrix: Vt @ matrix / roots,
        nudged,
    )
    return RidgeFit(output_weights, offset, ridge, objectives, factor, summary, rank, path)
