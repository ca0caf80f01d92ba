"""What the members of a contest share: the targets' units, the folds and the features' scale."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import ManyRows
from fastelm._holdout.clock import clocks_of
from fastelm._holdout.holdout import given_holdout, holdout_of
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.lanes import LANES
from fastelm._layers.ground import Ground
from fastelm._layers.schemes import RandomNodes
from fastelm._linalg.scaling import center_and_spread
from fastelm._readout.losses import Loss
from fastelm._readout.objective import Objective, usual_weight
from fastelm._readout.user_loss import UserLoss
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.records import altered, cached
from fastelm._training.problem import Problem
from fastelm._training.robust import RobustTargets
from fastelm._training.units import UnitTargets

_CORE_ROWS = 4000
_JUDGED_ROWS = 8000  # more would not change a stop or a weight
_MOST_COLUMNS = 16  # of all the lanes' readouts together; more would slow each pass


def _units(problem: Problem, loss: Loss) -> UnitTargets:
    if problem.is_multilabel:
        return UnitTargets(problem.Y, np.zeros(problem.Y.shape[1]), np.ones(problem.Y.shape[1]))
    if isinstance(loss, UserLoss):
        return UnitTargets(
            problem.Y, *np.outer([loss.center, loss.scale], np.ones(problem.Y.shape[1]))
        )
    if loss.link != "log":
        return (RobustTargets if loss.is_robust else UnitTargets).of(problem)
    mean = center_and_spread(problem.Y, problem.weights)[0] ** (
        problem.intercept or problem.is_open
    )
    return UnitTargets(read_only(problem.Y / mean), 0 * mean, mean)


def _ridge_unit(rows: Dataset, loss: Loss, units: UnitTargets) -> float:
    """Return the user's λ for a ridge of 1 on unit targets and weights."""
    return usual_weight(rows) * loss.ridge_unit(float(units.scale.mean()))


@dataclass(frozen=True)
class Arena:
    given: Problem
    unfolded: Problem  # in unit targets, with only the user's own folds
    problem: Problem
    units: UnitTargets
    objective: Objective
    history: list[float] = field(default_factory=list)  # held-out losses, over a constant's
    relevance: list[Array | None] = field(default_factory=list)  # by feature, after each search

    @classmethod
    def of(cls, problem: Problem, loss: Loss, ridge: float | None) -> Self:
        units = _units(problem, loss)
        unfolded = problem if isinstance(loss, UserLoss) else units.applied_to(problem)
        if problem.gets_grids:
            folded = unfolded.folded(LANES - 1, LANES - 1).holding(LANES - 1)
        else:
            folded = unfolded.folded(1, max(1, _MOST_COLUMNS // problem.Y.shape[1]))
        # Members run side by side, so only the loop of grids reports its progress.
        rows = folded.in_proportion()
        rows = altered(rows, monitor=Monitor()) if problem.gets_grids else rows
        if judges := problem.judges:
            is_scaled = problem.is_regression and not isinstance(loss, UserLoss)
            Y = read_only((judges.Y - units.center) / units.scale) if is_scaled else judges.Y
            holdout = given_holdout(judges.with_targets(Y), _JUDGED_ROWS)
        else:
            holdout = holdout_of(rows, _JUDGED_ROWS, held_only=True)
        ridge = ridge and ridge / _ridge_unit(rows, loss, units)
        objective = Objective(loss, rows, holdout, problem.intercept or problem.is_open, ridge)
        return cls(problem, unfolded, folded, units, objective)

    @cached
    def ridge_unit(self) -> float:
        return _ridge_unit(self.objective.rows, self.objective.loss, self.units)

    @property
    def all_rows(self) -> ManyRows | None:
        """Those of which the objective has only a sample."""
        return self.problem.all_rows.for_passes if self.problem.all_rows else None

    @property
    def options(self) -> RandomNodes:
        assert isinstance(self.problem.hidden, RandomNodes)
        return self.problem.hidden

    @cached
    def ground(self) -> Ground:
        problem = self.problem
        return Ground.of(
            self.objective.rows, self.options.activation, problem.usual_size, problem.rng
        )

    @cached
    def core_rows(self) -> Dataset:
        """Enough for a rough straight fit."""
        rows, size = self.objective.rows, max(_CORE_ROWS, 10 * self.problem.X.shape[1])
        return rows.sample(size, self.problem.rng) if self.problem.gets_grids else rows

    @cached
    def reach(self) -> Array:
        """Each feature's largest scaled value."""
        ends, blank = self.ground.ends, self.ground.blank
        return np.asarray(np.abs(ends / blank.scale - blank.center / blank.scale).max(axis=0))

    @cached
    def wins(self) -> Array:
        """How strongly the grids so far favour each feature."""
        return np.zeros(self.problem.X.shape[1])

    @cached
    def clocks(self) -> Array:
        return clocks_of(self.problem)

    @cached
    def times(self) -> Array:
        """The clocks, and any dates that grids can follow: bent nodes go wild after the last."""
        if not (self.problem.gets_grids and (encoder := self.problem.encoder)):
            return self.clocks
        is_date = encoder._are_amounts(dates=True) & ~encoder._are_amounts()
        return np.union1d(self.clocks, np.flatnonzero(is_date))

    @cached
    def _null_error(self) -> float:
        return self.objective.error(self.objective.null.scores)

    def share_left(self, error: float) -> float:
        return error / self._null_error

    def should_stop(self, error: float) -> bool:
        """Note the held-out loss after a step, and tell the user's callback of it."""
        self.history.append(self.share_left(error))
        return self.problem.monitor.should_stop(len(self.history), self.history[-1])
