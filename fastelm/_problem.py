"""Check the arguments of `fit`, and turn its rows into a solver's problem."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastelm._data.chunks import Chunks
from fastelm._data.copies import merge_copies
from fastelm._data.folds import fold_groups, positions
from fastelm._data.rows import ChunkedRows
from fastelm._data.storage import gather, is_chunked, open_chunks
from fastelm._data.survey import survey
from fastelm._inputs.batch import Batch, check_batch
from fastelm._inputs.coding import Coding, decide_coding
from fastelm._inputs.features import no_rows_error
from fastelm._inputs.targets import TASKS
from fastelm._network.hidden import HiddenLayer, for_columns
from fastelm._nodes.schemes import RandomNodes, check_hidden
from fastelm._runtime.checks import Randomness, check_choice, check_dtype, check_flag, check_integer
from fastelm._runtime.monitor import Monitor, Step
from fastelm._runtime.records import altered
from fastelm._runtime.threads import check_threads, resolve_threads
from fastelm._solvers import Solver, check_solver
from fastelm._solvers.problem import Problem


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
    n_threads: int | None
    monitor: Monitor
    ordered: bool

    @property
    def given_layer(self) -> HiddenLayer | None:
        return self.hidden if isinstance(self.hidden, HiddenLayer) else None

    @property
    def all_threads(self) -> int:
        return self.n_threads or resolve_threads(None)

    def problem(self, batch: Batch, coding: Coding) -> Problem:
        hidden, classes = self.hidden, coding.classes
        return Problem.of(
            batch,
            coding,
            self.all_threads,
            self.monitor,
            classes=classes,
            flat=batch.flat if classes is None else len(classes) == 2,
            hidden=hidden._named(batch.feature_names)
            if isinstance(hidden, HiddenLayer)
            else hidden,
            n_hidden=self.n_hidden,
            intercept=self.intercept,
            dtype=self.dtype,
            randomness=self.randomness,
            tunes_ridge=self.solver._validates_on_folds and self.solver._cross_validates(),
            class_order=batch.class_order,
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
    ordered: bool = False,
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
        check_threads(n_threads),
        Monitor(progress, callback),
        check_flag("ordered", ordered),
    )


def read_problem(
    X: Any, y: Any, sample_weight: Any, settings: Settings, groups: Any = None
) -> Problem:
    solver, is_folded = settings.solver, settings.ordered or groups is not None
    if is_folded and not solver._validates_on_folds:
        raise ValueError(
            f"the {type(solver).__name__} solver cannot validate on groups or with ordered=True; "
            "leave them out, or use solver='auto', 'least_squares', 'logistic' or 'quantile'"
        )
    if is_chunked(X):
        chunks = open_chunks(X, (y, sample_weight, groups), settings.monitor, settings.n_threads)
        if solver._reads_in_parts:
            return _with_validation(
                _sampled_problem(chunks, y, settings, is_folded), settings, is_folded
            )
        X, y, sample_weight, groups = chunks.load(type(solver).__name__)
    X, y, sample_weight, groups = gather(X, y, sample_weight, groups)
    batch = check_batch(
        X, y, sample_weight, settings.given_layer, settings.task, settings.all_threads, groups
    )
    if not len(batch.y):
        raise no_rows_error()
    if not (solver._takes_sparse or isinstance(batch.X, np.ndarray)):
        raise ValueError(
            f"the {type(solver).__name__} solver takes no sparse X; "
            f"pass X.toarray() ({8e-9 * math.prod(batch.X.shape):,.3g} GB)"
        )
    problem = settings.problem(batch, decide_coding(batch, settings.task, settings.class_weight))
    return _with_validation(problem, settings, is_folded)


def _with_validation(problem: Problem, settings: Settings, is_folded: bool) -> Problem:
    if is_folded:
        groups = positions(0, problem.n_rows) if problem.groups is None else problem.groups
        return problem.with_folds(groups, fold_groups(groups, settings.ordered))
    if problem.all_rows is None and (
        problem.blind_size is None or settings.solver._cross_validates()
    ):
        return merge_copies(problem)
    return problem


def _sampled_problem(chunks: Chunks, y: Any, settings: Settings, is_folded: bool) -> Problem:
    """Return a problem on a sample of the rows, with a way to all of them unless it has all."""
    given, task = settings.given_layer, settings.task
    layer = for_columns(given, chunks.n_features, chunks.feature_names)
    chooses = given is None or is_folded or settings.solver._cross_validates()
    found = survey(chunks, y, layer, task, settings.randomness.side_seed(), chooses=chooses)
    sample = found.sample.rows._replace(feature_names=layer.feature_names)
    coding = decide_coding(sample, task, settings.class_weight, found.class_totals)
    problem = settings.problem(sample, coding)
    if chooses and problem.n_rows == found.n_rows:
        return problem
    totals = np.array([found.weight]) if coding.classes is None else found.class_totals
    totals = totals if coding.class_factors is None else totals * coding.class_factors
    rows = ChunkedRows(chunks, layer, task, coding, found.n_rows, totals, problem.n_threads)
    return altered(problem, all_rows=rows)
