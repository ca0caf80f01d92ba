"""How much a model's score depends on each column."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Literal

import numpy as np

from fastelm._data.storage import gather
from fastelm._holdout.metrics import log_loss
from fastelm._inputs.features import check_weights, no_rows_error
from fastelm._inputs.offsets import with_offsets
from fastelm._inputs.targets import check_targets, require_known
from fastelm._kernels.arrays import Array, frozen
from fastelm._model.model import Model, require_model
from fastelm._runtime.checks import check_integer, check_rng
from fastelm._runtime.memory import require_memory
from fastelm._tools.explanations import Columns


@dataclass(frozen=True, eq=False, repr=False)
class Importance:
    """The result of `importance`. It prints as a table, with the most important column first.

    Attributes
    ----------
    columns : tuple of str
    importances : ndarray of shape (n_columns, n_repeats)
        How far the score fell at each shuffle of each column.
    score : float
        The score on the rows as they are.
    """

    columns: tuple[str, ...]
    importances: Array
    score: float

    @property
    def importances_mean(self) -> Array:
        return np.asarray(self.importances.mean(axis=1))

    @property
    def importances_std(self) -> Array:
        return np.asarray(self.importances.std(axis=1))

    def __repr__(self) -> str:
        means, spreads = self.importances_mean, self.importances_std
        lines = (
            f"{means[c]:10.4f} ± {spreads[c]:.4f}  {self.columns[c]}"
            for c in np.argsort(-means, kind="stable")
        )
        return "\n".join([f"fall in the score of {self.score:.4f}", *lines])


def _shuffles(n_rows: int, n_repeats: int, rng: Any) -> Array:
    """An integer gives those that scikit-learn draws from it, so that the two can be compared."""
    source: Any = check_rng(rng)
    if isinstance(rng, Integral) and int(rng) < 2**32:
        source = np.random.RandomState(np.random.RandomState(int(rng)).randint(2**31))
    step, orders = np.arange(n_rows), [np.arange(n_rows)]
    for _ in range(n_repeats):
        source.shuffle(step)
        orders.append(orders[-1][step])
    return np.array(orders[1:])


def _log_loss(model: Model, chances: Array, y: Array, weights: Array | None) -> float:
    if weights is not None and not weights.any():
        raise no_rows_error()
    if model.classes is None:
        own = np.where(y.reshape(chances.shape) > 0, chances, 1 - chances)
        return float(np.average(-np.log(np.maximum(own, 1e-16)).mean(axis=1), weights=weights))
    require_known(y, model.classes)
    return log_loss(chances, model.classes.searchsorted(y), weights)


def importance(
    model: Model,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    scoring: Callable[..., float] | Literal["accuracy"] | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    rng: int | np.random.Generator | None = 0,
    n_threads: int | None = None,
) -> Importance:
    """Measure how far the score falls when each column of X is shuffled.

    All the features that are made of a column move with it. Use rows that the model has not seen.
    Columns that carry the same information share its importance, or hide it.

    Parameters
    ----------
    model : Model
    X, y, sample_weight, offset : array-like
        As for `Model.score`.
    n_repeats : int
        The shuffles of each column.
    scoring : callable or "accuracy", optional
        scoring(y, predicted), higher for better, where `predicted` is probabilities for a
        classifier (of two classes, the second's). It also gets any `sample_weight`, by that name.
        By default it is R², or for classes and labels the negative of the log loss.
    rng : int or numpy.random.Generator
    n_threads : int, optional

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = fastelm.fit(X[:200], X[:200, 1], rng=0)
    >>> fastelm.diagnostics.importance(model, X[200:], X[200:, 1]).importances_mean.round() > 0
    array([False,  True])
    """
    check_integer("n_repeats", n_repeats, 1)
    is_named = scoring is None or (
        scoring == "accuracy" and require_model(model).task != "regression"
    )
    if not (is_named or callable(scoring)) or hasattr(scoring, "_score_func"):
        raise TypeError(f"scoring must be a function of y and the predictions, got {scoring!r}")
    X, y, sample_weight, _, offset = gather(X, y, sample_weight, None, offset)
    columns = Columns(model, X, n_threads)
    n_rows, n_outputs = columns.outputs.shape
    values, weights = (
        check_targets(y, n_rows, model.task).values,
        check_weights(sample_weight, n_rows),
    )
    require_memory(
        32.0 * n_repeats * n_rows * (n_outputs + 4), "the shuffles", "pass fewer rows or repeats"
    )

    offsets = model._offsets(offset, X, n_rows)

    def score(outputs: Array) -> float:
        outputs = with_offsets(outputs, offsets, model.link)
        if scoring is None and model.task != "regression":
            return -_log_loss(model, model._response.probabilities(outputs), values, weights)
        if not callable(scoring):
            return model._score_of(model._response.predictions(outputs), values, weights)
        predicted = (
            model._response.predictions
            if model.task == "regression"
            else model._response.probabilities
        )(outputs)
        predicted = predicted[:, 1] if model.classes is not None and n_outputs == 1 else predicted
        return float(scoring(y, predicted, **{} if weights is None else {"sample_weight": weights}))

    whole, orders = score(columns.outputs), _shuffles(n_rows, n_repeats, rng)
    scores = [
        list(map(score, columns.outputs_with({c: orders}))) for c in range(len(columns.names))
    ]
    return Importance(columns.names, frozen(whole - np.array(scores)), whole)
