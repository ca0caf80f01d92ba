"""The default's loop: what it learns under each loss, what it leaves alone, and how it travels."""

import dataclasses
import pickle
from functools import partial
from importlib.metadata import version

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.inspection import partial_dependence, permutation_importance

import fastelm
from asv_bench.compare import functions
from asv_bench.suite.inputs import regression
from fastelm import Auto, diagnostics, plots
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import board_data, grid_sums, hidden_matrix, sharp_data, smooth_data

X, TRUTH = sharp_data(7000)
SEEN, NEW, RNG = slice(4000), slice(4000, None), np.random.default_rng(1)
Y = TRUTH + 0.3 * RNG.standard_normal(len(X))
TWO = np.column_stack([TRUTH, 2.0 * (X[:, 3] > 0.2) * (X[:, 0] < 0) - 1])
SCORES = 2 * np.column_stack([2 * TWO, -2 * TWO, 0 * TRUTH, TWO.sum(axis=1)])
# Each task's y, its expected value, and the settings.
TASKS = {
    "numbers": (Y, TRUTH, {}),
    "weights": (Y, TRUTH, {"sample_weight": 1e6 * RNG.uniform(0.5, 2, 4000)}),
    "groups": (Y, TRUTH, {"groups": np.arange(4000) // 7}),
    "ordered": (Y, TRUTH, {"ordered": True}),
    "float32": (Y, TRUTH, {"dtype": "float32"}),
    "outputs": (1e5 * (TWO + 0.3 * RNG.standard_normal(TWO.shape)), 1e5 * TWO, {}),
    "two classes": (RNG.logistic(3 * TRUTH) > 0, expit(3 * np.outer(TRUTH, [-1, 1])), {}),
    "six classes": (RNG.gumbel(SCORES).argmax(axis=1), softmax(SCORES, 1), {}),
    "labels": (RNG.logistic(3 * TWO) > 0, expit(3 * TWO), {"task": "multilabel"}),
    "poisson": (RNG.poisson(np.exp(TRUTH)), np.exp(TRUTH), {"solver": "poisson"}),
    "gamma": (RNG.gamma(5, np.exp(TRUTH) / 5), np.exp(TRUTH), {"solver": "gamma"}),
}


def expected_values(model, X):
    return model.predict(X) if model.task == "regression" else model.predict_proba(X)


@pytest.fixture(scope="module", params=TASKS)
def fitted(request):
    y, truth, settings = TASKS[request.param]
    return fastelm.fit(X[SEEN], y[SEEN], rng=0, **settings), y, truth, settings


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X[SEEN], Y[SEEN], rng=0)


def test_grids_find_what_the_smooth_nodes_leave(fitted):
    model, y, truth, settings = fitted
    smooth = fastelm.fit(X[SEEN], y[SEEN], rng=0, hidden=model.hidden, **settings)
    own, other = (np.std((expected_values(m, X) - truth)[NEW]) for m in (model, smooth))
    assert smooth.grids is None
    # Many classes share shallower grids, and get many bent nodes beside them.
    most, least = (0.9, 0.01) if truth.shape[1:] == (6,) else (0.7, 0.05)
    assert own < most * other
    assert model.report.smooth_gain > 0
    assert model.report.grid_gain > least


def test_the_estimate_and_the_intervals_are_of_new_rows(fitted):
    model, y, *_ = fitted
    errors = model.predict(X[NEW]) - y[NEW].astype(float)
    if model.task == "regression":
        low, high = model.predict_interval(X[NEW])
        assert np.mean((low <= y[NEW]) & (y[NEW] <= high)) == pytest.approx(0.9, abs=0.03)
    error = np.sqrt(np.mean(errors**2)) if model.task == "regression" else np.mean(errors != 0)
    assert model.report.estimated_error == pytest.approx(error, rel=0.2)


def test_the_output_is_still_a_readout_of_h(fitted):
    model, rows = fitted[0], X[NEW]
    H = np.hstack([hidden_matrix(model.hidden, rows), grid_sums(model.grids, rows)])
    assert_allclose(model.transform(rows), H, atol=1e-4)
    outputs, size = H @ model.output_weights + model.intercept, np.abs(model.intercept).max() + 1
    tolerance = size * (1e-8 if model.dtype == "float64" else 1e-2)
    assert_allclose(model.decision_function(rows), outputs, atol=tolerance)
    assert_allclose(model.decision_function(rows[:1]), outputs[:1], atol=tolerance)
    assert_allclose(model.decision_function(csr_array(rows)), outputs, atol=tolerance)
    with pytest.raises(ValueError, match="mismatch"):  # the formula of smooth nodes alone
        hidden_matrix(model.hidden, rows) @ model.output_weights


def test_files_pickles_and_onnx_give_the_same(fitted, tmp_path):
    model, path = fitted[0], tmp_path / "model"
    model.save(path)
    for copy in (fastelm.load(path), pickle.loads(pickle.dumps(model))):
        assert_array_equal(expected_values(copy, X), expected_values(model, X))
        assert_array_equal(copy.gradient(X[:5]), model.gradient(X[:5]))
        assert repr(copy.report) == repr(model.report)
    fastelm.onnx.export(model, path, input_dtype="float64")
    found = onnxruntime.InferenceSession(path).run(None, {"X": X})[-1]
    expected = expected_values(dataclasses.replace(model, dtype="float64"), X)
    assert_allclose(found, expected, atol=1e-8 * expected.std())


def test_a_raw_table_goes_to_onnx_with_its_grids(tmp_path):
    table = pd.DataFrame(X, columns=list("abcd")).assign(d=np.where(X[:, 3] > 0, "up", "down"))
    table.loc[::9, "c"] = np.nan
    model = fastelm.fit(table[SEEN], Y[SEEN], rng=0)
    fastelm.onnx.export(model, path := tmp_path / "model")
    inputs = {name: column.to_numpy() for name, column in table.items()}
    assert model.grids
    assert_allclose(onnxruntime.InferenceSession(path).run(None, inputs)[0], model.predict(table))


@pytest.mark.parametrize("name", ["columns", "starts", "pairs"])
def test_a_file_with_damaged_grids_is_refused(model, name, tmp_path):
    entries = model._entries()
    entries[f"grids.{name}"] = entries[f"grids.{name}"] + 1000
    np.savez(path := tmp_path / "model.npz", **entries)
    with pytest.raises(fastelm.FileFormatError, match="grids"):
        fastelm.load(path)


def test_the_totals_of_counts_come_out_right():
    y, _, settings = TASKS["poisson"]
    assert fastelm.fit(X, y, rng=0, **settings).predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)


