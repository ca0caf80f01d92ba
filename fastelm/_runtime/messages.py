"""Point errors and warnings at the user's rows and the user's code."""

import sys
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import SupportsInt

from fastelm._runtime.records import public

_first_row = ContextVar("first_row", default=0)
_is_muted = ContextVar("is_muted", default=False)


@public
class ConvergenceWarning(UserWarning):
    """A solver ended before reaching its optimum. The model is the best that it had."""


@contextmanager
def counting_rows_from(start: int) -> Iterator[None]:
    """While one chunk is checked, make `row_name` count from the start of the whole array."""
    token = _first_row.set(start)
    try:
        yield
    finally:
        _first_row.reset(token)


@contextmanager
def muted() -> Iterator[None]:
    """For rows that are not the user's. Unlike `warnings.catch_warnings`, it is thread-safe."""
    token = _is_muted.set(True)
    try:
        yield
    finally:
        _is_muted.reset(token)


def column_names(columns: Iterable[SupportsInt], names: Sequence[str] | None) -> str:
    return " and ".join(f"column {repr(names[int(c)]) if names else int(c)}" for c in columns)


def row_name(row: SupportsInt) -> str:
    return f"row {_first_row.get() + int(row)}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    if _is_muted.get():
        return
    package, level = Path(__file__).parents[1], 1
    frame: FrameType | None = sys._getframe()
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
