"""Set the loop up from a smooth fit."""

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._grids.bins import Binning
from fastelm._grids.objective import Objective
from fastelm._grids.shards import Start
from fastelm._kernels.arrays import Array
from fastelm._kernels.lanes import LANES
from fastelm._linalg.scaling import center_and_spread
from fastelm._network.mapping import Mapper
from fastelm._runtime import tuned
from fastelm._training.problem import Lanes, Problem, Solution

_SINGLE_WEIGHTS = 1e4  # with larger ones, in the loop's units, float32 nodes would be too coarse


def start_of(problem: Problem, lanes: Lanes, solution: Solution) -> Start:
    """`problem` holds out as many folds as there are lanes for."""
    assert problem.folding is not None
    layer, n_held = solution.hidden, len(problem.folding.held)
    whole = solution.output_weights, solution.intercept
    readouts = [*lanes.readouts[:n_held], *[whole] * (LANES - n_held)]
    weights, intercept = map(np.hstack, zip(*readouts, strict=True))
    tamed = problem.tamed_weights()
    objective = Objective.of(
        lanes.loss,
        lanes.null,
        _residual_sizes(problem, solution),
        1.0 if tamed is None else float(tamed.mean()),
    )
    X = problem.X[spread_rows(problem.n_rows, tuned.EDGE_ROWS)]
    relevance = getattr(solution.report, "feature_relevance", None)
    is_moderate = np.linalg.norm(whole[0] / objective.unit, axis=0).max() < _SINGLE_WEIGHTS
    strengths, signs = np.zeros(X.shape[1]) if relevance is None else relevance, problem.signs
    binning = Binning.of(X, strengths if signs is None else strengths - 2 * signs**2, layer.scale)
    share = tuned.SMOOTH_SHARE if signs is None else tuned.MONOTONE_SHARE
    return Start(
        binning,
        objective,
        Mapper(layer, np.float32 if is_moderate else problem.dtype),
        weights,
        intercept,
        problem.folding.trains(LANES),
        1.0 if layer._extrapolates else share,
        None if signs is None else signs[binning.pairs[:, 0]],
    )


def _residual_sizes(problem: Problem, solution: Solution) -> Array:
    sizes = tuned.NO_NOISE * center_and_spread(problem.Y, problem.weights)[1]
    if solution.held_out:
        sizes = np.maximum(sizes, solution.held_out.errors())
    return np.where((sizes > 0) & np.isfinite(sizes), sizes, 1.0)
