"""Rows are paired by position, which is wrong where a pandas index shows that some have moved."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

Pair = tuple[str, str]  # the names of two inputs


def _is_pandas(data: Any) -> bool:
    return bool((pd := sys.modules.get("pandas")) and isinstance(data, pd.DataFrame | pd.Series))


def index_of(data: Any) -> Any:
    """Return the index of a pandas frame or series, or of a dictionary of series; else None."""
    if isinstance(data, Mapping):
        data = next((column for column in data.values() if _is_pandas(column)), None)
    return data.index if _is_pandas(data) else None


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    # `equals` also compares types and time zones, which say nothing of the order.
    places, labels = first.append(second).factorize(use_na_sentinel=False)
    ours, theirs = places[: len(first)], places[len(first) :]
    return bool((ours != theirs).any() and len(set(ours)) == len(set(theirs)) == len(labels))


def _pairs(inputs: Mapping[str, Any]) -> Iterator[tuple[Pair, Any, Any]]:
    indexes = [(name, i) for name, data in inputs.items() if (i := index_of(data)) is not None]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        yield (name, other_name), index, other


def _reordered(name: str, other: str) -> ValueError:
    return ValueError(
        f"{name} and {other} have the same index labels in different orders, so their rows may "
        f"not belong together; align them with {other}.loc[{name}.index], or pair them by position "
        f"with {other}.to_numpy()"
    )


def require_same_order(inputs: Mapping[str, Any]) -> None:
    for pair, index, other in _pairs(inputs):
        if _is_reordered(index, other):
            raise _reordered(*pair)


def _checksum(index: Any) -> int:
    return int(sys.modules["pandas"].util.hash_pandas_object(index).to_numpy().sum())


def label_gaps(chunk: Mapping[str, Any]) -> dict[Pair, int]:
    """Return how the labels of each two inputs differ in one chunk, whatever their order."""
    unlike = (found for found in _pairs(chunk) if not found[1].equals(found[2]))
    return {pair: _checksum(index) - _checksum(other) for pair, index, other in unlike}


def require_no_moves(gaps: Sequence[Mapping[Pair, int]]) -> None:
    """Where the chunks' `label_gaps` cancel out, rows have moved from one chunk to another."""
    for pair in sorted(set().union(*gaps)):
        by_chunk = [found.get(pair, 0) for found in gaps]
        if any(by_chunk) and sum(by_chunk) % 2**64 == 0:
            raise _reordered(*pair)
