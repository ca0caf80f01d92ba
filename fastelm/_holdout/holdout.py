"""The training rows on which a fit is judged, by what it would give them had it not seen them."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.folding import Folding
from fastelm._data.sample import rows_per_label, spread_rows
from fastelm._holdout.folds import dealt, fold_freely, given_fold, sliced
from fastelm._holdout.near_copies import MOST_AXES, find_copies, in_common_units
from fastelm._kernels.arrays import Array
from fastelm._linalg.scaling import center_and_spread
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

VALIDATION_ROWS, PILOT_VALIDATION_ROWS = 1500, 400
_MOST_COMPARED_ROWS, _MOST_RANKED_VALUES = 4000, 2_000_000


class Holdout(NamedTuple):
    rows: Array  # their places in the rows that they were picked from
    data: Dataset
    shares: Array  # of all the training rows' weight, that each stands for
    together: Array  # the weight that is left out with each: its own, and that of its copies
    is_whole: bool
    is_apart: bool = False  # whether they are the user's own, and so no training rows

    @property
    def has_copies(self) -> bool:
        return bool((self.together > self.data.all_weights()).any())

    def lanes(self) -> Array:
        """Return the place of each row's fold among those that are held out."""
        assert self.data.folding is not None
        return np.searchsorted(self.data.folding.held, self.data.folds())


