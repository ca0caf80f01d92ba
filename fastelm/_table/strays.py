"""Cells that a column's reader can make nothing of: in training, and in a later batch."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime.messages import warn
from fastelm._table.cells import Stored, is_placeholder
from fastelm._table.measures import MeasureReader
from fastelm._table.readers import HELD, Reader
from fastelm._table.table import Storage, as_levels

# By Hoeffding's bound, chance gives rows · (share - expected share)² of this once in 10⁸ batches.
_SURPRISE = 10
_FEWEST_BLANKS, _BLANK_BY_CHANCE = 10, 1e-6  # fewer rows may be the records of one customer


class Strays(NamedTuple):
    n_rows: int = 0
    example: Stored = "?"  # no mere placeholder, if there is another

    @classmethod
    def of(cls, reader: Reader, raw: Array, form: Storage, values: Array) -> "Strays":
        """`values` are what the reader has made of `raw`."""
        if reader.kind not in HELD or not len(odd := raw[reader.is_unknown(values) & (raw == raw)]):
            return cls()
        places, form = as_levels(odd, form)
        cells = [form.levels[place] for place in np.unique(places).astype(np.intp).tolist()]
        return cls(len(odd), min(cells, key=is_placeholder))

    def merge(self, other: "Strays") -> "Strays":
        examples = [strays.example for strays in (self, other) if strays.n_rows]
        return Strays(self.n_rows + other.n_rows, min(examples, key=is_placeholder, default="?"))


def settled(reader: Reader, strays: Strays) -> Reader:
    """Tell of the training rows' strays. Later ones are errors, unless training had the like."""
    if not isinstance(reader, MeasureReader):
        return reader
    note = reader.note
    if strays.n_rows:
        note += f"; other text, in {strays.n_rows:,} of the rows, taken as blank"
        warn(
            f"{reader.label} holds {HELD[reader.kind]}, but in {strays.n_rows:,} of its rows text "
            f"like {strays.example!r}, which is taken as blank; convert that first, or name the "
            "column in categorical="
        )
    return replace(reader, note=note, is_lenient=not is_placeholder(strays.example))


def warn_if_mostly_strays(reader: Reader, raw: Array, form: Storage, values: Array) -> None:
    if reader.kind in HELD and len(raw) >= _FEWEST_BLANKS:
        is_blank = all(map(is_placeholder, form.levels)) if form.levels else np.isnan(raw[0])
        if is_blank and (form.levels or np.isnan(raw).all()):
            return warn_of_blank_column(reader.label, len(raw), reader.blank_share)
    if not (strays := Strays.of(reader, raw, form, values)).n_rows:
        return None
    n_filled = np.count_nonzero(raw == raw)
    share = strays.n_rows / n_filled
    if share > max(0.5, reader.novelty + (_SURPRISE / n_filled) ** 0.5) - 1e-9:
        what = "levels that training lacked" if reader.kind == "category" else "unreadable text"
        warn(
            f"{reader.label} has {what}, such as {strays.example!r}, in {strays.n_rows:,} of its "
            f"{n_filled:,} filled rows, so the model cannot use it there; check that it is the "
            "right column, and is spelt as in training"
        )


def warn_of_blank_column(label: str, n_rows: int, usual_share: float = 0.0) -> None:
    """All of a batch's rows are blank in a column, of which training had this share of blanks."""
    if n_rows >= _FEWEST_BLANKS and usual_share**n_rows < _BLANK_BY_CHANCE:
        warn(
            f"{label} is blank in all {n_rows:,} rows, so the model cannot use it there; check "
            "that it was read and joined as in training"
        )
