"""Dates and times as people type them."""

import functools
import re
from calendar import monthrange
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta, timezone
from itertools import takewhile
from typing import Self

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table import clocks
from fastelm._table.durations import CLOCK
from fastelm._table.measures import FEWEST_MEASURES, MOSTLY, MeasureReader, Votes, few_beside

ORDERS = ("MDY", "DMY", "YMD")  # of a date like 3/4/21
LAST_YEAR = 2049  # that two digits stand for, unless a column shows otherwise

_LONGEST, _CACHED = 64, 2**15
_YEARS = range(1600, 2400)  # and 9999, for "no end"; anything else is more likely a code
_TIME = re.compile(rf"(?<![\d:+-]){CLOCK}")
_ELEVEN_MONTHS = timedelta(days=334)
_VERSION = re.compile(r"([1-9]\d?)(?:\.[1-9]?\d){2}")
_SPAN = re.compile(r"(?<![\d:])(\d\d?):\d\d ?- ?(\d\d?):\d\d")
_OFFSET = r"(?:\+(?:0?\d|1[0-4])|-(?:0?\d|1[0-2]))(?::?(?:00|30|45))?(?![\d:])"  # that zones have
_ISO = re.compile(
    r"(?:\d{4}-\d\d-\d\d|\d{8}|\d{4}-W\d\d(?:-\d)?)"
    rf"(?:[T _]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?(?:[-+][\d:]{{5,8}}$)?)?)? ?(?:Z|{_OFFSET})?)?",
    re.IGNORECASE,
)
_WHOLE_TIME = re.compile(
    r"(?:(?<![\d:])\d\d?(?:[:h]\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[ap]\.?m\b\.?)?| ?[ap]\.?m\b\.?))"
    rf"(?: ?(?-i:Z|UTC|[A-Z]{{1,4}}T|MSK|utc|gmt)(?![a-z]))?(?: ?{_OFFSET})?(?: \([a-z ]+\))?",
    re.IGNORECASE,
)
_PIECES = re.compile(r"\d+(?:st|nd|rd|th)?|[^\W\d_]+")
_LINKS = ("of", "at", "on")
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


def _half_days(texts: Iterable[str]) -> list[str]:
    """Return one of the texts for each half-day and zone."""
    return list({_without_time(text)[0]: text for text in texts}.values())


@functools.lru_cache(maxsize=_CACHED)
def _is_one_date(text: str) -> bool:
    """dateutil makes a time or a zone of whatever is left over, as in a range or a part number."""
    from dateutil.parser import parserinfo

    names, day = parserinfo(), _WHOLE_TIME.sub(" ", re.sub(r"(?<=\d)T(?=\d\d?:)", " ", text), 1)
    pieces = [p for p in _PIECES.findall(day.lower()) if p not in _LINKS]
    parts = [piece for piece in pieces if names.weekday(piece) is None]
    words = [part for part in parts if not part[0].isdecimal()]
    is_plain = len(words) < 2 and all(map(names.month, words)) and len(pieces) - len(parts) < 2
    digits = sum(map(str.isdecimal, day))
    is_range = ":" in day or re.search(r"\d\s?[-–]\s?\d\d?\s+[a-z]{3}", day, re.IGNORECASE)
    return is_plain and len(parts) <= 3 and (digits <= 8 or len(parts) == 1) and not is_range


def spelt_dates(text: str, orders: Sequence[str], last_year: int) -> dict[str, datetime]:
    """Return what dateutil makes of the text in each of these orders that it fits."""
    if len(text) > _LONGEST or not _TWO_DIGITS.search(text):
        return {}
    day, seconds = _without_time(text)
    found = ((order, _in_century(day, order, last_year)) for order in orders)
    return {order: moment + timedelta(0, seconds) for order, moment in found if moment}


def dates_in(text: str, orders: Sequence[str], last_year: int = LAST_YEAR) -> dict[str, datetime]:
    """Return what the text means in each of these orders that it fits."""
    if _ISO.fullmatch(text := text.strip()):  # Python would skip what it does not know, such as PM
        with suppress(ValueError):
            return dict.fromkeys(orders, datetime.fromisoformat(text.upper()))
    found = spelt_dates(text, orders, last_year)
    return found if found and _is_one_date(_without_time(text)[0]) else {}


