"""Fold text as `predict` does, with standard operators: one case, one Unicode form, single spaces.

Runtimes can lower only A to Z, and know only the plain space. The rest is done by replacements,
and only in the rows that need any.
"""

import functools
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime.extras import needs_extra
from fastelm._table.tokens import words_of
from fastelm.onnx._graph import Graph

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

_LAST_CHARACTER = 0x2FA1D  # that has another form


def text(value: object) -> Array:
    return np.array(value, object)


@functools.cache
def _foldings() -> dict[str, str]:
    """Return each character's folded form, and then each way to compose one, the longest first.

    Korean has too many syllables for that, so `spellings` lists its words in both forms.
    """
    nfc, nfd = (functools.partial(unicodedata.normalize, form) for form in ("NFC", "NFD"))
    characters = list(map(chr, range(128, _LAST_CHARACTER + 1)))
    characters = [c for c in characters if not "\uac00" <= c <= "\ud7a3"]
    single = {c: new for c in characters if (new := nfd(c.casefold())) != c}
    composed = {nfd(c): c for c in single if nfc(c.casefold()) == c and len(nfd(c)) > 1}
    single = {c: new for c, new in single.items() if composed.get(new) != c}
    return single | dict(sorted(composed.items(), key=lambda pair: -len(pair[0])))


def _replacements(known: Iterable[str], pattern: str | None) -> dict[str, str]:
    """Return those that could lead to a known text, or change where the pattern cuts."""
    alphabet = set("".join(known))
    alphabet |= set(unicodedata.normalize("NFD", "".join(alphabet)))

    def matters(old: str, new: str) -> bool:
        if alphabet.issuperset(new) or not pattern:
            return alphabet.issuperset(new)
        pieces = [words_of(f"a{form}a", pattern) for form in (old, new)]
        return len(pieces[0]) != len(pieces[1]) and (len(old) == 1 or old[0] in alphabet)

    spaces = {c: " " for c in map(chr, range(0x3001)) if c.isspace() and c != " "}
    found = {old: new for old, new in _foldings().items() if matters(old, new)}
    return found | spaces | {"  ": " "}


def spellings(known: Mapping[str, int]) -> dict[str, int]:
    return {unicodedata.normalize("NFD", key): value for key, value in known.items()} | dict(known)


def _any_of(texts: Iterable[str]) -> str:
    escaped = ("".join(f"\\x{{{ord(c):x}}}" for c in own) for own in texts)
    return f"(?s).*(?:{'|'.join(escaped)}).*"


def _replaced_once(graph: Graph, texts: str, old: str, new: str) -> str:
    """The last text is `old` itself, so that the split has two columns."""
    parts = graph.apply("Concat", texts, text([old]), axis=0)
    parts = graph.apply("StringSplit", parts, delimiter=old, maxsplit=1, n_outputs=2)
    before, after = (graph.apply("Gather", parts, np.int64(side), axis=1) for side in (0, 1))
    joint = graph.apply("Gather", text(["", "", new]), f"{parts}_1")
    joined = graph.apply("StringConcat", graph.apply("StringConcat", before, joint), after)
    return graph.apply("Slice", joined, [0], [-1])


def _replaced(graph: Graph, texts: str, replacements: dict[str, str]) -> str:
    """Each turn takes the texts that still need it, and makes each replacement once in them."""

    def needs(own: Graph, texts: str) -> str:
        return own.apply("RegexFullMatch", texts, pattern=_any_of(replacements))

    def any_in(own: Graph, texts: str) -> str:
        flags = own.apply("Cast", needs(own, texts), to=TensorProto.INT64)
        return own.apply("Cast", own.apply("ReduceMax", flags, keepdims=0), to=TensorProto.BOOL)

    def turn(inner: Graph, texts: str) -> tuple[str, str]:
        own = inner.apply("Compress", texts, is_needed := needs(inner, texts))
        for old, new in replacements.items():
            own = _replaced_once(inner, own, old, new)
        rows = inner.apply("Transpose", inner.apply("NonZero", is_needed))
        return any_in(inner, own), inner.apply("ScatterND", texts, rows, own)

    return graph.loop(any_in(graph, texts), texts, turn)


def stripped(graph: Graph, value: str) -> str:
    # Runtimes fail on no rows, and give no column for blanks alone, so one word goes along.
    padded = graph.apply("Concat", value, text(["x"]), axis=0)
    parts = graph.apply("StringSplit", padded, maxsplit=0, n_outputs=2)
    return graph.apply("Slice", graph.apply("Reshape", parts, [-1]), [0], [-1])


def folded(graph: Graph, value: str, known: Iterable[str], pattern: str | None = None) -> str:
    """Fold as far as it matters to the `known` texts, and to the words that `pattern` cuts."""
    padded = graph.apply("Concat", value, text(["x"]), axis=0)
    options: dict[str, Any] = {"case_change_action": "LOWER", "is_case_sensitive": 1}
    texts = graph.apply("StringNormalizer", padded, locale="C", **options)  # every machine has it
    texts = _replaced(graph, texts, _replacements(known, pattern))
    return stripped(graph, graph.apply("Slice", texts, [0], [-1]))
