"""A category's reader as ONNX nodes. The reader itself says where each spelling leads."""

import math
import re
import string
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal

import numpy as np

from fastelm._runtime.extras import needs_extra
from fastelm._runtime.messages import warn
from fastelm._table.cells import PLACEHOLDERS, PRINTED_BLANKS, TRUTHS, plain
from fastelm._table.levels import UNKNOWN, LevelReader
from fastelm.onnx._graph import Graph

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_OTHER_BLANKS = ("\t", "\r", "\n", "\r\n", "\xa0")
_SHORT_INTEGER = r"(\+?0*[0-9]{1,15}|-0*[1-9][0-9]{0,14})(\.0*)?"  # which float64 holds


def forms_of(spelling: str) -> Iterator[str]:
    """The spellings that stripping spaces and lowering A to Z do not lead back to this one."""
    for cased in {
        spelling,
        spelling.lower(),
        spelling.upper(),
        spelling.title(),
        spelling.capitalize(),
    }:
        yield from (unicodedata.normalize(form, cased) for form in ("NFC", "NFD"))
    if spelling.removeprefix("-").isdecimal():
        yield from (f"{spelling}.0", str(Decimal(spelling).normalize()))
    with suppress(ValueError):
        moment = datetime.fromisoformat(spelling)
        yield from (moment.isoformat(), moment.isoformat(" "))


def stripped_and_lowered(graph: Graph, value: str) -> tuple[str, str]:
    # Runtimes fail on no rows, and give no column for blanks alone, so one word goes along.
    padded = graph.apply("Concat", value, np.array(["x"], object), axis=0)
    parts = graph.apply("StringSplit", padded, maxsplit=0, n_outputs=2)
    stripped = graph.apply("Reshape", parts, [-1])
    # No other locale is on every machine.
    lowered = graph.apply(
        "StringNormalizer", stripped, case_change_action="LOWER", is_case_sensitive=1, locale="C"
    )
    return graph.apply("Slice", stripped, [0], [-1]), graph.apply("Slice", lowered, [0], [-1])


def _places_of_integers(graph: Graph, value: str, integers: dict[float, int], unknown: int) -> str:
    """An integer has too many spellings to list: 7, 07, +7, 7.00."""
    is_integer = graph.apply("RegexFullMatch", value, pattern=_SHORT_INTEGER)
    digits = graph.apply("Where", is_integer, value, np.array("0.5", object))
    return graph.look_up(graph.apply("Cast", digits, to=TensorProto.DOUBLE), integers, unknown)


def _places_of_text(graph: Graph, value: str, reader: LevelReader) -> str:
    blank, unknown = reader.place_of(None), len(reader.levels)
    lowered, exact = dict.fromkeys(PRINTED_BLANKS, blank), {}
    for spelling in (*PLACEHOLDERS, *_OTHER_BLANKS, *TRUTHS, *reader.levels, *reader.spellings):
        for form in sorted(set(forms_of(spelling))):
            if (place := reader.place_of(plain(form))) == UNKNOWN:
                continue
            if reader.is_split(form):
                exact[form.strip(" ")] = place
            else:
                lowered[form.strip(" ").translate(LOWER)] = place
    if blank != UNKNOWN and (both := [text for text in PRINTED_BLANKS if lowered[text] != blank]):
        warn(
            f"{reader.label} has blanks, and also the level {both[0]!r}, which is what ONNX "
            "runtimes make of a missing Python object; feed its blanks as ''"
        )
    lowered = {text: place for text, place in sorted(lowered.items()) if place != UNKNOWN}
    stripped, value = stripped_and_lowered(graph, value)
    places = graph.look_up(value, lowered, unknown)
    if integers := {float(t): p for t, p in lowered.items() if re.fullmatch(_SHORT_INTEGER, t)}:
        # The place of a new level is the highest.
        places = graph.apply("Min", places, _places_of_integers(graph, value, integers, unknown))
    if not exact:
        return places
    found = graph.look_up(stripped, exact, UNKNOWN)
    return graph.apply("Where", graph.apply("Less", found, np.int64(0)), places, found)


def level_places(graph: Graph, value: str, reader: LevelReader) -> str:
    """A new level gets the place after the last."""
    if not reader.is_numeric:
        return _places_of_text(graph, value, reader)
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
