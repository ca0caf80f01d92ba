"""Partial dependence on one column or a pair, and which pairs act together."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._data.storage import gather
from fastelm._holdout.metrics import rmse
from fastelm._kernels.arrays import Array, frozen, read_only
from fastelm._model.model import Model
from fastelm._runtime.checks import place_of
from fastelm._runtime.messages import column_names
from fastelm._table.categories import LevelReader, spelling_of
from fastelm._table.table import as_levels
from fastelm._tools.explanations import Columns

_GRID_POINTS, _PAIR_POINTS, _MOST_LEVELS, _EFFECT_ROWS = 30, 24, 20, 1000
_TAILS = np.array([0, 0.002])  # quantiles, beyond the even ones from 1% to 99%
_RUG_POINTS, _PAIRED_ROWS, _PAIRED_COLUMNS = 200, 400, 30
_ROUNDING = 1e-6  # of the largest effect
_HOUR, _DAY, _YEAR = 3600, 86400, 365.2425
_WEEKDAYS = "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"


@dataclass(frozen=True, eq=False, repr=False)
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
    rug : ndarray or None
        Up to 200 of the column's values, evenly by rank; None for levels.
    cycles : tuple of Effect
        For a date, those of the hour, weekday, day of the month and season that the model uses.
        `average` is then the trend, with each row at its own point of those cycles.

    For a pair, `column` and `values` are pairs, and `average` and `shares` have an axis for each.
    """

    column: Any
    values: Any
    average: Array
    shares: Array
    rug: Array | None = None
    cycles: tuple["Effect", ...] = ()

    def __repr__(self) -> str:
        own = (
            f"Effect of {self.column!r}: from {self.average.min():.4g} to {self.average.max():.4g}"
        )
        return "\n".join([own, *map(repr, self.cycles)])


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


class _Axis(NamedTuple):
    shown: Array
    donors: Array  # a row with each value
    places: Array  # for each row, the value that stands for it; or -1
    rug: Array | None = None

    def shares(self) -> Array:
        return np.bincount(self.places + 1, minlength=len(self.shown) + 1)[1:] / len(self.places)


def _axis(columns: Columns, column: int, n_points: int) -> _Axis:
    kind, cells, known = columns.kind(column), columns.values[column], columns.usable(column)
    if not len(known):
        raise ValueError(
            f"{column_names([column], columns.names)} has no value that the model uses"
        )
    if kind == "category":
        grid, shown = _levels(columns, column)
        matches = cells == grid[:, None]
        return _Axis(
            shown, matches.argmax(axis=1), np.where(matches.any(axis=0), matches.argmax(axis=0), -1)
        )
    if len(grid := np.unique(known)) > n_points:
        levels = np.r_[_TAILS, np.linspace(0.01, 0.99, n_points - 2 * len(_TAILS)), 1 - _TAILS]
        grid = np.unique(np.quantile(known, levels, method="nearest"))
    unit = {"date": "M8[ms]", "duration": "m8[ms]"}.get(kind)
    shown, rug = (
        np.rint(1000 * own).astype(np.int64).astype(unit) if unit else own
        for own in (grid, np.sort(known)[spread_rows(len(known), _RUG_POINTS)])
    )
    places = np.where(cells == cells, grid.searchsorted(cells), -1)
    return _Axis(shown, (cells == grid[:, None]).argmax(axis=1), places, rug)


