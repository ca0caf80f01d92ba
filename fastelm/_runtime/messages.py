"""Point errors and warnings at the user's rows and the user's code."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from types import FrameType
from typing import SupportsInt

_first_row = ContextVar("first_row", default=0)


@contextmanager
def counting_rows_from(start: int) -> Iterator[None]:
    """While one chunk is checked, make `row_name` count from the start of the whole array."""
    token = _first_row.set(start)
    try:
        yield
    finally:
        _first_row.reset(token)


def row_name(row: SupportsInt) -> str:
    return f"row {_first_row.get() + int(row)}"


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the first line outside this package."""
    package, level = Path(__file__).parents[1], 1
    frame: FrameType | None = sys._getframe()
    while frame and Path(frame.f_code.co_filename).is_relative_to(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
