"""Turn arrays, lists and frames into finite float64 matrices, or say exactly what is wrong."""

import decimal
import numbers
import sys
from collections.abc import Container, Sequence
from typing import Any, NoReturn

import numpy as np

from fastelm._inputs import frames
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.rows import all_finite
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import column_names, row_name
from fastelm._runtime.threads import by_parts

Names = Sequence[str] | None

REAL_TYPES = (numbers.Real, decimal.Decimal, np.bool_)
_SHARED_VALUES = 1_000_000  # from here on, threads share the search for NaN
_ENCODE = "encode it as numbers (one-hot for categories) or drop it"
_IMPUTE = "drop those rows or fill in the values"
_NOT_NUMBERS = {
    "U": ("text", _ENCODE),
    "S": ("text", _ENCODE),
    "T": ("text", _ENCODE),
    "M": ("dates", "convert them to numbers, such as days since a fixed date"),
    "m": ("durations", "convert them to numbers, such as seconds"),
    "c": ("complex numbers", "pass the real and imaginary parts as separate columns"),
}


class NotNumbersError(ValueError):
    """X holds what only an encoder can take."""


def _refusal(name: str, what: str, remedy: str, *, is_encodable: bool = True) -> ValueError:
    if name == "X" and is_encodable:
        return NotNumbersError(f"X has {what}; {remedy}, or fit with encode=True")
    return ValueError(f"{name} has {what}; {remedy}")


def _place(index: Sequence[Any], names: Names) -> str:
    if len(index) < 2:
        return row_name(index[0]) + (f", column {names[0]!r}" if names else "")
    return f"{row_name(index[0])}, {column_names(index[1:2], names)}"


def reject_missing(name: str, missing: Array, names: Names = None) -> None:
    if missing.any():
        place = _place(np.argwhere(np.atleast_1d(missing))[0], names)
        raise _refusal(name, f"a missing (NaN, null or masked) value at {place}", _IMPUTE)


def is_missing(value: object) -> bool:
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or type(value).__name__ in ("NAType", "NaTType", "MaskedConstant")


