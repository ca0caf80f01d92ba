"""The mean of the loops' grids, as one more part of a fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm._grids.loop import Loop
from fastelm._kernels.arrays import Array, frozen
from fastelm._network.grids import Grids
from fastelm._readout.fit import Fit, Nodes, Part
from fastelm._runtime.records import unchecked

_FIELDS = "pairs", "factors", "columns", "thresholds", "starts", "values"
_SLOPE_WIDTH = 0.3  # in spreads; narrower differences would show the steps, and wider ones blur


class GridNodes(Nodes):
    """The sum of all the grids, for each output. Only the lane of all rows is kept."""

    def __init__(self, loops: Sequence[Loop], spreads: Array) -> None:
        self._loops, self._spreads, self.size = loops, spreads, len(loops[0].scores())

    def values(self, X: Any, dtype: Any) -> Array:
        return self.packed().sums(X, 1).T.astype(dtype)

    def packed(self) -> Grids:
        """A shallower grid repeats its last cut, so that it has the depth of the others."""
        depth, n_grids, n_columns = max(loop.cuts.shape[1] for loop in self._loops), 0, 0
        parts = []
        for loop in self._loops:
            binning, n_more = loop.binning, depth - loop.cuts.shape[1]
            columns, bins = np.pad(loop.cuts.T, ((0, 0), (0, n_more), (0, 0)), "edge")
            used, places = np.unique(columns.T, return_inverse=True)
            values = loop.values()
            differs = values[1:] != values[:-1]
            is_first = differs.any(axis=1) if self.size > 1 else differs
            starts = np.flatnonzero(np.append(True, is_first))
            parts.append(
                (
                    binning.pairs[used],
                    binning.factors[used],
                    n_columns + places.reshape(-1, depth),
                    binning.edges[columns.T, bins.T],
                    (n_grids << depth) + (starts << n_more),
                    values.take(starts, axis=0),
                )
            )
            n_grids, n_columns = n_grids + loop.n_grids, n_columns + len(used)
        types = np.int32, np.float64, np.int32, np.float64, np.int32, np.float32
        arrays = (
            frozen(np.ascontiguousarray(np.concatenate(own), kind))
            for *own, kind in zip(*parts, types, strict=True)
        )
        known: dict[str, Any] = dict(zip(_FIELDS, arrays, strict=True))
        if len(self._loops) == 1:  # its values are by cell already
            known["_table"] = frozen(values.reshape(n_grids, -1, self.size))
        return unchecked(Grids, **known, widths=frozen(_SLOPE_WIDTH * self._spreads))


def with_grids(base: Fit, loops: Sequence[Loop], spreads: Array) -> Fit:
    n_lanes, n_outputs, _ = base.parts[0].readouts.shape
    readouts = np.repeat(np.eye(n_outputs, n_outputs + 1)[None], n_lanes, axis=0) / len(loops)
    scores = np.mean([loop.scores() for loop in loops], axis=0, dtype=np.float64)
    return Fit((*base.parts, Part(GridNodes(loops, spreads), readouts)), np.asarray(scores))
