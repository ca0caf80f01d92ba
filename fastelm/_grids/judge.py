"""The held-out rows: they stop the loop, weigh its result, and give its errors."""

import numpy as np

from fastelm._grids.shards import Start
from fastelm._holdout.held_rows import Validation
from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned

_WEIGHTS = np.linspace(0, 1, 11)


class Judge:
    """Each row is scored by the lane that leaves it out."""

    def __init__(self, start: Start, held: Validation) -> None:
        data, self._objective = held.data, start.objective
        assert data.folding is not None
        self.rows, self._shares = held, held.shares
        rows, lanes = np.arange(data.n_rows), np.searchsorted(data.folding.held, data.folds())
        smooth = start.smooth_scores(data)
        self.shard, self.smooth = start.shard(data, smooth), smooth[rows, lanes]
        places = np.arange(self.shard.scores.size).reshape(self.shard.scores.shape)
        self._own = places[rows, :, lanes]  # one flat index is quicker to take than two
        self._targets = self._objective.targets(data.Y)
        self._single_targets = np.asfortranarray(self._targets, np.float32)

    def scores(self) -> Array:
        return self.shard.scores.take(self._own)

    def loss(self, scores: Array) -> float:
        targets = self._single_targets if scores.dtype == np.float32 else self._targets
        return float(self._objective.losses(scores, targets) @ self._shares)

    def best_weights(self, least_gains: Array | float) -> Array:
        """Return how far to go from the smooth fit towards the grids: for each output, or all."""
        least = np.broadcast_to(least_gains, self.smooth.shape[1])
        if self._objective.loss.is_shift_free:
            return np.array([self._best_weight(slice(None), least[0])])
        return np.array([self._best_weight(slice(i, i + 1), own) for i, own in enumerate(least)])

    def _best_weight(self, outputs: slice, least_gain: float) -> float:
        smooth, targets, shares = self.smooth[:, outputs], self._targets[:, outputs], self._shares
        change = self.scores()[:, outputs] - smooth
        losses = np.array([self._objective.losses(smooth + w * change, targets) for w in _WEIGHTS])
        best = int(np.argmin(losses @ shares))
        gains = losses[0] - losses[best]
        gain = float(gains @ shares)
        chance = tuned.SIGNIFICANT * np.linalg.norm((gains - gain) * shares)
        return float(_WEIGHTS[best]) if gain > max(chance, least_gain * losses[0] @ shares) else 0.0
