"""A text column's amounts and terms as ONNX nodes. They need onnxruntime's own Tokenizer."""

from typing import Any

import numpy as np

from fastelm._runtime.extras import needs_extra
from fastelm._table.cells import PLACEHOLDERS
from fastelm._table.texts import ANY, TextReader, number_pattern, unit_of
from fastelm._table.tokens import LONGEST_PARTED, MINUSES, MOST_CHARACTERS, PART
from fastelm.onnx._folding import spellings, text
from fastelm.onnx._graph import RUNTIME_DOMAIN, Graph

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

_MOST_GROUPS = 6  # of a number's digits
_PADDING = "\n"  # which no folded text holds


def _columns(graph: Graph, matrix: str, start: int, stop: int) -> str:
    return graph.apply("Slice", matrix, [start], [stop], [1])


def _matches(graph: Graph, texts: str, pattern: str, count: int, filler: str = "1 ") -> str:
    """Return the first `count` of each text. One more row, which has so many, sets the width."""
    texts = graph.apply("Concat", texts, text([filler * count]), axis=0)
    options: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": _PADDING}
    found = graph.apply("Tokenizer", texts, domain=RUNTIME_DOMAIN, tokenexp=pattern, **options)
    return graph.apply("Slice", found, [0, 0], [-1, count])


def _first(graph: Graph, texts: str, pattern: str, filler: str) -> str:
    """Return the first match in each text, or an empty text."""
    found = graph.apply("Reshape", _matches(graph, texts, pattern, 1, filler), [-1])
    return graph.apply("Where", graph.apply("Equal", found, text(_PADDING)), text(""), found)


def _whole(graph: Graph, texts: str, lead: str = "0") -> str:
    """Return the digits of each text as one whole number, after those of `lead`."""
    groups = _matches(graph, texts, r"\d+", _MOST_GROUPS)
    digits = graph.apply("Identity", text(lead))
    groups = graph.apply("Where", graph.apply("Equal", groups, text(_PADDING)), text(""), groups)
    for place in range(_MOST_GROUPS):
        digits = graph.apply("StringConcat", digits, _columns(graph, groups, place, place + 1))
    return graph.apply("Cast", digits, to=TensorProto.DOUBLE)


def _number(graph: Graph, word: str, is_found: str, mark: str) -> str:
    """A cast of a decimal point would follow the locale of the process, so only digits are cast."""
    is_valid = graph.apply("RegexFullMatch", word, pattern=number_pattern(mark).pattern)
    is_valid = graph.apply("And", is_found, is_valid)
    word = graph.apply("Where", is_valid, word, text("0"))

    def sign_of(pattern: str) -> str:
        is_negative = graph.apply("RegexFullMatch", word, pattern=pattern)
        return graph.apply("Where", graph.apply("Reshape", is_negative, [-1, 1]), -1.0, 1.0)

    fraction = _first(graph, word, rf"[{mark}]\d+", f"{mark}1")
    divisor = graph.apply("Sub", _whole(graph, fraction, "1"), _whole(graph, fraction))
    power = graph.apply("Mul", _whole(graph, _first(graph, word, "e.+", "e1")), sign_of(".*e-.*"))
    number = graph.apply("Div", _whole(graph, _first(graph, word, "[^e]+", "1")), divisor)
    gain = graph.apply("Mul", graph.apply("Pow", 10.0, power), sign_of(f"[{MINUSES}].*"))
    is_valid = graph.apply("Reshape", is_valid, [-1, 1])
    return graph.apply("Where", is_valid, graph.apply("Mul", number, gain), np.nan)


