"""Fit an encoder to training rows wherever they live, and encode them out of fold."""

import functools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from fastelm._data.chunked_rows import ChunkedRows, check_chunk
from fastelm._data.folding import Folding
from fastelm._inputs.batch import Batch
from fastelm._inputs.coding import Coding
from fastelm._inputs.identifiers import Evidence
from fastelm._kernels.arrays import Array
from fastelm._network.layer import Layer
from fastelm._runtime.balance import on_demand
from fastelm._runtime.threads import even_parts
from fastelm._table.draft import Draft, Rules
from fastelm._table.encoder import Encoder
from fastelm._table.learning import (
    FOLDS,
    blank_encoder,
    draft_of,
    folds_by_content,
    sources_of,
)
from fastelm._table.strays import Strays
from fastelm._table.table import Columns, matrix_of

_PART_ROWS, _MOST_PARTS = 25_000, 32


def _folds(values: Columns, batch: Batch, folding: Folding | None) -> Array:
    if folding:
        return folding.rule(None, np.asarray(batch.groups))
    return folds_by_content(values, None if batch.is_in_one_form else batch.y)


@dataclass(frozen=True)
class Unencoded:
    """Training rows that become features only as they are asked for, which saves the memory."""

    encoder: Encoder
    values: Columns
    folds: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), self.encoder._program[2]

    def __len__(self) -> int:
        return len(self.folds)

    def __getitem__(self, rows: slice | Array) -> Array:
        return self.encoder._features(matrix_of(self.values, rows), self.folds[rows])

    def reader(self, features: Array) -> Callable[[Array | slice], Array]:
        """Return what gives only these features of some rows."""
        encoder, made = self.encoder._part_for(*self.encoder._feature_columns[0, features].tolist())
        part = replace(self, encoder=encoder)
        return lambda rows: part[rows][:, made.searchsorted(features)]

    def in_place_of(self, batch: Batch) -> Batch:
        return batch._replace(X=self, feature_names=self.encoder.feature_names)

    def whole(self, n_threads: int) -> Array:
        return self.encoder._features(np.asarray(self.values, np.float64), self.folds, n_threads)


def read_by(encoder: Encoder, folding: Folding | None, batch: Batch, is_new: bool = True) -> Batch:
    """Return training rows whose features will be those in which no row's own target has a part."""
    values = encoder._values(batch.X, is_new=is_new)
    return Unencoded(encoder, values, _folds(values, batch, folding)).in_place_of(batch)


def with_features(batch: Batch, n_threads: int = 1) -> Batch:
    return batch._replace(X=batch.X.whole(n_threads))


def encoded(
    encoder: Encoder, folding: Folding | None, batch: Batch, *, is_new: bool = True
) -> Batch:
    return with_features(read_by(encoder, folding, batch, is_new))


class _Counts(NamedTuple):
    sums: Array
    strays: list[Strays]

    def merge(self, other: "_Counts") -> "_Counts":
        return _Counts(self.sums + other.sums, list(map(Strays.merge, self.strays, other.strays)))


class _Counter(NamedTuple):
    draft: Draft
    coding: Coding
    folding: Folding | None

    def of_batch(self, batch: Batch, values: Columns, folds: Array, n_threads: int = 1) -> _Counts:
        n_folds = self.folding.n_folds if self.folding else FOLDS

        def of_rows(rows: slice) -> Array:
            Y = self.coding.code(batch.y[rows], None)[0]
            weights = None if batch.weights is None else batch.weights[rows]
            return self.draft.sums([own[rows] for own in values], Y, weights, folds[rows], n_folds)

        # The parts do not depend on the threads, so neither does the encoder.
        parts = even_parts(len(folds), min(math.ceil(len(folds) / _PART_ROWS), _MOST_PARTS))
        sums = functools.reduce(operator.iadd, on_demand(of_rows, parts, n_threads))
        return _Counts(sums, self.draft.strays(batch.X, values))

    def of_chunk(self, layer: Layer, task: str, position: int, *chunk: Any) -> _Counts | None:
        batch = check_chunk(layer, task, True, position, *chunk)
        if batch is None:
            return None
        values, batch = self.draft.encoder._values(batch.X, is_new=False), self.coding.net(batch)
        return self.of_batch(batch, values, _folds(values, batch, self.folding))


def fit_encoder(
    sample: Batch,
    coding: Coding,
    evidence: Evidence,
    categorical: Any,
    folding: Folding | None,
    n_threads: int,
    rows: ChunkedRows | None = None,
    signs: Array | None = None,
    blocks: Array | None = None,
    for_grids: bool = False,
) -> tuple[Encoder, Batch]:
    """Return the encoder, and the sample as it reads it. Given `rows`, the means are of those."""
    rules = Rules(signs, blocks)
    blank, targets, values = blank_encoder(
        sample.X, evidence, coding, categorical, rules, sample.weights is not None
    )
    folds = _folds(values, sample, folding)
    sources = sources_of(
        folding.n_folds if folding else FOLDS,
        folding.held[0] if folding and folding.is_ordered else None,
    )
    weights = sample.all_weights
    draft, sums = draft_of(
        blank, targets, values, evidence.Y, weights, folds, sources, rules, not folding
    )
    draft = draft.with_words(
        values, evidence.Y, sample.all_weights, folds, bool(folding), sources, n_threads
    )
    counter = _Counter(draft, coding, folding)
    if rows:
        work = partial(counter.of_chunk, rows.layer, rows.task)
        sums, strays = rows.chunks.reduce(work, _Counts.merge)
    elif sums is None:
        sums, strays = counter.of_batch(sample, values, folds, n_threads)
    else:
        strays = draft.strays(sample.X, values)
    encoder = draft.finished(sums, bool(folding), sources, strays, for_grids)
    for column, reader in enumerate(encoder._readers):  # these are kept all through a large fit
        if reader.kind == "category":
            exact = np.promote_types(np.min_scalar_type(len(encoder._levels(column))), np.float32)
            values[column] = values[column].astype(exact)
    return encoder, Unencoded(encoder, values, folds).in_place_of(sample)
