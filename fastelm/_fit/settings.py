"""Check the arguments of `fit` other than the data."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastelm._fit.constraints import check_interactions, check_monotone
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._inputs.targets import TASKS
from fastelm._layers.blind import BLIND_SCHEMES
from fastelm._layers.schemes import RandomNodes, check_hidden, is_adapted
from fastelm._network.layer import Layer
from fastelm._runtime.checks import Randomness, check_choice, check_dtype, check_flag, check_integer
from fastelm._runtime.monitor import Monitor, Step
from fastelm._runtime.threads import check_threads, resolve_threads
from fastelm._solvers import Solver, check_solver
from fastelm._training.problem import Problem


class Settings(NamedTuple):
    """The arguments of `fit` other than the data."""

    solver: Solver
    n_hidden: int | None
    hidden: RandomNodes | Layer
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
    monotone: Mapping[str | int, int] | None = None
    interactions: tuple[tuple[Any, ...], ...] | None = None

    @property
    def given_layer(self) -> Layer | None:
        return self.hidden if isinstance(self.hidden, Layer) else None

    @property
    def all_threads(self) -> int:
        return self.n_threads or resolve_threads(None)

    @property
    def chooses(self) -> bool:
        """Whether the nodes, their number or the ridge will depend on single rows."""
        is_blind = isinstance(self.hidden, Layer) or (
            self.n_hidden and self.hidden.scheme in BLIND_SCHEMES
        )
        return not is_blind or self.solver._cross_validates()

    @property
    def tunes_ridge(self) -> bool:
        """Whether held-out rows will judge the fit, if only for its grids."""
        return (
            self.solver._validates_on_folds and self.solver._cross_validates()
        ) or self.wants_grids

    @property
    def wants_grids(self) -> bool:
        return not self.n_hidden and self.solver._wants_grids and is_adapted(self.hidden)

    @property
    def reads_in_parts(self) -> bool:
        """A contest does, whatever the solver does on a layer of the user's."""
        is_open = not self.n_hidden and is_adapted(self.hidden)
        return self.solver._reads_in_parts or (is_open and self.solver._has_contest)

    def problem(self, batch: Batch, coding: Coding) -> Problem:
        hidden, classes, tunes_ridge = self.hidden, coding.classes, self.tunes_ridge
        if batch.feature_names and isinstance(hidden, Layer):
            hidden = hidden._named(batch.feature_names)
        return Problem.of(
            batch,
            coding,
            self.all_threads,
            self.monitor,
            classes=classes,
            coding=coding,
            flat=batch.flat if classes is None else len(classes) == 2,
            hidden=hidden,
            n_hidden=self.n_hidden,
            intercept=self.intercept,
            dtype=self.dtype,
            randomness=self.randomness,
            tunes_ridge=tunes_ridge,
            effort=self.solver._effort,
            wants_grids=self.wants_grids,
            class_order=batch.class_order,
            is_multilabel=self.task == "multilabel",
        )


def _check_encoding(
    encode: Any, categorical: Any, hidden: RandomNodes | Layer
) -> tuple[bool | str, tuple[str | int, ...] | None]:
    """Return both settings. "auto" is left only where X must decide."""
    if (
        type(encode) is str and encode == "auto" and categorical is None
    ):  # the usual case, in no time
        return bool(hidden.encoder) if isinstance(hidden, Layer) else encode, None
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
    if not isinstance(hidden, Layer):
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
    monotone: Any = None,
    interactions: Any = True,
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
        None if monotone is None else check_monotone(monotone, solver, hidden, n_hidden),
        None
        if interactions is True
        else check_interactions(interactions, solver, hidden, n_hidden),
    )
