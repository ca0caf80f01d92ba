"""Give levels that a stream's warm-up lacked nodes of their own.

A node that is off in all earlier rows is a constant column there, so the summary stays exact.
"""

from dataclasses import replace

import numpy as np

from fastelm._inputs.batch import Batch
from fastelm._inputs.identifiers import LEAST_REPEATED
from fastelm._kernels.arrays import read_only
from fastelm._network.layer import Layer
from fastelm._network.mapping import Mapper
from fastelm._runtime.records import altered
from fastelm._stream.state import StreamState
from fastelm._stream.tally import Tally
from fastelm._table.categories import UNKNOWN, LevelReader, level_key, spelling_of
from fastelm._table.cells import is_placeholder
from fastelm._table.encoder import Encoder
from fastelm._table.growth import n_late_levels, with_late_levels
from fastelm._table.table import Table, as_levels

_MOST_LEVELS = 500  # for one encoder; the summary grows with their square
# For each activation that can be off to the last digit: a node's slope, and its input when on.
_STEPS = {"sigmoid": (80, 40), "tanh": (40, 20), "relu": (1, 1), "gaussian": (7, 0)}


def late_levels(layer: Layer, table: Table) -> dict[int, list[str]]:
    """Return the new levels by column. Columns in which new levels are the rule get none."""
    encoder, found = layer.encoder, {}
    if encoder is None or layer.activation not in _STEPS:
        return {}
    room = _MOST_LEVELS - n_late_levels(encoder)
    for column, reader in enumerate(encoder._readers):
        if isinstance(reader, LevelReader) and reader.novelty < LEAST_REPEATED:
            cells = as_levels(table.values[column], table.forms[column])[1].levels
            places = zip(cells, reader.read(cells), strict=True)
            new = (spelling_of(c) for c, at in places if at == UNKNOWN and not is_placeholder(c))
            keys = dict.fromkeys(s if reader.is_split(s) else level_key(s) for s in new)
            if levels := list(keys)[:room]:
                found[column], room = levels, room - len(levels)
    return found


def _with_feature(rows: Batch, encoder: Encoder) -> Batch:
    X = np.pad(rows.X, ((0, 0), (0, len(encoder.feature_names) - rows.X.shape[1])))
    return rows._replace(X=read_only(X), feature_names=encoder.feature_names)


def with_level_nodes(layer: Layer, column: int, levels: list[str]) -> Layer:
    """Each new node comes first, and turns on at its level's number."""
    assert layer.encoder
    encoder, feature, numbers = with_late_levels(layer.encoder, column, levels)
    n_more = len(encoder.feature_names) - layer.n_features
    slope, when_on = _STEPS[layer.activation]
    weights = np.pad(layer.weights, ((0, n_more), (len(numbers), 0)))
    weights[feature, : len(numbers)] = slope
    return replace(
        layer,
        weights=weights,
        bias=np.append(when_on - slope * numbers, layer.bias),
        center=np.pad(layer.center, (0, n_more)),
        scale=np.pad(layer.scale, (0, n_more), constant_values=1),
        encoder=encoder,
    )


def with_levels(state: StreamState, column: int, levels: list[str]) -> StreamState:
    """The state has no waiting rows."""
    learnt, template = state.learnt, state.template
    assert learnt
    assert learnt.sample
    assert template
    encoder = (layer := with_level_nodes(learnt.layer, column, levels)).encoder
    assert encoder
    off = Mapper(layer).tile(read_only(np.zeros((1, layer.n_features))))[: len(levels), 0]
    gram, factor = (
        part
        and altered(part, mean=np.append(off, part.mean), spread=np.pad(part.spread, (len(off), 0)))
        for part in (learnt.tally.gram, learnt.tally.factor)
    )
    sample = learnt.sample._replace(rows=_with_feature(learnt.sample.rows, encoder))
    return replace(
        state,
        learnt=replace(learnt, layer=layer, tally=Tally(gram, factor), sample=sample),
        template=_with_feature(template, encoder),
        range=state.range and state.range.with_unwatched(layer.n_features),
    )
