"""A smooth curve for each feature, which is most of a model whose interactions are limited."""

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.straight import Core
from fastelm._network.layer import with_nodes
from fastelm._readout.fit import Fit, LayerNodes
from fastelm._readout.pipeline import Readout

_MOST_NODES, _MOST_STEPS, _ROWS_A_STEP = 500, 24, 30  # in all; for one feature
_STEEPNESS = 3.0  # over the gap between two knots, so that neighbouring steps overlap


def curves(arena: Arena, core: Core) -> Fit | None:
    """Soft steps between a feature's quantiles, under a ridge, make a penalised spline."""
    blank, base, problem = arena.ground.blank, core.trend or core.fit, arena.problem
    rows = arena.core_rows.X
    Z = np.sort((rows - blank.center) / blank.scale, axis=0)
    is_curved = np.count_nonzero(np.diff(Z, axis=0), axis=0) > 1
    is_curved[arena.clocks] = False
    if not len(features := np.flatnonzero(is_curved)) or problem.monitor.has_stopped:
        return None
    count = max(
        min(_MOST_NODES // len(features), _MOST_STEPS, problem.n_samples // _ROWS_A_STEP), 3
    )
    places = np.rint(np.sin(np.linspace(0, np.pi / 2, count + 1)) ** 2 * (len(Z) - 1))
    knots = Z[places.astype(np.intp)][:, features].T
    owners, steps = np.nonzero(np.diff(knots) > 1e-6)
    lows, highs = knots[owners, steps], knots[owners, steps + 1]
    weights = np.zeros((blank.n_features, len(owners)))
    weights[features[owners], np.arange(len(owners))] = slopes = _STEEPNESS / (highs - lows)
    nodes = LayerNodes(
        with_nodes(blank, weights, -slopes * (lows + highs) / 2), f"{len(owners)} ramps"
    )
    readout = Readout(nodes, arena.objective, base)
    fit = readout.fitted()
    if arena.all_rows:
        fit = readout.on_all_rows(fit.parts[-1], arena.all_rows, 2)
    if problem.signs is not None:
        from fastelm._contest.monotone import made_monotone  # its imports are slow

        fit = made_monotone(arena, base, fit)
    return fit
