"""Draw the cuts of each grid, on rows that no lane leaves out."""

from collections.abc import Callable
from functools import partial

import numpy as np

from fastelm._grids.bins import Binning
from fastelm._grids.shards import Shard
from fastelm._grids.style import Style
from fastelm._kernels.arrays import Array
from fastelm._kernels.cuts import CANDIDATES, choose_grids
from fastelm._kernels.lanes import LANES, loss_terms, room_for_terms
from fastelm._readout.losses import Loss
from fastelm._runtime.threads import even_parts

_HEAVIEST = 100  # in usual rows; beside heavier ones, the others would be lost in rounding
_RIDGE = 3.0  # in rows; far below that of the values, so that small sharp regions are found
_EVEN_SHARE = 0.1  # of the chances of columns stays even; the rest follows their wins
_BLIND_TURN = 3  # one grid in so many gets its block by chance
_PAIR_PRIOR = 0.3  # sums and differences are many, and would crowd out the features


class Cutter:
    """The shard's first `n_rows` are in random order, so any run of them is a sample."""

    def __init__(
        self,
        shard: Shard,
        n_rows: int,
        binning: Binning,
        style: Style,
        rng: np.random.Generator,
    ) -> None:
        self._shard, self._counts, self._rng = shard, binning.counts, rng
        self._blocks = binning.blocks
        self._n_free, n_outputs = n_rows, shard.targets.shape[1]
        self._depth, self._wins = style.depth, np.ones(len(binning.counts))
        self._prior = np.where(binning.factors == 0, 1, _PAIR_PRIOR)
        self._weights = np.minimum(shard.weights[:n_rows, -1], _HEAVIEST)
        self.n_rows = min(style.cut_rows, n_rows)
        self._room = room_for_terms(self.n_rows, n_outputs)
        self._terms = self._room.reshape(2, self.n_rows, n_outputs, 2, LANES)[0, :, :, :, -1].T

    def tasks(
        self, loss: Loss, cuts: Array, gains: Array, curvature: float, n_tasks: int
    ) -> list[Callable[[], None]]:
        """Each fills some grids of `cuts` for the scores as they are now, in any thread.

        The outputs count by their `gains`, and a usual row has this curvature.
        """
        shard, rng, count = self._shard, self._rng, len(cuts)
        first = int(rng.integers(self._n_free - self.n_rows + 1))
        rows = slice(first, first + self.n_rows)
        if loss.code >= 0:
            loss_terms(loss.key, shard.scores[rows], shard.targets[rows], self._room)
        else:
            self._terms[:] = loss.derivatives(shard.scores[rows, :, -1].T, shard.targets[rows].T)[
                1:
            ]
        slopes, curvatures = self._terms
        if (n_outputs := len(slopes)) > 1:  # they share the grid, so a random mixture leads
            slopes = (rng.choice([-1, 1], (count, n_outputs)) * gains).astype(np.float32) @ slopes
            curvatures = curvatures.sum(axis=0, keepdims=True)
        slopes, curvatures = (
            np.multiply(own, self._weights[rows], order="C") for own in (slopes, curvatures)
        )
        even = _EVEN_SHARE / (1 - _EVEN_SHARE) * self._wins.sum() / len(self._wins)
        chances = (self._wins + even) * self._prior
        shared = curvatures[0], _RIDGE * curvature, self._counts

        def task(part: slice, chances: Array, cuts: Array) -> Callable[[], None]:
            draws = rng.random((*cuts[part].shape[:2], CANDIDATES, 4))
            own, words = slopes[part] if n_outputs > 1 else slopes, np.empty(self.n_rows, np.int32)
            arguments = shard.bins, first, own, *shared, chances.cumsum(), draws, words, cuts[part]
            return partial(choose_grids, *arguments)

        if self._blocks is None:
            return [task(part, chances, cuts) for part in even_parts(count, n_tasks)]
        task(slice(None), chances, openers := np.empty((count, 1, 2), np.intp))()
        blocks = self._blocks_for(openers[:, 0, 0], chances)
        return [task(slice(i, i + 1), chances * own, cuts) for i, own in enumerate(blocks)]

    def _blocks_for(self, columns: Array, chances: Array) -> Array:
        """Most grids go where a first cut gains most. A pure interaction shows in none, though."""
        assert self._blocks is not None
        odds = self._blocks[:, columns].T * 1.0
        odds[::_BLIND_TURN] = (self._blocks @ chances) * self._blocks.sum(axis=1).clip(0, 4) ** 2
        return np.asarray(
            self._blocks[(odds / self._rng.exponential(size=odds.shape)).argmax(axis=1)]
        )

    def count_wins(self, cuts: Array) -> None:
        self._wins += np.bincount(cuts[:, :, 0].ravel(), minlength=len(self._wins))
