"""What the scikit-learn estimators share: nested parameters, validation, and `partial_fit`."""

import dataclasses
from importlib import import_module
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fastelm._data.dask_blocks import is_frame
from fastelm._data.sample import spread_rows
from fastelm._data.storage import gather
from fastelm._fit.entry import Fitted, fit_rows
from fastelm._fit.settings import Settings, check_settings
from fastelm._inputs.features import check_features, check_weights
from fastelm._inputs.frames import Frame, match_columns
from fastelm._inputs.numbers import NotNumbersError
from fastelm._inputs.pairing import require_same_order
from fastelm._inputs.records import as_named_rows
from fastelm._kernels.arrays import Array, read_only
from fastelm._layers.schemes import RandomNodes, check_hidden
from fastelm._model.model import Model
from fastelm._network.layer import Layer, same_nodes
from fastelm._runtime.extras import needs_extra
from fastelm._runtime.messages import column_names
from fastelm._runtime.threads import resolve_threads
from fastelm._solvers import FAMILIES, SOLVERS, check_solver, solver_type
from fastelm._solvers.auto import Auto
from fastelm._solvers.least_squares import LeastSquares
from fastelm._stream.after_fit import stream_after
from fastelm._stream.stream import Stream
from fastelm._table.strays import warn_of_blank_column
from fastelm._training.protocol import ContestSolver, Solver
from fastelm.sklearn._sequel import Sequel
from fastelm.sklearn._stand_ins import without_rows

with needs_extra("sklearn", "scikit-learn"):
    from sklearn.base import BaseEstimator, is_classifier
    from sklearn.utils import check_array, check_random_state, check_X_y
    from sklearn.utils.validation import check_is_fitted, validate_data

_IMPORTANCE_ROWS = 200
_SETTINGS_OBJECTS = {"solver": check_solver, "hidden": check_hidden}


def _fields(settings: Any) -> dict[str, Any]:
    """An object from an older pickle lacks the newer fields, and takes them from its class."""
    names = (
        [f.name for f in dataclasses.fields(settings)]
        if dataclasses.is_dataclass(settings)
        else vars(settings)
    )
    return {name: getattr(settings, name) for name in names}


def _is_raw(X: Any) -> bool:
    """Whether X is more than numbers. Other faults are left for scikit-learn to name."""
    try:
        check_features(X)
    except (TypeError, ValueError) as error:
        return isinstance(error, NotNumbersError)
    return False


def _unknown_frame(X: Any, layer: Layer | None) -> Frame | None:
    """Return rows with names as a frame, unless every release of scikit-learn sees those names."""
    if type(X).__name__ == "DataFrame" or (type(X) is np.ndarray and X.ndim != 1):
        return None
    return as_named_rows(X, *(layer._columns if layer else ()))


def _with_blanks_filled(X: Any, layer: Layer) -> Any:
    """A fold may happen to have no blank. It then reads one as an encoder would, as usual."""
    if not (isinstance(X, np.ndarray) and X.dtype.kind == "f" and (is_blank := np.isnan(X)).any()):
        return X
    for column in np.flatnonzero(is_blank.all(axis=0) & layer.weights.any(axis=1)):
        warn_of_blank_column(column_names([column], layer.feature_names), len(X))
    return np.where(is_blank, layer.center, X)


