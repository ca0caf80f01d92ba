"""The integer kernel agrees bit for bit with NumPy's integers."""

import inspect

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastelm._kernels import integer_gram
from fastelm._kernels.arrays import read_only
from fastelm._kernels.integer_gram import GROUP, PANEL, add_products
from fastelm._kernels.rounding import NORM, PACK, TILE_ROWS, Nodes
from fastelm._readout.ridge.policy import ROUNDING_SHARE


def packed(tiles):
    """Lay out (n_tiles, n_rows, width) integers as the kernel reads them."""
    n_tiles, n_rows, width = tiles.shape
    pairs = tiles.astype(np.int16).reshape(n_tiles, n_rows // 2, 2, width // PANEL, PANEL)
    return np.ascontiguousarray(pairs.transpose(0, 3, 1, 4, 2)).view(np.int32)[..., 0]


def unpacked(words):
    pairs = words.view(np.int16).reshape(*words.shape, 2).transpose(0, 2, 4, 1, 3)
    return pairs.reshape(len(words), 2 * words.shape[2], -1).astype(np.int64)


def assert_exact(tiles, units=None, steps=None, add=add_products):
    padding = -tiles.shape[2] % PANEL
    tiles = np.pad(tiles, ((0, 0), (0, 0), (padding, 0)))
    width = tiles.shape[2]
    units = np.ones((len(tiles), width)) if units is None else np.pad(units, ((0, 0), (padding, 0)))
    gram = np.zeros((width, width))
    for first in range(0, width // PANEL, steps or width):
        add(packed(tiles), units, gram, padding, first, first + (steps or width))
    expected = sum(
        (tile.T @ tile) * np.outer(unit, unit) for tile, unit in zip(tiles, units, strict=True)
    )
    assert_array_equal(np.triu(gram), np.triu(expected))
    assert not np.tril(gram, -PANEL).any()


@given(
    n_tiles=st.integers(1, 3),
    n_pairs=st.sampled_from([1, 2, 7, 256]),
    size=st.sampled_from([1, 3, 15, 16, 17, 47, 64, 65, 101, 130, 209]),
    steps=st.sampled_from([None, GROUP, 2 * GROUP]),
)
def test_ragged_shapes(n_tiles, n_pairs, size, steps):
    rng = np.random.default_rng(size)
    units = 2.0 ** rng.integers(-3, 4, (n_tiles, size))  # powers of two keep every sum exact
    assert_exact(rng.integers(-2047, 2048, (n_tiles, 2 * n_pairs, size)), units, steps)


@pytest.mark.parametrize(("lanes", "rows", "panels"), [(16, 8, 3), (8, 4, 1)])
def test_the_blocks_of_other_processors(lanes, rows, panels, monkeypatch, rng):
    # LLVM splits vectors that are too wide, so any machine can run AVX-512's blocks.
    for name, value in {"_LANES": lanes, "_BLOCK_ROWS": rows, "_BLOCK_PANELS": panels}.items():
        monkeypatch.setattr(integer_gram, name, value)
    monkeypatch.setattr(integer_gram, "_add_narrow_block", integer_gram._block_adder(1))
    monkeypatch.setattr(integer_gram, "_add_wide_block", integer_gram._block_adder(panels))
    add = numba.njit(inspect.unwrap(add_products))
    for size in (1, 17, 64, 90, 101, 130, 209, 250):
        units = 2.0 ** rng.integers(-3, 4, (2, size))
        assert_exact(rng.integers(-2047, 2048, (2, 14, size)), units, GROUP, add)


def test_at_the_overflow_limit():
    signs = np.where(np.arange(130) % 3, 1, -1)
    even, spiked = np.full((512, 1), 2047), np.zeros((512, 1), int)
    even[:511] = 2048
    spiked[:4, 0] = 32767, 32767, 362, 5
    for column in (even, spiked):
        assert 2**31 - 4100 < np.sum(column**2) < 2**31
        assert_exact(np.stack([column * signs] * 3))


@given(
    n_rows=st.sampled_from([1, 2, 511, 512, 513, 1100]),
    tail=st.sampled_from([0.1, 3, 12]),
    weight_spread=st.sampled_from([None, 0, 1, 40]),
    offset=st.sampled_from([0, 1e9]),
)
def test_packing_stays_in_range_and_loses_only_the_rounding(n_rows, tail, weight_spread, offset):
    rng = np.random.default_rng(n_rows)
    values = read_only(offset + np.exp(np.minimum(tail * rng.standard_normal((n_rows, 32)), 30)))
    weights = np.exp((weight_spread or 0) * rng.standard_normal(n_rows))
    n_tiles = -(-n_rows // TILE_ROWS)
    words = np.zeros((n_tiles, 2, TILE_ROWS // 2, PANEL), np.int32)
    units, means, totals = np.zeros((n_tiles, 32)), np.zeros((n_tiles, 32)), np.zeros(n_tiles)
    nothing = Nodes(np.empty(0), np.empty(0), np.empty((0, 1, PANEL), np.float32), 0)
    given_weights = read_only(weights[: 0 if weight_spread is None else None])
    PACK["sigmoid"](
        read_only(np.empty((n_rows, 0))),
        nothing,
        values,
        given_weights,
        words,
        units,
        means,
        totals,
        np.empty((0, 0)),
    )

    for tile, integers in enumerate(unpacked(words)):
        rows = slice(TILE_ROWS * tile, TILE_ROWS * (tile + 1))
        shifted = values[rows] - values[rows][weights[rows].argmax()]
        centred = (shifted - np.average(shifted, 0, weights[rows])) * np.sqrt(weights[rows, None])
        assert totals[tile] == pytest.approx(weights[rows].sum())
        assert np.linalg.norm(integers, axis=0).max() < 2**15
        assert not integers[len(centred) :].any()
        resolution = 0.6 * units[tile] + 1e-15 * np.sqrt(weights[rows].max())
        assert (np.abs(integers[: len(centred)] * units[tile] - centred) <= resolution).all()
        assert (units[tile] <= 1.02 * np.linalg.norm(centred, axis=0) / NORM).all()


def test_the_policy_knows_the_kernels_rounding():
    assert pytest.approx(TILE_ROWS / (12 * NORM**2)) == ROUNDING_SHARE
