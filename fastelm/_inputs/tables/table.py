"""A raw table in a form that can be sliced, joined and saved, before anything is learnt of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from fastelm._inputs.frames import match_columns
from fastelm._runtime.arrays import Array
from fastelm._runtime.messages import column_names


class Storage(NamedTuple):
    """How a column is stored: as numbers, as seconds, or as places in `levels`. NaN is blank."""

    kind: str  # "number", "date", "duration", "text", or "category" where the library says so
    levels: Sequence[str] = ()
    zone: str | None = None


def as_levels(values: Array, form: Storage) -> tuple[Array, Storage]:
    """Return any column as text."""
    if form.kind in ("text", "category"):
        return values, form
    distinct, places = np.unique(values, return_inverse=True)
    numbers = distinct[~np.isnan(distinct)].tolist()
    if form.kind == "date":
        moments = (datetime.fromtimestamp(seconds, UTC) for seconds in numbers)
        levels = [(m if form.zone else m.replace(tzinfo=None)).isoformat() for m in moments]
    else:
        levels = [str(int(number)) if number.is_integer() else repr(number) for number in numbers]
    return np.where(np.isnan(values), np.nan, places), Storage("text", levels)


def looked_up(places: Array, by_level: Sequence[float] | Array, blank: float = np.nan) -> Array:
    table = np.append(by_level, blank)
    return np.asarray(table[np.where(np.isnan(places), -1, places).astype(np.intp)])


def _joined(parts: list[tuple[Array, Storage]], label: str) -> tuple[Array, Storage]:
    """Parts of a file may have been read as different types, such as numbers where all is blank."""
    forms = [form for values, form in parts if not np.isnan(values).all()] or [parts[0][1]]
    kinds = {(form.kind, form.zone is None) for form in forms}
    if not {kind for kind, _ in kinds} & {"text", "category"}:
        if len(kinds) > 1:
            raise ValueError(f"{label} changes its type, or gains a time zone, between batches")
        return np.concatenate([values for values, _ in parts]), forms[0]
    known: dict[str, int] = {}
    pieces = [
        looked_up(places, [known.setdefault(level, len(known)) for level in form.levels])
        for places, form in (as_levels(*part) for part in parts)
    ]
    return np.concatenate(pieces), Storage(
        "category" if ("category", True) in kinds else "text", list(known)
    )


@dataclass(frozen=True)
class Table:
    values: Array  # (n_columns, n_rows)
    forms: tuple[Storage, ...]
    names: tuple[str, ...] | None

    @classmethod
    def of_numbers(cls, X: Array) -> "Table":
        return cls(np.array(X.T, np.float64, order="C"), (Storage("number"),) * X.shape[1], None)

    @property
    def shape(self) -> tuple[int, int]:
        return self.values.shape[1], len(self.forms)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> "Table":
        """The levels that these rows lack are dropped, so that a sample stays small."""
        values, forms = np.array(self.values[:, rows], order="C"), list(self.forms)
        for column, form in enumerate(forms):
            if len(form.levels):
                is_used = np.zeros(len(form.levels), bool)
                is_used[values[column][~np.isnan(values[column])].astype(np.intp)] = True
                values[column] = looked_up(values[column], np.cumsum(is_used) - 1)
                forms[column] = form._replace(
                    levels=[form.levels[i] for i in np.flatnonzero(is_used).tolist()]
                )
        return replace(self, values=values, forms=tuple(forms))

    def label(self, column: int) -> str:
        return column_names([column], self.names)

    def arranged(self, like: "Layout") -> "Table":
        order = list(like.places_in(self.names, self.shape[1]))
        return Table(self.values[order], tuple(self.forms[c] for c in order), like.names)

    def stacked(self, parts: Sequence["Table | Array"]) -> "Table":
        """Return the rows of all the parts, of which this is one, under its names."""
        tables = [part if isinstance(part, Table) else Table.of_numbers(part) for part in parts]
        columns = [
            _joined([(table.values[c], table.forms[c]) for table in tables], self.label(c))
            for c in range(len(self.forms))
        ]
        return Table(
            np.array([v for v, _ in columns]), tuple(form for _, form in columns), self.names
        )


class Layout(NamedTuple):
    """The columns that rows must have."""

    n_columns: int
    names: tuple[str, ...] | None

    def places_in(self, names: tuple[str, ...] | None, n_columns: int) -> Sequence[int]:
        """Return where each of these columns is among those given."""
        if names and self.names and names != self.names:
            return match_columns(names, self.names)
        if n_columns != self.n_columns:
            raise ValueError(
                f"X has {n_columns} columns, but the encoder takes {self.n_columns}; pass the "
                "columns that it was made for"
            )
        return range(n_columns)
