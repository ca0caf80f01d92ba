"""How text gives words and amounts, beside its level."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.encoding import TERMS_A_VALUE
from fastelm._runtime.records import cached
from fastelm._table.categories import LevelReader, folded, spelling_of
from fastelm._table.cells import PLACEHOLDERS, Cell
from fastelm._table.tokens import (
    GROUP_SPACES,
    MINUSES,
    MOST_CHARACTERS,
    WITH_AMOUNTS,
    WITHOUT_AMOUNTS,
    Tokens,
    parts_of,
    words_of,
)

_FEW_CELLS = 8
ANY = ""  # as a label: the first number of a cell, whatever stands before it


def texts_of(cells: Sequence[Cell]) -> list[str]:
    """Return the cells folded, and as far as they are read."""
    texts = (
        " ".join(c.lower().split()) if type(c) is str and c.isascii() else folded(spelling_of(c))
        for c in cells
    )
    return ["" if text in PLACEHOLDERS else text[:MOST_CHARACTERS] for text in texts]


def unit_of(word: str) -> str:
    """Days are a day's unit, but ms are not an m's."""
    return word.removesuffix("s") if len(word) > 2 else word


@functools.cache
def number_pattern(mark: str) -> re.Pattern[str]:
    groups = "'" + GROUP_SPACES + ("," if mark == "." else ".")
    whole = rf"\d{{1,15}}|\d{{1,3}}(?:[{groups}]\d{{2,3}}){{0,3}}[{groups}]\d{{3}}"
    fraction = rf"[{mark}]\d{{1,15}}"
    digits = rf"(?:{whole})(?:{fraction})?|{fraction}"
    return re.compile(rf"[{MINUSES}]?(?:{digits})(?:e[-+]?\d\d?)?", re.ASCII)


@functools.lru_cache(maxsize=2**14)
def _number(word: str, mark: str) -> float:
    if not number_pattern(mark).fullmatch(word):
        return math.nan
    spelt = dict.fromkeys(MINUSES, "-") | {mark: "."}
    return float("".join(spelt.get(c, c) for c in word if c in spelt or c.isalnum()))


def is_number(word: str) -> bool:
    return word[-1] in "0123456789" and not word[0].isalpha()


def neighbours(tokens: Tokens) -> tuple[Array, Array, Array]:
    """Return the places of the numbers, and the kinds of the words before and after them; or -1."""
    are_numbers = np.array([*map(is_number, tokens.words), True])
    places, kinds = np.flatnonzero(are_numbers[tokens.kinds]), np.append(tokens.kinds, -1)
    is_inner = np.append(tokens.positions, 0) > 0
    before, after = (
        np.where(has & ~are_numbers[kinds[at]], kinds[at], -1)
        for at, has in ((places - 1, is_inner[places]), (places + 1, is_inner[places + 1]))
    )
    return places, before, after


@dataclass(frozen=True, kw_only=True)
class TextReader(LevelReader):
    """Its further values are an amount for each unit and label, and then the terms of the cell.

    Terms count from 1: the words, the pairs of those, the parts, and the first levels.
    """

    n_words: int  # that are read of a cell
    units: Sequence[str] = ()  # words that follow an amount
    labels: Sequence[str] = ()  # words that lead one
    mark: str = "."
    words: Sequence[str] = ()  # commonest first
    pairs: Sequence[int] = ()  # the first word's term times `pair_base` plus the second's, sorted
    parts: Sequence[str] = ()
    n_whole: int = 0  # of the words; the others, and new ones, also give their parts
    n_parts: int = 0  # that are read of a cell
    n_level_terms: int = 0

    @property
    def n_amounts(self) -> int:
        return len(self.units) + len(self.labels)

    @property
    def pattern(self) -> str:
        return WITH_AMOUNTS if self.n_amounts else WITHOUT_AMOUNTS

    @property
    def pair_base(self) -> int:
        return len(self.words) + 1

    @property
    def level_base(self) -> int:
        return self.pair_base + len(self.pairs) + len(self.parts)

    @property
    def n_terms(self) -> int:
        return self.level_base - 1 + self.n_level_terms

    @property
    def n_term_values(self) -> int:
        return math.ceil((2 * self.n_words + self.n_parts) / TERMS_A_VALUE) * self.has_words

    @property
    def n_more(self) -> int:
        return self.n_amounts + self.n_term_values

    @property
    def has_words(self) -> bool:
        return bool(self.words or self.parts)

    @cached
    def word_terms(self) -> dict[str, int]:
        return {word: term for term, word in enumerate(self.words, 1)}

    @cached
    def pair_terms(self) -> dict[int, int]:
        return {key: term for term, key in enumerate(self.pairs, self.pair_base)}

    @cached
    def _pairs(self) -> Array:
        return np.array([*self.pairs, self.pair_base**2], np.intp)

    @cached
    def part_terms(self) -> dict[str, int]:
        return {p: term for term, p in enumerate(self.parts, self.level_base - len(self.parts))}

    def texts_of(self, cells: Sequence[Cell]) -> list[str]:
        return texts_of(cells)

    def amounts(self, tokens: Tokens, n_cells: int) -> Array:
        """Return the first number before each unit and after each label, (n_amounts, n_cells)."""
        found, (places, before, after) = (
            np.full((self.n_amounts, n_cells), np.nan),
            neighbours(tokens),
        )
        words = np.array([*tokens.words, "\n"], object)
        kinds, units = np.unique(after, return_inverse=True)
        named = np.array(list(map(unit_of, words[kinds])), object)
        wanted = [(named == unit)[units] for unit in self.units]
        wanted += [(words == label)[before] | (label == ANY) for label in self.labels]
        for amounts, is_own in zip(found, wanted, strict=True):
            cells, firsts = np.unique(tokens.cells[own := places[is_own]], return_index=True)
            amounts[cells] = [_number(word, self.mark) for word in words[tokens.kinds[own[firsts]]]]
        return found

    def _known_parts(self, word: str) -> list[int]:
        if 0 < self.word_terms.get(word, 0) <= self.n_whole:
            return []
        return list(filter(None, map(self.part_terms.get, parts_of(word))))

    def parts_in(self, tokens: Tokens) -> tuple[Array, Array, Array]:
        """Return the terms of the parts, their cells, and their positions among those of a cell."""
        lists = list(map(self._known_parts, tokens.words))
        sizes = np.fromiter(map(len, lists), np.intp, len(lists))
        counts = sizes[tokens.kinds]
        cells, places = tokens.cells.repeat(counts), np.arange(counts.sum())
        shifts = (np.cumsum(sizes)[tokens.kinds] - np.cumsum(counts)).repeat(counts)
        terms = np.fromiter(chain.from_iterable(lists), np.intp)[places + shifts]
        return terms, cells, places - cells.searchsorted(cells)

    def terms(self, tokens: Tokens, levels: Array) -> Array:
        """Return each cell's terms among zeros, given the place of its level."""
        terms = np.zeros((len(levels), TERMS_A_VALUE * self.n_term_values), np.uint16)
        known = self.word_terms
        words = np.array([known.get(word, 0) for word in tokens.words], np.intp)[tokens.kinds]
        terms[tokens.cells, tokens.positions] = words
        later = tokens.followers
        places = self._pairs.searchsorted(keys := words[later - 1] * self.pair_base + words[later])
        terms[tokens.cells[later], self.n_words + tokens.positions[later]] = (
            self.pair_base + places
        ) * (self._pairs[places] == keys)
        has_term = (levels >= 0) & (levels < self.n_level_terms)
        terms[:, self.n_words] = (self.level_base + levels) * has_term
        if self.parts:
            parts, cells, positions = self.parts_in(tokens)
            is_read = positions < self.n_parts
            terms[cells[is_read], 2 * self.n_words + positions[is_read]] = parts[is_read]
        return terms

    def more_from(self, tokens: Tokens, levels: Array) -> Array:
        parts = [self.amounts(tokens, len(levels))] if self.n_amounts else []
        if self.has_words:
            parts.append(self.terms(tokens, levels).view(np.float64).T)
        return np.vstack(parts)

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return super().read(cells) if self.levels else [-1.0] * len(cells)

    def more(self, cells: Sequence[Cell], values: Array) -> Array:
        texts = self.texts_of(cells)
        if len(cells) > _FEW_CELLS:
            return self.more_from(Tokens.of(texts, self.pattern, self.n_words), values)
        return np.array(list(map(self._more_of_one, texts, values.tolist()))).T

    def _amounts_of_one(self, words: list[str]) -> list[float]:
        before, after = {}, {}
        for first, second in reversed(list(pairwise(["\n", *words]))):
            if is_number(second):
                after[first] = after[ANY] = second
            elif is_number(first):
                before[unit_of(second)] = first
        found = [*map(before.get, self.units), *map(after.get, self.labels)]
        return [_number(word or "", self.mark) for word in found]

    def _more_of_one(self, text: str, level: float) -> Array:
        """`more_from` for one cell, without the hundred calls of NumPy that would slow one row."""
        words = words_of(text, self.pattern)[: self.n_words]
        amounts = self._amounts_of_one(words) if self.n_amounts else []
        terms = [0] * (TERMS_A_VALUE * self.n_term_values)
        if self.has_words:
            terms[: len(words)] = known = [self.word_terms.get(word, 0) for word in words]
            if 0 <= level < self.n_level_terms:
                terms[self.n_words] = self.level_base + int(level)
            for place, (first, second) in enumerate(pairwise(known), self.n_words + 1):
                terms[place] = self.pair_terms.get(first * self.pair_base + second, 0)
        if self.parts:
            parts = [*chain.from_iterable(map(self._known_parts, words))][: self.n_parts]
            terms[2 * self.n_words : 2 * self.n_words + len(parts)] = parts
        return np.concatenate([amounts, np.array(terms, np.uint16).view(np.float64)])

    def tells(self, more: Array) -> Array:
        amounts, terms = np.split(more, [self.n_amounts])
        return np.asarray((amounts == amounts).any(axis=0) | terms.view(np.uint64).any(axis=0))


def amount_titles(reader: TextReader) -> list[str]:
    after = [f"after {label}" if label else "first" for label in reader.labels]
    return [*(f"in {unit}" for unit in reader.units), *after]
