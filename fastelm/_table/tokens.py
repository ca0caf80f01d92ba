"""Cut text into words and numbers, by one expression that Python and ONNX runtimes read alike."""

import itertools
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import Array

MOST_CHARACTERS, MOST_WORDS = 1000, 64  # that are read of a cell

# Scripts without spaces, emoji and the percent sign: each character is a word.
_SINGLE = (
    "%\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2600-\u27bf\u3040-\u30ff\u3400-\u9fff"
    "\uf900-\ufaff\uff66-\uff9f\U0001f300-\U0001faff\U00020000-\U0003ffff"
)
# Letters are what is left, since \w lacks the vowel signs of many scripts.
_NO_LETTER = (
    "\\x00-@\\[-`{-\xb1\xb4\xb6-\xbf\xd7\xf7\u060c\u061b\u061f\u06d4\u0964\u0965\u2000-\u2bff"
    "\u2e00-\u303f\ufe00-\ufe6f\ufeff\uff00-\uff0f\uff1a-\uff20"
)
GROUP_SPACES, MINUSES = " \xa0\u202f", "-−–"
TOKEN = "|".join(
    [
        rf"^[{MINUSES}]?\d{{1,3}}(?:[{GROUP_SPACES}]\d{{3}})+(?:[.,]\d+|\b)",  # 1 200, if first
        rf"(?:\B[{MINUSES}])?(?:\B[.,])?\d+(?:[.,'/]\d+)*(?:e[-+]?\d\d?\b)?",
        r"[a-z]{1,4}/[a-z]{1,3}\b",  # km/h
        f"[^{_NO_LETTER}{_SINGLE}]+",
        f"[{_SINGLE}]",
    ]
)
_TOKEN_OR_END = re.compile(f"\n|{TOKEN}", re.ASCII | re.MULTILINE)
_CELLS_AT_ONCE = 10_000


def folded(text: str) -> str:
    return unicodedata.normalize("NFC", text.casefold())


def _blocks(texts: Sequence[str]) -> Iterator[str]:
    for start in range(0, len(texts), _CELLS_AT_ONCE):
        block = texts[start : start + _CELLS_AT_ONCE]
        yield "".join([text.strip()[:MOST_CHARACTERS].replace("\n", "\t") + "\n" for text in block])


def words_of(text: str) -> list[str]:
    return _TOKEN_OR_END.findall(folded(next(_blocks([text]))))[:-1]


def words_as_written(texts: Sequence[str]) -> set[str]:
    return {word for block in _blocks(texts) for word in _TOKEN_OR_END.findall(block)}


class Tokens(NamedTuple):
    """The words of some cells, end to end."""

    words: list[str]  # the distinct ones
    kinds: Array  # each one's place among those
    cells: Array
    positions: Array  # in its cell

    @classmethod
    def of(cls, texts: Sequence[str], most: int = MOST_WORDS) -> Self:
        known = defaultdict(itertools.count().__next__, {"\n": -1})
        found = (_TOKEN_OR_END.findall(folded(block)) for block in _blocks(texts))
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
