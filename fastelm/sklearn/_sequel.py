"""Go on from a fit with more rows, under its own loss and with its grids.

A sample of the earlier rows stands for them all. Its loss is tilted to be least at the fitted
readout, so it holds that in place as firmly as those rows would, and only new rows can move it.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize

from fastelm._data.dataset import Dataset
from fastelm._fit.entry import Fitted
from fastelm._fit.settings import Settings
from fastelm._inputs import targets
from fastelm._inputs.batch import Batch, check_batch
from fastelm._inputs.coding import Coding
from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.schemes import node_source
from fastelm._linalg.scaling import extremes
from fastelm._model.hidden_layer import published
from fastelm._model.model import Model
from fastelm._network.layer import Layer, joined
from fastelm._network.mapping import Mapper, require_finite_nodes
from fastelm._readout.losses import Loss
from fastelm._runtime.blas_threads import serial_blas
from fastelm._stream.late_levels import late_levels, with_level_nodes
from fastelm._stream.watch import warn_of_filled_columns
from fastelm._training.slopes import with_slopes
from fastelm.sklearn._absent_classes import HOPELESS, with_classes

_KEPT_ROWS = 5000  # of the earlier rows; once as many new ones have come, they count as earlier
_BENT_NODES, _ROWS_FOR_NODES = 128, 100  # a layer of fewer gets more, so that it can bend anew
_RIDGES = 30.0, 1.0, 1e-2, 1e-4, 1e-6, 1e-8  # as shares of each column's own curvature
_MOST_STEPS = 60


Rows = tuple[Array, Array, Array]  # features, y and weights


def _joined(first: Rows, second: Rows) -> Rows:
    X, y, weights = (read_only(np.concatenate(pair)) for pair in zip(first, second, strict=True))
    return X, y, weights


def _with_layer(model: Model, layer: Layer) -> Model:
    """The layer's new nodes come first and weigh nothing, and its new features come last."""
    n_features, n_nodes = model.hidden.n_features, layer.n_hidden - model.hidden.n_hidden
    more, grids, intervals = layer.n_features - n_features, model.grids, model.intervals
    changes: dict[str, Any] = {
        name: np.pad(rows, ((0, 0), (0, more)))
        for name in ("feature_range", "watched_range", "baseline")
        if (rows := getattr(model, name)) is not None
    }
    if grids and grids.widths is not None:
        grids = replace(grids, widths=np.pad(grids.widths, (0, more), constant_values=1))
    if intervals:
        columns = intervals.columns + more * (intervals.columns >= n_features)
        intervals = replace(intervals, columns=columns)
    weights = np.insert(model.output_weights, [0] * n_nodes, 0, axis=0)
    changes |= {"grids": grids, "intervals": intervals, "output_weights": weights}
    return replace(model, hidden=published(layer), **changes)


def _with_new_classes(model: Model, rows: Batch) -> Model:
    """A new class starts at its share of the rows."""
    assert model.classes is not None
    classes = np.union1d(model.classes, rows.y)
    if len(classes) == len(model.classes):
        return model
    is_new, wide = ~np.isin(classes, model.classes), with_classes(model, classes)
    shares = np.bincount(classes.searchsorted(rows.y), rows.all_weights, len(classes))
    lift = (HOPELESS + np.log(shares / shares.sum() + 1e-300)) * is_new
    weights, intercept = (part * model.sharpness for part in (wide.output_weights, wide.intercept))
    return replace(wide, output_weights=weights, intercept=intercept + lift, sharpness=1.0)


def _with_ranges(model: Model, rows: Dataset) -> Model:
    changes: dict[str, Any] = {}
    for name, values in (("feature", rows.X), ("watched", rows.X), ("target", rows.Y)):
        if (ends := getattr(model, f"{name}_range")) is not None:
            is_kept = name != "watched" or ends[0] < ends[1]
            changes[f"{name}_range"] = extremes(read_only(np.vstack([ends, values]))) * is_kept
    return replace(model, **changes)


