"""Quantiles, Huber's loss, the user's own, and many classes: all through the one contest."""

import pickle

import dask.array as da
import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.special import expit, huber
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import fastelm
from fastelm import GLM, Quantile
from tests.reference import hidden_matrix, sharp_data

X, TRUTH = sharp_data(7000)
SEEN, NEW, RNG = slice(4000), slice(4000, None), np.random.default_rng(3)
SPREAD = 0.2 + 0.4 * (X[:, 3] > 0)
Y = TRUTH + SPREAD * RNG.standard_normal(len(X))


def squared(y, score):
    return (score - y) ** 2 / 2, score - y, np.ones_like(y)


def poisson(y, score):
    return np.exp(score) - y * score, np.exp(score) - y, np.exp(score)


def logistic(y, score):
    return np.logaddexp(0, score) - y * score, expit(score) - y, expit(score) * expit(-score)


# Each solver, its y, and the scores that it should find.
LOSSES = {
    "low": (Quantile(0.1), Y, TRUTH + norm.ppf(0.1) * SPREAD),
    "median": ("quantile", Y, TRUTH),
    "high": (Quantile(0.9), Y, TRUTH + norm.ppf(0.9) * SPREAD),
    "huber": ("huber", Y, TRUTH),
    "squared": (GLM(squared), Y, TRUTH),
    "poisson": (GLM(poisson), RNG.poisson(np.exp(1 + TRUTH)), 1 + TRUTH),
}


@pytest.fixture(scope="module", params=LOSSES)
def case(request):
    return LOSSES[request.param]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"sample_weight": RNG.uniform(1e3, 3e3, 4000)},
        {"groups": np.arange(4000) // 9},
        {"ordered": True},
    ],
    ids=["plain", "weights", "groups", "ordered"],
)
def test_each_loss_finds_its_own_truth_with_grids(case, settings):
    solver, y, truth = case
    model = fastelm.fit(X[SEEN], y[SEEN], solver=solver, rng=0, **settings)
    assert model.grids
    assert np.std((model.predict(X) - truth)[NEW]) < 0.3
    assert np.mean((model.predict(X) - truth)[NEW]) == pytest.approx(0, abs=0.08)


def test_each_loss_travels(case, tmp_path):
    solver, y, truth = case
    model = fastelm.fit(da.from_array(X[SEEN], 1500), y[SEEN], solver=solver, rng=0)
    predicted = model.predict(X)
    assert np.std((predicted - truth)[NEW]) < 0.3
    model.save(tmp_path / "model")
    assert_array_equal(fastelm.load(tmp_path / "model").predict(X), predicted)
    assert b"test_losses" not in pickle.dumps(model)
    fastelm.onnx.export(model, tmp_path / "onnx")
    session = onnxruntime.InferenceSession(tmp_path / "onnx")
    assert_allclose(session.run(None, {"X": X})[0].ravel(), predicted, atol=1e-4)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_share_of_new_rows_below_it(quantile):
    model = fastelm.fit(X[SEEN], Y[SEEN], solver=Quantile(quantile), rng=0)
    errors = (Y - model.predict(X))[NEW]
    assert np.mean(errors < 0) == pytest.approx(quantile, abs=0.03)
    pinball = np.maximum(quantile * errors, (quantile - 1) * errors).mean()
    assert model.report.estimated_error == pytest.approx(pinball, rel=0.15)


@pytest.mark.parametrize("solver", ["quantile", "huber"])
@pytest.mark.parametrize("size", [30, 1e9])
def test_outliers_steer_no_robust_fit(solver, size, rng):
    y = Y + size * (rng.random(len(Y)) < 0.05)
    model = fastelm.fit(X[SEEN], y[SEEN], solver=solver, rng=0)
    assert np.sqrt(np.mean((model.predict(X) - TRUTH)[NEW] ** 2)) < 0.2


@pytest.mark.parametrize("solver", ["quantile", "huber", GLM(squared)])
def test_a_line_with_little_noise_is_found_in_any_units(solver, rng):
    line = X @ [1, -2, 0, 3]
    y = 1e9 + 1e4 * (line + rng.normal(0, 1e-3, len(X)))
    model = fastelm.fit(X[:1500], y[:1500], solver=solver, rng=0)
    assert np.std((model.predict(X) - 1e9) / 1e4 - line) < 5e-4


@pytest.mark.parametrize("solver", [Quantile(0.8), "huber", GLM(squared), fastelm.Auto(1.0)])
def test_each_loss_can_be_monotone(solver):
    model = fastelm.fit(X[SEEN], Y[SEEN], solver=solver, monotone={0: 1, 2: 1}, rng=0)
    for column in (0, 2):
        assert (model.predict(X + 0.2 * np.eye(4)[column]) >= model.predict(X) - 1e-6).all()


