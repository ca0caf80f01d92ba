"""Turn a smooth fit into the nearest one that is monotone by construction.

A sigmoid rises with a feature if its weight there is positive. So every node that uses a
constrained feature is turned to agree with all their signs, and gets an output weight of at least
0. The nearest such fit, under the loss's curvature, is the constrained optimum to second order.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from fastelm._data.dataset import Dataset
from fastelm._holdout.metrics import judged, rmse
from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._network.layer import Layer, some_nodes, with_nodes
from fastelm._network.mapping import Mapper, Network
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.losses import Loss, Squared
from fastelm._runtime import tuned
from fastelm._runtime.records import altered
from fastelm._training.problem import Problem, Solution

_LEAST_RIDGE = 1e-8  # of a node's sum of squares, since some nodes are alike
_LEVEL_STEPS = 8


def _ramps(layer: Layer, signs: Array, rows: Dataset) -> Array:
    """Return rising steps between each constrained feature's quantiles, as weights above biases."""
    features, parts = np.flatnonzero(signs), [np.empty((len(signs) + 1, 0))]
    Z = (rows.columns(features) - layer.center[features]) / layer.scale[features]
    for feature, knots in zip(
        features, np.quantile(Z, tuned.MONOTONE_KNOTS, axis=0).T, strict=True
    ):
        knots = np.unique(knots.round(6))
        parts.append(nodes := np.zeros((len(signs) + 1, len(knots) - 1)))
        nodes[feature] = 3 * signs[feature] / np.diff(knots)
        nodes[-1] = -nodes[feature] * (knots[1:] + knots[:-1]) / 2
    return np.hstack(parts)


def _candidates(layer: Layer, signs: Array, rows: Dataset, readouts: Array) -> tuple[Array, Array]:
    """Return the free nodes and then the rising ones, and the weights that they inherit."""
    nodes, is_bound = np.vstack([layer.weights, layer.bias]), np.append(signs != 0, False)
    slopes = layer.weights * signs[:, None]
    uses, turns = slopes.any(axis=0), np.where(slopes.sum(axis=0) < 0, -1.0, 1.0)
    is_whole = (slopes * turns >= 0).all(axis=0)
    rising = nodes * turns
    rising[:-1][slopes * turns < 0] = 0
    free = nodes * ~is_bound[:, None]
    is_free = np.flatnonzero(free[:-1].any(axis=0) | ~uses)
    inherited = readouts * (turns * is_whole)[:, None]
    ramps = _ramps(layer, signs, rows)
    weights = [
        (inherited.T * ~uses).T[is_free],
        np.maximum(inherited[uses], 0),
        np.zeros((ramps.shape[1], readouts.shape[1])),
    ]
    return np.hstack([free[:, is_free], rising[:, uses], ramps]), np.vstack(weights)


def _nearest(
    layer: Layer, n_free: int, data: Dataset, ridge: float, inherited: Array, intercept: bool
) -> tuple[Array, Array]:
    """Fit Y with weights that are drawn to those inherited, and at least 0 after the free ones."""
    summary, size = HiddenMatrix(Mapper(layer), data).summary("gram"), layer.n_hidden
    spread = summary.spread if intercept else summary.about_origin()
    ridges = ridge + _LEAST_RIDGE * spread.diagonal()[:size]
    upper = cholesky(spread[:size, :size] + np.diag(ridges))
    pulls = solve_triangular(upper, spread[:size, size:] + ridges[:, None] * inherited, trans="T")
    weights, corner = np.zeros(pulls.shape), upper[n_free:, n_free:]
    for output, own in enumerate(pulls[n_free:].T if n_free < size else ()):
        unit = np.abs(own).max() + 1e-300
        weights[n_free:, output] = unit * nnls(corner, own / unit, maxiter=30 * size)[0]
    if n_free:
        rest = pulls[:n_free] - upper[:n_free] @ weights
        weights[:n_free] = solve_triangular(upper[:n_free, :n_free], rest)
    return weights, (summary.mean[size:] - summary.mean[:size] @ weights) * intercept


