"""Numbers as people type them: with group and decimal marks, and a currency or percent sign."""

import functools
import re
import unicodedata
from typing import NamedTuple

from fastelm._table.cells import number_in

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
