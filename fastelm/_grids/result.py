"""Run the loop after a smooth fit, and blend the two into one solution."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastelm._data.kept import Kept
from fastelm._grids.bins import Binning
from fastelm._grids.judge import Judge
from fastelm._grids.loop import Grown, grow
from fastelm._grids.rows import BinnedRows
from fastelm._grids.shards import Shard, Start, level_sums
from fastelm._grids.start import start_of
from fastelm._kernels.arrays import Array, frozen
from fastelm._network.grids import Grids
from fastelm._network.links import linked
from fastelm._runtime import tuned
from fastelm._runtime.blas_threads import serial_blas
from fastelm._training.problem import HeldOut, Lanes, Solution
from fastelm._training.ridge_report import RidgeReport


def with_grids(solution: Solution, lanes: Lanes) -> Solution:
    """Return the solution with grids, as far as held-out rows bear them out."""
    problem, report = lanes.problem.for_lanes(), solution.report
    if (is_held := problem.is_held()).all() or not is_held.any():
        return solution
    with serial_blas:
        start = start_of(problem, lanes, solution)
        judge = Judge(start, problem.held_rows(tuned.JUDGED_ROWS))
        constant = judge.loss(start.null_scores(judge.rows.data))
        if not (len(start.binning.counts) and constant > 0 and np.isfinite(judge.smooth).all()):
            return solution

        def should_stop(rounds: int, loss: float) -> bool:
            return problem.monitor.should_stop(len(report.history) + rounds, loss / constant)

        rows = BinnedRows.of(problem, start, judge)
        with rows.kept as kept:
            grown = grow(problem, start, rows, should_stop)
            weights = judge.best_weights(lanes.least_gains)
            level = _level(kept, start, grown, weights) if solution.link == "log" else 0.0
        scores = judge.smooth + weights * (judge.scores() - judge.smooth)
        losses, smooth_loss = np.array(grown.losses) / constant, judge.loss(judge.smooth)
        more: dict[str, Any] = {
            "history": np.append(report.history, losses[1:]),
            "stop_reason": "callback" if problem.monitor.has_stopped else report.stop_reason,
            "held_out_losses": losses,
            "smooth_gain": 1 - smooth_loss / constant,
            "grid_gain": (smooth_loss - judge.loss(scores)) / constant,
        }
    intercept = solution.intercept
    if weights.any():
        objective, shares = start.objective, 1 - weights * (1 - start.smooth_share)
        outputs, smooth = (
            linked(objective.origin + objective.unit * own, solution.link)
            for own in (scores, judge.smooth)
        )
        data, held_out = judge.rows.data, None
        error, before = (problem.error_of(o, data, judge.rows.shares) for o in (outputs, smooth))
        if problem.is_regression:  # the smooth fit's estimate may be of all rows, and so steadier
            assert isinstance(report, RidgeReport)
            error *= (report.estimated_error or 0) / before
            held_out = HeldOut.of(data, outputs, judge.rows.shares)
        more["estimated_error"] = error
        intercept = lanes.null + shares * (intercept - lanes.null)
        readout = shares * solution.output_weights, np.diag(weights * objective.unit)
        solution = solution._replace(
            output_weights=frozen(np.vstack(readout)),
            held_out=held_out,
            grids=_packed(grown, start.binning, shares),
        )
    return solution._replace(
        intercept=frozen(intercept + level * problem.intercept), report=replace(report, **more)
    )


def _level(kept: Kept[Shard], start: Start, grown: Grown, weights: Array) -> Array:
    """Return the shift of the logs that makes the totals of all the rows come out right."""
    actual, expected = kept.sum(
        partial(level_sums, start.objective.loss.key, grown.pending, weights)
    )
    return np.asarray(np.log(actual / expected))


def _packed(grown: Grown, binning: Binning, smooth_shares: Array) -> Grids:
    columns, bins = np.moveaxis(np.array(grown.cuts), 2, 0)
    used, places = np.unique(columns, return_inverse=True)
    values = np.vstack(grown.values)
    differs = values[1:] != values[:-1]
    starts = np.flatnonzero(
        np.append(True, differs.any(axis=1) if differs.size > len(values) else differs)
    )
    return Grids(
        binning.pairs[used],
        binning.factors[used],
        places.reshape(columns.shape),
        binning.edges[columns, bins],
        starts,
        values.take(starts, axis=0),
        smooth_shares,
    )
