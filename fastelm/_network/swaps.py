"""How much each column matters to a network, by swapping it among a few rows."""

import numpy as np

from fastelm._kernels.arrays import Array, read_only
from fastelm._network.mapping import Network

_MOST_VALUES, _AT_ONCE = 3_000_000, 32


def _changes(network: Network, rows: Array, donors: Array, owners: Array, columns: Array) -> Array:
    """Return what swapping each column adds to the outputs. Only their features move the nodes."""
    is_swapped, mapper = owners == np.append(columns, -1)[:, None, None], network.mapper
    variants = np.where(is_swapped, donors, rows)
    moved = np.flatnonzero(is_swapped.any(axis=(0, 1)))
    weights, shifts = mapper.input_changes(moved, rows[:, moved], variants[:, :, moved])
    tile = weights @ shifts.reshape(-1, shifts.shape[2]).T
    tile.reshape(len(tile), len(variants), -1)[...] += mapper.node_inputs(rows)[:, None]
    parts = [(mapper.activate(tile).T, network.output_weights)]
    if network.grids:
        sums = network.grids.sums(read_only(variants.reshape(-1, len(owners))), 1)
        parts.append((sums, network.grid_weights))
    # Differences come before the readout, so that a column which is ignored gets exactly 0.
    by_variant = ((own.reshape(len(variants), len(rows), -1), readout) for own, readout in parts)
    return np.asarray(sum((own[:-1] - own[-1]) @ readout for own, readout in by_variant))


def swap_effects(network: Network, rows: Array, owners: Array, n_columns: int) -> Array | None:
    """Return the deviation of each column's effect, (n_columns, n_outputs); None if too wide.

    `owners` has the column of each feature.
    """
    used = np.unique(owners)
    if len(used) * rows.size > _MOST_VALUES:
        return None
    donors = np.roll(rows, 1, axis=0)
    shares = (used[start : start + _AT_ONCE] for start in range(0, len(used), _AT_ONCE))
    changes = np.concatenate([_changes(network, rows, donors, owners, own) for own in shares])
    effects = np.zeros((n_columns, changes.shape[2]))
    unit = np.abs(changes).max(axis=(0, 1)) + 1e-300  # squares of raw values could overflow
    effects[used] = unit * np.sqrt(np.square(changes / unit).mean(axis=1) / 2)
    return effects
