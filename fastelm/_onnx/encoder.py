"""An encoder as ONNX nodes, with one named input for each raw column."""

import math
from typing import Any

import numpy as np

from fastelm._inputs.tables.cells import level_key
from fastelm._inputs.tables.columns import Reader
from fastelm._inputs.tables.encoder import LOOKUPS, Encoder, Recipe
from fastelm._onnx.graph import Graph, declare
from fastelm._runtime.arrays import Array
from fastelm._runtime.extras import needs_extra

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto, numpy_helper

ML_DOMAIN, ML_OPSET = "ai.onnx.ml", 4


def _places(graph: Graph, value: str, keys: list[Any], places: list[int], unknown: int) -> str:
    if not keys:
        return graph.apply(
            "ConstantOfShape",
            graph.apply("Shape", value),
            value=numpy_helper.from_array(np.array([unknown])),
        )
    return graph.apply(
        "LabelEncoder",
        value,
        domain=ML_DOMAIN,
        keys_tensor=numpy_helper.from_array(
            np.array(keys, object if isinstance(keys[0], str) else np.float64)
        ),
        values_tensor=numpy_helper.from_array(np.array(places, np.int64)),
        default_tensor=numpy_helper.from_array(np.array([unknown], np.int64)),
    )


def _level_places(graph: Graph, value: str, reader: Reader) -> str:
    """A new level gets the place after the last. ONNX cannot fold case, so spellings are listed."""
    known: dict[Any, int] = {}
    for level, place in reader.places.items():
        if reader.is_numeric:
            known[float(level or "nan")] = place
        else:
            known |= dict.fromkeys((level, level.upper(), level.title(), level.capitalize()), place)
    known |= {spelling: reader.places[level_key(spelling)] for spelling in reader.spellings}
    return _places(graph, value, list(known), list(known.values()), len(reader.levels))


def _features(graph: Graph, recipe: Recipe, x: str, table: Array, n_levels: int) -> str:
    """`x` is a column of values, or for a category a vector of places."""
    if recipe.operation == "indicators":
        width = len(recipe.names)
        table = np.vstack([np.eye(width + 1)[:, :width], recipe.constants])
        rare = graph.apply("Min", x, np.int64(width))
        x = graph.apply(
            "Where", graph.apply("Equal", x, np.int64(n_levels)), np.int64(width + 1), rare
        )
    if recipe.period:
        x = graph.apply("Floor", graph.apply("Div", x, recipe.unit))
        turns = graph.apply("Floor", graph.apply("Div", x, recipe.period))
        x = graph.apply("Sub", x, graph.apply("Mul", turns, recipe.period))
    if recipe.operation == "value":
        keys = list(recipe.constants)
        x = _places(graph, graph.apply("Reshape", x, [-1]), keys, list(range(len(keys))), len(keys))
    if recipe.operation in ("indicators", *LOOKUPS):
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


def add_encoder(graph: Graph, encoder: Encoder, dtype: np.dtype[Any]) -> tuple[list[Any], str]:
    """Return the declared inputs, and the name of the matrix of features."""
    readers = encoder._readers
    names = encoder.names or [f"x{column}" for column in range(len(readers))]
    used = sorted({column for r in encoder._recipes for column in (r.column, r.minus)} - {-1})
    for column in used:
        name = names[column]
        if names.count(name) > 1 or name in ("", "labels", "probabilities", "predictions"):
            raise ValueError(f"ONNX cannot have an input named {name!r}; rename that column")
    inputs, values = [], {}
    for column in used:
        reader, value = readers[column], names[column]
        if reader.kind == "category" and not reader.is_numeric:
            inputs.append(declare(value, object))
        else:  # float32 holds neither a date to the minute, nor a long code
            inputs.append(declare(value, dtype if reader.kind == "number" else np.float64))
            value = graph.apply("Cast", value, to=TensorProto.DOUBLE)
        is_category = reader.kind == "category"
        values[column] = (
            _level_places(graph, value, reader)
            if is_category
            else graph.apply("Reshape", value, [-1, 1])
        )
    features = []
    for recipe, (*_, width, _, n_keys, place) in zip(
        encoder._recipes, encoder._program[0], strict=True
    ):
        x = values[recipe.column]
        x = x if recipe.minus < 0 else graph.apply("Sub", x, values[recipe.minus])
        if recipe.operation == "value" and dtype == np.float32 and not recipe.period:
            recipe = recipe._replace(constants=np.array(recipe.constants, dtype).tolist())
        table = encoder.tables[0, place : place + (n_keys + 1) * width].reshape(-1, width)
        features.append(_features(graph, recipe, x, table, len(readers[recipe.column].levels)))
    return inputs, graph.apply("Concat", *features, axis=1)
