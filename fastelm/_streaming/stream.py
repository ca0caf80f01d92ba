"""Least squares on rows that arrive in batches."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from fastelm._core.archive import FilePath, entries_under, prefixed, read_archive, write_archive
from fastelm._core.arrays import Array, read_only
from fastelm._core.blas_threads import serial_blas
from fastelm._core.checks import (
    Randomness,
    check_choice,
    check_flag,
    check_integer,
    check_number,
    check_rng,
)
from fastelm._core.hidden import HiddenLayer, layer_from, require_size
from fastelm._core.monitor import Monitor
from fastelm._core.nodes import RandomNodes, check_hidden, default_size
from fastelm._core.summary import require_summary_memory
from fastelm._core.threads import resolve_threads
from fastelm._fit import solve
from fastelm._inputs import targets
from fastelm._inputs.rows import Batch, Rows, check_batch
from fastelm._model import Model
from fastelm._solvers.least_squares import LeastSquares
from fastelm._solvers.protocol import Problem
from fastelm._solvers.units import UnitTargets
from fastelm._streaming.state import Learnt, Range, StreamState, TalliedRows
from fastelm._streaming.state_file import state_entries, state_from
from fastelm._streaming.tally import Tally

_FILE_KIND = "fastelm stream"
_FLUSH_ROWS, _FLUSH_VALUES = 20_000, 2_000_000
_HARMLESS = 1e30  # smaller values cannot overflow a summary, so their batch may wait its turn


class Stream:
    """Fit least squares batch by batch, in memory that does not grow with the rows.

    With the same hidden layer and a numeric ridge, `model` equals one `fit` on all the rows, in any
    order and batches. A call that fails or is interrupted leaves the stream as it was. Use each
    stream from one thread at a time.

    Parameters
    ----------
    n_hidden, hidden, task, intercept, rng, n_threads
        As for `fit`. Streams that are to be merged need the same `HiddenLayer`.
    classes : sequence, optional
        All the labels; any other is then an error. By default classes are learnt as they appear.
    ridge : "auto" or float
        As for `LeastSquares`. "auto" chooses anew for each `model`.
    forgetting : float
        In (0, 1]. Each new row, unless of weight 0, multiplies all earlier weights by this.
    warmup_rows : int
        The first rows are held back until there are this many, and then fix the scaling, the nodes
        and an automatic task. A warning follows if later rows lie far outside their range.
    """

    def __init__(
        self,
        *,
        n_hidden: int | None = None,
        hidden: str | RandomNodes | HiddenLayer = "auto",
        task: str = "auto",
        classes: Any = None,
        ridge: Literal["auto"] | float = "auto",
        intercept: bool = True,
        forgetting: float = 1.0,
        warmup_rows: int = 5000,
        rng: int | np.random.Generator | None = None,
        n_threads: int | None = None,
    ) -> None:
        self._hidden = check_hidden(hidden)
        self._n_hidden = None if n_hidden is None else check_integer("n_hidden", n_hidden, 1)
        if isinstance(hidden, HiddenLayer):
            require_size(hidden, n_hidden)
        if self._n_hidden:
            require_summary_memory(self._n_hidden, self._n_hidden, False, 2)
        self._task = check_choice("task", task, targets.TASKS)
        self._classes = None if classes is None else targets.check_classes(classes, task)
        self._solver = LeastSquares(ridge)
        self._intercept = check_flag("intercept", intercept)
        self._forgetting = check_number("forgetting", forgetting, 1e-6, 1)
        self._warmup_rows = check_integer("warmup_rows", warmup_rows, 1)
        self._seed = int(check_rng(rng).integers(2**63))
        self._n_threads = None if n_threads is None else resolve_threads(n_threads)
        self._state = StreamState()

    @property
    def n_samples(self) -> int:
        """The rows of positive weight seen so far."""
        return self._state.n_seen

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a batch of one or more rows, given as for `fit`, and return the stream."""
        state = self._state
        layer = state.learnt.layer if state.learnt else self._hidden
        batch = check_batch(X, y, sample_weight, self._expected_columns(layer))
        self._state = self._with_batch(state, batch)
        return self

    def merge(self, other: "Stream") -> Self:
        """Add all that `other` has learnt to this stream, and return this stream.

        With `forgetting`, the two count as having run side by side: neither ages the other.
        """
        if not isinstance(other, Stream):
            raise TypeError(f"other must be a Stream, got {type(other).__name__}")
        for name in ("ridge", "intercept", "forgetting"):
            if self._settings()[name] != other._settings()[name]:
                raise ValueError(f"the streams differ in {name}; make it the same in both")
        if other._state.template is None:
            return self
        ours, theirs, template = self._state, other._state, other._state.template
        ours = self._admit(ours, theirs.batch(template))
        if theirs.learnt or isinstance(other._hidden, HiddenLayer) or self._forgetting < 1:
            ours = self._with_learnt(ours, other._flushed(theirs))
        else:  # rows that have no layer yet are simply replayed
            for rows in theirs.pending:
                ours = self._with_batch(ours, theirs.batch(rows))
        self._state = ours
        return self

    def model(self) -> Model:
        """Return the model for all rows so far. The stream can go on afterwards."""
        if not self._state.n_seen:
            raise ValueError("the stream has seen no rows yet; call update first")
        state = self._flushed(self._state)
        if self._state.learnt:  # during the warm-up, the layer stays provisional
            self._state = state
        learnt = state.learnt
        assert learnt is not None
        assert learnt.sample is not None
        if learnt.classes is not None and len(learnt.classes) < 2:
            raise ValueError(
                f"the stream has seen a single class, {learnt.classes[0].item()!r}; wait for "
                "another, or name them all with classes="
            )
        problem = self._problem(state, learnt.sample.rows, learnt.classes, learnt.layer)
        problem = replace(
            problem, all_rows=TalliedRows(learnt, self._forgetting, problem.effective_share())
        )
        return solve(self._solver, problem)[0]

    def save(self, path: FilePath) -> None:
        """Write the stream atomically, for `Stream.load`. The file holds some of the rows."""
        kind = "given" if isinstance(self._hidden, HiddenLayer) else "drawn"
        entries = prefixed("settings", self._settings()) | prefixed(kind, vars(self._hidden))
        write_archive(path, _FILE_KIND, entries | {"seed": self._seed} | state_entries(self._state))

    @classmethod
    def load(cls, path: FilePath, *, n_threads: int | None = None) -> "Stream":
        """Read a stream written by `save`; it goes on exactly where that one was."""
        resolve_threads(n_threads)

        def build(entries: dict[str, Array]) -> "Stream":
            given = entries_under("given", entries)
            hidden = layer_from(given) if given else RandomNodes(**entries_under("drawn", entries))
            settings = entries_under("settings", entries) | {"n_threads": n_threads}
            stream = cls._from_state(state_from(entries), hidden=hidden, **settings)
            stream._seed = check_integer("seed", entries["seed"].item(), 0)
            return stream

        return read_archive(path, _FILE_KIND, build)

    @classmethod
    def _from_state(cls, state: StreamState, **settings: Any) -> "Stream":
        stream = cls(**settings)
        stream._state = state
        return stream

    def __repr__(self) -> str:
        stage = f"{self._state.learnt.layer!r}" if self._state.learnt else "warming up"
        return f"Stream(n_samples={self.n_samples}, {stage})"

    def _settings(self) -> dict[str, Any]:
        names = ("n_hidden", "task", "classes", "intercept", "forgetting", "warmup_rows")
        return {"ridge": self._solver.ridge} | {name: getattr(self, f"_{name}") for name in names}

    def _expected_columns(self, layer: HiddenLayer | RandomNodes) -> HiddenLayer | None:
        """A layer with the features, and the names if any, that a batch must have."""
        template, names = self._state.template, self._state.feature_names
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
        if self._task == "regression" and y.dtype.kind in "US":
            raise ValueError("y has text, but regression needs numbers; convert it")
        if self._task == "classification" and len(y):
            targets.check_labels(y)
        if self._classes is not None and len(y):
            targets.code_like(y, len(y), self._classes)
        elif (
            self._task == "auto"
            and state.learnt
            and state.learnt.classes is not None
            and not state.categorical
        ):
            targets.require_still_classes(y, state.learnt.classes)
        return replace(state, feature_names=names)

    def _with_batch(self, state: StreamState, batch: Batch) -> StreamState:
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
            min(_FLUSH_ROWS, _FLUSH_VALUES // rows.X.shape[1])
            if state.learnt
            else self._warmup_rows
        )
        if state.n_pending >= due:
            return self._flushed(state)
        numbers = (rows.X, rows.y) if rows.y.dtype.kind == "f" else (rows.X,)
        if any(max(array.max(), -array.min()) > _HARMLESS for array in numbers):
            self._flushed(state)  # raises now, if it is going to
        return state

    def _with_learnt(self, ours: StreamState, theirs: StreamState) -> StreamState:
        """Add a flushed state, whose layer this stream takes if it has none yet."""
        learnt = theirs.learnt
        assert learnt is not None
        learnt.require_layer(self._hidden)
        require_size(learnt.layer, self._n_hidden)
        if self._task != "auto" or self._classes is not None:
            learnt.require_task(classifies=self._task != "regression")
        if self._classes is not None and learnt.classes is not None:
            targets.code_like(learnt.classes, len(learnt.classes), self._classes)
            learnt = learnt.with_classes(self._classes)
        ours = self._flushed(ours, learnt.layer)
        return replace(
            ours,
            learnt=ours.learnt.merge(learnt) if ours.learnt else learnt,
            n_seen=ours.n_seen + theirs.n_seen,
            range=ours.range or theirs.range,
        )

    def _flushed(self, state: StreamState, layer: HiddenLayer | None = None) -> StreamState:
        if not state.pending:
            return state
        rows = Rows.join(state.pending)
        ridge = None if self._solver.ridge == "auto" else float(self._solver.ridge)
        with serial_blas:
            if state.learnt is None:
                state = self._settled(state, rows, layer or self._hidden)
            assert state.learnt is not None
            rng = np.random.default_rng([self._seed, state.n_seen])
            learnt = state.learnt.absorb(
                rows, self._forgetting, ridge, rng, resolve_threads(self._n_threads)
            )
        return replace(state, pending=(), n_pending=0, learnt=learnt)

    def _settled(
        self, state: StreamState, rows: Rows, hidden: HiddenLayer | RandomNodes
    ) -> StreamState:
        """Fix the task, the layer and the units of y from the first rows."""
        classes = self._classes
        if classes is None:
            classes = targets.classes_of(rows.y, self._task, state.categorical)
        problem = self._problem(state, rows, classes, hidden)
        units = UnitTargets.of(problem)
        layer = replace(problem, Y=units.Y).layer(default_size(self._warmup_rows))
        layer = layer._named(state.feature_names)
        unit = np.ones(1) if classes is not None else np.hypot(units.center, units.scale)
        watched = None if isinstance(hidden, HiddenLayer) else Range.of(rows.X)
        return replace(state, learnt=Learnt(layer, classes, unit, Tally()), range=watched)

    def _problem(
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
            n_hidden=None if isinstance(hidden, HiddenLayer) else self._n_hidden,
            intercept=self._intercept,
            dtype=np.dtype(np.float64),
            randomness=Randomness(self._seed),
            n_threads=resolve_threads(self._n_threads),
            monitor=Monitor(),
        )
