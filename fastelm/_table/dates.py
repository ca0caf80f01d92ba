"""Dates, times and durations as people type them."""

import functools
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta, timezone

ORDERS = ("MDY", "DMY", "YMD")  # of a date like 3/4/21
LAST_YEAR = 2049  # that two digits stand for, unless a column shows otherwise

_LONGEST, _CACHED = 64, 2**15
_YEARS = range(1600, 2400)  # and 9999, for "no end"; anything else is more likely a code
_CLOCK = r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
_TIME = re.compile(rf"(?<![\d:+-]){_CLOCK}")
_DURATION = re.compile(rf"(?:(-?\d{{1,8}}) days?,? \+?)?{_CLOCK} ?([ap]m)?", re.IGNORECASE)
_TWO_DIGITS = re.compile(r"\d\d")
_IN_ANY_ORDER = re.compile(r"\D*\d\d?\W+\d\d?\W+\d\d")
_AROUND_A_MONTH = re.compile(r"\D*\d\d\W*[a-z]{3,9}\W*\d\d(?!\d)", re.IGNORECASE)
_MONTH_AND_YEAR = re.compile(r"([a-z]{3,9})(?:-| ?')(\d\d)", re.IGNORECASE)  # as in spreadsheets
_BEFORE_OFFSET = re.compile(r"(?<![A-Z])(?!OCT|SEPT|SAT)(?:(?i:GMT|UTC)|[A-Z]{2,4}T) ?(?=[-+]\d)")


def _zone(name: str | None, offset: int | None) -> timezone | None:
    """An abbreviation such as CST names several zones, so that time stays as it is written."""
    return None if offset is None else timezone(timedelta(seconds=offset))


def _parse(text: str, order: str, default: datetime) -> datetime:
    from dateutil.parser import parse  # ISO dates never need it

    is_day, is_year = order == "DMY", order == "YMD"
    text = _BEFORE_OFFSET.sub("", text)  # dateutil takes GMT+1 as POSIX does, for an hour behind
    return parse(text, default=default, dayfirst=is_day, yearfirst=is_year, tzinfos=_zone)


@functools.lru_cache(maxsize=_CACHED)
def _parsed(text: str, order: str) -> tuple[datetime, bool] | None:
    """Return the date, and whether its year has two digits. dateutil fills in what is left out,
    and overrules the order, so both are checked."""
    try:
        moment = other = _parse(text, order or "MDY", datetime(1, 1, 1))
        if 1 in (moment.month, moment.day):
            other = _parse(text, order or "MDY", datetime(1, 3, 3))
    except (ValueError, ArithmeticError):
        return None
    numbers, year = re.findall(r"\d+", _TIME.sub("", text)), moment.year
    is_short = str(year) not in numbers
    is_whole = moment.month == other.month and (
        not is_short or (moment.day == other.day and f"{year % 100:02}" in numbers)
    )
    first = {"M": moment.month, "D": moment.day, "Y": year % 100}.get(order[:1])
    is_in_order = not order or (int(numbers[0]) == first and (is_short or order != "YMD"))
    is_date = is_whole and is_in_order and (year in _YEARS or year == 9999)
    return (moment, is_short) if is_date else None


def _dated(text: str, order: str) -> tuple[datetime, bool] | None:
    """The order counts only where the text leaves it open."""
    if month := _MONTH_AND_YEAR.fullmatch(text):
        return _parsed(f"1 {month[1]} {month[2]}", "DMY")
    if _AROUND_A_MONTH.match(day := _TIME.sub("", text)):
        return _parsed(text, "YMD" if order == "YMD" else "DMY")
    return _parsed(text, order if _IN_ANY_ORDER.match(day) else "")


@functools.lru_cache(maxsize=_CACHED)
def _in_century(text: str, order: str, last_year: int) -> datetime | None:
    if not (found := _dated(text, order)):
        return None
    moment, is_short = found
    with suppress(ValueError):  # 29 February 1900
        year = last_year - (last_year - moment.year) % 100 if is_short else moment.year
        return moment.replace(year=year)
    return None


def _without_time(text: str) -> tuple[str, float]:
    """dateutil is slow, so the times of a half-day share one text. Return the seconds left out."""
    if not (time := _TIME.search(text := text.strip())):
        return text, 0.0
    hour = int(time[1])
    hours = max(hour % 12 - 1, 0)
    seconds = 3600 * hours + 60 * int(time[2]) + float(time[3] or 0)
    return f"{text[: time.start()]}{hour - hours:02}:00{text[time.end() :]}", seconds


def half_days(texts: Iterable[str]) -> list[str]:
    """Return one of the texts for each half-day and zone."""
    return list({_without_time(text)[0]: text for text in texts}.values())


def dates_in(text: str, orders: Sequence[str], last_year: int = LAST_YEAR) -> dict[str, datetime]:
    """Return what the text means in each of these orders that it fits."""
    try:
        return dict.fromkeys(orders, datetime.fromisoformat(text.strip()))
    except ValueError:
        if len(text) > _LONGEST or not _TWO_DIGITS.search(text):
            return {}
    day, seconds = _without_time(text)
    found = ((order, _in_century(day, order, last_year)) for order in orders)
    return {order: moment + timedelta(0, seconds) for order, moment in found if moment}


def last_year_of(texts: Iterable[str], order: str) -> int:
    """End the century of two-digit years amid those that no row has: 45 to 05 is 1945 to 2005."""
    dates = (_dated(_without_time(text)[0], order) for text in texts if not text[:4].isdecimal())
    years = sorted({found[0].year % 100 for found in dates if found and found[1]})
    if not years:
        return LAST_YEAR
    gaps = [later - year for year, later in zip(years, [*years[1:], years[0] + 100], strict=True)]
    latest = LAST_YEAR - (LAST_YEAR - years[gaps.index(max(gaps))]) % 100
    return latest + max(gaps) // 2


def duration_in(text: str) -> timedelta | None:
    """Read a time of day, as the time since midnight, or a duration as Python prints it."""
    if not (parts := _DURATION.fullmatch(text.strip())):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[:4])
    if hours > 24 and not parts[4]:  # 59:30 is not in hours
        return None
    if half := parts[5]:
        hours = hours % 12 + 12 * (half.lower() == "pm")
    return timedelta(days, seconds, hours=hours, minutes=minutes)
