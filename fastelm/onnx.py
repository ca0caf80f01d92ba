"""Export a model to ONNX."""

import json
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastelm._files.atomic import FilePath, replacing
from fastelm._model import Model, require_model
from fastelm._runtime.arrays import Array
from fastelm._runtime.checks import check_dtype
from fastelm._runtime.extras import needs_extra

with needs_extra("onnx", "onnx"):
    from onnx import checker, helper, numpy_helper

__all__ = ["export"]

_OPSET, _IR_VERSION = 17, 8
_OPERATORS = {"sigmoid": "Sigmoid", "tanh": "Tanh", "relu": "Relu", "sine": "Sin"}


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """Add a node whose inputs are the names of values, or arrays; return its value's name."""
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        name = name or f"value_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], **attributes))
        return name

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(value), name))
        return name


def _declare(name: str, dtype: Any, *shape: int) -> Any:
    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, ["n_samples", *shape])


def _label_tensor(classes: Array) -> Array:
    """Return the labels in a type that ONNX has."""
    if classes.dtype.kind in "US":
        return classes.astype(object)
    labels = classes.astype(f"{classes.dtype.kind}{min(classes.dtype.itemsize, 8)}")
    if (labels != classes).any():
        raise ValueError(
            f"ONNX has no type for these {classes.dtype} labels; fit with float64 ones"
        )
    return labels


def export(model: Model, path: FilePath, *, input_dtype: DTypeLike | None = None) -> None:
    """Write the whole model, with its scaling, labels and probabilities, as an ONNX graph.

    The input is "X", (n_samples, n_features), in the training order of the columns. The outputs are
    "predictions", or for a classifier "labels" and "probabilities". The graph computes in float64,
    which the size of output weights often needs, and does not check X for NaN.

    Parameters
    ----------
    model : Model
    path : str or path
    input_dtype : {"float64", "float32"}, optional
        The type of X; by default the model's `dtype`.
    """
    layer, graph = require_model(model).hidden, _Graph()
    input_dtype = check_dtype("input_dtype", model.dtype if input_dtype is None else input_dtype)
    value = graph.apply("Cast", "X", to=helper.np_dtype_to_tensor_dtype(np.dtype(np.float64)))
    steps = (
        ("Sub", layer.center),
        ("Div", layer.scale),
        ("MatMul", layer.weights),
        ("Add", layer.bias),
    )
    for operator, constant in steps:
        value = graph.apply(operator, value, constant)
    if layer.activation == "gaussian":
        value = graph.apply("Exp", graph.apply("Neg", graph.apply("Mul", value, value)))
    else:
        value = graph.apply(_OPERATORS[layer.activation], value)

    weights, intercept = model.output_weights, model.intercept
    if model.classes is None:
        graph.apply("Add", graph.apply("MatMul", value, weights), intercept, name="predictions")
        outputs = [_declare("predictions", np.float64, *weights.shape[1:])]
    else:
        if weights.ndim == 1:
            weights, intercept = np.outer(weights, [-1, 1]), intercept * np.array([-1, 1])
        labels = _label_tensor(model.classes)
        scores = graph.apply("Add", graph.apply("MatMul", value, weights), intercept)
        graph.apply(
            "Gather", labels, graph.apply("ArgMax", scores, axis=1, keepdims=0), name="labels"
        )
        graph.apply(
            "Softmax", graph.apply("Mul", scores, model.sharpness), axis=1, name="probabilities"
        )
        outputs = [
            _declare("labels", labels.dtype),
            _declare("probabilities", np.float64, len(labels)),
        ]

    inputs = [_declare("X", input_dtype, layer.n_features)]
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fastelm", inputs, outputs, graph.constants),
        producer_name="fastelm",
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
    )
    if layer.feature_names:
        helper.set_model_props(exported, {"feature_names": json.dumps(layer.feature_names)})
    checker.check_model(exported)
    with replacing(path) as file:
        file.write(exported.SerializeToString())
