"""Export a model to ONNX."""

import json

import numpy as np
from numpy.typing import DTypeLike

from fastelm._kernels.arrays import Array
from fastelm._model.files.atomic import FilePath, replacing
from fastelm._model.model import Model, require_model
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._runtime.checks import check_dtype
from fastelm._runtime.extras import needs_extra
from fastelm._runtime.messages import column_names
from fastelm._runtime.version import VERSION
from fastelm.onnx._encoder import add_encoder
from fastelm.onnx._graph import ML_DOMAIN, RUNTIME_DOMAIN, Graph, declare
from fastelm.onnx._grids import add_grids
from fastelm.onnx._precision import require_resolved

with needs_extra("onnx", "onnx"):
    from onnx import checker, helper

__all__ = ["export"]

_OPSET, _IR_VERSION = 17, 8
_TABLE_OPSETS = {"": 20, ML_DOMAIN: 4}  # which strip strings, and look up float64
_OPERATORS = {
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "relu": "Relu",
    "sine": "Sin",
    "gaussian": "Exp",
    "radial": "Exp",
}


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


def _add_nodes(graph: Graph, layer: Layer, scaled: str) -> str:
    mapper, parts = Mapper(layer), []
    if mapper.is_radial:
        squares = graph.apply("ReduceSum", graph.apply("Mul", scaled, scaled), [1])
        scaled = graph.apply("Concat", scaled, squares, axis=1)
    for nodes in (slice(mapper.n_activated), slice(mapper.n_activated, None)):
        if len(bias := mapper.bias[nodes]):
            value = graph.apply("Add", graph.apply("MatMul", scaled, mapper.weights[nodes].T), bias)
            if nodes.start is None and layer.activation == "gaussian":
                value = graph.apply("Neg", graph.apply("Mul", value, value))
            parts.append(
                graph.apply(_OPERATORS[layer.activation], value) if nodes.start is None else value
            )
    return graph.apply("Concat", *parts, axis=1) if len(parts) > 1 else parts[0]


def export(model: Model, path: FilePath, *, input_dtype: DTypeLike | None = None) -> None:
    """Write the whole model, with its scaling, labels and probabilities, as an ONNX graph.

    The input is "X", (n_samples, n_features), in the training order of the columns. The outputs are
    "predictions", or for a classifier "labels" and "probabilities". The graph computes in float64,
    which the size of output weights often needs, and does not check X for NaN.

    A model with an encoder has instead one input of shape (n_samples,) for each column that it
    uses, under the column's name: strings for text, and else numbers, with NaN or "" for a blank.
    Durations are seconds, and dates are seconds since 1970 on the clock of their time zone.
    A model that was fitted with an offset also has the input "offset", shaped like the scores.

    Parameters
    ----------
    model : Model
    path : str or path
    input_dtype : {"float64", "float32"}, optional
        The type of X; by default the model's `dtype`. "float32" is refused if it would blur a
        column, as it does time stamps and long codes.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> fastelm.onnx.export(fastelm.fit(X, X[:, 0], n_hidden=5), "model.onnx")
    """
    layer, graph = require_model(model).hidden, Graph()
    input_dtype = check_dtype("input_dtype", model.dtype if input_dtype is None else input_dtype)
    opsets = _TABLE_OPSETS if layer.encoder else {"": _OPSET}
    if layer.encoder:
        inputs, features = add_encoder(graph, layer.encoder, input_dtype)
    else:
        used = np.flatnonzero(layer.weights.any(axis=1))
        used = np.union1d(used, model.grids.pairs) if model.grids else used
        for c in used if input_dtype == np.float32 else ():
            require_resolved(
                column_names([c], layer.feature_names), layer.center[c], layer.scale[c]
            )
        inputs = [declare("X", input_dtype, layer.n_features)]
        features = graph.apply(
            "Cast", "X", to=helper.np_dtype_to_tensor_dtype(np.dtype(np.float64))
        )
    scaled = graph.apply("Div", graph.apply("Sub", features, layer.center), layer.scale)
    value = _add_nodes(graph, layer, scaled)
    if model.grids:
        value = graph.apply("Concat", value, add_grids(graph, model.grids, features), axis=1)
    weights, intercept, offset = model.output_weights, model.intercept, None
    if model.takes_offset:
        if any(declared.name == "offset" for declared in inputs):
            raise ValueError("ONNX needs the name 'offset' for the offsets; rename that column")
        inputs.append(declare(offset := "offset", np.float64, *weights.shape[1:]))
    if model.task == "multilabel":
        scores = graph.apply("Add", graph.apply("MatMul", value, weights), intercept)
        whole = helper.np_dtype_to_tensor_dtype(np.dtype(np.int64))
        graph.apply("Cast", graph.apply("Greater", scores, 0.0), name="labels", to=whole)
        graph.apply(
            "Sigmoid", graph.apply("Mul", scores, 2 * model.sharpness), name="probabilities"
        )
        outputs = [
            declare("labels", np.int64, len(intercept)),
            declare("probabilities", np.float64, len(intercept)),
        ]
    elif model.classes is None:
        # onnxruntime 1.20 cannot multiply an empty batch by a vector.
        value = graph.apply("MatMul", value, weights.reshape(len(weights), -1))
        value = graph.apply("Squeeze", value, [1]) if weights.ndim == 1 else value
        value = graph.apply("Add", value, intercept)
        if model.link == "log":
            value = graph.apply("Exp", value)
        if model.is_clipped and model.target_range is not None:
            low, high = model.target_range.reshape(2, *intercept.shape)
            value = graph.apply("Min", graph.apply("Max", value, low), high)
        if offset and model.link == "log":
            value = graph.apply("Mul", value, graph.apply("Exp", offset))
        elif offset:
            value = graph.apply("Add", value, offset)
        graph.apply("Identity", value, name="predictions")
        outputs = [declare("predictions", np.float64, *weights.shape[1:])]
    else:
        if weights.ndim == 1:
            weights, intercept = np.outer(weights, [-1, 1]), intercept * np.array([-1, 1])
        labels = _label_tensor(model.classes)
        scores = graph.apply("Add", graph.apply("MatMul", value, weights), intercept)
        if offset:
            known = graph.apply("Mul", graph.apply("Reshape", offset, [-1, 1]), [-1.0, 1.0])
            scores = graph.apply("Add", scores, known)
        graph.apply(
            "Gather", labels, graph.apply("ArgMax", scores, axis=1, keepdims=0), name="labels"
        )
        graph.apply(
            "Softmax", graph.apply("Mul", scores, model.sharpness), axis=1, name="probabilities"
        )
        outputs = [
            declare("labels", labels.dtype),
            declare("probabilities", np.float64, len(labels)),
        ]

    if any(node.domain == RUNTIME_DOMAIN for node in graph.nodes):
        opsets = opsets | {RUNTIME_DOMAIN: 1}
    exported = helper.make_model(
        helper.make_graph(graph.nodes, "fastelm", inputs, outputs, graph.constants),
        producer_name="fastelm",
        producer_version=VERSION,
        opset_imports=[helper.make_opsetid(*opset) for opset in opsets.items()],
        ir_version=_IR_VERSION + bool(layer.encoder),
    )
    if model.feature_names:
        helper.set_model_props(exported, {"feature_names": json.dumps(model.feature_names)})
    checker.check_model(exported)
    with replacing(path) as file:
        file.write(exported.SerializeToString())
