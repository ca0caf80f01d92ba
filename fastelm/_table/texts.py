"""How text gives words and amounts, beside its level."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.encoding import TERMS_A_VALUE
from fastelm._runtime.records import cached
from fastelm._table.cells import Cell, is_placeholder
from fastelm._table.levels import LevelReader, spelling_of
from fastelm._table.tokens import GROUP_SPACES, MINUSES, Tokens, words_of

_FEW_CELLS = 8


def texts_of(cells: Sequence[Cell]) -> list[str]:
    return [
        spelling_of(cell) if type(cell) is not str else "" if is_placeholder(cell) else cell
        for cell in cells
    ]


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


def number_pieces(mark: str) -> tuple[str, dict[str, str]]:
    """Return a pattern for the pieces that make a number, and how a program spells some."""
    return rf"\d+|[{MINUSES}e{mark}]", dict.fromkeys(MINUSES, "-") | {mark: "."}


def _number(word: str, mark: str) -> float:
    if not number_pattern(mark).fullmatch(word):
        return math.nan
    pattern, spelt = number_pieces(mark)
    return float("".join([spelt.get(piece, piece) for piece in re.findall(pattern, word)]))


def _is_number(word: str) -> bool:
    return word[-1] in "0123456789"


def with_units(tokens: Tokens) -> Array:
    """Return the places of the numbers that a word follows."""
    is_number = np.array(list(map(_is_number, tokens.words)), bool)
    later = tokens.followers
    return np.asarray(
        later[is_number[tokens.kinds[later - 1]] & ~is_number[tokens.kinds[later]]] - 1
    )


@dataclass(frozen=True, kw_only=True)
class TextReader(LevelReader):
    """Its further values are an amount in each unit, and then the terms of the cell.

    Terms count from 1: the words, the pairs of those, and the first levels.
    """

    n_words: int  # that are read of a cell
    units: Sequence[str] = ()
    mark: str = "."
    words: Sequence[str] = ()
    pairs: Sequence[int] = ()  # the first word's term times `pair_base` plus the second's, sorted
    n_level_terms: int = 0
    word_spellings: Sequence[str] = ()  # beyond ASCII, others that training had, for exports

    @property
    def pair_base(self) -> int:
        return len(self.words) + 1

    @property
    def n_terms(self) -> int:
        return len(self.words) + len(self.pairs) + self.n_level_terms

    @property
    def n_term_values(self) -> int:
        return math.ceil(2 * self.n_words / TERMS_A_VALUE) if self.words else 0

    @property
    def n_more(self) -> int:
        return len(self.units) + self.n_term_values

    @property
    def has_words(self) -> bool:
        return bool(self.words)

    @cached
    def word_terms(self) -> dict[str, int]:
        return {word: term for term, word in enumerate(self.words, 1)}

    @cached
    def pair_terms(self) -> dict[int, int]:
        return {key: term for term, key in enumerate(self.pairs, self.pair_base)}

    @cached
    def _pairs(self) -> Array:
        return np.array([*self.pairs, self.pair_base**2], np.intp)

    def amounts(self, tokens: Tokens, n_cells: int) -> Array:
        """Return the first number before each unit, (n_units, n_cells)."""
        found, numbers = np.full((len(self.units), n_cells), np.nan), with_units(tokens)
        kinds, places = np.unique(tokens.kinds[numbers + 1], return_inverse=True)
        units = np.array([unit_of(tokens.words[kind]) for kind in kinds.tolist()], object)
        for amounts, unit in zip(found, self.units, strict=True):
            own = numbers[(units == unit)[places]]
            cells, firsts = np.unique(tokens.cells[own], return_index=True)
            words = [tokens.words[kind] for kind in tokens.kinds[own[firsts]].tolist()]
            values = {word: _number(word, self.mark) for word in set(words)}
            amounts[cells] = list(map(values.__getitem__, words))
        return found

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
        terms[:, self.n_words] = (self.pair_base + len(self.pairs) + levels) * has_term
        return terms

    def more_from(self, tokens: Tokens, levels: Array) -> Array:
        parts = [self.amounts(tokens, len(levels))] if self.units else []
        if self.words:
            parts.append(self.terms(tokens, levels).view(np.float64).T)
        return np.vstack(parts)

    def read(self, cells: Sequence[Cell]) -> list[float]:
        return super().read(cells) if self.levels else [-1.0] * len(cells)

    def more(self, cells: Sequence[Cell], values: Array) -> Array:
        if len(cells) > _FEW_CELLS:
            return self.more_from(Tokens.of(texts_of(cells), self.n_words), values)
        return np.array(list(map(self._more_of_one, texts_of(cells), values.tolist()))).T

    def _more_of_one(self, text: str, level: float) -> Array:
        """`more_from` for one cell, without the hundred calls of NumPy that would slow one row."""
        words, terms = words_of(text)[: self.n_words], [0] * (TERMS_A_VALUE * self.n_term_values)
        pairs = reversed(list(pairwise(words)))
        numbers = {unit_of(b): a for a, b in pairs if _is_number(a) and not _is_number(b)}
        amounts = [_number(numbers.get(unit, ""), self.mark) for unit in self.units]
        if self.words:
            terms[: len(words)] = known = [self.word_terms.get(word, 0) for word in words]
            if 0 <= level < self.n_level_terms:
                terms[self.n_words] = self.pair_base + len(self.pairs) + int(level)
            for place, (first, second) in enumerate(pairwise(known), self.n_words + 1):
                terms[place] = self.pair_terms.get(first * self.pair_base + second, 0)
        return np.concatenate([amounts, np.array(terms, np.uint16).view(np.float64)])

    def tells(self, more: Array) -> Array:
        amounts, terms = np.split(more, [len(self.units)])
        return np.asarray((amounts == amounts).any(axis=0) | terms.view(np.uint64).any(axis=0))
