"""Tune all the hidden weights of a small network."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, Literal

import numpy as np
from scipy.linalg import lapack

from fastelm._core.arrays import Array
from fastelm._core.checks import check_choice, check_integer, check_number
from fastelm._core.damping import Damping
from fastelm._core.hidden import HiddenLayer, in_scaling_of, with_nodes
from fastelm._core.memory import require_memory
from fastelm._core.nodes import RandomNodes
from fastelm._core.report import Report
from fastelm._core.scaling import center_and_spread
from fastelm._solvers.protocol import Problem, Solution, Solver, follow
from fastelm._solvers.units import UnitTargets
from fastelm._solvers.variable_projection import (
    KroneckerCurvature,
    Point,
    VariableProjection,
    shifted_factor,
)

_MOST_MARQUARDT_WEIGHTS = 400
_DEFAULT_ROUNDS = {"levenberg_marquardt": 100, "lbfgs": 500}
_FIRST_DECAY = 4.0  # times the start's mean squared residual
_LEAST_DECAY_PER_ROW = 1e-10
_LEAST_DECAY_FOR_CLASSES = 0.1
_WINDOW = 5  # rounds over which progress is judged
_REMEMBERED_STEPS = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RefineReport(Report):
    """The report of `Refine`. `stop_reason` is "converged", "max_rounds" or "callback".

    The objective is ‖Y - HV - c‖² + λ(‖W‖² + ‖V‖²), for inputs and outputs of unit variance. An
    automatic λ only ever falls, so `history` never increases.

    Attributes
    ----------
    decay : float
        The final λ.
    method : {"levenberg_marquardt", "lbfgs"}
    """

    solver: ClassVar[str] = "refine"

    decay: float
    method: str


@dataclass(frozen=True)
class Refine(Solver):
    """Start from `hidden` and minimise ‖Y - HV - c‖² + λ(‖W‖² + ‖V‖²) over all weights.

    W holds the hidden weights and biases. V and c are solved for at every step (variable
    projection). The cost is linear in the rows.

    Parameters
    ----------
    decay : "auto" or float
        λ, for standardised inputs and outputs. "auto" starts high and falls to the value that
        the Bayesian evidence favours, which guards against overfitting without held-out rows.
    method : {"auto", "levenberg_marquardt", "lbfgs"}
        "auto" takes the first for up to 400 hidden weights.
    tol : float
        Stop when rounds lower the loss by less than this fraction each.
    max_rounds : int, optional
        By default 100 for Levenberg-Marquardt and 500 for L-BFGS.
    """

    decay: Literal["auto"] | float = "auto"
    method: Literal["auto", "levenberg_marquardt", "lbfgs"] = "auto"
    tol: float = 5e-4
    max_rounds: int | None = None

    def __post_init__(self) -> None:
        if self.decay != "auto":
            check_number("decay", self.decay, 0, strict=True)
        check_choice("method", self.method, ("auto", *_DEFAULT_ROUNDS))
        check_number("tol", self.tol, 0, 1)
        if self.max_rounds is not None:
            check_integer("max_rounds", self.max_rounds, 1)

    def _solve(self, problem: Problem) -> Solution:
        problem.require_dense_float64("refine")
        targets = UnitTargets.of(problem)
        layer = _starting_layer(replace(problem, Y=targets.Y))
        nodes = np.column_stack([layer.weights.T, layer.bias])
        method: str = self.method
        if method == "auto":
            method = "levenberg_marquardt" if nodes.size <= _MOST_MARQUARDT_WEIGHTS else "lbfgs"
        square = layer.n_hidden if method == "lbfgs" else nodes.size
        require_memory(
            8.0 * (len(problem.X) * (6 * layer.n_hidden + 2 * layer.n_features) + 6 * square**2),
            f"refining {layer.n_hidden:,} nodes on {len(problem.X):,} rows",
            "use a smaller n_hidden",
        )
        objective = VariableProjection(problem, layer, targets.Y)
        total_weight = float(np.square(problem.weight_roots()).sum())
        if self.decay != "auto":
            decay = least = float(self.decay)
        else:
            least = _LEAST_DECAY_PER_ROW * total_weight
            if problem.codes is not None:  # separable classes look noise-free, and would overfit
                least = _LEAST_DECAY_FOR_CLASSES * total_weight / len(problem.X)
            start = objective.measure(nodes, 0.1 * total_weight / len(problem.X))
            decay = max(least, _FIRST_DECAY * start.loss / objective.n_values)
        point = objective.measure(nodes, decay)
        if method == "lbfgs":
            points = _until_slow(_lbfgs(objective, point, least), self.tol)
        else:
            points = _until_slow(_levenberg_marquardt(objective, point, least, self.tol), self.tol)
        point, history, stop_reason = follow(
            points, self.max_rounds or _DEFAULT_ROUNDS[method], problem.monitor
        )
        report = RefineReport(
            stop_reason=stop_reason,
            objective=point.loss,
            history=history,
            decay=point.decay,
            method=method,
        )
        readout = targets.restore(
            point.readout[: layer.n_hidden], point.readout[-1] * problem.intercept
        )
        return Solution(
            with_nodes(layer, point.nodes[:, :-1].T, point.nodes[:, -1]), *readout, report
        )


def _starting_layer(problem: Problem) -> HiddenLayer:
    """Return the first nodes, on standardised inputs, where one decay suits every weight."""
    if isinstance(problem.hidden, RandomNodes) and problem.hidden.scheme == "auto":
        problem = replace(problem, hidden=replace(problem.hidden, scheme="normal"))
    layer = problem.layer(problem.small_network_size)
    center, spread = center_and_spread(problem.X, problem.weights)
    scaling = {"center": center, "scale": np.where(spread > 0, spread, 1.0)}
    layer = in_scaling_of(HiddenLayer(**{**vars(layer), **scaling}), layer)
    return with_nodes(layer, layer.weights * (spread > 0)[:, None], layer.bias)


def _until_slow(points: Iterator[Point], tol: float) -> Iterator[Point]:
    recent: deque[float] = deque(maxlen=_WINDOW)
    for point in points:
        yield point
        if len(recent) == _WINDOW and point.loss >= recent[0] * (1 - _WINDOW * tol):
            return
        recent.append(point.loss)


def _lower_decay(
    objective: VariableProjection, point: Point, determined: float, least: float, pace: float
) -> Point:
    """Move towards MacKay's λ = γ·squares / ((n - γ)·size), γ counting well-determined weights."""
    determined += _determined_in_readout(point) * point.readout.shape[1]
    free = max(objective.n_values - determined, 1.0)
    wanted = determined * point.squares / (free * point.size + 1e-300)
    decay = max(wanted, pace * point.decay, least)
    # The readout is left as it is, so the loss cannot rise; the next step refits it.
    return point._replace(decay=decay) if decay < point.decay else point


