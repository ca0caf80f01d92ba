"""Read pandas and Polars objects without importing either library."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm._runtime.arrays import Array


def _library(data: object) -> str | None:
    if type(data) is np.ndarray:
        return None
    for ancestor in type(data).__mro__:
        if (name := ancestor.__module__.partition(".")[0]) in ("pandas", "polars"):
            return name
    return None


def is_frame(data: object) -> bool:
    return hasattr(type(data), "columns") and _library(data) is not None


def is_series(data: object) -> bool:
    return hasattr(type(data), "dtype") and _library(data) is not None


def is_categorical(series: Any) -> bool:
    return str(series.dtype).startswith(("category", "Categorical", "Enum"))


def declared_order(y: Any) -> tuple[Any, ...] | None:
    """Return the categories of an ordered pandas categorical or a Polars Enum, lowest first."""
    y = column(y, 0) if is_frame(y) else y
    if not is_series(y):
        return None
    is_ordered = getattr(y.dtype, "ordered", False) or str(y.dtype).startswith("Enum")
    return tuple(y.dtype.categories) if is_ordered else None


def column_names(name: str, frame: Any) -> tuple[str, ...]:
    if hasattr(type(frame), "collect"):
        raise TypeError(f"{name} is a lazy frame; call .collect() first")
    return tuple(map(str, frame.columns))


def column(frame: Any, position: int) -> Any:
    return frame.iloc[:, position] if _library(frame) == "pandas" else frame.to_series(position)


def plain_values(frame: Any) -> Array | None:
    """Return a pandas frame of plain NumPy numbers in one step, or None for any other frame."""
    if _library(frame) == "pandas" and all(
        isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in frame.dtypes
    ):
        return np.asarray(frame.to_numpy(np.float64))
    return None


def series_values(series: Any) -> tuple[Array, Array]:
    """Return a column's values, and which of them are missing."""
    missing = series.isna() if _library(series) == "pandas" else series.is_null()
    return np.asarray(series.to_numpy()), np.asarray(missing, dtype=bool)


def match_columns(found: Sequence[str], expected: Sequence[str]) -> list[int]:
    """Return the position in `found` of each expected name."""
    surplus, lacking = Counter(found) - Counter(expected), Counter(expected) - Counter(found)
    if surplus or lacking:
        problems = [
            f"{label} {', '.join(map(repr, list(names)[:8]))}{', ...' if len(names) > 8 else ''}"
            for label, names in (
                ("is missing the columns", lacking),
                ("has the extra columns", surplus),
            )
            if names
        ]
        raise ValueError(f"X {' and '.join(problems)}; pass the columns used in training")
    positions = {name: position for position, name in enumerate(found)}
    if len(positions) < len(found):
        raise ValueError(
            "X has duplicate column names in another order than in training, so they cannot be "
            "matched; restore the order or make the names unique"
        )
    return [positions[name] for name in expected]
