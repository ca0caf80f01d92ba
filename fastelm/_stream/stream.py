"""Least squares on rows that arrive in batches."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal, Self

import numpy as np

from fastelm._fit.settings import check_settings
from fastelm._inputs.targets import TASKS, check_classes
from fastelm._layers.schemes import RandomNodes
from fastelm._model.files import formats
from fastelm._model.files.archive import read_archive, write_archive
from fastelm._model.files.atomic import FilePath
from fastelm._model.files.migrations import restore, with_header
from fastelm._model.files.old_pickles import old_stream_entries
from fastelm._model.files.schema import Entries, pack, unpack
from fastelm._model.hidden_layer import HiddenLayer, layer_from
from fastelm._model.model import Model
from fastelm._network.layer import Layer, require_size
from fastelm._operator.accumulate import require_summary_memory
from fastelm._runtime.checks import check_choice, check_integer, check_number, check_rng
from fastelm._runtime.records import public
from fastelm._runtime.threads import check_threads
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.learner import Learner
from fastelm._stream.state import StreamState
from fastelm._stream.state_file import state_from, state_values
from fastelm._table.notations import AmbiguousColumnError


@public
class Stream:
    """Fit least squares batch by batch, in memory that does not grow with the rows.

    With the same hidden layer, a numeric ridge and exact precision, `model` equals one `fit` on all
    the rows, in any order and batches. A call that fails or is interrupted leaves the stream as it
    was. Use each stream from one thread at a time.

    Parameters
    ----------
    n_hidden, hidden, task, intercept, rng, n_threads, categorical, encode
        As for `fit`. Streams that are to be merged need the same `HiddenLayer`.
    classes : sequence, optional
        All the labels; any other is then an error. By default classes are learnt as they appear.
    ridge : "auto" or float
        As for `LeastSquares`. "auto" chooses anew for each `model`.
    precision : {"exact", "fast"}
        As for `LeastSquares`.
    forgetting : float
        In (0, 1]. Each new row, unless of weight 0, multiplies all earlier weights by this.
    warmup_rows : int
        The first rows are held back until there are this many, and then fix the scaling, the nodes,
        any encoder and an automatic task. The layer has its full size however simple they are.
        A run of identical rows at the start does not count. A warning follows if later rows lie
        far outside their range, or vary in a column that was constant.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> stream = fastelm.Stream(n_hidden=10).update(X[:100], X[:100, 0])
    >>> stream.update(X[100:], X[100:, 0]).model().score(X, X[:, 0]) > 0.99
    True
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
        precision: Literal["exact", "fast"] = "exact",
        categorical: Sequence[str | int] | None = None,
        encode: bool | Literal["auto"] = "auto",
    ) -> None:
        check_choice("task", task, [name for name in TASKS if name != "multilabel"])
        solver = LeastSquares(ridge, precision=precision)
        settings = check_settings(
            solver,
            n_hidden,
            hidden,
            task,
            intercept,
            n_threads=n_threads,
            progress=False,
            encode=encode,
            categorical=categorical,
        )
        self._learner = Learner(
            settings=settings,
            solver=solver,
            classes=None if classes is None else check_classes(classes, task),
            forgetting=check_number("forgetting", forgetting, 1e-6, 1),
            warmup_rows=check_integer("warmup_rows", warmup_rows, 1),
            seed=int(check_rng(rng).integers(2**63)),
        )
        if isinstance(hidden, Layer):
            require_size(hidden, n_hidden)
        if size := settings.n_hidden:
            require_summary_memory(size, size, False, 2)
        self._state = StreamState()

    @property
    def n_samples(self) -> int:
        """The rows of positive weight seen so far."""
        return self._state.n_seen

    def update(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from a batch of one or more rows, given as for `fit`, and return the stream."""
        state, batch = self._learner.check(self._state, X, y, sample_weight)
        try:
            self._state = self._learner.with_batch(state, batch)
        except AmbiguousColumnError as error:
            error.args = (f"{error}; if later rows settle it, start again with more warmup_rows",)
            raise
        return self

    def merge(self, other: "Stream") -> Self:
        """Add all that `other` has learnt to this stream, and return this stream.

        With `forgetting`, the two count as having run side by side: neither ages the other.
        """
        if not isinstance(other, Stream):
            raise TypeError(f"other must be a Stream, got {type(other).__name__}")
        for name in ("ridge", "precision", "intercept", "forgetting"):
            if self._settings()[name] != other._settings()[name]:
                raise ValueError(f"the streams differ in {name}; make it the same in both")
        self._state = self._learner.merged(self._state, other._learner, other._state)
        return self

    def model(self) -> Model:
        """Return the model for all rows so far. The stream can go on afterwards."""
        if not self._state.n_seen:
            raise ValueError("the stream has seen no rows yet; call update first")
        state = self._learner.flushed(self._state)
        if self._learner.is_settled(self._state):  # during the warm-up, the layer stays provisional
            self._state = state
        return self._learner.model(state)

    def save(self, path: FilePath) -> None:
        """Write the stream atomically, for `Stream.load`. The file holds some of the rows."""
        write_archive(path, self._entries())

    @classmethod
    def load(cls, path: FilePath, *, n_threads: int | None = None) -> "Stream":
        """Read a stream written by `save`; it goes on exactly where that one was."""
        resume = partial(cls.__new__(cls)._resume, check_threads(n_threads))
        return read_archive(path, formats.STREAM, resume)

    def _entries(self) -> Entries:
        state, hidden = self._state, self._learner.settings.hidden
        encode, categorical = self._learner.settings.encode, self._learner.settings.categorical
        reading = {
            "encode": None if encode == "auto" else encode,
            "categorical": categorical and json.dumps(categorical),
        }
        values = {"settings": self._settings() | reading, "seed": self._learner.seed}
        values["keeps_row_numbers"] = self._learner.keeps_row_numbers or None
        values |= {"given": hidden, "drawn": hidden} | state_values(state)
        schema = formats.stream_schema(isinstance(hidden, Layer), state.n_seen, state.n_pending)
        return with_header(formats.STREAM, pack(schema, values))

    def _resume(self, n_threads: int | None, entries: Entries) -> Self:
        given, n_pending = "given.weights" in entries, len(entries.get("pending.weights", ()))
        values = unpack(formats.stream_schema(given, entries.get("n_seen", 0), n_pending), entries)
        drawn = {
            name: value for name, value in values.get("drawn", {}).items() if value is not None
        }
        hidden = layer_from(values["given"]) if given else RandomNodes(**drawn)
        settings = values["settings"]
        settings["encode"] = "auto" if settings["encode"] is None else settings["encode"]
        settings["categorical"] = json.loads(settings["categorical"] or "null")
        Stream.__init__(self, hidden=hidden, n_threads=n_threads, **settings)
        self._learner = replace(
            self._learner,
            seed=check_integer("seed", values["seed"], 0),
            keeps_row_numbers=bool(values["keeps_row_numbers"]),
        )
        self._state = state_from(values)
        return self

    def __getstate__(self) -> tuple[Entries, int | None, dict[str, Any]]:
        """The entries of its file, its threads, and any attributes that a user has added."""
        added = {k: v for k, v in vars(self).items() if k not in ("_learner", "_state")}
        return self._entries(), self._learner.settings.n_threads, added

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, dict):  # format 1 pickled the private attributes
            learner = state.pop("_learner")
            state = old_stream_entries(learner, state.pop("_state")), learner.n_threads, state
        entries, n_threads, added = state
        restore(entries, "the pickle", formats.STREAM, partial(self._resume, n_threads))
        vars(self).update(added)

    def __repr__(self) -> str:
        stage = f"{self._state.learnt.layer!r}" if self._state.learnt else "warming up"
        return f"Stream(n_samples={self.n_samples}, {stage})"

    def _settings(self) -> dict[str, Any]:
        learner, ridge = self._learner, self._learner.solver._fixed_ridge
        shared = {
            name: getattr(learner.settings, name) for name in ("n_hidden", "task", "intercept")
        }
        own = {name: getattr(learner, name) for name in ("classes", "forgetting", "warmup_rows")}
        return (
            {"ridge": "auto" if ridge is None else ridge, "precision": learner.solver.precision}
            | shared
            | own
        )
