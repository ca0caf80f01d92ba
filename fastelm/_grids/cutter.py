"""Draw the cuts of each grid, on rows that no lane leaves out."""

import numpy as np

from fastelm._grids.bins import Binning
from fastelm._grids.objective import Objective
from fastelm._grids.shards import Cuts, Shard
from fastelm._kernels.arrays import read_only
from fastelm._kernels.cuts import CANDIDATES, choose_cuts
from fastelm._kernels.lanes import LANES, loss_terms
from fastelm._runtime import tuned


class Cutter:
    """The shard's rows are in random order, so any run of them is a sample."""

    def __init__(
        self,
        shard: Shard,
        binning: Binning,
        objective: Objective,
        depth: int,
        rng: np.random.Generator,
    ) -> None:
        self.shard, self._counts, self._objective, self._rng = shard, binning.counts, objective, rng
        n_rows, n_outputs = shard.targets.shape
        self._depth, self._wins = depth, np.ones(len(binning.counts))
        self._prior = np.where(binning.factors == 0, 1, tuned.PAIR_PRIOR)
        self._size = min(tuned.CUT_ROWS, n_rows)
        self._terms = np.empty((self._size, n_outputs, 2, LANES), np.float32)
        self._sums = np.zeros((1 << (depth - 1), 2, CANDIDATES + 1), np.float32)

    def cuts(self) -> Cuts:
        shard, rng, objective = self.shard, self._rng, self._objective
        first = int(rng.integers(len(shard.scores) - self._size + 1))
        rows = slice(first, first + self._size)
        loss_terms(
            objective.loss.code, shard.scores[rows], read_only(shard.targets[rows]), self._terms
        )
        slopes, curvatures = self._terms[:, :, 0, -1], self._terms[:, :, 1, -1]
        if (n_outputs := slopes.shape[1]) > 1:  # they share the grid, so a random mixture leads
            signs = rng.choice(np.array([-1, 1], np.float32), n_outputs)
            slopes, curvatures = (slopes @ signs)[:, None], curvatures.sum(axis=1, keepdims=True)
        weights = shard.weights[rows, -1]
        chances = tuned.EVEN_SHARE * self._wins.mean() + (1 - tuned.EVEN_SHARE) * self._wins
        chances = chances * self._prior
        cuts = Cuts(np.empty(self._depth, np.intp), np.empty(self._depth, np.uint8))
        choose_cuts(
            read_only(shard.bins),
            first,
            slopes[:, 0] * weights,
            curvatures[:, 0] * weights,
            self._counts,
            np.cumsum(chances),
            rng.random((self._depth, CANDIDATES, 4)),
            np.float32(tuned.CUT_RIDGE * objective.curvature),
            self._sums,
            *cuts,
        )
        self._wins += np.bincount(cuts.columns, minlength=len(self._wins))
        return cuts
