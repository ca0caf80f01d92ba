"""An encoder as ONNX nodes, with one named input for each raw column."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.encoding import LOOKUPS, PARTS
from fastelm._runtime.extras import needs_extra
from fastelm._table.categories import LevelReader
from fastelm._table.categories import folded as folded_text
from fastelm._table.cells import PLACEHOLDERS
from fastelm._table.encoder import Encoder
from fastelm._table.recipes import Recipe
from fastelm._table.texts import TextReader
from fastelm.onnx._folding import folded
from fastelm.onnx._graph import Graph, declare
from fastelm.onnx._levels import level_places
from fastelm.onnx._precision import require_resolved
from fastelm.onnx._words import more_values

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto


def _floor(graph: Graph, x: str, divisor: float) -> str:
    return graph.apply("Floor", graph.apply("Div", x, float(divisor)))


def _sum(graph: Graph, x: str, *terms: tuple[float, str | float]) -> str:
    for factor, term in terms:
        x = graph.apply("Add", x, graph.apply("Mul", float(factor), term))
    return x


def _day_of_month(graph: Graph, day: str) -> str:
    """The kernel's formula."""
    day = graph.apply("Add", day, 719468.0)
    day = _sum(graph, day, (-146097, _floor(graph, day, 146097)))
    leaps = [(sign, _floor(graph, day, n)) for sign, n in ((-1, 1460), (1, 36524), (-1, 146096))]
    year = _floor(graph, _sum(graph, day, *leaps), 365)
    day = _sum(
        graph, day, (-365, year), (-1, _floor(graph, year, 4)), (1, _floor(graph, year, 100))
    )
    month = _floor(graph, _sum(graph, day, (4, day), (2, 1.0)), 153)
    before = _floor(graph, _sum(graph, month, (152, month), (2, 1.0)), 5)
    return _sum(graph, day, (-1, before), (1, 1.0))


def _part_of_date(graph: Graph, seconds: str, part: str) -> str:
    day_of_month = _day_of_month(graph, day := _floor(graph, seconds, 86400))
    if part == PARTS[1]:
        return day_of_month
    to_32nd = graph.apply("Sub", 32.0, day_of_month)
    return graph.apply("Sub", to_32nd, _day_of_month(graph, graph.apply("Add", day, to_32nd)))


def _bin(graph: Graph, x: str, ends: Sequence[float]) -> str:
    """A binary search for the last of the ends that x has reached."""
    n_steps = len(ends).bit_length()
    padded = np.pad(ends, (0, 2**n_steps - len(ends)), constant_values=np.inf)
    place: Any = np.int64(0)
    for power in reversed(range(n_steps)):
        further = graph.apply("Add", place, np.int64(2**power))
        is_reached = graph.apply("LessOrEqual", graph.apply("Gather", padded, further), x)
        place = graph.apply("Where", is_reached, further, place)
    return graph.apply("Where", graph.apply("IsNaN", x), np.int64(len(ends)), place)


def _features(graph: Graph, recipe: Recipe, x: str, table: Array, n_levels: int) -> str:
    """`x` is a column of values, a category's vector of places, or a matrix of terms."""
    if recipe.operation == "terms":
        found = graph.apply("Gather", np.vstack([0 * table[0], table[1:]]), x)
        return graph.apply("Add", graph.apply("ReduceSum", found, [1], keepdims=0), table[0])
    if recipe.operation == "has":
        marked = np.array(recipe.constants[1:], np.int64)
        found = graph.apply("Equal", graph.apply("Unsqueeze", x, [2]), marked)
        found = graph.apply("Cast", found, to=TensorProto.DOUBLE)
        return graph.apply("Min", graph.apply("ReduceSum", found, [1], keepdims=0), 1.0)
    if recipe.operation == "indicators":
        width = len(recipe.names)
        table = np.vstack([np.eye(width + 1)[:, :width], recipe.constants])
        rare = graph.apply("Min", x, np.int64(width))
        x = graph.apply(
            "Where", graph.apply("Equal", x, np.int64(n_levels)), np.int64(width + 1), rare
        )
    if recipe.operation == "rank":
        table = np.array([*recipe.constants, 0.0])[:, None]
    if recipe.period:
        x = _floor(graph, x, recipe.unit)
        x = _sum(graph, x, (-recipe.period, _floor(graph, x, recipe.period)))
    if recipe.part:
        x = _part_of_date(graph, x, recipe.part)
    if recipe.operation == "value":
        places = {key: place for place, key in enumerate(recipe.constants)}
        x = graph.look_up(graph.apply("Reshape", x, [-1]), places, len(recipe.constants))
    if recipe.operation == "bin":
        x = _bin(graph, graph.apply("Reshape", x, [-1]), recipe.constants)
    if recipe.operation in ("indicators", "rank", *LOOKUPS):
        return graph.apply("Gather", table, x)
    is_blank = graph.apply("IsNaN", x)
    if recipe.operation == "blank":
        return graph.apply("Cast", is_blank, to=TensorProto.DOUBLE)
    if recipe.operation == "cycle":
        angles = graph.apply(
            "Add", graph.apply("Mul", x, 2 * math.pi / recipe.period), [0, math.pi / 2]
        )
        return graph.apply("Where", is_blank, 0.0, graph.apply("Sin", angles))
    center, scale, softness = recipe.constants
    z = graph.apply("Div", graph.apply("Sub", x, center), scale * (softness or 1))
    if softness:  # runtimes have no Asinh in float64
        root = graph.apply("Sqrt", graph.apply("Add", graph.apply("Mul", z, z), 1.0))
        size = graph.apply("Log", graph.apply("Add", graph.apply("Abs", z), root))
        z = graph.apply("Mul", graph.apply("Mul", graph.apply("Sign", z), size), softness)
    return graph.apply("Where", is_blank, 0.0, z)


