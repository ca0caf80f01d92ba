"""Choose the features in which a whole batch is not expected to leave the training range.

A batch of ten rows or more warns if it lies wholly outside. Dates and columns that ran with the
rows are exempt. A model that follows a trend warns only if the batch is 20 times as wide or narrow.
"""

import numpy as np

from fastelm._holdout.clock import ticks
from fastelm._holdout.copies import MOST_SORTED_ROWS
from fastelm._kernels.arrays import Array, frozen
from fastelm._linalg.scaling import extremes
from fastelm._network.layer import Layer
from fastelm._network.ranges import FEW_ROWS
from fastelm._training.problem import Problem

_PROBES = 200


def watched_range(problem: Problem, layer: Layer) -> Array | None:
    """Return each feature's range, which is empty for times and for what an encoder derives."""
    X = problem.X
    if not (problem.tunes_ridge and problem.n_rows >= FEW_ROWS and isinstance(X, np.ndarray)):
        return None
    is_watched = layer.weights.any(axis=1) & (not layer.n_direct)
    if problem.folding or problem.n_rows > MOST_SORTED_ROWS:
        is_watched &= ticks(X[:: -(-len(X) // _PROBES)]) <= 1
    if problem.encoder:
        is_watched &= problem.encoder._are_amounts()
    return frozen(extremes(X) * is_watched)