def _determined(factor: Array, decay: float) -> float:
    """Return Σ e / (e + decay) over the eigenvalues e, from the factor of the shifted matrix."""
    inverse, _ = lapack.dtrtri(factor, lower=1)
    return float(len(factor) - decay * np.square(inverse).sum())


def _determined_in_readout(point: Point) -> float:
    return len(point.gram) - point.decay * float(
        np.linalg.inv(point.gram).diagonal()[: len(point.nodes)].sum()
    )


def _levenberg_marquardt(
    objective: VariableProjection, point: Point, least: float, tol: float
) -> Iterator[Point]:
    damping = Damping(1.0)

    def attempt(start: Point, curvature: Array, descent: Array, value: float) -> Point | None:
        factor = shifted_factor(curvature, start.decay + value * curvature.diagonal().mean())
        if factor is None:
            return None
        step, _ = lapack.dpotrs(factor, descent.ravel(), lower=1)
        return objective.measure(start.nodes + step.reshape(descent.shape), start.decay)

    while True:
        slopes = objective.slopes(point)
        curvature = objective.curvature(point, slopes)
        if point.decay > least and (factor := shifted_factor(curvature, point.decay)) is not None:
            determined = _determined(factor, point.decay)
            point = _lower_decay(objective, point, determined, least, 0.6)
        descent = objective.descent(point, slopes)
        point = damping.improve(point, partial(attempt, point, curvature, descent), tol)
        yield point


def _lbfgs(objective: VariableProjection, point: Point, least: float) -> Iterator[Point]:
    """L-BFGS with backtracking. SciPy's cannot keep its memory while the decay falls."""
    memory: deque[tuple[Array, Array, float]] = deque(maxlen=_REMEMBERED_STEPS)
    slopes = objective.slopes(point)
    descent = objective.descent(point, slopes)
    while True:
        curvature = KroneckerCurvature(objective, point, slopes)
        if point.decay > least:
            determined = float(np.sum(curvature.values / (curvature.values + point.decay)))
            lowered = _lower_decay(objective, point, determined, least, 0.8)
            descent = descent + (point.decay - lowered.decay) * point.nodes
            point = lowered
        step = _two_loops(memory, descent, partial(curvature.solve, decay=point.decay))
        for _ in range(20):
            trial = objective.measure(point.nodes + step, point.decay)
            if trial.loss < point.loss - 2e-4 * np.vdot(step, descent):
                point, slopes = trial, objective.slopes(trial)
                previous, descent = descent, objective.descent(point, slopes)
                if (bend := float(np.vdot(step, previous - descent))) > 0:
                    memory.append((step, previous - descent, bend))
                break
            step = step / 3
        else:
            memory.clear()
        yield point


def _two_loops(
    memory: deque[tuple[Array, Array, float]], descent: Array, solve: Callable[[Array], Array]
) -> Array:
    """Apply the remembered inverse curvature, which starts from a multiple of `solve`."""
    direction, shares = descent.copy(), []
    for step, change, bend in reversed(memory):
        shares.append(np.vdot(step, direction) / bend)
        direction -= shares[-1] * change
    direction = solve(direction)
    if memory:
        _, change, bend = memory[-1]
        direction *= bend / np.vdot(change, solve(change))
    for (step, change, bend), share in zip(memory, reversed(shares), strict=True):
        direction += (share - np.vdot(change, direction) / bend) * step
    return direction
