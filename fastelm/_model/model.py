"""The fitted model."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from fastelm._data.storage import gather, is_chunked, map_beside, map_chunks
from fastelm._holdout.metrics import r_squared
from fastelm._inputs.coding import Coding
from fastelm._inputs.features import (
    as_clean_features,
    check_features,
    no_rows_error,
)
from fastelm._inputs.numbers import require_finite
from fastelm._inputs.offsets import check_offsets, require_suitable, with_offsets
from fastelm._inputs.pairing import require_same_order
from fastelm._inputs.targets import require_comparable
from fastelm._kernels.arrays import Array
from fastelm._kernels.rows import all_finite
from fastelm._model.files import formats
from fastelm._model.files.archive import read_archive, write_archive
from fastelm._model.files.atomic import FilePath
from fastelm._model.files.migrations import restore, with_header
from fastelm._model.files.schema import Entries, pack, unpack
from fastelm._model.hidden_layer import HiddenLayer, layer_from
from fastelm._model.transform import read_along, transform, without_overflow
from fastelm._model.validity import checked_fields
from fastelm._network.derivatives import Gradient
from fastelm._network.grids import Grids
from fastelm._network.intervals import Intervals, Rows, likely_sets
from fastelm._network.mapping import Mapper, Network
from fastelm._network.ranges import (
    FEWEST_RANGE_ROWS,
    output_limits,
    warn_if_moved,
    warn_of_strays,
    widened,
)
from fastelm._network.response import Response
from fastelm._network.spread import Spread, Support
from fastelm._network.swaps import swap_effects
from fastelm._runtime.records import cached, public
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers import report_type
from fastelm._training.report import Report

if TYPE_CHECKING:
    from fastelm._model.contributions import ColumnShares, Contributions


@public
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Model:
    """A fitted ELM, made by `fit` or `load`. It is immutable and safe to call from many threads.

    Its outputs are ``transform(X) @ output_weights + intercept``. Methods take X as `fit` does,
    and `n_threads`, which defaults to all cores. A Dask X gives a lazy Dask array. A model
    that was fitted with an `offset` needs one.

    Attributes
    ----------
    hidden : HiddenLayer
        The smooth nodes, which beside grids may all be straight. A fit on them has no grids.
    grids : object or None
        Any grids of threshold nodes. Their sum is one more column of H for each output.
    output_weights : ndarray of shape (n_hidden,) or (n_hidden, n_outputs)
        1-D for a 1-D y and for two classes.
    intercept : ndarray of shape () or (n_outputs,)
    report : Report
    classes : ndarray or None
        The sorted labels; None for regression.
    sharpness : float or ndarray
        Probabilities are softmax(sharpness · scores). Several labels may each have their own.
    dtype : {"float64", "float32"}
        The type in which H is computed. Predictions are always float64.
    feature_range, target_range : ndarray of shape (2, n_features) and (2, n_outputs), or None
        For regression, the least and greatest values in a sample of X, and in y. `predict` warns of
        outputs more than half of y's range outside it.
    watched_range : ndarray of shape (2, n_features), or None
        A batch that lies wholly outside it in a feature warns. Unwatched features have none.
    n_range_rows : int or None
        The rows that those ranges are of. Under 30, the warning takes them as twice as wide.
    is_clipped : bool
        Whether outputs are held within `target_range`, as for raw tables and log links.
    link : {"identity", "log", "logit"}
        With "log", as for counts and costs, predictions are the exponential of the outputs. "logit"
        is for a multilabel task, where each output is the score of one label against its absence.
    intervals : object or None
        The calibration for `predict_interval`. Set it to None in a copy with other weights.
    baseline : ndarray of shape (n_rows, n_features), or None
        Made-up rows of features, against which `contributions` are measured.
    takes_offset : bool
    mean_outputs : ndarray of shape (n_outputs,), or None
        Over the training rows, without offsets: the base value of `contributions`.
    set_masses : ndarray or None
        The calibration for `predict_set`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> model = fastelm.fit(X, X[:, 0] > 0, rng=0)
    >>> model.predict([[2, 0], [-2, 0]])
    array([ True, False])
    """

    hidden: HiddenLayer
    output_weights: Array
    intercept: Array
    report: Report
    classes: Array | None = None
    sharpness: float | Array = 1.0
    dtype: str = "float64"
    feature_range: Array | None = None
    target_range: Array | None = None
    n_range_rows: int | None = None
    is_clipped: bool = False
    link: str = "identity"
    intervals: Intervals | None = None
    grids: Grids | None = None
    watched_range: Array | None = None
    baseline: Array | None = None
    takes_offset: bool = False
    set_masses: Array | None = None
    mean_outputs: Array | None = None

    def __post_init__(self) -> None:
        vars(self).update(checked_fields(self))

    @cached
    def _network(self) -> Network:
        ends = self.target_range
        limits = None if ends is None else output_limits(widened(ends, self.n_range_rows))
        if self.link == "log":  # none is too low, since a mean of 0 is near any range
            highest = np.full(self.intercept.size, 1e300) if limits is None else limits[1]
            limits = np.array([np.full(len(highest), -np.inf), np.log(np.maximum(highest, 1e-300))])
        mapper = Mapper(self.hidden, self.dtype)
        return Network(mapper, self.output_weights, self.intercept, limits, self.grids)

    @cached
    def _response(self) -> Response:
        limits = self.target_range if self.is_clipped else None
        is_flat = self.output_weights.ndim == 1
        return Response(self.link, self.classes, self.sharpness, limits, is_flat)

    @property
    def n_hidden(self) -> int:
        """The columns of H: the smooth nodes, and those of any grids."""
        return self.hidden.n_hidden + (self.grids.n_outputs if self.grids else 0)

    @property
    def task(self) -> str:
        """One of "regression", "classification" and "multilabel"."""
        if self.classes is None:
            return "multilabel" if self.link == "logit" else "regression"
        return "classification"

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The column names, if the model was fitted on a data frame."""
        return self.hidden.encoder.names if self.hidden.encoder else self.hidden.feature_names

    def transform(self, X: Any, *, n_threads: int | None = None) -> Array:
        """Return H, of shape (n_samples, n_hidden)."""
        return transform(self.hidden, X, dtype=self.dtype, n_threads=n_threads, grids=self.grids)

    def _features(self, X: Any, n_threads: int) -> Any:
        """Return X as the layer takes it. Whether an array is finite is left to check."""
        checked = as_clean_features(X, self.hidden)
        return check_features(X, self.hidden, n_threads)[0] if checked is None else checked

    def _offsets(self, offset: Any, X: Any, n_rows: int) -> Array | None:
        if (offset is None) == self.takes_offset:
            raise ValueError(
                "this model was fitted with an offset; pass offset=, with one for each row"
                if self.takes_offset
                else "this model was fitted without an offset; leave it out, or pass one to fit"
            )
        if offset is None:
            return None
        require_same_order({"X": X, "offset": offset})
        offsets = check_offsets(offset, n_rows)
        require_suitable(offsets, self.intercept.size, self.link == "log")
        return offsets

    def _outputs(self, X: Any, offset: Any, n_threads: int | None) -> Array:
        n_threads = resolve_threads(n_threads)
        outputs = self._outputs_of(self._features(X, n_threads), n_threads)
        if offset is None and not self.takes_offset:
            return outputs
        return with_offsets(outputs, self._offsets(offset, X, len(outputs)), self.link)

    def _outputs_of(self, features: Any, n_threads: int) -> Array:
        """Return the scores of classes, or the predicted values, without offsets; 2-D."""
        if not isinstance(features, np.ndarray):
            return self._checked_outputs(features, n_threads)[0]
        if (outputs := self._network.outputs_of_few(features)) is not None:
            outputs, has_warned = self._response.finished(outputs), False
        else:
            require_finite("X", features)
            outputs, has_warned = self._checked_outputs(features, n_threads)
        if len(features) >= FEWEST_RANGE_ROWS and self.watched_range is not None and not has_warned:
            layer = self.hidden
            warn_if_moved(features, self.watched_range, layer.feature_names, layer._extrapolates)
        return outputs

    def _checked_outputs(self, features: Any, n_threads: int) -> tuple[Array, bool]:
        """Also return whether any strayed so far as to cause a warning."""
        outputs = without_overflow(self._network.outputs(features, n_threads))
        outputs = self._response.finished(outputs)
        if self.link != "identity":
            without_overflow(outputs)
        if self.feature_range is None or self.target_range is None:
            return outputs, False
        # With a given ridge or no intercept, wild outputs between the rows may be meant.
        is_tuned = getattr(self.report, "ridges", None) is not None and bool(self.intercept.any())
        n_rows, names = self.n_range_rows, self.hidden.feature_names
        ranges = widened(self.feature_range, n_rows), widened(self.target_range, n_rows)
        return outputs, warn_of_strays(features, outputs, ranges, names, is_tuned)

    def decision_function(
        self, X: Any, *, offset: Any = None, n_threads: int | None = None
    ) -> Array:
        """Return the readout's raw outputs.

        There is one column per class, except that two classes share a 1-D score that is positive
        for ``classes[1]``. For regression this equals `predict`, or with a log link its log.
        """
        if is_chunked(X):
            return map_chunks(self.decision_function, X, self.hidden, n_threads, offset)
        features = self._features(X, n_threads := resolve_threads(n_threads))
        scores = self._scores_of(features, n_threads)
        offsets = self._offsets(offset, X, len(scores))
        return self._response.shaped(with_offsets(scores, offsets, "identity"))

    def _scores_of(self, features: Any, n_threads: int) -> Array:
        if self.link != "log":
            return self._outputs_of(features, n_threads)
        if isinstance(features, np.ndarray):
            require_finite("X", features)
        return without_overflow(self._network.outputs(features, n_threads))

    def predict(self, X: Any, *, offset: Any = None, n_threads: int | None = None) -> Array:
        """Return predicted values, or for classification the predicted labels."""
        if is_chunked(X):
            return map_chunks(self.predict, X, self.hidden, n_threads, offset)
        return self._response.predictions(self._outputs(X, offset, n_threads))

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, n_threads: int | None = None
    ) -> tuple[Array, Array]:
        """Return (low, high), each shaped like the predictions, between which new y's will lie.

        The bounds are calibrated on the training rows' out-of-sample errors. They hold `coverage`
        of new rows on average, if those are drawn as validation assumed: like the training rows,
        or as `groups` and `ordered` say. Rows count by their `sample_weight`, and each output is
        covered by itself.
        """
        levels = self._calibration("predict_interval").ends_of(coverage)
        bounds = self._quantiles(levels, X, offset=offset, n_threads=n_threads)
        return bounds[:, 0], bounds[:, 1]

    def predict_quantiles(
        self, X: Any, levels: Sequence[float], *, offset: Any = None, n_threads: int | None = None
    ) -> Array:
        """Return the values below which these shares of new y's will lie. They never cross.

        The shape is (n_samples, n_levels), and then any outputs. They come from the calibration of
        `predict_interval`, and hold as it does.
        """
        checked = self._calibration("predict_quantiles").checked_levels(levels)
        return self._quantiles(checked, X, offset=offset, n_threads=n_threads)

    def _calibration(self, method: str) -> Intervals:
        if self.task != "regression":
            raise ValueError(f"{method} needs a regression model; use predict_proba")
        if self.intervals is None:
            raise ValueError(
                "this model has no calibration for intervals; fit it again on two or more rows, "
                "with the default solver, or with least squares or a GLM and ridge='auto'"
            )
        return self.intervals

    def _quantiles(
        self, levels: Array, X: Any, *, offset: Any = None, n_threads: int | None = None
    ) -> Array:
        if is_chunked(X):
            return map_chunks(partial(self._quantiles, levels), X, self.hidden, n_threads, offset)
        assert self.intervals is not None
        n_threads, is_new = resolve_threads(n_threads), None
        if encoder := self.hidden.encoder:
            values = encoder._read(X)
            features, is_new = encoder._features(values, None, n_threads), encoder._unknown(values)
        else:
            features = self._features(X, n_threads)
        outputs = self._outputs_of(features, n_threads)
        offsets = self._offsets(offset, X, len(outputs))
        rows = Rows(features, with_offsets(outputs, offsets, self.link), offsets, is_new)
        bounds = self.intervals.at(rows, levels)
        return np.moveaxis(bounds, 0, 1).reshape(-1, len(levels), *self.intercept.shape)

    def predict_proba(self, X: Any, *, offset: Any = None, n_threads: int | None = None) -> Array:
        """Return the probability of each class, in the order of `classes`, or of each label."""
        if self.task == "regression":
            raise ValueError(
                "predict_proba needs a classifier, but this model does regression; "
                "fit with task='classification'"
            )
        if is_chunked(X):
            return map_chunks(self.predict_proba, X, self.hidden, n_threads, offset)
        return self._response.probabilities(self._outputs(X, offset, n_threads))

    def predict_set(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, n_threads: int | None = None
    ) -> Array:
        """Return which of the `classes` each row may have, as (n_samples, n_classes) booleans.

        A set has the likeliest classes, and is never empty. It holds the true class in at least
        `coverage` of new rows, and by its own probabilities misses no row 1.5 times as often.
        """
        if self.classes is None:
            raise ValueError(
                "predict_set needs a model of one class a row; use predict_interval for numbers"
            )
        if is_chunked(X):
            own = partial(self.predict_set, coverage=coverage)
            return map_chunks(own, X, self.hidden, n_threads, offset)
        chances = self.predict_proba(X, offset=offset, n_threads=n_threads)
        return likely_sets(chances, coverage, self.set_masses)

    def gradient(
        self,
        X: Any,
        columns: Sequence[str | int] | None = None,
        *,
        offset: Any = None,
        n_threads: int | None = None,
    ) -> Array:
        """Return the derivatives of the predictions by the columns of X, in their own units.

        They are exact, except that grids are steps: a model with those gives the slope through
        them, measured over about a third of each column's spread.

        The shape is (n_samples, n_columns) for a 1-D y, and else (n_samples, n_outputs, n_columns).
        A classifier's are those of its probabilities; with two classes, of that of ``classes[1]``.
        `columns` picks some by name or position. A raw table needs that, since its categories and
        dates have no derivative.
        """
        if is_chunked(X):
            return map_chunks(
                partial(self.gradient, columns=columns), X, self.hidden, n_threads, offset
            )
        layer, n_threads = self.hidden, resolve_threads(n_threads)
        if columns is None and not layer.encoder:
            features = self._features(X, n_threads)
            if isinstance(features, np.ndarray) and not all_finite(features):
                require_finite("X", features)
            slopes = self._slopes(features, None, n_threads)
        else:
            features, along = read_along(
                layer,
                X,
                "columns",
                range(layer.n_inputs) if columns is None else columns,
                n_threads,
            )
            parts = [(c, part) for c, direction in enumerate(along) for part in direction.parts]
            by_part = self._slopes(features, [part.feature for _, part in parts], n_threads)
            slopes = np.zeros((*by_part.shape[:2], len(along)))
            for own, (column, part) in zip(np.moveaxis(by_part, 2, 0), parts, strict=True):
                slopes[:, :, column] += own * (part.slope[:, None] * layer.scale[part.feature])
        offsets = self._offsets(offset, X, len(slopes))
        if not self._response.is_plain:
            slopes = self._response.slopes(self._outputs_of(features, n_threads), offsets, slopes)
        return without_overflow(slopes[:, 0] if self.output_weights.ndim == 1 else slopes)

    @cached
    def _gradient(self) -> Gradient:
        shares = self.grids and self.grids.smooth_shares
        weights = self._network.output_weights
        return Gradient(self._network.mapper, weights if shares is None else weights / shares)

    def _slopes(self, features: Any, wanted: Sequence[int] | None, n_threads: int) -> Array:
        slopes = self._gradient(features, n_threads)
        slopes = slopes if wanted is None else slopes[:, :, wanted]
        if self.grids and self.grids.widths is not None:
            steps = self.grids.slopes(features, wanted, n_threads)
            slopes += np.einsum("igf,gk->ikf", steps, self._network.grid_weights)
        return slopes

    def contributions(
        self, X: Any, *, offset: Any = None, n_threads: int | None = None
    ) -> "Contributions":
        """Return each column's share in each row's `decision_function`, or for classes log odds.

        The shares add up exactly, and a column that the model ignores gets 0. They approximate
        Shapley values, which in an additive model are exact. All of X is read into memory.
        """
        from fastelm._model.contributions import explained  # few programs need its imports

        X, *_, offset = gather(X, None, None, None, offset)
        return explained(self, X, offset, resolve_threads(n_threads))

    @cached
    def _effects(self) -> Array | None:
        """The deviation of each column's effect on each output."""
        if self.baseline is None:
            return None
        return swap_effects(self._network, self.baseline, self.hidden._owners, self.hidden.n_inputs)

    @cached
    def _shares(self) -> "ColumnShares":
        from fastelm._model.contributions import ColumnShares

        return ColumnShares(
            self.hidden, self._network, self.intercept, self.baseline, self.mean_outputs
        )

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        n_threads: int | None = None,
    ) -> float:
        """Return the share of rows that are wholly right, or R² averaged over the outputs."""
        predicted, values, weights, *_ = map_beside(
            self.predict, X, (y, sample_weight, None, offset), self.task, n_threads
        )
        return self._score_of(predicted, values, weights)

    def _score_of(self, predicted: Array, values: Array, weights: Array | None) -> float:
        if weights is not None and not weights.any():
            raise no_rows_error()
        if self.classes is None:
            Y = Coding().code(values, None)[0]
            if Y.shape != (predicted := predicted.reshape(len(Y), -1)).shape:
                raise ValueError(
                    f"y has {Y.shape[1]} outputs, but the model has {predicted.shape[1]}"
                )
            if self.link == "logit":
                return float(np.average(((Y > 0) == predicted).all(axis=1), weights=weights))
            return r_squared(Y, predicted, weights)
        require_comparable(values, self.classes)
        return float(np.average(values == predicted, weights=weights))

    def save(self, path: FilePath) -> None:
        """Write the model to exactly `path`, as plain arrays in .npz format, for `load`.

        If saving fails, a file already at `path` is left whole.
        """
        write_archive(path, self._entries())

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _entries(self) -> Entries:
        solver, task = self.report.solver, self.task
        values = self._fields() | {"solver": solver, "task": task}
        return with_header(formats.MODEL, pack(formats.model_schema(solver, task), values))

    def __getstate__(self) -> dict[str, Any]:
        # No file can hold a user's subclass, so that pickles its fields, as format 1 did.
        modules = {type(part).__module__ for part in (self, self.hidden, self.report)}
        is_ours = modules == {"fastelm"} and hasattr(self.report, "solver")
        return self._entries() if is_ours else self._fields()

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format" in state:
            state = restore(state, "the pickle", formats.MODEL, _fields_from)
        vars(self).update(state)
        self.__post_init__()

    def _repr_html_(self) -> str:
        return self.report._repr_html_()

    def __repr__(self) -> str:
        classes = "" if self.classes is None else f", n_classes={len(self.classes)}"
        return (
            f"Model(task={self.task!r}, solver={self.report.solver!r}, "
            f"n_features={self.hidden.n_features}, n_hidden={self.n_hidden}{classes})"
        )