def _last_year_of(texts: Iterable[str], order: str) -> int:
    """End the century of two-digit years amid those that no row has: 45 to 05 is 1945 to 2005."""
    dates = (_dated(_without_time(text)[0], order) for text in texts if not text[:4].isdecimal())
    years = sorted({found[0].year % 100 for found in dates if found and found[1]})
    if not years:
        return LAST_YEAR
    gaps = [later - year for year, later in zip(years, [*years[1:], years[0] + 100], strict=True)]
    latest = LAST_YEAR - (LAST_YEAR - years[gaps.index(max(gaps))]) % 100
    return latest + max(gaps) // 2


def _are_versions(texts: Collection[str]) -> bool:
    """Unlike a day or a month, a major version has few values; and no part is padded."""
    found = list(takewhile(bool, (_VERSION.fullmatch(text.strip()) for text in texts)))
    return len(found) == len(texts) and len({v[1] for v in found if v}) < FEWEST_MEASURES


def _are_shifts(texts: Collection[str]) -> bool:
    """09:00-11:00 may end in a zone's offset. Unlike those, ranges end after they start."""
    found = list(takewhile(bool, map(_SPAN.search, texts)))
    if len(found) < len(texts):
        return False
    starts, ends = (np.array([int(span[part]) for span in found if span]) for part in (1, 2))
    return bool(len(set(ends)) > 2 and np.mean(ends >= starts) > MOSTLY)


def _days(texts: Sequence[str], order: str) -> list[datetime]:
    last_year = _last_year_of(texts, order)
    found = (m for text in texts for m in dates_in(text, [order], last_year).values())
    return [datetime(moment.year, moment.month, moment.day) for moment in found]


def _is_edge_of_month(day: datetime) -> bool:
    return day.day in (1, monthrange(day.year, day.month)[1])


def _span(days: Sequence[datetime]) -> timedelta:
    return max(days) - min(days) if days else timedelta.max


def _usual_orders(votes: Votes) -> Sequence[str]:
    """Rule out the orders that scatter the dates, where some dates fit several."""
    orders = votes.leading(few_beside(votes.counts[votes.is_in_doubt].sum()))
    texts = _half_days(votes.texts(votes.is_read))
    days = {order: _days(texts, order) for order in orders} if len(orders) > 1 else {}
    # The first days of all months are likelier than the first twelve of January; so are the last.
    edges = {order: list(filter(_is_edge_of_month, found)) for order, found in days.items()}
    monthly = [
        order
        for order, found in edges.items()
        if len(found) >= MOSTLY * len(texts) and _span(found) >= _ELEVEN_MONTHS
    ]
    orders = monthly or orders
    # 23/06/22 could begin with its year, but that is rare.
    usual = [order for order in orders if order != "YMD"]
    if usual and usual != orders and _span(days[usual[0]]) <= _span(days["YMD"]):
        return usual
    return orders


@dataclass(frozen=True, kw_only=True)
class DateReader(MeasureReader):
    kind: str = "date"
    notations: Sequence[str] = ORDERS
    zone: str | None = None
    last_year: int = LAST_YEAR

    NOTATIONS = ORDERS
    TYPES = (datetime,)
    REMEDY = "convert it first, as with pandas.to_datetime(..., format=)"
    LOOKALIKE = re.compile(r"\d{4}\W[1-9]\d?|[1-9]\d?\W\d{4}")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, datetime]:
        return dates_in(text, notations, self.last_year)

    def usual(self, votes: Votes) -> Sequence[str]:
        return _usual_orders(votes)

    def are_lookalikes(self, votes: Votes) -> bool:
        return _are_versions(texts := votes.texts(votes.is_read)) or _are_shifts(texts)

    def settled_on(self, texts: Collection[str]) -> Self:
        order, texts = self.notations[0], _half_days(texts)
        reader = replace(self, last_year=_last_year_of(texts, order))
        offsets = {m.utcoffset() for text in texts for m in reader.parse(text, [order]).values()}
        if len(offsets) > 1:
            return replace(reader, zone=clocks.AS_WRITTEN)
        offset = next(iter(offsets), None)
        return replace(reader, zone=None if offset is None else clocks.zone_name(timezone(offset)))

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
