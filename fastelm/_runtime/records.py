"""Helpers for the package's own classes."""

from typing import Any, TypeVar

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
