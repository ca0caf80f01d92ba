"""Statistics of sorted columns. Each is a row of `ordered`."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._kernels.jit import inline, kernel

# Values that only rounding tells apart get no edge, and no round number lies on one.
_LEAST_GAP, _LEAST_RELATIVE_GAP, _PLACE_IN_GAP = 1e-6, 1e-13, 0.4871
_FAR = 12.0  # median absolute deviations: 8 standard deviations of a normal law
_TAIL = 0.02


@kernel
def fill_edges(ordered: Array, places: Array, edges: Array) -> None:
    """Put edges between a column's distinct values; where those are too many, at its quantiles.

    `places` is room for a column. The entries of `edges` that are not needed stay as they are.
    """
    size, most = ordered.shape[1], edges.shape[1]
    for column in range(len(ordered)):
        count, high, low = 0, ordered[column, size // 4 + size // 2], ordered[column, size // 4]
        least = _LEAST_GAP * (high / 2 - low / 2)
        for row in range(size - 1):
            high, low, places[count] = ordered[column, row + 1], ordered[column, row], row
            count += high / 2 - low / 2 > least + _LEAST_RELATIVE_GAP * abs(high)
        place = n_edges = 0
        for edge in range(min(count, most)):
            before = place
            wanted = places[0] + (places[count - 1] - places[0]) * (edge + 1) / (most + 1)
            while place < edge if count <= most else places[place] < wanted:
                place += 1
            if place > before or not edge:
                high, low = ordered[column, places[place] + 1], ordered[column, places[place]]
                edges[column, n_edges] = low + 2 * _PLACE_IN_GAP * (high / 2 - low / 2)
                n_edges += 1


@inline
def _bulk(column: Array, distinct: Array) -> tuple[int, int]:
    """Return the ends of what is near the column's distinct values, as a code -999 is not."""
    count = 0
    for row in range(len(column)):
        distinct[count] = column[row]
        count += row + 1 == len(column) or column[row + 1] != column[row]
    low = high = count // 2
    middle, reach = distinct[low], 0.0
    for _ in range(count // 2):  # outwards, to the median distance from the middle
        below = middle - distinct[low - 1] if low else np.inf
        above = distinct[high + 1] - middle if high + 1 < count else np.inf
        reach, low, high = min(below, above), low - (below <= above), high + (above < below)
    first, last = 0, len(column) - 1
    while middle - column[first] > _FAR * reach:
        first += 1
    while column[last] - middle > _FAR * reach:
        last -= 1
    return first, last


@kernel
def fill_robust_moments(ordered: Array, distinct: Array, medians: Array, spreads: Array) -> None:
    """Those of each column's bulk, with its tails drawn in. `distinct` is room for a column."""
    for column in range(len(ordered)):
        first, last = _bulk(ordered[column], distinct)
        tail, middle = int(_TAIL * (last - first) + 0.5), ordered[column, (first + last) // 2]
        low, high = ordered[column, first + tail] - middle, ordered[column, last - tail] - middle
        unit, total, squares = max(-low, high), 0.0, 0.0  # squares of raw values could overflow
        for row in range(first, last + 1 if unit else 0):
            value = min(max(ordered[column, row] - middle, low), high) / unit
            total, squares = total + value, squares + value * value
        size = last + 1 - first
        medians[column] = middle
        spreads[column] = unit * np.sqrt(max(squares / size - total / size * (total / size), 0.0))
