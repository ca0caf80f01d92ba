"""A model's outputs on rows in which some of the user's own columns have other values."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._inputs.features import check_dense_features
from fastelm._kernels.arrays import Array, read_only
from fastelm._model.model import Model, require_model
from fastelm._network.variants import Variants
from fastelm._runtime.threads import resolve_threads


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
        self.features, self.n_threads = features, (n_threads := resolve_threads(n_threads))
        self.outputs = model._outputs_of(features, n_threads)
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

    def features_with(self, donors: Mapping[int, Array]) -> tuple[Array, Array]:
        """Return the features that depend on these columns, and their values in each variant.

        A column's `donors`, (n_variants, n_rows), are the rows whose cells stand in for its own.
        """
        if not (encoder := self.model.hidden.encoder):
            return np.array(list(donors)), np.dstack(
                [self.values[c][own] for c, own in donors.items()]
            )
        part, features = encoder._part_for(*donors)
        rows = [row for column in donors for row in encoder._rows[column]]
        values, own = (
            np.empty((*next(iter(donors.values())).shape, len(features))),
            self._values[rows],
        )
        for variant in range(len(values) if len(features) else 0):
            for column, chosen in donors.items():
                self._values[encoder._rows[column]] = self.values[
                    np.ix_(encoder._rows[column], chosen[variant])
                ]
            values[variant] = part._features(self._values)
        self._values[rows] = own
        return features, values

    def outputs_with(self, donors: Mapping[int, Array], only: Array | None = None) -> Array:
        """Return each variant's outputs. A mask lets `only` some of the features change."""
        features, values = self.features_with(donors)
        if only is not None:
            features, values = features[only[features]], values[:, :, only[features]]
        return self.model._response.finished(self._variants.outputs(features, values))