class Estimator(BaseEstimator):
    # An older pickle has none of these.
    encode: Any = "auto"
    categorical: Any = None

    def _takes_raw(self, X: Any, reset: bool) -> bool:
        """Whether X has to reach the model as it is: for an encoder, or to keep its names."""
        if _unknown_frame(X, None if reset else self.model_.hidden):
            return True
        if not reset:
            return self.model_.hidden.encoder is not None
        if isinstance(self.hidden, Layer):
            return self.hidden.encoder is not None
        return bool(self.encode) and (
            self.encode is True or self.categorical is not None or _is_raw(X)
        )

    def _features(self, X: Any, reset: bool, **options: Any) -> Any:
        if not self._takes_raw(X, reset):
            return validate_data(self, X, reset=reset, **options)
        return self._raw_rows(X, reset)

    def _raw_rows(self, X: Any, reset: bool) -> Any:
        if frame := _unknown_frame(X, None if reset else self.model_.hidden):
            if reset:
                self.feature_names_in_ = np.array(frame.names, object)
                self.n_features_in_ = len(frame.names)
            return frame
        X = X if hasattr(X, "shape") else np.asarray(X, dtype=object)
        if len(X.shape) != 2:
            check_array(X, dtype=None, ensure_all_finite=False)  # it raises, in the usual words
        return validate_data(self, X, reset=reset, skip_check_array=True)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        for name in _SETTINGS_OBJECTS if deep else ():
            if isinstance(settings := params.get(name), Solver | RandomNodes):
                params |= {f"{name}__{key}": value for key, value in _fields(settings).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        for name in _SETTINGS_OBJECTS.keys() & self.get_params(deep=False).keys():
            keys = [key for key in params if key.startswith(f"{name}__")]
            if changes := {key.partition("__")[2]: params.pop(key) for key in keys}:
                settings: Any = _SETTINGS_OBJECTS[name](params.get(name, getattr(self, name)))
                if unknown := changes.keys() - _fields(settings).keys():
                    raise ValueError(f"{type(settings).__name__} has no setting {unknown.pop()!r}")
                params[name] = dataclasses.replace(settings, **changes)
        super().set_params(**params)
        return self

    def _rng(self) -> int | np.random.Generator | None:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        if self.random_state is None or isinstance(self.random_state, np.random.Generator):
            return self.random_state
        return int(check_random_state(self.random_state).randint(2**31 - 1))

    def _hidden_for_columns(self) -> Any:
        """scikit-learn hands on bare arrays, so a layer with names is put in the columns' order."""
        layer, names = self.hidden, getattr(self, "feature_names_in_", None)
        if names is None or not (isinstance(layer, Layer) and layer.feature_names) or layer.encoder:
            return layer
        rows = np.argsort(match_columns(names, layer.feature_names))
        parts = {part: getattr(layer, part)[rows] for part in ("weights", "center", "scale")}
        return dataclasses.replace(layer, feature_names=tuple(names), **parts)

    def _keep(self, model: Model) -> None:
        """Store the model with its column names, so that it matches frames when used alone."""
        names = tuple(getattr(self, "feature_names_in_", ()))
        self.model_ = dataclasses.replace(model, hidden=model.hidden._named(names))

    def _sparse_form(self) -> str | bool:
        return "csr" if self.__sklearn_tags__().input_tags.sparse else False

    def _checked(self, X: Any) -> Any:
        check_is_fitted(self)
        layer = self.model_.hidden
        (names, dropped), is_lazy = layer._columns, is_frame(X)
        if is_lazy and layer.encoder:  # scikit-learn sees no names in it, but the model does
            return X
        X = gather(X)[0] if is_lazy else X
        # scikit-learn knows neither records nor dropped columns.
        frame = as_named_rows(X, names, dropped)
        if frame and names and any(names[c] not in frame.names for c in dropped):
            return frame
        if layer.encoder is None and not _unknown_frame(X, layer):
            X = validate_data(
                self, X, reset=False, accept_sparse="csr", ensure_all_finite=not self.encode
            )
            return _with_blanks_filled(X, layer) if self.encode else X
        return self._raw_rows(X, reset=False)

    def _named(self, X: Any) -> Any:
        """Give checked numbers their names again, which tell an identifier from a quantity."""
        names = getattr(self, "feature_names_in_", None)
        is_bare = type(X) is np.ndarray and X.dtype.kind in "biuf"
        return Frame.of_matrix(names, X) if is_bare and names is not None else X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        inputs, layer = tags.input_tags, self.hidden
        reads_raw = (
            layer.encoder is not None if isinstance(layer, Layer) else self.encode is not False
        )
        inputs.allow_nan = inputs.string = reads_raw
        inputs.sparse = not (reads_raw and (self.encode is True or self.categorical is not None))
        return tags


def row_weights(sample_weight: Any, X: Any) -> Array | None:
    """In scikit-learn, one number is a weight for every row."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(X.shape[0], sample_weight)
    return check_weights(sample_weight, X.shape[0])


def can_stream(estimator: Any) -> bool:
    solver = estimator.solver
    if is_classifier(estimator) and getattr(solver, "quantile", solver == "quantile"):
        return False
    if isinstance(solver, str):
        return solver in ("auto", "least_squares", "quantile", *FAMILIES)
    return isinstance(solver, ContestSolver | LeastSquares)


def _same(first: object, second: object) -> bool:
    if isinstance(first, Layer) and isinstance(second, Layer):
        return same_nodes(first, second)
    return first == second


def _continuation(fitted: Fitted, settings: Settings) -> Stream | Sequel | None:
    """Return what `partial_fit` can go on from. Least squares on one's own layer stays exact."""
    (model, problem, solution), solver = fitted, settings.solver
    is_constrained = model.takes_offset or problem.is_constrained
    if is_constrained or problem.is_multilabel or not isinstance(problem.X, np.ndarray):
        return None
    if isinstance(solver, Auto | LeastSquares) and not (solution.loss and problem.is_open):
        return stream_after(fitted, solver, settings.n_threads)
    return Sequel.of(fitted) if solution.loss else None


class Predictor(Estimator):
    # An older pickle has none of these.
    ordered = False
    monotone: Any = None
    interactions: Any = True
    _some_rows: Any = None
    _importances: Array | None = None
    _has_own_rows = False  # of a fit, which nobody has asked it to keep

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        solver: Any = "auto",
        hidden: Any = "auto",
        intercept: bool = True,
        dtype: str = "float64",
        random_state: Any = None,
        n_threads: int | None = None,
        ordered: bool = False,
        categorical: Any = None,
        encode: Any = "auto",
        monotone: Any = None,
        interactions: Any = True,
    ) -> None:
        self.interactions = interactions
        self.categorical, self.encode, self.monotone = categorical, encode, monotone
        self.n_hidden, self.solver, self.hidden = n_hidden, solver, hidden
        self.intercept, self.dtype, self.ordered = intercept, dtype, ordered
        self.random_state, self.n_threads = random_state, n_threads

    def _shared_settings(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name)
            for name in ("n_hidden", "intercept", "n_threads", "categorical", "encode")
        }
        return settings | {"hidden": self._hidden_for_columns(), "rng": self._rng()}

    def _model_settings(self) -> dict[str, Any]:
        """What cannot change between the calls that build one model."""
        objects = {name: check(getattr(self, name)) for name, check in _SETTINGS_OBJECTS.items()}
        return objects | {"n_hidden": self.n_hidden, "intercept": self.intercept}

    def _validated(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Any, Any, Any]:
        X, y, sample_weight = gather(X, y, sample_weight)
        if self._takes_raw(X, reset := options.get("reset", True)):
            y_options = {
                name: options[name] for name in options.keys() & {"multi_output", "y_numeric"}
            }
            X = self._raw_rows(X, reset)
            _, y = check_X_y(np.zeros((X.shape[0], 1)), y, estimator=self, **y_options)
        else:
            X, y = validate_data(self, X, y, **options)
        return X, y, row_weights(sample_weight, X)

    def _settings(self, **settings: Any) -> Settings:
        own = {
            name: getattr(self, name) for name in ("dtype", "ordered", "monotone", "interactions")
        }
        return check_settings(self.solver, **own, **settings, **self._shared_settings())

    def _fit(
        self,
        X: Any,
        y: Array,
        sample_weight: Any,
        groups: Any,
        offset: Any,
        validation: Any = None,
        **settings: Any,
    ) -> None:
        checked = self._settings(**settings)
        fitted = fit_rows(self._named(X), y, sample_weight, checked, groups, offset, validation)
        rows = fitted.problem
        self._some_rows = rows.X[spread_rows(rows.n_rows, _IMPORTANCE_ROWS)]
        self._stream, self._importances = _continuation(fitted, checked), None
        self._has_own_rows = True
        self._first_settings = self._model_settings()
        self._keep(fitted.model)

    def _update(self, X: Any, y: Array, sample_weight: Any, **settings: Any) -> None:
        if np.dtype(self.dtype) != np.float64:
            raise ValueError("partial_fit works in float64 only; set dtype='float64'")
        if self.monotone or self.interactions is not True:
            what = "a model monotone" if self.monotone else "interactions out"
            raise ValueError(f"partial_fit cannot keep {what}; call fit on all the rows")
        current = self._model_settings()
        stream: Stream | Sequel
        if not hasattr(self, "model_"):
            if not isinstance(current["solver"], Auto | LeastSquares):  # only those can stream
                self._fit(X, y, sample_weight, None, None, task=settings["task"])
                return
            if self.ordered:
                raise ValueError(
                    "partial_fit cannot start in time order; call fit on the first rows"
                )
            if current["solver"]._effort != 1:
                raise ValueError("partial_fit cannot start with an effort; set n_hidden instead")
            stream = Stream(
                ridge=current["solver"].ridge,
                precision=getattr(current["solver"], "precision", "exact"),
                **settings,
                **self._shared_settings(),
            )
        elif self._stream is None:
            raise ValueError(
                "partial_fit can follow only a fit of dense X, not one of a single "
                "class, of several labels a row, with an offset, or monotone"
            )
        elif changed := [n for n in current if not _same(current[n], self._first_settings[n])]:
            raise ValueError(
                f"{changed[0]} has changed since the first rows; restore it, or fit anew"
            )
        else:
            stream = without_rows(self._stream, self.model_) if self._has_own_rows else self._stream
        if isinstance(stream, Sequel):
            sequel = stream.with_rows(self._named(X), y, sample_weight)
            model, stream = sequel.updated(self._settings(task=settings["task"]))
        else:
            model = stream.update(self._named(X), y, sample_weight).model()
        self._keep(model)
        self._stream, self._first_settings, self._some_rows = stream, current, None
        self._importances, self._has_own_rows = None, False

    def __getstate__(self) -> dict[str, Any]:
        """A pickle gets the made-up rows that `partial_fit` would go on from, and no real ones."""
        state: dict[str, Any] = super().__getstate__()
        if not self._has_own_rows:
            return state
        stream, importances = (
            self._stream and without_rows(self._stream, self.model_),
            self.feature_importances_,
        )
        saved = {"_stream": stream, "_some_rows": None, "_importances": importances}
        return state | saved | {"_has_own_rows": False}

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Return the predicted values or labels."""
        predicted: Array = self._asked("predict", X, offset)
        return predicted

    def _asked(self, method: str, X: Any, offset: Any, *arguments: Any) -> Any:
        require_same_order({"X": X, "offset": offset})
        X = self._checked(X)
        return getattr(self.model_, method)(X, *arguments, offset=offset, n_threads=self.n_threads)

    def _score(self, metric: str, X: Any, y: Any, sample_weight: Any, offset: Any) -> float:
        X, y, sample_weight, _, offset = gather(X, y, sample_weight, None, offset)
        measure = getattr(import_module("sklearn.metrics"), metric)  # which is slow to import
        return float(measure(y, self.predict(X, offset), sample_weight=sample_weight))

    @property
    def feature_importances_(self) -> Array:
        """Each column's mean absolute contribution to some training rows, as a share of all."""
        check_is_fitted(self)
        if self._importances is not None:
            return self._importances.copy()
        model, n_threads = self.model_, resolve_threads(self.n_threads)
        if (rows := model.baseline if self._some_rows is None else self._some_rows) is None:
            raise AttributeError("feature_importances_ needs rows of the data; call fit")
        rows = read_only(rows) if isinstance(rows, np.ndarray) else rows
        shares = model._shares(rows, model._network.outputs(rows, n_threads), n_threads)
        sizes = np.abs(shares).sum(axis=(0, 2))
        return np.asarray(sizes / (sizes.sum() or 1))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_name = isinstance(self.solver, str) and self.solver in SOLVERS
        solver = solver_type(self.solver) if is_name else self.solver
        tags.input_tags.sparse &= getattr(solver, "_takes_sparse", True)
        return tags
