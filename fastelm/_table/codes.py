"""Tell whether text that reads as numbers, dates or durations is really codes."""

import re

import numpy as np

from fastelm._inputs.contrasts import follows, jumps
from fastelm._inputs.identifiers import LEAST_REPEATED
from fastelm._kernels.arrays import Array
from fastelm._table.categories import spelling_of
from fastelm._table.cells import EXACT, Cells, number_in, probed
from fastelm._table.measures import MOSTLY, MeasureReader

_PADDED = re.compile(r"0\d+")


def _typed(reader: MeasureReader, cells: Cells) -> list[str]:
    """Return some of the cells that it reads, other than plain numbers."""
    texts = [c for c in cells.distinct[probed(len(cells.distinct), 300)] if isinstance(c, str)]
    odd = [text.strip() for text in texts if number_in(text) is None]
    return [text for text in odd if reader.parse(text, reader.notations)]


def are_surely_measures(reader: MeasureReader, cells: Cells) -> bool:
    """Whether some cells are written as codes are not: $5, 1,208.44, 10 Jun 2022 or 08:30."""
    return not all(map(reader.LOOKALIKE.fullmatch, _typed(reader, cells)))


def _spellings_differ(cells: Cells, values: Array) -> bool:
    """Whether y tells apart cells that get one value: 1.1 and 1.10, or "none" and "unknown"."""
    is_read = ~np.isnan(values)
    # A category knows nothing of a new number, which is too dear where many will be new.
    is_closed = np.sum(cells.counts[is_read] == 1) < LEAST_REPEATED * cells.counts[is_read].sum()
    spellings = list(map(spelling_of, cells.distinct))
    keys = [
        value if value == value else "" if is_closed else spelling
        for value, spelling in zip(values.tolist(), spellings, strict=True)
    ]
    return bool(cells.split(keys, spellings))


def _are_numeric_codes(cells: Cells, numbers: Array, is_repeated: bool) -> bool:
    is_number, n_numbers = ~np.isnan(numbers), len(np.unique(numbers))
    if np.nanmax(np.abs(numbers)) >= EXACT and 2 * n_numbers < is_number.sum():
        return True
    if n_numbers < len(numbers) and _spellings_differ(cells, numbers):
        return True
    if not is_repeated or np.isinf(numbers).any():  # INF is then a word
        return is_repeated
    texts = [cell.strip() if isinstance(cell, str) else "" for cell in cells.distinct]
    is_padded = np.array([text[:1] == "0" and bool(_PADDED.fullmatch(text)) for text in texts])
    if not is_padded.any() or np.isin(numbers[is_padded], numbers[~is_padded]).any():
        return False
    places, Y = cells.targets(is_number)
    return jumps(Y, numbers[places]) or not follows(Y, numbers[places])


def values_if_codes(reader: MeasureReader, cells: Cells) -> Array | None:
    """Return the cells' values if they would lose by being read so."""
    n_typed, n_probed = len(_typed(reader, cells)), min(len(cells.distinct), 300)
    is_lookalike = n_typed > (1 - MOSTLY) * n_probed and not are_surely_measures(reader, cells)
    if not (is_lookalike or reader.kind == "number"):
        return None
    values = np.array(reader.read(cells.distinct))
    is_read = ~np.isnan(values)
    is_repeated = 2 * np.sum(cells.counts[is_read] == 1) < cells.counts[is_read].sum()
    if is_lookalike and is_repeated:
        places, Y = cells.targets(is_read)
        if jumps(Y, values[places]):
            return values
    are_codes = reader.kind == "number" and _are_numeric_codes(cells, values, bool(is_repeated))
    return values if are_codes else None
