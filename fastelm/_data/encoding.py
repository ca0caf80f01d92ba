"""Fit an encoder to training rows wherever they live, and encode them out of fold."""

import operator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunks import Chunks
from fastelm._data.folds import Folding
from fastelm._data.rows import check_chunk
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._inputs.tables.encoder import Encoder
from fastelm._inputs.tables.learning import FOLDS, Draft, draft_encoder, folds_by_content
from fastelm._network.hidden import HiddenLayer
from fastelm._runtime.arrays import Array


def _folds(values: Array, batch: Batch, folding: Folding | None) -> Array:
    return folding.rule(None, np.asarray(batch.groups)) if folding else folds_by_content(values)


def encoded(
    encoder: Encoder, folding: Folding | None, batch: Batch, values: Array | None = None
) -> Batch:
    """Return training rows as features in which no row's own target has a part."""
    values = encoder._values(batch.X) if values is None else values
    X = encoder._features(values, _folds(values, batch, folding))
    return batch._replace(X=X, feature_names=encoder.feature_names)


class _Counter(NamedTuple):
    draft: Draft
    coding: Coding
    folding: Folding | None

    def of_batch(self, batch: Batch, values: Array) -> Array:
        Y = self.coding.code(batch.y, None)[0]
        folds = _folds(values, batch, self.folding)
        return self.draft.sums(
            values, Y, batch.weights, folds, self.folding.n_folds if self.folding else FOLDS
        )

    def of_chunk(self, layer: HiddenLayer, task: str, position: int, *chunk: Any) -> Array | None:
        batch = check_chunk(layer, task, True, position, *chunk)
        return None if batch is None else self.of_batch(batch, self.draft.encoder._values(batch.X))


def fit_encoder(
    sample: Batch,
    coding: Coding,
    categorical: Any,
    folding: Folding | None,
    chunks: tuple[Chunks, HiddenLayer, str] | None = None,
) -> tuple[Encoder, Batch]:
    """Return the encoder and the encoded sample. Given `chunks`, the target means are of those."""
    draft, values = draft_encoder(
        sample.X,
        coding.code(sample.y, None)[0],
        coding.classes,
        categorical,
        is_whole=chunks is None,
    )
    counter = _Counter(draft, coding, folding)
    if chunks:
        sums = chunks[0].reduce(partial(counter.of_chunk, *chunks[1:]), operator.add)
    else:
        sums = counter.of_batch(sample, values)
    folds = np.arange(sums.shape[1])
    sources = folds[:, None] < folds if folding and folding.is_ordered else folds[:, None] != folds
    encoder = draft.finished(sums, sources)
    return encoder, encoded(encoder, folding, sample, values)
