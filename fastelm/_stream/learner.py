"""The steps from one state of a stream to the next."""

from dataclasses import dataclass, replace

import numpy as np

from fastelm._inputs import targets
from fastelm._inputs.rows import Batch, Rows
from fastelm._network.hidden import HiddenLayer, require_size
from fastelm._nodes.schemes import RandomNodes, default_size
from fastelm._runtime.arrays import Array, read_only
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.checks import Randomness
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Problem
from fastelm._solvers.units import UnitTargets
from fastelm._stream.state import Learnt, Range, StreamState
from fastelm._stream.tally import Tally

_FLUSH_ROWS, _FLUSH_VALUES = 20_000, 2_000_000
_HARMLESS = 1e30  # smaller values cannot overflow a summary, so their batch may wait its turn


@dataclass(frozen=True, eq=False)
class Learner:
    """A stream's checked settings. Its methods return new states, and change nothing."""

    hidden: HiddenLayer | RandomNodes
    n_hidden: int | None
    task: str
    classes: Array | None
    solver: LeastSquares
    intercept: bool
    forgetting: float
    warmup_rows: int
    seed: int
    n_threads: int | None

    def expected_columns(self, state: StreamState) -> HiddenLayer | None:
        """A layer with the features, and the names if any, that a batch must have."""
        layer = state.learnt.layer if state.learnt else self.hidden
        template, names = state.template, state.feature_names
        if isinstance(layer, HiddenLayer) and (layer.feature_names or not names):
            return layer
        if template is None:
            return None
        return HiddenLayer(np.zeros((template.X.shape[1], 1)), [0], feature_names=names)

    def _admit(self, state: StreamState, batch: Batch) -> StreamState:
        """Check that a batch is like the earlier ones; the first sets the pattern."""
        X, y, _ = batch.rows
        if state.template is None:
            template = batch.rows.take(np.arange(0))
            state = replace(
                state, template=template, flat=batch.flat, categorical=batch.categorical
            )
        assert state.template is not None
        names = state.feature_names or batch.feature_names
        if X.shape[1] != state.template.X.shape[1] or batch.feature_names not in (None, names):
            raise ValueError("the streams have different columns")
        targets.require_alike(y, state.template.y)
        if self.task == "regression" and y.dtype.kind in "US":
            raise ValueError("y has text, but regression needs numbers; convert it")
        if self.task == "classification" and len(y):
            targets.check_labels(y)
        learnt = state.learnt.classes if state.learnt else None
        if self.classes is not None and len(y):
            targets.code_like(y, len(y), self.classes)
        elif self.task == "auto" and learnt is not None and not state.categorical:
            targets.require_still_classes(y, learnt)
        return replace(state, feature_names=names)

    def with_batch(self, state: StreamState, batch: Batch) -> StreamState:
        rows, count = Rows.join([batch.rows]), len(batch.rows.y)  # a copy: callers reuse buffers
        if not count:
            return state
        state = self._admit(state, batch)
        state = replace(
            state,
            pending=(*state.pending, rows),
            n_pending=state.n_pending + count,
            n_seen=state.n_seen + count,
            range=state.range
            and state.range.watch(rows.X, state.n_seen + count, state.feature_names),
        )
        due = (
            min(_FLUSH_ROWS, _FLUSH_VALUES // rows.X.shape[1]) if state.learnt else self.warmup_rows
        )
        if state.n_pending >= due:
            return self.flushed(state)
        numbers = (rows.X, rows.y) if rows.y.dtype.kind == "f" else (rows.X,)
        if any(max(array.max(), -array.min()) > _HARMLESS for array in numbers):
            self.flushed(state)  # raises now, if it is going to
        return state

    def merged(self, ours: StreamState, other: "Learner", theirs: StreamState) -> StreamState:
        if theirs.template is None:
            return ours
        ours = self._admit(ours, theirs.batch(theirs.template))
        if theirs.learnt or isinstance(other.hidden, HiddenLayer) or self.forgetting < 1:
            return self._side_by_side(ours, other, theirs)
        for rows in theirs.pending:  # rows that have no layer yet are simply replayed
            ours = self.with_batch(ours, theirs.batch(rows))
        return ours

    def _side_by_side(
        self, ours: StreamState, other: "Learner", theirs: StreamState
    ) -> StreamState:
        """Summarise each stream's waiting rows on one layer, and merge the summaries."""
        settled = ours if ours.learnt else theirs
        if settled.learnt is None:
            rows = Rows.join([*ours.pending, *theirs.pending])
            given = [s.hidden for s in (self, other) if isinstance(s.hidden, HiddenLayer)]
            decider = other if self._guesses_task and not other._guesses_task else self
            with serial_blas:
                settled = decider._settled(ours, rows, given[0] if given else self.hidden)
        assert settled.learnt is not None
        require_size(settled.learnt.layer, self.n_hidden)
        blank = replace(settled.learnt, tally=Tally(), sample=None)
        first, second = self._learnt_on(blank, ours), other._learnt_on(blank, theirs)
        learnt = first.merge(second) if ours.n_seen else second
        if self.classes is not None and learnt.classes is not None:
            targets.code_like(learnt.classes, len(learnt.classes), self.classes)
            learnt = learnt.with_classes(self.classes)
        n_seen, watched = ours.n_seen + theirs.n_seen, settled.range or theirs.range
        return replace(ours, pending=(), n_pending=0, n_seen=n_seen, learnt=learnt, range=watched)

    @property
    def _guesses_task(self) -> bool:
        return self.task == "auto" and self.classes is None

    def _learnt_on(self, blank: Learnt, state: StreamState) -> Learnt:
        """Summarise all of `state`; if it has no layer and task yet, on those of `blank`."""
        blank.require_layer(self.hidden)
        if not self._guesses_task:
            blank.require_task(classifies=self.task != "regression")
        state = replace(state, learnt=state.learnt or blank)
        for rows in state.pending:
            self._admit(state, state.batch(rows))
        return self.flushed(state).learnt or blank

    def flushed(self, state: StreamState) -> StreamState:
        if not state.pending:
            return state
        rows = Rows.join(state.pending)
        ridge = self.solver._fixed_ridge
        with serial_blas:
            if state.learnt is None:
                state = self._settled(state, rows, self.hidden)
            assert state.learnt is not None
            rng = np.random.default_rng([self.seed, state.n_seen])
            learnt = state.learnt.absorb(
                rows, self.forgetting, ridge, rng, resolve_threads(self.n_threads)
            )
        return replace(state, pending=(), n_pending=0, learnt=learnt)

    def _settled(
        self, state: StreamState, rows: Rows, hidden: HiddenLayer | RandomNodes
    ) -> StreamState:
        """Fix the task, the layer and the units of y from the first rows."""
        classes = self.classes
        if classes is None:
            classes = targets.classes_of(rows.y, self.task, state.categorical)
        problem = self.problem(state, rows, classes, hidden)
        units = UnitTargets.of(problem)
        layer = replace(problem, Y=units.Y).layer(default_size(self.warmup_rows))
        layer = layer._named(state.feature_names)
        unit = np.ones(1) if classes is not None else np.hypot(units.center, units.scale)
        watched = None if isinstance(hidden, HiddenLayer) else Range.of(rows.X)
        return replace(state, learnt=Learnt(layer, classes, unit, Tally()), range=watched)

    def problem(
        self,
        state: StreamState,
        rows: Rows,
        classes: Array | None,
        hidden: HiddenLayer | RandomNodes,
    ) -> Problem:
        codes = None if classes is None else np.searchsorted(classes, rows.y)
        if classes is None or codes is None:
            Y = read_only(np.array(rows.y.reshape(len(rows.y), -1), np.float64))
        else:
            Y = targets.class_columns(codes, len(classes))
        return Problem(
            X=read_only(rows.X),
            Y=Y,
            weights=None if rows.uneven_weights is None else read_only(rows.weights),
            codes=codes,
            classes=classes,
            flat=state.flat if classes is None else len(classes) == 2,
            feature_names=state.feature_names,
            hidden=hidden._named(state.feature_names)
            if isinstance(hidden, HiddenLayer)
            else hidden,
            n_hidden=None if isinstance(hidden, HiddenLayer) else self.n_hidden,
            intercept=self.intercept,
            dtype=np.dtype(np.float64),
            randomness=Randomness(self.seed),
            n_threads=resolve_threads(self.n_threads),
            monitor=Monitor(),
        )
