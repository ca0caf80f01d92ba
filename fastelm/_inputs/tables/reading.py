"""Read a frame, an array or a list of rows as a `Table`."""

from collections.abc import Container
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.frames import Column
from fastelm._inputs.numbers import is_sparse, require_matrix, require_room
from fastelm._inputs.tables.cells import Instant, as_text, plain
from fastelm._inputs.tables.table import Layout, Storage, Table
from fastelm._runtime.arrays import Array
from fastelm._runtime.messages import column_names, row_name

_EXACT = 2**53  # larger integers are kept as text, since they may be codes


def _of_cells(places: Array, distinct: list[Any], kind: str) -> tuple[Array, Storage]:
    """`places` index `distinct`, and are -1 for a blank."""
    cells: list[Any] = list(map(plain, distinct))
    types, form = set(map(type, cells)) - {type(None)}, None
    if kind == "text" and not any(issubclass(found, str) for found in types):
        if types <= {int, float} and all(abs(c) < _EXACT for c in cells if type(c) is int):
            form, values = Storage("number"), cells
        elif all(issubclass(found, timedelta) for found in types):
            form, values = (
                Storage("duration"),
                [c if c is None else c.total_seconds() for c in cells],
            )
        elif all(issubclass(found, datetime) for found in types):
            instants = [cell and Instant.of(cell) for cell in cells]
            zones = [instant.zone for instant in instants if instant]
            if all(zones) or not any(zones):
                form, values = Storage("date", zone=zones[0]), [i and i.seconds for i in instants]
    if form is None:
        known: dict[Any, int] = {}
        values = [None if c is None else known.setdefault(as_text(c), len(known)) for c in cells]
        form = Storage(kind, list(known))
    return np.array([*values, None], np.float64)[places], form


def _of_objects(values: list[Any], kind: str = "text") -> tuple[Array, Storage]:
    known: dict[Any, int] = {}
    try:
        places = [known.setdefault(value, len(known)) for value in values]
    except TypeError:  # lists and the like count as their text
        return _of_objects(list(map(plain, values)), kind)
    return _of_cells(np.array(places, np.intp), list(known), kind)


def _of_array(values: Array, zone: str | None = None) -> tuple[Array, Storage]:
    kind = values.dtype.kind
    if kind in "Mm":
        since = values - np.datetime64(0, "s") if kind == "M" else values
        seconds = since.astype("m8[us]") / np.timedelta64(1, "s")
        return seconds, Storage("date" if kind == "M" else "duration", zone=zone)
    if kind in "bf" or (kind in "iu" and -_EXACT < values.min() <= values.max() < _EXACT):
        return values, Storage("number")
    return _of_objects(values.tolist())


def _of_column(column: Column, label: str) -> tuple[Array, Storage]:
    if column.is_nested:
        raise ValueError(f"X has nested values in {label}; unnest them")
    if column.is_measured:
        values, zone = column.measures()
        require_real(values, label)
        return _of_array(values, zone)
    kind = "category" if column.is_categorical else "text"
    if coded := column.factorized():
        return _of_cells(*coded, kind)
    return _of_objects(column.to_list(), kind)


def require_real(values: Array, label: str) -> None:
    if values.dtype.kind in "cV":
        raise ValueError(f"X has {values.dtype} values in {label}; pass each part as a column")


def as_cells(X: Any) -> Array:
    """Return what is not a frame as a 2-D array, with None where it is masked."""
    if is_sparse(X) or hasattr(X, "to_scipy_sparse"):
        raise ValueError("X is sparse, which no encoder takes; pass X.toarray(), or encode=False")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), None, X.data.astype(object))  # type: ignore[call-overload]
    cells = np.array(X, dtype=object) if isinstance(X, list | tuple) else np.asarray(X)
    require_matrix(cells.shape)
    require_real(cells, "every column")
    return cells


def read_table(X: Any, like: Layout | None = None, unread: Container[int] = ()) -> Table:
    """Given `like`, the columns are matched to it. Those in `unread` are left blank."""
    frame = frames.as_frame("X", X)
    cells = np.empty(0) if frame else as_cells(X)
    shape = (frame.n_rows, len(frame.names)) if frame else cells.shape
    require_matrix(shape)
    require_room("X", shape)
    names = frame.names if frame else None
    order = like.places_in(names, shape[1]) if like else range(shape[1])
    names = (like and like.names) or names
    values, forms = np.empty(shape[::-1]), []
    for column, place in enumerate(order):
        label = column_names([column], names)
        if column in unread:
            values[column], form = np.nan, Storage("number")
        elif frame:
            values[column], form = _of_column(frame.column(place), label)
        else:
            values[column], form = _of_array(cells[:, place])
        if (infinite := np.isinf(values[column])).any():
            raise infinity_error(int(infinite.argmax()), label)
        forms.append(form)
    return Table(values, tuple(forms), names)


def infinity_error(row: int, label: str) -> ValueError:
    return ValueError(f"X has infinity at {row_name(row)}, {label}; make it blank, or a number")
