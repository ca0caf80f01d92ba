"""The kernels of grids, against plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax

from fastelm._grids.bins import Binning
from fastelm._grids.shards import Grid, Shard, next_sums
from fastelm._kernels import lanes
from fastelm._kernels.arrays import read_only
from fastelm._kernels.cuts import CANDIDATES, choose_cuts, pack_terms
from fastelm._network.grids import Grids
from fastelm._readout.losses import Binomial, Multinomial, Pinball, Squared, Tweedie
from tests.reference import grid_sums

f32 = np.float32
# Each loss's slope and curvature, given the scores and the targets.
TERMS = {
    Squared(): lambda s, y: (s - y, np.ones_like(s)),
    Binomial(): lambda s, y: (expit(s) - y, expit(s) * expit(-s)),
    Multinomial(): lambda s, y: (softmax(s, 1) - y, softmax(s, 1) * (1 - softmax(s, 1))),
    Tweedie(1): lambda s, y: (np.exp(s) - y, np.exp(s)),
    Tweedie(1.5): lambda s, y: (
        np.exp(s / 2) - y / np.exp(s / 2),
        (np.exp(s) + y) / 2 / np.exp(s / 2),
    ),
    Tweedie(2): lambda s, y: (1 - y * np.exp(-s), y * np.exp(-s)),
    Pinball(0.8, 0.5): lambda s, y: (
        np.clip(s - y, -0.5, 0.5) - 0.3,
        0.5 / np.maximum(np.abs(s - y), 0.5),
    ),
}


def cells_of(bins, cuts):
    return 2 ** np.arange(len(cuts))[::-1] @ (bins[cuts[:, 0]] > cuts[:, 1:])


def random_cuts(rng, depth):
    return rng.integers([5, 255], size=(depth, 2))


def unpacked(words):
    return words >> 16, words & 0xFFFF


@given(st.integers(2, 700), st.sampled_from([2, 30, 10**6]), st.integers(0, 99))
def test_a_bin_counts_the_edges_below_its_value(n_rows, n_values, seed):
    rng = np.random.default_rng(seed)
    seen, new = rng.integers(n_values, size=(2, n_rows + 2, 3)) * [1, 1e-9, -1e9]
    binning = Binning.of(seen, np.arange(3.0), np.array([1, 1e-9, 1e9]), 6)
    first, second = binning.pairs.T
    for values, edges, bins in zip(
        (new[:, first] + binning.factors * new[:, second]).T,
        binning.edges,
        binning.bins(new),
        strict=True,
    ):
        assert_array_equal(bins, np.searchsorted(edges, values))


def test_few_values_each_get_a_bin_and_many_share_them_evenly(rng):
    X = np.column_stack([rng.integers(200, size=5000), rng.lognormal(0, 3, 5000)])
    few, many = Binning.of(X, np.zeros(2), np.ones(2), 6).bins(X)[:2]
    assert_array_equal(few, X[:, 0])
    assert_allclose(np.bincount(many), np.full(256, 5000 / 256), rtol=0.2)


@pytest.mark.parametrize("loss", TERMS)
@pytest.mark.parametrize(("n_rows", "n_outputs"), [(1, 2), (2049, 1), (1300, 5)])
def test_a_round_adds_the_last_grid_and_sums_the_terms_by_cell(loss, n_rows, n_outputs, rng):
    bins = rng.integers(256, size=(5, n_rows), dtype=np.uint8)
    Y, weights = rng.random((n_rows, n_outputs), f32), rng.random((n_rows, 4), f32)
    scores = rng.standard_normal((n_rows, n_outputs, 4), f32)
    last = Grid(random_cuts(rng, 3), rng.standard_normal((8, n_outputs, 4), f32))
    moved, cuts = scores + last.values[cells_of(bins, last.cuts)], random_cuts(rng, 6)
    terms = np.stack(TERMS[loss](moved.astype(float), Y[:, :, None]), axis=2)
    expected = np.zeros((64, n_outputs, 2, 4))
    np.add.at(expected, cells_of(bins, cuts), terms * weights[:, None, None])
    found = next_sums(loss, last, cuts, [Shard(bins, Y, weights, scores)])
    assert_array_equal(scores, moved)
    assert_allclose(found, expected, rtol=1e-4, atol=1e-3)


@pytest.mark.parametrize("loss", TERMS)
@pytest.mark.parametrize("n_outputs", [1, 3])
def test_a_whole_round_in_one_kernel_is_its_grids_one_by_one(loss, n_outputs, rng):
    bins, Y = rng.integers(256, size=(5, 2100), dtype=np.uint8), rng.random((2100, n_outputs), f32)
    fixed = tuple(map(read_only, (bins, Y, rng.random((2100, 4), f32))))
    shard = Shard(*fixed, rng.standard_normal((2100, n_outputs, 4), f32))
    scores, cuts = shard.scores.copy(), np.array([random_cuts(rng, 5) for _ in range(3)])
    fitted, steps = np.empty((3, 32, n_outputs), f32), np.array([0.1, 0.2, 0.3])
    limits, tile = (7.0, 2.0, 1e-4), lanes.tile_for(n_outputs)
    lanes.fit_grids(loss.key, *fixed, scores, cuts, steps, limits, fitted, *tile)
    grid = Grid(cuts[0, :0], np.empty((32, n_outputs, 4), f32))
    for own, step, found in zip(cuts, steps, fitted, strict=True):
        sums, grid = next_sums(loss, grid, own, [shard]), Grid(own, np.empty_like(grid.values))
        lanes.nested_ridge(sums, f32(7), grid.values)
        lanes.shorten(grid.values, 2.0, step, 1e-4)
        assert_array_equal(found, grid.values[:, :, -1])
    shard.add(grid, loss)
    assert_array_equal(scores, shard.scores)


@given(st.integers(1, 6), st.integers(1, 3), st.sampled_from([0.1, 7, 500]), st.integers(0, 99))
def test_the_nested_ridge_is_a_dense_ridge_on_all_coarser_cells(depth, n_outputs, ridge, seed):
    rng, cells = np.random.default_rng(seed), np.arange(2**depth)
    sums = rng.standard_normal((len(cells), n_outputs, 2, 4), f32)
    sums[:, :, 1] = 5 * sums[:, :, 1] ** 2
    sums[rng.random(len(cells)) < 0.3] = 0  # cells without rows
    lanes.nested_ridge(sums, f32(ridge), values := np.empty_like(sums[:, :, 0]))
    H = np.hstack([np.eye(2**level)[cells >> (depth - level)] for level in range(depth + 1)])
    for output, lane in np.ndindex(n_outputs, 4):
        slopes, curvatures = sums[:, output, :, lane].T.astype(float)
        weights = np.linalg.solve(H.T * curvatures @ H + ridge * np.eye(H.shape[1]), -H.T @ slopes)
        assert_allclose(values[:, output, lane], H @ weights, rtol=1e-3, atol=1e-4)


@given(st.integers(1, 50_000), st.sampled_from([-3, 0, 3]), st.integers(0, 99))
def test_no_sum_of_packed_terms_overflows_and_each_is_in_proportion(n_rows, offset, seed):
    rng, words = np.random.default_rng(seed), np.empty(n_rows, np.int32)
    slopes, curvatures = offset + rng.standard_normal(n_rows, f32), rng.random(n_rows, f32) ** 4
    gain = pack_terms(slopes, curvatures, words)
    rounded, weights = unpacked(words)
    assert max(rounded[rounded > 0].sum(), -rounded[rounded < 0].sum(), weights.sum()) < 2**15
    assert np.abs(weights - gain * curvatures).max() <= 1.01
    assert (rounded * slopes >= 0).all()
    assert_allclose(weights.sum(), gain * curvatures.sum(), rtol=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_each_cut_is_the_best_of_those_drawn_given_the_earlier_ones(seed):
    """With columns of two values, a draw's last number alone names a candidate."""
    rng, ridge, depth, first = np.random.default_rng(seed), 300.0, 7, 40
    bins, words = rng.integers(2, size=(30, 640), dtype=np.uint8), np.empty(555, np.int32)
    pack_terms(rng.standard_normal(555, f32), rng.random(555, f32), words)
    draws, cuts = rng.random((depth, CANDIDATES, 4)), np.empty((depth, 2), np.intp)
    settings = np.ones(30, np.int64), np.arange(1.0, 31), draws, f32(ridge)
    choose_cuts(read_only(bins), first, words, *settings, cuts)
    cells, own, (slopes, curvatures) = np.zeros(555, int), bins[:, first:595], unpacked(words)
    for column, drawn in zip(cuts[:, 0], (30 * draws[:, :, 3]).astype(int), strict=True):
        finer = [2 * cells + own[candidate] for candidate in drawn]
        gains = [
            (np.bincount(c, slopes) ** 2 / (np.bincount(c, curvatures) + ridge)) for c in finer
        ]
        best = np.argmax(list(map(np.sum, gains)))
        assert column == drawn[best]
        cells = finer[best]
    assert not cuts[:, 1].any()


@pytest.mark.parametrize("n_rows", [1, 11, 12, 257, 3000])
def test_a_model_sums_its_grids_by_the_documented_formula(n_rows, rng):
    starts = np.append(0, np.sort(rng.choice(np.arange(1, 7 * 16), 40, replace=False)))
    grids = Grids(
        rng.integers(4, size=(6, 2)),
        rng.standard_normal(6),
        rng.integers(6, size=(7, 4)),
        rng.standard_normal((7, 4)),
        starts,
        rng.standard_normal((41, 3)),
        np.ones(1),
    )
    X = read_only(rng.standard_normal((n_rows, 4)))
    assert_allclose(grids.sums(X, 2), grid_sums(grids, X), atol=1e-12)
