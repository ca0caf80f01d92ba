import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from fastelm._kernels.evolution import Rules
from fastelm._solvers.genetic.population import Coding, Objective, Population, tiled


@given(
    n_rows=st.sampled_from([1, 15, 16, 17, 208, 209, 700]),
    n_genes=st.integers(1, 9),
    size=st.integers(2, 40),
    dtype=st.sampled_from([np.float32, np.float64]),
)
def test_every_individual_gets_its_weighted_absolute_error(n_rows, n_genes, size, dtype):
    rng = np.random.default_rng(0)
    design = rng.uniform(0.5, 1, (n_genes, n_rows))
    y, weights = rng.uniform(-0.5, 0.5, n_rows), np.linspace(1, 0.1, n_rows)
    coding = Coding(-np.ones(n_genes), np.ones(n_genes), 16, True)
    genes = coding.decode(coding.encode(rng.uniform(-1, 1, (size, n_genes))))
    objective = Objective(design, tiled(design, dtype), np.zeros(n_genes), y, weights)
    rules = Rules(16, True, True, True, 0.9, 0, 10.0)
    population = Population(objective, coding, rules, genes, np.uint64(0))
    population.advance(1, 1)
    expected = np.abs(y - genes @ design) @ weights
    assert_allclose(population._fitness, expected, atol=20 * n_rows * np.finfo(dtype).eps, rtol=0)
