"""Least squares on a layer that the user sized or gave, in the precision that loses nothing."""

from typing import ClassVar

import numpy as np

from fastelm._layers.gentle import gentle_sources
from fastelm._layers.schemes import RandomNodes, is_adapted, with_options
from fastelm._operator.protocol import Summable
from fastelm._solvers.least_squares import LeastSquares
from fastelm._training.problem import Drawn, Problem, Solution
from fastelm._training.units import UnitTargets


class AdaptiveLeastSquares(LeastSquares):
    _calibrates_rates: ClassVar[bool] = True

    def _roundings(self, problem: Problem, H: Summable, n_columns: int) -> tuple[bool, ...]:
        return (True, False) if problem.repays_rounding(H.mapper.n_hidden) else (False,)

    def _best_solution(self, problem: Problem, drawn: Drawn | None) -> Solution:
        """Where only their number is set, the nodes may be gentle ones."""
        first = super()._best_solution(problem, drawn)
        is_bent = first.hidden.weights.any() and not first.hidden.follows_trend
        if not (is_adapted(problem.hidden) and problem.may_be_clean and is_bent and first.held_out):
            return first
        assert isinstance(problem.hidden, RandomNodes)
        units, solutions = UnitTargets.of(problem), [first]
        guide = first.hidden, first.output_weights / units.scale
        errors, rows = first.held_out.errors() / units.scale, units.applied_to(problem)
        for source in gentle_sources(rows, problem.n_samples, guide, errors, bool, problem.rng):
            source = with_options(source, problem.hidden)
            gentle = Drawn(source.draw(problem.n_hidden or source.best_size), source)
            solutions.append(LeastSquares()._best_solution(problem, gentle))
        return min(
            solutions,
            key=lambda s: np.log(s.held_out.errors() + 1e-300).sum() if s.held_out else np.inf,
        )