def _shift(loss: Loss, rows: Dataset, before: Array, after: Array) -> Array:
    """Return the constants that leave the loss's total slope as it was, and so the totals."""
    weights, Y, shift = rows.all_weights(), rows.Y.T, np.zeros(before.shape[1])
    wanted = loss.terms(before.T[None].copy(), Y)[1][0] @ weights
    for _ in range(_LEVEL_STEPS):
        slope = loss.terms((after + shift).T[None], Y)[1][0] @ weights - wanted
        shift -= np.clip(slope / (loss.curvatures((after + shift).T[None], Y)[0] @ weights), -1, 1)
    return shift


def _with_errors(
    problem: Problem, old: Solution, new: Solution, rows: Dataset, scores: Array
) -> Solution:
    """Held-out outputs move as the fit has. An error rate is at least that of the `scores`."""
    report: Any = old.report
    error = report.estimated_error
    if error is not None and (held := old.held_out):
        before, after = (
            Network(Mapper(fit.hidden), *fit[1:3]).outputs(held.X, 1) for fit in (old, new)
        )
        is_log = old.link == "log"
        moved = (
            held.predicted * np.exp(after - before) if is_log else held.predicted + after - before
        )
        errors = [rmse(*judged(own, held.Y, held.shares)) for own in (held.predicted, moved)]
        new = new._replace(held_out=held._replace(predicted=moved))
        error = error * errors[1] / errors[0] if errors[0] else errors[1]
    elif error is not None and not problem.is_regression:
        error = max(error, problem.error_of(scores, rows, rows.weights))
    nodes = f"{new.hidden.n_hidden} monotone or free, from {report.nodes}"
    return new._replace(report=replace(report, estimated_error=error, nodes=nodes))


def made_monotone(problem: Problem, solution: Solution) -> Solution:
    """The fits without each fold are treated alike, so that grids can follow."""
    signs, layer, lanes, loss = problem.signs, solution.hidden, solution.lanes, solution.loss
    assert signs is not None
    rows = problem.in_proportion().sample(tuned.MONOTONE_ROWS, problem.rng)
    fits = [(solution.output_weights, solution.intercept), *(lanes.readouts if lanes else ())]
    readouts, constants = map(np.hstack, zip(*fits, strict=True))
    outputs, n_outputs = (
        HiddenMatrix(Mapper(layer), rows).times(readouts, constants),
        len(fits[0][1]),
    )
    before = outputs[:, :n_outputs] + rows.known_scores()
    bends = (loss or Squared()).curvatures(before.T[None].copy(), rows.Y.T)[0].mean(axis=0)
    data = altered(
        rows,
        codes=None,
        folding=None,
        weights=read_only(rows.all_weights() * (bends + 1e-9 * bends.mean())),
    )
    unit = np.abs(outputs).max(axis=0) + 1e-300  # squares of raw values could overflow
    nodes, inherited = _candidates(layer, signs, rows, readouts / unit)
    layer, report = with_nodes(layer, nodes[:-1], nodes[-1]), solution.report
    n_free = int(np.count_nonzero(~nodes[:-1][signs != 0].any(axis=0)))
    ridge = np.min(vars(report)["ridge"]) * rows.all_weights().sum() / problem.total_weight
    data = altered(data, Y=read_only(outputs / unit))
    ridge = tuned.MONOTONE_RIDGE * ridge + 1e-12 * data.all_weights().sum()
    weights, constants = (
        unit * part for part in _nearest(layer, n_free, data, ridge, inherited, problem.intercept)
    )
    kept = np.flatnonzero(weights.any(axis=1)) if weights.any() else np.arange(1)
    layer, weights = some_nodes(layer, kept), weights[kept]
    after = HiddenMatrix(Mapper(layer), rows).times(weights[:, :n_outputs], constants[:n_outputs])
    after += rows.known_scores()
    if loss and problem.intercept:
        constants += np.tile(shift := _shift(loss, rows, before, after), len(fits))
        after += shift
    whole, *others = zip(np.hsplit(weights, len(fits)), np.split(constants, len(fits)), strict=True)
    new = solution._replace(
        hidden=layer,
        output_weights=frozen_copy(whole[0]),
        intercept=frozen_copy(whole[1]),
        summary=None,
        lanes=lanes and lanes._replace(readouts=others),
    )
    return _with_errors(problem, solution, new, rows, after)
