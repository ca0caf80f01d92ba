"""Fit an encoder: draft it on a sample, add up the targets by level and fold, and smooth them."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from fastelm._inputs.identifiers import Evidence
from fastelm._inputs.tables.encoder import LOOKUPS, Encoder, Recipe
from fastelm._inputs.tables.kinds import readers_for
from fastelm._inputs.tables.recipes import recipes_for
from fastelm._inputs.tables.strays import Strays, settled
from fastelm._inputs.tables.table import Table
from fastelm._kernels.arrays import Array, frozen_copy, read_only
from fastelm._kernels.encoding import PARTS, deal_by_content, find_places, to_part
from fastelm._linalg.scaling import center_and_spread

FOLDS = 5
_MOST_MEANS = 10
_LEAST_SMOOTHING, _MOST_SMOOTHING = 2.0, 300.0  # in rows of the overall mean that a level gets


def folds_by_content(values: Array) -> Array:
    """Deal rows out by their cells, so that a later fit to the same rows finds the same folds.

    Repeats of a row go to different folds, or a narrow table would have whole levels in one.
    """
    folds, words = np.empty(values.shape[1], np.intp), values + 0.0  # which has no -0.0
    words[words != words] = np.inf  # NaN has many bit patterns
    seen = np.zeros((2 << len(folds).bit_length(), 2), np.uint64)
    with np.errstate(over="ignore"):
        deal_by_content(words.view(np.uint64), FOLDS, seen, folds)
    return folds


class Draft(NamedTuple):
    """An encoder whose tables are still empty, and the outputs whose means will fill them."""

    encoder: Encoder
    outputs: Array
    center: Array
    scale: Array
    limits: Array  # on the scaled outputs, so that one outlier does not mark its levels

    def sums(
        self, values: Array, Y: Array, weights: Array | None, folds: Array, n_folds: int
    ) -> Array:
        """Return the rows, weight and weighted targets of each key, by fold."""
        targets = np.clip((Y[:, self.outputs] - self.center) / self.scale, *self.limits).T
        terms = [None, weights, *(targets if weights is None else targets * weights)]
        parts = [np.zeros((len(terms), n_folds, 0))]
        for recipe in self._lookups():
            size, x = self.encoder._n_keys(recipe) + 1, values[recipe.column]
            if recipe.operation == "level":
                places = np.where(x >= 0, x, size - 1).astype(np.intp)
            else:
                keys, places = np.array(recipe.constants, np.float64), np.empty(len(x), np.intp)
                x = x.copy()
                if recipe.part:
                    to_part(x, PARTS.index(recipe.part))
                find_places(keys, x, recipe.unit, recipe.period, places)
            cells = folds * size + places
            parts.append(
                np.array(
                    [np.bincount(cells, t, n_folds * size).reshape(n_folds, size) for t in terms]
                )
            )
        return np.concatenate(parts, axis=2)

    def strays(self, table: Table, values: Array) -> list[Strays]:
        return list(map(Strays.of, self.encoder._readers, table.values, table.forms, values))

    def _lookups(self) -> list[Recipe]:
        return [recipe for recipe in self.encoder._recipes if recipe.operation in LOOKUPS]

    def finished(self, sums: Array, sources: Array, strays: Sequence[Strays]) -> Encoder:
        """sources[a, b] says whether the rows of fold a may inform those of fold b."""
        lines = np.vstack([np.ones(len(sources)), sources.T])
        recipes, tables, start = [], [np.empty((len(lines), 0))], 0
        for recipe in self.encoder._recipes:
            if size := self.encoder._n_keys(recipe) + 1:
                part, start = sums[:, :, start : start + size], start + size
                if recipe.operation == "value" and not _is_jagged(part.sum(axis=1)[:, :-1]):
                    continue
                tables.append(
                    _table(part, lines)[:, :, : len(recipe.names)].reshape(len(lines), -1)
                )
            recipes.append(recipe)
        readers = list(map(settled, self.encoder._readers, strays))
        return Encoder._of(self.encoder.names, readers, recipes, frozen_copy(np.hstack(tables)))


def _is_jagged(sums: Array) -> bool:
    """Whether neighbouring values' means differ beyond chance; nodes learn a smooth curve."""
    counts, weights, *totals = sums[:, sums[0] > 0]
    steps = np.diff(np.array(totals) / weights, axis=1) ** 2 / (1 / counts[1:] + 1 / counts[:-1])
    return bool(steps.size and steps.mean(axis=1).max() > 1.5 + 4 / math.sqrt(steps.shape[1]))


def _table(sums: Array, lines: Array) -> Array:
    """Return each line's and key's target means, and its count. The last key is for new levels."""
    per_weight = sums[0].sum() / sums[1].sum()
    counts, weights, *targets = (lines @ term for term in sums)
    shares = np.maximum(counts.sum(axis=1, keepdims=True), 1) / counts[0].sum()
    weights, features = weights * per_weight, []
    for totals in (per_weight * target for target in targets):
        overall = totals[0].sum() / weights[0].sum()
        excess = totals - overall * weights
        # The targets' variance is 1. What the levels' means vary beyond chance is their own.
        seen = weights[0, :-1] > 0
        between = (
            np.sum(excess[0, :-1][seen] ** 2 / weights[0, :-1][seen]) - seen.sum()
        ) / weights[0].sum()
        smoothing = np.clip((1 - between) / max(between, 1e-9), _LEAST_SMOOTHING, _MOST_SMOOTHING)
        features.append(excess / (weights + smoothing))
    table = np.stack([*features, np.log1p(counts / shares)], axis=2)
    table[:, -1] = 0
    return table


def draft_encoder(
    table: Table, evidence: Evidence, classes: Array | None, categorical: Any
) -> tuple[Draft, Array]:
    """Return the draft, and the table's values as it reads them."""
    Y = evidence.Y
    outputs = np.arange(min(Y.shape[1], _MOST_MEANS))
    if classes is not None:  # the commonest
        outputs = np.sort(np.argsort(-Y.sum(axis=0), kind="stable")[:_MOST_MEANS])
    readers, values = readers_for(table, categorical, evidence._replace(Y=Y[:, outputs]))
    titles = (outputs if classes is None else classes[outputs]).tolist()
    means = ["mean"] if Y.shape[1] == 1 else [f"mean of {title}" for title in titles]
    names = table.names or [f"x{column}" for column in range(len(readers))]
    if not (recipes := list(recipes_for(names, readers, values, means))):
        listed = "; ".join(f"{reader.label} is {reader.note}" for reader in readers[:5])
        raise ValueError(f"X has no column to learn from: {listed}")
    for column in {recipe.column for recipe in recipes if recipe.operation == "blank"}:
        readers[column] = replace(readers[column], note=f"{readers[column].note}; blanks flagged")
    limits = np.quantile(Y[:, outputs], [0.001, 0.999] if classes is None else [0, 1], axis=0)
    limits = np.where(
        limits[0] < limits[1], limits, [Y[:, outputs].min(axis=0), Y[:, outputs].max(axis=0)]
    )
    center, scale = center_and_spread(
        read_only(np.ascontiguousarray(np.clip(Y[:, outputs], *limits))), None
    )
    scale[scale == 0] = 1
    encoder = Encoder._of(table.names, readers, recipes, np.empty((2, 0)))
    return Draft(encoder, outputs, center, scale, (limits - center) / scale), values
