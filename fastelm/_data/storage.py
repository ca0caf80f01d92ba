"""Tell where X lives. Nothing above this folder asks again."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.chunks import Chunks
from fastelm._data.dask import DaskChunks, map_dask
from fastelm._data.dask_blocks import as_dask, compute_together, is_frame
from fastelm._data.disk import DiskChunks, is_large, map_on_disk
from fastelm._inputs.batch import Batch
from fastelm._inputs.features import check_weights, require_columns
from fastelm._inputs.targets import check_targets
from fastelm._network.hidden import HiddenLayer
from fastelm._runtime.arrays import Array
from fastelm._runtime.monitor import Monitor


def is_chunked(X: Any) -> bool:
    return type(X) is not np.ndarray and (as_dask(X) is not None or is_large(X))


def open_chunks(X: Any, y: Any, weights: Any, monitor: Monitor, n_threads: int | None) -> Chunks:
    if (lazy := as_dask(X)) is not None:
        return DaskChunks(lazy, y, weights, monitor, n_threads)
    if any(is_frame(data) for data in (y, weights)):  # a Dask frame has no rows by position
        X, y, weights = gather(X, y, weights)
    return DiskChunks(X, y, weights, monitor, n_threads)


def gather(X: Any, y: Any, weights: Any) -> tuple[Any, Any, Any]:
    """Return the three, with any that are in Dask computed together."""
    if type(X) is type(y) is np.ndarray and weights is None:  # the usual case, in no time
        return X, y, weights
    if all(as_dask(data) is None for data in (X, y, weights)):
        return X, y, weights
    given = {"X": X, "y": y, "sample_weight": weights}
    found = compute_together({name: data for name, data in given.items() if data is not None})
    return found.get("X"), found.get("y"), found.get("sample_weight")


def map_chunks(
    function: Callable[..., Array], X: Any, layer: HiddenLayer, n_threads: int | None
) -> Array:
    """Apply function(rows, n_threads=) to each chunk. The result is lazy for Dask."""
    if (lazy := as_dask(X)) is None:
        return map_on_disk(partial(function, n_threads=n_threads), X)
    require_columns(lazy.shape[-1], layer)
    empty = function(layer.center[None])[:0]
    # Dask runs the chunks side by side, so each gets one thread.
    result: Array = map_dask(partial(function, n_threads=n_threads or 1), lazy, empty)
    return result


def _beside(function: Callable[[Any], Array], task: str, position: int, *chunk: Any) -> list[Batch]:
    X, y, weights = chunk
    outputs = function(X)
    values = check_targets(y, len(outputs), task).values
    return [Batch(outputs, values, check_weights(weights, len(outputs)))]


def map_beside(
    function: Callable[..., Array], X: Any, y: Any, weights: Any, task: str, n_threads: int | None
) -> Batch:
    """Return function(X, n_threads=) in the place of X, beside the checked y and weights."""
    if (lazy := as_dask(X)) is None:
        return _beside(partial(function, n_threads=n_threads), task, 0, *gather(X, y, weights))[0]
    chunks = DaskChunks(lazy, y, weights, Monitor(), n_threads)
    work = partial(_beside, partial(function, n_threads=chunks.threads_per_chunk), task)
    return Batch.join(chunks.reduce(work, operator.add))
