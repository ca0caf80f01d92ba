"""Numbers as people type them: with group and decimal marks, and a currency or percent sign.

The rows vote on the decimal mark. Where marks could be either, bare hundreds show that they group
thousands (950 beside 1,208 or 1.200), and with no bare numbers the point is the decimal mark. A few
odd cells decide nothing. Cells that are outvoted four to one, or stay in doubt, count as other
text. A column with too many in doubt is an error.
"""

import decimal
import functools
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple, Self

from fastelm._table.cells import (
    Cells,
    number_in,
    probed,
)
from fastelm._table.measures import FEWEST_MEASURES, MeasureReader, Votes, few_beside

# Each decimal mark, with its group mark and the locales whose groups are taken.
_NOTATIONS = {".": (",", ("en_US", "en_IN")), ",": (".", ("de_DE",))}
MARKS = tuple(_NOTATIONS)

_PARTS = re.compile(
    r"(?P<before>(?:[^\d.,]{0,6}[a-z]\.)?[^\d.,]{0,8})"
    r"(?P<digits>[.,]?\d(?:[\d.,'’\s]{0,40}\d)?)"
    r"(?:[eE](?P<power>[-+]?\d{1,3}))?(?P<after>\D{0,8})",
)
_DASH_FOR_CENTS = re.compile(r"(?<=\d[.,])[-–—]{1,2}")  # 1,480.-
_ABBREVIATIONS = ("Rs", "Rp", "Fr", "kr", "zł", "Kč")  # of currencies that have no sign
_SIGNS = {"": "", "+": "", "-": "-", "−": "-", "–": "-", "()": "-"}  # accountants use brackets
_ONES = str.maketrans("23456789", "11111111")
_GROUP_MARKS = re.compile(r"[\s,]")
_MOST_FOR_UNIT = 5000  # distinct cells
_ALIKE = str.maketrans("023456789", "111111111")


class Amount(NamedTuple):
    value: float
    unit: str = ""  # a currency or "%"


@functools.lru_cache(maxsize=1024)
def _sign_and_unit(around: str) -> tuple[str, str] | None:
    from babel.numbers import is_currency  # a table of plain numbers and words never needs it

    sign = "".join(re.findall(r"[-+−–()]", around))
    unit = re.sub(r"[-+−–()\s]", "", around)
    if unit.removesuffix(".") in _ABBREVIATIONS:
        unit = unit.removesuffix(".")
    has_sign = [unicodedata.category(c) for c in unit].count("Sc") == 1 and len(unit) <= 3
    is_known = unit in ("", "%", *_ABBREVIATIONS) or is_currency(unit) or has_sign
    return (_SIGNS[sign], unit) if is_known and sign in _SIGNS else None


@functools.lru_cache(maxsize=1024)
def _decimal_places(shape: str, mark: str) -> int | None:
    """Babel is slow, so it reads each shape, such as 1,111.11, and not each number."""
    from babel.numbers import NumberFormatError, parse_decimal

    group, locales = _NOTATIONS[mark]
    for locale in locales:
        try:
            # Babel writes the number out again, within the precision of the current context.
            with decimal.localcontext(decimal.Context(prec=2 * len(shape))):
                number = parse_decimal(re.sub(r"['’\s]", group, shape), locale, strict=True)
        except NumberFormatError:
            continue
        return -int(number.as_tuple().exponent)
    return None


def _parts(text: str) -> re.Match[str] | None:
    return _PARTS.fullmatch(_DASH_FOR_CENTS.sub("00", text.strip()))


def digits_in(text: str) -> str:
    """Return an amount's digits and the marks among them."""
    return parts["digits"] if (parts := _parts(unicodedata.normalize("NFKC", text))) else ""


def amount_in(text: str, mark: str) -> Amount | None:
    """Return what the text means where `mark` is the decimal mark."""
    text = text if text.isascii() else unicodedata.normalize("NFKC", text)  # full-width forms
    if (mark == "." or "." not in text) and (number := number_in(text)) is not None:
        return Amount(number)
    if not (parts := _parts(text)):
        return None
    before, digits, power, after = parts.groups()
    if not (around := _sign_and_unit(before + after)) or (after.strip() == "+"):
        return None
    shape = ("0" if digits[0] == "0" else "") + digits.removeprefix("0").translate(_ALIKE)
    if (places := _decimal_places(shape, mark)) is None:
        return None
    bare = "".join(filter(str.isdecimal, digits))
    return Amount(float(f"{around[0]}{bare}e{int(power or 0) - places}"), around[1])


