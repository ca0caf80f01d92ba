"""Cut text into words, numbers and symbols, by expressions that Python and ONNX read alike.

Of the alternatives that match at a place, Python takes the first and ONNX the longest, so the
longer ones come first.
"""

import functools
import itertools
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import Array

MOST_CHARACTERS, MOST_WORDS = 1000, 64  # that are read of a cell
PART, LONGEST_PARTED = 4, 32  # characters, of a word with a space at each end
# Scripts without spaces, and emoji: each character is a word.
SINGLE = (
    "%\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U0001f300-\U0001faff\U00020000-\U0003ffff"
)
# Letters are what is left, since \w lacks the vowel signs of many scripts.
NO_LETTER = (
    "\\x00-@\\[-`{-\xb1\xb4\xb6-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u2bff"
    "\u2e00-\u303f\ufe00-\ufe6f\ufeff\uff00-\uff0f\uff1a-\uff20"
)
_HANGUL = (
    "\u1100-\u11ff\uac00-\ud7af"  # a word carries its particles, so pairs of syllables serve better
)
_SPELT_OUT = "[\u1100-\u1112][\u1161-\u1175][\u11a8-\u11c2]?"  # a syllable, as ONNX may get it
_SYMBOLS = "!#$&*<>?@^~\xa2-\xa5\u2030\u203c\u2049\u20a0-\u2211\u2213-\u2bff"
GROUP_SPACES, MINUSES = " \xa0\u202f", "-−–"
AMOUNTS = (
    rf"^[{MINUSES}]?\d{{1,3}}(?:[{GROUP_SPACES}]\d{{3}})+(?:[.,]\d+|\b)",  # 1 200, if first
    rf"(?:\B[{MINUSES}])?(?:\B[.,])?\d+(?:[.,'/]\d+)*(?:e[-+]?\d\d?\b)?",
    r"[a-z]{1,4}/[a-z]{1,3}\b",  # km/h
)
_SUFFIX = r"\+\+|[+#-]\B"
_FACE = r"[:;]'?-?(?:[()]|[dp]\b)"
_LETTERS = f"[^{NO_LETTER}{SINGLE}{_HANGUL}]+"
_CHARACTER = f"{SINGLE}{_HANGUL}{_SYMBOLS}"
# Words such as e11.9, c++ and a-. Without amounts, a comma parts numbers, and a hyphen joins codes.
WITH_AMOUNTS = "|".join(
    [
        *AMOUNTS,
        rf"\b[a-z](?:[a-z]*\d[a-z\d]*(?:\.\d+)?|[a-z]{{0,2}}(?:{_SUFFIX}))",
        *(_LETTERS, _FACE, _SPELT_OUT, f"[{_CHARACTER}]"),
    ]
)
WITHOUT_AMOUNTS = "|".join(
    [
        rf"\b[a-z](?:[a-z]*[-_]?\d[a-z\d]*(?:\.\d+)?|[a-z]{{0,2}}(?:{_SUFFIX}))",
        *(_LETTERS, r"\d+(?:\.\d+)*", _FACE, _SPELT_OUT, f"[{_CHARACTER}+]"),
    ]
)
_CELLS_AT_ONCE = 10_000


@functools.cache
def _or_end(pattern: str) -> re.Pattern[str]:
    """The space and the plain word that come first change no match, but halve the time."""
    return re.compile(f" ?([a-z]++(?=[ \n])|\n|{pattern})", re.ASCII | re.MULTILINE)


def words_of(text: str, pattern: str) -> list[str]:
    return _or_end(pattern).findall(text)


def parts_of(word: str) -> list[str]:
    """Return the runs of characters that compounds and inflections share. Codes have none."""
    spaced = f" {word} " if min(word) > "?" else ""
    return [
        spaced[start : start + PART] for start in range(len(spaced) - PART + 1)[:LONGEST_PARTED]
    ]


class Tokens(NamedTuple):
    """The words of some cells, end to end."""

    words: list[str]  # the distinct ones
    kinds: Array  # each one's place among those
    cells: Array
    positions: Array  # in its cell

    @classmethod
    def of(cls, texts: Sequence[str], pattern: str, most: int = 2 * MOST_WORDS) -> Self:
        """The texts are folded, and each is one line."""
        known = defaultdict(itertools.count().__next__, {"\n": -1})
        blocks = (texts[at : at + _CELLS_AT_ONCE] for at in range(0, len(texts), _CELLS_AT_ONCE))
        found = (words_of("\n".join(block) + "\n", pattern) for block in blocks)
        kinds = np.fromiter(map(known.__getitem__, itertools.chain.from_iterable(found)), np.intp)
        is_end = kinds < 0
        cells, starts = np.cumsum(is_end), np.append(0, np.flatnonzero(is_end) + 1)
        positions = np.arange(len(kinds)) - starts[cells]
        kept = ~is_end & (positions < most)
        return cls(list(known)[1:], kinds[kept], cells[kept], positions[kept])

    def first(self, most: int) -> Self:
        kept = self.positions < most
        return type(self)(self.words, *(part[kept] for part in self[1:]))

    @property
    def followers(self) -> Array:
        """The places of the words that follow another in their cell."""
        return np.flatnonzero(self.positions)
