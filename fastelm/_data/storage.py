"""Tell where X lives. Nothing above this folder asks again."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.chunks import Chunks
from fastelm._data.dask import DaskChunks, is_dask, map_dask
from fastelm._data.disk import DiskChunks, is_large, map_on_disk
from fastelm._inputs.features import require_columns
from fastelm._network.hidden import HiddenLayer
from fastelm._runtime.arrays import Array
from fastelm._runtime.monitor import Monitor


def is_chunked(X: Any) -> bool:
    return type(X) is not np.ndarray and (is_dask(X) or is_large(X))


def open_chunks(X: Any, y: Any, weights: Any, monitor: Monitor, n_threads: int | None) -> Chunks:
    return (DaskChunks if is_dask(X) else DiskChunks)(X, y, weights, monitor, n_threads)


def map_chunks(
    function: Callable[..., Array], X: Any, layer: HiddenLayer, n_threads: int | None
) -> Array:
    """Apply function(rows, n_threads=) to each chunk. The result is lazy for Dask."""
    if not is_dask(X):
        return map_on_disk(partial(function, n_threads=n_threads), X)
    require_columns(X.shape[-1], layer)
    empty = function(layer.center[None])[:0]
    # Dask runs the chunks side by side, so each gets one thread.
    lazy: Array = map_dask(partial(function, n_threads=n_threads or 1), X, empty)
    return lazy
