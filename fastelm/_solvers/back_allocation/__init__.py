"""Output back-allocation (Liu and Tian 2018): hidden weights computed from the targets."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from itertools import islice
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import RandomNodes
from fastelm._network.probabilities import scores_per_class
from fastelm._runtime.checks import (
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_ridge,
)
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import public
from fastelm._solvers.back_allocation import target_coding
from fastelm._solvers.back_allocation.allocation import Allocation, Point, Projection
from fastelm._solvers.back_allocation.target_coding import TargetCoding
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver
from fastelm._training.report import Report
from fastelm._training.rounds import follow
from fastelm._training.units import UnitTargets

_MARGINS = (0.2, 0.1, 0.01, 0.001)
_RIDGE_PER_ROW = 1e-6
_PRUNING_ALLOWANCE = 1e-3
_SEARCH_ROWS, _SEARCH_ROUNDS = 3000, 15


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BackAllocationReport(Report):
    """The report of `BackAllocation`. `stop_reason` is "converged", "max_rounds" or "callback".

    The objective is ‖Y - HV - c‖² + λ‖V‖², for outputs of unit variance or for the coded classes.
    It is that of the pruned model, at most 0.1% above the last entry of `history`.

    Attributes
    ----------
    alpha : ndarray
        Of each node kept.
    margin : float
        ε: the nodes' targets lie in [ε, 1 - ε].
    coding : {"regression", "ordered", "per_class"}
    class_order : ndarray or None
        The labels, from the lowest to the highest or in the turn in which they were given nodes.
    removed_nodes : ndarray
        Positions, among the `n_hidden` nodes asked for, of those that were not needed.
    ridge : float
    """

    solver: ClassVar[str] = "back_allocation"

    alpha: Array
    margin: float
    coding: str
    class_order: Array | None = None
    removed_nodes: Array
    ridge: float


@public
@dataclass(frozen=True)
class BackAllocation(Solver):
    """Give node i the weights X̃⁺·logit(αᵢ·t), t being the scaled target, and optimise α and V.

    It makes very small classifiers. For regression it is little better than a linear fit.

    Parameters
    ----------
    class_order : sequence of labels, optional
        From lowest to highest. By default that of an ordered categorical y, or else found from X.
    coding : {"auto", "ordered", "per_class"}
        Classes as one number, or nodes for each class with a joint readout. "auto" takes the first
        where an order is given, and otherwise the one with fewer training errors.
    margin : "auto" or float
        ε, in (0, 0.5). "auto" chooses among 0.2, 0.1, 0.01 and 0.001 on the training data.
    ridge : "auto" or float
        λ. "auto" is 1e-6 for each row.
    min_alpha : float
        α stays in [min_alpha, 1].
    method : {"projection", "alternation"}
        Eliminate V inside each α step, or alternate between the two as the paper does.
    init : {"spread", "random"}
        Spread α out and solve for V, or draw both at random.
    prune : bool
        Remove nodes while the refitted loss stays within 0.1%.
    rtol : float
        Stop when a round lowers the loss by less than this fraction.
    max_rounds : int

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = X[:, 0] > X[:, 1]
    >>> fastelm.fit(X, y, solver=fastelm.BackAllocation(), n_hidden=2, rng=0).score(X, y) > 0.9
    True
    """

    _takes_sparse: ClassVar[bool] = False

    class_order: Sequence[Any] | None = None
    _: KW_ONLY
    coding: Literal["auto", "ordered", "per_class"] = "auto"
    margin: Literal["auto"] | float = "auto"
    ridge: Literal["auto"] | float = "auto"
    min_alpha: float = 1e-3
    method: Literal["projection", "alternation"] = "projection"
    init: Literal["spread", "random"] = "spread"
    prune: bool = True
    rtol: float = 1e-5
    max_rounds: int = 100

    def __post_init__(self) -> None:
        if self.class_order is not None:
            if np.ndim(self.class_order) != 1:
                raise TypeError(f"class_order must be a list of labels, got {self.class_order!r}")
            vars(self).update(class_order=tuple(self.class_order))
        check_choice("coding", self.coding, ("auto", "ordered", "per_class"))
        if self.class_order is not None and self.coding == "per_class":
            raise ValueError("class_order has no effect with coding='per_class'; leave one out")
        if self.margin != "auto":
            check_number("margin", self.margin, 1e-15, 0.5, strict=True)
        check_ridge(self.ridge)
        check_number("min_alpha", self.min_alpha, 1e-100, 1, strict=True)
        check_choice("method", self.method, ("projection", "alternation"))
        check_choice("init", self.init, ("spread", "random"))
        check_flag("prune", self.prune)
        check_number("rtol", self.rtol, 0, 1)
        check_integer("max_rounds", self.max_rounds, 1)
        if self.method == "projection" and (self.ridge == 0 or self.init == "random"):
            raise ValueError("ridge=0 and init='random' each need method='alternation'")

    @classmethod
    def paper(cls, **settings: Any) -> "BackAllocation":
        """The literal steps (a) to (e): a random V, alternation, no ridge and no pruning.

        Any setting may be overridden. The paper also has no intercept: pass ``intercept=False``.
        """
        literal = cls(
            coding="ordered",
            margin=0.01,
            ridge=0.0,
            min_alpha=1e-12,
            method="alternation",
            init="random",
            prune=False,
        )
        return replace(literal, **settings)

    def _check(self, problem: Problem) -> None:
        problem.require_float64("back_allocation")
        problem.require_plain_nodes("back_allocation")
        if problem.hidden != RandomNodes():
            raise ValueError(
                "back_allocation computes its own sigmoid nodes; leave hidden out, or use "
                "solver='refine' to start from given nodes"
            )
        if problem.codes is None and (self.class_order is not None or self.coding == "per_class"):
            raise ValueError("class_order and coding need classes; pass task='classification'")

    def _codings(self, projection: Projection, profiles: Array | None) -> list[list[TargetCoding]]:
        """Return families of codings. Within a family, losses are comparable."""
        margins = _MARGINS if self.margin == "auto" else (float(self.margin),)
        problem = projection.problem
        if problem.classes is None:
            assert profiles is not None
            return [[TargetCoding("regression", margin, profiles) for margin in margins]]
        stated = problem.class_order if self.class_order is None else tuple(self.class_order)
        if stated is not None and self.coding != "per_class":
            order = target_coding.given_order(stated, problem.classes)
            return [[target_coding.ordered_coding(order, margin) for margin in margins]]
        order = target_coding.found_order(projection)
        ordered = [
            target_coding.ordered_coding(o, m) for o in (order, order[::-1]) for m in margins
        ]
        per_class = [target_coding.per_class_coding(order, margin) for margin in margins]
        if self.coding == "auto" and len(order) > 2:
            return [ordered, per_class]
        return [per_class if self.coding == "per_class" else ordered]

    def _start(
        self, projection: Projection, coding: TargetCoding, n_hidden: int
    ) -> tuple[Allocation, Iterator[Point]]:
        problem = projection.problem
        Y = coding.fitted_columns(problem)
        allocation = Allocation(
            projection, coding.node_targets(n_hidden), Y, self._ridge(projection)
        )
        shape, lowest = (n_hidden + 1, Y.shape[1]), float(self.min_alpha)
        if self.init == "random":
            readout = problem.rng.uniform(-1, 1, shape)
            readout[-1] = 0
            point = allocation.measure(
                problem.rng.uniform(lowest, 1, n_hidden), readout, refit=False
            )
        else:
            turns = np.arange(n_hidden) // len(coding.profiles)
            alpha = np.maximum(0.95 * (1 - turns / (turns[-1] + 1)), lowest)
            point = allocation.measure(alpha, np.zeros(shape), refit=True)
        if self.method == "alternation":
            return allocation, allocation.alternate(point, lowest, self.rtol)
        return allocation, allocation.descend(point, lowest, self.rtol, refit=True)

    def _ridge(self, projection: Projection) -> float:
        return (
            _RIDGE_PER_ROW * projection.total_weight if self.ridge == "auto" else float(self.ridge)
        )

    def _choose(
        self, projection: Projection, families: list[list[TargetCoding]], n_hidden: int
    ) -> TargetCoding:
        """Make a short fit with each coding; the best of each family meet on training errors."""
        if sum(map(len, families)) == 1:
            return families[0][0]
        sample = projection.sample(_SEARCH_ROWS)
        finalists = []
        for family in families:
            trials = [self._try(sample, coding, n_hidden) for coding in family]
            if family[0].name != "per_class":
                finalists.append(min(trials, key=lambda trial: trial.loss))
                continue
            # Narrow margins lower this loss by saturating the nodes, not by classifying better.
            # Take the widest whose error rate is within a standard error of the best.
            least = min(trial.error_rate for trial in trials)
            limit = least + math.sqrt(least * (1 - least) / len(sample.levels))
            finalists.append(next(trial for trial in trials if trial.error_rate <= limit))
        return min(finalists, key=lambda trial: trial.error_rate).coding

    def _try(self, sample: Projection, coding: TargetCoding, n_hidden: int) -> "_Trial":
        allocation, points = self._start(sample, coding, n_hidden)
        *_, point = islice(points, _SEARCH_ROUNDS)
        problem, error_rate = sample.problem, 0.0
        if problem.codes is not None:
            scores = allocation.hidden_rows(point.alpha).T @ coding.outputs(point.readout)
            wrong = scores_per_class(scores).argmax(axis=1) != problem.codes
            error_rate = float(np.average(wrong, weights=problem.weights))
        return _Trial(coding, point.loss, error_rate)

    def _solve(self, problem: Problem) -> Solution:
        self._check(problem)
        n_hidden = problem.n_hidden or problem.small_network_size
        require_memory(
            8.0 * n_hidden * (16 * n_hidden + 3 * len(problem.X)),
            f"back-allocation with {n_hidden:,} nodes",
            "use a smaller n_hidden",
        )
        targets = UnitTargets.of(problem)
        problem = targets.applied_to(problem)
        levels, profiles = (
            target_coding.regression_levels(problem.Y)
            if problem.codes is None
            else (problem.codes, None)
        )
        projection = Projection(problem, levels)
        coding = self._choose(projection, self._codings(projection, profiles), n_hidden)
        allocation, points = self._start(projection, coding, n_hidden)
        point, history, stop_reason = follow(points, self.max_rounds, problem.monitor)
        kept = np.arange(n_hidden)
        if self.prune:
            kept, allocation, point = allocation.prune(point, _PRUNING_ALLOWANCE)
        report = BackAllocationReport(
            stop_reason=stop_reason,
            objective=point.loss,
            history=history,
            alpha=point.alpha,
            margin=coding.margin,
            coding=coding.name,
            class_order=None if problem.classes is None else problem.classes[coding.order],
            removed_nodes=np.delete(np.arange(n_hidden), kept),
            ridge=self._ridge(projection),
        )
        readout = coding.outputs(point.readout)
        weights, intercept = targets.restore(readout[:-1], readout[-1])
        layer = allocation.layer(point.alpha)
        return Solution(layer, weights, intercept, report, n_parameters=layer.n_features)


class _Trial(NamedTuple):
    coding: TargetCoding
    loss: float
    error_rate: float
