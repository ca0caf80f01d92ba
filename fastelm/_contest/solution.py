"""Turn the winning blend into one layer and one readout, in the user's units."""

import math
import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from fastelm._contest.arena import Arena
from fastelm._data.dataset import Dataset
from fastelm._grids.result import GridNodes
from fastelm._kernels.arrays import Array, frozen
from fastelm._layers.straight import GENTLE, Straight
from fastelm._network.grids import Grids
from fastelm._network.layer import Layer, in_scaling_of, joined, unscaled, with_nodes
from fastelm._network.links import linked
from fastelm._network.mapping import Mapper, Network
from fastelm._network.probabilities import scores_per_class, softmax
from fastelm._readout.fit import Fit, Part
from fastelm._runtime.checks import check_parameter
from fastelm._runtime.records import altered
from fastelm._training.problem import HeldOut, Solution
from fastelm._training.report import Report

_GENTLEST = 3e-5  # below this, rounding loses more digits than straightness gains


def _straightened(arena: Arena, fit: Fit, left: float) -> Fit:
    """A node strays from a line by the square of its steepness, which must be lost in the error."""
    gentler = GENTLE / max(max(left, 0) ** 0.25, _GENTLEST)
    if gentler <= 1 or arena.problem.dtype != np.float64:
        return fit
    parts = (
        part._replace(nodes=part.nodes.straightened(gentler))
        if isinstance(part.nodes, Straight)
        else part
        for part in fit.parts
    )
    return Fit(tuple(parts), fit.scores)


def smooth_network(arena: Arena, fit: Fit) -> tuple[Layer, Array, Array]:
    """Return the layer, output weights and intercept of all but the grids, for unit targets."""
    layers, weights = [], []
    intercept = np.zeros(len(fit.scores))
    for nodes, readouts, _ in fit.parts:
        layer, readout = nodes.as_layer(readouts[-1])
        intercept += readout[:, -1]
        if layer:
            layers.append(layer)
            weights.append(readout[:, :-1].T)
    problem = arena.problem
    if problem.is_open and not (layers and problem.intercept):  # a constant node stands in
        like = layers[0] if layers else arena.ground.blank
        zeros = np.zeros((like.n_features, 1))
        bias = np.array([1e-300 if like.activation == "radial" else 1.0])
        layers.append(constant := altered(with_nodes(like, zeros, bias), n_direct=0))
        moved = intercept * (not problem.intercept)
        weights.append(moved[None] / Mapper(constant).tile(constant.center[None]))
        intercept = intercept - moved
    order = np.argsort([layer.n_direct for layer in layers], kind="stable")  # links come last
    return joined([layers[i] for i in order]), np.vstack([weights[i] for i in order]), intercept


def _totals(network: Network, power: float, data: Dataset) -> Array:
    """Gamma's own balance is of ratios. Offsets have gone into the weights by another power."""
    means, gains = np.exp(network.outputs(data.X, data.n_threads)), data.all_weights()[:, None]
    if power == 2:
        gains = gains / means
    elif data.offsets is not None:
        gains = gains * np.exp((power - 1) * data.offsets)
    return np.array([(gains * data.Y).sum(axis=0), (gains * means).sum(axis=0)])


def _level(
    arena: Arena, layer: Layer, weights: Array, intercept: Array, grids: Grids | None
) -> Array:
    """Under a log link, return the shift that makes the totals of all the rows come out right."""
    network = Network(Mapper(layer), weights, intercept, grids=grids)
    work = partial(_totals, network, arena.objective.loss.key[1])
    actual, expected = arena.problem.rows.reduce(work, operator.add)
    return np.asarray(np.log(actual / expected))


def _leading_part(fit: Fit) -> Part | None:
    return max((part for part in fit.parts if part.walk), key=lambda p: p.nodes.size, default=None)


def _summary(fit: Fit) -> str:
    """Members may each have nodes of the same kind, which are counted together."""
    counts: dict[str, int] = {}
    for entry in filter(None, ", ".join(part.nodes.summary for part in fit.parts).split(", ")):
        count, _, kind = entry.partition(" ")
        kind = kind if count.isdecimal() else entry
        counts[kind] = counts.get(kind, 0) + (int(count) if count.isdecimal() else 0)
    return ", ".join(f"{n} {kind}" if n else kind for kind, n in counts.items()) or "1 constant"