def _sloped(graph: Graph, recipe: Recipe, places: str, x: str, table: Array) -> str:
    z = graph.apply("Div", graph.apply("Sub", x, recipe.constants[0]), recipe.constants[1])
    constant, slope = (graph.apply("Gather", table[first::2], places) for first in (0, 1))
    effect = graph.apply("Add", constant, graph.apply("Mul", slope, z))
    return graph.apply("Where", graph.apply("IsNaN", x), 0.0, effect)


def _in_float32(recipe: Recipe, label: str) -> Recipe:
    if recipe.operation == "number":
        require_resolved(label, *recipe.constants[:2])
    if recipe.operation not in LOOKUPS:
        return recipe
    keys = np.array(recipe.constants)
    require_resolved(label, keys[1:], np.diff(keys), share=0.25)
    return recipe._replace(constants=keys.astype(np.float32).tolist())


def _folded_cells(graph: Graph, value: str, reader: LevelReader) -> str:
    known = [*map(folded_text, reader.levels), *PLACEHOLDERS]
    if not isinstance(reader, TextReader):
        return folded(graph, value, known)
    known += [*reader.words, *reader.parts, *reader.units, *reader.labels]
    return folded(graph, value, known, reader.pattern)


def add_encoder(graph: Graph, encoder: Encoder, dtype: np.dtype[Any]) -> tuple[list[Any], str]:
    """Return the declared inputs, and the name of the matrix of features."""
    readers = encoder._readers
    names = encoder.names or [f"x{column}" for column in range(len(readers))]
    used = sorted({column for r in encoder._recipes for column in (r.column, r.minus)} - {-1})
    for column in used:
        name = names[column]
        if names.count(name) > 1 or name in ("", "labels", "probabilities", "predictions"):
            raise ValueError(f"ONNX cannot have an input named {name!r}; rename that column")
    inputs, values, more = [], {}, {}
    for column in used:
        reader, value = readers[column], names[column]
        if isinstance(reader, LevelReader):
            inputs.append(declare(value, np.float64 if reader.is_numeric else object))
            texts = value if reader.is_numeric else _folded_cells(graph, value, reader)
            values[column] = level_places(graph, value, texts, reader)
            if isinstance(reader, TextReader):
                more[column] = more_values(graph, texts, values[column], reader)
        else:  # float32 does not hold a date to the minute
            inputs.append(declare(value, dtype if reader.kind == "number" else np.float64))
            value = graph.apply("Cast", value, to=TensorProto.DOUBLE)
            values[column] = graph.apply("Reshape", value, [-1, 1])
    features = []
    for recipe, (*_, width, _, n_keys, place, _) in zip(
        encoder._recipes, encoder._program[0], strict=True
    ):
        reader = readers[recipe.column]
        x = more[recipe.column][recipe.row - 1] if recipe.row else values[recipe.column]
        table = encoder.tables[0, place : place + (n_keys + 1) * width].reshape(-1, width)
        if recipe.operation == "slope":
            features.append(_sloped(graph, recipe, x, values[recipe.minus], table))
            continue
        x = x if recipe.minus < 0 else graph.apply("Sub", x, values[recipe.minus])
        if reader.kind == "number" and dtype == np.float32:
            recipe = _in_float32(recipe, reader.label)
        features.append(_features(graph, recipe, x, table, len(encoder._levels(recipe.column))))
    return inputs, graph.apply("Concat", *features, axis=1)
