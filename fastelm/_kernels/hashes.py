"""Tell equal rows by one number each."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import kernel


@kernel
def hash_column(values: Array, hashes: Array) -> None:
    """Mix one more column into each row's hash."""
    for row in range(len(hashes)):
        value = values[row] + 0.0  # which is never -0.0; and NaN has many forms
        word = np.float64(value if value == value else np.inf).view(np.uint64)
        mixed = (hashes[row] ^ word) * np.uint64(0x9E3779B97F4A7C15)
        hashes[row] = mixed ^ (mixed >> np.uint64(31))


@kernel
def find_repeats(hashes: Array, slots: Array, firsts: Array, earlier: Array) -> None:
    """Give each row the first with its hash, and the number of earlier ones with it.

    `slots` is a zeroed table of last rows, with a power of two of entries, to spare.
    """
    mask = np.uint64(len(slots) - 1)
    for row in range(len(hashes)):
        slot = (hashes[row] >> np.uint64(8)) & mask
        while slots[slot] and hashes[slots[slot] - 1] != hashes[row]:
            slot = (slot + np.uint64(1)) & mask
        last, slots[slot] = slots[slot] - 1, row + 1
        firsts[row] = firsts[last] if last >= 0 else row
        earlier[row] = earlier[last] + 1 if last >= 0 else 0
