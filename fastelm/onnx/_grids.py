"""Grids as ONNX nodes: comparisons give each row's cell, and a look-up its value."""

import numpy as np

from fastelm._network.grids import Grids
from fastelm._runtime.extras import needs_extra
from fastelm.onnx._graph import Graph

with needs_extra("onnx", "onnx"):
    from onnx import TensorProto

_GRIDS_AT_ONCE = 32  # a runtime holds a number for each of their cuts and each row


def add_grids(graph: Graph, grids: Grids, features: str) -> str:
    """Return the name of the grids' sums, (n_samples, n_outputs)."""
    first, second = (graph.apply("Gather", features, part, axis=1) for part in grids.pairs.T)
    columns = graph.apply("Add", first, graph.apply("Mul", second, grids.factors))
    bits, runs, total = 2.0 ** np.arange(grids.columns.shape[1])[::-1], grids.runs, None
    for start in range(0, len(runs), _GRIDS_AT_ONCE):
        block = slice(start, start + _GRIDS_AT_ONCE)
        cut = graph.apply("Gather", columns, grids.columns[block], axis=1)
        is_above = graph.apply("Greater", cut, grids.thresholds[block])
        # onnxruntime 1.20 cannot multiply an empty batch by a vector.
        is_above = graph.apply("Cast", is_above, to=TensorProto.DOUBLE)
        cells = graph.apply("Squeeze", graph.apply("MatMul", is_above, bits[:, None]), [2])
        cells = graph.apply("Cast", cells, to=TensorProto.INT64)
        cells = graph.apply("Add", cells, runs.shape[1] * np.arange(len(runs[block])))
        table = graph.apply("Cast", grids.values[runs[block].ravel()], to=TensorProto.DOUBLE)
        sums = graph.apply("ReduceSum", graph.apply("Gather", table, cells), [1], keepdims=0)
        total = graph.apply("Add", total, sums) if total else sums
    assert total
    return total
