"""Say what held-out rows show in the user's terms: clipped as the model is, and with offsets."""

from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._fit.calibration import outputs_of
from fastelm._fit.intervals import fit_intervals
from fastelm._holdout.metrics import judged, rmse
from fastelm._inputs.offsets import with_offsets
from fastelm._kernels.arrays import Array
from fastelm._network.intervals import NEVER, Intervals
from fastelm._training.problem import Problem, Solution
from fastelm._training.report import Report


def report_and_intervals(
    problem: Problem, solution: Solution, limits: Array | None
) -> tuple[Report, Intervals | None]:
    """The model holds its outputs within any `limits`, before offsets are added."""
    report: Any = solution.report
    if (held := solution.held_out) is None:
        return report, None
    X, offsets, link = held.X, held.offsets, solution.link

    def finished(outputs: Array, rows: Array | slice = slice(None)) -> Array:
        outputs = outputs if limits is None else np.clip(outputs, *limits)
        return with_offsets(outputs, None if offsets is None else offsets[rows], link)

    held = held._replace(Y=with_offsets(held.Y, offsets, link), predicted=finished(held.predicted))
    if offsets is not None and link == "log" and solution.loss:
        gains = np.exp((solution.loss.key[1] - 2) * offsets[:, 0])  # undo those of the weights
        held = held._replace(shares=held.shares * gains, weights=None)
        error = rmse(*judged(held.predicted, held.Y, held.shares))
        report = replace(report, estimated_error=error)
    targets = with_offsets(problem.Y, problem.offsets, link)
    least = targets.min(axis=0)
    # A trend may lead below 0, unless y has been seen to stop there.
    may_cross = (least > 0) & (solution.hidden._extrapolates and link != "log")
    floored_from = np.where(least < 0, NEVER, np.where(may_cross, 0, -NEVER))
    return report, fit_intervals(
        held, lambda rows: finished(outputs_of(problem, solution, X[rows]), rows), floored_from
    )
