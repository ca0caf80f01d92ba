"""The loop: add grids on what a smooth fit leaves, until the held-out loss stops falling.

A grid takes a short Newton step under a ridge on all its nested cells, from their sums of the
loss's slope and curvature. While a round of grids is fitted, other threads choose the next cuts.
"""

import math
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

import numpy as np

from fastelm._data.kept import KeptHere
from fastelm._data.rows import ManyRows
from fastelm._grids.bins import Binning
from fastelm._grids.cutter import Cutter
from fastelm._grids.monotone import hold_monotone
from fastelm._grids.shards import NO_CUTS, Binner, Grid, Shard, next_sums
from fastelm._grids.style import GRIDS_A_ROUND, Style
from fastelm._kernels.arrays import Array, frozen
from fastelm._kernels.lanes import LANES, fit_grids, nested_ridge, shorten, tile_for
from fastelm._readout.fit import Fit
from fastelm._readout.losses import Pinball
from fastelm._readout.objective import Objective

_RIDGE = 30.0  # in rows, between a cell and its parent
_CLASS_CURVATURE = 0.15  # a row's usual p·(1 - p) with two classes, which turns rows into curvature
_LARGEST_LOG_STEP = 2.0  # Newton's step overshoots where the curvature is near 0
_ROUNDING = 0.002  # of the residuals' size: it costs nothing, and makes most neighbours equal
_LEAST_RESIDUAL = 0.01  # of y's spread, so that float32 holds the steps
_SAFE_ROWS = 2000
_SHARED_ROWS = 2000  # the cuts on fewer are not worth sharing out


def _arranged(
    objective: Objective, binner: Binner, rng: np.random.Generator, is_whole: bool
) -> tuple[Shard, Array, int]:
    """Return the shard, the places of the judged rows, and how many rows in front choose cuts."""
    rows, holdout, shard = objective.rows, objective.holdout, binner.shard(objective.rows)
    is_held, judged = rows.is_held(), holdout.rows
    free = rng.permutation(np.flatnonzero(~is_held))
    if holdout.is_apart:
        shard, judged = (
            shard.beside(binner.shard(holdout.data)),
            rows.n_rows + np.arange(len(judged)),
        )
    else:
        is_held[judged] = False
    order = np.concatenate([free, judged, np.flatnonzero(is_held & is_whole)])
    spots = len(free) + np.arange(len(judged))
    # In time order the latest rows matter most, and where they are many, cuts hardly fit them.
    if rows.folding and rows.folding.is_ordered and len(judged) >= _SAFE_ROWS:
        shuffle = rng.permutation(len(order))
        return shard.take(order[shuffle]), np.argsort(shuffle)[spots], len(order)
    return shard.take(order), spots, len(free)


