"""Dask arrays and frames as chunks. Dask is imported only once the caller has passed one."""

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

from fastelm._data.chunks import INPUTS, Chunks, Work, combine_present, named
from fastelm._data.dask_blocks import Blocks, aligned, count_rows, delayed, is_frame
from fastelm._data.dataset import Result
from fastelm._data.kept import Kept, Part
from fastelm._inputs.features import require_given
from fastelm._inputs.pairing import Pair, index_of, label_gaps, require_no_moves, require_same_order
from fastelm._kernels.arrays import Array
from fastelm._runtime.monitor import Monitor

_FAN_IN = 4


def _check_matrix(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D (n_samples, n_features), got {X.ndim}-D")
    return X


@contextmanager
def _naming_chunk(position: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.args = (f"in chunk {position}: {error}",)
        raise


def _in_chunk(work: Work[Result], position: int, *chunk: Any) -> Result | None:
    with _naming_chunk(position):
        if len(lengths := {count_rows(part) for part in chunk if part is not None}) > 1:
            raise ValueError(
                f"{', '.join(named(*chunk))} have {min(lengths)} to {max(lengths)} rows; "
                "partition them alike, or cut them all from one frame"
            )
        require_same_order(named(*chunk))
        return work(position, *chunk) if count_rows(chunk[1]) else None


def _label_gaps(*chunk: Any) -> dict[Pair, int]:
    return label_gaps(named(*chunk))


def _shared(work: Any) -> Any:
    """One key for the work, so that the arrays in it travel to each worker once."""
    return delayed([work], traverse=False)[0]


def _on_each(work: Work[Result], chunks: list[tuple[Any, ...]]) -> list[Any]:
    shared, run = _shared(work), delayed(_in_chunk)
    return [run(shared, position, *chunk) for position, chunk in enumerate(chunks)]


def _combined(combine: Callable[[Result, Result], Result], level: list[Any]) -> Any:
    merge = delayed(partial(combine_present, combine))
    while len(level) != 1:
        level = [merge(*level[i : i + _FAN_IN]) for i in range(0, len(level) or 1, _FAN_IN)]
    return level[0]


def _after(work: Callable[[Any], Array], part: Any) -> tuple[Any, Array | None]:
    """Dask may run a task again, so the work gets its own copy of the array that it changes."""
    part = part and part._make([*part[:-1], part[-1].copy()])
    return part, part and work([part])


class _KeptOnWorkers(Kept[Part]):
    def __init__(self, parts: Sequence[Any]) -> None:
        self._parts = parts

    def sum(self, work: Callable[[Iterable[Part]], Array]) -> Array:
        shared, run = _shared(work), delayed(_after)
        steps = [run(shared, part) for part in self._parts]
        total = _combined(operator.add, [step[1] for step in steps])
        total, *self._parts = import_module("dask").persist(total, *(step[0] for step in steps))
        found: Array = total.compute()
        return found


class DaskChunks(Chunks):
    def __init__(
        self, X: Any, others: Sequence[Any], monitor: Monitor, n_threads: int | None
    ) -> None:
        self._X, self._monitor = _check_matrix(X), monitor
        self.threads_per_chunk = n_threads or 1  # Dask runs the chunks side by side
        self.n_features = int(X.shape[1])
        self.feature_names = tuple(map(str, X.columns)) if is_frame(X) else None
        given = named(X, *others)
        for name, data in given.items():
            require_given(name, data)
        self._blocks = aligned(given)
        self._has_labels = any(map(is_frame, others))
        if is_frame(X) and any(index_of(data) is not None for data in others):
            # `from_pandas` sorts a frame by its index, and so parts it from a y that was left out.
            require_same_order(given | {"X": X.index.compute().to_frame()})

    def _chunks(self, with_X: bool = True) -> list[tuple[Any, ...]]:
        absent = [None] * len(self._blocks["y"])
        inputs = [
            self._blocks.get(name, absent) if with_X or name != "X" else absent for name in INPUTS
        ]
        return list(zip(*inputs, strict=True))

    def _reduce(
        self, work: Work[Result], combine: Callable[[Result, Result], Result], with_X: bool
    ) -> Result | None:
        chunks = self._chunks(with_X)
        gaps = [delayed(_label_gaps)(*chunk) for chunk in chunks] if self._has_labels else []
        self._monitor.begin(1, "pass")
        self._monitor.advance(0)
        results = import_module("dask").compute(_combined(combine, _on_each(work, chunks)), *gaps)
        total: Result | None = results[0]
        require_no_moves(results[1:])
        self._monitor.advance()
        return total

    def keep(self, make: Work[Part]) -> Kept[Part]:
        return _KeptOnWorkers(_on_each(make, self._chunks()))

    def load(self, solver: str) -> tuple[Any, ...]:
        n_rows = math.nan if is_frame(self._X) else self._X.shape[0]
        size = "" if math.isnan(n_rows) else f" ({8e-9 * n_rows * self.n_features:,.3g} GB)"
        raise ValueError(
            f"the {solver} solver needs all rows in one process{size}; use dask.compute(X, y) "
            "if they fit, or solver='least_squares'"
        )


def _unless_empty(
    function: Callable[..., Array], empty: Array, position: int, *chunk: Any
) -> Array:
    with _naming_chunk(position):
        return function(*chunk) if count_rows(chunk[0]) else empty


def map_dask(function: Callable[[Any, Any], Array], X: Any, offset: Any, empty: Array) -> Any:
    """Return a lazy array of `function` on each chunk; `empty` is its result for no rows."""
    arrays = import_module("dask.array")
    shared, run = _shared(function), delayed(_unless_empty)
    blocks, lengths = Blocks.of(_check_matrix(X))
    offsets: list[Any] = [None] * len(blocks)
    if offset is not None:
        require_given("offset", offset)
        blocks, offsets = aligned({"X": X, "offset": offset}).values()
        lengths = lengths if len(blocks) == len(lengths) else (math.nan,) * len(blocks)
    parts = [
        arrays.from_delayed(run(shared, empty, i, *chunk), (length, *empty.shape[1:]), meta=empty)
        for i, (length, *chunk) in enumerate(zip(lengths, blocks, offsets, strict=True))
    ]
    return arrays.concatenate(parts, allow_unknown_chunksizes=True)
