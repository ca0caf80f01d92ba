"""Categories: which spellings are one level, which levels are kept, and the place of each.

Spellings stay apart if a χ² test finds that their y differs, which errs in about one column in
10,000. Spellings with too few rows to tell singly are also tested together.
"""

import math
import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal

import numpy as np

from fastelm._inputs.identifiers import FEWEST_ROWS, LEAST_REPEATED, Evidence
from fastelm._kernels.arrays import Array
from fastelm._runtime.records import cached
from fastelm._table import clocks
from fastelm._table.cells import (
    EXACT,
    PLACEHOLDERS,
    TRUTHS,
    Cell,
    Cells,
    Stored,
    is_placeholder,
    number_in,
    numbered,
    stored,
)
from fastelm._table.durations import duration_in
from fastelm._table.readers import Reader

_MOST_SINGLE_LEVELS = 1000  # more would swell a model for the little they tell
UNKNOWN = -1  # the place of a level that training lacked

_MANY_CELLS, _SPECIAL = 20, PLACEHOLDERS.union(TRUTHS)
_WHOLE = re.compile(r"(?:\+|(-))?0*([0-9]+?)(?:\.0*)?")
_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def spelling_of(cell: Cell) -> str:
    """Return a cell as text, which is empty for a blank."""
    if cell is None:
        return ""
    if isinstance(cell, str) or isinstance(cell := stored(cell), str):
        return unicodedata.normalize("NFC", cell.strip())
    return str(int(cell)) if isinstance(cell, int) or cell.is_integer() else repr(cell)


def folded(text: str) -> str:
    """Return the text in one case and one Unicode form, with single spaces."""
    text = " ".join(text.casefold().split())
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def level_key(spelling: str) -> str:
    """Return what the spellings of one level share: Ely and ELY; 7, 7.0 and 07; a date's forms."""
    text = folded(spelling)
    if not "+" <= text[:1] <= "9" or len(text) > 100 or (text[-1] > "9" and ":" not in text):
        return str(TRUTHS.get(text, text))
    if whole := _WHOLE.fullmatch(text):
        return f"{whole[1] or ''}{whole[2]}"
    if text.count(":") == 2 and (duration := duration_in(text)) is not None:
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
    spellings: Sequence[str] = ()  # of numbers and dates, others that training had, for exports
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

    def _places_of_many(self, cells: Sequence[Cell]) -> list[float]:
        """Plain words are their own keys, which spares most cells the other rules."""
        get, of = self.places.get, self.place_of
        keys = (" ".join(c.lower().split()) if type(c) is str else "" for c in cells)
        return [
            get(key, UNKNOWN) if key > ":" and key.isascii() and key not in _SPECIAL else of(cell)
            for cell, key in zip(cells, keys, strict=True)
        ]

    def read(self, cells: Sequence[Cell]) -> list[float]:
        places: list[float]
        if len(cells) < _MANY_CELLS or self.split or self.is_typed or self.rules < 3:
            places = list(map(self.place_of, cells))
        else:
            places = self._places_of_many(cells)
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


def _is_exact_number(level: str) -> bool:
    """Whether the float that a level spells would be matched to it."""
    number = number_in(level)
    return number is not None and abs(number) < EXACT and level_key(spelling_of(number)) == level


def _spellings_and_keys(cells: Sequence[Stored]) -> tuple[list[str], list[str]]:
    spellings = [c.strip() if type(c) is str and c.isascii() else spelling_of(c) for c in cells]
    lowered = (" ".join(spelling.lower().split()) for spelling in spellings)
    return spellings, [
        key if key > ":" and key.isascii() and key not in TRUTHS else level_key(spelling)
        for spelling, key in zip(spellings, lowered, strict=True)
    ]


def category_reader(
    label: str,
    cells: Cells,
    evidence: Evidence,
    order: Sequence[int] = (),
    is_declared: bool = False,
) -> tuple[Reader, Array | None]:
    """Return the reader, and what it makes of each distinct cell and then of a blank.

    `order` lists the cells from low to high. A model is not to hold what only one row says, so a
    level of one row counts as new, unless the column `is_declared` to be a category.
    """
    spellings, keys = _spellings_and_keys(cells.distinct)
    split = set(map(str, cells.split(keys, spellings)))
    names = [s if key in split else key for s, key in zip(spellings, keys, strict=True)]
    firsts = numbered(names)
    totals = np.bincount(firsts, cells.counts, len(names))
    n_rows, n_single = len(cells.places), int(np.count_nonzero(totals == 1))
    if n_rows >= FEWEST_ROWS and n_rows - n_single < LEAST_REPEATED * n_rows and not order:
        return Reader(label=label, kind="dropped", note="dropped: an identifier or free text"), None
    is_kept = np.bincount(firsts, cells.counts_with(evidence.copies), len(names)) > 1
    if is_declared and (order or n_single <= _MOST_SINGLE_LEVELS):
        is_kept = firsts == np.arange(len(names))
    elif not is_kept.any():
        return Reader(label=label, kind="dropped", note="dropped: no two rows are alike"), None
    rows = {names[first]: totals[first] for first in np.flatnonzero(is_kept).tolist()}
    order, is_known = [place for place in order if names[place] in rows], is_kept[firsts]
    split = {key for key, known in zip(keys, is_known, strict=True) if known and key in split}
    n_levels = len(set(names))
    note = f"{'ordered ' * bool(order)}category of {n_levels:,} level{'s' * (n_levels != 1)}"
    variants = [name for name in rows if level_key(name) == min(split)] if split else []
    if len(variants) > 1:
        note += f"; {' and '.join(map(repr, sorted(variants)[:2]))} differ"
    are_floats = all(isinstance(cell, float) for cell in cells.distinct)
    rows |= {"": cells.n_blanks} if cells.n_blanks else {}
    n_doubles = int(np.count_nonzero(totals == 2)) * (
        not is_declared
    )  # each is single without the other
    reader = LevelReader(
        label=label,
        note=note,
        is_lenient=len(evidence.Y) < evidence.n_rows,  # the other rows may hold anything
        novelty=(n_single + 2 * n_doubles * (n_single > 0)) / n_rows,
        levels=sorted(sorted(rows), key=rows.__getitem__, reverse=True),
        split=sorted(split),
        order=list(dict.fromkeys(names[place] for place in order)),
        is_numeric=not split and (are_floats or all(map(_is_exact_number, names))),
        is_typed=not any(isinstance(cell, str) for cell in cells.distinct),
    )
    places = [reader.places.get(name, UNKNOWN) for name in (*names, "")]
    for cell in np.flatnonzero(~is_known).tolist():
        if keys[cell] < ":" or keys[cell] in PLACEHOLDERS:  # these may match in a looser way
            places[cell] = reader.place_of(cells.distinct[cell])
    if not reader.is_numeric:
        others = (
            s for s, known in zip(spellings, is_known.tolist(), strict=True) if known and s < ":"
        )
        reader = replace(reader, spellings=sorted({s for s in others if folded(s) not in rows}))
    return reader, np.array(places, np.float64)
