"""The entry point: check, encode the targets, run one solver, build the model."""

from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastelm._core.arrays import Array, read_only
from fastelm._core.checks import check_choice, check_flag, check_integer, check_rng
from fastelm._core.copies import merge_copies
from fastelm._core.hidden import HiddenLayer
from fastelm._core.monitor import Monitor, Step
from fastelm._core.nodes import RandomNodes
from fastelm._core.sparse import take_rows
from fastelm._core.threads import resolve_threads, serial_blas
from fastelm._inputs import frames
from fastelm._inputs.features import check_features, check_weights
from fastelm._inputs.targets import TASKS, Targets, check_targets, class_factors
from fastelm._large.chunks import Chunks, DiskChunks, is_large
from fastelm._large.dask_chunks import DaskChunks, is_dask
from fastelm._large.passes import ChunkedRows, survey
from fastelm._model import Model
from fastelm._solvers import SOLVERS
from fastelm._solvers.calibration import sharpness_for
from fastelm._solvers.protocol import Problem, Solver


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
    X : array-like of shape (n_samples, n_features)
        Finite numbers in any units: an array, a list, a pandas or Polars frame, a SciPy sparse
        matrix, a memmap, h5py or Zarr array, or a Dask array or frame.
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
    solver = check_solver(solver)
    hidden = check_hidden(hidden)
    check_choice("task", task, TASKS)
    settings: dict[str, Any] = {
        "n_hidden": None if n_hidden is None else check_integer("n_hidden", n_hidden, 1, 2**31 - 1),
        "intercept": check_flag("intercept", intercept),
        "dtype": _check_dtype(dtype),
        "rng": check_rng(rng),
        "n_threads": resolve_threads(n_threads),
        "monitor": Monitor(progress, callback),
    }
    with closing(settings["monitor"]):
        if is_dask(X) or is_large(X):
            source = DaskChunks if is_dask(X) else DiskChunks
            chunks = source(X, y, sample_weight, settings["monitor"], n_threads)
            if solver._reads_in_parts:
                return solve(
                    solver, *_chunked_problem(chunks, y, hidden, task, class_weight, settings)
                )
            X, y, sample_weight = chunks.load(type(solver).__name__)
        X, names = check_features(X, hidden if isinstance(hidden, HiddenLayer) else None)
        weights = check_weights(sample_weight, len(X))
        used = slice(None) if weights is None or weights.all() else np.flatnonzero(weights)
        targets = check_targets(y, len(X), task, used)
        problem = _problem(
            take_rows(X, used),
            targets,
            None if weights is None else weights[used],
            names,
            hidden,
            settings,
        )
        if class_weight is not None:
            totals = (
                np.bincount(targets.codes, problem.weights)
                if targets.codes is not None
                else np.empty(0)
            )
            problem = problem.reweighted(class_factors(class_weight, targets, totals))
        if isinstance(hidden, RandomNodes) or solver._cross_validates():
            problem = merge_copies(problem)
        return solve(solver, replace(problem, class_order=frames.declared_order(y)), targets.flat)


def _problem(
    X: Any,
    targets: Targets,
    weights: Array | None,
    names: tuple[str, ...] | None,
    hidden: RandomNodes | HiddenLayer,
    settings: dict[str, Any],
) -> Problem:
    return Problem(
        X=X,
        Y=targets.Y,
        weights=None if weights is None else read_only(weights),
        codes=targets.codes,
        classes=targets.classes,
        feature_names=names,
        hidden=hidden._named(names) if isinstance(hidden, HiddenLayer) else hidden,
        **settings,
    )


def _chunked_problem(
    chunks: Chunks,
    y: Any,
    hidden: RandomNodes | HiddenLayer,
    task: str,
    class_weight: Any,
    settings: dict[str, Any],
) -> tuple[Problem, bool]:
    """Return a problem on a sample that leads to all the rows, and whether outputs are 1-D."""
    layer = hidden if isinstance(hidden, HiddenLayer) else None
    is_numeric = task == "regression" or (
        task == "auto" and str(getattr(y, "dtype", "")).startswith("float")
    )
    seed = int(settings["rng"].spawn(1)[0].integers(2**63))
    # Rows of X are needed only to draw nodes and to calibrate probabilities.
    found = survey(chunks, layer, task, seed, with_X=layer is None or not is_numeric)
    X, values, _ = rows = found.sample.rows
    task = "classification" if task == "auto" and found.categorical else task
    targets = check_targets(
        values if found.flat else values.reshape(len(X), -1), len(X), task, slice(None)
    )
    problem = _problem(
        read_only(X), targets, rows.uneven_weights, chunks.feature_names, hidden, settings
    )
    factors = None
    if class_weight is not None:
        totals = np.array([weight for _, weight in sorted(found.label_weights.items())])
        problem = problem.reweighted(factors := class_factors(class_weight, targets, totals))
    all_rows = ChunkedRows(
        chunks, found.n_rows, targets.classes, factors, problem.effective_share()
    )
    return replace(problem, all_rows=all_rows), targets.flat


def solve(solver: Solver, problem: Problem, flat: bool) -> Model:
    """Run the solver, and wrap its solution in a model whose outputs are 1-D if `flat`."""
    with serial_blas:
        solution = solver._solve(problem)
        sharpness = sharpness_for(solver, problem, solution)
    return Model(
        hidden=solution.hidden,
        output_weights=solution.output_weights[:, 0] if flat else solution.output_weights,
        intercept=solution.intercept[0] if flat else solution.intercept,
        report=solution.report,
        classes=problem.classes,
        sharpness=sharpness,
        dtype=problem.dtype.name,
    )


def check_solver(name: object) -> Solver:
    if isinstance(name, Solver):
        return name
    if isinstance(name, type) and issubclass(name, Solver):
        raise TypeError(f"solver must be an instance: write {name.__name__}(), with the brackets")
    return SOLVERS[check_choice("solver", name, SOLVERS)]()


def check_hidden(hidden: object) -> RandomNodes | HiddenLayer:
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
