"""A raw table in a form that can be sliced, joined and saved, before anything is learnt of it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import NamedTuple, TypeAlias

import numpy as np

from fastelm._inputs.frames import match_columns
from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import column_names, row_name
from fastelm._table.cells import Stored, stored
from fastelm._table.clocks import moment_at

# Each column on its own may be the user's own memory, which a matrix would have to copy.
Columns: TypeAlias = Sequence[Array] | Array


class Storage(NamedTuple):
    """How a column is stored: as numbers, as seconds in UTC, or as places in `levels`.

    NaN is blank. The kinds with levels are "text", which may be any mixture of cells, and where
    the library says so "category" or "ordered". The last lists all its levels, lowest first.
    """

    kind: str  # or "number", "date", "duration"
    levels: Sequence[Stored] = ()
    zone: str | None = None

    @property
    def has_levels(self) -> bool:
        return self.kind in ("text", "category", "ordered")


def as_levels(values: Array, form: Storage) -> tuple[Array, Storage]:
    """Return any column as the places of its distinct cells."""
    if form.has_levels:
        return values, form
    distinct, places = np.unique(values, return_inverse=True)
    levels = distinct[~np.isnan(distinct)].tolist()
    if form.kind == "date":
        levels = [stored(moment_at(seconds, form.zone)) for seconds in levels]
    elif form.kind == "duration":
        levels = [stored(timedelta(seconds=seconds)) for seconds in levels]
    return np.where(np.isnan(values), np.nan, places), Storage("text", levels)


def cell_of_rows(values: Array, form: Storage) -> tuple[Array, list[Stored | None]]:
    """Return each row's place among the distinct cells, and those; the last is the blank."""
    places, form = as_levels(values, form)
    return np.nan_to_num(places, nan=len(form.levels)).astype(np.intp), [*form.levels, None]


def looked_up(places: Array, by_level: Sequence[float] | Array, blank: float = np.nan) -> Array:
    table = np.append(by_level, blank)
    return np.asarray(table.take(np.fmin(places, len(table) - 1).astype(np.intp)))


def _joined(parts: list[tuple[Array, Storage]], label: str) -> tuple[Array, Storage]:
    """Parts of a file may have been read as different types, such as numbers where all is blank."""
    forms = [form for values, form in parts if not np.isnan(values).all()] or [parts[0][1]]
    if not any(form.has_levels for form in forms):
        if len({(form.kind, form.zone is None) for form in forms}) > 1:
            raise ValueError(f"{label} changes its type, or gains a time zone, between batches")
        return np.concatenate([values for values, _ in parts]), forms[0]
    is_ordered = all(form.kind == "ordered" and form == forms[0] for form in forms)
    known = {level: place for place, level in enumerate(forms[0].levels if is_ordered else ())}
    pieces = [
        looked_up(places, [known.setdefault(level, len(known)) for level in form.levels])
        for places, form in (as_levels(*part) for part in parts)
    ]
    is_category = any(form.kind in ("category", "ordered") for form in forms)
    kind = "ordered" if is_ordered else "category" if is_category else "text"
    return np.concatenate(pieces), Storage(kind, list(known))


def require_finite_cells(columns: Columns, names: Sequence[str] | None) -> None:
    if isinstance(columns, np.ndarray) and not np.isinf(columns).any():  # at once, for few rows
        return
    for column, cells in enumerate(columns):
        if (infinite := np.isinf(cells)).any():
            raise ValueError(
                f"X has infinity at {row_name(infinite.argmax())}, "
                f"{column_names([column], names)}; make it blank, or a number"
            )


def matrix_of(columns: Columns, rows: slice | Array = slice(None)) -> Array:
    """Return these rows as a new array, (n_columns, n_rows)."""
    return np.array([cells[rows] for cells in columns], np.float64)


@dataclass(frozen=True)
class Table:
    values: Columns
    forms: tuple[Storage, ...]
    names: tuple[str, ...] | None

    @classmethod
    def of_numbers(cls, X: Array) -> "Table":
        return cls(np.array(X.T, np.float64, order="C"), (Storage("number"),) * X.shape[1], None)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.values[0]), len(self.forms)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice | Array) -> "Table":
        """The levels that these rows lack are dropped, so that a sample stays small."""
        values, forms = matrix_of(self.values, rows), list(self.forms)
        for column, form in enumerate(forms):
            if len(form.levels) and form.kind != "ordered":
                is_used = np.zeros(len(form.levels), bool)
                is_used[values[column][~np.isnan(values[column])].astype(np.intp)] = True
                if is_used.all():
                    continue
                values[column] = looked_up(values[column], np.cumsum(is_used) - 1)
                forms[column] = form._replace(
                    levels=[form.levels[i] for i in np.flatnonzero(is_used).tolist()]
                )
        return replace(self, values=values, forms=tuple(forms))

    def label(self, column: int) -> str:
        return column_names([column], self.names)

    def read_by(self, readers: Sequence[Callable[[Array, Storage], Array]]) -> Array:
        """Return each column's values, (n_columns, n_rows)."""
        values = np.empty(self.shape[::-1])
        for read, raw, form, out in zip(readers, self.values, self.forms, values, strict=True):
            out[:] = read(raw, form)
        require_finite_cells(values, self.names)
        return values

    def arranged(self, like: "Layout") -> "Table":
        order = like._replace(optional=()).places_in(self.names, self.shape[1])
        return Table(
            [self.values[c] for c in order], tuple(self.forms[c] for c in order), like.names
        )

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
    optional: Collection[int] = ()  # those that a frame may lack

    def places_in(self, names: tuple[str, ...] | None, n_columns: int) -> list[int]:
        """Return where each of these columns is among those given, or ABSENT."""
        if names and self.names and names != self.names:
            return match_columns(names, self.names, self.optional)
        if n_columns != self.n_columns:
            raise ValueError(
                f"X has {n_columns} columns, but the encoder takes {self.n_columns}; pass the "
                "columns that it was made for"
            )
        return list(range(n_columns))
