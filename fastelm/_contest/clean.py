"""Challengers for targets without noise: many gentle or radial nodes, fitted exactly."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._contest.solution import smooth_network
from fastelm._holdout.holdout import with_copies
from fastelm._kernels.arrays import Array
from fastelm._layers.gentle import gentle_sources
from fastelm._layers.radial import may_suit_bumps, radial_source
from fastelm._layers.source import Modified, NodeSource
from fastelm._network.layer import Layer
from fastelm._readout.fit import Fit, LayerNodes, Part, RidgeWalk, lane_scores
from fastelm._readout.ridge.routes import fit_ridge
from fastelm._runtime import tuned
from fastelm._runtime.records import altered

_ENOUGH = 1e-9  # an error that needs no bettering


def _exact_fit(arena: Arena, source: NodeSource) -> Fit:
    """Each lane would take a factorisation, so without the user's folds, rows are left out."""
    problem = arena.problem if arena.unfolded.folding else arena.unfolded
    holdout = arena.objective.holdout
    source = Modified(source, arena.options.scale, False)
    H = problem.hidden_matrix(layer := source.draw(source.best_size))
    sample = problem.held_rows(copies=True)
    fit = fit_ridge(H, None, True, sample, with_fold_fits=True, is_clean=source.is_gentle)
    if not (problem.folding or holdout.is_apart):
        holdout = with_copies(holdout._replace(data=altered(holdout.data, folding=None)), problem)
    readout = np.column_stack([fit.output_weights.T, fit.intercept])
    readouts = np.repeat(readout[None], arena.objective.trains.shape[1], axis=0)
    path = (fit.path.ridges / arena.ridge_unit, fit.path.criterion) if fit.path else ()
    walk = RidgeWalk(np.atleast_1d(fit.ridge) / arena.ridge_unit, *path)
    part = Part(LayerNodes(layer, source.summary()), readouts, walk)
    if holdout.is_apart:
        return Fit((part,), lane_scores((part,), holdout.data, np.float64)[-1])
    return Fit((part,), fit.left_out(H.mapper, holdout).T)


def _may_be_clean(arena: Arena) -> bool:
    problem, objective = arena.unfolded, arena.objective
    is_plain = objective.loss.is_quadratic and objective.ridge is None
    return (
        is_plain
        and problem.may_be_clean
        and not (problem.is_constrained or problem.monitor.has_stopped)
    )


def _errors_of(arena: Arena, fit: Fit) -> Array:
    return np.asarray(np.sqrt(2 * arena.objective.mean_losses(fit.scores)))


def may_need_many_bumps(arena: Arena, best: Fit) -> bool:
    """Those cost ten times as much as bent nodes, which therefore get their try first."""
    is_dear = arena.unfolded.n_rows > tuned.MANY_ROWS and _may_be_clean(arena)
    return is_dear and may_suit_bumps(arena.unfolded, _errors_of(arena, best))


def clean_challengers(
    arena: Arena, smooth: Fit, best: Fit, is_short_of_nodes: Callable[[], bool]
) -> Iterator[Fit]:
    """They are tried where smooth nodes have done about as well as any member."""
    if not _may_be_clean(arena):
        return
    problem, errors_of = arena.unfolded, partial(_errors_of, arena)

    def guide_of(fit: Fit) -> tuple[Layer, Array]:
        return smooth_network(arena, fit)[:2]

    if (errors := errors_of(smooth)).max() < _ENOUGH:
        return
    is_small = problem.n_samples <= tuned.MANY_ROWS  # a trial then costs little
    is_near = (is_small or (errors < 1.2 * errors_of(best)).any()) and guide_of(smooth)[
        0
    ].weights.any()
    beats_luck = arena.objective.beats_luck  # with a ridge near 0, they are wild off the rows
    sources = gentle_sources(
        problem, problem.n_samples, guide_of(smooth), errors, is_short_of_nodes, problem.rng
    )
    for source in sources if is_near else ():
        fit = _exact_fit(arena, source)
        own, others = np.square(errors_of(fit)), np.square(errors)
        if ((own < tuned.CLEAR_GAIN * others) & beats_luck(own, others)).any():
            yield fit
            smooth, errors = fit, errors_of(fit)
        elif (others > tuned.CLEAR_GAIN * own).all():  # unlike nodes err alike, so it is noise
            break
        if errors.max() < _ENOUGH:
            return
    options, least = arena.options, np.minimum(errors, errors_of(best))
    # New rows lie beyond every bump in time.
    if options.activation == "sigmoid" and not (options.direct or len(arena.clocks)):
        guide = guide_of(smooth) if is_near else None
        if radial := radial_source(problem, options.standardize, guide, least, errors, problem.rng):
            fit = _exact_fit(arena, radial)
            if beats_luck(np.square(errors_of(fit)), np.square(least)).any():
                yield fit
