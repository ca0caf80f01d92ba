"""Tune all the hidden weights of a small network.

Up to 400 hidden weights, Levenberg-Marquardt uses Kaufman's Jacobian; beyond, L-BFGS starts from a
Kronecker approximation of it. The weight decay starts high and falls to MacKay's evidence value,
and to no less than 0.1 for classes. It never rises, so neither does the history.
"""

from dataclasses import KW_ONLY, dataclass, replace
from typing import ClassVar, Literal

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.holdout import VALIDATION_ROWS
from fastelm._layers.schemes import RandomNodes
from fastelm._linalg.scaling import center_and_spread, robust_center_and_spread
from fastelm._network.layer import Layer, in_scaling_of, with_nodes
from fastelm._runtime.checks import check_choice, check_integer, check_number
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import altered, public
from fastelm._solvers.refine.descent import lbfgs, levenberg_marquardt, until_slow
from fastelm._solvers.refine.variable_projection import VariableProjection
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.report import Report
from fastelm._training.rounds import follow
from fastelm._training.units import UnitTargets

_INFLATED = 3.0  # a standard deviation this many times the robust one is due to outliers
_MOST_MARQUARDT_WEIGHTS = 400
_DEFAULT_ROUNDS = {"levenberg_marquardt": 100, "lbfgs": 500}
_FIRST_DECAY = 4.0  # times the start's mean squared residual
_LEAST_DECAY_PER_ROW = 1e-10
_LEAST_DECAY_FOR_CLASSES = 0.1


@public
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


@public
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
    rtol : float
        Stop when rounds lower the loss by less than this fraction each.
    max_rounds : int, optional
        By default 100 for Levenberg-Marquardt and 500 for L-BFGS.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = np.sin(X[:, 0])
    >>> fastelm.fit(X, y, solver=fastelm.Refine(), n_hidden=4, rng=0).score(X, y) > 0.9
    True
    """

    _takes_sparse: ClassVar[bool] = False

    _: KW_ONLY
    decay: Literal["auto"] | float = "auto"
    method: Literal["auto", "levenberg_marquardt", "lbfgs"] = "auto"
    rtol: float = 5e-4
    max_rounds: int | None = None

    def __post_init__(self) -> None:
        if self.decay != "auto":
            check_number("decay", self.decay, 0, strict=True)
        check_choice("method", self.method, ("auto", *_DEFAULT_ROUNDS))
        check_number("rtol", self.rtol, 0, 1)
        if self.max_rounds is not None:
            check_integer("max_rounds", self.max_rounds, 1)

    def _solve(self, problem: Problem) -> Solution:
        problem.require_float64("refine")
        problem.require_plain_nodes("refine")
        targets = UnitTargets.of(problem)
        layer = _starting_layer(targets.applied_to(problem))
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
            points = until_slow(lbfgs(objective, point, least), self.rtol)
        else:
            points = until_slow(levenberg_marquardt(objective, point, least, self.rtol), self.rtol)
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
        layer = with_nodes(layer, point.nodes[:, :-1].T, point.nodes[:, -1])
        layer = altered(layer, follows_trend=False)  # any gentle nodes have moved
        if isinstance(problem.hidden, RandomNodes) and not problem.hidden.standardize:
            layer = in_scaling_of(
                replace(layer, center=0 * layer.center, scale=layer.scale**0), layer
            )
        return Solution(layer, *readout, report, n_parameters=nodes.size // problem.Y.shape[1])


def _starting_layer(problem: Problem) -> Layer:
    """Return the first nodes, on standardised inputs, where one decay suits every weight."""
    if isinstance(problem.hidden, RandomNodes) and problem.hidden.scheme == "auto":
        problem = replace(problem, hidden=replace(problem.hidden, scheme="normal"))
    layer = problem.layer(problem.small_network_size)
    center, spread = center_and_spread(problem.X, problem.weights)
    median, robust = robust_center_and_spread(
        problem.X[spread_rows(problem.n_rows, VALIDATION_ROWS)], spread
    )
    inflated = spread > _INFLATED * robust
    scale = np.where(inflated, robust, np.where(spread > 0, spread, 1.0))
    standard = replace(layer, center=np.where(inflated, median, center), scale=scale)
    if not (
        isinstance(problem.hidden, RandomNodes)
        and problem.hidden.scheme == "normal"
        and problem.hidden.standardize
    ):
        standard = in_scaling_of(standard, layer)
    return with_nodes(standard, standard.weights * (spread > 0)[:, None], standard.bias)
