"""A text column's amounts and terms as ONNX nodes. They need onnxruntime's own Tokenizer."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from fastelm._runtime.extras import needs_extra
from fastelm._table.cells import PLACEHOLDERS
from fastelm._table.texts import TextReader, number_pattern, number_pieces, unit_of
from fastelm._table.tokens import MOST_CHARACTERS, TOKEN, folded
from fastelm.onnx._graph import RUNTIME_DOMAIN, Graph
from fastelm.onnx._levels import LOWER, forms_of, stripped_and_lowered

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

_PADDING = "#"
_NUMBER_PIECES = 11  # a sign, five groups, a mark, a fraction, and an exponent's three


def _text(value: Any) -> Any:
    return np.array(value, object)


def _columns(graph: Graph, matrix: str, start: int, stop: int) -> str:
    return graph.apply("Slice", matrix, [start], [stop], [1])


def _matches(graph: Graph, texts: str, pattern: str, count: int, filler: str = "1 ") -> str:
    """Return the first `count` of each text. One more row, which has so many, sets the width."""
    texts = graph.apply("Concat", texts, _text([filler * count]), axis=0)
    options: dict[str, Any] = {"mark": 0, "mincharnum": 1, "pad_value": _PADDING}
    found = graph.apply("Tokenizer", texts, domain=RUNTIME_DOMAIN, tokenexp=pattern, **options)
    return graph.apply("Slice", found, [0, 0], [-1, count])


def _spelt(words: Iterable[str], number: Callable[[str], int]) -> dict[str, int]:
    """Return the number of each word, under every spelling that the graph can tell."""
    forms = sorted({form.translate(LOWER) for word in words for form in forms_of(word)})
    return {form: found for form in forms if (found := number(folded(form)))}


def _number(graph: Graph, word: str, is_found: str, mark: str) -> str:
    is_valid = graph.apply("RegexFullMatch", word, pattern=number_pattern(mark).pattern)
    is_valid = graph.apply("And", is_found, is_valid)
    word = graph.apply("Where", is_valid, word, _text("0"))
    pattern, spelt = number_pieces(mark)
    pieces = _matches(graph, word, pattern, _NUMBER_PIECES)
    for old, new in (spelt | {_PADDING: ""}).items():
        pieces = graph.apply("Where", graph.apply("Equal", pieces, _text(old)), _text(new), pieces)
    digits = _columns(graph, pieces, 0, 1)
    for place in range(1, _NUMBER_PIECES):
        digits = graph.apply("StringConcat", digits, _columns(graph, pieces, place, place + 1))
    number = graph.apply("Cast", digits, to=TensorProto.DOUBLE)
    return graph.apply("Where", graph.apply("Reshape", is_valid, [-1, 1]), number, np.nan)


def _amounts(graph: Graph, tokens: str, reader: TextReader) -> list[str]:
    places = {unit: place for place, unit in enumerate(reader.units, 1)}
    names = [*places, *(f"{unit}s" for unit in places), *reader.word_spellings]
    words, later = _columns(graph, tokens, 0, -1), _columns(graph, tokens, 1, reader.n_words)
    units = graph.look_up(later, _spelt(names, lambda word: places.get(unit_of(word), 0)), 0)
    is_number, amounts = graph.apply("RegexFullMatch", words, pattern=r".*\d"), []
    for place in places.values():
        hits = graph.apply("And", is_number, graph.apply("Equal", units, np.int64(place)))
        hits = graph.apply("Cast", hits, to=TensorProto.DOUBLE)
        word = graph.apply("GatherElements", words, graph.apply("ArgMax", hits, axis=1), axis=1)
        is_found = graph.apply("Greater", graph.apply("ReduceSum", hits, [1], keepdims=0), 0.0)
        amounts.append(_number(graph, graph.apply("Reshape", word, [-1]), is_found, reader.mark))
    return amounts


def _terms(graph: Graph, tokens: str, levels: str, reader: TextReader) -> str:
    spellings = [*reader.words, *reader.word_spellings]
    words = graph.look_up(tokens, _spelt(spellings, lambda w: reader.word_terms.get(w, 0)), 0)
    keys = graph.apply("Mul", _columns(graph, words, 0, -1), np.int64(reader.pair_base))
    keys = graph.apply("Add", keys, _columns(graph, words, 1, reader.n_words))
    known = {float(key): term for key, term in reader.pair_terms.items()}
    pairs = graph.look_up(graph.apply("Cast", keys, to=TensorProto.DOUBLE), known, 0)
    by_level = np.zeros((len(reader.levels) + 1, 1), np.int64)
    by_level[: reader.n_level_terms, 0] = range(reader.pair_base + len(known), reader.n_terms + 1)
    return graph.apply("Concat", words, pairs, graph.apply("Gather", by_level, levels), axis=1)


def more_values(graph: Graph, value: str, levels: str, reader: TextReader) -> list[str]:
    """Return a column of amounts for each unit, and then a matrix of any terms."""
    texts = stripped_and_lowered(graph, value)[1]
    is_blank = graph.look_up(texts, dict.fromkeys(sorted(PLACEHOLDERS), 1), 0)
    texts = graph.apply("Where", graph.apply("Equal", is_blank, np.int64(1)), _text(""), texts)
    starts = _matches(graph, texts, rf"(?s).{{1,{MOST_CHARACTERS}}}", 1)
    tokens = _matches(graph, graph.apply("Reshape", starts, [-1]), TOKEN, reader.n_words, "x ")
    amounts = _amounts(graph, tokens, reader) if reader.units else []
    return amounts + ([_terms(graph, tokens, levels, reader)] if reader.words else [])
