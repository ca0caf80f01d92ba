"""Check the arguments of `fit`, and turn its rows into a solver's problem."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from numbers import Integral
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
from fastelm._inputs.guessed_classes import warn_if_amounts
from fastelm._inputs.identifiers import identifiers
from fastelm._inputs.targets import TASKS
from fastelm._network.hidden import HiddenLayer, for_columns, with_dropped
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
    encode: bool | str
    categorical: tuple[str | int, ...] | None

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
            is_multilabel=self.task == "multilabel",
        )


def _check_encoding(
    encode: Any, categorical: Any, hidden: RandomNodes | HiddenLayer
) -> tuple[bool | str, tuple[str | int, ...] | None]:
    """Return both settings. "auto" is left only where X must decide."""
    if (
        type(encode) is str and encode == "auto" and categorical is None
    ):  # the usual case, in no time
        return bool(hidden.encoder) if isinstance(hidden, HiddenLayer) else encode, None
    if not isinstance(encode, bool | np.bool_) and not (
        isinstance(encode, str) and encode == "auto"
    ):
        error = ValueError if isinstance(encode, str) else TypeError
        raise error(f"encode must be 'auto', True or False, got {encode!r}")
    encode = encode if isinstance(encode, str) else bool(encode)
    if categorical is not None:
        listed = (
            [categorical]
            if isinstance(categorical, str) or not np.iterable(categorical)
            else list(categorical)
        )
        if odd := [
            c for c in listed if isinstance(c, bool | np.bool_) or not isinstance(c, str | Integral)
        ]:
            raise TypeError(f"categorical must hold names or positions of columns, got {odd[0]!r}")
        categorical = tuple(str(c) if isinstance(c, str) else int(c) for c in listed) or None
    if categorical and encode is False:
        raise ValueError("categorical needs an encoder; leave it out, or encode=False")
    if not isinstance(hidden, HiddenLayer):
        return True if categorical else encode, categorical
    if encode not in ("auto", bool(hidden.encoder)) or (categorical and not hidden.encoder):
        raise ValueError(
            f"the given hidden layer has {'an' if hidden.encoder else 'no'} encoder, and that "
            "settles how X is read; leave encode and categorical out"
        )
    if hidden.encoder and categorical:
        hidden.encoder._require_categories(categorical)
    return bool(hidden.encoder), categorical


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
    encode: bool | str = "auto",
    categorical: Any = None,
) -> Settings:
    hidden, solver = check_hidden(hidden), check_solver(solver)
    return Settings(
        solver,
        None if n_hidden is None else check_integer("n_hidden", n_hidden, 1, 2**31 - 1),
        hidden,
        solver._task_for(check_choice("task", task, TASKS)),
        check_flag("intercept", intercept),
        class_weight,
        check_dtype("dtype", dtype),
        Randomness(rng),
        check_threads(n_threads),
        Monitor(progress, callback),
        check_flag("ordered", ordered),
        *_check_encoding(encode, categorical, hidden),
    )


def read_problem(
    X: Any, y: Any, sample_weight: Any, settings: Settings, groups: Any = None
) -> Problem:
    solver, is_folded = settings.solver, settings.ordered or groups is not None
    if is_folded and not solver._validates_on_folds:
        raise ValueError(
            f"the {type(solver).__name__} solver cannot validate on groups or with ordered=True; "
            "leave them out, or use solver='auto', 'least_squares', 'quantile' or a GLM"
        )
    if is_chunked(X):
        chunks = open_chunks(X, (y, sample_weight, groups), settings.monitor, settings.n_threads)
        if solver._reads_in_parts:
            return _sampled_problem(chunks, y, settings, is_folded)
        X, y, sample_weight, groups = chunks.load(type(solver).__name__)
    X, y, sample_weight, groups = gather(X, y, sample_weight, groups)
    batch = check_batch(
        X,
        y,
        sample_weight,
        settings.given_layer,
        settings.task,
        settings.all_threads,
        groups,
        settings.encode,
    )
    if not len(batch.y):
        raise no_rows_error()
    if not (solver._takes_sparse or isinstance(batch.X, np.ndarray) or batch.is_raw):
        raise ValueError(
            f"the {type(solver).__name__} solver takes no sparse X; "
            f"pass X.toarray() ({8e-9 * math.prod(batch.X.shape):,.3g} GB)"
        )
    return _problem_of(
        batch, decide_coding(batch, settings.task, settings.class_weight), settings, is_folded
    )


def _problem_of(
    batch: Batch,
    coding: Coding,
    settings: Settings,
    is_folded: bool,
    rows: ChunkedRows | None = None,
) -> Problem:
    """Fold and encode the batch, which is all of the rows unless it is a sample of `rows`."""
    folding = encoder = None
    if is_folded:
        batch = batch._replace(
            groups=positions(0, len(batch.y)) if batch.groups is None else batch.groups
        )
        folding = fold_groups(np.asarray(batch.groups), settings.ordered)
    given, n_rows = settings.given_layer, rows.n_rows if rows else len(batch.y)
    evidence = partial(coding.evidence, batch, n_rows, settings.ordered)
    dropped: Sequence[int] = ()
    if batch.is_raw:
        from fastelm._data.encoding import encoded, fit_encoder  # a fit to numbers needs neither

        if encoder := given and given.encoder:
            batch = encoded(encoder, folding, batch, settings.all_threads)
        else:
            encoder, batch = fit_encoder(
                batch, coding, evidence(), settings.categorical, folding, settings.all_threads, rows
            )
        rows = rows and replace(rows, encode=partial(encoded, encoder, folding, is_new=bool(given)))
    elif given:
        dropped = given._columns[1]
    elif batch.feature_names and (
        dropped := identifiers(batch.feature_names, batch.X.T, evidence())
    ):
        batch = batch.without(dropped)
        rows = rows and replace(rows, layer=with_dropped(rows.layer, dropped))
    if coding.classes is not None:
        warn_if_amounts(batch, settings.task, coding.classes)
    problem = settings.problem(batch, coding)
    if folding or encoder or rows or dropped:
        problem = altered(
            problem,
            folding=folding,
            encoder=encoder,
            dropped=dropped,
            all_rows=rows and replace(rows, folding=folding),
        )
    if not (folding or rows) and (problem.blind_size is None or settings.solver._cross_validates()):
        return merge_copies(problem)
    return problem


def _sampled_problem(chunks: Chunks, y: Any, settings: Settings, is_folded: bool) -> Problem:
    """Return a problem on a sample of the rows, with a way to all of them unless it has all."""
    given, task = settings.given_layer, settings.task
    layer = for_columns(given, chunks.n_features, chunks.feature_names)
    solver = settings.solver
    chooses = given is None or is_folded or solver._cross_validates() or solver._looks_at_rows
    seed = settings.randomness.side_seed()
    found = survey(chunks, y, layer, task, seed, chooses=chooses, encode=settings.encode)
    sample = found.sample.rows._replace(feature_names=layer.feature_names)
    coding = decide_coding(sample, task, settings.class_weight, found.class_totals)
    if chooses and len(sample.y) == found.n_rows:
        return _problem_of(sample, coding, settings, is_folded)
    totals = np.array([found.weight]) if coding.classes is None else found.class_totals
    totals = totals if coding.class_factors is None else totals * coding.class_factors
    rows = ChunkedRows(chunks, layer, task, coding, found.n_rows, totals, settings.all_threads)
    return _problem_of(sample, coding, settings, is_folded, rows)
