"""The L1 and quantile fit.

The exact fit's automatic choices never see outliers: a small pilot pulls far targets back to its
fit. Nodes are placed for those targets and for the slope of the pinball loss, which shows where the
quantile strays from the mean. The ridge has the least pinball loss on held-out folds.

With three or more classes, a class's own rows count K - 1 times in its column, as in `Genetic`.
Otherwise the median of a one-against-the-rest column is often -1 everywhere.
"""

import functools
import math
from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import default_size
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.losses import Pinball
from fastelm._readout.ridge.factor import principal_axes
from fastelm._readout.ridge.routes import factor_for_basis
from fastelm._runtime.checks import check_number
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import ConvergenceWarning, warn
from fastelm._runtime.records import public
from fastelm._solvers.quantile.choices import choose_ridges, with_pinball_slopes
from fastelm._solvers.quantile.frisch_newton import FrischNewton
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import ContestSolver
from fastelm._training.ridge_report import RidgeReport
from fastelm._training.robust import RobustTargets, guide_for, loss_weights

_MOST_DEFAULT_NODES = 400
_MOST_ITERATIONS = 300


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class QuantileReport(RidgeReport):
    """The report of `Quantile`.

    After an exact fit, `stop_reason` is "converged", "not_converged" or "callback". Else the fields
    are as in the `LeastSquaresReport` of a default fit, but `estimated_error` is the mean of ρ.

    Attributes
    ----------
    quantile : float
    ridge : float or ndarray
        The λ used; one for each output where several were chosen.
    duality_gap : float or None
        An exact fit's objective is at most this far above the optimum.
    rank : int or None
        The numerical rank of H (centred, with an intercept).
    """

    solver: ClassVar[str] = "quantile"

    quantile: float
    nodes: str = "not recorded"
    method: str = "interior_point"
    duality_gap: float | None = None
    rank: int | None = None


@public
@dataclass(frozen=True)
class Quantile(ContestSolver):
    """Minimise Σ ρ(y - Hβ - c) + λ‖β‖², where ρ(r) = max(τ·r, (τ - 1)·r).

    At τ = 0.5, ρ(r) is |r| / 2: the median, or L1, fit. Outliers in y steer neither the fit nor
    any automatic choice. With automatic nodes and ridge, numbers are fitted as by `Auto`, with
    grids. Else the fit is the exact optimum on one smooth layer.

    Parameters
    ----------
    quantile : float
        τ, strictly between 0 and 1.
    ridge : "auto" or float
        λ. "auto" chooses it for each output, by this loss on held-out rows.
    effort : float
    grids : bool
        As in `Auto`.

    References
    ----------
    Portnoy and Koenker (1997). The Gaussian hare and the Laplacian tortoise.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Quantile(0.5), rng=0).score(X, y) > 0.9
    True
    """

    quantile: float = 0.5
    ridge: Literal["auto"] | float = "auto"
    _: KW_ONLY
    effort: float = 1.0
    grids: bool = True

    def __post_init__(self) -> None:
        check_number("quantile", self.quantile, 0, 1, strict=True)
        super().__post_init__()
        if self.effort != 1 and not self._has_contest:
            raise ValueError(
                "a quantile fit with a given ridge is exact; leave out effort or ridge"
            )

    @property
    def _has_contest(self) -> bool:
        return self._cross_validates()

    def _loss_for(self, problem: Problem) -> Pinball:
        return Pinball(self.quantile)

    def _solve(self, problem: Problem) -> Solution:
        if self._is_contest(problem) and problem.is_regression:
            from fastelm._contest import contest  # an exact fit starts without it

            describe = functools.partial(QuantileReport, quantile=float(self.quantile))
            return contest(problem, self._loss_for(problem), describe)
        if problem.is_constrained or self.effort != 1 or problem.all_rows:
            raise ValueError(
                "y is taken as classes, for which a quantile fit has no constraints or effort, and "
                "needs X in memory; pass task='regression', or use solver='auto'"
            )
        if problem.codes is not None and self.quantile != 0.5:
            raise ValueError(
                f"quantile={self.quantile} has no meaning for classes; "
                "if y is a quantity, pass task='regression'"
            )
        if problem.folding and self.ridge != "auto" and not problem.draws_from_targets:
            raise ValueError(
                "with a given ridge and these nodes, a quantile fit has nothing to validate; "
                "leave groups and ordered out, or use ridge='auto'"
            )
        targets = RobustTargets.of(problem)
        needs_guide = self.ridge == "auto" or problem.draws_from_targets
        guide = guide_for(problem, targets) if needs_guide else None
        teacher = with_pinball_slopes(guide, float(self.quantile)) if guide else problem
        layer, source = teacher.drawn(min(default_size(len(problem.X)), _MOST_DEFAULT_NODES))
        if guide and self.ridge == "auto":
            ridges = choose_ridges(guide, layer, float(self.quantile))
        else:
            ridges = (
                float(self.ridge) * targets.scale
            )  # the loss scales with y, the penalty with y²
        basis = _Orthonormalized(problem, layer)
        fits = (
            basis.start(targets.Y[:, output], loss_weights(problem, output), ridge, self.quantile)
            for output, ridge in enumerate(ridges)
        )
        units = targets.scale * basis.weight_unit
        problem.monitor.begin(None, "iteration")
        # A callback is told the whole objective, so then the outputs must keep in step.
        groups = [list(fits)] if problem.monitor.callback else ([fit] for fit in fits)
        outcome = functools.reduce(_Outcome.join, (_iterate(problem, g, units) for g in groups))
        history, gap = (outcome.objectives @ units).tolist(), float(units @ outcome.gaps)
        stop_reason = outcome.stop_reason
        if stop_reason == "not_converged":
            warn(
                f"the quantile fit did not converge: its objective, {history[-1]:.6g}, may be up "
                f"to {gap:.3g} above the optimum; try a larger ridge or fewer nodes",
                ConvergenceWarning,
            )
        used = ridges / targets.scale if self.ridge == "auto" else np.array([float(self.ridge)])
        report = QuantileReport(
            stop_reason=stop_reason,
            objective=history[-1],
            history=np.array(history),
            quantile=float(self.quantile),
            ridge=float(used[0]) if len(used) == 1 else used,
            nodes=source.summary() if source else "given",
            duality_gap=gap,
            rank=basis.rank,
        )
        readout = basis.readout(np.column_stack(outcome.coordinates))
        loss = self._loss_for(problem) if problem.is_regression else None
        return Solution(
            layer, *targets.restore(*readout), report, n_parameters=basis.rank, loss=loss
        )


