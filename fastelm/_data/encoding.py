"""Fit an encoder to training rows wherever they live, and encode them out of fold."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunked_rows import ChunkedRows, check_chunk
from fastelm._data.folding import Folding
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._inputs.identifiers import Evidence
from fastelm._inputs.tables.encoder import Encoder
from fastelm._inputs.tables.learning import FOLDS, Draft, draft_encoder, folds_by_content
from fastelm._inputs.tables.strays import Strays
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer


def _folds(values: Array, batch: Batch, folding: Folding | None) -> Array:
    return folding.rule(None, np.asarray(batch.groups)) if folding else folds_by_content(values)


def _as_features(
    encoder: Encoder, batch: Batch, values: Array, folds: Array, n_threads: int
) -> Batch:
    return batch._replace(
        X=encoder._features(values, folds, n_threads), feature_names=encoder.feature_names
    )


def encoded(
    encoder: Encoder,
    folding: Folding | None,
    batch: Batch,
    n_threads: int = 1,
    *,
    is_new: bool = True,
) -> Batch:
    """Return training rows as features in which no row's own target has a part."""
    values = encoder._values(batch.X, is_new=is_new)
    return _as_features(encoder, batch, values, _folds(values, batch, folding), n_threads)


class _Counts(NamedTuple):
    sums: Array
    strays: list[Strays]

    def merge(self, other: "_Counts") -> "_Counts":
        return _Counts(self.sums + other.sums, list(map(Strays.merge, self.strays, other.strays)))


class _Counter(NamedTuple):
    draft: Draft
    coding: Coding
    folding: Folding | None

    def of_batch(self, batch: Batch, values: Array, folds: Array) -> _Counts:
        Y = self.coding.code(batch.y, None)[0]
        n_folds = self.folding.n_folds if self.folding else FOLDS
        sums = self.draft.sums(values, Y, batch.weights, folds, n_folds)
        return _Counts(sums, self.draft.strays(batch.X, values))

    def of_chunk(self, layer: Layer, task: str, position: int, *chunk: Any) -> _Counts | None:
        batch = check_chunk(layer, task, True, position, *chunk)
        if batch is None:
            return None
        values = self.draft.encoder._values(batch.X, is_new=False)
        return self.of_batch(batch, values, _folds(values, batch, self.folding))


def fit_encoder(
    sample: Batch,
    coding: Coding,
    evidence: Evidence,
    categorical: Any,
    folding: Folding | None,
    n_threads: int,
    rows: ChunkedRows | None = None,
) -> tuple[Encoder, Batch]:
    """Return the encoder and the encoded sample. Given `rows`, the target means are of those."""
    draft, values = draft_encoder(
        sample.X, evidence, sample.all_weights, coding.classes, categorical
    )
    counter, folds = _Counter(draft, coding, folding), _folds(values, sample, folding)
    if rows:
        work = partial(counter.of_chunk, rows.layer, rows.task)
        sums, strays = rows.chunks.reduce(work, _Counts.merge)
    else:
        sums, strays = counter.of_batch(sample, values, folds)
    encoder = draft.finished(sums, bool(folding), bool(folding and folding.is_ordered), strays)
    return encoder, _as_features(encoder, sample, values, folds, n_threads)
