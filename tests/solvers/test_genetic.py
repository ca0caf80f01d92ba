import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits

import fastelm
from fastelm import Genetic
from tests.reference import quantile_optimum, random_layer, smooth_data


def example_3(iris, solver, seed):
    X, y = iris[0][:, :3], iris[1] + 1
    settings = {"n_hidden": 4, "hidden": "uniform", "task": "regression", "rng": seed}
    model = fastelm.fit(X, y, solver=solver, **settings)
    return np.abs(y - model.predict(X)).sum() / (2 * quantile_optimum(model.transform(X), y))


@pytest.mark.parametrize("init", ["least_squares", "random"])
def test_the_default_reaches_the_optimum_of_example_3(iris, init):
    ratios = [example_3(iris, Genetic(init=init), seed) for seed in range(12)]
    assert 1 - 1e-9 <= min(ratios) <= max(ratios) <= 1.001


def test_the_literal_algorithm_needs_its_seeds(iris):
    random, seeded = (
        np.median([example_3(iris, Genetic.paper(init=init), seed) for seed in range(7)])
        for init in ("random", "least_squares")
    )
    assert 1 < seeded < 1.1 < random


@given(
    population=st.sampled_from([2, 3, 33, 64]),
    bits=st.integers(1, 52),
    make=st.sampled_from([Genetic, Genetic.paper]),
    init=st.sampled_from(["least_squares", "random"]),
    mutation=st.sampled_from([None, 0, 1]),
    n_outputs=st.sampled_from([None, 2]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_history_ends_at_the_models_true_error(
    population, bits, make, init, mutation, n_outputs, intercept, weighted
):
    X, y = smooth_data(250, n_outputs=n_outputs)
    y = 7 * y + 3
    weights = np.random.default_rng(0).lognormal(size=250) if weighted else np.ones(250)
    solver = make(population=population, generations=20, bits=bits, init=init, mutation=mutation)
    model = fastelm.fit(
        X, y, n_hidden=5, solver=solver, intercept=intercept, sample_weight=weights, rng=0
    )
    report = model.report
    assert report.history.shape == (20,)
    assert (np.diff(report.history, prepend=report.initial_objective) <= 0).all()
    assert report.objective == pytest.approx(np.sum(weights * np.abs(y - model.predict(X)).T))
    assert report.chromosomes.shape == (n_outputs or 1, -(-bits * (5 + intercept) // 64))
    assert intercept or not model.intercept.any()


def test_weights_and_outputs_are_optimised(rng):
    X, Y = smooth_data(n_outputs=2)
    weights = rng.lognormal(size=len(X))
    model = fastelm.fit(X, Y, n_hidden=6, solver="genetic", sample_weight=weights, rng=0)
    optimum = 2 * sum(quantile_optimum(model.transform(X), y, weights=weights) for y in Y.T)
    assert optimum <= model.report.objective <= 1.002 * optimum


@pytest.mark.parametrize("make", [Genetic, Genetic.paper])
def test_any_thread_count_gives_the_same_chromosomes(make):
    X, y = smooth_data(6000)
    solver = make(population=51, generations=30)
    first, *others = (fastelm.fit(X, y, solver=solver, rng=0, n_threads=n) for n in (1, 2, 5))
    for other in others:
        assert_array_equal(other.report.chromosomes, first.report.chromosomes)
        assert_array_equal(other.report.history, first.report.history)
        assert_array_equal(other.output_weights, first.output_weights)


def test_bounds_hold_a_random_start_and_widen_for_seeds():
    X, y = smooth_data()
    layer = random_layer(4, 5)
    boxed, seeded = (
        fastelm.fit(
            X, 9 * y + 5, hidden=layer, solver=Genetic.paper(bounds=(1, 2), init=init), rng=0
        )
        for init in ("random", "least_squares")
    )
    assert_allclose(np.r_[boxed.output_weights, boxed.intercept], 1.5, atol=0.5 + 1e-12)
    plain = fastelm.fit(X, 9 * y + 5, hidden=layer, solver=fastelm.LeastSquares(0))
    assert seeded.report.objective <= 1.001 * np.abs(9 * y + 5 - plain.predict(X)).sum()


def test_a_fixed_tail_is_all_that_is_exchanged():
    X, y = smooth_data()
    gains = []
    for tail in (1, None):
        solver = Genetic(generations=20, mutation=0, init="random", tail=tail)
        report = fastelm.fit(X, y, n_hidden=5, solver=solver, rng=0).report
        gains.append(report.initial_objective / report.objective)
    assert gains[0] < 1.001 < 1.05 < gains[1]


def test_callback_and_stalling_cut_the_same_run_short():
    X, y = smooth_data()
    settings = {"n_hidden": 4, "rng": 0}
    whole = fastelm.fit(X, y, solver=Genetic(generations=2500), **settings).report.history
    stalled = fastelm.fit(X, y, solver=Genetic(patience=25), **settings)
    stopped = fastelm.fit(X, y, solver="genetic", callback=lambda s: s.iteration == 9, **settings)
    assert (stopped.report.stop_reason, len(stopped.report.history)) == ("callback", 9)
    assert stalled.report.stop_reason == "patience"
    assert stalled.report.history[-27] > stalled.report.history[-26] == stalled.report.objective
    for model in (stalled, stopped):
        assert_allclose(model.report.history, whole[: len(model.report.history)], rtol=1e-13)
        assert model.report.objective == pytest.approx(np.abs(y - model.predict(X)).sum())


def test_duplicate_nodes_and_exact_fits():
    X, y = smooth_data(6)
    layer = random_layer(4, 8)
    doubled = fastelm.HiddenLayer(np.tile(layer.weights, 2), np.tile(layer.bias, 2))
    assert_allclose(
        fastelm.fit(X, y, hidden=doubled, solver="genetic", rng=0).predict(X), y, atol=1e-4
    )


@pytest.mark.parametrize("solver", [Genetic(generations=100), "quantile"])
def test_many_classes_do_not_collapse_to_the_majority(solver):
    X, y = load_digits(return_X_y=True)
    assert fastelm.fit(X, y, solver=solver, n_hidden=32, rng=0).score(X, y) > 0.8


@pytest.mark.parametrize(
    "settings",
    [
        {"population": 1},
        {"generations": 0},
        {"crossover": 1.1},
        {"mutation": -0.1},
        {"bits": 53},
        {"init": "zeros"},
        {"selection": "roulette"},
        {"bounds": (-1, 1)},
        {"bounds": (1, 1), "orthonormal": False},
        {"bounds": 50, "orthonormal": False},
        {"tail": 10_000},
        {"patience": 0},
    ],
)
def test_bad_settings(settings):
    with pytest.raises((ValueError, TypeError), match=next(iter(settings))):
        fastelm.fit(*smooth_data(), solver=Genetic(**settings))


@pytest.mark.parametrize("size", [1e3, 1e9])
def test_gross_outliers_do_not_coarsen_the_search(size):
    X, y = smooth_data(500)
    settings = {"X": X, "y": y + size * (np.arange(500) < 25), "hidden": random_layer(4, 10)}
    exact = fastelm.fit(solver=fastelm.Quantile(ridge=0), **settings).predict(X)
    assert np.std(fastelm.fit(solver="genetic", rng=0, **settings).predict(X) - exact) < 0.05
