import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastelm._kernels import bit_strings
from fastelm._solvers.genetic.population import Coding

# The operators are plain Python until a kernel calls them; NumPy warns when uint64 wraps.
pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")


def as_text(words, length):
    return "".join(f"{int(word):064b}" for word in words)[:length]


@given(bits=st.integers(1, 52), n_genes=st.integers(1, 9), gray=st.booleans())
def test_genes_are_packed_bit_for_bit_and_come_back(bits, n_genes, gray):
    levels = np.random.default_rng(0).integers(2**bits, size=(3, n_genes))
    coding = Coding(np.zeros(n_genes), np.full(n_genes, 2.0**bits - 1), bits, gray)
    strings = coding.encode(levels)
    codes = levels[0] ^ (levels[0] >> 1) if gray else levels[0]
    assert as_text(strings[0], bits * n_genes) == "".join(f"{code:0{bits}b}" for code in codes)
    decoded = np.empty(levels.shape)
    bit_strings.decode(strings, bits, gray, coding.low, coding.step, decoded)
    assert_array_equal(decoded, levels)
    assert_array_equal(coding.decode(strings), levels)


@given(st.integers(0, 192))
def test_crossover_exchanges_tails(cut):
    old = np.random.default_rng(0).integers(2**64, size=(3, 3), dtype=np.uint64)
    new = np.zeros((2, 3), np.uint64)
    bit_strings.exchange_tails(old, np.array([2, 0]), 0, 1, cut, new)
    mother, father = as_text(old[2], 192), as_text(old[0], 192)
    assert as_text(new[0], 192) == mother[:cut] + father[cut:]
    assert as_text(new[1], 192) == father[:cut] + mother[cut:]


@pytest.mark.parametrize(("rate", "mean_gap"), [(0, np.inf), (0.1, -1 / np.log(0.9)), (1, 0.0)])
def test_each_bit_flips_at_the_stated_rate(rate, mean_gap):
    strings = np.zeros((600, 2), np.uint64)
    bit_strings.mutate(strings, 70, mean_gap, np.uint64(1))
    flips = np.array([list(as_text(row, 128)) for row in strings], dtype=int)
    assert_allclose(flips[:, :70].mean(axis=0), rate, atol=0.05)
    assert flips[:, :70].mean() == pytest.approx(rate, abs=0.005)
    assert not flips[:, 70:].any()


def test_tournaments_favour_the_fit_and_pairing_keeps_everyone():
    parents = np.zeros(3001, np.int64)
    bit_strings.choose_parents(np.arange(3001.0), True, np.uint64(1), parents)
    assert parents.mean() == pytest.approx(1000, rel=0.05)  # the lesser of two uniform draws
    bit_strings.choose_parents(np.arange(3001.0), False, np.uint64(1), parents)
    assert_array_equal(np.sort(parents), np.arange(3001))
    assert abs(np.corrcoef(parents, np.arange(3001))[0, 1]) < 0.1
