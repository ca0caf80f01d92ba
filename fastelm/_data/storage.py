"""Tell where X lives. Nothing above this folder asks again."""

import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.chunks import INPUTS, Chunks, named
from fastelm._data.dask import DaskChunks, map_dask
from fastelm._data.dask_blocks import as_dask, compute_together, is_frame
from fastelm._data.disk import DiskChunks, is_large, map_on_disk
from fastelm._inputs.batch import Batch
from fastelm._inputs.features import check_weights, require_columns
from fastelm._inputs.frames import match_columns
from fastelm._inputs.pairing import require_same_order
from fastelm._inputs.targets import check_targets
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._runtime.messages import muted
from fastelm._runtime.monitor import Monitor


def is_chunked(X: Any) -> bool:
    return type(X) is not np.ndarray and (as_dask(X) is not None or is_large(X))


def open_chunks(X: Any, others: Sequence[Any], monitor: Monitor, n_threads: int | None) -> Chunks:
    """`others` are y, the weights, the groups and the offsets."""
    require_same_order(named(X, *others))
    if (lazy := as_dask(X)) is not None:
        return DaskChunks(lazy, others, monitor, n_threads)
    if any(map(is_frame, others)):  # a Dask frame has no rows by position
        X, *others = gather(X, *others)
    return DiskChunks(X, others, monitor, n_threads)


def gather(*inputs: Any) -> tuple[Any, ...]:
    """Return X and those of the INPUTS that follow, in memory and known to be paired."""
    for data in inputs:
        if not (data is None or type(data) is np.ndarray):
            found = {name: data for name, data in named(*inputs).items() if data is not None}
            if any(as_dask(data) is not None for data in inputs):
                found = compute_together(found)
            require_same_order(found)
            return tuple(map(found.get, INPUTS[: len(inputs)]))
    return inputs


def _on_rows(function: Callable[..., Array], n_threads: int | None, X: Any, offset: Any) -> Array:
    if offset is None:
        return function(X, n_threads=n_threads)
    return function(X, offset=offset, n_threads=n_threads)


def map_chunks(
    function: Callable[..., Array], X: Any, layer: Layer, n_threads: int | None, offset: Any = None
) -> Array:
    """Apply function(rows, n_threads=), with any offset=, to each chunk. For Dask it is lazy."""
    if (lazy := as_dask(X)) is None:
        return map_on_disk(partial(_on_rows, function, n_threads), X, offset)
    if is_frame(lazy) and (names := layer._columns[0]):
        if (found := tuple(map(str, lazy.columns))) != names:
            match_columns(found, names, layer._columns[1])
    else:
        require_columns(lazy.shape[-1], layer)
    with muted():
        row = layer.encoder._usual_row() if layer.encoder else layer.center[None]
        empty = _on_rows(function, 1, row, None if offset is None else [0])[:0]
    # Dask runs the chunks side by side, so each gets one thread.
    result: Array = map_dask(partial(_on_rows, function, n_threads or 1), lazy, offset, empty)
    return result


def _beside(function: Callable[..., Array], task: str, position: int, *chunk: Any) -> list[Batch]:
    X, y, weights, _, offset = chunk
    outputs = function(X, offset=offset)
    values = check_targets(y, len(outputs), task).values
    return [Batch(outputs, values, check_weights(weights, len(outputs)))]


def map_beside(
    function: Callable[..., Array], X: Any, others: Sequence[Any], task: str, n_threads: int | None
) -> Batch:
    """Return function(X, offset=, n_threads=) in the place of X, beside the checked others."""
    if (lazy := as_dask(X)) is None:
        return _beside(partial(function, n_threads=n_threads), task, 0, *gather(X, *others))[0]
    chunks = DaskChunks(lazy, others, Monitor(), n_threads)
    work = partial(_beside, partial(function, n_threads=chunks.threads_per_chunk), task)
    return Batch.join(chunks.reduce(work, operator.add))
