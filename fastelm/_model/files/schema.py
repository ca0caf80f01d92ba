"""Declare the entries of a file, and hold what is written and read to that declaration."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Entries: TypeAlias = dict[str, Any]  # arrays and scalars, by dotted name


class Entry(NamedTuple):
    kinds: str  # of NumPy dtypes
    ndims: tuple[int, ...] = (0,)


class Maybe(NamedTuple):
    """An entry, or a whole group of them, that is absent where its value is None."""

    part: "Entry | Schema"


Schema: TypeAlias = Mapping[str, "Entry | Maybe | Schema"]


def pack(schema: Schema, source: Any, prefix: str = "") -> Entries:
    """Return the declared entries, taken from the attributes or the items of `source`."""
    entries: Entries = {}
    for name, part in schema.items():
        value = source.get(name) if isinstance(source, dict) else getattr(source, name)
        part = part.part if isinstance(part, Maybe) else part
        if value is not None:
            entries |= (
                {prefix + name: value}
                if isinstance(part, Entry)
                else pack(part, value, f"{prefix}{name}.")
            )
    return entries


def unpack(schema: Schema, entries: Entries) -> dict[str, Any]:
    """Return the values, with a dictionary for each group. Refuse entries that do not match."""
    unread = dict(entries)
    values: dict[str, Any] = _take(schema, "", unread)
    if unread:
        raise ValueError(f"it has the unknown entry {min(unread)!r}")
    return values


def _take(part: "Entry | Maybe | Schema", name: str, unread: Entries) -> Any:
    if isinstance(part, Maybe):
        is_there = any(key == name or key.startswith(f"{name}.") for key in unread)
        return _take(part.part, name, unread) if is_there else None
    if not isinstance(part, Entry):
        return {key: _take(item, f"{name}.{key}".lstrip("."), unread) for key, item in part.items()}
    if name not in unread:
        raise ValueError(f"the entry {name!r} is missing")
    array = np.asarray(unread.pop(name))
    if array.dtype.kind not in part.kinds or array.ndim not in part.ndims:
        raise ValueError(f"the entry {name!r} cannot be {array.dtype} of shape {array.shape}")
    return array if array.ndim else array.item()