class _Change:
    """The change of a readout that suits the new rows, which follow the `n_old` earlier ones."""

    def __init__(self, loss: Loss, H: Array, scores: Array, rows: Dataset, n_old: int) -> None:
        self._loss, self._scores, self._Y, self._n_old = loss, scores, rows.Y.T, n_old
        bends = loss.curvatures(scores, self._Y).mean(axis=0)
        bends = (bends + 0.01 * bends.mean()) * rows.all_weights()
        self._weights, self._H = rows.all_weights() / bends.sum(), H
        self._gram = H * (bends / bends.sum()) @ H.T
        self._tilt = loss.terms(scores, self._Y)[1] * self._weights
        self._unit = float(np.square(self._tilt).sum() * len(bends)) ** 0.5 + 1e-300
        self._tilt[:, n_old:] = 0

    def _solved(self, ridges: Array, weights: Array) -> Array:
        upper, unit = cholesky(self._gram + np.diag(ridges)), self._unit
        before = self._loss.losses(self._scores, self._Y)

        def change_of(whitened: Array) -> Array:
            return np.asarray(unit * solve_triangular(upper, whitened.reshape(len(upper), -1)))

        @np.errstate(over="ignore", invalid="ignore")
        def objective(whitened: Array) -> tuple[float, Array]:
            moves = (change := change_of(whitened)).T @ self._H
            losses, slopes = self._loss.terms(self._scores + moves, self._Y)
            pulls = ridges[:, None] * change
            value = ((losses - before) @ weights).sum() - np.vdot(self._tilt, moves)
            gradient = np.nan_to_num(self._H @ (slopes * weights - self._tilt).T + pulls)
            gradient = solve_triangular(upper, gradient, trans="T").ravel() / unit
            return (value + np.vdot(pulls, change) / 2) / unit**2, gradient

        start, options = np.zeros(len(upper) * len(self._Y)), {"maxiter": _MOST_STEPS}
        return change_of(minimize(objective, start, jac=True, method="L-BFGS-B", options=options).x)

    def best(self, is_penalised: Array, rng: np.random.Generator) -> Array:
        """Lower the ridge while each half of the new rows gains by what the other has taught."""
        new = self._n_old + rng.permutation(len(self._weights) - self._n_old)
        sizes = (self._gram.diagonal() + 1e-200) * np.where(is_penalised, 1, 1e-6)

        def held_losses(ridge: float, held: Array) -> Array:
            weights = self._weights.copy()
            weights[held] = 0
            scores = (
                self._scores[:, held] + self._solved(ridge * sizes, weights).T @ self._H[:, held]
            )
            losses = self._loss.losses(scores, self._Y[:, held]).sum(axis=0)
            return np.asarray(losses * self._weights[held])

        best, least = _RIDGES[0], None
        for ridge in _RIDGES if len(new) > 3 else ():
            losses = np.concatenate([held_losses(ridge, half) for half in np.array_split(new, 2)])
            if least is not None:
                gains = least - losses
                if not gains.sum() > gains.std() * len(gains) ** 0.5:
                    break
            best, least = ridge, losses
        return self._solved(best * sizes, self._weights)


