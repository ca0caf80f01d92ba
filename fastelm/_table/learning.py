"""Fit an encoder: draft it on a sample, add up the targets by level and fold, and smooth them.

A training row gets its mean from the other folds, unless its level has 50 rows or more and is well
known. Without `groups` or `ordered`, a row's fold follows from its cells, so a later fit with the
same encoder is free of leaks too. Over 32 outputs or classes share 32 mixtures of target means.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fastelm._inputs.coding import Coding
from fastelm._inputs.identifiers import Evidence
from fastelm._kernels.arrays import Array
from fastelm._kernels.encoding import LOOKUPS
from fastelm._linalg.hashes import repeats_in
from fastelm._runtime import tuned
from fastelm._table.dates import DateReader
from fastelm._table.draft import Draft, Rules, tamed
from fastelm._table.encoder import Encoder
from fastelm._table.kinds import readers_for
from fastelm._table.level_slopes import LevelRows
from fastelm._table.level_spreads import relative_sizes
from fastelm._table.means import Effects, KeySums, Targets
from fastelm._table.recipes import recipes_for
from fastelm._table.table import Columns, Table, matrix_of

FOLDS = 5


def folds_by_content(values: Columns, y: Array | None = None) -> Array:
    """Deal rows out by their cells, so that a later fit to the same rows finds the same folds.

    Repeats of a row go to different folds, or a narrow table would have whole levels in one. Given
    `y`, a few repeats that all agree in it are copies, and stay together.
    """
    hashes, firsts, n_earlier = repeats_in(values, len(values[0]))
    folds = ((hashes >> np.uint64(40)).astype(np.intp) + n_earlier) % FOLDS
    if y is None or not n_earlier.any():
        return np.asarray(folds)
    n_others = np.bincount(firsts, (y != y[firsts]).reshape(len(y), -1).any(axis=1))
    return np.where(((n_others == 0) & (np.bincount(firsts) < FOLDS))[firsts], folds[firsts], folds)


def sources_of(n_folds: int, first_forecast: int | None) -> Array:
    """Whether the rows of one fold may inform those of another.

    In time order, the folds before the `first_forecast` judge nothing, and may inform each other.
    """
    folds = np.arange(n_folds)
    is_known = folds[:, None] < (
        n_folds if first_forecast is None else np.maximum(folds, first_forecast)
    )
    return np.asarray(is_known & (folds[:, None] != folds))


def _slopes(features: Array, targets: Array, weights: Array) -> Array:
    """Return those of a ridge regression, and below them its constants."""
    middle = weights @ features / len(weights)
    weighted = (features - middle).T * weights
    gram = weighted @ (features - middle) + tuned.PLAIN_RIDGE * np.eye(len(middle))
    slopes = np.linalg.solve(gram, weighted @ targets.T)
    return np.vstack([slopes, -middle @ slopes])


def draft_of(
    encoder: Encoder,
    targets: Targets,
    values: Columns,
    Y: Array,
    weights: Array,
    folds: Array,
    sources: Array,
    rules: Rules,
    is_free: bool,
) -> tuple[Draft, Array | None]:
    """Also return its `sums` of these rows, unless it has seen only some of them."""
    if is_sample := len(Y) > tuned.DRAFT_ROWS:  # at random, or a sorted file shows no key twice
        some = np.sort(np.random.default_rng(0).choice(len(Y), tuned.DRAFT_ROWS, replace=False))
        values, Y, weights, folds = matrix_of(values, some), Y[some], weights[some], folds[some]
    recipes, weights, n_folds = encoder._recipes, weights / weights.mean(), len(sources)
    places = [
        p for p, recipe in enumerate(recipes) if recipe.operation in ("level", "value", "bin")
    ]
    places.sort(key=lambda place: encoder._n_keys(recipes[place]))
    keyed = {recipes[place].column for place in places if recipes[place].operation == "level"}
    others = [
        r
        for r in recipes
        if r.operation not in (*LOOKUPS, "has") and (r.row or r.column not in keyed)
    ]
    draft = Draft(encoder, targets, None, np.empty(0), {}, {})
    if places and others:
        plain = Encoder._of(encoder.names, encoder._readers, others, encoder.tables)
        rows = slice(None, None, math.ceil(len(Y) / tuned.PLAIN_ROWS))
        features = tamed(plain, values, rows)
        slopes = _slopes(features, targets.of(Y[rows]), weights[rows] / weights[rows].mean())
        draft = draft._replace(plain=plain, slopes=slopes)
    wanted, fitted = targets.of(Y), draft._plain_fit(values)
    uneven = weights if np.ptp(weights) else None
    parts, levels = [np.zeros((2 + len(wanted), n_folds, 0))], {}
    for place, keys, size in draft._keyed(values, places):
        sums = KeySums.of(keys, size, folds, n_folds, wanted, fitted, uneven)
        if recipes[place].operation == "level":
            levels[recipes[place].column] = LevelRows(keys, size, weights)
        draft.effects[place] = effects = Effects.of(sums, wanted, fitted, uneven)
        parts.append(sums.left_by(effects.trust))
        effects.refit(fitted, keys)
    if levels and (numbers := draft.sloped_numbers(rules.signs)):
        residuals = (wanted - fitted)[: tuned.SLOPED_TARGETS]
        draft = draft.with_slopes(levels, numbers, values, residuals, folds, sources, rules)
    if levels and targets.is_one_quantity and not any(r.has_words for r in encoder._readers):
        sizes = relative_sizes(wanted[0] - fitted[0], fitted[0])
        draft = draft.with_spreads(levels, sizes, folds, sources, is_free)
    return draft, None if is_sample else np.concatenate(parts, axis=2)


def blank_encoder(
    table: Table,
    evidence: Evidence,
    coding: Coding,
    categorical: Any,
    rules: Rules,
    is_weighted: bool,
) -> tuple[Encoder, Targets, list[Array]]:
    """Return one without tables, its targets, and the table's values."""
    signs = rules.signs
    monotone = () if signs is None else np.flatnonzero(signs).tolist()
    # The mean log of a rate depends on the exposure, which weights stand for.
    targets = Targets.for_outputs(
        Y := evidence.Y, coding.classes, coding.is_log and not is_weighted
    )
    evidence = evidence._replace(Y=Y[:, targets.leading])
    readers, values = readers_for(table, categorical, evidence, lambda: targets.of(Y))
    for column in monotone:
        if isinstance(reader := readers[column], DateReader) and reader.zone:  # clocks go back
            readers[column] = reader = replace(reader, zone="UTC")
            values[column] = reader.values_of(table.values[column], table.forms[column])
    names = table.names or [f"x{column}" for column in range(len(readers))]
    recipes = list(recipes_for(names, readers, values, targets.names, monotone))
    if not (recipes := [r for r in recipes if r.minus < 0 or rules.may_join(r.column, r.minus)]):
        listed = "; ".join(f"{reader.label} is {reader.note}" for reader in readers[:5])
        raise ValueError(f"X has no column to learn from: {listed}")
    for column in {
        recipe.column for recipe in recipes if recipe.operation == "blank" and not recipe.row
    }:
        readers[column] = replace(readers[column], note=f"{readers[column].note}; blanks flagged")
    for column in monotone:
        way = "fall" if np.asarray(signs)[column] > 0 else "rise"
        note = f"{readers[column].note}; the output cannot {way} with it"
        readers[column] = replace(readers[column], note=note)
    encoder = Encoder._of(table.names, readers, recipes, np.empty((2, 0)))
    return encoder, targets, values
