"""How rows carry their folds, one chunk at a time. `_holdout` makes the rules."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastelm._kernels.arrays import Array


class Folding(NamedTuple):
    """rule(X, groups) gives each row's fold. The folds in `held` are each left out in turn."""

    rule: Callable[[Any, Array], Array]
    n_folds: int
    held: tuple[int, ...]
    is_ordered: bool = False

    def trains(self, n_fits: int = 0) -> Array:
        """Return whether each fold (row) is fitted while each of `held` (column) is left out.

        Any further columns, up to `n_fits`, are of fits to all the folds.
        """
        folds, held = np.arange(self.n_folds)[:, None], np.array(self.held)
        held = np.pad(held, (0, max(n_fits - len(held), 0)), constant_values=self.n_folds)
        return np.asarray(folds < held if self.is_ordered else folds != held)


def positions(chunk: int, n_rows: int) -> Array:
    """Labels for rows without groups. They rise through the chunks, whose lengths are unknown."""
    return (chunk << 40) + np.arange(n_rows)