def test_huber_with_a_given_ridge_is_the_optimum_for_its_corner(rng):
    y = 50 * (TRUTH + rng.standard_t(2, len(X)))[:601]
    model = fastelm.fit(X[:601], y, solver=GLM("huber", 0.3), n_hidden=12, hidden="normal", rng=0)
    H, corner = (
        hidden_matrix(model.hidden, X[:601]),
        2 * np.median(np.abs(model.predict(X[:601]) - y)),
    )

    def objective(readout):
        return (
            2 * huber(corner, H @ readout[1:] + readout[0] - y).sum()
            + 0.3 * readout[1:] @ readout[1:]
        )

    best = minimize(objective, np.zeros(13))
    assert objective(np.append(model.intercept, model.output_weights)) == pytest.approx(best.fun)
    assert model.report.objective == pytest.approx(best.fun, rel=1e-4)


def test_a_users_loss_with_a_given_ridge_is_the_optimum(rng):
    y = (rng.logistic(TRUTH) > 0)[:800]
    model = fastelm.fit(X[:800], 1.0 * y, solver=GLM(logistic, 0.5), n_hidden=15, rng=0)
    H = hidden_matrix(model.hidden, X[:800])
    oracle = LogisticRegression(C=2, tol=1e-10, max_iter=5000).fit(H, y)
    assert_allclose(model.predict(X[:800]), oracle.decision_function(H), atol=1e-3)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda y, s: (s - y) ** 2, "three arrays"),
        (lambda y, s: None, "three arrays"),
        (lambda y, s: (*squared(y, s)[:2], 1.0), r"curvature of shape \(\)"),
        (lambda y, s: (np.sum(y), *squared(y, s)[1:]), "loss of shape"),
        (lambda y, s: (y, np.where(y > 1, np.nan, s - y), 0 * y + 1), "NaN as the slope"),
        (lambda y, s: (*squared(y, s)[:2], np.where(y > 1, -1, 1)), "negative curvature"),
        (lambda y, s: (abs(s - y), np.sign(s - y), 0 * y), "mean curvature of 0"),
        (lambda y, s: (y, y - s, 0 * y + 1), "slope's sign"),
    ],
)
def test_a_faulty_loss_is_named(function, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(X[:300], Y[:300], solver=GLM(function))


def test_a_users_loss_takes_no_offset_and_cannot_change_y():
    with pytest.raises(ValueError, match="takes no offset"):
        fastelm.fit(X[:300], Y[:300], solver=GLM(squared), offset=X[:300, 0])
    with pytest.raises(ValueError, match="read-only"):
        fastelm.fit(X[:300], Y[:300], solver=GLM(lambda y, s: squared(np.abs(y, out=y), s)))


@pytest.mark.parametrize("solver", ["poisson", "tweedie", GLM("tweedie", power=1.8)])
def test_the_training_total_comes_out(solver, rng):
    y = rng.poisson(0.08 * np.exp(TRUTH)) * rng.lognormal(5, 1, len(X))
    assert fastelm.fit(X, y, solver=solver, rng=0).predict(X).sum() == pytest.approx(
        y.sum(), rel=5e-3
    )


def test_a_hundred_classes_do_as_well_as_logistic_regression(rng):
    rows = rng.standard_normal((9000, 6))
    y = rng.gumbel(rows @ rng.normal(0, 1, (6, 100))).argmax(axis=1)
    y[:100] = np.arange(100)
    ours = fastelm.fit(rows[:6000], y[:6000], task="classification", rng=0)
    theirs = LogisticRegression(max_iter=500).fit(rows[:6000], y[:6000])
    own, other = (
        log_loss(y[6000:], m.predict_proba(rows[6000:]), labels=range(100)) for m in (ours, theirs)
    )
    assert own < 1.005 * other


def test_words_decide_among_many_classes(rng):
    y = rng.integers(80, size=5000)
    words = ["".join(letters) for letters in rng.choice(list("abcdefghijklmnop"), (1700, 7))]
    picks = np.c_[
        20 * y[:, None] + rng.integers(20, size=(5000, 3)), rng.integers(1600, 1700, (5000, 2))
    ]
    titles = [" ".join(words[pick] for pick in row) for row in picks]
    model = fastelm.fit({"title": titles[:4000]}, y[:4000], task="classification", rng=0)
    assert model.score({"title": titles[4000:]}, y[4000:]) > 0.95
