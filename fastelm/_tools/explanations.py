"""What a model does with each of the user's own columns."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._data.storage import gather
from fastelm._inputs.features import check_dense_features, check_weights
from fastelm._inputs.offsets import with_offsets
from fastelm._inputs.targets import check_targets
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._model.model import Model, require_model
from fastelm._network.variants import Variants
from fastelm._runtime.checks import check_integer, check_rng, place_of
from fastelm._runtime.memory import require_memory
from fastelm._runtime.messages import column_names
from fastelm._runtime.threads import resolve_threads
from fastelm._table.categories import LevelReader, spelling_of
from fastelm._table.table import as_levels

_GRID_POINTS, _MOST_LEVELS, _EFFECT_ROWS = 30, 20, 1000


class Columns:
    """Rows, and the model's outputs on them once one column has other values."""

    def __init__(
        self, model: Model, X: Any, n_threads: int | None, most_rows: int | None = None
    ) -> None:
        self.model, layer = require_model(model), model.hidden
        self.table = layer.encoder._table_of(X) if layer.encoder else None
        if layer.encoder and self.table:
            self.values = layer.encoder._values(self.table)
            names = self.table.names
        else:
            features, names = check_dense_features(X, layer)
            self.values = features.T
        self.names = model.feature_names or names or tuple(f"x{c}" for c in range(len(self.values)))
        rows = spread_rows(self.values.shape[1], most_rows or self.values.size)
        self._values = self.values.take(rows, axis=1)
        features = (
            layer.encoder._features(self._values)
            if layer.encoder
            else read_only(np.ascontiguousarray(self._values.T))
        )
        self.outputs = model._outputs_of(features, n_threads := resolve_threads(n_threads))
        self._variants = Variants(model._network, features, n_threads)

    def kind(self, column: int) -> str:
        encoder = self.model.hidden.encoder
        return encoder._readers[column].kind if encoder else "number"

    def usable(self, column: int) -> Array:
        """Return a column's values without its blank numbers, or the levels that training
        lacked."""
        cells = self.values[column]
        return np.asarray(
            cells[cells >= 0 if self.kind(column) == "category" else ~np.isnan(cells)]
        )

    def outputs_with(self, column: int, donors: Array) -> Array:
        """Return the outputs for each line of `donors`: the rows whose cells stand in."""
        if encoder := self.model.hidden.encoder:
            (part, features), rows = encoder._part_for(column), encoder._rows[column]
            values, own = np.empty((*donors.shape, len(features))), self._values[rows]
            for variant in range(len(donors) if len(features) else 0):
                self._values[rows] = self.values[np.ix_(rows, donors[variant])]
                values[variant] = part._features(self._values)
            self._values[rows] = own
        else:
            features, values = np.array([column]), self.values[column][donors][:, :, None]
        return self.model._response.finished(self._variants.outputs(features, values))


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


def importance(
    model: Model,
    X: Any,
    y: Any,
    *,
    n_repeats: int = 5,
    scoring: Callable[..., float] | None = None,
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
    scoring : callable, optional
        scoring(y, predicted), higher for better, where `predicted` is probabilities for a
        classifier (of two classes, the second's). It also gets any `sample_weight`, by that name.
        By default, `Model.score`.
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
    if not (scoring is None or callable(scoring)) or hasattr(scoring, "_score_func"):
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
        if scoring is None:
            return model._score_of(model._response.predictions(outputs), values, weights)
        predicted = (
            model._response.predictions
            if model.task == "regression"
            else model._response.probabilities
        )(outputs)
        predicted = predicted[:, 1] if model.classes is not None and n_outputs == 1 else predicted
        return float(scoring(y, predicted, **{} if weights is None else {"sample_weight": weights}))

    whole, orders = score(columns.outputs), _shuffles(n_rows, n_repeats, rng)
    scores = [list(map(score, columns.outputs_with(c, orders))) for c in range(len(columns.names))]
    return Importance(columns.names, frozen(whole - np.array(scores)), whole)


@dataclass(frozen=True, eq=False)
class Effect:
    """The result of `effect`.

    Attributes
    ----------
    column : str
    values : ndarray
        Numbers, dates or durations from across the column; or its commonest levels, as text, in
        their order if they have one.
    average : ndarray of shape (n_values,) or (n_values, n_outputs)
        The mean prediction, or probabilities, were every row to have that value.
    shares : ndarray of shape (n_values,)
        The share of the rows for which each value stands.
    """

    column: str
    values: Array
    average: Array
    shares: Array


def _levels(columns: Columns, column: int) -> tuple[Array, Array]:
    """Return the commonest known levels' places, and how the rows mostly spell each."""
    assert columns.table
    spellings, form = as_levels(columns.table.values[column], columns.table.forms[column])
    cells, (places, counts) = (
        columns.values[column],
        np.unique(columns.usable(column), return_counts=True),
    )
    places = places[np.argsort(-counts, kind="stable")[:_MOST_LEVELS]]
    encoder = columns.model.hidden.encoder
    if encoder and isinstance(reader := encoder._readers[column], LevelReader):
        ranks = {reader.places[level]: rank for rank, level in enumerate(reader.order)}
        places = np.array(sorted(places, key=lambda place: ranks.get(place, len(ranks))))
    usual = [
        np.bincount(np.nan_to_num(spellings[cells == p] + 1).astype(np.intp)).argmax().item()
        for p in places
    ]
    return places, np.array(
        [spelling_of(form.levels[u - 1]) if u else "(blank)" for u in usual], str
    )


def effect_in(columns: Columns, column: int) -> Effect:
    model, kind, name = columns.model, columns.kind(column), columns.names[column]
    if kind == "category":
        grid, shown = _levels(columns, column)
    else:
        grid = np.unique(known := columns.usable(column))
        if len(grid) > _GRID_POINTS:
            grid = np.unique(
                np.quantile(known, np.linspace(0.01, 0.99, _GRID_POINTS), method="nearest")
            )
        unit = {"date": "M8[ms]", "duration": "m8[ms]"}.get(kind)
        shown = np.rint(1000 * grid).astype(np.int64).astype(unit) if unit else grid
    if not len(grid):
        raise ValueError(
            f"{column_names([column], columns.names)} has no value that the model uses"
        )
    donors = (columns.values[column] == grid[:, None]).argmax(axis=1)
    outputs = columns.outputs_with(column, np.repeat(donors[:, None], len(columns.outputs), axis=1))
    convert = (
        model._response.shaped if model.task == "regression" else model._response.probabilities
    )
    cells = np.sort(columns.usable(column))
    ends = cells.searchsorted(grid, "right")
    counts = ends - cells.searchsorted(grid) if kind == "category" else np.diff(ends, prepend=0)
    average = np.array([convert(part).mean(axis=0) for part in outputs])
    return Effect(name, shown, average, counts / columns.values.shape[1])


def columns_for_effects(model: Model, X: Any, n_threads: int | None = None) -> Columns:
    return Columns(model, gather(X, None, None)[0], n_threads, _EFFECT_ROWS)


def effect(model: Model, X: Any, column: str | int, *, n_threads: int | None = None) -> Effect:
    """Return the partial dependence on one column, by name or position, over 1,000 rows of X.

    It describes the model, not causes, and may combine values that never occur together. Any
    offset is taken as 0.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> found = fastelm.diagnostics.effect(fastelm.fit(X, 2 * X[:, 0], rng=0), X, 0)
    >>> np.allclose(found.average, 2 * found.values, atol=0.01)
    True
    """
    columns = columns_for_effects(model, X, n_threads)
    return effect_in(columns, place_of("column", column, columns.names, len(columns.names)))