class Loop:
    """Its `tasks` may run side by side with each other, and with those of other loops.

    Given `all_rows`, the objective's own only choose the cuts and judge.
    """

    def __init__(
        self,
        objective: Objective,
        base: Fit,
        binning: Binning,
        style: Style,
        signs: Array | None,
        rng: np.random.Generator,
        all_rows: ManyRows | None,
        held_open: ExitStack,
    ) -> None:
        self._objective, self._style, self.binning = objective, style, binning
        loss, n_outputs = objective.loss, len(base.scores)
        self._signs = None if signs is None else signs[binning.pairs[:, 0]]
        binner = Binner(binning, loss, base.parts, objective.trains, objective.usual_weight)
        self._shard, spots, n_cut = _arranged(objective, binner, rng, all_rows is None)
        self._kept = all_rows and held_open.enter_context(all_rows.keep(binner.shard))
        # One flat index is quicker to take than two.
        places = spots * n_outputs + np.arange(n_outputs)[:, None]
        self._own = places * LANES + objective.held_lanes
        self._known = np.transpose(objective.holdout.data.known_scores()).astype(np.float32)
        self._cutter, self._steps = (
            Cutter(self._shard, n_cut, binning, style, rng),
            style.steps() * loss.stride,
        )
        self._cuts = np.empty((len(self._steps), GRIDS_A_ROUND, style.depth, 2), np.intp)
        self._pending = Grid(NO_CUTS, frozen(np.empty((0, n_outputs, LANES), np.float32)))
        self._units = np.ones(n_outputs)
        if loss.is_quadratic:
            self._units = np.sqrt(2 * objective.mean_losses(base.scores)).clip(_LEAST_RESIDUAL, 1)
        self._n_chosen = self._n_fitted = self._best = 0
        # Those of the lane with all rows. Rounds that never come take no memory.
        self._values = np.empty((*self._cuts.shape[:2], 1 << style.depth, n_outputs), np.float32)
        self._tile = tile_for(n_outputs)
        self._suit()
        self.losses = [objective.error(self.scores())]  # before the first round, and after each

    def _suit(self) -> None:
        """Set the loss to step by, a usual row's curvature, and the limits for `fit_grids`."""
        loss = self._objective.loss
        curvature, unit, largest = 1.0, float(self._units.min()), _LARGEST_LOG_STEP
        if loss.has_classes:
            curvature = _CLASS_CURVATURE * (2 / len(self._units) if loss.is_joint else 1)
            unit = curvature**-0.5
        elif isinstance(loss, Pinball):
            loss = Pinball(*self._objective.suited(scores := self.scores()).parameters)
            curvature = float(loss.curvatures(scores, self._objective.holdout.data.Y.T).mean())
            unit = 0.5 / curvature
        if loss.is_quadratic or loss.is_robust:
            largest = math.inf
        self._loss, self._curvature = loss, curvature
        self._limits = _RIDGE * curvature, largest, _ROUNDING * unit

    @property
    def n_grids(self) -> int:
        return GRIDS_A_ROUND * self._n_fitted

    @property
    def cuts(self) -> Array:
        return self._cuts.reshape(-1, *self._cuts.shape[2:])[: self.n_grids]

    def wins(self, n_features: int) -> Array:
        """Return the square of how often each feature has been among a grid's first cuts."""
        columns = self.cuts[:, : self._style.depth // 2, 0]
        return np.square(np.bincount(self.binning.pairs[columns].ravel(), minlength=n_features))

    def values(self) -> Array:
        """Return those of all the grids' cells, (n, n_outputs)."""
        return self._values[: self._n_fitted].reshape(-1, len(self._own))

    def scores(self) -> Array:
        """Return those of the held rows, each in the lane that leaves it out."""
        return np.asarray(self._shard.scores.take(self._own) - self._known)

    def tasks(self) -> list[Callable[[], None]]:
        """Return those of the next round, the longest first; none once it has ended."""
        n_rounds = self._n_fitted
        has_waited = GRIDS_A_ROUND * (n_rounds - self._best) >= self._style.patience
        if has_waited or n_rounds == len(self._steps):
            return []
        tasks: list[Callable[[], None]] = []
        if self._loss.is_robust:
            self._suit()
        if self._n_chosen:
            self._cutter.count_wins(self._cuts[n_rounds])
            tasks.append(self._fit_round)
        if self._n_chosen == len(self._steps):
            return tasks
        cuts, self._n_chosen = self._cuts[self._n_chosen], self._n_chosen + 1
        n_tasks = 1 + self._objective.rows.n_threads * (self._cutter.n_rows > _SHARED_ROWS)
        return tasks + self._cutter.tasks(
            self._loss, cuts, 1 / self._units, self._curvature, n_tasks
        )

    def _solved(self, sums: Array, cuts: Array, step: float) -> Array:
        values, (ridge, largest, rounding) = np.empty_like(sums[:, :, 0]), self._limits
        nested_ridge(sums, np.float32(ridge), values)
        if self._signs is not None:
            hold_monotone(cuts, self._signs, sums, values)
        shorten(values, largest, step, rounding)
        return frozen(values)

    def _fit_one_by_one(self, cuts: Array, steps: Array, fitted: Array) -> None:
        """Rows that are kept elsewhere get each grid in the pass for the next."""
        loss, kept = self._loss, self._kept or KeptHere([self._shard], 1)
        for own, step, values in zip(cuts, steps.tolist(), fitted, strict=True):
            sums = kept.sum(partial(next_sums, loss, self._pending, own))
            self._pending = Grid(own, self._solved(sums, own, step))
            values[:] = self._pending.values[:, :, -1]
            if self._kept:
                self._shard.add(self._pending, loss)
        if not self._kept:
            self._shard.add(self._pending, loss)
            self._pending = self._pending._replace(cuts=NO_CUTS)

    def _fit_round(self) -> None:
        cuts, steps, fitted = (
            own[self._n_fitted] for own in (self._cuts, self._steps, self._values)
        )
        if self._kept or self._signs is not None or self._loss.code < 0:
            self._fit_one_by_one(cuts, steps, fitted)
        else:
            key = self._loss.key
            fit_grids(key, *self._shard, cuts, steps, self._limits, fitted, *self._tile)
        self._n_fitted += 1
        self.losses.append(self._objective.error(self.scores()))
        if self.losses[-1] < self.losses[self._best]:
            self._best = self._n_fitted