def require_model(model: object) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"model must be a fastelm.Model, got {type(model).__name__}; "
            "a fitted scikit-learn estimator has one as model_"
        )
    return model


def _intervals_from(values: dict[str, Any]) -> Intervals:
    if spread := values["spread"]:
        spread = Spread(
            **spread | {n: spread[n] and Grids(**spread[n]) for n in ("sizes", "tails")}
        )
    support = values["support"] and Support(**values["support"])
    parts: dict[str, Any] = {"spread": spread, "support": support}
    return Intervals(**values | parts)


def _fields_from(entries: Entries) -> dict[str, Any]:
    values = unpack(formats.model_schema(entries.get("solver"), entries.get("task")), entries)
    del values["task"]
    report = report_type(values.pop("solver"))(**values["report"])
    return values | {
        "hidden": layer_from(values["hidden"]),
        "report": report,
        "is_clipped": bool(values["is_clipped"]),
        "takes_offset": bool(values["takes_offset"]),
        "link": values["link"] or "identity",
        "intervals": values["intervals"] and _intervals_from(values["intervals"]),
        "grids": values["grids"] and Grids(**values["grids"]),
    }


@public
def load(path: FilePath) -> Model:
    """Read a model written by `Model.save`. Nothing in the file is executed.

    Raises
    ------
    FileFormatError
        A ValueError: the file is damaged, foreign, or from a newer release.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> fastelm.fit(X, X[:, 0], n_hidden=5).save("model.npz")
    >>> fastelm.load("model.npz").n_hidden
    5
    """
    return read_archive(path, formats.MODEL, lambda entries: Model(**_fields_from(entries)))
