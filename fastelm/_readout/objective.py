"""A loss on some rows, and the held-out ones among them that judge every fit."""

from dataclasses import dataclass

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._holdout.holdout import Holdout
from fastelm._holdout.metrics import joint_error
from fastelm._kernels.arrays import Array
from fastelm._readout.fit import Constant, Fit, Part
from fastelm._readout.losses import Loss
from fastelm._readout.scaling import fit_scaling
from fastelm._runtime import tuned
from fastelm._runtime.records import cached

_LEVEL_STEPS = 40
_TRUST = 10.0  # the held-out rows that it takes to rescale a fit


def usual_weight(rows: Dataset) -> float:
    return 1.0 if (tamed := rows.tamed_weights()) is None else float(tamed.mean())


def best_constant(loss: Loss, rows: Dataset) -> Array:
    """Return the scores of least loss that know no feature, beside any offsets."""
    shares = rows.all_weights() / rows.all_weights().sum()
    constant, known = loss.constant(rows.Y.T, shares), np.transpose(rows.known_scores())
    if not known.ndim:
        return constant
    reach = np.abs(known).max()  # the slope rises with the constant, and is 0 within this
    for _ in range(_LEVEL_STEPS):
        slope, reach = loss.terms(constant[:, None] + known, rows.Y.T)[1] @ shares, reach / 2
        constant = constant - np.sign(slope) * reach
    return constant


@dataclass(frozen=True)
class Objective:
    """The rows have folds, and targets of unit size. Weights are counted in usual ones."""

    loss: Loss
    rows: Dataset
    holdout: Holdout
    intercept: bool = True
    ridge: float | None = None  # the user's

    @cached
    def usual_weight(self) -> float:
        return usual_weight(self.rows)

    @cached
    def trains(self) -> Array:
        """Whether each fold (row) is fitted in each lane (column)."""
        assert self.rows.folding is not None
        return self.rows.folding.trains(len(self.rows.folding.held) + 1)

    @cached
    def held_lanes(self) -> Array:
        return self.holdout.lanes()

    @cached
    @np.errstate(over="ignore")  # float32 is used only where it is enough
    def _held_targets(self) -> dict[int, tuple[Array, Array]]:
        data = self.holdout.data
        pair = np.ascontiguousarray(data.Y.T), np.transpose(data.known_scores())
        return {size: (pair[0].astype(f"f{size}"), pair[1].astype(f"f{size}")) for size in (4, 8)}

    @cached
    def _floors(self) -> Array | None:
        return self.loss.floors(self._held_targets[8][0])

    def suited(self, scores: Array) -> Loss:
        """Return the loss to take steps by, near a fit that gives the held rows these scores."""
        return self.loss.suited(scores, self._held_targets[8][0]).tamed()

    @cached
    def null(self) -> Fit:
        """The fit that knows no feature."""
        constant = best_constant(self.loss, self.rows)[:, None] * self.intercept
        readouts = np.repeat(constant[None], self.trains.shape[1], axis=0)
        return Fit((Part(Constant(), readouts),), constant.repeat(len(self.holdout.rows), axis=1))

    @cached
    def _own_places(self) -> Array:
        """One flat index is quicker to take than two."""
        places = np.arange(self.holdout.data.Y.size).reshape(-1, len(self.held_lanes))
        return np.asarray(places + places.size * self.held_lanes)

    def own_scores(self, by_lane: Array) -> Array:
        """Given the held rows' scores in each lane, pick those of the lane that leaves each out."""
        return by_lane.take(self._own_places)

    @np.errstate(over="ignore", invalid="ignore")
    def losses(self, scores: Array) -> Array:
        """Return the held rows' losses, by output. Scores may have further axes in front."""
        Y, known = self._held_targets[8 if self.loss.is_delicate else scores.itemsize]
        losses = self.loss.losses(scores + known if known.ndim else scores, Y)
        return losses if self._floors is None else losses - self._floors

    def mean_losses(self, scores: Array) -> Array:
        means = self.loss.mean(self.losses(scores), self.holdout.shares)
        return np.where(means < 1e300, np.maximum(means, 0), 1e300)

    def error(self, scores: Array) -> float:
        return float(joint_error(self.mean_losses(scores)))

    @np.errstate(all="ignore")
    def beats_luck(self, after: Array | float, before: Array | float) -> Array:
        """Whether mean losses fall by more than the best of many bold fits gains by chance."""
        nats = before - after if self.loss.has_classes else np.log(np.divide(before, after)) / 2
        return np.asarray(nats * len(self.holdout.shares) > tuned.LUCKY_NATS)

    @np.errstate(over="ignore", invalid="ignore")
    def gain_in_errors(self, before: Array, after: Array) -> Array:
        """Given two sets of `losses`, return each output's gain in its own standard errors."""
        gains, shares = before - after, self.holdout.shares
        gain = gains @ shares
        chance = np.sqrt(np.square(gains - gain[..., None]) @ np.square(shares))
        return np.asarray(np.nan_to_num(gain / (chance + 1e-150), nan=1e9).clip(-1e9, 1e9))

    def best_scaling(self, scores: Array, origin: Array) -> Array:
        """Return a factor on the log odds' change from `origin`, above one for the base rates.

        Each has a column for each output, or one for all.
        """
        (Y, known), shares = self._held_targets[8], self.holdout.shares
        groups = [slice(None)] if self.loss.is_joint else [slice(k, k + 1) for k in range(len(Y))]
        parts, weights = np.array([scores - origin, self.null.scores]), shares / shares.mean()
        return np.transpose(
            [
                fit_scaling(self.loss, parts[:, g], Y[g], weights, _TRUST, origin[g] + known)
                for g in groups
            ]
        )
