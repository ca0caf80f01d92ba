"""Hidden weights from allocated targets, W̃ᵢ = X̃⁺·logit(αᵢ·tᵢ), and the search for α."""

import copy
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from fastelm._kernels import allocation as kernels
from fastelm._kernels.activations import ACTIVATE
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.rows import standardize
from fastelm._linalg.damping import Damping
from fastelm._linalg.scaling import center_and_spread
from fastelm._linalg.svd import thin_svd
from fastelm._network.layer import Layer
from fastelm._runtime.memory import require_memory
from fastelm._runtime.threads import by_parts
from fastelm._training.problem import Problem

_INPUT_NOISE = 1e-12  # directions of X with less of the variance than this are rounding error
_MOST_ALPHA_STEPS = 30  # in one round of alternation


class Projection:
    """Least squares on X̃ = [X | 1] for any target that depends only on each row's level.

    A level is a class, or a distinct row of Y. X̃ is factored once, here.
    """

    def __init__(self, problem: Problem, levels: Array) -> None:
        self.problem, self.levels = problem, levels
        n_rows, n_features = problem.X.shape
        require_memory(32.0 * problem.X.size, "factoring X", "use fewer rows")
        self.roots = problem.weight_roots()
        self.total_weight = float(self.roots @ self.roots)
        self._center, spread = center_and_spread(problem.X, problem.weights)
        self._scale = np.where(spread > 0, spread, 1.0)
        scaled = np.empty(problem.X.shape)
        divisors = np.where(spread > 0, spread, np.inf)  # a constant column becomes exactly 0
        standardize(problem.X, read_only(self._center), read_only(divisors), scaled)
        weighted = scaled if problem.weights is None else scaled * self.roots[:, None]
        if n_features < n_rows:
            squares, axes = np.linalg.eigh(weighted.T @ weighted)
        else:
            _, values, transposed = thin_svd(weighted)
            squares, axes = values**2, transposed.T
        variances = squares / self.total_weight
        kept = variances > _INPUT_NOISE * variances.max()
        self._whitening = axes[:, kept] / np.sqrt(variances[kept]) * (spread > 0)[:, None]
        self._whitened = np.ones((self._whitening.shape[1] + 1, n_rows))
        np.matmul(self._whitening.T, scaled.T, out=self._whitened[:-1])
        shares = self.roots**2 / self.total_weight
        # The coordinates, in the whitened X̃, of the fit to each level's indicator.
        self.fits = np.array([np.bincount(levels, shares * row) for row in self._whitened]).T
        # With few levels, the fitted indicators are a smaller basis than X̃ itself.
        self._few_levels = len(self.fits) <= len(self._whitened)
        self.features = self.fits @ self._whitened if self._few_levels else self._whitened

    def sample(self, most_rows: int) -> "Projection":
        """Return the same factorisation with its loss measured on fewer rows, for pilot fits."""
        if len(self.levels) <= most_rows:
            return self
        rows = np.sort(self.problem.rng.choice(len(self.levels), most_rows, replace=False))
        sample = copy.copy(self)
        sample.problem, sample.levels = self.problem.take(rows), self.levels[rows]
        sample.roots, sample.features = self.roots[rows], self.features.take(rows, axis=1)
        sample.total_weight = float(sample.roots @ sample.roots)
        return sample

    def coefficients(self, by_level: Array) -> Array:
        """Return C such that C @ features is the fit to each row of `by_level`."""
        return by_level if self._few_levels else np.asarray(by_level @ self.fits)

    def layer(self, by_level: Array) -> Layer:
        coordinates = by_level @ self.fits
        return Layer(
            self._whitening @ coordinates[:, :-1].T,
            coordinates[:, -1],
            center=self._center,
            scale=self._scale,
            feature_names=self.problem.feature_names,
        )


class Point(NamedTuple):
    alpha: Array
    readout: Array  # (n_hidden + 1, n_outputs), with the intercept last
    moments: Array
    loss: float


