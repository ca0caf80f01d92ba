"""The hidden layer as a step of a pipeline."""

from typing import Any, Self

import numpy as np

from fastelm._data.storage import gather
from fastelm._fit.entry import fit
from fastelm._inputs.coding import MOST_CLASSES
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._runtime.extras import needs_extra
from fastelm._runtime.threads import resolve_threads
from fastelm._table.learning import folds_by_content
from fastelm.sklearn._base import Estimator, row_weights

with needs_extra("sklearn", "scikit-learn"):
    from sklearn.base import (
        ClassNamePrefixFeaturesOutMixin,
        TransformerMixin,
    )
    from sklearn.utils.multiclass import type_of_target

_TRANSFORMER_NODES = 100


class HiddenLayerTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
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
        categorical: Any = None,
        encode: Any = "auto",
    ) -> None:
        self.n_hidden, self.hidden = n_hidden, hidden
        self.categorical, self.encode = categorical, encode
        self.random_state, self.n_threads = random_state, n_threads

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        X, y, sample_weight = gather(X, y, sample_weight)
        X = self._features(X, reset=True, accept_sparse="csr")
        y = np.zeros(X.shape[0]) if y is None else np.asarray(y)
        has_labels = type_of_target(y) in ("binary", "multiclass")
        is_text = y.size and isinstance(y.flat[0], str)
        classifies = is_text or (has_labels and 1 < len(np.unique(y)) <= MOST_CLASSES)
        default_size = None if isinstance(self.hidden, Layer) else _TRANSFORMER_NODES
        model = fit(
            self._named(X),
            y,
            n_hidden=default_size if self.n_hidden is None else self.n_hidden,
            hidden=self._hidden_for_columns(),
            task="classification" if classifies else "regression",
            sample_weight=row_weights(sample_weight, X),
            rng=self._rng(),
            n_threads=self.n_threads,
            categorical=self.categorical,
            encode=self.encode,
        )
        self._keep(model)
        self._n_features_out = model.n_hidden
        return self

    def fit_transform(self, X: Any, y: Any = None, **fit_params: Any) -> Array:
        """Fit, and return H. With an encoder, no row's own target has a part in its H."""
        X, y, weights = gather(X, y, fit_params.pop("sample_weight", None))
        layer = self.fit(X, y, weights, **fit_params).model_.hidden
        if layer.encoder is None:
            return self.model_.transform(self._checked(X), n_threads=self.n_threads)
        values = layer.encoder._read(X)
        features = layer.encoder._features(values, folds_by_content(values))
        return Mapper(layer).transform(features, resolve_threads(self.n_threads))

    def transform(self, X: Any) -> Array:
        """Return H, of shape (n_samples, n_hidden)."""
        X = self._checked(X)
        return self.model_.transform(X, n_threads=self.n_threads)
