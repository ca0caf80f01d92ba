"""How one raw column is read: as a number, as seconds on a clock, or as the place of a level."""

import functools
import math
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np

from fastelm._inputs.tables.cells import Cell, Instant, as_text, date_in, level_key, number_in
from fastelm._inputs.tables.table import Storage, as_levels, looked_up
from fastelm._runtime.arrays import Array
from fastelm._runtime.records import cached

UNKNOWN = -1.0  # the place of a level that training lacked
_QUARTER_HOUR = 900  # clocks change only on these
_HELD = {"number": "numbers", "date": "dates", "duration": "durations", "category": "categories"}


@functools.cache
def named_zone(zone: str) -> str:
    """A fixed offset only shifts the cycles, so UTC does as well."""
    try:
        return ZoneInfo(zone).key
    except (KeyError, ValueError):
        return "UTC"


def _offset(zone: str, seconds: float) -> float:
    if zone == "UTC" or seconds != seconds:
        return 0.0
    return (
        datetime.fromtimestamp(seconds, ZoneInfo(zone)).utcoffset() or timedelta()
    ).total_seconds()


@dataclass(frozen=True)
class Reader:
    label: str
    kind: str  # one of _HELD, or for a column that is not used "dropped" or "empty"
    levels: list[str] = field(default_factory=list)  # their keys, commonest first; "" is blank
    spellings: list[str] = field(default_factory=list)  # others that training had, for exports
    is_numeric: bool = False  # whether a category came as numbers
    zone: str | None = None
    is_lenient: bool = False  # whether text that is no number or date counts as blank
    note: str = ""

    @cached
    def places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached
    def _takes_numbers(self) -> bool:
        return self.is_numeric or any(number_in(level) is not None for level in self.levels)

    def _changed(self, found: object) -> ValueError:
        return ValueError(
            f"{self.label} held {_HELD[self.kind]} in training, but now holds {found}; give it the "
            "type that it had"
        )

    def _on_clock(self, zone: str | None) -> None:
        if (zone is None) != (self.zone is None):
            raise ValueError(
                f"{self.label} had {f'the time zone {self.zone}' if self.zone else 'no time zone'} "
                f"in training, but now has {'none' if self.zone else 'one'}; localise it as it was"
            )

    def value_of(self, cell: Cell) -> float:
        if self.kind == "category":
            if isinstance(cell, datetime | timedelta):
                cell = as_text(cell)
            if cell in self.places:  # it is spelt as its key is
                return self.places[str(cell)]
            if (place := self.places.get("" if cell is None else level_key(cell))) is not None:
                return place
            is_text = isinstance(cell, str) and number_in(cell) is None
            if cell is None or (
                not self.is_numeric if is_text else self._takes_numbers or isinstance(cell, str)
            ):
                return UNKNOWN
            raise self._changed(f"{'text' if is_text else 'numbers or booleans'} ({cell!r})")
        if cell is None or self.kind not in _HELD:
            return math.nan
        found: Cell = cell
        if isinstance(cell, str):
            found = date_in(cell) if self.kind == "date" else number_in(cell)
            if found is None and self.is_lenient:
                return math.nan
        if self.kind == "number" and isinstance(found, int | float):
            return float(found)
        if self.kind == "duration" and isinstance(found, timedelta):
            return found.total_seconds()
        if self.kind == "date" and isinstance(found, datetime):
            seconds, zone = Instant.of(found)
            self._on_clock(zone)
            return seconds + _offset(self.zone or "UTC", seconds)
        raise self._changed(repr(cell))

    def values_of(self, values: Array, form: Storage) -> Array:
        if self.kind not in _HELD or np.isnan(values).all():
            return np.full(len(values), self.value_of(None))
        if form.kind in ("text", "category"):
            return looked_up(values, list(map(self.value_of, form.levels)), self.value_of(None))
        if self.kind == "category" and form.kind != "duration":
            places, text = as_levels(values, form)
            cells = map(float, text.levels) if form.kind == "number" else text.levels
            return looked_up(places, list(map(self.value_of, cells)), self.value_of(None))
        if form.kind != self.kind:
            raise self._changed(_HELD[form.kind])
        self._on_clock(form.zone)
        if self.zone in (None, "UTC"):
            return values
        quarters, places = np.unique(values // _QUARTER_HOUR * _QUARTER_HOUR, return_inverse=True)
        return np.asarray(
            values + np.array([_offset(self.zone, q) for q in quarters.tolist()])[places]
        )
