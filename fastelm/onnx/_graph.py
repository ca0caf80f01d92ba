"""Collect the nodes and constants of a graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastelm._runtime.extras import needs_extra

with needs_extra("onnx", "onnx"):
    from onnx import helper, numpy_helper

ML_DOMAIN, RUNTIME_DOMAIN = "ai.onnx.ml", "com.microsoft"


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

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
        name = name or f"fastelm/value_{len(self.nodes)}"
        outputs = [name, *(f"{name}_{output}" for output in range(1, n_outputs))]
        self.nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return name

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