def _amounts(graph: Graph, tokens: str, reader: TextReader) -> list[str]:
    def marks(words: str, known: dict[str, int]) -> list[str]:
        found = graph.look_up(words, spellings(known), 0)
        return [graph.apply("Equal", found, np.int64(place)) for place in sorted({*known.values()})]

    units = {unit: place for place, unit in enumerate(reader.units, 1)}
    units = {w: units[u] for u in units for w in (u, f"{u}s") if unit_of(w) == u}
    is_number, amounts = graph.apply("RegexFullMatch", tokens, pattern=r"(?:[^a-z].*)?\d"), []
    hits = [(own, [0, 0, 0, 1]) for own in marks(_columns(graph, tokens, 1, reader.n_words), units)]
    for label in reader.labels:
        if label == ANY:
            hits.append((is_number, [0, 0, 0, 0]))
        else:
            hits += [(marks(_columns(graph, tokens, 0, -1), {label: 1})[0], [0, 1, 0, 0])]
    is_number = graph.apply("Cast", is_number, to=TensorProto.DOUBLE)
    for is_marked, pads in hits:
        found = graph.apply("Pad", graph.apply("Cast", is_marked, to=TensorProto.DOUBLE), pads)
        found = graph.apply("Mul", found, is_number)
        word = graph.apply("GatherElements", tokens, graph.apply("ArgMax", found, axis=1), axis=1)
        is_found = graph.apply("Greater", graph.apply("ReduceSum", found, [1], keepdims=0), 0.0)
        amounts.append(_number(graph, graph.apply("Reshape", word, [-1]), is_found, reader.mark))
    return amounts


def _parts(graph: Graph, tokens: str, words: str, reader: TextReader) -> str:
    """Runs overlap, so each word is cut at several shifts."""
    is_whole = graph.apply(
        "And",
        graph.apply("Greater", words, np.int64(0)),
        graph.apply("LessOrEqual", words, np.int64(reader.n_whole)),
    )
    is_cut = graph.apply(
        "And",
        graph.apply("RegexFullMatch", tokens, pattern=r"[^\x00-?]+"),
        graph.apply("Not", is_whole),
    )
    own = graph.apply("Reshape", graph.apply("Where", is_cut, tokens, text("")), [-1])
    own, found = graph.apply("StringConcat", own, text(" ")), []
    for shift in range(PART):
        shifted = graph.apply("StringConcat", text("?" * (-shift % PART) + " "), own)
        runs = _matches(graph, shifted, f".{{{PART}}}", LONGEST_PARTED // PART + 2, "x" * PART)
        runs = _columns(graph, runs, int(shift > 0), LONGEST_PARTED // PART + int(shift > 0))
        found.append(graph.apply("Unsqueeze", graph.look_up(runs, reader.part_terms, 0), [2]))
    terms = graph.apply(
        "Reshape", graph.apply("Concat", *found, axis=2), [-1, reader.n_words * LONGEST_PARTED]
    )
    is_known = graph.apply("Min", terms, np.int64(1))
    is_read = graph.apply(
        "LessOrEqual", graph.apply("CumSum", is_known, np.int64(1)), np.int64(reader.n_parts)
    )
    return graph.apply("Where", is_read, terms, np.int64(0))


def _terms(graph: Graph, tokens: str, levels: str, reader: TextReader) -> str:
    words = graph.look_up(tokens, spellings(reader.word_terms), 0)
    keys = graph.apply("Mul", _columns(graph, words, 0, -1), np.int64(reader.pair_base))
    keys = graph.apply("Add", keys, _columns(graph, words, 1, reader.n_words))
    known = {float(key): term for key, term in reader.pair_terms.items()}
    pairs = graph.look_up(graph.apply("Cast", keys, to=TensorProto.DOUBLE), known, 0)
    by_level = np.zeros((len(reader.levels) + 1, 1), np.int64)
    by_level[: reader.n_level_terms, 0] = range(reader.level_base, reader.n_terms + 1)
    parts = [_parts(graph, tokens, words, reader)] if reader.parts else []
    return graph.apply(
        "Concat", words, pairs, graph.apply("Gather", by_level, levels), *parts, axis=1
    )


def more_values(graph: Graph, texts: str, levels: str, reader: TextReader) -> list[str]:
    """Given the folded cells, return a column for each amount, and then a matrix of any terms."""
    is_blank = graph.look_up(texts, dict.fromkeys(sorted(PLACEHOLDERS), 1), 0)
    texts = graph.apply("Where", graph.apply("Equal", is_blank, np.int64(1)), text(""), texts)
    starts = _first(graph, texts, rf"(?s).{{1,{MOST_CHARACTERS}}}", "x")
    tokens = _matches(graph, starts, reader.pattern, reader.n_words, "x ")
    amounts = _amounts(graph, tokens, reader) if reader.n_amounts else []
    return amounts + ([_terms(graph, tokens, levels, reader)] if reader.has_words else [])