@dataclass(frozen=True, eq=False)
class Sequel:
    """Estimators are pickled with it, so its fields may only grow."""

    model: Model  # of the earlier rows
    earlier: Rows  # a sample of them
    later: Rows
    seed: int

    @classmethod
    def of(cls, fitted: Fitted) -> Self:
        model, problem, _ = fitted
        whole = problem.in_proportion()
        rows = whole.sample(_KEPT_ROWS, problem.rng)
        y, weights = rows.Y, rows.all_weights()
        if model.classes is not None:  # a sample is topped up with rare classes
            totals, found = (
                np.bincount(np.asarray(own.codes), own.all_weights()) for own in (whole, rows)
            )
            y, weights = model.classes[rows.codes], weights * totals[rows.codes] / found[rows.codes]
        weights = weights * (problem.total_weight / weights.sum())
        kept = np.array(rows.X), np.array(y), weights
        return cls(
            model, kept, (kept[0][:0], kept[1][:0], weights[:0]), int(problem.rng.integers(2**62))
        )

    def with_rows(self, X: Any, y: Any, sample_weight: Array | None) -> "Sequel":
        model, layer = self.model, self.model.hidden
        batch = check_batch(X, y, sample_weight, layer, model.task)
        old_y = self.earlier[1]
        targets.require_alike(batch.y, old_y[:0, 0] if old_y.shape[1:] == (1,) else old_y[:0])
        features = batch.X
        if layer.encoder and len(batch.y):
            warn_of_filled_columns(layer.encoder, batch.X)
            for column, levels in late_levels(layer, batch.X).items():
                model = _with_layer(model, with_level_nodes(model.hidden, column, levels))
            features = model._features(X, 1)
            features = features if sample_weight is None else features[sample_weight > 0]
        elif not len(batch.y):
            return self
        more = (0, 0), (0, model.hidden.n_features - layer.n_features)
        earlier, later = ((np.pad(part[0], more), *part[1:]) for part in (self.earlier, self.later))
        new = features, batch.y.reshape(-1, *old_y.shape[1:]), batch.all_weights
        return Sequel(model, earlier, _joined(later, new), self.seed)

    def updated(self, settings: Settings) -> tuple[Model, "Sequel"]:
        """Return the model of all the rows, and what is to go on from it."""
        if not len(self.later[1]):
            return self.model, self
        X, y, weights = _joined(self.earlier, self.later)
        rng, batch = np.random.default_rng(self.seed), Batch(X, y, weights)
        model = self.model if self.model.classes is None else _with_new_classes(self.model, batch)
        with serial_blas:
            model = self._moved(model, batch, settings, rng)
        if len(self.later[1]) < _KEPT_ROWS:
            return model, self
        keys = rng.exponential(size=len(y)) / weights  # the heavier are the likelier to be kept
        kept = np.argsort(keys)[:_KEPT_ROWS]
        chances = -np.expm1(-keys[kept[-1]] * weights[kept])
        earlier = X[kept], y[kept], weights[kept] / chances
        return model, Sequel(model, earlier, (X[:0], y[:0], weights[:0]), self.seed + 1)

    def _moved(
        self, model: Model, batch: Batch, settings: Settings, rng: np.random.Generator
    ) -> Model:
        rows, n_old = settings.problem(batch, Coding(model.classes)), len(self.earlier[1])
        scores = model._network.outputs(rows.X, rows.n_threads).T
        loss = settings.solver._loss_for(rows).in_given_units().suited(scores, rows.Y.T)
        layer, new = model.hidden, rows.take(np.arange(n_old, rows.n_rows))
        is_open = rows.is_open and layer.activation != "radial"
        if is_open and layer.n_hidden < _BENT_NODES and new.n_rows >= _ROWS_FOR_NODES:
            teacher = with_slopes(new, loss, scores[:, n_old:])
            more = node_source(layer, teacher, _BENT_NODES, rng, False).draw(_BENT_NODES)
            model = _with_layer(model, joined([more, layer]))
        H = Mapper(model.hidden).transform(rows.X, rows.n_threads, transposed=True)
        if model.grids:
            H = np.vstack([H, model.grids.sums(rows.X, rows.n_threads).T])
        require_finite_nodes(H)
        origin = H @ rows.all_weights() / rows.all_weights().sum() * rows.intercept
        is_used = np.append(np.ptp(H, axis=1) > 1e-9 * np.abs(origin), rows.intercept)
        H = np.vstack([H - origin[:, None], np.ones(rows.n_rows)])
        change, is_node = np.zeros((len(H), len(scores))), np.arange(len(H)) < len(origin)
        change[is_used] = _Change(loss, H[is_used], scores, rows, n_old).best(is_node[is_used], rng)
        shift = (change[-1] - origin @ change[:-1]).reshape(model.intercept.shape)
        weights = model.output_weights + change[:-1].reshape(model.output_weights.shape)
        model = replace(model, output_weights=weights, intercept=model.intercept + shift)
        means = np.average(model._network.outputs(rows.X, rows.n_threads), 0, rows.all_weights())
        return _with_ranges(replace(model, mean_outputs=means), new)
