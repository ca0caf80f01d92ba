"""Memmaps, HDF5 and Zarr arrays as chunks."""

import math
import operator
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fastelm._data.chunks import Chunks, Work, combine_present, named, slice_rows
from fastelm._data.dataset import Result
from fastelm._data.kept import Kept, KeptHere, Part
from fastelm._data.spill import Spill
from fastelm._inputs.features import require_length
from fastelm._kernels.arrays import Array
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import counting_rows_from
from fastelm._runtime.monitor import Monitor
from fastelm._runtime.threads import resolve_threads, share_out

_CHUNK_VALUES = 2_000_000


def is_on_disk(data: object) -> bool:
    library = type(data).__module__.partition(".")[0]
    return isinstance(data, np.memmap) or (
        library in ("h5py", "zarr", "tables") and hasattr(data, "shape")
    )


def is_large(X: Any) -> bool:
    """Whether X is on disk and more than one chunk; less than that is simply read."""
    return is_on_disk(X) and len(X.shape) == 2 and math.prod(X.shape) > _CHUNK_VALUES


def row_ranges(X: Any) -> list[slice]:
    n_rows, step = X.shape[0], max(1, _CHUNK_VALUES // X.shape[1])
    stored = (getattr(X, "chunks", None) or (1,))[0]
    if stored <= 8 * step:  # whole stored chunks, so that none is decompressed twice
        step = stored * max(1, step // stored)
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]


def map_on_disk(function: Callable[[Array, Any], Array], X: Any, offset: Any) -> Array:
    """Apply a function of rows chunk by chunk, into one array in memory."""
    result = np.empty(0)
    if offset is not None:
        require_length("offset", offset, X.shape[0])
    for rows in row_ranges(X):
        with counting_rows_from(rows.start):
            part = function(np.asarray(X[rows]), slice_rows(offset, rows))
        if not rows.start:
            purpose = f"the result for {X.shape[0]:,} rows"
            require_memory(part[0].nbytes * X.shape[0], purpose, "pass a slice of X at a time")
            result = np.empty((X.shape[0], *part.shape[1:]), part.dtype)
        result[rows] = part
    return result


class DiskChunks(Chunks):
    def __init__(
        self, X: Any, others: Sequence[Any], monitor: Monitor, n_threads: int | None
    ) -> None:
        self._X, self._monitor, self.n_features = X, monitor, X.shape[1]
        self._others = others
        # With chunks to spare, each thread takes its own, and computes while another reads.
        n_threads = resolve_threads(n_threads)
        self._n_readers = n_threads if math.prod(X.shape) >= 4 * n_threads * _CHUNK_VALUES else 1
        self.threads_per_chunk = n_threads // self._n_readers
        for name, data in named(X, *others).items():
            require_length(name, data, X.shape[0])

    def _reduce(
        self,
        work: Work[Result],
        combine: Callable[[Result, Result], Result],
        with_X: bool,
    ) -> Result | None:
        reading = threading.Lock()  # not every file library may be called from two threads

        def run(chunks: Iterator[tuple[int, slice]]) -> Result | None:
            total = None
            for position, rows in chunks:
                with reading:
                    X = np.asarray(self._X[rows]) if with_X else None
                    others = [slice_rows(data, rows) for data in self._others]
                with counting_rows_from(rows.start):
                    total = combine_present(combine, total, work(position, X, *others))
                self._monitor.advance(rows.stop - rows.start)
            return total

        self._monitor.begin(self._X.shape[0], "row")
        with serial_blas:
            totals = share_out(run, list(enumerate(row_ranges(self._X))), self._n_readers)
        return combine_present(combine, *totals)

    def keep(self, make: Work[Part]) -> Kept[Part]:
        def put(*chunk: Any) -> list[Part] | None:
            part = make(*chunk)
            return [spill.put(part)] if part else None

        with Spill() as spill:
            parts = spill.mapped(self.reduce(put, operator.add))
        return KeptHere(parts, self._n_readers * self.threads_per_chunk)

    def load(self, solver: str) -> tuple[Any, ...]:
        require_memory(
            16.0 * math.prod(self._X.shape),
            f"the {solver} solver holds all {self._X.shape[0]:,} rows, which",
            "use solver='least_squares', which reads a chunk at a time",
        )
        return np.asarray(self._X[:]), *self._others
