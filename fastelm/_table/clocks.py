"""Dates and durations as seconds, and the time zones whose clocks they are on."""

import functools
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from fastelm._kernels.arrays import Array

AS_WRITTEN = "as written"  # in place of a zone: each date stays on the clock that it came with

_EPOCH, _MICROSECOND = datetime(1970, 1, 1), timedelta(microseconds=1)
_QUARTER_HOUR = 900  # clocks change only on these


def seconds_of(duration: timedelta) -> float:
    """Unlike the `total_seconds` of pandas, this rounds as NumPy does."""
    return duration // _MICROSECOND / 1e6


def clock_seconds(m: datetime) -> float:
    """Seconds since 1970 on the moment's own clock."""
    naive = datetime(m.year, m.month, m.day, m.hour, m.minute, m.second, m.microsecond)
    return (naive - _EPOCH).total_seconds()


def utc_seconds(moment: datetime) -> float:
    """A moment without a zone counts as if its clock were UTC's."""
    return clock_seconds(moment) - (moment.utcoffset() or timedelta()).total_seconds()


_FIRST, _LAST = clock_seconds(datetime(1, 1, 3)), clock_seconds(datetime(9999, 12, 29))


def zone_name(zone: tzinfo | str) -> str | None:
    """Return what `zone_named` takes; None for a zone whose clock changes by unnamed rules."""
    if isinstance(zone, str):
        return zone
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    offset = zone.utcoffset(None)
    return None if offset is None else str(timezone(offset))


@functools.cache
def zone_named(name: str) -> tzinfo:
    offset = name.removeprefix("UTC") or "+00:00"
    try:
        return (datetime.strptime(offset, "%z").tzinfo or UTC) if offset < "0" else ZoneInfo(name)
    except (KeyError, ValueError):
        raise ValueError(
            f"the time zone {name!r} is unknown on this machine; install the package tzdata, or "
            "convert the dates to another zone"
        ) from None


def offset_at(zone: str, seconds: float) -> float:
    """How far the zone's clock is ahead of UTC's, so many seconds after 1970."""
    quarter = min(max(seconds // _QUARTER_HOUR * _QUARTER_HOUR, _FIRST), _LAST)
    moment = _EPOCH.replace(tzinfo=UTC) + timedelta(seconds=quarter)
    return (moment.astimezone(zone_named(zone)).utcoffset() or timedelta()).total_seconds()


def on_clock(zone: str, seconds: Array) -> Array:
    """Move seconds in UTC to the zone's clock."""
    if (fixed := zone_named(zone).utcoffset(None)) is not None:
        return seconds + fixed.total_seconds()
    quarters, places = np.unique(np.nan_to_num(seconds) // _QUARTER_HOUR, return_inverse=True)
    offsets = [offset_at(zone, quarter * _QUARTER_HOUR) for quarter in quarters.tolist()]
    return np.asarray(seconds + np.array(offsets)[places])


def moment_at(seconds: float, zone: str | None) -> datetime:
    """The inverse of `utc_seconds`, held within the years that Python has."""
    offset = timedelta(seconds=offset_at(zone, seconds) if zone else 0)
    since = timedelta(seconds=seconds) + offset
    moment = _EPOCH + min(max(since, datetime.min - _EPOCH), datetime.max - _EPOCH)
    return moment.replace(tzinfo=timezone(offset)) if zone else moment
