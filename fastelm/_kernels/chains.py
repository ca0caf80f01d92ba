"""Make a grid's values monotone. A chain is the bits of the cuts on one feature, at each stretch
between them, from the stretch that must be lowest to the highest."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import allocates, kernel

_EMPTY = 1e-3  # the weight of a cell without rows


@kernel
@allocates
def pool_chain(chain: Array, others: int, curvatures: Array, values: Array) -> None:
    """Replace `values`, (n_cells, n), by their isotonic regression along the chain.

    The weights are summed over the bits of the `others`, so any order along those is kept.
    """
    own, totals = chain[0] | chain[-1], np.zeros(values.shape, np.float32)
    means, weights, ends = np.empty(len(chain)), np.empty(len(chain)), np.empty(len(chain), np.intp)
    for cell in range(len(values)):
        for lane in range(values.shape[1]):
            totals[cell & ~others, lane] += curvatures[cell, lane]
    for base in range(len(values)):
        for lane in range(0 if base & own else values.shape[1]):
            count = 0
            for place in range(len(chain)):
                mean = np.float64(values[base | chain[place], lane])
                weight = totals[base & ~others | chain[place], lane] + _EMPTY
                while count and means[count - 1] > mean:
                    count -= 1
                    weight += weights[count]
                    mean += (means[count] - mean) * weights[count] / weight
                means[count], weights[count], ends[count] = mean, weight, place
                count += 1
            block = 0
            for place in range(len(chain) if count < len(chain) else 0):
                values[base | chain[place], lane] = means[block]
                block += place == ends[block]


@kernel
def raise_chain(chain: Array, values: Array) -> None:
    """Take running maxima, which no rounding can leave out of order."""
    own = chain[0] | chain[-1]
    for base in range(len(values)):
        for place in range(1, 0 if base & own else len(chain)):
            here, below = base | chain[place], base | chain[place - 1]
            for lane in range(values.shape[1]):
                values[here, lane] = max(values[here, lane], values[below, lane])
