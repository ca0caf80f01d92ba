"""scikit-learn estimators.

The settings of a solver or a `RandomNodes` are nested parameters, so a search can range over
``solver__ridge`` or ``hidden__activation``.
"""

import dataclasses
from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np

from fastelm import HiddenLayer, LeastSquares, Model, RandomNodes, Solver, Stream, fit
from fastelm._absent_classes import certain_of, with_classes
from fastelm._data.storage import gather
from fastelm._fit import fit_rows
from fastelm._inputs.coding import MOST_CLASSES
from fastelm._inputs.features import check_weights
from fastelm._inputs.frames import match_columns
from fastelm._network.hidden import same_nodes
from fastelm._nodes.schemes import check_hidden
from fastelm._problem import check_settings
from fastelm._runtime.arrays import Array
from fastelm._runtime.checks import check_number
from fastelm._runtime.extras import needs_extra
from fastelm._solvers import SOLVERS, check_solver, solver_type
from fastelm._stream.after_fit import stream_after

with needs_extra("sklearn", "scikit-learn"):
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.utils import check_random_state
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["ELMClassifier", "ELMRegressor", "HiddenLayerTransformer"]

_SETTINGS_OBJECTS = {"solver": check_solver, "hidden": check_hidden}
_TRANSFORMER_NODES = 100


def _fields(settings: Any) -> dict[str, Any]:
    """An object from an older pickle lacks the newer fields, and takes them from its class."""
    names = (
        [f.name for f in dataclasses.fields(settings)]
        if dataclasses.is_dataclass(settings)
        else vars(settings)
    )
    return {name: getattr(settings, name) for name in names}


class _Estimator(BaseEstimator):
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
        if names is None or not (isinstance(layer, HiddenLayer) and layer.feature_names):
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
        return validate_data(self, X, reset=False, accept_sparse="csr")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _row_weights(sample_weight: Any, X: Any) -> Array | None:
    """In scikit-learn, one number is a weight for every row."""
    if isinstance(sample_weight, Real):
        sample_weight = np.full(X.shape[0], sample_weight)
    return check_weights(sample_weight, X.shape[0])


def _can_stream(estimator: Any) -> bool:
    solver = estimator.solver
    return isinstance(solver, LeastSquares) or (
        isinstance(solver, str) and solver == "least_squares"
    )


def _same(first: object, second: object) -> bool:
    if isinstance(first, HiddenLayer) and isinstance(second, HiddenLayer):
        return same_nodes(first, second)
    return first == second


