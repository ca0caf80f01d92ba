"""Give the default layer as many nodes as repay their time, and choose them if many do."""

from functools import partial

import numpy as np
from scipy.linalg.lapack import dpotrf

from fastelm._data.dataset import Dataset
from fastelm._kernels.arrays import Array
from fastelm._linalg import lapack
from fastelm._linalg.selection import ranked_columns
from fastelm._network.layer import Layer, with_nodes
from fastelm._network.mapping import Mapper
from fastelm._nodes.adapted import AdaptedSource
from fastelm._nodes.schemes import RandomNodes
from fastelm._nodes.sketch import Sketch
from fastelm._operator.matrix import HiddenMatrix
from fastelm._training.problem import Drawn, Problem

_FIRST_NODES, _FEW_NODES, _MOST_NODES = 320, 420, 1000
_SAMPLE_ROWS, _MOST_UNSEEN = 10_000, 10  # beyond so many times the sample, it says too little
# What the second half of the first nodes must take off the squared error, for more to be drawn; and
# for them to be chosen.
_WORTH_DRAWING, _WORTH_CHOOSING = 0.02, 0.04
_NOISY = 0.003  # of y's variance; with less error left, a fit needs more digits than choosing has
_RIDGE_MARGIN, _MOST_HELD = 0.1, 2
_CHOOSING_ROWS, _ROUNDS, _POOL, _CHOSEN = 10_000, 2, 1100, 280


def _joined(first: Layer, second: Layer) -> Layer:
    return with_nodes(
        first, np.hstack([first.weights, second.weights]), np.append(first.bias, second.bias)
    )


def _best_additions(layer: Layer, rows: Dataset, ridge: float, pool: Layer) -> Array:
    """Return the nodes of `pool` that do most for what `layer` leaves unexplained."""
    size, products = (
        layer.n_hidden,
        HiddenMatrix(Mapper(_joined(layer, pool)), rows).summary("rounded").spread,
    )
    ridge *= products.diagonal()[:size].mean()
    lower, _ = dpotrf(products[:size, :size].T + ridge * np.eye(size), lower=1, clean=1)
    explained = np.ascontiguousarray(products[:size, size:])
    lapack.solve_lower(np.ascontiguousarray(lower), explained)
    left = products[size:, size:] - explained.T @ explained
    return np.fromiter(ranked_columns(left, pool.n_hidden, ridge), np.intp, _CHOSEN)


def _with_chosen(layer: Layer, source: AdaptedSource, rows: Problem, ridge: float) -> Layer:
    for _ in range(_ROUNDS):
        choose = partial(_best_additions, layer, rows.sample(_SAMPLE_ROWS, rows.rng), ridge)
        layer = _joined(layer, source.choose_among(_POOL, choose))
    return layer


def _may_choose(problem: Problem, layer: Layer) -> bool:
    """The user's folds leave no rows to choose on, and gentle nodes need a small ridge."""
    return problem.n_rows >= _CHOOSING_ROWS and not (problem.folding or layer._extrapolates)


def sized_layer(problem: Problem, size: int, most_held: int) -> Drawn:
    if not (problem.tunes_ridge and problem.hidden == RandomNodes() and problem.n_hidden is None):
        return problem.drawn(size)
    source = problem.node_source(size)
    assert isinstance(source, AdaptedSource)
    is_open = (
        _FEW_NODES < size == source.best_size <= _MOST_NODES and source.n_linear < _FIRST_NODES // 4
    )
    if not (is_open and source.ridge) or source.has_fitted_nodes:
        return Drawn(source.draw(source.best_size), source)
    layer, sample = source.draw(_FIRST_NODES), problem.sample(_SAMPLE_ROWS, problem.rng)
    sketch = Sketch(layer, sample)
    whole = sketch.solve(source.ridge)
    half = whole and sketch.solve(source.ridge / 2, size=_FIRST_NODES // 2)
    gain = 1 - whole.error / half.error if whole and half else _WORTH_DRAWING
    if gain < _WORTH_DRAWING and problem.n_samples <= _MOST_UNSEEN * sample.n_rows:
        size = _FEW_NODES
    elif whole and gain > _WORTH_CHOOSING and whole.error > _NOISY and _may_choose(problem, layer):
        # Nodes that were chosen on a row would flatter the fit on it, so validation gets others.
        # Those are too few to show how a small ridge lets such nodes run wild on rare rows.
        least_ridge = _RIDGE_MARGIN * whole.ridge * sketch.unit * float(sample.all_weights().mean())
        folded = problem.folded(min(most_held, _MOST_HELD))
        assert folded.folding
        free = np.flatnonzero(~np.isin(folded.folds(), folded.folding.held))
        if problem.n_rows > len(free) > problem.n_rows / 3:  # near-copies can make folds uneven
            layer = _with_chosen(layer, source, folded.take(free), whole.ridge)
            return Drawn(layer, source, (folded.groups, folded.folding), least_ridge)
    return Drawn(_joined(layer, source.draw(size - _FIRST_NODES)), source)