def test_units_and_threads_do_not_matter(model):
    moved = X * [1e-9, 1e9, 1, 1] + [0, 0, 1e4, 0]
    other = fastelm.fit(moved[SEEN], 1e30 * Y[SEEN], rng=0, n_threads=1)
    errors = np.std([other.predict(moved) / 1e30, model.predict(X)] - TRUTH, axis=1)
    assert errors[0] == pytest.approx(errors[1], rel=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"n_hidden": 50},
        {"hidden": "ramps"},
        {"solver": "least_squares"},
        {"solver": Auto(grids=False)},
        {"solver": Auto(1.0, grids=False)},
        {"solver": fastelm.GLM("gamma", grids=False)},
    ],
)
def test_a_layer_that_was_asked_for_gets_no_grids(settings):
    model = fastelm.fit(X[:1500], Y[:1500] + 5, rng=0, **settings)
    assert (model.grids, model.report.grid_gain) == (None, None)


def test_pure_noise_gets_no_better_estimate_than_its_spread(rng):
    for n_rows in (120, 600, 3000):
        noise = rng.standard_normal(n_rows)
        model = fastelm.fit(X[:n_rows], noise, rng=0)
        assert model.report.estimated_error > 0.97 * noise.std()
        assert model.predict(X[NEW]).std() < 0.25


