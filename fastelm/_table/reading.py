"""Read a frame, an array or a list of rows as a `Table`."""

from collections.abc import Container, Sequence
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fastelm._inputs.frames import ABSENT, Column
from fastelm._inputs.numbers import is_sparse, require_matrix, require_room
from fastelm._inputs.records import as_named_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._runtime.messages import column_names
from fastelm._table import clocks
from fastelm._table.cells import EXACT, Stored, plain, stored
from fastelm._table.table import Layout, Storage, Table, require_finite_cells


def _as_measures(cells: list[Any]) -> tuple[list[Any], Storage] | None:
    """Return the values of cells that are all of one type, if float64 can hold them."""
    types = set(map(type, cells)) - {type(None)}
    if types <= {int, float}:
        is_exact = all(abs(cell) < EXACT for cell in cells if type(cell) is int)
        return (cells, Storage("number")) if is_exact else None
    if all(issubclass(found, timedelta) for found in types):
        return [c if c is None else clocks.seconds_of(c) for c in cells], Storage("duration")
    if all(issubclass(found, datetime) for found in types):
        zones = {c.tzinfo and (clocks.zone_name(c.tzinfo) or "") for c in cells if c}
        if len(zones) == 1 and "" not in zones:  # or else only their text has their clocks
            return [c and clocks.utc_seconds(c) for c in cells], Storage("date", zone=zones.pop())
    return None


def _of_cells(
    places: Array, distinct: list[Any], kind: str, order: Sequence[Any] = ()
) -> tuple[Array, Storage]:
    """`places` index `distinct`, and are -1 for a blank."""
    if not order and set(map(type, distinct)) == {str} and all(map(str.strip, distinct)):
        return np.where(places < 0, np.nan, places), Storage(kind, distinct)
    cells = list(map(plain, distinct))
    if not (found := _as_measures(cells) if kind == "text" else None):
        known: dict[Stored, int] = {}
        listed = [*map(plain, order), *cells]
        values = [None if c is None else known.setdefault(stored(c), len(known)) for c in listed]
        found = values[len(order) :], Storage(kind, list(known))
    return np.array([*found[0], None], np.float64)[places], found[1]


def _factorized(values: Sequence[Any]) -> tuple[Array, list[Any]]:
    known: dict[Any, int] = {}
    try:
        places = [known.setdefault(value, len(known)) for value in values]
    except TypeError:  # lists and the like count as their text
        return _factorized(list(map(plain, values)))
    if any(getattr(value, "tzinfo", None) for value in known):  # equal, but on different clocks
        return np.arange(len(values)), list(values)
    return np.array(places, np.intp), list(known)


def _of_array(values: Array, zone: str | None = None) -> tuple[Array, Storage]:
    kind = values.dtype.kind
    if kind in "Mm":
        since = values - np.datetime64(0, "s") if kind == "M" else values
        seconds = since.astype("m8[us]") / np.timedelta64(1, "s")
        return seconds, Storage("date" if kind == "M" else "duration", zone=zone)
    if kind in "bf" or (kind in "iu" and -EXACT < values.min() <= values.max() < EXACT):
        return values, Storage("number")
    return _of_cells(*_factorized(values.tolist()), "text")


def _are_rounded(integers: Array) -> bool:
    return integers.dtype.kind == "f" and bool((np.abs(integers) >= EXACT).any())


def _of_column(column: Column | Array, label: str) -> tuple[Array, Storage]:
    if isinstance(column, np.ndarray):
        return _of_array(_real(column, label))
    if column.is_nested:
        raise ValueError(f"X has nested values in {label}; unnest them")
    zone = clocks.zone_name(column.zone) if column.zone else None
    values = column.measures() if zone or not column.zone else None
    # NumPy has blanks only among floats, in which long codes would run together.
    if values is not None and not (column.is_integer and _are_rounded(values)):
        return _of_array(_real(values, label), zone)
    order = column.declared_order or ()
    kind = "ordered" if order else "category" if column.is_categorical else "text"
    return _of_cells(*(column.factorized() or _factorized(column.to_list())), kind, order)


def _real(values: Array, label: str) -> Array:
    if values.dtype.kind in "cV":
        raise ValueError(f"X has {values.dtype} values in {label}; pass each part as a column")
    return values


def as_cells(X: Any) -> Array:
    """Return what is not a frame as a 2-D array, with None where it is masked."""
    if is_sparse(X) or hasattr(X, "to_scipy_sparse"):
        raise ValueError("X is sparse, which no encoder takes; pass X.toarray(), or encode=False")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), None, X.data.astype(object))  # type: ignore[call-overload]
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    require_matrix(cells.shape)
    return _real(cells, "every column")


def read_table(X: Any, like: Layout | None = None, unread: Container[int] = ()) -> Table:
    """Given `like`, the columns are matched to it. Those in `unread` are left blank."""
    frame = as_named_rows(X, like.names, like.optional) if like else as_named_rows(X)
    cells = np.empty(0) if frame else as_cells(X)
    shape = (frame.n_rows, len(frame.names)) if frame else cells.shape
    require_matrix(shape)
    require_room("X", shape)
    names = frame.names if frame else None
    order = like.places_in(names, shape[1]) if like else range(shape[1])
    names = (like and like.names) or names
    values, forms = [], []
    for column, place in enumerate(order):
        if column in unread or place == ABSENT:
            own, form = np.full(shape[0], np.nan), Storage("number")
        else:
            found = frame.column(place) if frame else cells[:, place]
            own, form = _of_column(found, column_names([column], names))
        values.append(read_only(np.ascontiguousarray(own, np.float64)))
        forms.append(form)
    require_finite_cells(values, names)
    return Table(values, tuple(forms), names)
