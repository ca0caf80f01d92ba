"""A category's reader as ONNX nodes. The reader itself says where each spelling leads."""

import decimal
import math
import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime

import numpy as np

from fastelm._runtime.extras import needs_extra
from fastelm._runtime.messages import warn
from fastelm._table.categories import UNKNOWN, LevelReader, folded
from fastelm._table.cells import PLACEHOLDERS, PRINTED_BLANKS, TRUTHS, plain
from fastelm.onnx._folding import spellings, stripped, text
from fastelm.onnx._graph import Graph

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

_SHORT_INTEGER = r"(\+?0*[0-9]{1,15}|-0*[1-9][0-9]{0,14})(\.0*)?"  # which float64 holds


def _forms_of(spelling: str) -> Iterator[str]:
    """Yield the spellings of a number or a date that folding does not lead back to this one."""
    yield spelling
    if spelling.removeprefix("-").isdecimal():
        exact = decimal.Context(prec=len(spelling))
        yield from (f"{spelling}.0", str(exact.normalize(decimal.Decimal(spelling))))
    with suppress(ValueError):
        moment = datetime.fromisoformat(spelling)
        yield from (moment.isoformat(), moment.isoformat(" "))


def _places_of_integers(graph: Graph, value: str, integers: dict[float, int], unknown: int) -> str:
    """An integer has too many spellings to list: 7, 07, +7, 7.00."""
    is_integer = graph.apply("RegexFullMatch", value, pattern=_SHORT_INTEGER)
    digits = graph.apply("Where", is_integer, value, text(f"{10**16}"))
    # A cast of a decimal point would follow the locale of the process.
    digits = graph.apply("Concat", digits, text(["0"]), axis=0)
    parts = graph.apply("StringSplit", digits, delimiter=".", n_outputs=2)
    digits = graph.apply("Slice", graph.apply("Gather", parts, np.int64(0), axis=1), [0], [-1])
    return graph.look_up(graph.apply("Cast", digits, to=TensorProto.DOUBLE), integers, unknown)


def _places_of_text(graph: Graph, value: str, texts: str, reader: LevelReader) -> str:
    blank, unknown = reader.place_of(None), len(reader.levels)
    lowered, exact = dict.fromkeys(("", *PRINTED_BLANKS), blank), dict[str, int]()
    for spelling in (*PLACEHOLDERS, *TRUTHS, *reader.levels, *reader.spellings):
        for form in sorted(set(_forms_of(spelling))):
            if (place := reader.place_of(plain(form))) == UNKNOWN:
                continue
            if reader.is_split(form):
                forms = (unicodedata.normalize(way, form.strip()) for way in ("NFC", "NFD"))
                exact |= dict.fromkeys(forms, place)
            else:
                lowered[folded(form)] = place
    if blank != UNKNOWN and (both := [own for own in PRINTED_BLANKS if lowered[own] != blank]):
        warn(
            f"{reader.label} has blanks, and also the level {both[0]!r}, which is what ONNX "
            "runtimes make of a missing Python object; feed its blanks as ''"
        )
    lowered = {own: place for own, place in sorted(lowered.items()) if place != UNKNOWN}
    places = graph.look_up(texts, spellings(lowered), unknown)
    if integers := {float(t): p for t, p in lowered.items() if re.fullmatch(_SHORT_INTEGER, t)}:
        # The place of a new level is the highest.
        places = graph.apply("Min", places, _places_of_integers(graph, texts, integers, unknown))
    if not exact:
        return places
    found = graph.look_up(stripped(graph, value), exact, UNKNOWN)
    return graph.apply("Where", graph.apply("Less", found, np.int64(0)), places, found)


def level_places(graph: Graph, value: str, texts: str, reader: LevelReader) -> str:
    """`texts` are the folded values. A new level gets the place after the last."""
    if not reader.is_numeric:
        return _places_of_text(graph, value, texts, reader)
    codes = [float(level) for level in reader.levels if level]
    if len(set(codes)) < len(codes):
        raise ValueError(
            f"float64 cannot tell the codes of {reader.label} apart; fit the model anew"
        )
    places = {math.nan: reader.place_of(None)}
    with np.errstate(over="ignore"):  # a code may have been through float32
        places |= {
            code: reader.place_of(code)
            for code in np.array(codes, "f4").tolist()
            if code < math.inf
        }
    places |= {float(level): place for level, place in reader.places.items() if level}
    known = {code: place for code, place in places.items() if place != UNKNOWN}
    return graph.look_up(value, known, len(reader.levels))
