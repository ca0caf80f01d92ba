"""A ridge regression on the terms of a text column, without each fold and with all."""

import numpy as np
from scipy.sparse import csr_array

from fastelm._kernels.arrays import Array
from fastelm._kernels.terms import add_slopes
from fastelm._runtime import tuned
from fastelm._table.texts import TextReader

_NAMED_WORDS = 5


def term_matrix(terms: Array, n_terms: int) -> csr_array:
    """Return how often each row has each term. The first column is empty."""
    starts = np.append(0, np.cumsum(np.count_nonzero(terms, axis=1)))
    found = terms[terms > 0].astype(np.int64)
    return csr_array((np.ones(len(found), np.float32), found, starts), (len(terms), n_terms + 1))


def _slopes(X: csr_array, weights: Array, solution: Array, residuals: Array, ridge: Array) -> Array:
    """Add X·solution to the residuals, and return the slopes of their penalised squares."""
    add_slopes(X.indptr, X.indices, weights, solution, residuals, slopes := ridge * solution)
    return np.asarray(slopes)


def _solved(
    X: csr_array, Y: Array, weights: Array, ridge: Array, start: Array, steps: int
) -> Array:
    """Conjugate gradients on every column of Y at once, each with its own weights of the rows."""
    solution, gains = start.copy(), 1 / (X.T @ weights + ridge)
    pulls = -_slopes(X, weights, solution, -Y, ridge)
    direction = gains * pulls
    size = np.einsum("ij,ij->j", direction, pulls) + 1e-30
    for _ in range(steps):
        change = _slopes(X, weights, direction, np.zeros_like(Y), ridge)
        length = size / (np.einsum("ij,ij->j", direction, change) + 1e-30)
        solution += length * direction
        pulls -= length * change
        before, size = size, np.einsum("ij,ij,ij->j", pulls, pulls, gains) + 1e-30
        direction = gains * pulls + size / before * direction
    return solution


def term_weights(X: csr_array, targets: Array, weights: Array, folds: Array) -> Array:
    """Return them as (n_lines, n_terms + 1, n_targets).

    `weights` is (n_rows, n_lines): the first line is for new rows, and line f + 1 for fold f.
    """
    (n_rows, n_lines), n_targets = weights.shape, len(targets)
    size = n_lines * n_targets
    lines, own = np.divmod(np.arange(size + -size % 4) % size, n_targets)  # to whole vectors
    centred = targets.T - np.average(targets, 1, weights[:, 0])
    shares, ridge = weights[:, 0] / weights[:, 0].sum(), np.full(n_targets, tuned.WORD_RIDGE)
    Y = np.ascontiguousarray(centred[:, own], np.float32)
    weights = np.ascontiguousarray(weights[:, lines], np.float32)
    found = np.zeros((X.shape[1], len(own)), np.float32)
    for stage, steps in enumerate(tuned.WORD_STEPS):
        found = _solved(X, Y, weights, ridge[own].astype(np.float32), found, steps)
        errors = (Y - X @ found)[:, :size].reshape(n_rows, n_lines, -1)[
            np.arange(n_rows), 1 + folds
        ]
        # The less noise the words leave, the less they need holding back.
        noise = (shares @ errors**2 + 1e-9) / (shares @ centred**2 + 1e-9)
        ridge, before = tuned.WORD_RIDGE * noise, ridge
        if stage and (ridge > tuned.SETTLED_RIDGE * before).all():
            break
    return found[:, :size].reshape(-1, n_lines, n_targets).transpose(1, 0, 2).astype(np.float64)


def settle_common_levels(weights: Array, X: csr_array, n_levels: int) -> None:
    """Give such a level one score in every line, in place, through the weight of its own term.

    As with its target mean, a fold's score would give more away than that of all the rows.
    """
    counts, first = X.sum(axis=0), X.shape[1] - n_levels
    if len(levels := first + np.flatnonzero(counts[first:] >= tuned.SURE_ROWS)):
        totals = X[:, levels].T @ X
        for line in weights[1:]:
            line[levels] += totals @ (weights[0] - line) / counts[levels, None]


def strongest_words(reader: TextReader, terms: csr_array, weights: Array) -> str:
    """Name those that move the most rows furthest; for one target, with their signs."""
    weights, size = weights[: reader.pair_base], len(reader.words)
    strengths = np.linalg.norm(weights, axis=1) * np.sqrt(terms.sum(axis=0)[: size + 1])
    named = [
        reader.words[term - 1] + (f" ({'−+'[int(weights[term, 0] > 0)]})" * (weights.shape[1] == 1))
        for term in (1 + np.argsort(-strengths[1:], kind="stable")[:_NAMED_WORDS]).tolist()
    ]
    return f"{size:,} word{'s' * (size > 1)}, the strongest {', '.join(named)}"