def is_sparse(data: object) -> bool:
    return bool((sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(data))


def as_array(name: str, data: Any, names: Names = None) -> Array:
    """Convert anything but a frame to an array of its own type, with nothing masked or null."""
    if type(data) is np.ndarray:
        return data
    if column := frames.as_column(data):
        reject_missing(name, column.missing(), names)
        return column.values()
    if isinstance(data, np.ma.MaskedArray):
        reject_missing(name, np.ma.getmaskarray(data))
    if is_sparse(data):
        raise TypeError(f"{name} is a sparse matrix; convert it with .toarray()")
    if not isinstance(data, list | tuple):
        array = np.asarray(data)
        if array.ndim == 0:
            raise TypeError(f"{name} must be an array, list or frame, got {type(data).__name__}")
        return array
    kinds = set(map(type, data))
    if any(issubclass(kind, np.ma.MaskedArray) for kind in kinds):  # NumPy would drop the masks
        reject_missing(name, np.array([np.ma.is_masked(row) for row in data]))
    try:
        array = np.asarray(data)
    except ValueError as error:
        lengths = [len(row) if hasattr(row, "__len__") else 1 for row in data]
        row = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
        where = (
            "" if row is None else f": row {row} has {lengths[row]} values, row 0 has {lengths[0]}"
        )
        raise ValueError(f"{name} is ragged{where}; give every row the same length") from error
    # NumPy turns numbers and NaN that stand beside text into text.
    return np.array(data, dtype=object) if array.dtype.kind in "US" else array


def _reject_object(name: str, value: object, place: str) -> NoReturn:
    if is_missing(value):
        raise _refusal(name, f"a missing value ({value}) at {place}", _IMPUTE)
    kind = "M" if hasattr(value, "isoformat") else np.asarray(value).dtype.kind
    what, remedy = _NOT_NUMBERS.get(kind, (f"a {type(value).__name__}", _ENCODE))
    raise _refusal(name, f"{what} ({value!r}) at {place}", remedy, is_encodable=kind != "c")


def require_numbers(name: str, array: Array, names: Names = None) -> None:
    """Check that a 1-D or 2-D array holds only real numbers."""
    if array.dtype.kind in "biuf":
        return
    if array.dtype.kind == "O":
        if not all(issubclass(kind, REAL_TYPES) for kind in set(map(type, array.flat))):
            index, value = next(
                p for p in np.ndenumerate(array) if not isinstance(p[1], REAL_TYPES)
            )
            _reject_object(name, value, _place(index, names))
        return
    what, remedy = _NOT_NUMBERS.get(array.dtype.kind, (f"{array.dtype} values", _ENCODE))
    where = f"column {names[0]!r}" if names else "every column"
    raise _refusal(
        name,
        f"{what} (dtype {array.dtype}) in {where}",
        remedy,
        is_encodable=array.dtype.kind not in "cV",
    )


def require_matrix(shape: tuple[int, ...]) -> None:
    if 0 in shape:
        raise ValueError(f"X is empty (shape {shape}); it needs at least one row and one column")
    if len(shape) != 2:
        remedy = (
            "use X.reshape(-1, 1) for one feature, or X.reshape(1, -1) for one row"
            if len(shape) == 1
            else "flatten each sample with X.reshape(len(X), -1)"
        )
        raise ValueError(f"X must be 2-D (n_samples, n_features), got shape {shape}; {remedy}")


def require_room(name: str, shape: tuple[int, ...]) -> None:
    require_memory(
        8.0 * shape[0] * shape[1],
        f"{name} as float64 ({shape[0]:,} x {shape[1]:,})",
        "use fewer rows",
    )


def frame_to_array(name: str, frame: frames.Frame, unread: Container[int] = ()) -> Array:
    """The `unread` columns need not hold numbers, and may come back as anything."""
    require_room(name, shape := (frame.n_rows, len(frame.names)))
    if (plain := frame.plain_values()) is not None:
        return plain
    columns = {}  # copied only once all have passed
    for position, label in enumerate(frame.names):
        if position in unread:
            continue
        if isinstance(column := frame.column(position), frames.Column):
            if column.is_categorical:
                raise _refusal(name, f"categories in column {label!r}", _ENCODE)
            if (text := column.first_text()) is not None:
                require_numbers(name, text, [label])
        values = as_array(name, column, [label])
        if values.ndim != 1:
            raise ValueError(f"{name} has nested values in column {label!r}; unnest them")
        require_numbers(name, values, [label])
        columns[position] = values
    result = np.empty(shape, order="F")
    for position, values in columns.items():
        result[:, position] = values
    return result


def finite_matrix(name: str, array: Array, names: Names = None) -> Array:
    """Return a 2-D array, or a 1-D one as a column, in the kernels' layout."""
    matrix = array if array.ndim == 2 else array[:, None]
    if not (matrix.dtype == np.float64 and matrix.flags.c_contiguous and matrix.flags.aligned):
        require_room(name, matrix.shape)
        require_numbers(name, array, names)
        try:
            with np.errstate(over="ignore"):  # reported below, with its place
                matrix = np.array(matrix, np.float64, order="C")
        except OverflowError as error:
            raise ValueError(f"{name} has a number too large for float64; rescale it") from error
    matrix = read_only(matrix)
    require_finite(name, matrix, names, flat=array.ndim == 1)
    return matrix


def require_finite(
    name: str, matrix: Array, names: Names = None, *, flat: bool = False, n_threads: int = 1
) -> None:
    if n_threads == 1 or matrix.size < _SHARED_VALUES:
        is_finite = all_finite(matrix)
    else:
        is_finite = all(
            by_parts(
                lambda part: all_finite(matrix[part]), len(matrix), 20 * matrix.shape[1], n_threads
            )
        )
    if not is_finite:
        index = np.argwhere(~np.isfinite(matrix))[0]
        what = "a missing value (NaN)" if np.isnan(matrix[tuple(index)]) else "infinity"
        place = _place(index[:1] if flat else index, names)
        raise _refusal(name, f"{what} at {place}", _IMPUTE, is_encodable=what != "infinity")


def check_columns(name: str, data: Any) -> tuple[Array, bool]:
    """Return one column or several as a finite matrix, and whether it came as 1-D."""
    frame = frames.as_frame(name, data)
    array = frame_to_array(name, frame) if frame else as_array(name, data)
    if array.ndim not in (1, 2) or array.size == 0:
        raise ValueError(f"{name} must be 1-D or 2-D and not empty, got shape {array.shape}")
    return finite_matrix(name, array, frame.names if frame else None), array.ndim == 1
