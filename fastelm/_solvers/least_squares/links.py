"""Let direct links alone fit a linear target. A ridge would share it with nodes that level off."""

from dataclasses import replace

import numpy as np

from fastelm._holdout.holdout import Holdout
from fastelm._network.layer import some_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.ridge.result import RidgeFit
from fastelm._readout.ridge.routes import fit_ridge

_CHANCE = 0.002  # of the squared error, beside what few rows leave to luck
_EXACT = {8: 1e-24, 4: 1e-11}  # by item size: a squared error that is only rounding


def links_alone_if_enough(
    fit: RidgeFit, H: HiddenMatrix, intercept: bool, sample: Holdout
) -> RidgeFit:
    """Return `fit`, or the links' own with weights of 0 for the other nodes."""
    layer, count = H.mapper.layer, H.mapper.n_activated
    mapper = Mapper(some_nodes(layer, np.arange(count, layer.n_hidden)), H.mapper.dtype)
    alone = fit_ridge(HiddenMatrix(mapper, H.rows), None, intercept, sample, with_fold_fits=True)
    if alone.error > (1 + _CHANCE + 10 / H.rows.n_rows) * fit.error + _EXACT[mapper.dtype.itemsize]:
        return fit
    weights, held_out = (
        np.pad(alone.output_weights, ((count, 0), (0, 0))),
        alone.left_out(mapper, sample),
    )
    return replace(
        alone, output_weights=weights, held_out=(sample, held_out), by_ridge=(), summary=fit.summary
    )