class _Orthonormalized:
    """[H | 1] on its principal axes, where it is orthonormal and a ridge is diagonal."""

    def __init__(self, problem: Problem, layer: Layer) -> None:
        self._problem = problem
        n_rows, n_hidden = len(problem.X), layer.n_hidden
        n_at_once = problem.Y.shape[1] if problem.monitor.callback else 1
        require_memory(
            8.0 * n_rows * (2 * min(n_hidden, n_rows) + 18 * n_at_once),
            f"a quantile fit of {n_rows:,} rows and {n_hidden:,} nodes",
            "use a smaller n_hidden or fewer rows",
        )
        mapper = Mapper(layer, problem.dtype)
        summary = factor_for_basis(HiddenMatrix(mapper, replace(problem, Y=problem.Y[:, :0])))
        _, self._values, axes = principal_axes(summary, n_hidden, problem.intercept, problem.dtype)
        self.rank = len(self._values)
        self.weight_unit = summary.weight / n_rows
        self._mean = summary.mean * problem.intercept
        self._whitening = axes * (math.sqrt(summary.weight) / self._values)[:, None]
        self._design = np.empty((max(self.rank + problem.intercept, 1), n_rows))
        self._design[self.rank :] = problem.intercept

        def whiten(rows: slice, tile: Array) -> None:
            centred = tile - self._mean[:, None]
            np.matmul(self._whitening, centred, out=self._design[: self.rank, rows])

        mapper.for_each_tile(problem.X, whiten, problem.n_threads)

    def start(self, y: Array, weights: Array, ridge: float, quantile: float) -> FrischNewton:
        design, weights = self._design, weights / self.weight_unit
        curvature = np.zeros(len(design))
        if ridge:
            curvature[: self.rank] = 2 * ridge * len(y) / self._values**2
        return FrischNewton(design, y, weights, curvature, float(quantile), self._problem.n_threads)

    def readout(self, coordinates: Array) -> tuple[Array, Array]:
        output_weights = self._whitening.T @ coordinates[: self.rank]
        constant = coordinates[-1] * self._problem.intercept
        return output_weights, constant - self._mean @ output_weights


class _Outcome(NamedTuple):
    """What is kept of some outputs' fits, whose working arrays are as long as the data."""

    objectives: Array  # (n_iterations, n_outputs)
    gaps: list[float]
    coordinates: list[Array]
    stop_reason: str

    def join(self, other: "_Outcome") -> "_Outcome":
        count = max(len(self.objectives), len(other.objectives))
        padded = [
            np.pad(o, ((0, count - len(o)), (0, 0)), "edge")
            for o in (self.objectives, other.objectives)
        ]
        reason = other.stop_reason if self.stop_reason == "converged" else self.stop_reason
        return _Outcome(
            np.hstack(padded), self.gaps + other.gaps, self.coordinates + other.coordinates, reason
        )


def _iterate(problem: Problem, fits: list[FrischNewton], units: Array) -> _Outcome:
    """Step some outputs together. Given a callback, they are all of the outputs."""
    objectives: list[list[float]] = []
    monitor, stop_reason = problem.monitor, None
    while stop_reason is None:
        for fit in fits:
            if not (fit.converged or fit.stuck):
                fit.step()
        objectives.append([fit.objective for fit in fits])
        monitor.advance()
        stopped = monitor.callback and monitor.should_stop(
            len(objectives), float(units @ objectives[-1])
        )
        if all(fit.converged for fit in fits):
            stop_reason = "converged"
        elif stopped:
            stop_reason = "callback"
        elif len(objectives) >= _MOST_ITERATIONS or all(fit.converged or fit.stuck for fit in fits):
            stop_reason = "not_converged"
    return _Outcome(
        np.array(objectives), [fit.gap for fit in fits], [fit.x for fit in fits], stop_reason
    )
