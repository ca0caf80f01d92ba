"""A linear fit to more features than there are nodes, whose directions can then be nodes."""

import operator
from functools import partial
from typing import NamedTuple

import numpy as np

from fastelm._data.dataset import Dataset
from fastelm._data.rows import Rows
from fastelm._holdout.folds import dealt
from fastelm._kernels.arrays import Array

_MOST_STEPS, _PATIENCE = 60, 3


class _Design(NamedTuple):
    """[(X - center) · gain | 1], which is never formed, so that sparse rows stay sparse."""

    center: Array
    gain: Array

    def times(self, data: Dataset, weights: Array) -> Array:
        slopes = weights[:-1] * self.gain[:, None]
        return np.asarray(data.X @ slopes + weights[-1] - self.center @ slopes)

    def transposed_times(self, data: Dataset, values: Array) -> Array:
        totals = values.sum(axis=0)
        sums = data.X.T @ values - np.outer(self.center, totals)
        return np.vstack([sums * self.gain[:, None], totals])


def _pass(design: _Design, fitted: Array, directions: Array | None, data: Dataset) -> Array:
    """Return the normal equations' product with `directions`, or their right side, and below it
    the held-out rows' squared errors and weight. The first half of the columns omits those rows."""
    if data.folding:
        is_held = data.folds() == data.folding.held[-1]
    else:
        is_held = dealt(5, None, np.arange(data.n_rows)) == 0
    weights, Y = data.all_weights(), np.tile(data.Y, 2)
    counts = np.repeat(np.column_stack([weights * ~is_held, weights]), data.Y.shape[1], axis=1)
    values = Y if directions is None else design.times(data, directions)
    errors = (weights * is_held) @ np.square(Y - design.times(data, fitted))
    return np.vstack(
        [design.transposed_times(data, counts * values), errors, 0 * errors + weights @ is_held]
    )


def fit_wide(rows: Rows, center: Array, gain: Array, n_outputs: int) -> tuple[Array, Array]:
    """Return the slopes by raw feature, and each output's mean squared error on held-out rows.

    Conjugate gradients, stopped early, shrink much as a ridge does, and need no tuning but that.
    """
    design, fitted = _Design(center, gain), np.zeros((len(center) + 1, 2 * n_outputs))
    residuals = rows.reduce(partial(_pass, design, fitted, None), operator.add)[:-2]
    directions, best, best_step = residuals, (fitted, np.full(n_outputs, np.inf)), 0
    for step in range(_MOST_STEPS):
        found = rows.reduce(partial(_pass, design, fitted, directions), operator.add)
        products, errors = found[:-2], (found[-2] / found[-1])[:n_outputs]
        if errors.sum() < 0.999 * best[1].sum():
            best, best_step = (fitted, errors), step
        elif step - best_step >= _PATIENCE:
            break
        squares = np.square(residuals).sum(axis=0) + 1e-300
        lengths = squares / ((directions * products).sum(axis=0) + 1e-300)
        fitted, residuals = fitted + lengths * directions, residuals - lengths * products
        directions = residuals + np.square(residuals).sum(axis=0) / squares * directions
    return best[0][:-1, n_outputs:] * gain[:, None], best[1]
