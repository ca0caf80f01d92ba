"""Target means: each level's expected effect, given its rows and how much levels differ.

Being an expectation, a mean is on one scale whether it comes from a level's rows in the other
folds, as in training, or from all of them.
"""

import math
from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import UNWEIGHTED, Array, read_only
from fastelm._kernels.encoding import add_by_key, refit_by_key
from fastelm._linalg.scaling import center_and_spread
from fastelm._runtime import tuned


def halves_of(n_rows: int) -> Array:
    """Return 0 or 1 for each row. Made-up data may follow the draws of any usual seed."""
    return np.random.default_rng(0xFA57E1).integers(2, size=n_rows)


class Targets(NamedTuple):
    """The outputs in unit size. Of many, a few random mixtures keep them apart."""

    names: list[str]
    leading: Array  # a few outputs, by which to tell how cells are to be read
    center: Array
    scale: Array
    limits: Array  # so that one outlier does not mark its levels
    mixtures: Array | None
    is_one_quantity: bool = False
    shift: Array | None = None  # under a log link, they are the logs of the outputs plus this

    @classmethod
    def for_outputs(cls, Y: Array, classes: Array | None, is_log: bool = False) -> Self:
        shift = None
        if is_log and Y.min() >= 0 and Y.any(axis=0).all():  # the more zeros, the more it is a line
            shift = Y.mean(axis=0) * ((Y == 0).mean(axis=0) + 1e-6)
            Y = np.log(Y + shift)
        n_outputs, mixtures = Y.shape[1], None
        titles = range(n_outputs) if classes is None else classes.tolist()
        names = ["mean"] if n_outputs == 1 else [f"mean of {title}" for title in titles]
        order = (
            np.arange(n_outputs) if classes is None else np.argsort(-Y.sum(axis=0), kind="stable")
        )
        ends = np.array([Y.min(axis=0), Y.max(axis=0)])
        limits = np.quantile(Y, [0.001, 0.999], axis=0) if classes is None else ends
        limits = np.where(limits[0] < limits[1], limits, ends)
        center, scale = center_and_spread(read_only(np.clip(Y, *limits, order="C")), None)
        scale[scale == 0] = 1
        if n_outputs > tuned.MOST_MEANS:
            signs = np.random.default_rng(0).choice([-1, 1], (tuned.MOST_MEANS, n_outputs))
            mixtures = signs / math.sqrt(n_outputs)
            names = [f"mean of mixture {place}" for place in range(tuned.MOST_MEANS)]
        return cls(
            names,
            np.sort(order[:10]),
            center,
            scale,
            limits,
            mixtures,
            classes is None and n_outputs == 1,
            shift,
        )

    def of(self, Y: Array) -> Array:
        """Return them as (n_means, n_rows)."""
        Y = Y if self.shift is None else np.log(np.maximum(Y, 0) + self.shift)
        targets = ((np.clip(Y, *self.limits) - self.center) / self.scale).T
        return np.asarray(targets if self.mixtures is None else self.mixtures @ targets, order="C")


class KeySums(NamedTuple):
    """By fold and key: the rows, their weight, and their weighted targets and earlier fit."""

    counts: Array
    weights: Array
    targets: Array  # (n_targets, n_folds, n_keys + 1)
    fitted: Array

    @classmethod
    def of(
        cls,
        keys: Array,
        size: int,
        folds: Array,
        n_folds: int,
        targets: Array,
        fitted: Array,
        weights: Array | None,
    ) -> Self:
        sums = np.zeros((n_folds * size, 2 + 2 * len(targets)))
        weights = UNWEIGHTED if weights is None else read_only(weights)
        add_by_key(folds * size + keys, targets, fitted, weights, sums)
        counts, totals, *_ = parts = sums.T.reshape(-1, n_folds, size)
        return cls(counts, totals, *np.split(parts[2:], 2))

    def left_by(self, trust: Array) -> Array:
        """Return the counts, the weights, and what the trusted share of the fit leaves."""
        left = self.targets - trust[:, None, None] * self.fitted
        return np.concatenate([self.counts[None], self.weights[None], left])


