"""The base of every solver's report."""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._runtime.records import public

_FIRST = (
    "estimated_error",
    "block_error",
    "family",
    "power",
    "nodes",
    "smooth_gain",
    "grid_gain",
    "dropped",
)
_MEANINGS = {
    "estimated_error": "  (on held-out rows: the RMSE, pinball loss, or share of wrong labels)",
    "smooth_gain": "  (the share of a constant's loss that those nodes remove)",
    "grid_gain": "  (the further share that grids remove)",
}


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report:
    """What a solver did. Each solver has a subclass with further fields.

    Attributes
    ----------
    stop_reason : str
        Why the solver ended.
    objective : float
        The solver's objective for the returned model.
    history : ndarray
        The objective after each node, generation or round.
    columns : ndarray of str or None
        Where X was encoded, how each of its columns was read.
    """

    solver: ClassVar[str]

    stop_reason: str
    objective: float
    history: Array
    columns: Array | None = None

    def __post_init__(self) -> None:
        self.__setstate__(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        values = vars(self)
        # An older pickle lacks the newer fields, whose defaults describe it.
        values.update({f.name: f.default for f in fields(self) if f.name not in state} | state)
        for name, value in state.items():
            if isinstance(value, np.ndarray):
                values[name] = frozen_copy(value, None)
            elif isinstance(value, np.generic):
                values[name] = value.item()

    def __repr__(self) -> str:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        columns = () if (found := values.pop("columns")) is None else found.tolist()
        dropped = [line.partition(": dropped: ")[0] for line in columns if ": dropped: " in line]
        values["dropped"], width = ", ".join(dropped) or None, max(map(len, values))
        lines = {
            name: f"  {name:<{width}}  {_brief(value)}{_MEANINGS.get(name, '')}"
            for name, value in values.items()
            if value is not None
        }
        first = [lines.pop(name) for name in _FIRST if name in lines]
        read = ["  columns", *(f"    {column}" for column in columns)] if columns else []
        return "\n".join([type(self).__name__, *first, *read, *lines.values()])


def _brief(value: object) -> str:
    if isinstance(value, np.ndarray):
        items = value.ravel().tolist()
        if len(items) <= 6:
            return ", ".join(map(_brief, items)) or "none"
        return f"{_brief(items[0])} ... {_brief(items[-1])} ({len(items)} values)"
    return f"{value:.6g}" if isinstance(value, float) else str(value)
