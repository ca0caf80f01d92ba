"""How the cells of a category become the places of its levels."""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime.records import cached
from fastelm._table import clocks, dates
from fastelm._table.cells import EXACT, TRUTHS, Cell, is_placeholder, number_in, stored
from fastelm._table.readers import Reader

UNKNOWN = -1  # the place of a level that training lacked

_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+?)(?:\.0*)?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def spelling_of(cell: Cell) -> str:
    """Return a cell as text, which is empty for a blank."""
    if cell is None:
        return ""
    if isinstance(cell, str) or isinstance(cell := stored(cell), str):
        return unicodedata.normalize("NFC", cell.strip())
    return str(int(cell)) if isinstance(cell, int) or cell.is_integer() else repr(cell)


def level_key(spelling: str) -> str:
    """Return what the spellings of one level share: Ely and ELY; 7, 7.0 and 07; a date's forms."""
    text = unicodedata.normalize("NFC", " ".join(spelling.casefold().split()))
    if not "+" <= text[:1] <= "9" or len(text) > 100 or (text[-1] > "9" and ":" not in text):
        return str(TRUTHS.get(text, text))
    if whole := _WHOLE.fullmatch(text):
        return f"{whole[1] or ''}{whole[2]}"
    if text.count(":") == 2 and (duration := dates.duration_in(text)) is not None:
        return str(duration)  # pandas prints its own otherwise
    with suppress(ValueError):
        if _ISO_DAY.match(text):
            moment = datetime.fromisoformat(text.upper())
            if moment.tzinfo:
                moment = clocks.moment_at(clocks.utc_seconds(moment), "UTC")
            return moment.isoformat(" ").removesuffix(" 00:00:00")
        # Versions 1.1 and 1.10 differ, but 0.1 is one level in float32 and in float64.
        if repr(number := float(text)) == text and abs(number) < EXACT:
            return str(narrow) if float(narrow := np.float32(number)) == number else text
    return text


def _exact_number(spelling: str) -> float | Decimal | None:
    number = number_in(spelling)
    return Decimal(spelling) if number is not None and EXACT <= abs(number) < math.inf else number


@dataclass(frozen=True, kw_only=True)
class LevelReader(Reader):
    kind: str = "category"
    levels: Sequence[str]  # commonest first; "" is blank
    split: Sequence[str] = ()  # the keys whose spellings are each a level, and not they themselves
    order: Sequence[str] = ()  # the levels from low to high, where they have an order
    spellings: Sequence[str] = ()  # others that training had, for exports
    is_numeric: bool = False  # whether float64 can stand for every level
    is_typed: bool = False  # whether they came as numbers, so that the text 1.10 means 1.1

    @cached
    def places(self) -> dict[str, int]:
        return {level: place for place, level in enumerate(self.levels)}

    @cached
    def _split(self) -> frozenset[str]:
        return frozenset(self.split)

    @cached
    def _by_number(self) -> dict[float | Decimal, int]:
        """The levels that spell a number."""
        numbers = ((_exact_number(level), place) for level, place in reversed(self.places.items()))
        return {number: place for number, place in numbers if number is not None}

    @cached
    def _has_long_codes(self) -> bool:
        codes = (level for level in self.levels if len(level) < 100 and _WHOLE.fullmatch(level))
        return any(f"{float(code):.0f}" != level_key(code) for code in codes)

    def is_split(self, spelling: str) -> bool:
        return level_key(spelling) in self._split

    def place_of(self, cell: Cell) -> int:
        if isinstance(cell, str) and cell in self.places:
            return self.places[cell]
        if isinstance(cell, str) and not self.split and (key := cell.casefold()) in self.places:
            return self.places[key]
        if isinstance(cell, float) and abs(cell) >= EXACT and self._has_long_codes:
            raise self.changed(
                f"the float {cell!r}, which has lost digits of its code",
                "read it as text, or as integers that allow blanks, such as dtype='Int64'",
            )
        key = level_key(spelling := spelling_of(cell))
        if (place := self.places.get(spelling if key in self._split else key)) is not None:
            return place
        if is_placeholder(cell):
            return self.places.get("", UNKNOWN)
        is_number = (isinstance(cell, float | int) or self.is_typed) and key not in self._split
        number = _exact_number(spelling) if is_number else None
        return UNKNOWN if number is None else self._by_number.get(number, UNKNOWN)

    def read(self, cells: Sequence[Cell]) -> list[float]:
        places: list[float] = list(map(self.place_of, cells))
        if UNKNOWN in places and not self.is_lenient:
            self._require_same_type(cells)
        return places

    def _require_same_type(self, cells: Sequence[Cell]) -> None:
        filled = (cell for cell in cells if not (cell is None or is_placeholder(cell)))
        if self.is_numeric:
            texts = (cell for cell in filled if not isinstance(cell, int | float))
            if odd := [cell for cell in texts if number_in(spelling_of(cell)) is None]:
                raise self.changed(f"text ({odd[0]!r})")
        elif isinstance(first := next(filled, None), int | float):
            are_numbers = all(isinstance(cell, int | float) for cell in filled)
            if are_numbers and not self._by_number:
                raise self.changed(f"numbers or booleans ({first!r})")

    def is_unknown(self, values: Array) -> Array:
        return np.asarray(values == UNKNOWN)
