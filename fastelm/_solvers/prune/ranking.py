"""Rank nodes by forward selection, from their summary alone."""

from collections.abc import Iterator

import numpy as np

from fastelm._operator.summary import RowSummary

_RESOLVED = 1e-12  # of a node's sum of squares: what the updates can still tell from rounding


def ranked_nodes(
    summary: RowSummary, n_hidden: int, ridge: float, intercept: bool
) -> Iterator[int]:
    """Yield the node that lowers the objective most, given those before: a pivoted Cholesky."""
    spread = np.triu(summary.spread if intercept else summary.about_origin())
    gram = spread[:n_hidden, :n_hidden] + np.triu(spread[:n_hidden, :n_hidden], 1).T
    pulls, squares = spread[:n_hidden, n_hidden:].copy(), gram.diagonal() + ridge
    floors, factor, is_free = _RESOLVED * squares, np.empty(gram.shape), np.ones(n_hidden, bool)
    for count in range(n_hidden):
        gains = np.einsum("ij,ij->i", pulls, pulls) / np.where(squares > floors, squares, np.inf)
        best = int(np.where(is_free, gains, -1).argmax())
        yield best
        is_free[best], gain = False, squares[best] ** -0.5 if squares[best] > floors[best] else 0.0
        factor[count] = row = gain * (gram[best] - factor[:count, best] @ factor[:count])
        pulls -= np.outer(row, gain * pulls[best])
        squares -= row * row
