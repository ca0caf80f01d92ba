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


def _scores(left: Array, right: Array, pulls: Array) -> Array:
    """Return, in standard errors, how far each product of two columns goes with `pulls`."""
    weighted = left * pulls[:, None]
    return np.asarray(
        np.abs(weighted.T @ right) / np.sqrt(np.square(weighted).T @ right**2 + 1e-30)
    )


def _effects(Z: Array, residuals: Array, shares: Array) -> list[Effect]:
    residuals = residuals - shares @ residuals
    residuals = np.clip(residuals / (math.sqrt(shares @ residuals**2) + 1e-300), -4, 4)
    pulls, features = (shares * len(Z) * residuals).astype(np.float32), np.arange(Z.shape[1])
    if len(features) > _MOST_FEATURES:  # a factor of a product makes the residuals' size vary
        ones, sizes = np.ones((len(Z), 1), np.float32), pulls**2 - np.mean(pulls**2)
        signs = np.maximum.reduce(
            [_scores(ones, Z, pulls), *(_scores(ones, Z**2 - 1, p) for p in (pulls, sizes))]
        )
        features = np.argsort(-signs[0], kind="stable")[:_MOST_FEATURES]
    table = np.column_stack([Z[:, features], np.ones(len(Z), np.float32)])
    scores = np.triu(_scores(table, table, pulls))[:-1]
    least = max(math.sqrt(2 * math.log(scores.size)) + 0.5, math.sqrt(tuned.LEAST_EFFECT * len(Z)))
    places = np.argsort(-scores, axis=None, kind="stable")[:_MOST_FOUND]
    return [
        Effect(
            sorted({features[i], features[j if j < len(features) else i]}),
            scores[i, j] ** 2 / len(Z),
        )
        for i, j in zip(*np.unravel_index(places, scores.shape), strict=True)
        if scores[i, j] > least
    ]


def strong_effects(Z: Array, residuals: Array, shares: Array) -> list[Effect]:
    """Return the features, squares and products that the residuals follow beyond chance."""
    Z = Z - shares @ Z
    Z = np.clip(Z / (np.sqrt(shares @ Z**2) + 1e-30), -4, 4).astype(np.float32)
    outputs = np.argsort(-(shares @ residuals**2), kind="stable")[:_MOST_OUTPUTS]
    return [effect for output in outputs for effect in _effects(Z, residuals[:, output], shares)]
