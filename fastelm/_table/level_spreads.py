"""How noisy each level of a category is, which intervals and quantiles go by."""

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._runtime import tuned
from fastelm._table.level_slopes import LevelRows
from fastelm._table.means import mean_table

_BANDS, _LARGEST = 10, 6.0  # of the fit; and in usual sizes of a residual


def relative_sizes(residuals: Array, fitted: Array) -> Array:
    """Return each residual's size over that of rows with a like fit, less 1."""
    edges = np.sort(fitted[:: len(fitted) // 200 + 1])
    bands = edges[np.arange(1, _BANDS) * len(edges) // _BANDS].searchsorted(fitted)
    usual = np.bincount(bands, sizes := np.abs(residuals)) / np.maximum(np.bincount(bands), 1)
    sizes = np.minimum(sizes / (usual[bands] + 1e-300), _LARGEST)
    return np.asarray(sizes - sizes.mean())


def spread_table(
    level: LevelRows, sizes: Array, folds: Array, sources: Array, is_free: bool
) -> Array | None:
    """Return each line's and key's mean size, (n_lines, size), if the levels clearly differ."""
    counts, totals, squares = (
        np.bincount(level.keys, own, level.size) for own in (None, sizes, sizes**2)
    )
    # A fit to few rows shrinks their residuals, so only levels of many count.
    is_common = counts >= tuned.SPREAD_ROWS
    products, n_pairs = (totals**2 - squares)[is_common] / counts[is_common], counts[is_common] - 1
    between, noise = products.sum() / len(sizes), sizes.var()
    chance = noise * (2 * len(n_pairs)) ** 0.5 / len(sizes)
    if between < max(tuned.LEAST_SPREAD**2, tuned.SLOPES_SIGNIFICANT * chance):
        return None
    by_fold = LevelRows(folds * level.size + level.keys, len(sources) * level.size, level.weights)
    terms = np.array([1 / level.weights, np.ones(len(sizes)), sizes])
    sums = by_fold.sums(terms).reshape(3, len(sources), -1)
    return mean_table(sums, sources, np.array([noise / between]), is_free)[0][:, :, 0]
