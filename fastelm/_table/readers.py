"""How the cells of one raw column become values: numbers, or seconds on a clock."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table import amounts, clocks, dates
from fastelm._table.cells import Cell, is_placeholder, number_in
from fastelm._table.table import Storage, as_levels, cell_of_rows, looked_up

HELD = {"number": "numbers", "date": "dates", "duration": "durations", "category": "categories"}
_ONES = str.maketrans("23456789", "11111111")


@dataclass(frozen=True, kw_only=True)
class Reader:
    """`read` alone says what a cell means. This class itself is for a column that is not used."""

    label: str
    kind: str  # one of HELD, or else "dropped" or "empty"
    note: str = ""
    is_lenient: bool = False  # whether a cell of the wrong kind is let pass, as blank or new
    novelty: float = 0.0  # the share of filled cells that are expected to be unreadable or new

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return [math.nan] * len(cells)

    def values_of(self, values: Array, form: Storage) -> Array:
        """Read a whole column: each distinct cell once."""
        places, form = as_levels(values, form)
        *found, blank = self.read([*form.levels, None])
        return looked_up(places, found, blank)

    @property
    def n_more(self) -> int:
        """How many further values a cell gives."""
        return 0

    @property
    def has_words(self) -> bool:
        return False

    def more(self, cells: Sequence[Cell], values: Array) -> Array:
        """Return those, (n_more, n_cells), given what `read` makes of the cells."""
        return np.empty((0, len(cells)))

    def tells(self, more: Array) -> Array:
        """Which cells tell the model something by their further values."""
        return np.zeros(more.shape[1], bool)

    def more_of(self, raw: Array, form: Storage, values: Array) -> Array:
        """`more` for a whole column: each distinct cell once."""
        rows, cells = cell_of_rows(raw, form)
        by_cell = np.full(len(cells), -1.0)
        by_cell[rows] = values
        return np.asarray(self.more(cells, by_cell).take(rows, axis=1))

    def is_unknown(self, values: Array) -> Array:
        """Which values tell the model nothing."""
        return np.isnan(values)

    def changed(self, found: object, remedy: str = "give it the type that it had") -> ValueError:
        return ValueError(
            f"{self.label} held {HELD[self.kind]} in training, but now holds {found}; {remedy}"
        )


@dataclass(frozen=True, kw_only=True)
class MeasureReader(Reader):
    """For numbers, dates and durations. Text must mean one thing in all of the `notations`."""

    notations: Sequence[str]  # those that fit the training rows

    NOTATIONS: ClassVar[Sequence[str]] = ("",)
    TYPES: ClassVar[tuple[type, ...]]
    REMEDY: ClassVar[str] = ""
    LOOKALIKE: ClassVar[re.Pattern[str]]  # what it reads that could as well be a code

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, Any]:
        """Return what the text means in each of these notations that it fits."""
        raise NotImplementedError

    def shape_of(self, text: str) -> str:
        """Return a text that fits the same notations, and that many others share."""
        return text

    def doubt(self, text: str) -> str:
        """Return the text's meanings in words, if it has several."""
        meanings = set(self.parse(text, self.notations).values())
        return " or ".join(sorted(map(str, meanings))) if len(meanings) > 1 else ""

    def _value(self, measure: Any) -> float:
        raise NotImplementedError

    def _of_text(self, text: str) -> Any:
        """Return the text's one meaning, or else the text."""
        meanings = set(self.parse(text, self.notations).values())
        return meanings.pop() if len(meanings) == 1 else text

    def _read(self, cell: Cell) -> float:
        if cell is None:
            return math.nan
        if isinstance(
            measure := self._of_text(cell) if isinstance(cell, str) else cell, self.TYPES
        ):
            return self._value(measure)
        if self.is_lenient or is_placeholder(cell):
            return math.nan
        if isinstance(cell, str) and self.parse(cell, self.NOTATIONS):
            doubt = self.doubt(cell)
            why = f"may be {doubt}" if doubt else "is not written as those were"
            raise self.changed(f"{cell!r}, which {why}", self.REMEDY)
        raise self.changed(repr(cell))

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return list(map(self._read, cells))

    def values_of(self, values: Array, form: Storage) -> Array:
        if form.has_levels or np.isnan(values).all():
            return super().values_of(values, form)
        if form.kind != self.kind:
            raise self.changed(HELD[form.kind])
        return self._of_measures(values, form.zone)

    def _of_measures(self, values: Array, zone: str | None) -> Array:
        """`_value`, for a whole column of its own type."""
        return values