@pytest.mark.parametrize(
    "options", [{}, {"scale": 1.000001}, {"standardize": False}, {"direct": True}]
)
def test_a_clean_function_keeps_its_digits_whatever_the_options(options, rng):
    points, new = rng.random((2, 300, 2))
    nodes = fastelm.RandomNodes(**options)
    model = fastelm.fit(points, y := functions.branin(points), hidden=nodes, rng=0)
    assert model.grids is None
    assert np.std(model.predict(new) - functions.branin(new)) < 1e-5 * y.std()


def test_the_gradient_goes_through_the_steps(rng):
    X = rng.uniform(-1, 1, (7000, 4))
    y = np.sin(2 * X[:, 0]) + (X[:, 1] > 0) * (X[:, 2] > 0) + 0.1 * rng.standard_normal(len(X))
    model = fastelm.fit(X, y, rng=0)
    assert model.grids
    slopes, truth = model.gradient(X)[:, 0], 2 * np.cos(2 * X[:, 0])
    assert np.corrcoef(slopes, truth)[0, 1] > 0.9
    assert np.median(np.abs(slopes - truth)) < 0.08


def test_a_trend_extrapolates_beside_grids(rng):
    time = np.arange(len(X)) / 400
    rows = np.column_stack([X, time])
    model = fastelm.fit(rows[SEEN], (Y + 3 * time)[SEEN], rng=0, ordered=True)
    assert model.grids
    assert np.std(errors := model.predict(rows[4000:5500]) - (TRUTH + 3 * time)[4000:5500]) < 0.3
    assert abs(errors.mean()) < 0.3


def test_a_refit_on_the_layer_is_not_flattered_by_the_grids(model):
    refit = fastelm.fit(X[SEEN], Y[SEEN], hidden=model.hidden)
    assert refit.n_hidden == model.n_hidden - 1
    error = np.std((refit.predict(X) - Y)[NEW])
    assert refit.report.estimated_error == pytest.approx(error, rel=0.07)
    assert len(diagnostics.diagnose(model, X[SEEN], Y[SEEN]).singular_values) == refit.n_hidden


def test_effort_limits_the_grids_and_is_never_ignored():
    quick = fastelm.fit(X[SEEN], Y[SEEN], solver=Auto(effort=0.05), rng=0)
    assert len(quick.grids.columns) <= 18  # a twentieth of 300, in rounds of six
    with pytest.raises(ValueError, match="effort"):
        fastelm.fit(X, Y, solver=Auto(effort=2), n_hidden=10)
    with pytest.raises(ValueError, match="effort"):
        Auto(effort=0)


def board_error(fit, seed):
    rows, truth = board_data(7000, seed)
    return np.std((fit(rows[SEEN], (truth + Y - TRUTH)[SEEN]).predict(rows) - truth)[NEW])


def test_on_a_board_effort_buys_accuracy_and_grids_beat_many_smooth_nodes():
    def error(**settings):
        return np.mean([board_error(partial(fastelm.fit, rng=s, **settings), s) for s in range(4)])

    quick, usual, thorough = (error(solver=Auto(effort=effort)) for effort in (0.05, 1, 5))
    assert thorough < usual < 0.8 * quick
    assert usual < 0.85 * error(n_hidden=900)
    trees = HistGradientBoostingRegressor(random_state=0)
    assert usual < 1.15 * np.mean([board_error(trees.fit, seed) for seed in range(4)])


def test_the_callback_and_the_bar_go_by_round(capsys):
    steps = []

    def stop(step):
        steps.append(step)
        return step.iteration == 6

    model = fastelm.fit(X[SEEN], Y[SEEN], rng=0, callback=stop, progress=True)
    assert [step.iteration for step in steps] == list(range(1, 7))
    assert [step.objective for step in steps] == model.report.history.tolist()
    assert (model.report.stop_reason, len(model.grids.columns)) == ("callback", 30)
    assert "30/300" in capsys.readouterr().err


