"""The base of every solver's report."""

from dataclasses import dataclass, fields
from html import escape
from typing import Any, ClassVar

import numpy as np

from fastelm._kernels.arrays import Array, frozen_copy
from fastelm._runtime.records import public

_MOST_COLUMNS, _WIDTH, _LONGEST_NAME = 12, 100, 30
_TOLD = ("family", "power", "quantile", "nodes", "stop_reason")
_WITHOUT_METRICS = ("estimated_error", "objective")
Table = list[list[str]]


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
    importances : ndarray or None
        Each column's share in the spread of the outputs, roughly.
    column_names : ndarray of str or None
        Those of the `importances`.
    metrics : ndarray of shape (2, 3), or None
        The model's on held-out rows, and below them a constant's.
    metric_names : ndarray of str or None
        RMSE, MAE and R²; or log loss, AUC and accuracy.
    """

    solver: ClassVar[str]

    stop_reason: str
    objective: float
    history: Array
    columns: Array | None = None
    importances: Array | None = None
    column_names: Array | None = None
    metrics: Array | None = None
    metric_names: Array | None = None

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

    def _settings(self) -> Table:
        names = [*_TOLD, *_WITHOUT_METRICS[: 2 * (self.metrics is None)]]
        found = [
            [name, _brief(v)] for name in names if (v := getattr(self, name, None)) is not None
        ]
        if gain := getattr(self, "grid_gain", None):
            found.append(["grids", f"remove a further {gain:.1%} of a constant's loss"])
        if (error := getattr(self, "block_error", None)) is not None:
            found.append(["block_error", f"{error:.4g} on later rows or new groups"])
        return found

    def _quality(self) -> Table:
        if self.metrics is None or self.metric_names is None:
            return []
        rows = zip(("this model", "a constant"), self.metrics.tolist(), strict=True)
        return [
            ["on held-out rows", *self.metric_names.tolist()],
            *([n, *map(_brief, own)] for n, own in rows),
        ]

    def _columns(self) -> Table:
        """Dropped columns come last, but before those that are left out."""
        shares, notes = self.importances, [] if self.columns is None else self.columns.tolist()
        if not (count := len(notes) if shares is None else len(shares)):
            return []
        names = [f"x{c}" for c in range(count)]
        if self.column_names is not None:
            names = self.column_names.tolist()
            notes = [n.removeprefix(f"{name!r}: ") for n, name in zip(notes, names, strict=False)]
        elif notes:
            names, notes = map(list, zip(*(note.split(": ", 1) for note in notes), strict=True))
        notes = notes or ["number"] * count
        order = (
            list(range(count)) if shares is None else np.argsort(-shares, kind="stable").tolist()
        )
        dropped = [names[c] for c in order[_MOST_COLUMNS:] if notes[c].startswith("dropped")]
        table = [["column", "matters", "read as"]] + [
            [_cut(names[c], _LONGEST_NAME), "" if shares is None else f"{shares[c]:.0%}", notes[c]]
            for c in order[:_MOST_COLUMNS]
        ]
        if count > _MOST_COLUMNS:
            rest = (
                f"among them dropped: {', '.join(dropped)}" if dropped else "see report.importances"
            )
            share = "" if shares is None else f"{shares[order[_MOST_COLUMNS:]].sum():.0%}"
            table.append([f"{count - _MOST_COLUMNS} more", share, rest])
        return table

    def _tables(self) -> list[Table]:
        return [table for table in (self._quality(), self._columns(), self._settings()) if table]

    def __repr__(self) -> str:
        lines = [type(self).__name__]
        for table in self._tables():
            cells = [[_cut(cell, _WIDTH) for cell in row] for row in table]
            widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
            rows = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
            lines += ["", *(_cut(f"  {row}", _WIDTH) for row in rows)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        """The classes keep a notebook from reading users' dollar signs as mathematics."""

        def shown(table: Table) -> str:
            rows = (
                "".join(f'<td style="text-align:left">{escape(c)}</td>' for c in r) for r in table
            )
            return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"

        parts = f"<b>{escape(type(self).__name__)}</b>", *map(shown, self._tables())
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _cut(text: str, width: int) -> str:
    """Keep it to one line, without control characters."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text[: width + 1])
    return text if len(text) <= width else text[: width - 1] + "…"


def _brief(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if 1e4 <= abs(value) < 1e12 else f"{value:.4g}"
