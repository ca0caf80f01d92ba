"""Notice rows that depend on each other, though they were fitted as if independent.

A single row that is left out is then still known by its neighbours, which new rows do not have.
"""

from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.dependence import Suspect, fixed_setting, running_time
from fastelm._holdout.folds import fold_groups
from fastelm._holdout.near_copies import find_copies
from fastelm._kernels.arrays import Array
from fastelm._model.model import Model
from fastelm._runtime.messages import column_names, muted, warn
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem
from fastelm._training.protocol import Solver
from fastelm._training.report import Report

_FEWEST_ROWS, _MOST_ROWS, _COMPARED_ROWS = 200, 4000, 2000
_LEAST_EFFECT = 0.3  # of the error, or in logs: a model that uses a column less cannot lean on it
_WORSE = 1.4  # the ratio of RMSEs, or of log losses, that is clear
_NOISE_FREE = 1e-4  # of a constant's loss


def _suspects(model: Model, problem: Problem) -> list[Suspect]:
    encoder, X = problem.encoder, problem.X
    is_amount = encoder._are_amounts() if encoder else np.ones(X.shape[1], bool)
    is_number = encoder._are_amounts(dates=True) if encoder else is_amount
    found = (
        running_time(X, problem.Y, is_number, is_number & ~is_amount),
        fixed_setting(X, is_amount),
    )

    def matters(suspect: Suspect) -> bool:
        if model._effects is None:
            return False
        effects = model._effects[model.hidden._owners[suspect.features]]
        is_plain = problem.is_regression and model.link == "identity"
        unit = (
            getattr(model.report, "estimated_error", 1)
            if is_plain
            else 1 - (model.link == "log") / 2
        )
        return bool(effects.sum(axis=0).max() > _LEAST_EFFECT * unit)

    return [s for s in found if s and matters(s) and not _are_copies(problem, s.groups)]


def _are_copies(problem: Problem, groups: Array | None) -> bool:
    """Those have been held out together already."""
    rows = spread_rows(problem.n_rows, _COMPARED_ROWS)
    if groups is None or not (copies := find_copies(problem.take(rows))):
        return False
    return len(np.unique(copies.families())) <= len(np.unique(groups[rows]))


def _block_ratios(
    report: Any, problem: Problem, solver: Solver, suspect: Suspect
) -> tuple[float, float]:
    """Return how many times as large the loss is on held-out blocks, and the reported error."""
    groups, is_time = suspect.groups, suspect.groups is None
    groups = np.arange(problem.n_rows) if groups is None else groups
    rows = np.sort(np.argsort(groups, kind="stable")[-_MOST_ROWS:])
    some = altered(problem.take(rows), all_rows=None, groups=None)
    if len(rows) < problem.n_samples:  # fewer rows err more anyway
        report = solver._fit(some).report
    folding = fold_groups(groups[rows], is_time)
    blocks: Any = solver._fit(altered(some, groups=groups[rows], folding=folding)).report
    ratio = blocks.estimated_error / (report.estimated_error + 1e-300)
    return ratio if problem.is_regression else blocks.objective / (report.objective + 1e-300), ratio


def with_block_error(model: Model, problem: Problem, solver: Solver) -> Report | None:
    """If held-out blocks err clearly more than single rows, warn, and return a report with both."""
    report: Any = model.report
    error, solver = getattr(report, "estimated_error", None) or 0.0, solver._for(problem)
    is_judged = error and problem.tunes_ridge and solver._validates_on_folds
    is_plain = isinstance(problem.X, np.ndarray) and problem.n_rows >= _FEWEST_ROWS
    if problem.folding or problem.judges or not (is_judged and is_plain):
        return None
    if problem.is_regression and error < _NOISE_FREE**0.5 * np.ptp(problem.Y) / 4:
        return None
    # On blocks, a classifier would at worst fall back on the base rates.
    if (
        problem.classifies
        and report.metrics is not None
        and _WORSE * report.metrics[0, 0] > report.metrics[1, 0]
    ):
        return None
    for suspect in _suspects(model, problem):
        with muted():
            ratio, gain = _block_ratios(report, problem, solver, suspect)
        if ratio > _WORSE:
            columns = np.unique(model.hidden._owners[suspect.features])[:3]
            named, block_error = column_names(columns, model.feature_names), error * gain
            warn(
                f"the rows look like a time series: {named} runs with them. The error on later "
                f"rows is about {block_error:.3g}, not {error:.3g}; pass ordered=True, or "
                "shuffle the rows if new ones will lie between them"
                if suspect.groups is None
                else f"the rows come in groups that share {named}. The error on new groups is "
                f"about {block_error:.3g}, not {error:.3g}; pass groups=, with a label for each "
                "row, if the model is meant for those"
            )
            return altered(report, block_error=block_error)  # type: ignore[no-any-return]
    return None
