"""Let a column's rows vote on its decimal mark, or on its order of day and month."""

import functools
import math
from calendar import monthrange
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._table import amounts, dates
from fastelm._table.cells import Stored
from fastelm._table.readers import MeasureReader

MOSTLY = 0.8

_ELEVEN_MONTHS = timedelta(days=334)


class Votes(NamedTuple):
    """Which of the notations each distinct cell fits."""

    notations: Sequence[str]
    cells: Sequence[Stored]
    counts: Array
    fits: Array  # (n_cells, n_notations)
    is_in_doubt: Array  # whether it means different things in them

    @classmethod
    def of(cls, reader: MeasureReader, cells: Sequence[Stored], counts: Array) -> "Votes":
        notations, ballots = reader.notations, dict[tuple[tuple[str, ...], bool], int]()
        of_number = dict.fromkeys(notations if reader.kind == "number" else ())

        @functools.cache
        def ballot(shape: str | None) -> int:
            meanings = of_number if shape is None else reader.parse(shape, notations)
            key = tuple(meanings), len(set(meanings.values())) > 1
            return ballots.setdefault(key, len(ballots))

        places = [ballot(reader.shape_of(c) if isinstance(c, str) else None) for c in cells]
        table = np.array([[*(n in fit for n in notations), doubt] for fit, doubt in ballots])
        return cls(notations, cells, counts, table[places, :-1], table[places, -1])

    @property
    def is_read(self) -> Array:
        return np.asarray(self.fits.any(axis=1))

    def texts(self, is_wanted: Array) -> dict[str, int]:
        """Return these cells with their rows, but for those that are numbers already."""
        cells = ((self.cells[place], place) for place in np.flatnonzero(is_wanted).tolist())
        return {cell: int(self.counts[place]) for cell, place in cells if isinstance(cell, str)}

    def among(self, reader: MeasureReader) -> "Votes":
        """Return the votes on the reader's notations, which are some of these."""
        fits = self.fits[:, [self.notations.index(notation) for notation in reader.notations]]
        is_in_doubt = self.is_in_doubt & (fits.sum(axis=1) > 1)
        for place in np.flatnonzero(is_in_doubt).tolist():
            is_in_doubt[place] = bool(reader.doubt(str(self.cells[place])))
        return Votes(reader.notations, self.cells, self.counts, fits, is_in_doubt)

    def leading(self, margin: float = 0) -> list[str]:
        """Return the notations that no other outvotes, in the rows that fit just one of the two."""
        wins = (self.fits.T * self.counts) @ ~self.fits
        is_outvoted = (wins > MOSTLY * (wins + wins.T) + margin).any(axis=0)
        return [n for n, is_out in zip(self.notations, is_outvoted, strict=True) if not is_out]


def few_beside(n_rows: float) -> float:
    """So many odd cells say nothing of how these rows are meant."""
    return math.sqrt(n_rows) / 4


def usual_marks(votes: Votes) -> Sequence[str]:
    """Choose the decimal mark where marks could be either, as in 1,208; both, to leave it open.

    Groups of thousands go with bare hundreds. Decimals are either all padded to one length or all
    trimmed, so 950 and 1.200 are not both decimals.
    """
    marked: Counter[str] = Counter()
    n_padded = n_bare = n_hundreds = 0
    for text, count in votes.texts(votes.is_in_doubt).items():
        digits = amounts.digits_in(text)
        marked["," if "," in digits else "."] += count
        n_padded += count * digits.endswith("0")
    for text, count in votes.texts(votes.fits.all(axis=1) & ~votes.is_in_doubt).items():
        if (digits := amounts.digits_in(text)).isdecimal() and digits != "0":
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


def _days(texts: Sequence[str], order: str) -> list[datetime]:
    last_year = dates.last_year_of(texts, order)
    found = (m for text in texts for m in dates.dates_in(text, [order], last_year).values())
    return [datetime(moment.year, moment.month, moment.day) for moment in found]


def _is_edge_of_month(day: datetime) -> bool:
    return day.day in (1, monthrange(day.year, day.month)[1])


def _span(days: Sequence[datetime]) -> timedelta:
    return max(days) - min(days) if days else timedelta.max


def usual_orders(votes: Votes) -> Sequence[str]:
    """Rule out the orders that scatter the dates, where some dates fit several."""
    orders = votes.leading(few_beside(votes.counts[votes.is_in_doubt].sum()))
    texts = dates.half_days(votes.texts(votes.is_read))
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
