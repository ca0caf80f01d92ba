"""How much each column matters to a network, by swapping it among a few rows."""

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._network.mapping import Network

_MOST_VALUES = 3_000_000


def swap_effects(network: Network, rows: Array, owners: Array, n_columns: int) -> Array | None:
    """Return the deviation of each column's effect, (n_columns, n_outputs); None if too wide.

    `owners` has the column of each feature.
    """
    used = np.unique(owners)
    if len(used) * rows.size > _MOST_VALUES:
        return None
    is_swapped = owners == np.append(used, -1)[:, None, None]
    variants = np.where(is_swapped, np.roll(rows, 1, axis=0), rows).reshape(-1, len(owners))
    outputs = network.outputs(read_only(variants), 1).reshape(len(used) + 1, len(rows), -1)
    changes, effects = outputs[:-1] - outputs[-1], np.zeros((n_columns, outputs.shape[2]))
    unit = np.abs(changes).max(axis=(0, 1)) + 1e-300  # squares of raw values could overflow
    effects[used] = unit * np.sqrt(np.square(changes / unit).mean(axis=1) / 2)
    return effects
