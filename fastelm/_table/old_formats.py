"""How encoders that were saved in formats 2 and 3 read text. Their predictions depend on it."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from fastelm._runtime.records import cached
from fastelm._table import clocks
from fastelm._table.categories import UNKNOWN, LevelReader, spelling_of
from fastelm._table.cells import EXACT, TRUTHS, Cell, is_placeholder, stored
from fastelm._table.dates import DateReader, spelt_dates
from fastelm._table.durations import DurationReader
from fastelm._table.numbers import NumberReader
from fastelm._table.readers import Reader
from fastelm._table.texts import TextReader
from fastelm._table.tokens import AMOUNTS, MOST_CHARACTERS, NO_LETTER, SINGLE

_NOVELTY = 0.5  # that format did not record it


def _number_in(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return TRUTHS.get(text.strip().lower())


def _date_in(text: str) -> datetime | None:
    with suppress(ValueError):
        return datetime.fromisoformat(text.strip())
    return None


def _key(cell: int | float | str) -> str:
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip()).casefold()
        if text.isdecimal() and len(text) < 100:
            return str(int(text))
        number = _number_in(text) if text[:1] in "+-.0123456789" or text in TRUTHS else None
        return _key(number) if number is not None and number % 1 == 0 else text
    if isinstance(cell, int) or cell.is_integer():
        return str(int(cell))
    return str(np.float32(cell)) if float(np.float32(cell)) == cell else repr(cell)


class _Numbers(NumberReader):
    def parse(self, text: str, notations: Sequence[str]) -> dict[str, float]:
        return {} if (number := _number_in(text)) is None else {".": number}


class _Dates(DateReader):
    def parse(self, text: str, notations: Sequence[str]) -> dict[str, datetime]:
        return {"YMD": moment} if (moment := _date_in(text)) else {}


class _Levels(LevelReader):
    @cached
    def _was_rounded(self) -> bool:
        """Whether its long codes went through float64, as decimals and those beside blanks did."""
        codes = [int(level) for level in self.levels if level.isdecimal() and 15 < len(level) < 100]
        return bool(codes) and all(float(code) == code for code in codes)

    def place_of(self, cell: Cell) -> int:
        """A level's key depended on the type of its column, so each is tried."""
        forms = ["" if cell is None else stored(cell)]
        if isinstance(cell, float):
            forms.append(repr(cell))
        elif isinstance(cell, int) and EXACT <= abs(cell) < 1e100 and self._was_rounded:
            forms.append(float(cell))
        elif isinstance(forms[0], str) and (moment := _date_in(forms[0])) and moment.tzinfo:
            forms.append(clocks.moment_at(clocks.utc_seconds(moment), "UTC").isoformat())
        return next((self.places[key] for key in map(_key, forms) if key in self.places), UNKNOWN)

    def _require_same_type(self, cells: Any) -> None:
        super()._require_same_type([c for c in cells if not isinstance(c, str) or "_" not in c])


def _reader_of_format_2(
    kind: str, levels: Any, spellings: Any, is_numeric: bool, zone: str | None, **shared: Any
) -> Reader:
    shared |= {"kind": kind, "novelty": _NOVELTY, "rules": 2}
    if kind == "category":
        return _Levels(levels=levels, spellings=spellings, is_numeric=is_numeric, **shared)
    if kind == "date":
        return _Dates(zone=zone, **shared)
    return {"number": _Numbers, "duration": DurationReader}.get(kind, Reader)(**shared)  # type: ignore[no-any-return]


class _Dates3(DateReader):
    def parse(self, text: str, notations: Sequence[str]) -> dict[str, datetime]:
        if moment := _date_in(text):
            return dict.fromkeys(notations, moment)
        return spelt_dates(text, notations, self.last_year)


class _Durations3(DurationReader):
    def parse(self, text: str, notations: Sequence[str]) -> dict[str, timedelta]:
        return super().parse(text, notations) if ":" in text or not self.is_lenient else {}


class _Texts3(TextReader):
    @property
    def pattern(self) -> str:
        return "|".join([*AMOUNTS, f"[^{NO_LETTER}{SINGLE}]+", f"[{SINGLE}]"])

    def texts_of(self, cells: Sequence[Cell]) -> list[str]:
        texts = (c if type(c) is str else spelling_of(c) for c in cells)
        starts = ("" if is_placeholder(t) else t.strip()[:MOST_CHARACTERS] for t in texts)
        return [unicodedata.normalize("NFC", t.replace("\n", "\t").casefold()) for t in starts]


def old_reader(values: dict[str, Any]) -> Reader:
    if "novelty" not in values:
        return _reader_of_format_2(**values)
    values = {name: value for name, value in values.items() if name != "word_spellings"}
    kinds: dict[str, type[Reader]] = {
        "number": NumberReader,
        "date": _Dates3,
        "duration": _Durations3,
    }
    kinds["category"] = _Texts3 if "n_words" in values else LevelReader
    values.update(blank_share=_NOVELTY, rules=3)
    return kinds.get(values["kind"], Reader)(**values)
