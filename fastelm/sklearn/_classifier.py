"""The estimator for classes and labels."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from fastelm._data.storage import gather
from fastelm._kernels.arrays import Array
from fastelm._runtime.checks import check_number
from fastelm._runtime.extras import needs_extra
from fastelm.sklearn._absent_classes import certain_of, with_classes
from fastelm.sklearn._base import Predictor, can_stream, row_weights

with needs_extra("sklearn", "scikit-learn"):
    from sklearn.base import ClassifierMixin
    from sklearn.utils import multiclass
    from sklearn.utils.class_weight import compute_class_weight
    from sklearn.utils.metaestimators import available_if
    from sklearn.utils.multiclass import check_classification_targets


class ELMClassifier(ClassifierMixin, Predictor):
    """An ELM for classification, with the parameters of `ELMRegressor` and `class_weight`.

    A y of 0-or-1 columns is a multilabel task; `classes_` is then their positions.

    Attributes
    ----------
    classes_ : ndarray
    model_ : fastelm.Model
    feature_importances_ : ndarray

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> fastelm.sklearn.ELMClassifier(random_state=0).fit(X, X[:, 1] > 0).predict([[0, 2]])
    array([ True])
    """

    def __init__(
        self,
        n_hidden: int | None = None,
        *,
        solver: Any = "auto",
        hidden: Any = "auto",
        intercept: bool = True,
        class_weight: Any = None,
        dtype: str = "float64",
        random_state: Any = None,
        n_threads: int | None = None,
        ordered: bool = False,
        categorical: Any = None,
        encode: Any = "auto",
        monotone: Any = None,
        interactions: Any = True,
    ) -> None:
        super().__init__(
            n_hidden,
            solver=solver,
            hidden=hidden,
            intercept=intercept,
            dtype=dtype,
            random_state=random_state,
            n_threads=n_threads,
            ordered=ordered,
            categorical=categorical,
            encode=encode,
            monotone=monotone,
            interactions=interactions,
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

    def _weighted(self, validation: Any) -> Any:
        if not (isinstance(self.class_weight, Mapping) and isinstance(validation, tuple | list)):
            return validation
        X, y, weights, *offset = list(validation) + [None] * (3 - len(validation))
        return (
            X,
            y,
            self._class_weighted(np.asarray(y), row_weights(weights, np.asarray(y))),
            *offset,
        )

    def _keep_classes(self, labels: Array) -> None:
        """A class whose rows all weigh nothing stays among the classes, as ensembles expect."""
        assert self.model_.classes is not None
        plain = np.array(labels.tolist()) if labels.dtype == object else labels
        self.model_ = with_classes(self.model_, np.union1d(self.model_.classes, plain))
        self.classes_ = np.array(
            self.model_.classes, dtype=object if labels.dtype == object else None
        )

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        offset: Any = None,
        validation: Any = None,
    ) -> Self:
        X, y, sample_weight, groups, offset = gather(X, y, sample_weight, groups, offset)
        is_multilabel = multiclass.is_multilabel(y)
        X, y, weights = self._validated(
            X, y, sample_weight, accept_sparse=self._sparse_form(), multi_output=is_multilabel
        )
        check_classification_targets(y)
        if is_multilabel:
            self._fit(
                X,
                y,
                weights,
                groups,
                offset,
                validation,
                task="multilabel",
                class_weight=self.class_weight,
            )
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            return self
        labels = np.unique(y)
        if isinstance(self.class_weight, Mapping):  # refuses what looks like a misspelt label
            compute_class_weight(dict(self.class_weight), classes=labels, y=y)
        weights = self._class_weighted(y, weights)
        weighed = labels if weights is None else np.unique(y[weights > 0])
        if len(weighed) == 1 < len(labels):
            model = certain_of(weighed[0], np.array(labels.tolist()), X)
            self._keep(dataclasses.replace(model, takes_offset=offset is not None))
            self._stream = self._some_rows = self._importances = None
            self._has_own_rows = False
        else:
            by_name = None if isinstance(self.class_weight, Mapping) else self.class_weight
            self._fit(
                X,
                y,
                weights,
                groups,
                offset,
                self._weighted(validation),
                task="classification",
                class_weight=by_name,
            )
        self._keep_classes(labels)
        self.classes_ = labels
        return self

    @available_if(can_stream)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Add rows to those of earlier calls or of `fit`, as `ELMRegressor.partial_fit` does.

        `classes`, on the first call, fixes the labels; without it they are learnt as they appear.
        """
        if multiclass.is_multilabel(y):
            raise ValueError("partial_fit takes one class a row; for several labels use fit")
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
        labels = (
            np.unique(y if classes is None else classes) if first else np.union1d(self.classes_, y)
        )
        weights = self._class_weighted(y, weights)
        self._update(X, y, weights, task="classification", classes=classes)
        self._keep_classes(labels)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """Return the accuracy."""
        return self._score("accuracy_score", X, y, sample_weight, offset)

    def predict(self, X: Any, offset: Any = None) -> Array:
        """Return the predicted labels."""
        labels = super().predict(X, offset)
        return labels.astype(
            self._label_type if labels.ndim == 2 else self.classes_.dtype, copy=False
        )

    def predict_proba(self, X: Any, offset: Any = None) -> Array:
        """Return each class's probability, in the order of `classes_`."""
        probabilities: Array = self._asked("predict_proba", X, offset)
        return probabilities

    def predict_set(self, X: Any, coverage: float = 0.9, offset: Any = None) -> Array:
        """Return which classes each row may have, as `fastelm.Model.predict_set` does."""
        sets: Array = self._asked("predict_set", X, offset, coverage)
        return sets

    def decision_function(self, X: Any, offset: Any = None) -> Array:
        """Return each class's score; two classes share one."""
        scores: Array = self._asked("decision_function", X, offset)
        return scores

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
