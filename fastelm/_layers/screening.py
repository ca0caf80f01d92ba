"""Test every product of two features against the residuals, since random nodes seldom hit one."""

import math
from typing import NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._layers.ground import Ground

_LEAST_EFFECT = 0.01  # of the residuals' variance, for a product of features to get nodes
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

    def pulls(self, residuals: Array) -> Array:
        residuals = residuals - self._shares @ residuals
        residuals = np.clip(residuals / (math.sqrt(self._shares @ residuals**2) + 1e-300), -4, 4)
        return np.asarray(self._shares * len(residuals) * residuals, np.float32)

    def signs(self, pulls: Array) -> Array:
        """A factor of a product shows in the residuals, or makes their size vary."""
        both, signs = np.column_stack([pulls, pulls**2 - np.mean(pulls**2)]), []
        for start in range(0, self._Z.shape[1], _MOST_FEATURES):  # a block stays in cache
            block = self._Z[:, start : start + _MOST_FEATURES]
            scores = _scores(both[:, :1], block), _scores(both, block**2 - 1)
            signs.append(np.vstack(scores).max(axis=0))
        return np.concatenate(signs)

    def _effects(self, residuals: Array, is_free: Array) -> list[Effect]:
        n_rows, pulls, features = len(residuals), self.pulls(residuals), np.flatnonzero(is_free)
        if len(features) > _MOST_FEATURES:
            features = np.argsort(-self.signs(pulls) * is_free, kind="stable")[:_MOST_FEATURES]
        table = np.column_stack([self._Z[:, features], np.ones(n_rows, np.float32)])
        scores = np.triu(_scores(table * pulls[:, None], table))[:-1]
        least = max(math.sqrt(2 * math.log(scores.size)) + 0.5, math.sqrt(_LEAST_EFFECT * n_rows))
        places = np.flatnonzero(scores > least)
        places = places[np.argsort(-scores.flat[places], kind="stable")[:_MOST_FOUND]]
        return [
            Effect(
                sorted({int(features[i]), int(features[j if j < len(features) else i])}),
                scores[i, j] ** 2 / n_rows,
            )
            for i, j in zip(*np.unravel_index(places, scores.shape), strict=True)
        ]

    def strong_effects(self, residuals: Array, is_free: Array) -> list[Effect]:
        """Return the free features, squares and products that residuals follow beyond chance."""
        outputs = np.argsort(-(self._shares @ residuals**2), kind="stable")[:_MOST_OUTPUTS]
        return [found for k in outputs for found in self._effects(residuals[:, k], is_free)]


def likeliest_features(ground: Ground, strengths: Array, count: int) -> Array:
    """Return the features that are strongest, or likeliest to act on what Y has left."""
    sample, blank = ground.dense_sample(), ground.blank
    Z = (sample.X - blank.center[ground.columns]) / blank.scale[ground.columns]
    screen = Screen(Z, sample.all_weights() / sample.all_weights().sum())
    signs = np.max([screen.signs(screen.pulls(y)) for y in sample.Y.T[:_MOST_OUTPUTS]], axis=0)
    ranked = np.column_stack([np.argsort(-signs), np.argsort(-strengths[ground.columns])]).ravel()
    return np.sort(ground.columns[list(dict.fromkeys(ranked.tolist()))[:count]])
