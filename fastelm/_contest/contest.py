"""The whole choice of an automatic fit."""

from collections.abc import Callable

from fastelm._contest.arena import Arena
from fastelm._contest.bent import Bent, on_own_layer
from fastelm._contest.blending import blended, calibrated, is_as_good
from fastelm._contest.clean import clean_challengers, may_need_many_bumps
from fastelm._contest.curves import curves
from fastelm._contest.grids import grown_grids
from fastelm._contest.solution import solution_of
from fastelm._contest.straight import Core
from fastelm._kernels.ahead import compile_ahead
from fastelm._readout.losses import Loss
from fastelm._training.problem import Problem, Solution
from fastelm._training.report import Report

_CURVES_SHARE = 0.8


def contest(
    problem: Problem, loss: Loss, report: Callable[..., Report], ridge: float | None = None
) -> Solution:
    """Fit the core, try the challengers that might pay, blend them, and calibrate.

    Every member is judged on the same held-out rows, and joins only as far as it lowers their
    loss. `smooth` is the blend without the grids. `report` gets the fields of a `RidgeReport`.
    """
    if problem.gets_grids and problem.signs is None and not problem.all_rows and loss.code >= 0:
        compile_ahead(problem.n_threads)  # only such a fit is sure to use what the helpers compile
    arena = Arena.of(problem, loss, ridge)
    if not problem.is_open:  # a layer that the user sized or gave is that layer
        fit = calibrated(arena, on_own_layer(arena))
        return solution_of(arena, fit, fit, report)

    # The core: straight nodes, and grids on what they leave. Pilots of bent nodes run meanwhile.
    core = Core(arena)
    arena.should_stop(arena.objective.error(core.fit.scores))
    bent = Bent(arena, core)
    smooth, start = core.fit, core.start()
    if problem.blocks is not None:  # grids on one column at a time would be slow to find its curve
        smooth = blended(arena, smooth, curves(arena, core))
        start = core.floor.towards(smooth, _CURVES_SHARE) if not core.trend else smooth
    best = blended(arena, smooth, grown_grids(arena, core, start, bent.pilots))

    if bent.might_beat(best) or may_need_many_bumps(arena, best):
        challenger = calibrated(arena, bent.fitted())
        smooth, best = blended(arena, smooth, challenger), blended(arena, best, challenger)
    for challenger in clean_challengers(arena, smooth, best, bent.is_short_of_nodes):
        smooth, best = blended(arena, smooth, challenger), blended(arena, best, challenger)
    if linear := core.linear(best):
        if not problem.is_regression:
            smooth, best = blended(arena, linear, smooth), blended(arena, linear, best)
        elif is_as_good(arena, linear, best):  # it alone extrapolates, so it wins a tie or nothing
            smooth = best = linear
    if problem.is_regression and is_as_good(arena, core.floor, best):
        best = core.floor
    return solution_of(arena, calibrated(arena, best), smooth, report)
