"""A ridge regression on the terms of a text column, without each fold and with all."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from fastelm._kernels.arrays import Array
from fastelm._kernels.terms import add_slopes
from fastelm._linalg.hashes import repeats_in
from fastelm._runtime import tuned
from fastelm._table.texts import TextReader

_NAMED_WORDS = 5


def term_matrix(terms: Array, n_terms: int, constant: bool = False) -> csr_array:
    """Return how often each row has each term. The first column is empty, or else all 1."""
    is_there = terms > 0
    if constant:
        terms, is_there = (
            np.pad(own, ((0, 0), (1, 0)), constant_values=v)
            for own, v in ((terms, 0), (is_there, True))
        )
    starts = np.append(0, np.cumsum(np.count_nonzero(is_there, axis=1)))
    found = terms[is_there].astype(np.int64)
    return csr_array((np.ones(len(found), np.float32), found, starts), (len(terms), n_terms + 1))


def _slopes(X: csr_array, weights: Array, solution: Array, residuals: Array, ridge: Array) -> Array:
    """Add X·solution to the residuals, and return the slopes of their penalised squares."""
    add_slopes(X.indptr, X.indices, weights, solution, residuals, slopes := ridge * solution)
    return np.asarray(slopes)


def _solved(
    X: csr_array, Y: Array, weights: Array, sizes: Array, ridge: Array, start: Array, steps: int
) -> tuple[Array, Array]:
    """Conjugate gradients on every column of Y at once, each with its own weights of the rows.

    `sizes` is Xᵀ·weights. Also return the errors.
    """
    solution, gains, errors = start.copy(), 1 / (sizes + ridge), -Y
    pulls = -_slopes(X, weights, solution, errors, ridge)
    direction = gains * pulls
    size = np.einsum("ij,ij->j", direction, pulls) + 1e-30
    for _ in range(steps):
        change = _slopes(X, weights, direction, moves := np.zeros_like(Y), ridge)
        length = size / (np.einsum("ij,ij->j", direction, change) + 1e-30)
        solution += length * direction
        pulls -= length * change
        errors += length * moves
        before, size = size, np.einsum("ij,ij,ij->j", pulls, pulls, gains) + 1e-30
        direction = gains * pulls + size / before * direction
    return solution, errors


class Rows(NamedTuple):
    """Training rows, each of which has one of the distinct cells."""

    cells: Array
    targets: Array  # (n_targets, n_rows)
    weights: Array
    folds: Array
    informs: Array  # (n_folds, n_lines): the first line is for new rows, and line f + 1 for fold f


class _Walk:
    """Lower the ridge while the rows that each line leaves out gain by it."""

    def __init__(self, X: csr_array, rows: Rows) -> None:
        (n_targets, _), (n_folds, n_lines), n_cells = (
            rows.targets.shape,
            rows.informs.shape,
            X.shape[0],
        )
        size = n_lines * n_targets
        lines, self._own = np.divmod(np.arange(size + -size % 4) % size, n_targets)  # whole vectors
        centred = rows.targets - np.average(rows.targets, 1, rows.weights)[:, None]
        keys = rows.cells * n_folds + rows.folds
        by_fold, *sums = (
            np.bincount(keys, own * rows.weights, n_cells * n_folds).reshape(n_cells, n_folds)
            for own in (1, *centred)
        )
        weights, totals = by_fold @ rows.informs, np.dstack([own @ rows.informs for own in sums])
        means = (totals / (weights[:, :, None] + 1e-30)).reshape(n_cells, size)
        self._X, self._Y = (
            X,
            np.ascontiguousarray(means[:, lines * n_targets + self._own], np.float32),
        )
        self._weights = np.ascontiguousarray(weights[:, lines], np.float32)
        # A row's error is that of its cell in the line without its fold, plus its own deviation.
        self._held = (len(lines) * rows.cells + n_targets * (1 + rows.folds))[:, None] + np.arange(
            n_targets
        )
        self._deviations, self._shares = self._Y.take(self._held) - centred.T, rows.weights
        self._whole, self._sizes = centred**2 @ self._shares + 1e-9, X.T @ self._weights

    def best(self, start: Array, ridge: Array, gains: Array) -> tuple[Array, Array, Array]:
        """Return the weights, the share of each target's variance that they leave, and its ridge.

        Each term's ridge is multiplied by its gain.
        """
        found, noise, best_ridge = start, np.full(len(ridge), np.inf), ridge
        for steps in tuned.WORD_STEPS:
            ridges = np.outer(gains, ridge[self._own]).astype(np.float32)
            new, errors = _solved(
                self._X, self._Y, self._weights, self._sizes, ridges, found, steps
            )
            left = (
                self._shares @ (errors.take(self._held) + self._deviations) ** 2 / self._whole
                + 1e-9
            )
            is_better, is_clear = left < noise, left < tuned.SETTLED_WORDS * noise
            found = np.where(is_better[self._own], new, found)
            noise, best_ridge = np.minimum(left, noise), np.where(is_better, ridge, best_ridge)
            # The less noise the words leave, the less they need holding back.
            ridge = np.minimum(best_ridge / 2, tuned.WORD_RIDGE * noise**2)
            if not is_clear.any():
                break
        return found, noise, best_ridge


def term_weights(X: csr_array, rows: Rows, is_joint: Array) -> Array:
    """Return them as (n_lines, n_terms + 1, n_targets). `is_joint` marks pairs and levels."""
    walk, shape = _Walk(X, rows), (rows.informs.shape[1], len(rows.targets))
    size, gains = math.prod(shape), np.append(1e-3, np.ones(len(is_joint) - 1))
    start = np.zeros((X.shape[1], size + -size % 4), np.float32)
    found, noise, ridge = walk.best(start, np.full(shape[1], tuned.WORD_RIDGE), gains)
    if noise.min() < tuned.TELLING_WORDS and is_joint.any():  # then pairs may only add noise
        plain = walk.best(found * ~is_joint[:, None], ridge, np.where(is_joint, 1e12, gains))
        found = np.where(
            np.resize(np.resize(plain[1] < noise, size), start.shape[1]), plain[0], found
        )
    return found[:, :size].reshape(-1, *shape).transpose(1, 0, 2).astype(np.float64)


def settle_common_levels(weights: Array, X: csr_array, counts: Array, n_levels: int) -> None:
    """Give such a level one score in every line, in place, through the weight of its own term.

    As with its target mean, a fold's score would give more away than that of all the rows.
    """
    first, rows = X.shape[1] - n_levels, X.T @ counts
    if len(levels := first + np.flatnonzero(rows[first:] >= tuned.SURE_ROWS)):
        gaps = (weights[0] - weights[1:]).swapaxes(0, 1)
        totals = X.T @ (counts[:, None] * (X @ gaps.reshape(len(gaps), -1)))
        shifts = (totals[levels] / rows[levels, None]).reshape(len(levels), *gaps.shape[1:])
        weights[1:, levels] += shifts.swapaxes(0, 1)


def strongest_words(reader: TextReader, rows: Array, weights: Array) -> str:
    """Name those that move the most rows furthest; for one target, with their signs."""
    weights, size = weights[: reader.pair_base], len(reader.words)
    strengths = np.linalg.norm(weights, axis=1) * np.sqrt(rows[: size + 1])
    named = [
        reader.words[term - 1] + (f" ({'−+'[int(weights[term, 0] > 0)]})" * (weights.shape[1] == 1))
        for term in (1 + np.argsort(-strengths[1:], kind="stable")[:_NAMED_WORDS]).tolist()
    ]
    parts = [f"{len(reader.parts):,} parts of words"] * bool(reader.parts)
    words = [f"{size:,} word{'s' * (size > 1)}, the strongest {', '.join(named)}"] * bool(size)
    return " and ".join(parts + words)


def word_scores(
    reader: TextReader, packed: Array, rows: Rows, is_free: bool
) -> tuple[Array, TextReader]:
    """Return a column's table of weights, and its reader with a note of them.

    `packed` holds its rows' terms. `is_free` says that the folds are not the user's.
    """
    repeats = repeats_in(packed, packed.shape[1])
    cells, firsts = np.cumsum(repeats.n_earlier == 0)[repeats.firsts] - 1, repeats.distinct
    terms = term_matrix(packed.T[firsts].copy().view(np.uint16), reader.n_terms, constant=True)
    is_joint, counts = np.arange(reader.n_terms + 1) >= reader.pair_base, np.bincount(cells)
    is_joint[reader.level_base - len(reader.parts) : reader.level_base] = False
    table = term_weights(terms, rows._replace(cells=cells), is_joint)
    if is_free:
        settle_common_levels(table, terms, counts, reader.n_level_terms)
    note = strongest_words(reader, terms.T @ counts, table[0])
    return table, replace(reader, note=f"{reader.note}; {note}")
