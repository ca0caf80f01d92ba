"""Quantile regression by the Frisch-Newton interior-point method (Portnoy and Koenker 1997)."""

import numpy as np
from scipy.linalg import lapack as scipy_lapack

from fastelm._kernels import interior_point as kernels
from fastelm._kernels.arrays import Array
from fastelm._linalg.tiled_gram import tiled_gram
from fastelm._runtime.threads import by_parts

_RELATIVE_GAP, _GAP_PER_ROW = 1e-10, 1e-14
_TO_BOUNDARY = 0.9995
_LARGE_STEP = 10.0


class FrischNewton:
    """Minimises Σ weights · ρ(y - x @ design) + ½ Σ curvature · x², by Mehrotra's method.

    `design` is C-ordered (size, n_rows), with rows that are roughly orthonormal. It is only read,
    so outputs can share it. An ordinary entry of y is about 1. The start is feasible and the steps
    keep it so, which makes `gap` a bound on the distance to the optimum.
    """

    def __init__(
        self,
        design: Array,
        y: Array,
        weights: Array,
        curvature: Array,
        quantile: float,
        n_threads: int,
    ) -> None:
        self._design, self._weights, self._curvature = design, weights, curvature
        y = y * weights
        self._quantile, self._n_threads = quantile, n_threads
        self.x = np.zeros(len(design))
        # One block, since short loops are vectorised, and so rounded, by how far apart arrays lie.
        self._state, self._trial, self._moves, rest = np.split(np.empty((15, len(y))), [4, 8, 11])
        self._residual, self._d, self._side, self._change = rest
        self._y = self._residual[:] = y
        margin = np.abs(y).mean() + 1e-3 * weights.mean()
        self._state[0], self._state[1] = 1 - quantile, quantile
        self._state[2], self._state[3] = np.maximum(y, 0) + margin, np.maximum(-y, 0) + margin
        self.stuck = False
        self._assess()

    def _assess(self) -> None:
        loss, capped, self.gap, self._products = kernels.assess(
            self._residual, self._state, self._quantile, self._weights, self._d
        )
        penalty = 0.5 * float(self._curvature @ self.x**2)
        self.objective = loss + penalty
        # Capped, so that one vast outlier does not loosen the fit to the other rows.
        allowed = _RELATIVE_GAP * (capped + penalty) + _GAP_PER_ROW * self._weights.sum()
        self.converged = bool(self.gap <= allowed)

    def _factor(self) -> Array | None:
        size, n_rows = self._design.shape
        roots = np.sqrt(self._d) * self._weights

        def fill(rows: slice, tile: Array) -> None:
            kernels.scale_columns(self._design, roots[rows], rows.start, tile)

        gram = tiled_gram(fill, size, n_rows, self._n_threads)
        diagonal = gram.diagonal() + self._curvature
        # With ties, fewer rows than unknowns may carry weight. The next step mends the nudge.
        for nudge in (0.0, 1e-14, 1e-11, 1e-8):
            gram.flat[:: size + 1] = diagonal * (1 + nudge)
            factor, failed = scipy_lapack.dpotrf(gram.T, lower=1, clean=0)
            if not failed and np.isfinite(factor.diagonal()).all():
                return np.asarray(factor)
        return None

    def _direction(self, factor: Array, mu: float) -> tuple[Array, float, float]:
        """Solve for a Newton direction; return it with its primal and dual step lengths."""
        design, side, change = self._design, self._side, self._change
        common = (self._residual, self._state, self._d)
        split = (len(side), 16 * len(design), self._n_threads)  # bound by memory, not arithmetic
        kernels.right_side(*common, self._moves, mu, self._quantile, side)
        side *= self._weights
        total = sum(by_parts(lambda part: design[:, part] @ side[part], *split))
        step, _ = scipy_lapack.dpotrs(factor, total - self._curvature * self.x, lower=1)
        by_parts(lambda part: np.matmul(step, design[:, part], out=change[part]), *split)
        change *= self._weights
        kernels.find_moves(change, *common, mu, self._moves)
        primal, dual = (
            min(1.0, _TO_BOUNDARY * t) for t in kernels.longest_steps(self._state, self._moves)
        )
        if self._curvature.any():  # a ridge ties x to the dual variable
            primal = dual = min(primal, dual)
        return step, primal, dual

    def step(self) -> None:
        if (factor := self._factor()) is None:
            self.stuck = True
            return
        self._moves[:] = 0
        _, primal, dual = self._direction(factor, 0.0)
        predicted = kernels.take_step(self._state, self._moves, primal, dual, self._trial)
        mu = (predicted / self._products) ** 3 * self._products / (2 * len(self._d))
        step, primal, dual = self._direction(factor, mu)
        if not kernels.take_step(self._state, self._moves, primal, dual, self._trial) < np.inf:
            self.stuck = True
            return
        self._state, self._trial = self._trial, self._state
        self.x += primal * step
        if np.abs(step).max() < _LARGE_STEP:
            self._residual -= primal * self._change
        else:  # vast outliers cause vast early steps, whose rounding must not stay in the residual
            self._residual[:] = self._y - self.x @ self._design * self._weights
        self._assess()
