"""Arrays that are put by in one temporary file, and mapped back into memory as they are used."""

import tempfile
import threading
from typing import Any, NamedTuple

import numpy as np

_ALIGNMENT = 64


class _Place(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]


class Spill:
    """The file has no name, so it goes with the last of its arrays, or with the process."""

    def __enter__(self) -> "Spill":
        self._file, self._lock = tempfile.TemporaryFile(), threading.Lock()
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def put(self, part: Any) -> Any:
        """Write a named tuple of arrays. Return one of their places."""
        places = []
        with self._lock:
            for array in part:
                places.append(_Place(self._file.tell(), array.shape, array.dtype))
                self._file.write(np.ascontiguousarray(array).data)
                self._file.write(bytes(-array.nbytes % _ALIGNMENT))
        return part._make(places)

    def mapped(self, parts: list[Any]) -> list[Any]:
        """Return the named tuples of arrays for these of places."""
        self._file.flush()
        whole = np.memmap(self._file, mode="r+")
        return [
            part._make(np.ndarray(shape, dtype, whole, offset) for offset, shape, dtype in part)
            for part in parts
        ]
