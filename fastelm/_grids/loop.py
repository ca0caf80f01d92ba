"""The loop: after a smooth fit, add grids on what it leaves until the held-out loss stops falling.

A grid takes a short Newton step under a ridge on all its nested cells, from their sums of the
loss's slope and curvature. While a round of grids is fitted, other threads choose the next cuts.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._grids.cutter import Cutter
from fastelm._grids.monotone import hold_monotone
from fastelm._grids.rows import BinnedRows
from fastelm._grids.shards import NO_CUTS, Grid, Start, next_sums
from fastelm._kernels.arrays import Array, frozen
from fastelm._kernels.lanes import LANES, SQUARED, nested_ridge, shorten
from fastelm._runtime import tuned
from fastelm._runtime.balance import on_demand
from fastelm._runtime.threads import useful_threads
from fastelm._training.problem import Problem

_CUT_OPERATIONS = 200  # what a row costs for each cut, counted in BLAS operations


def _solved(sums: Array, cuts: Array, start: Start, step: float) -> Array:
    objective = start.objective
    values, curvature = np.empty((*sums.shape[:2], LANES), np.float32), objective.curvature
    nested_ridge(sums, np.float32(tuned.RIDGE * curvature), values)
    if start.signs is not None:
        hold_monotone(cuts, start.signs, sums, values)
    largest = math.inf if objective.loss.code == SQUARED else tuned.LARGEST_LOG_STEP
    shorten(values, largest, step, tuned.ROUNDING / math.sqrt(curvature))
    return frozen(values)


class Grown(NamedTuple):
    cuts: list[Array]
    values: list[Array]  # of the lane with all rows
    losses: list[float]  # on the held-out rows, before the first round and after each
    pending: Grid  # which the kept rows still lack


def _depth(problem: Problem) -> int:
    """Outputs share a grid, whose cost and size go with its cells times those."""
    most = tuned.MOST_DEPTH - round(math.log2(problem.Y.shape[1]))
    return max(min(most, problem.n_samples.bit_length()), 4)


def _fit_round(
    rows: BinnedRows, start: Start, grown: Grown, cuts: list[Array], steps: list[float]
) -> Grown:
    grids = [grown.pending]
    for own, step in zip(cuts, steps, strict=True):
        sums = rows.kept.sum(partial(next_sums, start.objective.loss.key, grids[-1], own))
        grids.append(Grid(own, _solved(sums, own, start, step)))
        grown.cuts.append(own)
        grown.values.append(grids[-1].values[:, :, -1].copy())
    pending = rows.caught_up(grids[1:])
    grown.losses.append(rows.judge.loss(rows.judge.scores()))
    return grown._replace(pending=pending)


def grow(
    problem: Problem, start: Start, rows: BinnedRows, should_stop: Callable[[int, float], bool]
) -> Grown:
    """should_stop(rounds, held-out loss) is asked after each round."""
    objective, effort, size, depth = (
        start.objective,
        problem.effort,
        tuned.GRIDS_A_ROUND,
        _depth(problem),
    )
    cutter = Cutter(rows.guide, start.binning, objective, depth, problem.n_samples, problem.rng)
    most_rounds = math.ceil(tuned.MOST_GRIDS * effort / size)
    places = np.arange(most_rounds * size).reshape(-1, size)
    plenty = max(problem.n_samples / tuned.PATIENT_ROWS, 1)
    ends = tuned.FIRST_STEP, max(tuned.LAST_STEP / plenty**0.3, tuned.FIRST_STEP)
    steps = np.interp(places, [0, places.size / 2], ends)
    n_threads = useful_threads(problem.n_threads, _CUT_OPERATIONS * size * depth * cutter.n_rows)
    # The more rows, the smaller the gains that are real and that the judged ones cannot show.
    patience = tuned.PATIENCE * (effort * plenty) ** 0.5
    nothing = Grid(NO_CUTS, np.empty((0, problem.Y.shape[1], LANES), np.float32))
    grown, best = Grown([], [], [rows.judge.loss(rows.judge.scores())], nothing), 0
    problem.monitor.begin(places.size, "grid")
    cuts = on_demand(operator.call, cutter.tasks(size), n_threads)
    for rounds, own in enumerate(np.minimum(steps / effort**0.5, 1).tolist(), 1):
        cutter.count_wins(cuts)
        fit = partial(_fit_round, rows, start, grown, cuts, own)
        tasks: list[Callable[[], Any]] = [fit, *cutter.tasks(size)]
        grown, *cuts = on_demand(operator.call, tasks, n_threads)
        best = rounds if grown.losses[-1] < grown.losses[best] else best
        problem.monitor.advance(size)
        if should_stop(rounds, grown.losses[-1]) or size * (rounds - best) >= patience:
            break
    return grown