def _by_class(pool: Dataset, size: int) -> list[tuple[Array, int]]:
    counts = np.bincount(np.asarray(pool.codes))
    least = min(rows_per_label(size, len(counts)), max(1, size // len(counts)))
    quotas = np.maximum(counts * size // pool.n_rows, least)
    members = np.split(np.argsort(np.asarray(pool.codes), kind="stable"), np.cumsum(counts)[:-1])
    return list(zip(members, quotas.tolist(), strict=True))


def _by_influence(pool: Dataset, size: int) -> list[tuple[Array, int]]:
    """Rows that are heavy or far out cause the largest errors, and so must not be missed."""
    width = pool.X.shape[1] if isinstance(pool.X, np.ndarray) else 20
    ranked = spread_rows(pool.n_rows, max(size, min(10 * size, _MOST_RANKED_VALUES // width)))
    some = pool if len(ranked) == pool.n_rows else pool.take(ranked)
    squares, n_outputs = np.square(in_common_units(some)), min(pool.Y.shape[1], MOST_AXES)
    influence = 1 + squares[:, :-n_outputs].mean(axis=1) + squares[:, -n_outputs:].mean(axis=1)
    order = np.argsort(influence * some.all_weights(), kind="stable")
    extreme, usual = np.split(ranked[order[::-1]], [size // 6])
    return [(np.sort(extreme), len(extreme)), (np.sort(usual), size - len(extreme))]


def pick_rows(pool: Dataset, size: int, totals: Array | None = None) -> tuple[Array, Array]:
    """Return about `size` rows, and the share of all the weight that each stands for.

    Where `pool` is itself a sample, `totals` is the weight of each class in all the rows.
    """
    rows, shares = np.arange(pool.n_rows), pool.all_weights()
    if pool.codes is None and (tamed := pool.tamed_weights()) is not None:
        shares = np.minimum(shares, 10 * tamed)  # else one row's noise would choose the ridge
    if pool.n_rows > size:
        gains = np.zeros(pool.n_rows)
        for members, quota in (_by_class if pool.classifies else _by_influence)(pool, size):
            picked = members[spread_rows(len(members), quota)]
            gains[picked] = len(members) / max(len(picked), 1)
        rows = np.flatnonzero(gains)
        shares = (shares * gains)[rows]
    if totals is not None and pool.codes is not None:
        codes = pool.codes[rows]
        shares = shares / np.bincount(codes, shares)[codes] * totals[codes]
    return rows, shares / shares.sum()


def holdout_of(
    pool: Dataset,
    size: int = VALIDATION_ROWS,
    totals: Array | None = None,
    *,
    copies: bool = True,
    held_only: bool = False,
) -> Holdout:
    """Pick the rows, and unless folds are held out or `copies` is False, weigh their copies."""
    if held_only:
        held = np.flatnonzero(pool.is_held())
        found = holdout_of(pool.take(held), size)
        return found._replace(rows=held[found.rows])
    rows, shares = pick_rows(pool, size, totals)
    data = pool if len(rows) == pool.n_rows else pool.take(rows)
    weight = float(pool.all_weights().sum() if totals is None else totals.sum())
    is_whole = bool(data.all_weights().sum() >= (1 - 1e-9) * weight)
    holdout = Holdout(rows, data, shares, data.all_weights(), is_whole)
    return with_copies(holdout, pool, weight) if copies and pool.folding is None else holdout


def given_holdout(judges: Dataset, size: int) -> Holdout:
    folded = altered(judges, groups=np.arange(judges.n_rows), folding=given_fold(1))
    return holdout_of(folded, size)._replace(is_apart=True)


def with_copies(holdout: Holdout, pool: Dataset, weight: float | None = None) -> Holdout:
    """Leave each row out with its near-copies. `pool` may sample rows of this total weight."""
    rows, own = holdout.rows, holdout.data.all_weights()
    compared = np.union1d(rows, spread_rows(pool.n_rows, _MOST_COMPARED_ROWS))
    some = pool if len(compared) == pool.n_rows else pool.take(compared)
    if not (found := find_copies(some)):
        return holdout
    seen = found.weight_near(compared.searchsorted(rows), some.all_weights())
    # The rows that were not compared are taken to hold as many copies.
    ratio = (weight or pool.all_weights().sum()) / some.all_weights().sum()
    return holdout._replace(
        together=np.maximum(seen + max(ratio - 1, 0) * np.mean(seen - own), own)
    )


def folded_freely(
    pool: Dataset, n_rows: int, least_held: int, most_held: int
) -> tuple[Array, Folding]:
    """Return labels for the pool's rows, and folds for all `n_rows`, where the user names none."""
    n_folds = min(max(n_rows // tuned.ROWS_A_FOLD, 5, most_held), 10)
    enough = tuned.ENOUGH_HELD_ROWS / n_rows
    if pool.codes is not None:  # a loss is only as well known as the rarer outcomes are many
        n_events = max(n_rows * (1 - np.bincount(pool.codes).max() / pool.n_rows), 1)
        enough = max(enough, tuned.ENOUGH_HELD_EVENTS / n_events)
        fewer = int(most_held * n_events / tuned.FEWEST_HELD_EVENTS)  # folds, and so larger ones
        n_folds = min(n_folds, max(fewer, most_held + 1))
    n_held = min(n_folds, most_held, max(least_held, math.ceil(enough * n_folds)))
    rule, groups = partial(dealt, n_folds), pool.groups
    if groups is None or n_rows == pool.n_rows:  # one class after another, so each is spread evenly
        keys = np.zeros(pool.n_rows) if pool.codes is None else pool.codes
        groups = np.argsort(np.argsort(keys, kind="stable"))
    some = pool.take(spread_rows(pool.n_rows, _MOST_COMPARED_ROWS))
    if (found := find_copies(some)) and some.n_rows == n_rows:
        groups = found.families()
    elif found:  # rows that were not compared must be placed by their features alone
        _, spread = center_and_spread(some.X, None)
        direction = np.random.default_rng(0).standard_normal(len(spread))
        direction /= np.where(spread > 0, spread, np.inf)
        if found.stopped:  # a row then stays in its slice as time passes
            _, clock, drift = found.stopped
            direction[clock] -= direction @ drift / drift[clock]
        low, high = np.quantile(some.X @ direction, [0.15, 0.85])
        if (width := (high - low) * np.clip(5 * found.closeness, 0.002, 0.15)) > 0:
            rule = partial(sliced, direction / width, n_folds)
    return groups, fold_freely(rule, n_held, pool.X, groups)
