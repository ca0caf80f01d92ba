"""Solvers work on targets of unit size, so that the units and offset of y cannot matter."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.scaling import center_and_spread
from fastelm._runtime.checks import check_parameter
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem


@dataclass(frozen=True)
class UnitTargets:
    """The caller's Y is center + scale · Y. Class codes are left as they are."""

    Y: Array
    center: Array
    scale: Array

    @staticmethod
    def _center_and_scale(problem: Problem) -> tuple[Array, Array]:
        center, scale = center_and_spread(problem.Y, problem.weights)
        return (center, scale) if problem.intercept else (0 * center, np.hypot(center, scale))

    @classmethod
    def of(cls, problem: Problem) -> Self:
        n_outputs = problem.Y.shape[1]
        if problem.codes is not None:
            return cls(problem.Y, np.zeros(n_outputs), np.ones(n_outputs))
        center, scale = cls._center_and_scale(problem)
        scale = np.where(scale > 0, scale, np.where(center == 0, 1.0, np.abs(center)))
        Y = problem.Y - center
        Y /= scale
        return cls(read_only(Y), center, scale)

    def applied_to(self, problem: Problem) -> Problem:
        """Return the problem with all of its rows in these units."""
        all_rows = problem.all_rows and problem.all_rows.in_units(self.center, self.scale)
        return altered(problem, Y=self.Y, all_rows=all_rows)

    def restore(self, output_weights: Array, intercept: Array) -> tuple[Array, Array]:
        """Return a readout for the unit targets in the caller's units, as `Solution` takes it."""
        return (
            check_parameter("output_weights", output_weights * self.scale),
            check_parameter("intercept", intercept * self.scale + self.center),
        )

    def norm(self, norms: Array) -> float:
        """Combine a norm for each output into one, in the caller's units."""
        return math.hypot(*(norms * self.scale).tolist())  # whose squares do not overflow

    def rmse(self, mean_squares: Array) -> float:
        return self.norm(np.sqrt(mean_squares / len(mean_squares)))
