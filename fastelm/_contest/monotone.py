"""Turn a smooth fit into the nearest one that is monotone by construction.

A sigmoid rises with a feature if its weight there is positive. So every node that uses a
constrained feature is turned to agree with all their signs, and gets an output weight of at least
0. The nearest such fit, under the loss's curvature, is the constrained optimum to second order.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from fastelm._contest.arena import Arena
from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._network.layer import Layer, some_nodes, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._operator.matrix import HiddenMatrix
from fastelm._readout.fit import Fit, LayerNodes, Part, applied, lane_scores
from fastelm._readout.losses import Loss
from fastelm._runtime.records import altered

_LEAST_RIDGE = 1e-8  # of a node's sum of squares, since some nodes are alike
_LEVEL_STEPS = 8
_ROWS = 8000  # on which the nearest monotone fit is found; its target has no noise
_KNOTS = (0, 0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99, 1)  # quantiles, for steps
_RIDGE = 0.3  # of the free fit's, which has been held back once already


def _ramps(layer: Layer, signs: Array, rows: Dataset) -> Array:
    """Return rising steps between each constrained feature's quantiles, as weights above biases."""
    features, parts = np.flatnonzero(signs), [np.empty((len(signs) + 1, 0))]
    Z = (rows.columns(features) - layer.center[features]) / layer.scale[features]
    for feature, knots in zip(features, np.quantile(Z, _KNOTS, axis=0).T, strict=True):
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
    layer: Layer, n_free: int, data: Dataset, ridge: float, inherited: Array
) -> tuple[Array, Array]:
    """Fit Y with weights that are drawn to those inherited, and at least 0 after the free ones."""
    summary, size = HiddenMatrix(Mapper(layer), data).summary("gram"), layer.n_hidden
    spread = summary.spread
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
    return weights, summary.mean[size:] - summary.mean[:size] @ weights


def _shifts(loss: Loss, rows: Dataset, before: Array, after: Array) -> Array:
    """Return the constants that leave the loss's total slope as it was, and so the totals."""
    weights, Y, shifts = rows.all_weights(), rows.Y.T, np.zeros((*before.shape[:2], 1))
    wanted = loss.terms(before, Y)[1] @ weights
    for _ in range(_LEVEL_STEPS):
        slope = loss.terms(after + shifts, Y)[1] @ weights - wanted
        shifts[..., 0] -= np.clip(slope / (loss.curvatures(after + shifts, Y) @ weights), -1, 1)
    return shifts[..., 0]


def made_monotone(arena: Arena, base: Fit, fit: Fit) -> Fit:
    """Project the last part of `fit`, which adds to a `base` that is monotone already."""
    objective, signs, (nodes, readouts, walk) = arena.objective, arena.problem.signs, fit.parts[-1]
    assert signs is not None
    assert isinstance(nodes, LayerNodes)
    assert walk is not None
    rows, loss = objective.rows.sample(_ROWS, arena.problem.rng), objective.suited(fit.scores)
    known = lane_scores(base.parts, rows, np.float64)
    own = applied(readouts, nodes.values(rows.X, np.float64))
    bends = loss.curvatures((known + own)[-1], rows.Y.T).mean(axis=0)
    weights = rows.all_weights() / objective.usual_weight * (bends + 1e-9 * bends.mean())
    Y = frozen_copy(own.reshape(-1, rows.n_rows).T)
    data = altered(rows, Y=Y, codes=None, folding=None, weights=read_only(weights))
    flat = readouts.reshape(-1, nodes.size + 1)[:, :-1].T
    placed, inherited = _candidates(nodes.layer, signs, rows, flat)
    layer = with_nodes(nodes.layer, placed[:-1], placed[-1])
    n_free = int(np.count_nonzero(~placed[:-1][signs != 0].any(axis=0)))
    ridge = (
        _RIDGE * walk.ridge.min() * rows.n_rows / arena.problem.n_samples + 1e-12 * weights.sum()
    )
    found, constants = _nearest(layer, n_free, data, ridge, inherited)
    kept = np.flatnonzero(found.any(axis=1)) if found.any() else np.arange(1)
    summary = f"{len(kept)} monotone or free, from {nodes.summary}"
    nodes = LayerNodes(some_nodes(layer, kept), summary)
    readouts = np.vstack([found[kept], constants]).T.reshape(*readouts.shape[:2], -1)
    after = known + applied(readouts, nodes.values(rows.X, np.float64))
    readouts[..., -1] += _shifts(loss, rows, known + own, after)
    held = applied(readouts, nodes.values(objective.holdout.data.X, np.float64))
    return Fit((*base.parts, Part(nodes, readouts, walk)), base.scores + objective.own_scores(held))