class _Predictor(_Estimator):
    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        solver: Any = "least_squares",
        hidden: Any = "auto",
        intercept: bool = True,
        dtype: str = "float64",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden, self.solver, self.hidden = n_hidden, solver, hidden
        self.intercept, self.dtype = intercept, dtype
        self.random_state, self.n_threads = random_state, n_threads

    def _shared_settings(self) -> dict[str, Any]:
        settings = {name: getattr(self, name) for name in ("n_hidden", "intercept", "n_threads")}
        return settings | {"hidden": self._hidden_for_columns(), "rng": self._rng()}

    def _model_settings(self) -> dict[str, Any]:
        """What cannot change between the calls that build one model."""
        objects = {name: check(getattr(self, name)) for name, check in _SETTINGS_OBJECTS.items()}
        return objects | {"n_hidden": self.n_hidden, "intercept": self.intercept}

    def _validated(
        self, X: Any, y: Any, sample_weight: Any, **options: Any
    ) -> tuple[Any, Any, Any]:
        X, y, sample_weight = gather(X, y, sample_weight)
        X, y = validate_data(self, X, y, **options)
        return X, y, _row_weights(sample_weight, X)

    def _fit(self, X: Any, y: Array, sample_weight: Any, **settings: Any) -> None:
        checked = check_settings(
            self.solver, dtype=self.dtype, **settings, **self._shared_settings()
        )
        fitted, solver = fit_rows(X, y, sample_weight, checked), checked.solver
        self._stream = (
            stream_after(fitted, solver, self.n_threads)
            if isinstance(solver, LeastSquares)
            else None
        )
        self._first_settings = self._model_settings()
        self._keep(fitted.model)

    def _update(self, X: Any, y: Array, sample_weight: Any, **settings: Any) -> None:
        if np.dtype(self.dtype) != np.float64:
            raise ValueError("partial_fit works in float64 only; set dtype='float64'")
        current = self._model_settings()
        if not hasattr(self, "model_"):
            stream = Stream(
                ridge=current["solver"].ridge,
                precision=current["solver"].precision,
                **settings,
                **self._shared_settings(),
            )
        elif self._stream is None:
            raise ValueError(
                "partial_fit can follow only a least-squares fit of dense X, not of a single class"
            )
        elif changed := [n for n in current if not _same(current[n], self._first_settings[n])]:
            raise ValueError(
                f"{changed[0]} has changed since the first rows; restore it, or fit anew"
            )
        else:
            stream = self._stream
        self._keep(stream.update(X, y, sample_weight).model())
        self._stream, self._first_settings = stream, current

    def predict(self, X: Any) -> Array:
        """Return the predicted values or labels."""
        X = self._checked(X)
        return self.model_.predict(X, n_threads=self.n_threads)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        is_name = isinstance(self.solver, str) and self.solver in SOLVERS
        solver = solver_type(self.solver) if is_name else self.solver
        tags.input_tags.sparse = getattr(solver, "_takes_sparse", True)
        return tags


class ELMRegressor(RegressorMixin, _Predictor):
    """An ELM for regression. The parameters are those of `fastelm.fit`; `random_state` is `rng`.

    Attributes
    ----------
    model_ : fastelm.Model
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        options = {"accept_sparse": self._sparse_form(), "multi_output": True, "y_numeric": True}
        self._fit(*self._validated(X, y, sample_weight, **options), task="regression")
        return self

    @available_if(_can_stream)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls, or of `fit`. Only least squares can do this."""
        options = {"reset": not hasattr(self, "model_"), "multi_output": True, "y_numeric": True}
        self._update(*self._validated(X, y, sample_weight, **options), task="regression")
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R²."""
        return float(super().score(*gather(X, y, sample_weight)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class ELMClassifier(ClassifierMixin, _Predictor):
    """An ELM for classification, with the parameters of `ELMRegressor` and `class_weight`.

    Attributes
    ----------
    classes_ : ndarray
    model_ : fastelm.Model
    """

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        solver: Any = "least_squares",
        hidden: Any = "auto",
        intercept: bool = True,
        class_weight: Any = None,
        dtype: str = "float64",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        super().__init__(
            n_hidden,
            solver=solver,
            hidden=hidden,
            intercept=intercept,
            dtype=dtype,
            random_state=random_state,
            n_threads=n_threads,
        )
        self.class_weight = class_weight

    def _class_weighted(self, y: Array, weights: Array | None) -> Array | None:
        """Apply a dictionary as scikit-learn does: a factor may be 0, and a label absent."""
        if not isinstance(self.class_weight, Mapping):
            return weights
        labels = np.unique(y)
        stated = {label: self.class_weight.get(label, 1) for label in labels.tolist()}
        factors = np.array([check_number(f"class_weight[{k!r}]", v, 0) for k, v in stated.items()])
        return np.asarray(factors[labels.searchsorted(y)] * (1 if weights is None else weights))

    def _keep_classes(self, labels: Array) -> None:
        """A class whose rows all weigh nothing stays among the classes, as ensembles expect."""
        assert self.model_.classes is not None
        plain = np.array(labels.tolist()) if labels.dtype == object else labels
        self.model_ = with_classes(self.model_, np.union1d(self.model_.classes, plain))
        self.classes_ = np.array(
            self.model_.classes, dtype=object if labels.dtype == object else None
        )

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        X, y, weights = self._validated(X, y, sample_weight, accept_sparse=self._sparse_form())
        check_classification_targets(y)
        labels = np.unique(y)
        if isinstance(self.class_weight, Mapping):  # refuses what looks like a misspelt label
            compute_class_weight(dict(self.class_weight), classes=labels, y=y)
        weights = self._class_weighted(y, weights)
        weighed = labels if weights is None else np.unique(y[weights > 0])
        if len(weighed) == 1 < len(labels):
            self._keep(certain_of(weighed[0], np.array(labels.tolist()), X))
            self._stream = None
        else:
            by_name = None if isinstance(self.class_weight, Mapping) else self.class_weight
            self._fit(X, y, weights, task="classification", class_weight=by_name)
        self._keep_classes(labels)
        self.classes_ = labels
        return self

    @available_if(_can_stream)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls, or of `fit`. Only least squares can do this.

        `classes`, on the first call, fixes the labels; without it they are learnt as they appear.
        """
        first = not hasattr(self, "model_")
        X, y, weights = self._validated(X, y, sample_weight, reset=first)
        check_classification_targets(y)
        if not (first or classes is None or np.array_equal(np.unique(classes), self.classes_)):
            raise ValueError(f"classes must stay {self.classes_.tolist()}, got {list(classes)}")
        if isinstance(self.class_weight, str):
            raise ValueError("partial_fit cannot balance classes; give class_weight as a dict")
        if classes is not None:
            for name, labels in (("y", y), ("class_weight", list(self.class_weight or ()))):
                if unknown := set(np.asarray(labels).tolist()) - set(classes):
                    raise ValueError(f"{name} has {unknown.pop()!r}, which is not in classes")
        labels = np.unique(y) if first else np.union1d(self.classes_, y)
        weights = self._class_weighted(y, weights)
        self._update(X, y, weights, task="classification", classes=classes)
        self._keep_classes(labels)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy."""
        return float(super().score(*gather(X, y, sample_weight)))

    def predict(self, X: Any) -> Array:
        """Return the predicted labels."""
        return super().predict(X).astype(self.classes_.dtype, copy=False)

    def predict_proba(self, X: Any) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        X = self._checked(X)
        return self.model_.predict_proba(X, n_threads=self.n_threads)

    def decision_function(self, X: Any) -> Array:
        """Return each class's score; two classes share one."""
        X = self._checked(X)
        return self.model_.decision_function(X, n_threads=self.n_threads)


class HiddenLayerTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Map X to H, for any later estimator. With y, ``hidden="auto"`` adapts the nodes to it.

    `n_hidden` defaults to 100, or to the size of a given layer.

    Attributes
    ----------
    model_ : fastelm.Model
        Its `hidden` is the layer.
    """

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        hidden: Any = "auto",
        random_state: Any = None,
        n_threads: int | None = None,
    ) -> None:
        self.n_hidden, self.hidden = n_hidden, hidden
        self.random_state, self.n_threads = random_state, n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, y, sample_weight = gather(X, y, sample_weight)
        X = validate_data(self, X, accept_sparse="csr")
        y = np.zeros(X.shape[0]) if y is None else np.asarray(y)
        has_labels = type_of_target(y) in ("binary", "multiclass")
        is_text = y.size and isinstance(y.flat[0], str)
        classifies = is_text or (has_labels and 1 < len(np.unique(y)) <= MOST_CLASSES)
        default_size = None if isinstance(self.hidden, HiddenLayer) else _TRANSFORMER_NODES
        model = fit(
            X,
            y,
            n_hidden=default_size if self.n_hidden is None else self.n_hidden,
            hidden=self._hidden_for_columns(),
            task="classification" if classifies else "regression",
            sample_weight=_row_weights(sample_weight, X),
            rng=self._rng(),
            n_threads=self.n_threads,
        )
        self._keep(model)
        self._n_features_out = model.n_hidden
        return self

    def transform(self, X: Any) -> Array:
        """Return H, of shape (n_samples, n_hidden)."""
        X = self._checked(X)
        return self.model_.transform(X, n_threads=self.n_threads)
