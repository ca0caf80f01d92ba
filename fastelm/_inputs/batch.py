"""The one check that training rows pass, whether they are all of the data or a part."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs.expected import Expected
from fastelm._inputs.features import check_features, check_groups, check_weights
from fastelm._inputs.numbers import NotNumbersError
from fastelm._inputs.offsets import check_offsets
from fastelm._inputs.targets import check_targets
from fastelm._kernels.arrays import Array, read_only
from fastelm._linalg.sparse import SparseRows, stack_rows, take_rows

UNREAD = ...  # stands for X in a pass that needs only y; unlike a new object, it pickles


class Batch(NamedTuple):
    """Checked rows whose targets are not yet coded. Every weight is positive."""

    X: Any  # an array, SparseRows, or a raw Table
    y: Array  # labels or numbers; 1-D for one output
    weights: Array | None
    feature_names: tuple[str, ...] | None = None
    flat: bool = True  # whether y came as 1-D
    categorical: bool = False
    class_order: tuple[Any, ...] | None = None  # declared by an ordered categorical y
    is_in_one_form: bool = False  # whether any copies of rows have been merged
    groups: Array | None = None
    offsets: Array | None = None
    copies: Array | None = None  # how many rows each stands for, where very few are left

    @property
    def is_raw(self) -> bool:
        return not isinstance(self.X, np.ndarray | SparseRows)

    @property
    def all_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, rows: Array | slice) -> "Batch":
        weights = None if self.weights is None else take_rows(self.weights, rows)
        more = (None if part is None else part[rows] for part in self[-3:])
        return Batch(take_rows(self.X, rows), take_rows(self.y, rows), weights, *self[3:-3], *more)

    def without(self, columns: Sequence[int]) -> "Batch":
        """Return the rows with 0 in these columns, so that nothing is learnt of them."""
        if not (columns and isinstance(self.X, np.ndarray) and self.X.shape[1]):
            return self
        X = self.X.copy()
        X[:, list(columns)] = 0
        return self._replace(X=read_only(X))

    @staticmethod
    def join(parts: Sequence["Batch"]) -> "Batch":
        """Return a copy of the rows of all the parts, described as those of the first are."""
        X = stack_rows([part.X for part in parts])
        y, weights = read_only(np.concatenate([part.y for part in parts])), None
        if any(part.weights is not None for part in parts):
            weights = read_only(np.concatenate([part.all_weights for part in parts]))
        more = (
            None if own[0] is None else np.concatenate(own)
            for own in zip(*(part[-3:] for part in parts), strict=True)
        )
        return Batch(X, y, weights, *parts[0][3:-3], *more)


def _check_rows(
    X: Any, y: Any, layer: Expected | None, n_threads: int, encode: bool | str
) -> tuple[Any, tuple[str, ...] | None]:
    if X is UNREAD:
        return np.empty((len(y), 0)), None
    if layer and layer.encoder:
        return layer.encoder._table_of(X), layer.encoder.names
    if encode is not True:
        try:
            return check_features(X, layer, n_threads)
        except NotNumbersError:
            if not encode:
                raise
    from fastelm._table import reading, table  # a fit to numbers starts without them

    raw = reading.read_table(X, table.Layout(layer.n_features, *layer._columns) if layer else None)
    return raw, raw.names


def check_batch(
    X: Any,
    y: Any,
    sample_weight: Any,
    layer: Expected | None,
    task: str,
    n_threads: int = 1,
    groups: Any = None,
    encode: bool | str = False,
    offset: Any = None,
) -> Batch:
    """Check rows, and drop those of weight 0. X stays a raw table if it is to be encoded."""
    X, names = _check_rows(X, y, layer, n_threads, encode)
    n_samples = len(X)
    weights = check_weights(sample_weight, n_samples)
    values, flat, categorical, order = check_targets(y, n_samples, task)
    groups = None if groups is None else check_groups(groups, n_samples)
    offsets = None if offset is None else check_offsets(offset, n_samples)
    batch = Batch(X, values, weights, names, flat, categorical, order, False, groups, offsets)
    if layer and layer.feature_names and not names:  # a frame's are 0 already
        batch = batch.without(layer._columns[1])
    return batch if weights is None or weights.all() else batch.take(np.flatnonzero(weights))