@dataclass(frozen=True, kw_only=True)
class NumberReader(MeasureReader):
    kind: str = "number"
    notations: Sequence[str] = MARKS
    unit: str = ""

    NOTATIONS = MARKS
    TYPES = (float, int)
    REMEDY = "convert it first, as with the thousands= and decimal= of pandas.read_csv"
    LOOKALIKE = re.compile(r"[-+()A-Z\s]*\d+([.\s]\d{3})*[-()A-Z\s]*")  # PEN-101, 2-, 796 437 482

    def _takes(self, unit: str) -> bool:
        """A currency sign may be left out, in training or later; a percent sign is a scale."""
        return unit in ("", self.unit) or (not self.unit and unit != "%")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, float]:
        found = ((mark, amount_in(text, mark)) for mark in notations)
        return {mark: a.value for mark, a in found if a and self._takes(a.unit)}

    def shape_of(self, text: str) -> str:
        return text.translate(_ONES)

    def _of_text(self, text: str) -> Any:
        """Text that a program could have written, such as 1.208, is not in doubt."""
        number = number_in(text) if "." in self.notations else None
        return super()._of_text(text) if number is None else number

    def suited_to(self, cells: Cells) -> Self:
        unit = _commonest_unit(cells)
        return replace(self, unit=unit, note=f"{self.note} in {unit}") if unit else self

    def usual(self, votes: Votes) -> Sequence[str]:
        return usual_marks(votes)

    def are_lookalikes(self, votes: Votes) -> bool:
        return are_listed_codes(votes.texts(votes.is_read))

    def _value(self, measure: float) -> float:
        return math.inf if abs(measure) > 1.79e308 else float(measure)  # an integer may overflow


def are_listed_codes(texts: Iterable[str]) -> bool:
    """In lists such as 101 205 317, unlike in numbers, the same few groups come first and later."""
    lists = [_GROUP_MARKS.split(text.strip()) for text in islice(texts, _MOST_FOR_UNIT)]
    later = [code for codes in lists for code in codes[1:] if len(code) == 3]
    if len(later) < len(lists) / 2 or len(kinds := set(later)) < FEWEST_MEASURES:
        return False
    firsts = {codes[0] for codes in lists}
    is_few = 1.5 * len(kinds) < 1000 * -math.expm1(-len(later) / 1000)  # of those due by chance
    return is_few and len(kinds & firsts) > len(firsts) / 2


def _commonest_unit(cells: Cells) -> str:
    units: Counter[str] = Counter()
    part = probed(len(cells.distinct), _MOST_FOR_UNIT)
    for cell, count in zip(cells.distinct[part], cells.counts[part].tolist(), strict=True):
        if isinstance(cell, str) and number_in(cell) is None:
            found = (amount_in(cell, mark) for mark in MARKS)
            units[next((amount.unit for amount in found if amount), "")] += count
    return max((unit for unit in units if unit), key=units.__getitem__, default="")


def usual_marks(votes: Votes) -> Sequence[str]:
    """Choose the decimal mark where marks could be either, as in 1,208; both, to leave it open.

    Groups of thousands go with bare hundreds. Decimals are either all padded to one length or all
    trimmed, so 950 and 1.200 are not both decimals.
    """
    marked: Counter[str] = Counter()
    n_padded = n_bare = n_hundreds = 0
    for text, count in votes.texts(votes.is_in_doubt).items():
        digits = digits_in(text)
        marked["," if "," in digits else "."] += count
        n_padded += count * digits.endswith("0")
    for text, count in votes.texts(votes.fits.all(axis=1) & ~votes.is_in_doubt).items():
        if (digits := digits_in(text)).isdecimal() and digits != "0":
            n_bare, n_hundreds = n_bare + count, n_hundreds + count * (len(digits) == 3)
    n_only = dict(
        zip(votes.notations, votes.counts @ (votes.fits > votes.fits[:, ::-1]), strict=True)
    )
    ((mark, n_marked),) = marked.most_common(1)
    other, few = "," if mark == "." else ".", few_beside(n_marked)
    if n_hundreds > few and min(n_hundreds, n_padded) > max(n_only[mark] - n_only[other], 0):
        return [other]
    if max(n_only.values()) > few:
        return votes.notations
    if mark == ".":
        is_plain = n_hundreds <= few or n_marked <= few_beside(n_hundreds)
    else:
        is_plain = n_hundreds > few or n_bare <= few
    return ["."] if is_plain else votes.notations
