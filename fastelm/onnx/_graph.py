"""Collect the nodes and constants of a graph."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from fastelm._runtime.extras import needs_extra

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto, helper, numpy_helper

ML_DOMAIN, RUNTIME_DOMAIN = "ai.onnx.ml", "com.microsoft"


class Graph:
    def __init__(self, outer: "Graph | None" = None) -> None:
        """A graph inside an `outer` one shares its constants, and its count of names."""
        self.nodes: list[Any] = []
        self.constants: list[Any] = outer.constants if outer else []
        self._numbers: Iterator[int] = outer._numbers if outer else itertools.count()

    def new_name(self) -> str:
        return f"fastelm/value_{next(self._numbers)}"

    def apply(
        self,
        operator: str,
        *inputs: Any,
        name: str | None = None,
        n_outputs: int = 1,
        **attributes: Any,
    ) -> str:
        """Add a node whose inputs are the names of values, or arrays; return its first output."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or self.new_name()
        outputs = [name, *(f"{name}_{output}" for output in range(1, n_outputs))]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return name

    def loop(self, goes: str, texts: str, step: Callable[["Graph", str], tuple[str, str]]) -> str:
        """While it `goes`, step(inner graph, texts) gives whether it goes on, and the new texts."""
        inner = Graph(self)
        turn, goes_on, before = (self.new_name() for _ in range(3))
        outputs = step(inner, before)
        kinds = (TensorProto.INT64, ()), (TensorProto.BOOL, ()), (TensorProto.STRING, [None])
        declared = [
            [helper.make_tensor_value_info(name, *kind) for name, kind in zip(*side, strict=True)]
            for side in (((turn, goes_on, before), kinds), (outputs, kinds[1:]))
        ]
        body = helper.make_graph(inner.nodes, self.new_name(), declared[0], declared[1])
        return self.apply("Loop", "", goes, texts, body=body)

    def look_up(self, value: str, places: Mapping[Any, int], unknown: int) -> str:
        """Add a map from strings or float64 to integers."""
        default = numpy_helper.from_array(np.array([unknown], np.int64))
        if not (keys := list(places)):
            return self.apply("ConstantOfShape", self.apply("Shape", value), value=default)
        return self.apply(
            "LabelEncoder",
            value,
            domain=ML_DOMAIN,
            keys_tensor=numpy_helper.from_array(
                np.array(keys, object if isinstance(keys[0], str) else np.float64)
            ),
            values_tensor=numpy_helper.from_array(np.array(list(places.values()), np.int64)),
            default_tensor=default,
        )

    def _constant(self, value: Any) -> str:
        name = f"fastelm/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value), name))
        return name


def declare(name: str, dtype: Any, *shape: int) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n_samples", *shape])
