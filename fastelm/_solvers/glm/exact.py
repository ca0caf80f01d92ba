"""The optimum of a penalised likelihood, for a ridge and a layer that the user has set."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from fastelm._holdout.holdout import holdout_of
from fastelm._kernels.arrays import Array
from fastelm._network.links import linked
from fastelm._readout.descent import Progress, exactly
from fastelm._readout.fit import LayerNodes, applied
from fastelm._readout.losses import Loss
from fastelm._readout.objective import Objective, best_constant, usual_weight
from fastelm._readout.passes import Design, Passes
from fastelm._runtime.checks import check_parameter
from fastelm._runtime.messages import ConvergenceWarning, warn
from fastelm._training.problem import HeldOut, Problem, Solution
from fastelm._training.report import Report
from fastelm._training.slopes import with_slopes

_MOST_CORNERS = 50


def _held_out(problem: Problem, passes: Passes, ridge: float, start: Array) -> HeldOut:
    """Return what the user's folds get from fits that leave them out."""
    objective = Objective(passes.loss, problem, holdout_of(problem, held_only=True))
    passes = Passes(passes.design._replace(trains=objective.trains), passes.loss, problem.rows)
    starts = np.repeat(start, objective.trains.shape[1], axis=0)
    *_, last = exactly(passes, starts, ridge, problem.intercept)
    rows, shares = objective.holdout.data, objective.holdout.shares
    scores = objective.own_scores(applied(last.readouts, passes.design.values(rows.X)))
    return HeldOut.of(rows, linked(scores.T + rows.known_scores(), passes.loss.link), shares)


def _steps(problem: Problem, passes: Passes, readouts: Array, ridge: float) -> Iterator[Progress]:
    """A robust loss is minimised again, until its corner suits the residuals that it leaves."""
    for _ in range(_MOST_CORNERS):
        for progress in exactly(passes, readouts, ridge, problem.intercept):
            readouts = progress.readouts
            yield progress
        if not passes.loss.is_robust:
            return
        scores = applied(readouts, passes.design.values(problem.X))[0]
        loss = passes.loss.suited(scores, problem.Y.T)
        if math.isclose(loss.key[2], passes.loss.key[2], rel_tol=1e-5):
            return
        passes.use(loss)


def solve_exactly(
    problem: Problem, loss: Loss, ridge: float, report: Callable[..., Report]
) -> Solution:
    constant = best_constant(loss, problem.in_proportion())
    teacher = (
        with_slopes(problem, loss, constant[:, None]) if problem.draws_from_targets else problem
    )
    layer, source = teacher.drawn(problem.usual_size)
    nodes, unit, monitor = LayerNodes(layer), usual_weight(problem), problem.monitor
    nodes.is_delicate = True
    design = Design.of(nodes, problem, problem.intercept, (), None, unit)
    loss = loss.suited(constant[:, None], problem.Y.T)
    passes, start = Passes(design, loss, problem.rows), np.zeros((1, len(constant), nodes.size + 1))
    start[0, :, -1] = constant * problem.intercept
    history, stop_reason = [], "converged"
    monitor.begin(None, "step")
    for progress in _steps(problem, passes, start, ridge / unit):
        history.append(2 * unit * progress.value)
        monitor.advance()
        if monitor.should_stop(len(history), history[-1]):
            stop_reason = "callback"
            break
    if stop_reason == "converged" and progress.gain > 1e-6:
        stop_reason = "not_converged"
        warn("the likelihood fit did not converge; try a larger ridge", ConvergenceWarning)
    held = error = None
    if problem.folding and loss.describes_y:
        held = _held_out(problem, passes, ridge / unit, progress.readouts)
        rows = problem.take(holdout_of(problem, held_only=True).rows)
        error = problem.error_of(held.predicted, rows, held.shares)
    readout = passes.uncentred(progress.readouts)[0]
    return Solution(
        layer,
        check_parameter("output_weights", readout[:, :-1].T),
        check_parameter("intercept", readout[:, -1]),
        report(
            stop_reason=stop_reason,
            objective=history[-1],
            history=np.array(history),
            nodes=source.summary() if source else "given",
            feature_relevance=source and source.relevance(),
            ridge=ridge,
            estimated_error=error,
            method="lbfgs",
        ),
        sharpness=loss.sharpness,
        link=loss.link,
        held_out=held if problem.is_regression else None,
        loss=loss,
    )