def _estimated_error(arena: Arena, fit: Fit, outputs: Array, rows: Dataset) -> float | None:
    objective, shares = arena.objective, arena.objective.holdout.shares
    if not objective.loss.describes_y:
        losses = objective.losses(fit.scores) @ shares * arena.units.scale
        return float(losses.mean()) if objective.loss.predicts_y else None
    error = arena.problem.error_of(outputs + rows.known_scores(), rows, shares)
    if not objective.loss.is_quadratic or arena.given.folding or arena.given.judges:
        return error
    # The held rows may be easier than the others by chance, as a constant's error on them shows.
    null = objective.null.scores
    whole = np.average((objective.rows.Y - null[:, 0]) ** 2, 0, objective.rows.all_weights()).sum()
    return error * math.sqrt((whole + 1e-300) / (2 * objective.mean_losses(null).sum() + 1e-300))


def _held_classes(arena: Arena, outputs: Array) -> HeldOut | None:
    (_, rows, shares, *_), sharpness = arena.objective.holdout, arena.objective.loss.sharpness
    if rows.codes is None:
        return None
    chances = softmax(scores_per_class(outputs + rows.known_scores()), sharpness)
    return HeldOut(None, rows.codes, chances, shares)


def solution_of(arena: Arena, fit: Fit, smooth: Fit, report: Callable[..., Report]) -> Solution:
    """`smooth` is the best fit that has no grids."""
    problem, objective, units = arena.problem, arena.objective, arena.units
    loss, holdout, grids = objective.loss, objective.holdout, None
    is_log, shift = loss.link == "log", 0 * units.scale
    # A model without an intercept has this shift among its nodes.
    origin = np.log(units.scale) if is_log else units.center / units.scale
    left, smooth_left = (arena.share_left(objective.error(own.scores)) for own in (fit, smooth))
    smooth_left = min(smooth_left, 1.0)  # a constant has no grids either
    fit = _straightened(arena, fit, left)
    layer, weights, intercept = smooth_network(arena, fit.shifted(origin))
    for nodes, readouts, _ in fit.parts:
        if isinstance(nodes, GridNodes):
            grids, weights = nodes.packed(), np.vstack([weights, readouts[-1, :, :-1].T])
    if is_log and problem.intercept:
        shift = _level(arena, layer, weights, intercept - origin, grids)
    if problem.is_open and not arena.options.standardize and layer.activation != "radial":
        layer = in_scaling_of(unscaled(layer), layer)
    gain = 1.0 if is_log else units.scale
    outputs = linked(np.ascontiguousarray((fit.scores.T + origin) * gain), loss.link)
    rows = holdout.data
    if problem.is_regression:
        rows = rows.with_targets((arena.given.judges or arena.given).Y[holdout.rows])
    part, tried_grids = _leading_part(fit) or _leading_part(smooth), len(arena.history) > 1
    walk = part and part.walk
    ridge = np.zeros(1) if walk is None else walk.ridge * arena.ridge_unit
    if objective.ridge is not None:
        ridge = np.array([objective.ridge * arena.ridge_unit])
    has_intervals = problem.is_regression and loss.describes_y
    return Solution(
        layer,
        check_parameter("output_weights", weights * gain),
        check_parameter("intercept", (intercept + shift) * gain),
        report(
            stop_reason="callback" if problem.monitor.has_stopped else "early_stopping",
            objective=left,
            history=np.array(arena.history),
            nodes=_summary(fit),
            feature_relevance=arena.relevance[-1] if arena.relevance else None,
            ridge=float(ridge[0]) if len(ridge) == 1 else ridge,
            estimated_error=_estimated_error(arena, fit, outputs, rows),
            method="cholesky" if loss.is_quadratic else "lbfgs",
            ridges=None if walk is None or walk.ridges is None else walk.ridges * arena.ridge_unit,
            ridge_criterion=walk and walk.losses,
            smooth_gain=1 - smooth_left if tried_grids else None,
            grid_gain=(smooth_left - left) * bool(grids) if tried_grids else None,
            held_out_losses=frozen(np.array(arena.history)) if tried_grids else None,
        ),
        sharpness=loss.sharpness,
        link=loss.link,
        held_out=HeldOut.of(rows, outputs, holdout.shares) if has_intervals else None,
        held_scores=None
        if holdout.is_apart or arena.given.folding
        else HeldOut.of(rows, (fit.scores.T + origin + shift) * gain, holdout.shares),
        held_classes=_held_classes(arena, outputs),
        loss=loss,
        grids=grids,
    )
