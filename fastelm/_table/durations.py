"""Durations as Python and pandas print them, and times of day."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta

from fastelm._table import clocks
from fastelm._table.cells import is_placeholder
from fastelm._table.measures import MeasureReader, Votes

CLOCK = r"(\d\d?):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?"
_DURATION = re.compile(
    rf"(?:(-?\d{{1,8}}) days?(?:$|,? \+?))?(?:{CLOCK} ?([ap]m)?)?", re.IGNORECASE
)


def duration_in(text: str) -> timedelta | None:
    """A time of day is the time since midnight."""
    if not (parts := _DURATION.fullmatch(text.strip())) or not (parts[1] or parts[2]):
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in parts.groups()[:4])
    if hours > 24 and not parts[4]:  # 59:30 is not in hours
        return None
    if half := parts[5]:
        hours = hours % 12 + 12 * (half.lower() == "pm")
    return timedelta(days, seconds, hours=hours, minutes=minutes)


@dataclass(frozen=True, kw_only=True)
class DurationReader(MeasureReader):
    kind: str = "duration"
    notations: Sequence[str] = ("",)

    TYPES = (timedelta,)
    LOOKALIKE = re.compile(r"[1-9]\d?:\d\d")

    def parse(self, text: str, notations: Sequence[str]) -> dict[str, timedelta]:
        return {} if (duration := duration_in(text)) is None else {"": duration}

    def are_lookalikes(self, votes: Votes) -> bool:
        """Whole days beside other text, such as weeks, are better read as amounts."""
        has_clock = any(":" in text for text in votes.texts(votes.is_read))
        return not (has_clock or all(map(is_placeholder, votes.texts(~votes.is_read))))

    def _value(self, measure: timedelta) -> float:
        return clocks.seconds_of(measure)
