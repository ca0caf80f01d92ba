"""Whether the targets of some rows differ from those of others by more than chance."""

import numpy as np

from fastelm._kernels.arrays import Array

_CHANCE = 1e-4  # of a false finding in one column
_MOST_ROWS, _MOST_OUTPUTS, _BINS = 100_000, 10, 5
_TURNS_BY_CHANCE = 2 / 3  # of values in no order, the share above or below both their neighbours
_ROUGH = 1 / 6  # of the means' variance, in such turns: codes have about 0.8, and a curve near 0


def _statistics(groups: Array, variants: Array, y: Array) -> tuple[Array, Array]:
    """Return each group's χ² and degrees of freedom, for which variants have its higher ranks.

    Pearson's χ² overstates rare classes and the likelihood ratio tiny groups, so the lesser counts.
    """
    ranks = np.unique(y, return_inverse=True)[1]
    sizes = np.bincount(groups)
    is_high = ranks * sizes[groups] > np.bincount(groups, ranks)[groups]
    owner = np.zeros(variants.max() + 1, np.intp)
    owner[variants] = groups
    counts, highs = np.bincount(variants), np.bincount(variants, is_high)
    shares = np.bincount(groups, is_high) / sizes
    seen, due = np.array([highs, counts - highs]), counts * [shares[owner], 1 - shares[owner]]
    with np.errstate(all="ignore"):
        pearson, ratio = (
            np.bincount(owner, np.nansum(terms, axis=0))
            for terms in ((seen - due) ** 2 / due, 2 * seen * np.log(seen / due))
        )
    return np.minimum(pearson * (1 - 1 / sizes), ratio), (np.bincount(owner) - 1) * (shares > 0)


def differing(groups: Array, variants: Array, Y: Array) -> Array:
    """Return the groups whose variants differ in Y. Each row has a variant, of just one group."""
    from scipy.special import chdtrc  # slow to import, and most tables raise no question

    rows = slice(None, None, -(-len(groups) // _MOST_ROWS))
    labels, groups = np.unique(groups[rows], return_inverse=True)
    variants, found = np.unique(variants[rows], return_inverse=True)[1], np.zeros(len(labels), bool)
    outputs = Y[rows, :_MOST_OUTPUTS].T
    for y in outputs:
        statistic, freedom = _statistics(groups, variants, y)
        is_asked, chance = freedom > 0, _CHANCE / len(outputs)
        alone = is_asked & (chdtrc(np.maximum(freedom, 1), statistic) * is_asked.sum() < chance)
        # Groups that are too small to tell singly may still do so together.
        rest = is_asked & ~alone
        found |= alone | (
            rest.any() and chdtrc(freedom[rest].sum(), statistic[rest].sum()) < chance
        )
    return np.asarray(labels[found])


def follows(Y: Array, x: Array) -> bool:
    """Whether Y differs between stretches of x."""
    bins = np.searchsorted(np.quantile(x, np.arange(1, _BINS) / _BINS), x)
    return bool(len(differing(0 * bins, bins, Y)))


def _zigzags(places: Array, y: Array, chance: float) -> bool:
    from scipy.special import chdtrc

    ranks, counts = np.unique(y, return_inverse=True)[1].astype(np.float64), np.bincount(places)
    means = np.bincount(places, ranks) / counts
    within, steps = np.bincount(places, (ranks - means[places]) ** 2), np.diff(means)
    n_rows = counts[1:] + counts[:-1]
    between = steps**2 * counts[1:] * counts[:-1] / n_rows
    statistics = (n_rows - 1) * between / np.maximum(between + within[1:] + within[:-1], 1e-9)
    # A value is out of line by the lesser of its two steps, if they go in opposite directions.
    is_turn = steps[1:] * steps[:-1] < 0
    statistic, height = (is_turn @ np.minimum(s[1:], s[:-1]) for s in (statistics, steps**2))
    is_rough = height > _ROUGH * len(is_turn) * means.var()
    return bool(is_rough and chdtrc(_TURNS_BY_CHANCE * len(is_turn), statistic) < chance)


def jumps(Y: Array, x: Array) -> bool:
    """Whether Y goes up and down between neighbouring values of x, as no smooth curve does."""
    rows = slice(None, None, -(-len(x) // _MOST_ROWS))
    places, outputs = np.unique(x[rows], return_inverse=True)[1], Y[rows, :_MOST_OUTPUTS].T
    return any(_zigzags(places, y, _CHANCE / len(outputs)) for y in outputs)
