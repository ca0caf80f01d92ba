"""Checks of scalar settings, with messages that name the argument."""

import copy
import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastelm._kernels.arrays import Array, frozen_copy

_DTYPES = {name: np.dtype(name) for name in ("float64", "float32")}


def check_integer(name: str, value: object, low: int, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):  # int is quicker
        raise TypeError(f"{name} must be an integer, got {value!r}")
    if not low <= int(value) <= high:
        allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {allowed}, got {value}")
    return int(value)


def check_number(
    name: str, value: object, low: float, high: float = math.inf, *, strict: bool = False
) -> float:
    """Check a finite number in [low, high], or in (low, high) if `strict`."""
    if isinstance(value, bool) or not isinstance(value, (float, Real)):
        raise TypeError(f"{name} must be a number, got {value!r}")
    number = float(value)
    if not (math.isfinite(number) and (low < number < high if strict else low <= number <= high)):
        if high == math.inf:
            allowed = f"finite and {'above' if strict else 'at least'} {low:g}"
        else:
            allowed = f"{'strictly ' if strict else ''}between {low:g} and {high:g}"
        raise ValueError(f"{name} must be {allowed}, got {value}")
    return number


def check_flag(name: str, value: object) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def check_choice(name: str, value: object, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    error = ValueError if isinstance(value, str) else TypeError
    raise error(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_ridge(value: object) -> None:
    if not isinstance(value, str):
        check_number("ridge", value, 0)
    elif value != "auto":
        raise ValueError(f"ridge must be 'auto' or a number that is at least 0, got {value!r}")


def check_rng(rng: Any) -> np.random.Generator:
    if isinstance(rng, np.random.RandomState) and np.lib.NumpyVersion(np.__version__) < "2.2.0":
        rng = rng.randint(2**31, size=4)  # later versions take it as it is
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        message = f"rng must be a non-negative integer or a numpy.random.Generator, got {rng!r}"
        raise type(error)(message) from None


def check_dtype(name: str, value: DTypeLike) -> np.dtype[Any]:
    if not (isinstance(value, str) and value in _DTYPES):
        with suppress(TypeError):
            value = np.dtype(value).name
    return _DTYPES[check_choice(name, value, _DTYPES)]


class Randomness:
    """A checked seed. Its generator is slow to make, so that waits until it is needed."""

    def __init__(self, rng: Any) -> None:
        self._seed = rng if rng is None or (type(rng) is int and rng >= 0) else check_rng(rng)

    @property
    def generator(self) -> np.random.Generator:
        self._seed = generator = np.random.default_rng(self._seed)
        return generator

    def side_seed(self) -> int:
        """Return a seed without advancing the generator, so that its later draws stay the same."""
        try:
            side = self.generator.spawn(1)[0]
        except TypeError:  # it was not seeded through a SeedSequence
            side = copy.deepcopy(self.generator)
        return int(side.integers(2**63))


def place_of(name: str, column: object, names: Sequence[str] | None, n_columns: int) -> int:
    """Return the position of a column that is given by its name or its position."""
    if not isinstance(column, str):
        return check_integer(name, column, 0, n_columns - 1)
    if not names and (usual := re.fullmatch(r"x(\d+)", column)) and int(usual[1]) < n_columns:
        return int(usual[1])  # as results name the columns of an array
    if column not in (names or ()):
        known = f"they are {', '.join(map(repr, names[:20]))}" if names else "they have no names"
        raise ValueError(f"{name} names {column!r}, which is not among the columns; {known}")
    return list(names or ()).index(column)


def check_parameter(name: str, values: ArrayLike, shape: tuple[int, ...] | None = None) -> Array:
    """Return a frozen float64 copy of finite, real `values` of the given shape."""
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"{name} must be a rectangular array of numbers") from error
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold real numbers, got dtype {array.dtype}")
    if shape is not None and array.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {array.shape}")
    masked = values is not array and np.ma.is_masked(values)
    if masked or np.count_nonzero(np.isfinite(array)) < array.size:
        raise ValueError(f"{name} must be finite, but holds NaN, infinity or masked values")
    return frozen_copy(array)