@dataclass(frozen=True, kw_only=True)
class NumberReader(MeasureReader):
    kind: str = "number"
    notations: Sequence[str] = amounts.MARKS
    unit: str = ""

    NOTATIONS = amounts.MARKS
    TYPES = (float, int)
    REMEDY = "convert it first, as with the thousands= and decimal= of pandas.read_csv"
    LOOKALIKE = re.compile(r"[-+()A-Z\s]*\d+([.\s]\d{3})*[-()A-Z\s]*")  # PEN-101, 2-, 796 437 482

    def _takes(self, unit: str) -> bool:
        """A currency sign may be left out, in training or later; a percent sign is a scale."""
        return unit in ("", self.unit) or (not self.unit and unit != "%")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, float]:
        found = ((mark, amounts.amount_in(text, mark)) for mark in notations)
        return {mark: a.value for mark, a in found if a and self._takes(a.unit)}

    def shape_of(self, text: str) -> str:
        return text.translate(_ONES)

    def _of_text(self, text: str) -> Any:
        """Text that a program could have written, such as 1.208, is not in doubt."""
        number = number_in(text) if "." in self.notations else None
        return super()._of_text(text) if number is None else number

    def _value(self, measure: float) -> float:
        return math.inf if abs(measure) > 1.79e308 else float(measure)  # an integer may overflow


@dataclass(frozen=True, kw_only=True)
class DurationReader(MeasureReader):
    kind: str = "duration"
    notations: Sequence[str] = ("",)

    TYPES = (timedelta,)
    LOOKALIKE = re.compile(r"[1-9]\d?:\d\d")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, timedelta]:
        return {} if (duration := dates.duration_in(text)) is None else {"": duration}

    def _value(self, measure: timedelta) -> float:
        return clocks.seconds_of(measure)


@dataclass(frozen=True, kw_only=True)
class DateReader(MeasureReader):
    kind: str = "date"
    notations: Sequence[str] = dates.ORDERS
    zone: str | None = None
    last_year: int = dates.LAST_YEAR

    NOTATIONS = dates.ORDERS
    TYPES = (datetime,)
    REMEDY = "convert it first, as with pandas.to_datetime(..., format=)"
    LOOKALIKE = re.compile(r"\d{4}\W[1-9]\d?|[1-9]\d?\W\d{4}")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, datetime]:
        return dates.dates_in(text, notations, self.last_year)

    def _require_zone(self, has_zone: bool) -> None:
        if has_zone != bool(self.zone) and self.zone != clocks.AS_WRITTEN:
            raise ValueError(
                f"{self.label} had {f'the time zone {self.zone}' if self.zone else 'no time zone'} "
                f"in training, but now has {'none' if self.zone else 'one'}; localise it as it was"
            )

    def _value(self, measure: datetime) -> float:
        self._require_zone(measure.tzinfo is not None)
        if self.zone is None or self.zone == clocks.AS_WRITTEN:
            return clocks.clock_seconds(measure)
        return (seconds := clocks.utc_seconds(measure)) + clocks.offset_at(self.zone, seconds)

    def _of_measures(self, values: Array, zone: str | None) -> Array:
        self._require_zone(zone is not None)
        zone = zone if self.zone == clocks.AS_WRITTEN else self.zone
        return clocks.on_clock(zone, values) if zone else values
