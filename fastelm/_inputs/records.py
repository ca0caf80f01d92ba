"""Rows that name their own cells: dictionaries, named tuples, and rows of databases or pandas."""

import dataclasses
import sys
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import chain
from keyword import iskeyword
from typing import Any

import numpy as np

from fastelm._inputs import frames
from fastelm._inputs.frames import Column, Frame
from fastelm._inputs.pairing import require_same_order
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import row_name

Names = tuple[str, ...] | None

_PLAIN_TYPES = {float, int, bool, np.float64, np.int64}


def _objects(cells: Collection[Any]) -> Array:
    return np.fromiter(cells, object, len(cells))


def _is_series(data: Any) -> bool:
    return bool((pd := sys.modules.get("pandas")) and isinstance(data, pd.Series))


def _can_be_field(name: str) -> bool:
    return name.isidentifier() and name[0] != "_" and not iskeyword(name)


def _field_names(fields: tuple[str, ...], expected: Names) -> list[str]:
    """A name that is no identifier has become its position, as _3. Only one can be told again."""
    lost = [name for name in fields if name[:1] == "_" and name not in (expected or ())]
    if not (lost and expected):
        return [] if lost else list(fields)
    if len(lost) > 1:
        raise ValueError(
            f"the named tuples of X have lost the names of {', '.join(lost[:8])}; pass "
            "dictionaries, or plain tuples in the training order"
        )
    left = (name for name in expected if name not in fields and not _can_be_field(name))
    return [next(left, name) if name in lost else name for name in fields]


def _fields_of(row: Any) -> tuple[str, ...]:
    """Return the names of a sequence's cells, under any of the conventions that drivers have."""
    if type(row) in (list, tuple, np.ndarray) or not hasattr(row, "__len__"):
        return ()
    if isinstance(row, np.void):
        return row.dtype.names or ()
    if hasattr(row, "shape"):
        return ()
    if hasattr(row, "cursor_description"):
        return tuple(column[0] for column in row.cursor_description)
    fields = getattr(row, "_fields", None) or getattr(row, "__fields__", None)
    return tuple(map(str, fields or (row.keys() if hasattr(row, "keys") else ())))


def _cells_of(row: Any, expected: Names) -> dict[str, Any] | None:
    """Return a row's cells by name. A sequence whose names cannot matter is left as it is."""
    if isinstance(row, Mapping):
        names, cells = list(map(str, row)), tuple(row.values())
    elif _is_series(row):
        names, cells = list(map(str, row.index.tolist())), row.tolist()
        if not expected or (row.index.dtype.kind in "iu" and set(names).isdisjoint(expected)):
            return None
    elif dataclasses.is_dataclass(row) and not hasattr(row, "shape"):
        names = [field.name for field in dataclasses.fields(row)]
        cells = tuple(getattr(row, name) for name in names)
    elif (fields := _fields_of(row)) and (names := _field_names(fields, expected)):
        cells = tuple(row)
    else:
        return None
    if len(record := dict(zip(names, cells, strict=True))) < len(names):
        raise ValueError("a record of X has one name twice; make the names unique")
    return record


def _plain_values(rows: list[list[Any]]) -> Array | None:
    is_plain = set(map(type, chain.from_iterable(rows))) <= _PLAIN_TYPES
    return np.array(rows, np.float64) if is_plain else None


def _of_records(records: Sequence[Any], expected: Names, optional: Collection[int]) -> Frame:
    names = tuple(dict.fromkeys(name for record in records if record for name in record))
    needless = {expected[column] for column in optional} if expected else set()
    for row, record in enumerate(records):
        if record is None:
            raise ValueError(f"X has records with names, but {row_name(row)} has none")
        if len(record) < len(names) and (lacking := set(names) - record.keys() - needless):
            raise ValueError(
                f"the record at {row_name(row)} of X lacks {min(lacking)!r}, which others have; "
                "give None for a blank"
            )
    rows = [list(map(record.get, names)) for record in records]
    return Frame(
        names,
        len(rows),
        lambda place: _objects([row[place] for row in rows]),
        lambda: rows,
        partial(_plain_values, rows),
    )


def _as_column(name: Any, cells: Any) -> Column | Array | None:
    """Return None for a single cell."""
    if isinstance(cells, str | bytes) or not hasattr(cells, "__len__"):
        return None
    if isinstance(cells, Mapping | set) or getattr(cells, "ndim", 1) != 1:
        raise ValueError(f"X has a nested value under {name!r}; give one cell, or a list of them")
    if type(cells) is np.ndarray:
        return cells
    return frames.as_column(cells) or _objects(cells)


def _of_mapping(X: Mapping[Any, Any]) -> Frame | None:
    """Return None unless it is a dictionary of columns."""
    columns = [_as_column(name, cells) for name, cells in X.items()]
    if all(column is None for column in columns):
        return None
    lengths = {n: None if c is None else len(X[n]) for n, c in zip(X, columns, strict=True)}
    if len(distinct := {length: name for name, length in lengths.items()}) > 1:
        listed = (
            f"{n!r} {'a single cell' if k is None else f'a list of {k}'}"
            for k, n in distinct.items()
        )
        raise ValueError(f"X has under {', and under '.join(listed)}; give each one cell a row")
    require_same_order({f"X[{name!r}]": cells for name, cells in X.items()})
    n_rows = next(iter(distinct)) or 0
    return Frame(tuple(map(str, X)), n_rows, columns.__getitem__, lambda: list(zip(*X.values())))  # type: ignore[arg-type]  # noqa: B905


def as_records(X: Any, expected: Names = None, optional: Collection[int] = ()) -> Frame | None:
    """Return one record or many, or a dictionary of columns, as a frame; else None."""
    if isinstance(X, Mapping) and not hasattr(X, "shape") and (frame := _of_mapping(X)):
        return frame
    if not hasattr(X, "tocsr") and (record := _cells_of(X, expected)) is not None:
        return _of_records([record], expected, optional)
    if isinstance(X, np.ndarray) and X.dtype.names and X.ndim == 1:
        return _of_mapping({name: np.asarray(X[name]) for name in X.dtype.names})
    is_listed = isinstance(X, Collection) and not hasattr(X, "shape")
    if is_listed or (isinstance(X, np.ndarray) and (X.ndim, X.dtype) == (1, object)):
        # One row of each type is asked, so that names are found in whichever row has them.
        kinds = set(map(type, X)) - {list, tuple, np.ndarray, float, int, str}
        firsts = (next(row for row in X if type(row) is kind) for kind in kinds)
        if any(_cells_of(row, expected) is not None for row in firsts):
            return _of_records([_cells_of(row, expected) for row in X], expected, optional)
    return None


def as_named_rows(X: Any, expected: Names = None, optional: Collection[int] = ()) -> Frame | None:
    """Return a frame or records as a `Frame`. Of the `expected` columns, some are `optional`."""
    if isinstance(X, Frame):
        return X
    is_row = isinstance(X, tuple) or _is_series(X)  # which Narwhals is slow to turn down
    return (None if is_row else frames.as_frame("X", X)) or as_records(X, expected, optional)
