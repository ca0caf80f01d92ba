"""The loop: after a smooth fit, add grids on what it leaves until the held-out loss stops falling.

Each round draws cuts, sums the loss's slope G and curvature H in their cells, and takes a short
Newton step under a ridge on all the nested cells.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._data.kept import Kept
from fastelm._grids.cutter import Cutter
from fastelm._grids.judge import Judge
from fastelm._grids.objective import Objective
from fastelm._grids.shards import Cuts, Grid, Shard, Start, next_sums
from fastelm._kernels.arrays import Array
from fastelm._kernels.lanes import SQUARED, nested_ridge
from fastelm._runtime import tuned
from fastelm._training.problem import Problem


def _solved(sums: Array, objective: Objective, step: float) -> Array:
    values = np.empty_like(sums[:, :, 0])
    nested_ridge(sums, np.float32(tuned.RIDGE * objective.curvature), values)
    if objective.loss.code != SQUARED:
        np.clip(values, -tuned.LARGEST_LOG_STEP, tuned.LARGEST_LOG_STEP, out=values)
    rounding = tuned.ROUNDING / math.sqrt(objective.curvature)
    values *= step / rounding
    np.rint(values, out=values)
    values *= rounding
    return values


class Grown(NamedTuple):
    cuts: list[Cuts]
    values: list[Array]  # of the lane with all rows
    losses: list[float]  # on the held-out rows, before the first grid and after each
    last: Grid | None = None  # which the kept rows still lack


def _depth(problem: Problem) -> int:
    """Outputs share a grid, whose cost and size go with its cells times those."""
    most = tuned.MOST_DEPTH - round(math.log2(problem.Y.shape[1]))
    return max(min(most, problem.n_samples.bit_length()), 4)


def grow(
    problem: Problem,
    start: Start,
    kept: Kept[Shard],
    judge: Judge,
    should_stop: Callable[[int, float], bool],
) -> Grown:
    """should_stop(rounds, held-out loss) is asked after each round."""
    objective, effort = start.objective, problem.effort
    free = problem.rng.permutation(np.flatnonzero(~problem.is_held()))[: tuned.GUIDE_ROWS]
    guide = start.shard(problem.take(free))
    cutter = Cutter(guide, start.binning, objective, _depth(problem), problem.rng)
    most_rounds, patience = math.ceil(tuned.MOST_ROUNDS * effort), tuned.PATIENCE * effort**0.5
    steps = np.interp(range(most_rounds), [0, most_rounds / 2], [tuned.FIRST_STEP, tuned.LAST_STEP])
    grown, grid, best = Grown([], [], [judge.loss(judge.scores())]), None, 0
    problem.monitor.begin(most_rounds, "grid")
    for rounds, step in enumerate(np.minimum(steps / effort**0.5, 1).tolist(), 1):
        cuts = cutter.cuts()
        sums = kept.sum(partial(next_sums, objective.loss.code, grid, cuts))
        guide.add(grid := Grid(cuts, _solved(sums, objective, step)))
        judge.shard.add(grid)
        grown.cuts.append(cuts)
        grown.values.append(grid.values[:, :, -1].copy())
        grown.losses.append(loss := judge.loss(judge.scores()))
        best = rounds if loss < grown.losses[best] else best
        problem.monitor.advance()
        if should_stop(rounds, loss) or rounds >= best + patience:
            break
    return grown._replace(last=grid)
