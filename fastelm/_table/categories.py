"""Decide a category's levels: which spellings are one level, and which levels are kept."""

from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from fastelm._inputs.contrasts import differing
from fastelm._inputs.identifiers import FEWEST_ROWS, LEAST_REPEATED, Evidence
from fastelm._kernels.arrays import Array
from fastelm._table.cells import EXACT, Stored, number_in
from fastelm._table.levels import LevelReader, level_key, spelling_of
from fastelm._table.readers import Reader

_MOST_SINGLE_LEVELS = 1000  # levels of one row; more would swell a model for the little they tell


class Cells:
    """A column's distinct cells, and the rows that have each."""

    def __init__(self, distinct: Sequence[Stored], places: Array, Y: Array) -> None:
        self._is_filled, self._Y = ~np.isnan(places), Y
        self.distinct, self.places = distinct, places[self._is_filled].astype(np.intp)
        self.counts = np.bincount(self.places, minlength=len(distinct))
        self.n_blanks = len(places) - len(self.places)

    def targets(self, is_wanted: Array) -> tuple[Array, Array]:
        """Return the places and the targets of the rows that have these cells."""
        rows = is_wanted[self.places]
        return self.places[rows], self._Y[np.flatnonzero(self._is_filled)[rows]]

    def split(self, keys: Sequence[Hashable], spellings: Sequence[str]) -> set[Hashable]:
        """Return the keys whose spellings differ in y by more than chance."""
        if len(set(keys)) == len(set(spellings)):
            return set()
        groups, variants = _numbered(keys), _numbered(spellings)
        n_variants = np.bincount(groups[np.unique(variants, return_index=True)[1]], None, len(keys))
        places, Y = self.targets(n_variants[groups] > 1)
        found = differing(groups[places], variants[places], Y) if len(places) else places
        return {keys[first] for first in found.tolist()}


def _numbered(items: Sequence[Hashable]) -> Array:
    """Number each item by the place of its first appearance."""
    firsts: dict[Hashable, int] = {}
    return np.array([firsts.setdefault(item, place) for place, item in enumerate(items)], np.intp)


def _is_exact_number(level: str) -> bool:
    """Whether the float that a level spells would be matched to it."""
    number = number_in(level)
    return number is not None and abs(number) < EXACT and level_key(spelling_of(number)) == level


def category_reader(
    label: str, cells: Cells, evidence: Evidence, order: Sequence[int] = ()
) -> Reader:
    """`order` lists the cells from low to high."""
    spellings = list(map(spelling_of, cells.distinct))
    split = cells.split(keys := list(map(level_key, spellings)), spellings)
    names = [s if key in split else key for s, key in zip(spellings, keys, strict=True)]
    totals: Counter[str] = Counter()
    for name, count in zip(names, cells.counts.tolist(), strict=True):
        totals[name] += count
    n_rows, n_single = len(cells.places), list(totals.values()).count(1)
    if n_rows >= FEWEST_ROWS and n_rows - n_single < LEAST_REPEATED * n_rows and not order:
        return Reader(label=label, kind="dropped", note="dropped: an identifier or free text")
    n_levels, is_sample = len(totals), len(evidence.Y) < evidence.n_rows
    note = f"{'ordered ' * bool(order)}category of {n_levels:,} level{'s' * (n_levels != 1)}"
    if split:
        example = [
            name for name, key in zip(names, keys, strict=True) if key == min(map(str, split))
        ]
        note += f"; {' and '.join(map(repr, sorted(set(example))[:2]))} differ"
    are_floats = all(isinstance(cell, float) for cell in cells.distinct)
    is_numeric = not split and (are_floats or all(map(_is_exact_number, totals)))
    least = 0 if order else 1 if is_sample or n_single <= _MOST_SINGLE_LEVELS else 2
    n_novel = sum(count for count in totals.values() if count <= max(least, 1))  # if left out
    totals.update({"": cells.n_blanks} if cells.n_blanks else {})
    kept = [name for name, count in totals.items() if count >= least]
    written = (c if isinstance(c, str) else spelling_of(c) for c in cells.distinct)
    others = {
        s for s, name in zip(written, names, strict=True) if s != name and totals[name] >= least
    }
    return LevelReader(
        label=label,
        note=note,
        is_lenient=is_sample,  # the other rows may hold anything
        novelty=n_novel / n_rows,
        levels=sorted(kept, key=lambda name: (-totals[name], name)),
        split=sorted(map(str, split)),
        order=list(dict.fromkeys(names[place] for place in order)),
        spellings=[] if is_numeric else sorted(others),
        is_numeric=is_numeric,
        is_typed=not any(isinstance(cell, str) for cell in cells.distinct),
    )
