"""What nodes are placed for under any loss: the way down it."""

from typing import TypeVar

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, frozen
from fastelm._readout.losses import Huber, Loss, Pinball

Data = TypeVar("Data", bound=Dataset)


def with_slopes(rows: Data, loss: Loss, scores: Array) -> Data:
    """Return rows whose Y is the loss's downward slope at these scores, in unit size."""
    scores = np.broadcast_to(scores + np.transpose(rows.known_scores()), rows.Y.T.shape)
    if isinstance(loss, Pinball):  # its own slopes are only signs, which tell too little
        scores = scores + np.median(rows.Y.T - scores, axis=1)[:, None]
        loss = Huber(0.5).suited(scores, rows.Y.T)
    slopes = loss.terms(scores, rows.Y.T)[1].T
    slopes = slopes / (np.abs(slopes).max(axis=None if rows.classifies else 0) + 1e-300)
    sizes = np.square(slopes).mean(axis=None if rows.classifies else 0) ** 0.5
    return rows.with_targets(frozen(np.ascontiguousarray(slopes / -(sizes + 1e-300))))
