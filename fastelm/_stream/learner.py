"""The steps from one state of a stream to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fastelm._data.encoding import encoded, fit_encoder, with_features
from fastelm._data.storage import gather
from fastelm._fit.entry import fit_problem
from fastelm._fit.settings import Settings
from fastelm._inputs import targets
from fastelm._inputs.batch import Batch, check_batch
from fastelm._inputs.coding import Coding, classes_of, require_still_classes
from fastelm._inputs.guessed_classes import warn_if_amounts
from fastelm._inputs.identifiers import identifiers
from fastelm._kernels.arrays import Array
from fastelm._layers.schemes import RandomNodes, default_size, is_adapted
from fastelm._linalg.sparse import SparseRows
from fastelm._model.model import Model
from fastelm._network.layer import (
    Layer,
    for_columns,
    in_scaling_of,
    require_size,
    with_dropped,
    with_nodes,
)
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.checks import Randomness
from fastelm._runtime.records import altered
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.late_levels import late_levels, with_levels
from fastelm._stream.state import Learnt, StreamState
from fastelm._stream.tally import Tally
from fastelm._stream.watch import Range, warn_of_filled_columns
from fastelm._table.kinds import declared_columns
from fastelm._table.table import Layout
from fastelm._training.problem import Problem
from fastelm._training.units import UnitTargets

_FLUSH_ROWS, _FLUSH_VALUES = 20_000, 2_000_000
_LEAST_IDLE_ROWS = 20
_HARMLESS = 1e30  # smaller values cannot overflow a summary, so their batch may wait its turn


def _encoded_for(layer: Layer | None, state: StreamState) -> StreamState:
    """Return a state whose waiting rows, if they are raw, are the features that `layer` takes."""
    if layer is None or state.learnt or not state.pending:
        return state
    rows = state.described(Batch.join(state.pending))
    if not (rows.is_raw and layer.encoder):
        if rows.is_raw:
            raise ValueError("one stream has raw columns, but the other's layer has no encoder")
        return state
    table = rows.X.arranged(layer.encoder._layout)
    rows = encoded(layer.encoder, None, rows._replace(X=table))
    return replace(state, pending=(rows,), template=rows.take(np.arange(0)))


def _has_woken(idle: Learnt, rows: Batch) -> bool:
    return idle.sample is not None and bool(np.not_equal(rows.X, idle.sample.rows.X[0]).any())


def _layer_for(problem: Problem, size: int) -> Layer:
    """Later rows may need what the first did not, so a search that wants few nodes gets more."""
    layer = problem.layer(size)
    hidden, n_more = problem.hidden, size - layer.n_hidden
    is_short = n_more > 0 and not (problem.n_hidden or layer.n_direct) and layer.weights.any()
    if not (is_short and isinstance(hidden, RandomNodes) and is_adapted(hidden)):
        return layer
    more = altered(problem, hidden=replace(hidden, scheme="sparse")).layer(n_more)
    more = in_scaling_of(layer, more)
    weights, bias = np.hstack([layer.weights, more.weights]), np.append(layer.bias, more.bias)
    return with_nodes(layer, weights, bias)


@dataclass(frozen=True, eq=False)
class Learner:
    """A stream's checked settings. Its methods return new states, and change nothing."""

    settings: Settings  # those that `fit` has too
    solver: LeastSquares
    classes: Array | None
    forgetting: float
    warmup_rows: int
    seed: int
    keeps_row_numbers: bool = False  # in a frame of numbers, as streams did before format 3

    @property
    def _task(self) -> str:
        return self.settings.task if self.classes is None else "classification"

    def check(
        self, state: StreamState, X: Any, y: Any, sample_weight: Any
    ) -> tuple[StreamState, Batch]:
        """Return the state with any new levels of the batch, and the batch as it takes it."""
        layer, template = (
            state.learnt.layer if state.learnt else self.settings.given_layer,
            state.template,
        )
        encode = False if layer else self.settings.encode  # a layer settles how X is read
        if template is not None and not (layer and layer.encoder):
            # Its columns, and their names if any, hold for every batch.
            layer = for_columns(layer, template.X.shape[1], template.feature_names)
        X, y, sample_weight = gather(X, y, sample_weight)
        batch = check_batch(X, y, sample_weight, layer, self._task, encode=encode)
        if layer and layer.encoder and len(batch.y):
            warn_of_filled_columns(layer.encoder, batch.X)
            if state.learnt and not self.settings.given_layer:
                state = self._with_levels(state, late_levels(layer, batch.X))
            encoder = (state.learnt.layer if state.learnt else layer).encoder
            assert encoder is not None
            return state, encoded(encoder, None, batch)
        if batch.is_raw:
            declared_columns(
                self.settings.categorical, Layout(batch.X.shape[1], batch.feature_names)
            )
        if isinstance(batch.X, SparseRows):
            raise TypeError(
                "X is sparse, which only `fit` takes; convert this batch with .toarray()"
            )
        return state, batch

    def _with_levels(self, state: StreamState, late: dict[int, list[str]]) -> StreamState:
        for column, levels in late.items():
            state = with_levels(self.flushed(state), column, levels)
        return state

    def _admit(self, state: StreamState, batch: Batch) -> StreamState:
        """Check that a batch is like the earlier ones; the first sets the pattern."""
        template = batch.take(np.arange(0)) if state.template is None else state.template
        names = template.feature_names or batch.feature_names
        if batch.X.shape[1] != template.X.shape[1] or batch.feature_names not in (None, names):
            raise ValueError("the streams have different columns")
        targets.require_alike(batch.y, template.y)
        learnt = state.learnt.classes if state.learnt else None
        if self.classes is not None:
            targets.require_known(batch.y, self.classes)
        elif self._task == "auto" and learnt is not None and not template.categorical:
            require_still_classes(batch.y, learnt)
        return replace(state, template=template._replace(feature_names=names))

    def with_batch(self, state: StreamState, batch: Batch) -> StreamState:
        if not (count := len(batch.y)):
            return state
        state = self._admit(state, batch)
        rows = state.described(Batch.join([batch]))  # a copy: callers reuse buffers
        pending = (*state.pending, rows)
        if rows.is_raw or pending[0].is_raw:  # joining refuses a column that has changed its type
            pending = (Batch.join(pending),)
        state = replace(
            state,
            pending=pending,
            n_pending=state.n_pending + count,
            n_seen=state.n_seen + count,
            range=state.range
            and state.range.watch(
                rows.X, state.n_seen + count, self.forgetting, rows.feature_names
            ),
        )
        due = (
            min(_FLUSH_ROWS, _FLUSH_VALUES // rows.X.shape[1])
            if self.is_settled(state)
            else self.warmup_rows
        )
        if state.n_pending >= due:
            return self.flushed(state) if self.is_settled(state) else self._warmed_up(state)
        numbers = [rows.X] * (not rows.is_raw) + [rows.y] * (rows.y.dtype.kind == "f")
        if any(float(max(array.max(), -array.min())) > _HARMLESS for array in numbers):
            self.flushed(state)  # raises now, if it is going to
        return state

    def is_settled(self, state: StreamState) -> bool:
        """Whether the layer is final. One that was drawn on rows all alike can use no feature."""
        return state.learnt is not None and bool(
            self.settings.given_layer or state.learnt.uses_features
        )

    def _warmed_up(self, state: StreamState) -> StreamState:
        """Fix the layer, unless the stream began idle: those rows do not count for its warm-up."""
        if (rows := Batch.join(state.pending)).is_raw:
            return self.flushed(state)
        first = state.learnt.sample.rows.X[0] if state.learnt and state.learnt.sample else rows.X[0]
        n_idle = int(np.append(np.not_equal(rows.X, first).any(axis=1), True).argmax())
        if self.settings.given_layer or n_idle < max(_LEAST_IDLE_ROWS, len(rows.y) // 10):
            return self.flushed(state)
        state = self.flushed(replace(state, pending=(rows.take(slice(n_idle)),)))
        # The rest is new to the stream again, and waits for a whole warm-up.
        rest = rows.take(slice(n_idle, None))
        return self.with_batch(replace(state, n_seen=state.n_seen - len(rest.y)), rest)

    def merged(self, ours: StreamState, other: "Learner", theirs: StreamState) -> StreamState:
        if theirs.template is None:
            return ours
        if theirs.learnt or other.settings.given_layer:
            ours = _encoded_for(
                theirs.learnt.layer if theirs.learnt else other.settings.given_layer, ours
            )
        theirs = _encoded_for(
            ours.learnt.layer if ours.learnt else self.settings.given_layer, theirs
        )
        assert theirs.template is not None
        ours = self._admit(ours, theirs.template)
        for rows in theirs.pending:  # they were checked for the other's task
            targets.check_targets(rows.y, len(rows.y), self._task)
        if theirs.learnt or other.settings.given_layer or self.forgetting < 1:
            return self._side_by_side(ours, other, theirs)
        for rows in theirs.pending:  # rows that have no layer yet are simply replayed
            ours = self.with_batch(ours, rows)
        return ours

    def _side_by_side(
        self, ours: StreamState, other: "Learner", theirs: StreamState
    ) -> StreamState:
        """Summarise each stream's waiting rows on one layer, and merge the summaries."""
        settled = ours if ours.learnt else theirs
        if settled.learnt is None:
            rows = Batch.join([*ours.pending, *theirs.pending])
            given = self.settings.given_layer or other.settings.given_layer
            decider = other if self._task == "auto" != other._task else self
            if rows.is_raw:
                raise ValueError(
                    "streams of raw tables that forget can merge only on one encoder; give both "
                    "the same layer with hidden="
                )
            with serial_blas:
                settled, _ = decider._settled(ours, rows, given or self.settings.hidden)
        assert settled.learnt is not None
        require_size(settled.learnt.layer, self.settings.n_hidden)
        blank = replace(settled.learnt, tally=Tally(), sample=None)
        first, second = self._learnt_on(blank, ours), other._learnt_on(blank, theirs)
        learnt = first.merge(second) if ours.n_seen else second
        if self.classes is not None and learnt.classes is not None:
            targets.require_known(learnt.classes, self.classes)
            learnt = learnt.with_classes(self.classes)
        n_seen, watched = ours.n_seen + theirs.n_seen, settled.range or theirs.range
        return replace(ours, pending=(), n_pending=0, n_seen=n_seen, learnt=learnt, range=watched)

    def _learnt_on(self, blank: Learnt, state: StreamState) -> Learnt:
        """Summarise all of `state`; if it has no layer and task yet, on those of `blank`."""
        blank.require_layer(self.settings.hidden)
        if self._task != "auto":
            blank.require_task(classifies=self._task != "regression")
        state = replace(state, learnt=state.learnt or blank)
        for rows in state.pending:
            self._admit(state, rows)
        return self.flushed(state).learnt or blank

    def flushed(self, state: StreamState) -> StreamState:
        if not state.pending:
            return state
        rows, n_threads = Batch.join(state.pending), self.settings.all_threads
        with serial_blas:
            if state.learnt is None:
                state, rows = self._settled(state, rows, self.settings.hidden)
            elif not self.is_settled(state) and _has_woken(idle := state.learnt, rows):
                state, rows = self._settled(state, rows, self.settings.hidden, idle)
            assert state.learnt is not None
            rng = np.random.default_rng([self.seed, state.n_seen])
            learnt = state.learnt.absorb(rows, self.forgetting, self.solver, rng, n_threads)
        return replace(state, pending=(), n_pending=0, learnt=learnt)

    def _settled(
        self,
        state: StreamState,
        rows: Batch,
        hidden: Layer | RandomNodes,
        idle: Learnt | None = None,
    ) -> tuple[StreamState, Batch]:
        """Fix the task, any encoder, the layer and the units of y from the first rows."""
        rows = state.described(rows)
        if idle:
            classes = None if idle.classes is None else np.union1d(idle.classes, rows.y)
        else:
            classes = classes_of(rows, self._task) if self.classes is None else self.classes
        encoder = hidden.encoder if isinstance(hidden, Layer) else None
        evidence = (coding := Coding(classes)).evidence(rows, len(rows.y))
        dropped: Sequence[int] = ()
        if rows.is_raw:
            categorical, n_threads = self.settings.categorical, self.settings.all_threads
            encoder, rows = fit_encoder(rows, coding, evidence, categorical, None, n_threads)
            rows = with_features(rows, n_threads)
            state = replace(state, template=rows.take(np.arange(0)))
        elif not (isinstance(hidden, Layer) or self.keeps_row_numbers):
            rows = rows.without(dropped := identifiers(rows.feature_names, rows.X.T, evidence))
        if classes is not None and not idle:
            warn_if_amounts(rows, self._task, classes, rows.X, classes.searchsorted(rows.y))
        problem = self._problem(rows, classes, hidden)
        units = UnitTargets.of(problem)
        layer = _layer_for(units.applied_to(problem), default_size(self.warmup_rows))
        layer = altered(with_dropped(layer, dropped), encoder=encoder)
        unit = np.ones(1) if classes is not None else np.hypot(units.center, units.scale)
        watched = None if isinstance(hidden, Layer) or not layer.weights.any() else Range.of(rows.X)
        learnt = Learnt(layer, classes, unit, Tally())
        return replace(
            state, learnt=learnt.after_idling(idle) if idle else learnt, range=watched
        ), rows

    def _problem(self, rows: Batch, classes: Array | None, hidden: Layer | RandomNodes) -> Problem:
        settings = self.settings._replace(
            hidden=hidden,
            n_hidden=None if isinstance(hidden, Layer) else self.settings.n_hidden,
            randomness=Randomness(self.seed),
        )
        return settings.problem(rows, Coding(classes))

    def model(self, state: StreamState) -> Model:
        """Return the model for a state that has no waiting rows."""
        learnt = state.learnt
        assert learnt is not None
        assert learnt.sample is not None
        if learnt.classes is not None and len(learnt.classes) < 2:
            raise ValueError(
                f"the stream has seen a single class, {learnt.classes[0].item()!r}; wait for "
                "another, or name them all with classes="
            )
        problem = self._problem(state.described(learnt.sample.rows), learnt.classes, learnt.layer)
        return fit_problem(
            self.solver,
            altered(
                problem,
                encoder=learnt.layer.encoder,
                dropped=learnt.layer._columns[1],
                all_rows=learnt.all_rows(problem.n_threads),
            ),
            # With a given ridge, a stream must stay the ridge regression that `fit` gives.
            base_rates=self.solver._cross_validates(),
        ).model
