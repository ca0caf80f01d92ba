"""Draw the cuts of each grid, on rows that no lane leaves out."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastelm._grids.bins import Binning
from fastelm._grids.objective import Objective
from fastelm._grids.shards import Shard
from fastelm._kernels.arrays import Array, frozen
from fastelm._kernels.cuts import CANDIDATES, choose_cuts, pack_terms
from fastelm._kernels.lanes import LANES, loss_terms, room_for_terms
from fastelm._runtime import tuned

_HEAVIEST = 100  # in usual rows; beside heavier ones, the others would be lost in rounding


class Cutter:
    """The shard's rows are in random order, so any run of them is a sample."""

    def __init__(
        self,
        shard: Shard,
        binning: Binning,
        objective: Objective,
        depth: int,
        n_samples: int,
        rng: np.random.Generator,
    ) -> None:
        self._shard, self._counts, self._objective, self._rng = (
            shard,
            binning.counts,
            objective,
            rng,
        )
        n_rows, n_outputs = shard.targets.shape
        self._depth, self._wins = depth, np.ones(len(binning.counts))
        self._prior = np.where(binning.factors == 0, 1, tuned.PAIR_PRIOR)
        self._weights = np.minimum(shard.weights[:, -1], _HEAVIEST)
        self.n_rows = min(max(tuned.CUT_ROWS, n_samples // tuned.ROWS_A_CUT_ROW), n_rows)
        self._room = room_for_terms(self.n_rows, n_outputs)
        self._terms = self._room.reshape(2, self.n_rows, n_outputs, 2, LANES)[0, :, :, :, -1].T

    def tasks(self, count: int) -> list[Callable[[], Array]]:
        """Each returns the cuts of a grid for the scores as they are now, in any thread."""
        shard, rng = self._shard, self._rng
        first = int(rng.integers(len(shard.scores) - self.n_rows + 1))
        rows = slice(first, first + self.n_rows)
        loss_terms(self._objective.loss.key, shard.scores[rows], shard.targets[rows], self._room)
        slopes, curvatures = self._terms
        if (n_outputs := len(slopes)) > 1:  # they share the grid, so a random mixture leads
            slopes = rng.choice(np.array([-1, 1], np.float32), (count, n_outputs)) @ slopes
            curvatures = curvatures.sum(axis=0, keepdims=True)
        slopes, curvatures = (terms * self._weights[rows] for terms in (slopes, curvatures))
        even = tuned.EVEN_SHARE / (1 - tuned.EVEN_SHARE) * self._wins.sum() / len(self._wins)
        chances = ((self._wins + even) * self._prior).cumsum()
        choose = partial(self._chosen, first, curvatures[0], chances)
        draws = rng.random((count, self._depth, CANDIDATES, 4))
        return [partial(choose, slopes[i % len(slopes)], draws[i]) for i in range(count)]

    def _chosen(
        self, first: int, curvatures: Array, chances: Array, slopes: Array, draws: Array
    ) -> Array:
        words, cuts = np.empty(self.n_rows, np.int32), np.empty((self._depth, 2), np.intp)
        ridge = tuned.CUT_RIDGE * self._objective.curvature * pack_terms(slopes, curvatures, words)
        rounded = np.float32(min(max(ridge, 1), 1e9))
        choose_cuts(self._shard.bins, first, words, self._counts, chances, draws, rounded, cuts)
        return frozen(cuts)

    def count_wins(self, cuts: list[Array]) -> None:
        self._wins += np.bincount(np.concatenate(cuts)[:, 0], minlength=len(self._wins))
