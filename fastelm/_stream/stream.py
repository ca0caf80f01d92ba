"""Least squares on rows that arrive in batches."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from fastelm._files.archive import FilePath, entries_under, prefixed, read_archive, write_archive
from fastelm._fit import solve
from fastelm._inputs import targets
from fastelm._inputs.rows import check_batch
from fastelm._model import Model
from fastelm._network.hidden import HiddenLayer, layer_from, require_size
from fastelm._nodes.schemes import RandomNodes, check_hidden
from fastelm._operator.summary import require_summary_memory
from fastelm._runtime.arrays import Array
from fastelm._runtime.checks import check_choice, check_flag, check_integer, check_number, check_rng
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.learner import Learner
from fastelm._stream.state import StreamState, TalliedRows
from fastelm._stream.state_file import state_entries, state_from

_FILE_KIND = "fastelm stream"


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
        self._learner = Learner(
            hidden=check_hidden(hidden),
            n_hidden=None if n_hidden is None else check_integer("n_hidden", n_hidden, 1),
            task=check_choice("task", task, targets.TASKS),
            classes=None if classes is None else targets.check_classes(classes, task),
            solver=LeastSquares(ridge),
            intercept=check_flag("intercept", intercept),
            forgetting=check_number("forgetting", forgetting, 1e-6, 1),
            warmup_rows=check_integer("warmup_rows", warmup_rows, 1),
            seed=int(check_rng(rng).integers(2**63)),
            n_threads=None if n_threads is None else resolve_threads(n_threads),
        )
        if isinstance(hidden, HiddenLayer):
            require_size(hidden, n_hidden)
        if size := self._learner.n_hidden:
            require_summary_memory(size, size, False, 2)
        self._state = StreamState()

    @property
    def n_samples(self) -> int:
        """The rows of positive weight seen so far."""
        return self._state.n_seen

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a batch of one or more rows, given as for `fit`, and return the stream."""
        batch = check_batch(X, y, sample_weight, self._learner.expected_columns(self._state))
        self._state = self._learner.with_batch(self._state, batch)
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
        self._state = self._learner.merged(self._state, other._learner, other._state)
        return self

    def model(self) -> Model:
        """Return the model for all rows so far. The stream can go on afterwards."""
        if not self._state.n_seen:
            raise ValueError("the stream has seen no rows yet; call update first")
        learner = self._learner
        state = learner.flushed(self._state)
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
        problem = learner.problem(state, learnt.sample.rows, learnt.classes, learnt.layer)
        problem = replace(
            problem, all_rows=TalliedRows(learnt, learner.forgetting, problem.effective_share())
        )
        return solve(learner.solver, problem)[0]

    def save(self, path: FilePath) -> None:
        """Write the stream atomically, for `Stream.load`. The file holds some of the rows."""
        hidden, seed = self._learner.hidden, self._learner.seed
        kind = "given" if isinstance(hidden, HiddenLayer) else "drawn"
        entries = prefixed("settings", self._settings()) | prefixed(kind, vars(hidden))
        write_archive(path, _FILE_KIND, entries | {"seed": seed} | state_entries(self._state))

    @classmethod
    def load(cls, path: FilePath, *, n_threads: int | None = None) -> "Stream":
        """Read a stream written by `save`; it goes on exactly where that one was."""
        resolve_threads(n_threads)

        def build(entries: dict[str, Array]) -> "Stream":
            given = entries_under("given", entries)
            hidden = layer_from(given) if given else RandomNodes(**entries_under("drawn", entries))
            settings = entries_under("settings", entries) | {"n_threads": n_threads}
            stream = cls._from_state(state_from(entries), hidden=hidden, **settings)
            seed = check_integer("seed", entries["seed"].item(), 0)
            stream._learner = replace(stream._learner, seed=seed)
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
        learner = self._learner
        return {"ridge": learner.solver.ridge} | {name: getattr(learner, name) for name in names}
