"""The entry point: check, encode the targets, run one solver, build the model."""

from collections.abc import Callable, Mapping
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastelm._core.arrays import read_only
from fastelm._core.checks import check_choice, check_flag, check_integer, check_rng
from fastelm._core.hidden import HiddenLayer
from fastelm._core.mapping import Mapper, Network
from fastelm._core.monitor import Monitor, Step
from fastelm._core.nodes import RandomNodes
from fastelm._core.probabilities import fit_sharpness, scores_per_class
from fastelm._core.threads import resolve_threads, serial_blas
from fastelm._inputs import frames
from fastelm._inputs.features import check_features, check_weights
from fastelm._inputs.targets import check_targets, weigh_classes
from fastelm._model import Model
from fastelm._solvers import SOLVERS
from fastelm._solvers.protocol import Problem, Solution, Solver


def fit(
    X: Any,
    y: Any,
    *,
    solver: str | Solver = "least_squares",
    n_hidden: int | None = None,
    hidden: str | RandomNodes | HiddenLayer = "auto",
    task: str = "auto",
    intercept: bool = True,
    sample_weight: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    dtype: DTypeLike = "float64",
    rng: int | np.random.Generator | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Model:
    """Fit an Extreme Learning Machine.

    Parameters
    ----------
    X : array, list, or pandas or Polars frame of shape (n_samples, n_features)
        Finite numbers in any units.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Numbers, or one label a row.
    solver : str or solver settings
        A name means that solver with its defaults.
    n_hidden : int, optional
        The number of hidden nodes. By default it is chosen from the data.
    hidden : str, RandomNodes or HiddenLayer
        How to draw the nodes (a string is a `RandomNodes` scheme), or a finished layer.
    task : {"auto", "regression", "classification"}
        "auto" takes text, booleans, categoricals and integers with at most 20 distinct values as
        classes, and warns where it has to guess.
    intercept : bool
        Whether to fit a constant term. It is never penalised.
    sample_weight : array-like of shape (n_samples,), optional
        Multiplies each row's loss. A row of weight 0 is left out.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows: so that all classes weigh the same, or by
        the positive factor given for its label.
    dtype : {"float64", "float32"}
        The type in which H is computed.
    rng : int or numpy.random.Generator, optional
        The source of all randomness. Global random state is never used.
    n_threads : int, optional
        By default, all cores available to the process.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook after two seconds.
    callback : callable, optional
        Called with a `Step` after each iteration; returning True stops the fit.

    Returns
    -------
    Model
    """
    if not isinstance(solver, Solver):
        solver = _named_solver(solver)
    hidden = _check_hidden(hidden)
    X, feature_names = check_features(X, hidden if isinstance(hidden, HiddenLayer) else None)
    if isinstance(hidden, HiddenLayer) and feature_names and not hidden.feature_names:
        hidden = HiddenLayer(**{**vars(hidden), "feature_names": feature_names})
    weights = check_weights(sample_weight, len(X))
    used = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
    targets = check_targets(y, len(X), task, used)
    weights = weigh_classes(class_weight, targets, None if weights is None else weights[used])
    problem = Problem(
        X=read_only(X[used]),
        Y=targets.Y,
        weights=None if weights is None else read_only(weights),
        codes=targets.codes,
        classes=targets.classes,
        class_order=frames.declared_order(y),
        feature_names=feature_names,
        hidden=hidden,
        n_hidden=None if n_hidden is None else check_integer("n_hidden", n_hidden, 1, 2**31 - 1),
        intercept=check_flag("intercept", intercept),
        dtype=_check_dtype(dtype),
        rng=check_rng(rng),
        n_threads=resolve_threads(n_threads),
        monitor=Monitor(progress, callback),
    )
    with serial_blas, closing(problem.monitor):
        solution = solver._solve(problem)
        sharpness = _sharpness(problem, solution)
    return Model(
        hidden=solution.hidden,
        output_weights=solution.output_weights[:, 0] if targets.flat else solution.output_weights,
        intercept=solution.intercept[0] if targets.flat else solution.intercept,
        report=solution.report,
        classes=targets.classes,
        sharpness=sharpness,
        dtype=problem.dtype.name,
    )


def _named_solver(name: object) -> Solver:
    if isinstance(name, type) and issubclass(name, Solver):
        raise TypeError(f"solver must be an instance: write {name.__name__}(), with the brackets")
    return SOLVERS[check_choice("solver", name, SOLVERS)]()


def _check_hidden(hidden: object) -> RandomNodes | HiddenLayer:
    if isinstance(hidden, RandomNodes | HiddenLayer):
        return hidden
    if not isinstance(hidden, str):
        raise TypeError(
            f"hidden must be a scheme's name, a RandomNodes or a HiddenLayer, got {hidden!r}; "
            "the number of nodes is n_hidden"
        )
    try:
        return RandomNodes(hidden)
    except ValueError as error:
        raise ValueError(f"hidden: {error}") from None


def _check_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    try:
        name: object = np.dtype(dtype).name
    except TypeError:
        name = dtype
    return np.dtype(check_choice("dtype", name, ("float64", "float32")))


def _sharpness(problem: Problem, solution: Solution) -> float:
    if problem.codes is None:
        return 1.0
    sample, scores = problem.take(problem.calibration_rows()), solution.left_out
    if scores is None:  # solvers with few nodes fit their own rows little better than new ones
        network = Network(
            Mapper(solution.hidden, problem.dtype), solution.output_weights, solution.intercept
        )
        scores = network.outputs(sample.X, problem.n_threads)
    return fit_sharpness(scores_per_class(scores), np.asarray(sample.codes), sample.weights)
