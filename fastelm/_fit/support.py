"""Sum up where the training rows lie, so that intervals can widen away from them."""

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.clock import clocks_of
from fastelm._kernels.arrays import Array
from fastelm._network.spread import Support, distances_to, gaps_to
from fastelm._training.problem import Problem

_ROWS, _MOST_ANCHORS, _MOST_FEATURES = 1000, 128, 8
_ROWS_AN_ANCHOR, _FEWEST_ROWS = 5, 3  # on average, and at least, so that none gives a row away
_WITHIN, _SLACK = 0.99, 1.2  # new rows lie further from the anchors than those that made them
_MINOR = 0.1  # of the largest effect
_NEW_IS_USUAL = 0.05  # of a column's rows; the held-out errors then allow for it already


def support_of(problem: Problem, effects: Array, units: Array, trust: float) -> Support | None:
    """`effects` are by feature, as shares of `units`. The fit is doubted by 1 - `trust` of them."""
    is_asked = np.ones(len(effects), bool) if problem.signs is None else problem.signs == 0
    is_asked[clocks_of(problem)] = False  # held-out forecasts lay beyond the edge too
    if problem.encoder:
        is_asked &= problem.encoder._are_amounts(dates=True)
    ranked = np.argsort(-(effects := effects * is_asked))[:_MOST_FEATURES]
    columns = np.sort(ranked[effects[ranked] > _MINOR * effects.max()])
    n_anchors = min(problem.n_rows // _ROWS_AN_ANCHOR, _MOST_ANCHORS)
    if not (len(columns) and n_anchors):
        return None
    points = problem.X[spread_rows(problem.n_rows, _ROWS)][:, columns]
    center, sizes = points[0], np.ptp(points, axis=0) + 1e-300
    points = (points - center) / sizes
    gains = (1 - trust) * effects[columns] / (points.std(axis=0) + 1e-100)
    center, points = center + sizes * points.mean(axis=0), (points - points.mean(axis=0)) * gains
    nearest = gaps_to(points, points[spread_rows(len(points), n_anchors)]).argmin(axis=1)
    counts = np.bincount(nearest)
    sums = np.transpose([np.bincount(nearest, own) for own in points.T])
    anchors = sums[counts >= _FEWEST_ROWS] / counts[counts >= _FEWEST_ROWS, None]
    reach = _SLACK * np.sort(distances_to(points, anchors))[int(_WITHIN * (len(points) - 1))]
    with np.errstate(over="ignore"):  # of a column that hardly varies
        return Support(columns, center, np.nan_to_num(gains / sizes), anchors, float(reach), units)


def surprises_of(problem: Problem, effects: Array) -> Array | None:
    """A new level or blank leaves its column's effect unknown. `effects` are by column."""
    if not (encoder := problem.encoder):
        return None
    is_unusual = [
        r.novelty < _NEW_IS_USUAL and not r.n_more if r.kind == "category" else not r.blank_share
        for r in encoder._readers
    ]
    return np.asarray(effects * np.array(is_unusual)[:, None])
