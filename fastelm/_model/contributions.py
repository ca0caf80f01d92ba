"""Each of the user's columns' share in each row's output."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastelm._inputs.offsets import with_offsets
from fastelm._kernels.arrays import Array
from fastelm._linalg.sparse import dense_columns
from fastelm._network.layer import Layer
from fastelm._network.mapping import Network
from fastelm._network.shares import Shares
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.memory import require_memory
from fastelm._runtime.records import public
from fastelm._runtime.threads import share_out, split_rows
from fastelm._table.table import as_levels

if TYPE_CHECKING:
    from fastelm._model.model import Model

_LONGEST_CELL = 24
_TILE_ROWS, _TILE_VALUES = 256, 2_000_000


@public
@dataclass(frozen=True, eq=False)
class Contributions:
    """The result of `Model.contributions`. ``shap.Explanation(**vars(result))`` takes it.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_columns) or (n_samples, n_columns, n_outputs)
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        The mean output over the training rows, plus any offset. With a row's values it makes up
        the row's `decision_function`, or for classes its log odds.
    feature_names : list of str
        Those of the columns.

    References
    ----------
    Sundararajan, Taly and Yan (2017). Axiomatic attribution for deep networks.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> found = fastelm.fit(X, 3 * X[:, 1], rng=0).contributions([[1, 1]])
    >>> np.abs(found.values).round()
    array([[0., 3.]])
    """

    __slots__ = ("__dict__", "_cells")  # which `vars` must not show

    values: Array
    base_values: Array
    feature_names: list[str]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self)

    def _labels(self, row: int) -> list[str]:
        """Return the columns' names, with this row's cells where they are known."""
        if (cells := getattr(self, "_cells", None)) is None:
            return self.feature_names
        return [
            f"{name} = {cell}" for name, cell in zip(self.feature_names, cells(row), strict=True)
        ]


def _shown(cell: Any) -> str:
    text = f"{cell:.6g}" if isinstance(cell, float) else str(cell).removesuffix("T00:00:00")
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"


def _cells_of(rows: Any, row: int) -> list[str]:
    one = rows[np.array([row % len(rows)])]
    if not hasattr(one, "forms"):
        return list(map(_shown, dense_columns(one, slice(None))[0].tolist()))
    columns = (as_levels(*column) for column in zip(one.values, one.forms, strict=True))
    return [_shown(form.levels[int(at[0])]) if at[0] == at[0] else "blank" for at, form in columns]


def explained(model: "Model", X: Any, offset: Any, n_threads: int) -> Contributions:
    rows: Any
    if encoder := model.hidden.encoder:
        features = encoder._features(encoder._values(rows := encoder._table_of(X)), None, n_threads)
    else:
        features = model._features(X, n_threads)
        rows = features.copy() if isinstance(features, np.ndarray) else features
    values = model._shares(features, model._scores_of(features, n_threads), n_threads)
    base = np.tile(model._shares.base, (len(values), 1))
    base = with_offsets(base, model._offsets(offset, X, len(base)), "identity")
    if model.task != "regression":  # one score stands for the pair of classes (-s, s)
        gain = model.sharpness * (1 + (model.classes is None or len(model.classes) == 2))
        values, base = gain * values, gain * base
    names = model.feature_names or [f"x{column}" for column in range(values.shape[1])]
    values = values.reshape(*values.shape[:2], *model.intercept.shape)
    found = Contributions(values, model._response.shaped(base), list(names))
    object.__setattr__(found, "_cells", partial(_cells_of, rows))
    return found


class _Gap(NamedTuple):
    """The time between two dates, as a feature. Its share follows from how far each one moved."""

    feature: int
    columns: tuple[int, int]  # the later and the earlier
    earlier: int  # the feature that is the earlier date
    gain: float  # by which that one lowers the gap
    part: float  # of the two dates' variance, that is the earlier one's


def _gaps(layer: Layer) -> Iterator[_Gap]:
    recipes = layer.encoder._recipes if layer.encoder else []
    firsts = np.cumsum([0, *(len(recipe.names) for recipe in recipes)]).tolist()
    numbers = {
        (r.column, r.minus): (first, r.constants[1])
        for r, first in zip(recipes, firsts, strict=False)
        if (r.operation, r.part, r.row) == ("number", "", 0)
    }
    for (later, earlier), (feature, scale) in numbers.items():
        if earlier >= 0:
            (own, size), (_, other) = numbers[earlier, -1], numbers[later, -1]
            yield _Gap(feature, (later, earlier), own, size / scale, size**2 / (size**2 + other**2))


class ColumnShares:
    """Without a baseline, shares are measured from the layer's centre."""

    def __init__(
        self,
        layer: Layer,
        network: Network,
        intercept: Array,
        baseline: Array | None,
        means: Array | None,
    ) -> None:
        features = np.arange(layer.n_features)
        columns = layer.encoder._feature_columns if layer.encoder else np.array([features] * 2)
        baseline = layer.center[None] if baseline is None else baseline
        self._shares = Shares(network, intercept.reshape(-1), baseline, columns[0])
        self.base, shape = self._shares.base, (layer.n_inputs, layer.n_features)
        places = columns.ravel(), np.tile(features, 2)
        self._owners = csr_array((np.full(columns.size, 0.5), places), shape)
        self._dropped, self._middle = list(layer._columns[1]), baseline.mean(axis=0)
        self._gaps: list[tuple[_Gap, Array]] = []
        self._shifts: Array | float = 0.0
        if gaps := list(_gaps(layer)):
            moves, own = baseline - self._middle, self._shares(baseline)
            for gap in gaps:
                move = moves[:, gap.feature]
                self._gaps.append((gap, move @ own[:, gap.feature] / (move @ move + 1e-300)))
        if means is not None:
            # The baseline's rows are few and made up. Each column bears its share of their error.
            sizes = np.abs(self._by_column(baseline)).mean(axis=0)
            self._shifts = sizes / (sizes.sum(axis=0) + 1e-300) * (self.base - means)
            self.base = np.where(sizes.any(axis=0), means, self.base)

    def _by_column(self, X: Array) -> Array:
        shares = self._shares(X)
        by_column = self._owners @ shares.transpose(1, 0, 2).reshape(X.shape[1], -1)
        by_column = by_column.reshape(len(by_column), len(X), -1)
        for gap, slopes in self._gaps:
            own, moves = shares[:, gap.feature], (X - self._middle) * (X[:, [gap.feature]] != 0)
            bent = own - np.outer(moves[:, gap.feature], slopes)
            earlier = gap.part * bent - gap.gain * np.outer(moves[:, gap.earlier], slopes)
            by_column[list(gap.columns)] += np.multiply.outer([-1, 1], earlier - own / 2)
        by_column[self._dropped] = 0
        return np.asarray(by_column.transpose(1, 0, 2) + self._shifts)

    def __call__(self, X: Any, outputs: Array, n_threads: int) -> Array:
        """Return (n_rows, n_columns, n_outputs), adding up to `outputs` less the base.

        Any part of them that is due to clipping or rounding is shared in proportion to size.
        """
        shape = len(outputs), self._owners.shape[0], len(self.base)
        require_memory(8.0 * np.prod(shape), "the contributions", "pass fewer rows at a time")
        values = np.empty(shape)

        def work(tiles: Iterator[slice]) -> None:
            for rows in tiles:
                own = self._by_column(np.ascontiguousarray(dense_columns(X[rows], slice(None))))
                sizes = np.abs(own) / (np.abs(own).sum(axis=1, keepdims=True) + 1e-300)
                values[rows] = own + sizes * (outputs[rows] - self.base - own.sum(axis=1))[:, None]

        size = min(_TILE_ROWS, _TILE_VALUES // (X.shape[1] * shape[2]) + 1)
        with serial_blas:
            share_out(work, split_rows(len(outputs), size, n_threads), n_threads)
        return values
