"""Check the arguments of `fit`, and turn rows in memory into a solver's problem."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastelm._data.copies import merge_copies
from fastelm._inputs import frames
from fastelm._inputs.features import check_features, check_weights
from fastelm._inputs.targets import TASKS, Targets, check_targets, class_factors
from fastelm._linalg.sparse import take_rows
from fastelm._network.hidden import HiddenLayer
from fastelm._nodes.schemes import RandomNodes, check_hidden
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.checks import Randomness, check_choice, check_dtype, check_flag, check_integer
from fastelm._runtime.monitor import Monitor, Step
from fastelm._runtime.records import unchecked
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers import Solver, check_solver
from fastelm._solvers.protocol import Problem


class Settings(NamedTuple):
    """The arguments of `fit` other than the data."""

    solver: Solver
    n_hidden: int | None
    hidden: RandomNodes | HiddenLayer
    task: str
    intercept: bool
    class_weight: Any  # checked once the classes are known
    dtype: np.dtype[Any]
    randomness: Randomness
    n_threads: int
    monitor: Monitor

    @property
    def given_layer(self) -> HiddenLayer | None:
        return self.hidden if isinstance(self.hidden, HiddenLayer) else None

    def problem(
        self,
        X: Any,
        targets: Targets,
        weights: Array | None,
        names: tuple[str, ...] | None,
        class_order: tuple[Any, ...] | None = None,
    ) -> Problem:
        hidden = self.hidden
        return unchecked(
            Problem,
            X=X,
            Y=targets.Y,
            weights=None if weights is None else read_only(weights),
            codes=targets.codes,
            feature_names=names,
            n_threads=self.n_threads,
            monitor=self.monitor,
            classes=targets.classes,
            flat=targets.flat,
            hidden=hidden._named(names) if isinstance(hidden, HiddenLayer) else hidden,
            n_hidden=self.n_hidden,
            intercept=self.intercept,
            dtype=self.dtype,
            randomness=self.randomness,
            class_order=class_order,
        )


def check_settings(
    solver: object,
    n_hidden: int | None,
    hidden: object,
    task: str,
    intercept: bool,
    class_weight: Any = None,
    dtype: DTypeLike = "float64",
    rng: Any = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Settings:
    return Settings(
        check_solver(solver),
        None if n_hidden is None else check_integer("n_hidden", n_hidden, 1, 2**31 - 1),
        check_hidden(hidden),
        check_choice("task", task, TASKS),
        check_flag("intercept", intercept),
        class_weight,
        check_dtype("dtype", dtype),
        Randomness(rng),
        resolve_threads(n_threads),
        Monitor(progress, callback),
    )


def problem_in_memory(X: Any, y: Any, sample_weight: Any, settings: Settings) -> Problem:
    X, names = check_features(X, settings.given_layer)
    if not (settings.solver._takes_sparse or isinstance(X, np.ndarray)):
        raise ValueError(
            f"the {type(settings.solver).__name__} solver takes no sparse X; "
            f"pass X.toarray() ({8e-9 * len(X) * X.shape[1]:,.3g} GB)"
        )
    weights, used = check_weights(sample_weight, len(X)), None
    if weights is not None and not weights.all():
        used = np.flatnonzero(weights)
    targets = check_targets(y, len(X), settings.task, used)
    if weights is not None and used is not None:
        X, weights = take_rows(X, used), weights[used]
    order = None if targets.classes is None else frames.declared_order(y)
    problem = settings.problem(X, targets, weights, names, order)
    if settings.class_weight is not None:
        totals = np.empty(0) if targets.codes is None else np.bincount(targets.codes, weights)
        problem = problem.reweighted(class_factors(settings.class_weight, targets, totals))
    if problem.blind_size is None or settings.solver._cross_validates():
        problem = merge_copies(problem)
    return problem
