"""Collect the nodes and constants of a graph."""

from typing import Any

import numpy as np

from fastelm._runtime.extras import needs_extra

with needs_extra("onnx", "onnx"):
    from onnx import helper, numpy_helper


class Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """Add a node whose inputs are the names of values, or arrays; return its value's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"fastelm/value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        name = f"fastelm/constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value), name))
        return name


def declare(name: str, dtype: Any, *shape: int) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n_samples", *shape])
