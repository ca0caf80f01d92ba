"""Helpers for the package's own classes."""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

Record = TypeVar("Record")


def unchecked(kind: type[Record], /, **values: Any) -> Record:
    """Make a frozen dataclass from values that need no check, in a tenth of the usual time.

    Fields that are left out keep their defaults.
    """
    record = object.__new__(kind)
    object.__setattr__(record, "__dict__", values)
    return record


def altered(record: Record, /, **changes: Any) -> Record:
    return unchecked(type(record), **vars(record) | changes)


def public(value: Record) -> Record:
    """Make pickles, and tracebacks, name a class or function as `fastelm.name`."""
    value.__module__ = "fastelm"
    return value


class cached(Generic[Record]):
    """`functools.cached_property` without the lock of Python 3.11, which a fork can leave held."""

    def __init__(self, compute: Callable[[Any], Record]) -> None:
        self._compute = compute

    def __get__(self, instance: Any, owner: type | None = None) -> Record:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
