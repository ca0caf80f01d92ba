"""Models that know of classes without having seen a row of them, as scikit-learn expects."""

import dataclasses
from typing import Any

import numpy as np

from fastelm._fit.entry import fit
from fastelm._kernels.arrays import Array
from fastelm._model.model import Model
from fastelm._network.probabilities import scores_per_class
from fastelm._solvers.least_squares import LeastSquares

HOPELESS = 50.0  # log odds against a class whose rows weigh nothing


def with_classes(model: Model, classes: Array) -> Model:
    """Return the model with further classes, which get no probability and are never predicted."""
    assert model.classes is not None
    if len(classes) == len(model.classes):
        return model
    readout = scores_per_class(
        np.append(model.output_weights, [model.intercept], 0).reshape(model.n_hidden + 1, -1)
    )
    widened = np.repeat(readout.mean(axis=1, keepdims=True), len(classes), axis=1)
    widened[-1] -= HOPELESS / model.sharpness
    widened[:, classes.searchsorted(model.classes)] = readout
    return dataclasses.replace(
        model, classes=classes, output_weights=widened[:-1], intercept=widened[-1]
    )


def certain_of(label: Array, classes: Array, X: Any) -> Model:
    """Return a model that gives all the probability to one class, whatever the row."""
    first = X[:1] if hasattr(X, "ndim") else [dict(zip(X.names, X.rows()[0], strict=True))]
    blank = fit(first, [0.5], n_hidden=1, hidden="normal", solver=LeastSquares(1), rng=0)
    scores = HOPELESS * (classes == label)
    intercept = (scores[1] - scores[0]) / 2 if len(classes) == 2 else scores
    weights = np.zeros((1, *np.shape(intercept)))
    return dataclasses.replace(blank, classes=classes, output_weights=weights, intercept=intercept)