def _cycles(columns: Columns, column: int) -> Iterator[tuple[str, Array, _Axis]]:
    """Yield a date's cycles, and the features of each. In under two years, a season is a trend."""
    if not (encoder := columns.model.hidden.encoder) or columns.kind(column) != "date":
        return
    rows = np.flatnonzero(~np.isnan(columns.values[column]))
    days = np.floor((seconds := columns.values[column][rows]) / _DAY)
    months = days.astype("M8[D]").astype("M8[M]")
    phases = {
        "hour": (24.0, np.floor(seconds / _HOUR) % 24),
        "weekday": (7.0, (days + 3) % 7),
        "day of month": (0.0, 1 + days - months.astype("M8[D]").astype(float)),
        "month": (_YEAR if np.ptp(days) > 1.9 * _YEAR else -1, 1 + months.astype(np.intp) % 12),
    }
    widths = [len(recipe.names) for recipe in encoder._recipes]
    for name, (period, own) in phases.items():
        is_own = [
            r.column == column and r.period == period and bool(r.period or r.part)
            for r in encoder._recipes
        ]
        if any(is_own):
            grid, inverse = np.unique(own.astype(np.intp), return_inverse=True)
            places = np.full(columns.values.shape[1], -1)
            places[rows] = inverse
            donors = [
                some[len(some) // 2] for some in (rows[inverse == i] for i in range(len(grid)))
            ]
            shown = np.array(_WEEKDAYS)[grid] if name == "weekday" else grid
            yield name, np.repeat(is_own, widths), _Axis(shown, np.array(donors), places)


def _averages(columns: Columns, donors: dict[int, Array], only: Array) -> Array:
    response, n_rows = columns.model._response, len(columns.outputs)
    convert = response.shaped if columns.model.task == "regression" else response.probabilities
    spread = {column: np.repeat(own[:, None], n_rows, axis=1) for column, own in donors.items()}
    return np.array([convert(part).mean(axis=0) for part in columns.outputs_with(spread, only)])


def _without(cycles: list[tuple[str, Array, _Axis]], columns: Columns) -> Array:
    none = np.zeros(columns.features.shape[1], bool)
    return np.asarray(~np.any([none, *(features for _, features, _ in cycles)], axis=0))


def _single_effect(columns: Columns, column: int) -> Effect:
    axis, cycles, name = (
        _axis(columns, column, _GRID_POINTS),
        list(_cycles(columns, column)),
        columns.names[column],
    )
    parts = tuple(
        Effect(
            f"{name}: {title}",
            own.shown,
            _averages(columns, {column: own.donors}, only),
            own.shares(),
        )
        for title, only, own in cycles
    )
    average = _averages(columns, {column: axis.donors}, _without(cycles, columns))
    return Effect(name, axis.shown, average, axis.shares(), axis.rug, parts)


def _pair_effect(columns: Columns, first: int, second: int) -> Effect:
    down, across = (_axis(columns, column, _PAIR_POINTS) for column in (first, second))
    only = _without([*_cycles(columns, first), *_cycles(columns, second)], columns)
    lines = (
        {first: np.full(len(across.donors), own), second: across.donors} for own in down.donors
    )
    average = np.array([_averages(columns, donors, only) for donors in lines])
    counts = np.zeros((len(down.shown) + 1, len(across.shown) + 1))
    np.add.at(counts, (down.places, across.places), 1 / len(down.places))
    names = columns.names[first], columns.names[second]
    return Effect(names, (down.shown, across.shown), average, counts[:-1, :-1])


def effect_in(columns: Columns, column: Any, name: str = "column") -> Effect:
    """`column` is a name, a position or a pair of those."""
    listed = column if isinstance(column, tuple | list) else [column]
    places = [place_of(name, own, columns.names, len(columns.names)) for own in listed]
    if listed is column and not len(places) == len(set(places)) == 2:
        raise ValueError(f"{name} has {column!r}; give one column, or a pair of different ones")
    return _pair_effect(columns, *places) if listed is column else _single_effect(columns, *places)


def columns_for_effects(model: Model, X: Any, n_threads: int | None = None) -> Columns:
    return Columns(model, gather(X, None, None)[0], n_threads, _EFFECT_ROWS)


def effect(
    model: Model,
    X: Any,
    column: str | int | tuple[str | int, str | int],
    *,
    n_threads: int | None = None,
) -> Effect:
    """Return the partial dependence on a column or a pair, by name or position, over 1,000 rows.

    It describes the model, not causes, and may combine values that never occur together. Any
    offset is taken as 0.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> found = fastelm.diagnostics.effect(fastelm.fit(X, 2 * X[:, 0], rng=0), X, 0)
    >>> np.allclose(found.average, 2 * found.values, atol=0.01)
    True
    """
    return effect_in(columns_for_effects(model, X, n_threads), column)


@dataclass(frozen=True, eq=False, repr=False)
class Interactions:
    """The result of `interactions`. It prints the ten strongest.

    Attributes
    ----------
    pairs : list of tuple of str
        The names of two columns each, the strongest pair first.
    strengths : ndarray
        The deviation of what each pair adds to `decision_function` beyond its columns' own effects.
    """

    pairs: list[tuple[str, str]]
    strengths: Array

    def __repr__(self) -> str:
        shown = zip(self.strengths[:10], self.pairs, strict=False)
        lines = [f"{s:<10.4g}  {a} × {b}" for s, (a, b) in shown if s]
        return "\n".join(["strength    pair", *lines]) if lines else "no columns act together"


def interactions(model: Model, X: Any, *, n_threads: int | None = None) -> Interactions:
    """Rank the pairs among the 30 columns that move the outputs most, over 400 rows of X.

    Two columns of each row are swapped for another row's, singly and together. Where their effects
    add up, the changes do too. The ranking describes the model; its first `pairs` suit `fit`.

    References
    ----------
    Friedman and Popescu (2008). Predictive learning via rule ensembles.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(500, 3))
    >>> model = fastelm.fit(X, X[:, 0] + X[:, 1] * X[:, 2], rng=0)
    >>> fastelm.diagnostics.interactions(model, X).pairs[0]
    ('x1', 'x2')
    """
    columns = Columns(model, gather(X, None, None)[0], n_threads, _PAIRED_ROWS)
    donors = np.random.default_rng(0).integers(
        columns.values.shape[1], size=(1, len(columns.features))
    )
    before = model._network.outputs(columns.features, columns.n_threads)

    def change(*swapped: int) -> Array:
        features, rows = (
            columns.features_with(dict.fromkeys(swapped, donors)),
            columns.features.copy(),
        )
        rows[:, features[0]] = features[1][0]
        return np.asarray(model._network.outputs(read_only(rows), columns.n_threads) - before)

    singles = list(map(change, range(len(columns.names))))
    sizes = np.array([np.abs(own).mean() for own in singles])
    kept = np.sort(np.argsort(-sizes, kind="stable")[:_PAIRED_COLUMNS]).tolist()
    pairs = list(itertools.combinations(kept, 2))
    excesses = (change(a, b) - singles[a] - singles[b] for a, b in pairs)
    strengths = np.array([rmse(own, 0 * own, None) / 2 for own in excesses])
    strengths[strengths < _ROUNDING * sizes.max()] = 0
    order = np.argsort(-strengths, kind="stable").tolist()
    named = [(columns.names[pairs[i][0]], columns.names[pairs[i][1]]) for i in order]
    return Interactions(named, frozen(strengths[order]))
