"""What `fit` promises whichever solver runs."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import fastelm
from tests.reference import random_layer, smooth_data
from tests.solver_sweep import EVERY_SOLVER, FOR_ANY_TARGET, FOR_CLASSES, suited

every_solver = pytest.mark.parametrize("solver", EVERY_SOLVER)
every_classifier = pytest.mark.parametrize("solver", FOR_CLASSES)


def data_for(solver, *shape):
    X, y = smooth_data(*shape)
    return X, suited(y, solver)


@every_solver
def test_one_seed_gives_one_model_and_nothing_else_changes(solver):
    X, y = data_for(solver, 400)
    weights = np.linspace(1, 2, 400)
    before = [array.copy() for array in (X, y, weights)]
    global_state = str(np.random.get_bit_generator().state)
    first, second, other = (
        fastelm.fit(
            X, y, solver=solver, n_hidden=6, sample_weight=weights, rng=rng
        ).decision_function(X)
        for rng in (3, np.random.default_rng(3), 4)
    )
    assert_array_equal(first, second)
    assert np.array_equal(first, other) == (solver == "back_allocation")  # which draws nothing
    assert str(np.random.get_bit_generator().state) == global_state
    for array, copy in zip((X, y, weights), before, strict=True):
        assert_array_equal(array, copy)
        assert array.flags.writeable


@every_classifier
@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_sum_to_one_and_agree_with_predict(solver, n_classes, iris):
    X, y = (array[-50 * n_classes :] for array in iris)
    model = fastelm.fit(X, y, solver=solver, rng=0)
    probes = np.vstack([X, 100 * X, -X])
    probabilities = model.predict_proba(probes)
    assert model.score(X, y) > 0.93
    assert probabilities.min() >= 0
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes[probabilities.argmax(axis=1)], model.predict(probes))
    assert model.decision_function(X).shape == ((100,) if n_classes == 2 else (150, 3))


@every_solver
def test_the_callback_sees_the_history(solver):
    steps = []
    model = fastelm.fit(*data_for(solver), solver=solver, n_hidden=5, callback=steps.append, rng=0)
    assert [step.iteration for step in steps] == list(range(1, len(model.report.history) + 1))
    assert_array_equal([step.objective for step in steps], model.report.history)


@every_solver
@pytest.mark.parametrize(("progress", "shown"), [(True, True), (False, False), (None, False)])
def test_progress(solver, progress, shown, capsys):
    fastelm.fit(*data_for(solver), solver=solver, n_hidden=5, progress=progress)
    assert ("fastelm" in capsys.readouterr().err) == shown


def test_a_slow_fit_shows_a_bar_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("fastelm._runtime.monitor._QUIET_SECONDS", 0)
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    fastelm.fit(*smooth_data())
    assert "fastelm" in capsys.readouterr().err


@every_solver
def test_an_impossible_size_is_refused_with_the_figure(solver):
    with pytest.raises(fastelm.MemoryLimitError, match=r"needs about [\d,.]+ GB.*n_hidden"):
        fastelm.fit(*data_for(solver, 100_000), solver=solver, n_hidden=10**9)


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"solver": "lstsq"}, ValueError, "solver must be one of 'auto', 'least_squares'"),
        ({"solver": fastelm.LeastSquares}, TypeError, "brackets"),
        ({"n_hidden": 0}, ValueError, "n_hidden"),
        ({"n_hidden": 2.5}, TypeError, "n_hidden"),
        ({"hidden": 100}, TypeError, "n_hidden"),
        ({"hidden": "relu"}, ValueError, "hidden"),
        ({"hidden": random_layer(3, 5)}, ValueError, "4 columns"),
        ({"hidden": random_layer(4, 5), "n_hidden": 6}, ValueError, "5 nodes"),
        ({"task": "classify"}, ValueError, "task"),
        ({"intercept": "no"}, TypeError, "intercept"),
        ({"dtype": "float16"}, ValueError, "dtype"),
        ({"dtype": "fast"}, ValueError, "dtype"),
        ({"rng": -1}, ValueError, "rng"),
        ({"rng": "seed"}, TypeError, "rng"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        ({"progress": "yes"}, TypeError, "progress"),
        ({"callback": 1}, TypeError, "callback"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        fastelm.fit(*smooth_data(), **settings)


@pytest.mark.parametrize("solver", ["least_squares", "incremental", "quantile", "refine"])
def test_copied_rows_are_not_mistaken_for_evidence(solver):
    X, y = smooth_data(1200, 3, noise=0.5)
    model = fastelm.fit(np.tile(X[:200], (3, 1)), np.tile(y[:200], 3), solver=solver, rng=0)
    assert np.std((model.predict(X) - y)[200:]) < 0.62


@pytest.mark.parametrize(
    ("solver", "classes"), [(s, False) for s in EVERY_SOLVER] + [(s, True) for s in FOR_ANY_TARGET]
)
def test_on_few_rows_weights_equal_shuffled_repeats(solver, classes, rng):
    X, y = data_for(solver, 15, 30)
    y, counts = y > 0 if classes else y, rng.integers(0, 5, 15)
    rows = rng.permutation(np.repeat(np.arange(15), counts))
    weighted = fastelm.fit(X, y, sample_weight=counts, solver=solver, rng=0)
    repeated = fastelm.fit(X[rows], y[rows], solver=solver, rng=0)
    assert_array_equal(weighted.decision_function(X), repeated.decision_function(X))


@pytest.mark.parametrize("repeats", [1, 50])
def test_a_truth_table_is_learnt(repeats):
    X = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (repeats, 1))
    y = X[:, 0] ^ X[:, 1]
    assert [fastelm.fit(X, y, rng=seed).score(X, y) for seed in range(5)] == [1] * 5


@pytest.mark.parametrize("solver", ["least_squares", "quantile"])
@pytest.mark.parametrize(("n_heavy", "weight"), [(1, 1e4), (150, 1e6)])
def test_uneven_weights_do_not_mislead_the_ridge(solver, n_heavy, weight):
    X, y = smooth_data(2000, 3, noise=0.3)
    weights = np.where(np.arange(1000) < n_heavy, weight, 1)
    model = fastelm.fit(X[:1000], y[:1000], sample_weight=weights, solver=solver, rng=0)
    assert np.std((model.predict(X) - y)[1000:]) < 0.42


@pytest.mark.parametrize("weight", [1e-44, 1e40])
def test_float32_does_not_mind_the_scale_of_the_weights(weight):
    X, y = smooth_data()
    fit = partial(fastelm.fit, X, y, hidden=random_layer(4, 20), dtype="float32")
    assert fit(sample_weight=np.full(200, weight)).score(X, y) == pytest.approx(
        fit().score(X, y), abs=1e-3
    )


@every_classifier
@pytest.mark.parametrize(("signal", "bound"), [(0, 0.75), (2, 0.6)])
def test_on_few_rows_probabilities_claim_what_they_know_and_no_more(solver, signal, bound, rng):
    """A coin has a loss of 0.69. With the signal, the best possible is 0.36."""
    y = np.arange(560) % 2 == 0
    X = rng.standard_normal((560, 12)) + signal * y[:, None] * (np.arange(12) == 0)
    models = (fastelm.fit(X[:60], y[:60], solver=solver, rng=seed) for seed in range(3))
    assert np.median([log_loss(y[60:], m.predict_proba(X[60:])) for m in models]) < bound


@pytest.mark.parametrize("solver", FOR_ANY_TARGET)
def test_all_zero_targets(solver):
    X, _ = smooth_data(50)
    assert_allclose(fastelm.fit(X, np.zeros(50), solver=solver).predict(X), 0, atol=1e-9)
