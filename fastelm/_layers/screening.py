"""Test every product of two features against the residuals, since random nodes seldom hit one."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned

_MOST_FEATURES, _MOST_OUTPUTS, _MOST_FOUND = 250, 3, 8


class Effect(NamedTuple):
    features: list[int]  # one or two
    share: float  # of the residuals' variance that it explains


def _scores(left: Array, right: Array) -> Array:
    """Return, in standard errors, the sum of each product of a left and a right column."""
    return np.asarray(np.abs(left.T @ right) / np.sqrt(np.square(left).T @ right**2 + 1e-30))


class Screen:
    """The features are prepared once, for the residuals of any number of fits."""

    def __init__(self, Z: Array, shares: Array) -> None:
        self._shares, Z, own = shares, Z.astype(np.float32), shares.astype(np.float32)
        Z -= own @ Z
        Z /= np.sqrt(own @ Z**2) + np.float32(1e-30)
        self._Z = np.clip(Z, -4, 4, out=Z)

    def _likeliest(self, pulls: Array, is_free: Array) -> Array:
        """A factor of a product shows in the residuals, or makes their size vary."""
        if np.count_nonzero(is_free) <= _MOST_FEATURES:
            return np.flatnonzero(is_free)
        both, signs = np.column_stack([pulls, pulls**2 - np.mean(pulls**2)]), []
        for start in range(0, len(is_free), _MOST_FEATURES):  # a block stays in cache
            block = self._Z[:, start : start + _MOST_FEATURES]
            scores = _scores(both[:, :1], block), _scores(both, block**2 - 1)
            signs.append(np.vstack(scores).max(axis=0))
        return np.argsort(-np.concatenate(signs) * is_free, kind="stable")[:_MOST_FEATURES]

    def _effects(self, residuals: Array, is_free: Array) -> list[Effect]:
        shares, n_rows = self._shares, len(residuals)
        residuals = residuals - shares @ residuals
        residuals = np.clip(residuals / (math.sqrt(shares @ residuals**2) + 1e-300), -4, 4)
        pulls = (shares * n_rows * residuals).astype(np.float32)
        features = self._likeliest(pulls, is_free)
        table = np.column_stack([self._Z[:, features], np.ones(n_rows, np.float32)])
        scores = np.triu(_scores(table * pulls[:, None], table))[:-1]
        least = max(
            math.sqrt(2 * math.log(scores.size)) + 0.5, math.sqrt(tuned.LEAST_EFFECT * n_rows)
        )
        places = np.argsort(-scores, axis=None, kind="stable")[:_MOST_FOUND]
        return [
            Effect(
                sorted({int(features[i]), int(features[j if j < len(features) else i])}),
                scores[i, j] ** 2 / n_rows,
            )
            for i, j in zip(*np.unravel_index(places, scores.shape), strict=True)
            if scores[i, j] > least
        ]

    def strong_effects(self, residuals: Array, is_free: Array) -> list[Effect]:
        """Return the free features, squares and products that residuals follow beyond chance."""
        outputs = np.argsort(-(self._shares @ residuals**2), kind="stable")[:_MOST_OUTPUTS]
        return [found for k in outputs for found in self._effects(residuals[:, k], is_free)]
