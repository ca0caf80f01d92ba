"""A slope for each level of a category, on a number: shops with their own response to price.

Like a target mean, a slope is an expectation given the level's rows in the other folds.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned
from fastelm._table.means import halves_of


class LevelRows(NamedTuple):
    """Some rows of one category. The last of its `size` keys is for new levels."""

    keys: Array
    size: int
    weights: Array  # with a mean of about 1

    def take(self, rows: slice) -> Self:
        return self._replace(keys=self.keys[rows], weights=self.weights[rows])

    def sums(self, values: Array) -> Array:
        """Return each line's weighted sum by key."""
        places = self.keys + self.size * np.arange(len(values))[:, None]
        sums = np.bincount(places.ravel(), (values * self.weights).ravel(), len(values) * self.size)
        return sums.reshape(-1, self.size)

    def means(self, values: Array) -> Array:
        return np.asarray(
            self.sums(values) / (np.bincount(self.keys, self.weights, self.size) + 1e-9)
        )


class Pair(NamedTuple):
    gain: float  # the share of the residuals' variance that the slopes foretell
    number: int
    target: int
    smoothing: float  # the sum of squares, of the number, that pulls a slope halfway to 0


def telling_pairs(level: LevelRows, Z: Array, residuals: Array) -> Iterator[Pair]:
    """Yield the numbers on which each half of the rows bears out the slopes of the other."""
    Z = Z - level.means(Z).take(level.keys, axis=1)
    halves = halves_of(len(level.keys))
    split = LevelRows(2 * level.keys + halves, 2 * level.size, level.weights)
    squares = split.sums(Z * Z).reshape(len(Z), -1, 2) + 1e-9
    for target, own in enumerate(residuals):
        noise, sums = own.var() + 1e-12, split.sums(Z * own).reshape(squares.shape)
        sums -= squares * sums.sum(axis=(1, 2), keepdims=True) / squares.sum((1, 2), keepdims=True)
        # The product of a level's two slopes is on average the square of its true one.
        trust = 1 / (squares + tuned.TRUSTING_ROWS).prod(axis=2) ** 0.5
        products, worth = sums.prod(axis=2) * trust, squares.prod(axis=2) * trust
        between = np.maximum(products.sum(axis=1) / worth.sum(axis=1), 1e-100)
        chance = np.sqrt(
            (split.sums(np.square(Z * own)).reshape(sums.shape).prod(2) * trust**2).sum(1)
        )
        is_sure = products.sum(axis=1) > tuned.SLOPES_SIGNIFICANT * chance
        whole, smoothing = squares.sum(axis=2), noise / between
        gains = between * (whole**2 / (whole + smoothing[:, None])).sum(axis=1) / (noise * len(own))
        for number in np.flatnonzero(is_sure & (gains > tuned.LEAST_SLOPE_GAIN)).tolist():
            left = max(1 - gains[number], 0.05)
            yield Pair(float(gains[number]), number, target, float(smoothing[number] * left))


def screened(level: LevelRows) -> slice:
    """Return enough of the rows to notice slopes that matter."""
    enough = max(tuned.SLOPE_ROWS, tuned.SLOPE_ROWS_A_LEVEL * level.size)
    return slice(None, None, math.ceil(len(level.keys) / enough))


def slope_table(
    level: LevelRows, z: Array, residuals: Array, smoothing: float, folds: Array, sources: Array
) -> Array:
    """Return each line's and key's constant and slope by z, (n_lines, size, 2)."""
    lines = np.vstack([np.ones(len(sources)), sources.T])
    by_fold = LevelRows(folds * level.size + level.keys, len(sources) * level.size, level.weights)
    terms = np.array([np.ones(len(z)), z, residuals, z * residuals, z * z])
    weights, totals, left, sums, squares = lines @ by_fold.sums(terms).reshape(5, -1, level.size)
    middles = totals / (weights + 1e-9)  # of the rows that the line's target means are of
    slopes = (sums - middles * left) / (np.maximum(squares - middles * totals, 0) + smoothing)
    slopes[:, -1] = 0
    return np.dstack([-slopes * middles, slopes])