class Effects(NamedTuple):
    """A one-way analysis of variance for each target."""

    smoothing: Array  # in rows of the overall mean that each key gets
    means: Array  # (n_targets, n_keys + 1)
    trust: Array  # the share of the earlier fit that holds among the rows of one key

    def refit(self, fitted: Array, keys: Array) -> None:
        refit_by_key(keys, self.trust, self.means, fitted)

    @classmethod
    def of(cls, by_key: KeySums, targets: Array, fitted: Array, weights: Array | None) -> Self:
        """`fitted` is an earlier fit to the targets. The weights have a mean of 1."""
        (totals, sums, fit_sums), n_rows = (own.sum(axis=-2) for own in by_key[1:]), fitted.shape[1]
        by_fit, by_target = (own if weights is None else own * weights for own in (fitted, targets))
        squares, products = np.vecdot(by_fit, fitted), np.vecdot(by_fit, targets)
        whole, n_seen = np.vecdot(by_target, targets), np.count_nonzero(totals)
        # Where the key settles y, a fit by other columns would only add its noise to the means.
        # So the targets are regressed on the fit within keys, with a prior at 1.
        shares, noise = 1 / (totals + 1e-300), (whole - 2 * products + squares) / n_rows
        spread, together = squares - fit_sums**2 @ shares, products - (fit_sums * sums) @ shares
        prior = tuned.TRUSTING_ROWS * noise + 1e-12 * squares + 1e-300
        trust = np.clip((together + prior) / (spread + prior), 0, 1)
        sums = sums - trust[:, None] * fit_sums
        mean = sums.sum(axis=1) / n_rows
        sums = np.ascontiguousarray(sums - mean[:, None] * totals)
        whole = np.maximum(whole + trust * (trust * squares - 2 * products) - n_rows * mean**2, 0)
        explained = np.square(sums) @ (shares * (totals > 0))
        # One more row of the whole variance keeps a lucky few from passing for exact.
        within = (whole - explained + whole / n_rows) / (n_rows - n_seen + 1)
        worth = max(n_rows - totals @ totals / n_rows, 1)
        between = (explained - (n_seen - 1) * within) / worth
        smoothing = np.clip(within / np.maximum(between, 1e-100), 1e-9, tuned.MOST_SMOOTHING)
        sums[:, -1] = 0
        return cls(smoothing, sums / (totals + smoothing[:, None]), trust)


def is_jagged(sums: Array) -> bool:
    """Whether neighbouring values' means differ beyond chance; nodes learn a smooth curve."""
    counts, weights, *totals = sums[:, sums[0] > 0]
    steps = np.diff(np.array(totals) / weights, axis=1) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    return bool(steps.size and steps.mean(axis=1).max() > 1.5 + 4 / math.sqrt(steps.shape[1]))


def mean_table(sums: Array, sources: Array, smoothing: Array, is_free: bool) -> tuple[Array, Array]:
    """Return each line's and key's means and count, and which of those are worth keeping.

    sources[a, b] says whether the rows of fold a may inform those of fold b; `is_free`, that the
    folds are not the user's. Means are worth keeping if they foretell the targets of other folds.
    """
    lines = np.vstack([np.ones(len(sources)), sources.T])
    counts, weights, targets = sums[0], *np.split(sums[1:] * sums[0].sum() / sums[1].sum(), [1])
    excess = targets - weights * targets.sum(axis=(1, 2), keepdims=True) / weights.sum()
    means = lines @ excess / (lines @ weights + smoothing[:, None, None])
    means[:, :, -1] = 0
    agreements = means[:, 1:] * excess
    chance = np.sqrt(np.square(agreements).sum() + 1e-300)
    is_useful = agreements.sum() > tuned.MEAN_SIGNIFICANT * chance
    if (
        is_free
    ):  # where its own row hardly counts, a fold's mean would give more away than the whole
        is_sure = (
            counts.sum(axis=0)
            >= np.maximum(tuned.SURE_ROWS, tuned.SURE_SMOOTHINGS * smoothing)[:, None]
        )
        means = np.where(is_sure[:, None], means[:, :1], means)
    lines[1:] += np.eye(len(sources))  # a count tells nothing of its own row's y
    counts = lines @ counts
    logs = np.log1p(counts * counts[0].sum() / np.maximum(counts.sum(axis=1, keepdims=True), 1))
    # A new level is like those of one row, or where there are none, like the rarest.
    logs[:, -1] = 0 if counts[0, -1] else logs[0, counts[0] > 0].min()
    return np.dstack([*means, logs]), np.append(np.full(len(means), is_useful), True)
