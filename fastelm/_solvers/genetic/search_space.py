"""Where the genetic algorithm searches, and where its populations start."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.evolution import Rules
from fastelm._linalg import lapack
from fastelm._linalg.basis import Basis
from fastelm._linalg.growing_fit import BLOCK, dependence_tolerance
from fastelm._network.layer import Layer
from fastelm._solvers.genetic.population import Coding, Objective, Population, tiled
from fastelm._training.problem import Problem
from fastelm._training.robust import RobustTargets, loss_weights, typical_size

_GROSS, _MOST_CLIPPINGS = 30.0, 6  # in median absolute residuals


class SearchSpace:
    """Genes are weights of the columns [1 | H], or of their orthonormal basis.

    One QR factorisation gives the least-squares fit on the first k columns for every k.
    """

    def __init__(
        self,
        problem: Problem,
        layer: Layer,
        targets: RobustTargets,
        orthonormal: bool,
        ranking_type: type,
    ) -> None:
        self._problem, self._targets, self._orthonormal = problem, targets, orthonormal
        self._roots = problem.weight_roots()
        columns = problem.weighted_columns(layer)
        if problem.intercept:
            columns = np.vstack([self._roots, columns])
        self._basis = basis = Basis(
            len(problem.X), len(columns), False, dependence_tolerance(problem.dtype), 1
        )
        blocks = (columns[start : start + BLOCK] for start in range(0, len(columns), BLOCK))
        self._independent = np.concatenate([basis.extend(b, np.zeros(len(b))) for b in blocks])
        if not basis.rank:
            raise ValueError("every hidden node is 0 on X; use other nodes, or intercept=True")
        self._vectors = basis.vectors[: basis.rank, : basis.n_rows]
        self.design = self._vectors if orthonormal else columns.astype(np.float64, copy=False)
        self._tiles = tiled(self.design, ranking_type)

    def _to_weights(self, coordinates: Array) -> Array:
        """Turn rows of coordinates in the orthonormal basis into weights of the columns."""
        solved = np.array(coordinates, order="C")
        lapack.divide_by_lower(solved, self._basis.lower[: self._basis.rank, : self._basis.rank])
        weights = np.zeros((len(solved), len(self._independent)))
        weights[:, self._independent] = solved
        return weights

    def readout(self, genes: Array) -> tuple[Array, Array]:
        """Return the output weights and intercepts for one row of genes per output."""
        weights = (self._to_weights(genes) if self._orthonormal else genes).T
        return weights[int(self._problem.intercept) :], weights[0] * self._problem.intercept

    def _seeds(self, fit: Array, noise: float, count: int) -> Array:
        """The full fit, fits on fewer columns, then perturbations of them, all as genes."""
        n_exact = min(len(fit), (count + 1) // 2)
        sizes = np.rint(np.linspace(len(fit), 1, n_exact))
        seeds = fit * (np.arange(len(fit)) < np.resize(sizes, count)[:, None])
        seeds[n_exact::2] = fit  # half of the perturbations are of the best seed
        seeds[n_exact:] += noise * self._problem.rng.standard_normal(seeds[n_exact:].shape)
        return seeds if self._orthonormal else self._to_weights(seeds)

    def _least_squares(self, y: Array) -> tuple[Array, float]:
        """Return the fit's coordinates and residual norm, which is how far the optimum may lie.

        Gross outliers are clipped, or they would stretch the range until no gene was fine enough.
        """
        fitted = np.zeros(len(y))
        for _ in range(_MOST_CLIPPINGS):
            residuals = (y - fitted) / self._roots
            limit = _GROSS * typical_size(residuals, None)
            clipped = fitted + np.clip(residuals, -limit, limit) * self._roots
            fit = self._vectors @ clipped
            fitted = fit @ self._vectors
            if np.abs(residuals).max() <= limit:
                break
        return fit, float(np.linalg.norm(clipped - fitted))

    def populate(
        self, output: int, size: int, seeded: bool, bounds: tuple[float, float] | None, rules: Rules
    ) -> Population:
        problem, targets = self._problem, self._targets
        y = targets.Y[:, output] * self._roots
        fit, reach = self._least_squares(y)
        seeds = self._seeds(fit, 0.5 * reach / np.sqrt(len(y)), (size + 1) // 2)
        if bounds is None:
            unit_moves = (
                np.eye(len(fit)) if self._orthonormal else self._to_weights(np.eye(len(fit)))
            )
            margin = reach * np.linalg.norm(unit_moves, axis=0)
            low, high = (
                np.minimum(seeds.min(axis=0), 0) - margin,
                np.maximum(seeds.max(axis=0), 0) + margin,
            )
        else:
            shift = np.eye(1, len(self.design))[0] * targets.center[output]  # the intercept's gene
            low, high = ((bound - shift) / targets.scale[output] for bound in bounds)
            if seeded:
                low, high = np.minimum(low, seeds.min(axis=0)), np.maximum(high, seeds.max(axis=0))
        genes = problem.rng.uniform(low, high, (size, len(low)))
        if seeded:
            genes[: len(seeds)] = seeds
        origin = fit if self._orthonormal else np.zeros(len(low))
        weights = loss_weights(problem, output) / self._roots
        objective = Objective(self.design, self._tiles, origin, y - origin @ self.design, weights)
        seed = np.uint64(problem.rng.integers(2**63))
        return Population(objective, Coding(low, high, rules.bits, rules.gray), rules, genes, seed)