def test_the_plot_shows_the_held_out_loss_by_round(model):
    curve, smooth, final = plots.held_out_loss(model, Figure().subplots()).lines
    assert len(curve.get_ydata()) == len(model.grids.columns) / 6 + 1
    share = np.var((model.predict(X) - Y)[NEW]) / Y.var()
    assert final.get_ydata()[0] == pytest.approx(share, rel=0.2)
    assert smooth.get_ydata()[0] > 2 * share
    with pytest.raises(ValueError, match="grids"):
        plots.held_out_loss(fastelm.fit(*smooth_data(), n_hidden=5))


@pytest.mark.skipif(version("scikit-learn").startswith("1.6"), reason="needs custom_values")
def test_explanations_see_the_grids():
    estimator, rows = ELMRegressor(random_state=0).fit(X[SEEN], Y[SEEN]), X[-200:]
    effect = diagnostics.effect(model := estimator.model_, rows, 0)
    found = partial_dependence(estimator, rows, [0], custom_values={0: effect.values})
    assert model.grids
    assert_allclose(effect.average, found["average"][0], atol=1e-3)
    falls = diagnostics.importance(model, X[NEW], Y[NEW], rng=0).importances_mean
    expected = permutation_importance(estimator, X[NEW], Y[NEW], random_state=0).importances_mean
    assert_allclose(falls, expected, atol=0.04)


def test_estimators_go_on_from_grids_and_know_absent_classes():
    estimator = ELMRegressor(random_state=0).fit(X[SEEN], Y[SEEN])
    layer = estimator.model_.hidden
    whole = fastelm.fit(X, Y, hidden=layer).score(X, TRUTH)
    assert estimator.partial_fit(X[NEW], Y[NEW]).score(X, TRUTH) > whole - 0.02
    labels = np.where(np.arange(4000) < 9, "none", np.where(Y[SEEN] > 0, "up", "down"))
    classifier = ELMClassifier(random_state=0).fit(X[SEEN], labels, 1.0 * (labels != "none"))
    assert classifier.model_.grids
    assert classifier.score(X[NEW], np.where(Y[NEW] > 0, "up", "down")) > 0.95


def test_two_events_are_not_learnt_away():
    y = np.isin(np.arange(2000), [3, 1500])
    model = fastelm.fit(X[:2000], y, rng=0)
    assert model.predict_proba(X[:2000])[:, 1].sum() == pytest.approx(2, rel=0.5)
    assert fastelm.fit(X[:2000], y, class_weight="balanced", rng=0).report.estimated_error > 0.1


@pytest.mark.parametrize("seed", [1])
def test_a_clean_output_and_a_noisy_one_do_not_harm_each_other(seed):
    rows, new = np.random.default_rng(seed).uniform(-1, 1, (2, 1500, 3))

    def outputs(A):
        return np.column_stack([np.sin(A[:, 0]) + A[:, 1] ** 2, (A[:, 1] > 0.2) + A[:, 2]])

    model = fastelm.fit(rows, outputs(rows) + np.outer((Y - TRUTH)[:1500], [0, 1]), rng=seed)
    assert np.std(model.predict(new) - outputs(new), axis=0)[0] < 1e-6
    assert np.std(model.predict(1.1 * new) - outputs(1.1 * new), axis=0)[1] < 0.3


def test_tiny_amounts_leave_the_held_out_loss_finite():
    y = np.where(np.arange(1500) % 100, TASKS["gamma"][0][:1500], 1e-50)
    assert np.isfinite(fastelm.fit(X[:1500], y, solver="gamma", rng=0).report.history).all()


def test_a_noisy_curve_that_bent_nodes_follow_gets_no_thousands_of_bumps():
    X, y = regression(4000, 8)
    for seed in range(3):
        model = fastelm.fit(X[:1500], y[:1500], rng=seed, n_threads=1)
        assert model.n_hidden < 500
        assert np.std(model.predict(X[1500:]) - y[1500:]) < 0.2


def test_bumps_are_judged_after_they_have_learnt_which_features_count(rng):
    X = rng.uniform(-1, 1, (3000, 4))
    y = np.exp(-3 * np.square(X[:, :3]).sum(axis=1))
    model = fastelm.fit(X[:1000], y[:1000], rng=0)
    assert np.std(model.predict(X[1000:]) - y[1000:]) < 0.005 * y.std()
