"""Rare flags that plainly matter. Their rows are too few for a cut or a bent node to find."""

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._kernels.arrays import Array

_RARE = 0.01  # of the rows
_FAR = 3.0  # in spreads
_PLAIN = 5.0  # standard errors; a table may have hundreds of flags


def telling_flags(arena: Arena) -> Array:
    """Return the features that are nearly always the same, and whose other rows stand out in y."""
    rows, objective, center = arena.objective.rows, arena.objective, arena.ground.blank.center
    features = np.flatnonzero(arena.ground.varying & (arena.reach > _RARE**-0.5))
    if not (len(features) and isinstance(rows.X, np.ndarray)):
        return features[:0]
    if (signs := arena.problem.signs) is not None:
        features = features[signs[features] == 0]
    is_set = rows.X.take(features, axis=1) != center[features]
    rare = np.flatnonzero(((counts := is_set.sum(axis=0)) > 1) & (counts < _RARE * rows.n_rows))
    if not len(rare):
        return rare
    scores = objective.null.scores[:, :1] + np.transpose(rows.known_scores())
    slopes = objective.loss.terms(np.broadcast_to(scores, rows.Y.T.shape), rows.Y.T)[1]
    slopes = (slopes - slopes.mean(axis=1)[:, None]) / (slopes.std(axis=1)[:, None] + 1e-300)
    if not objective.loss.has_classes:  # in a long tail, two wild rows may share a flag by chance
        slopes = np.clip(slopes, -_FAR, _FAR)

    def stands_out(own: Array) -> bool:
        """One row alone may be a coincidence, so the most telling one is left out."""
        totals = np.abs(own.sum(axis=1)) - np.abs(own).max(axis=1)
        spreads = np.maximum(own.std(axis=1), 1)  # rows that disagree show no common effect
        return bool((totals / spreads).max() > _PLAIN * own.shape[1] ** 0.5)

    return features[[place for place in rare if stands_out(slopes[:, is_set[:, place]])]]
