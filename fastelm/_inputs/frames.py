"""Read data frames and their columns through Narwhals, which is imported once one is met."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from datetime import tzinfo
from functools import cache, partial
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array

ABSENT = -1  # the position of a column that is neither there nor needed


@cache
def _narwhals() -> Any:
    return import_module("narwhals.stable.v2")


def _wrapped(data: Any) -> Any:
    """Return a frame or series as Narwhals sees it, or None for anything else."""
    if (library := type(data).__module__.partition(".")[0]) in ("numpy", "builtins", "scipy"):
        return None
    if library == "pyarrow" and not isinstance(data, (pa := sys.modules[library]).ChunkedArray):
        if isinstance(data, pa.Array | pa.RecordBatch):
            data = pa.chunked_array([data]) if isinstance(data, pa.Array) else pa.table(data)
    elif library == "pandas" and getattr(data, "ndim", None) == 1:  # an Index or a Categorical too
        data = sys.modules[library].Series(data, name="", copy=False)
    wrapped = _narwhals().from_native(data, pass_through=True, allow_series=True)
    return None if wrapped is data and library != "narwhals" else wrapped


class Column:
    def __init__(self, series: Any) -> None:
        self._series, self._dtype = series, series.dtype
        self.is_categorical = self._dtype in (_narwhals().Categorical, _narwhals().Enum)

    @property
    def declared_order(self) -> tuple[Any, ...] | None:
        """The categories of an ordered categorical or a Polars Enum, lowest first."""
        if self._dtype == _narwhals().Enum:
            return tuple(self._dtype.categories)
        if self.is_categorical and not self._series.implementation.is_polars():
            # Narwhals keeps Arrow's ordered dictionaries among the plain categoricals.
            native = self._series.to_native()
            kind = getattr(getattr(native, "dtype", None), "pyarrow_dtype", None)
            if getattr(kind or getattr(native, "type", None), "ordered", False):
                whole = sys.modules["pyarrow"].table({"": native})[0].combine_chunks()
                return tuple(whole.dictionary.to_pylist())
        return None

    @property
    def is_nested(self) -> bool:
        return bool(self._dtype.is_nested())

    @property
    def is_integer(self) -> bool:
        return bool(self._dtype.is_integer())

    @property
    def zone(self) -> tzinfo | str | None:
        if not (name := getattr(self._dtype, "time_zone", None)):
            return None
        return getattr(getattr(self._series.to_native(), "dtype", None), "tz", None) or str(name)

    def measures(self) -> Array | None:
        """Return the values if NumPy has a type of numbers or of time for them; dates in UTC."""
        nw = _narwhals()
        if self.zone:
            series = self._series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return np.asarray(series.to_numpy())
        is_measured = self._dtype.is_numeric() or self._dtype in (nw.Datetime, nw.Date, nw.Duration)
        return self.values() if is_measured and self._dtype != nw.Decimal else None

    def factorized(self) -> tuple[Array, list[Any]] | None:
        """Return each row's place among the distinct values, where pandas can do that quickly."""
        if self._series.implementation.is_pandas() and self._series.to_native().dtype != object:
            places, distinct = self._series.to_native().factorize()
            return places, distinct.tolist()
        return None

    def first_text(self) -> Array | None:
        """Return the first cell of a column whose type is text, without converting the others."""
        is_text = self._dtype == _narwhals().String
        return np.array(self._series[:1].to_list(), dtype=object) if is_text else None

    def to_list(self) -> list[Any]:
        return list(self._series.to_list())

    def missing(self) -> Array:
        return np.asarray(self._series.is_null().to_numpy(), dtype=bool)

    def values(self) -> Array:
        if self._dtype in (_narwhals().Int128, _narwhals().UInt128):  # NumPy has no such type
            return np.array(self._series.to_list(), dtype=object)
        return np.asarray(self._series.to_numpy())


class Frame(NamedTuple):
    names: tuple[str, ...]
    n_rows: int
    column: Callable[[int], Column | Array]
    rows: Callable[[], Sequence[Sequence[Any]]]
    plain_values: Callable[[], Array | None] = lambda: None  # where all are NumPy numbers already

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.names)

    @classmethod
    def of_matrix(cls, names: Sequence[str], X: Array) -> "Frame":
        return cls(tuple(names), len(X), X.T.__getitem__, X.tolist, lambda: X)


def as_column(data: Any) -> Column | None:
    if isinstance(data, Column):
        return data
    wrapped = None if getattr(data, "ndim", 1) != 1 else _wrapped(data)
    return (
        Column(wrapped) if wrapped is not None and isinstance(wrapped, _narwhals().Series) else None
    )


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _plain_values(data: Any) -> Array | None:
    is_plain = all(map(_is_plain, data.dtypes))
    return np.asarray(data.to_numpy(np.float64)) if is_plain else None


def _pandas_rows(data: Any) -> Any:
    """A lone column converts itself, and a categorical with blanks would do so through floats."""
    return (data if data.shape[1] > 1 else data.astype(object)).to_numpy(object)


def _by_position(data: Any) -> Any:
    """Names may repeat, which Narwhals refuses. It wraps a frame as quickly as one column."""
    renamed = data.copy(deep=False)
    renamed.columns = list(map(str, range(data.shape[1])))
    return _wrapped(renamed)


def _pandas_column(
    columns: Callable[[], list[Any]], wrapped: Callable[[], Any], position: int
) -> Column | Array:
    column = columns()[position]
    return (
        column.to_numpy()
        if _is_plain(column.dtype)
        else Column(wrapped().get_column(str(position)))
    )


def as_frame(name: str, data: Any) -> Frame | None:
    if isinstance(data, Frame):
        return data
    if (pd := sys.modules.get("pandas")) and isinstance(data, pd.DataFrame):
        wrapped = cache(partial(_by_position, data))
        return Frame(
            tuple(map(str, data.columns.tolist())),
            len(data),
            partial(_pandas_column, cache(lambda: [own for _, own in data.items()]), wrapped),
            partial(_pandas_rows, data),
            partial(_plain_values, data),
        )
    if (frame := _wrapped(data)) is None or isinstance(frame, _narwhals().Series):
        return None
    if isinstance(frame, _narwhals().LazyFrame):
        raise TypeError(f"{name} is a lazy frame; call .collect() first")
    names = tuple(frame.columns)
    return Frame(
        names, len(frame), lambda position: Column(frame.get_column(names[position])), frame.rows
    )


def match_columns(
    found: Sequence[str], expected: Sequence[str], optional: Collection[int] = ()
) -> list[int]:
    """Return the position in `found` of each expected name. The `optional` ones may be ABSENT."""
    if absent := {place for place in optional if expected[place] not in found}:
        needed = [name for place, name in enumerate(expected) if place not in absent]
        places = iter(range(len(found)) if needed == list(found) else match_columns(found, needed))
        return [ABSENT if place in absent else next(places) for place in range(len(expected))]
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