class Allocation:
    """Minimises ‖Y - HV - c‖² + ridge·‖V‖² over α and V, given each node's target by level."""

    def __init__(self, projection: Projection, targets: Array, Y: Array, ridge: float) -> None:
        self.projection, self.targets, self.Y, self._ridge = projection, targets, Y, ridge
        self._problem = projection.problem
        self._by_sample = np.array(Y.T, order="C")

    def _allocate(self, alpha: Array) -> Array:
        allocated = np.empty((2 * len(alpha), self.targets.shape[1]))
        kernels.allocate(alpha, self.targets, allocated)
        return allocated

    def layer(self, alpha: Array) -> Layer:
        return self.projection.layer(self._allocate(alpha)[: len(alpha)])

    def hidden_rows(self, alpha: Array) -> Array:
        """Return [H | 1] transposed; the last row is 0 without an intercept."""
        inputs = self.projection.coefficients(self._allocate(alpha)[: len(alpha)])
        rows = np.full((len(alpha) + 1, len(self.Y)), float(self._problem.intercept))
        np.matmul(inputs, self.projection.features, out=rows[:-1])
        ACTIVATE["sigmoid"][8](rows[:-1], read_only(np.zeros(len(alpha))))
        return rows

    def _moments(self, alpha: Array, readout: Array) -> Array:
        projection, size = self.projection, 2 * len(alpha) + 1 + self.Y.shape[1]
        coefficients = projection.coefficients(self._allocate(alpha))
        data = (
            projection.features,
            self._by_sample,
            projection.roots,
            float(self._problem.intercept),
        )

        def work(part: slice) -> Array:
            moments = np.zeros((size, size))
            kernels.add_moments(coefficients, *data, readout, part.start, part.stop, moments)
            return moments

        cost = 2 * size * (size + 30 + len(projection.features))
        return np.asarray(sum(by_parts(work, len(self.Y), cost, self._problem.n_threads)))

    def measure(self, alpha: Array, readout: Array, *, refit: bool) -> Point:
        """Evaluate α with `readout`, or with the best readout, found as a correction to it."""
        if refit and not self._ridge:  # V = H⁺Y can reach 1e12, beyond what a Gram matrix resolves
            roots = self.projection.roots
            design = (self.hidden_rows(alpha) * roots).T
            readout = np.linalg.lstsq(design, self.Y * roots[:, None])[0]
            refit = False
        readout = np.array(readout, order="C")
        moments = self._moments(alpha, readout)
        return Point(
            alpha, readout, moments, max(kernels.settle(moments, readout, self._ridge, refit), 0.0)
        )

    def descend(self, point: Point, lowest: float, rtol: float, *, refit: bool) -> Iterator[Point]:
        """Yield ever better points, until the relative progress has twice been below `rtol`."""
        damping, slow_steps = Damping(1e-2), 0

        def attempt(start: Point, value: float) -> Point:
            alpha = np.empty_like(start.alpha)
            kernels.step_alpha(start.moments, start.readout, start.alpha, lowest, value, alpha)
            return self.measure(alpha, start.readout, refit=refit)

        while slow_steps < 2:
            previous, point = point, damping.improve(point, partial(attempt, point), rtol)
            yield point
            if point is previous:
                return
            slow_steps = slow_steps + 1 if point.loss >= previous.loss * (1 - rtol) else 0

    def alternate(self, point: Point, lowest: float, rtol: float) -> Iterator[Point]:
        """Yield the point after each round: the best α for this V, then the best V for that α."""
        while True:
            start = self.measure(point.alpha, point.readout, refit=False)
            *_, moved = islice(self.descend(start, lowest, rtol, refit=False), _MOST_ALPHA_STEPS)
            refitted = self.measure(moved.alpha, moved.readout, refit=True)
            previous, point = point, min(point, moved, refitted, key=lambda found: found.loss)
            yield point
            if point.loss >= previous.loss * (1 - rtol):
                return

    def prune(self, point: Point, allowance: float) -> tuple[Array, "Allocation", Point]:
        """Drop nodes, least needed first, while the refitted loss stays within `allowance`."""
        kept, allocation, limit = np.arange(len(point.alpha)), self, point.loss * (1 + allowance)
        while len(kept) > 1:
            size = len(kept) + self._problem.intercept
            gram = allocation._moments(point.alpha, point.readout)[:size, :size]
            gram[range(len(kept)), range(len(kept))] += self._ridge
            # Dropping node i and refitting raises the loss by ‖V_i‖² / (G⁻¹)_ii.
            freedom = np.linalg.pinv(gram, hermitian=True).diagonal()[: len(kept)]
            weakest = np.argmin(np.square(point.readout[:-1]).sum(axis=1) / (freedom + 1e-300))
            rest = np.delete(np.arange(len(kept)), weakest)
            smaller = Allocation(self.projection, allocation.targets[rest], self.Y, self._ridge)
            trial = smaller.measure(
                point.alpha[rest], np.delete(point.readout, weakest, 0), refit=True
            )
            if not trial.loss <= limit:
                break
            kept, allocation, point = kept[rest], smaller, trial
        return kept, allocation, point
