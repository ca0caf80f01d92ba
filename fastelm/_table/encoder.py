"""The fitted encoder."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from fastelm._inputs.numbers import require_finite
from fastelm._inputs.records import as_named_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._kernels.encoding import LOOKUPS, OPERATIONS, PARTS, encode
from fastelm._runtime.checks import check_parameter
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import row_name
from fastelm._runtime.records import altered, cached, public, unchecked
from fastelm._runtime.threads import by_parts
from fastelm._table.categories import LevelReader
from fastelm._table.cells import plain
from fastelm._table.dates import DateReader
from fastelm._table.durations import DurationReader
from fastelm._table.kinds import declared_columns
from fastelm._table.numbers import NumberReader
from fastelm._table.old_formats import old_reader
from fastelm._table.readers import HELD, Reader
from fastelm._table.reading import as_cells, read_table
from fastelm._table.recipes import Recipe
from fastelm._table.strays import warn_if_mostly_strays
from fastelm._table.table import Layout, Table, require_finite_cells
from fastelm._table.texts import TextReader

_FEW_ROWS = 8  # up to here, a frame gives up its cells quicker by row than by column
_READERS = {kind.kind: kind for kind in (NumberReader, DateReader, DurationReader, LevelReader)}


def _reader_from(values: dict[str, Any]) -> Reader:
    if values.get("rules") != Reader.rules:
        return old_reader(values)
    if "n_words" in values:
        return TextReader(**values)
    return _READERS.get(values["kind"], Reader)(**values)


@public
@dataclass(frozen=True, eq=False, repr=False, init=False)
class Encoder:
    """The map from a raw table to features. `fit` makes it, as ``model.hidden.encoder``.

    Attributes
    ----------
    names : tuple of str or None
        The raw columns' names, if they came in a frame.

    Examples
    --------
    >>> model = fastelm.fit({"town": ["Ely", "Hull"] * 5}, [1.5, 2.5] * 5)
    >>> model.hidden.encoder.feature_names
    ('town=ely',)
    """

    names: tuple[str, ...] | None

    def __init__(self, description: Array, tables: Array) -> None:
        """The arguments are its entries in a file, and may change with the format."""
        parts = json.loads(bytes(description))
        names = parts["names"] and tuple(map(str, parts["names"]))
        readers = list(map(_reader_from, parts["readers"]))
        recipes, tables = [Recipe(*r) for r in parts["recipes"]], check_parameter("tables", tables)
        # The description is kept as it came, since it says by which rules the readers read.
        vars(self).update(vars(Encoder._of(names, readers, recipes, tables)))
        vars(self).update(_description=bytes(description).decode())
        self._check()

    @classmethod
    def _of(
        cls,
        names: tuple[str, ...] | None,
        readers: list[Reader],
        recipes: list[Recipe],
        tables: Array,
    ) -> "Encoder":
        """The first line of `tables` is for new rows, and the others for each training fold."""
        return unchecked(cls, names=names, _readers=readers, _recipes=recipes, _tables=tables)

    if TYPE_CHECKING:
        _readers: list[Reader]
        _recipes: list[Recipe]
        _tables: Array

    def _levels(self, column: int) -> Sequence[str]:
        return reader.levels if isinstance(reader := self._readers[column], LevelReader) else ()

    @cached
    def _rows(self) -> list[list[int]]:
        """Each column's rows among the values. Further ones follow those of all the columns."""
        ends = np.cumsum([len(self._readers), *(reader.n_more for reader in self._readers)])
        return [[c, *range(ends[c], ends[c + 1])] for c in range(len(self._readers))]

    def _n_keys(self, recipe: Recipe) -> int:
        reader = self._readers[recipe.column]
        if recipe.operation == "terms" and isinstance(reader, TextReader):
            return reader.n_terms
        if recipe.operation == "level":
            return len(self._levels(recipe.column))
        if recipe.operation == "slope":  # two numbers for each level, and for a new one
            return 2 * len(self._levels(recipe.column)) + 1
        return len(recipe.constants) if recipe.operation in LOOKUPS else -1

    def _check(self) -> None:
        """The kernel checks no bounds, so a damaged description must not reach it."""
        n_columns = len(self._readers)
        for recipe in self._recipes:
            is_within = 0 <= recipe.column < n_columns and -1 <= recipe.minus < n_columns
            if not (is_within and recipe.suits(self._readers[recipe.column])):
                raise ValueError(f"the encoder's step for {recipe.names} is damaged")
        size = sum((self._n_keys(recipe) + 1) * len(recipe.names) for recipe in self._recipes)
        if (
            self._tables.shape[1:] != (size,)
            or len(self._tables) < 2
            or len(self.names or self._readers) != n_columns
        ):
            raise ValueError("the encoder's tables or names do not match its columns")

    @property
    def columns(self) -> tuple[str, ...]:
        """How each raw column is read, in words."""
        return tuple(
            f"{reader.label.removeprefix('column ')}: {reader.note}" for reader in self._readers
        )

    @property
    def feature_names(self) -> tuple[str, ...]:
        return tuple(name for recipe in self._recipes for name in recipe.names)

    def transform(self, X: Any) -> Array:
        """Return the features of raw rows, of shape (n_samples, n_features)."""
        return self._features(self._read(X)).copy()

    @cached
    def _layout(self) -> Layout:
        unused = [column for column, reader in enumerate(self._readers) if reader.kind not in HELD]
        return Layout(len(self._readers), self.names, unused)

    @cached
    def _program(self) -> tuple[Array, Array, int]:
        """The steps and constants as the kernel takes them, and the number of features."""
        constants: list[float] = []
        steps, place = [], 0
        for r in self._recipes:
            n_keys, width = self._n_keys(r), len(r.names)
            steps.append(
                [
                    OPERATIONS.index(r.operation),
                    self._rows[r.column][r.row],
                    r.minus,
                    width,
                    len(constants),
                    n_keys,
                    place,
                    PARTS.index(r.part),
                ]
            )
            constants += [r.unit, r.period, *r.constants]
            place += (n_keys + 1) * width
        return np.array(steps, np.int64), np.array(constants, np.float64), len(self.feature_names)

    def _require_categories(self, categorical: Any) -> None:
        for column in declared_columns(categorical, self._layout):
            if self._readers[column].kind not in ("category", "dropped", "empty"):
                raise ValueError(
                    f"categorical names {self._readers[column].label}, which the given hidden "
                    "layer does not read as categories; leave categorical out"
                )

    def _table_of(self, X: Any) -> Table:
        unread = {column for column, reader in enumerate(self._readers) if reader.kind == "dropped"}
        return read_table(X, self._layout, unread)

    def _values(self, table: Table, *, is_new: bool = True) -> Array:
        """The rows are `is_new` unless the encoder was made of them."""
        values = table.read_by([reader.values_of for reader in self._readers])
        more = []
        columns = zip(self._readers, table.values, table.forms, values, strict=True)
        for reader, raw, form, own in columns:
            if reader.n_more:
                more.append(reader.more_of(raw, form, own))
                own = np.where(reader.tells(more[-1]), 0, own)
            if is_new:
                warn_if_mostly_strays(reader, raw, form, own)
        return np.vstack([values, *more]) if more else values

    def _read(self, X: Any) -> Array:
        """Return the values, (n_values, n_rows)."""
        frame = as_named_rows(X, self.names, self._layout.optional)
        with suppress(OverflowError):  # a date beyond Python's years
            if frame and 0 < frame.n_rows <= _FEW_ROWS:
                places = self._layout.places_in(frame.names, len(frame.names))
                return self._read_few(frame.rows(), places)
            if not frame and len(X := as_cells(X)) <= _FEW_ROWS and X.dtype.kind in "OU":
                return self._read_few(X.tolist(), self._layout.places_in(None, X.shape[1]))
        return self._values(self._table_of(frame or X))

    def _read_few(self, rows: Sequence[Sequence[Any]], places: list[int]) -> Array:
        values, more = [], []
        for reader, place in zip(self._readers, places, strict=True):
            cells = [plain(row[place]) if reader.kind in HELD else None for row in rows]
            values.append(reader.read(cells))
            if reader.n_more:
                more.append(reader.more(cells, np.array(values[-1])))
        require_finite_cells(own := np.array(values, np.float64), self.names)
        return np.vstack([own, *more]) if more else own

    def _features(self, values: Array, folds: Array | None = None, n_threads: int = 1) -> Array:
        """Training rows have `folds`, and get target means in which their own fold has no part."""
        steps, constants, n_features = self._program
        n_rows = values.shape[1]
        require_memory(
            8.0 * n_rows * n_features,
            "encoding {:,} rows as {:,} features",
            "use fewer rows",
            n_rows,
            n_features,
        )
        lines = np.zeros(n_rows, np.intp) if folds is None else 1 + folds % (len(self._tables) - 1)
        features = np.empty((n_rows, n_features))

        def work(rows: slice) -> None:
            encode(
                read_only(values),
                steps,
                constants,
                read_only(self._tables),
                lines,
                (rows.start, rows.stop),
                features,
            )

        by_parts(work, n_rows, 200 * n_features, n_threads)
        require_finite("X", features := read_only(features), n_threads=n_threads)
        return features

    def _direction(self, column: int, values: Array) -> tuple[int, Array, Array]:
        """Return the one feature that moves with a column, and its first two derivatives by it."""
        reader, cells = self._readers[column], values[column]
        if (self.names[column] if self.names else column) not in (smooth := self._smooth_columns()):
            kind = (
                "numbers with a target mean for each value"
                if reader.kind in ("number", "duration")
                else reader.note
            )
            raise ValueError(
                f"the model has no derivative by {reader.label} ({kind}); ask only for columns "
                f"among {smooth}"
            )
        if (blank := np.isnan(cells)).any():
            raise ValueError(
                f"X is blank at {row_name(blank.argmax())}, {reader.label}, where no derivative "
                f"exists"
            )
        feature = int(self._part_for(column)[1][0])
        center, scale, softness = next(r.constants for r in self._recipes if r.column == column)
        squeezed = (cells - center) / (scale * softness) if softness else np.zeros(1)
        slope = 1 / (scale * np.hypot(1, squeezed))
        return feature, slope, -squeezed * slope**3 * scale / (softness or 1)

    def _sloped_by(self, column: int, values: Array) -> Iterator[tuple[int, Array, Array]]:
        """Yield the same for the further features that move with it, by their levels' slopes."""
        feature = 0
        for recipe, (*_, n_keys, first, _) in zip(self._recipes, self._program[0], strict=True):
            if (recipe.operation, recipe.minus) == ("slope", column):
                slopes = self._tables[0, first + 1 : first + n_keys + 1 : 2] / recipe.constants[1]
                yield feature, slopes[values[recipe.column].astype(np.intp)], np.zeros(1)
            feature += len(recipe.names)

    def _usual_row(self) -> Array:
        """A raw row that can be read, and differentiated: blank but for its plain numbers."""
        return np.array(
            [[{"number": 0.0, "duration": timedelta()}.get(r.kind) for r in self._readers]], object
        )

    def _are_amounts(self, dates: bool = False) -> Array:
        """Whether each feature is a column's own number, and not derived or, usually, a date."""
        kinds = ("number", "duration", "date")[: 2 + dates]
        is_amount = [
            (r.operation, r.part, r.minus) == ("number", "", -1)
            and self._readers[r.column].kind in kinds
            for r in self._recipes
        ]
        return np.repeat(is_amount, [len(recipe.names) for recipe in self._recipes])

    def _are_by_fold(self) -> Array:
        """Whether each feature comes from a table, which has a line for each training fold."""
        return np.array(
            [r.operation in (*LOOKUPS, "slope") for r in self._recipes for _ in r.names]
        )

    def _unknown(self, values: Array) -> Array:
        """Which cells tell the model nothing, (n_rows, n_columns)."""
        return np.transpose(
            [r.is_unknown(own) for r, own in zip(self._readers, values, strict=False)]
        )

    def _zeros(self) -> Array:
        """Return each feature's value where its amount is 0; NaN for the other features."""
        zeros = [
            -r.constants[0] / r.constants[1] if r.operation == "number" else 0
            for r in self._recipes
        ]
        widths = [len(recipe.names) for recipe in self._recipes]
        return np.where(self._are_amounts(), np.repeat(zeros, widths), np.nan)

    def _leads(self) -> tuple[Array, Array]:
        """Return each feature's leader among those of the same cells, and if it is a number.

        A category's leader is its target mean, where it has one.
        """
        leaders: dict[tuple[int, int, int], int] = {}
        widths = [len(recipe.names) for recipe in self._recipes]
        for recipe, first in zip(self._recipes, np.cumsum([0, *widths]).tolist(), strict=False):
            if (key := (recipe.column, recipe.minus, recipe.row)) not in leaders or (
                recipe.operation in ("level", "terms")
            ):
                leaders[key] = first
        leads = np.repeat([leaders[r.column, r.minus, r.row] for r in self._recipes], widths)
        is_number = np.repeat([r.operation == "number" for r in self._recipes], widths)
        return leads, is_number & (leads == np.arange(len(leads)))

    def _feature_signs(self, signs: Array) -> Array:
        """Given the constrained columns' signs, return those of the first feature of each."""
        columns = self._feature_columns[0]
        return np.asarray(signs[columns] * (np.diff(columns, prepend=-1) > 0))

    @cached
    def _feature_columns(self) -> Array:
        """The two columns of which each feature is made, which are the same for most."""
        pairs = [(r.column, r.column if r.minus < 0 else r.minus) for r in self._recipes]
        return np.repeat(pairs, [len(recipe.names) for recipe in self._recipes], axis=0).T

    def _smooth_columns(self) -> list[str | int]:
        """The columns that are read as one number, with no target means of their values."""
        stepped = {recipe.column for recipe in self._recipes if recipe.operation in LOOKUPS}
        return [
            self.names[column] if self.names else column
            for column, reader in enumerate(self._readers)
            if reader.kind in ("number", "duration") and column not in stepped
        ]

    def _part_for(self, *columns: int) -> tuple["Encoder", Array]:
        """Return an encoder for just the features that depend on these, and their places."""
        reads = np.array([r.column in columns or r.minus in columns for r in self._recipes])
        steps, constants, _ = self._program
        places = np.flatnonzero(np.repeat(reads, [len(recipe.names) for recipe in self._recipes]))
        return altered(self, _program=(steps[reads], constants, len(places))), places

    @cached
    def _description(self) -> str:
        readers = [
            {f.name: getattr(reader, f.name) for f in fields(reader)} for reader in self._readers
        ]
        return json.dumps({"names": self.names, "readers": readers, "recipes": self._recipes})

    @property
    def description(self) -> Array:
        """Its columns and steps as a file holds them: JSON, in bytes."""
        return np.frombuffer(self._description.encode(), np.uint8)

    @property
    def tables(self) -> Array:
        """Its target means and counts, as a file holds them."""
        return self._tables

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Encoder):
            return NotImplemented
        return self._description == other._description and np.array_equal(
            self._tables, other._tables
        )

    def __hash__(self) -> int:
        return hash(self._description)

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoder, (self.description, self._tables)

    def __repr__(self) -> str:
        return f"Encoder(n_columns={len(self._readers)}, n_features={len(self.feature_names)})"
