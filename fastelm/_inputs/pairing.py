"""Rows are paired by position, which is wrong where a pandas index shows that some have moved."""

import sys
from collections.abc import Mapping
from itertools import combinations
from typing import Any


def index_of(data: Any) -> Any:
    """Return the index of a pandas frame or series; else None."""
    pd = sys.modules.get("pandas")
    return data.index if pd and isinstance(data, pd.DataFrame | pd.Series) else None


def _is_reordered(first: Any, second: Any) -> bool:
    if len(first) != len(second) or first.nlevels != second.nlevels or first.equals(second):
        return False
    # `equals` also compares types and time zones, which say nothing of the order.
    places, labels = first.append(second).factorize(use_na_sentinel=False)
    ours, theirs = places[: len(first)], places[len(first) :]
    return bool((ours != theirs).any() and len(set(ours)) == len(set(theirs)) == len(labels))


def require_same_order(inputs: Mapping[str, Any]) -> None:
    indexes = [(name, i) for name, data in inputs.items() if (i := index_of(data)) is not None]
    for (name, index), (other_name, other) in combinations(indexes, 2):
        if _is_reordered(index, other):
            raise ValueError(
                f"{name} and {other_name} have the same index labels in different orders, so their "
                f"rows may not belong together; align them with {other_name}.loc[{name}.index], or "
                f"pair them by position with {other_name}.to_numpy()"
            )
