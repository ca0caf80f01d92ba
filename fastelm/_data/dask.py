"""Dask arrays and frames as chunks. Dask is imported only once the caller has passed one."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.chunks import Chunks, Work, combine_present
from fastelm._data.dataset import Result
from fastelm._inputs.numbers import as_array
from fastelm._runtime.arrays import Array
from fastelm._runtime.monitor import Monitor

_FAN_IN = 4


def is_dask(data: object) -> bool:
    return hasattr(type(data), "__dask_graph__")


def _is_frame(data: Any) -> bool:
    return hasattr(data, "map_partitions")


def _by_rows(data: Any) -> Any:
    return (
        data
        if _is_frame(data) or data.ndim == 1
        else data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
    )


def _lengths(data: Any) -> tuple[float, ...]:
    """Each chunk's rows; NaN where Dask does not know."""
    return (math.nan,) * data.npartitions if _is_frame(data) else tuple(data.chunks[0])


def _measured(data: Any) -> Any:
    if _is_frame(data):
        return data.to_dask_array(lengths=True)
    return data.copy().compute_chunk_sizes() if np.isnan(_lengths(data)).any() else data


def _blocks(data: Any) -> list[Any]:
    # Fusing tasks would make X and y each recompute a source that they share.
    return list(
        np.ravel(data.to_delayed(optimize_graph=False))
        if not _is_frame(data)
        else data.to_delayed()
    )


def _check_matrix(X: Any) -> Any:
    if X.ndim != 2:
        raise ValueError(f"X must be 2-D (n_samples, n_features), got {X.ndim}-D")
    return _by_rows(X)


@contextmanager
def _naming_chunk(position: int) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        error.args = (f"in chunk {position}: {error}",)
        raise


def _in_chunk(work: Work[Result], position: int, X: Any, y: Any, weights: Any) -> Result | None:
    with _naming_chunk(position):
        if len(lengths := {len(part) for part in (X, y, weights) if part is not None}) > 1:
            raise ValueError(
                f"X, y and sample_weight have {min(lengths)} to {max(lengths)} rows; "
                "partition them alike, or convert them with .to_dask_array(lengths=True)"
            )
        return work(position, X, y, weights) if len(y) else None


class DaskChunks(Chunks):
    def __init__(
        self, X: Any, y: Any, weights: Any, monitor: Monitor, n_threads: int | None
    ) -> None:
        self._X, self._monitor = _check_matrix(X), monitor
        self.threads_per_chunk = n_threads or 1  # Dask runs the chunks side by side
        self.n_features, self.has_names = int(X.shape[1]), _is_frame(X)
        self._y = self._aligned("y", y)
        self._weights = (
            [None] * len(self._y) if weights is None else self._aligned("sample_weight", weights)
        )

    def _aligned(self, name: str, data: Any) -> list[Any]:
        """Return `data` cut like X. Unknown chunks are taken to match if they are as many."""
        import dask.array

        wanted = _lengths(self._X)
        if is_dask(data):
            data = _by_rows(data)
            found = _lengths(data)
            if len(found) == len(wanted) and not (np.abs(np.subtract(found, wanted)) > 0).any():
                return _blocks(data)
            data = _measured(data)
        else:
            data = dask.array.from_array(as_array(name, data), chunks=-1)
        wanted = _lengths(_measured(self._X))
        if len(data) != sum(wanted):
            raise ValueError(f"{name} has {len(data)} rows, but X has {sum(wanted)}")
        return _blocks(data.rechunk({0: wanted}))

    def _reduce(
        self,
        work: Work[Result],
        combine: Callable[[Result, Result], Result],
        with_X: bool,
    ) -> Result | None:
        import dask

        delayed: Any = dask.delayed
        blocks = _blocks(self._X) if with_X else [None] * len(self._y)
        # One key for the work, so that the hidden layer travels to each worker once.
        shared, run = delayed([work], traverse=False)[0], delayed(_in_chunk)
        chunks = zip(blocks, self._y, self._weights, strict=True)
        level = [run(shared, position, *chunk) for position, chunk in enumerate(chunks)]
        merge = delayed(partial(combine_present, combine))
        while len(level) > 1:
            level = [merge(*level[i : i + _FAN_IN]) for i in range(0, len(level), _FAN_IN)]
        self._monitor.begin(1, "pass")
        self._monitor.advance(0)
        total: Result | None = level[0].compute()
        self._monitor.advance()
        return total

    def load(self, solver: str) -> tuple[Any, Any, Any]:
        n_rows = sum(_lengths(self._X))
        size = "" if math.isnan(n_rows) else f" ({8e-9 * n_rows * self.n_features:,.3g} GB)"
        raise ValueError(
            f"the {solver} solver needs all rows in one process{size}; call .compute() on the data "
            "if it fits, or use solver='least_squares'"
        )


def _unless_empty(function: Callable[[Any], Array], empty: Array, position: int, X: Any) -> Array:
    with _naming_chunk(position):
        return function(X) if len(X) else empty


def map_dask(function: Callable[[Any], Array], X: Any, empty: Array) -> Any:
    """Return a lazy array of `function` on each chunk; `empty` is its result for no rows."""
    import dask
    import dask.array

    delayed: Any = dask.delayed
    arrays: Any = dask.array
    X = _check_matrix(X)
    shared, run = delayed([function], traverse=False)[0], delayed(_unless_empty)
    parts = [
        arrays.from_delayed(run(shared, empty, i, block), (length, *empty.shape[1:]), meta=empty)
        for i, (block, length) in enumerate(zip(_blocks(X), _lengths(X), strict=True))
    ]
    return arrays.concatenate(parts, allow_unknown_chunksizes=True)
