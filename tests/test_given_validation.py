"""`validation=`: the user's rows judge the fit, and are never trained on."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

import fastelm
from fastelm.sklearn import ELMClassifier, ELMRegressor
from tests.reference import sharp_data

NUMBERS, TRUTH = sharp_data(4000)
RNG = np.random.default_rng(0)
X = pd.DataFrame(NUMBERS).add_prefix("x").assign(town=RNG.choice(list("abcdef"), 4000))
Y = TRUTH + (X.town == "a").to_numpy() + RNG.normal(0, 0.4, 4000)
OWN, JUDGED = slice(3000), slice(3000, None)


@pytest.mark.parametrize(
    "options", [{}, {"n_hidden": 60}, {"solver": "huber"}, {"interactions": False}]
)
def test_they_give_the_estimate_and_the_intervals(options):
    rows, noisier = X[JUDGED].iloc[:, ::-1], Y[JUDGED] + RNG.normal(0, 1, 1000)
    weights = np.resize([1, 0, 3], 1000)
    model = fastelm.fit(X[OWN], Y[OWN], validation=(rows, noisier, weights), rng=0, **options)
    error = np.sqrt(np.average((model.predict(rows) - noisier) ** 2, weights=weights))
    assert model.report.estimated_error == pytest.approx(error, rel=0.005)
    low, high = model.predict_interval(rows)
    assert np.mean((low <= noisier) & (noisier <= high)) > 0.87


@pytest.mark.parametrize("n_rows", [60, 3000, 50_000])
def test_they_are_never_trained_on(n_rows, rng):
    """Only they have rows beyond x = 1, and there y jumps."""
    rows, far = rng.uniform(0, 1, (n_rows, 2)), rng.uniform(0, 1.2, (1000, 2))
    y, judged = (np.sin(5 * own[:, 1]) + 3 * (own[:, 0] > 1) for own in (rows, far))
    model = fastelm.fit(rows, y + rng.normal(0, 0.1, n_rows), validation=(far, judged), rng=0)
    errors = model.predict(far) - np.sin(5 * far[:, 1])
    assert abs(errors[far[:, 0] > 1].mean()) < 0.3


def test_targets_without_noise_keep_their_digits(rng):
    rows = rng.uniform(-1, 1, (600, 2))
    y = np.sin(rows[:, 0]) * rows[:, 1]
    assert (
        fastelm.fit(
            rows[:400], y[:400], validation=(rows[400:], y[400:]), rng=0
        ).report.estimated_error
        < 1e-5
    )


def test_they_stop_the_fit():
    fits = (
        fastelm.fit(X[OWN], Y[OWN], validation=(X[JUDGED], y), rng=0)
        for y in (Y[JUDGED], RNG.permutation(Y[JUDGED]))
    )
    alike, unrelated = (model.predict(X).std() for model in fits)
    assert unrelated < 0.2 * alike


def test_the_estimators_take_them_with_classes_and_offsets():
    labels = np.where(Y > 0, "up", "down")
    classifier = ELMClassifier(random_state=0).fit(
        X[OWN], labels[OWN], validation=(X[JUDGED], labels[JUDGED])
    )
    found = log_loss(labels[JUDGED], classifier.predict_proba(X[JUDGED]))
    assert classifier.model_.report.metrics[0, 0] == pytest.approx(found, rel=1e-3)
    logs = RNG.uniform(-1, 1, 4000)
    counts = RNG.poisson(np.exp(logs + Y / 3))
    judges = X[JUDGED], counts[JUDGED], None, logs[JUDGED]
    regressor = ELMRegressor(solver="poisson", random_state=0)
    regressor.fit(X[OWN], counts[OWN], offset=logs[OWN], validation=judges)
    error = np.sqrt(np.mean((regressor.predict(X[JUDGED], logs[JUDGED]) - counts[JUDGED]) ** 2))
    assert regressor.model_.report.estimated_error == pytest.approx(error, rel=0.01)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"validation": X}, r"must be \(X, y\)"),
        ({"validation": (X.iloc[:, 1:], Y > 0)}, "in validation, X is missing the columns 'x0'"),
        ({"validation": (X, (Y > 0)[1:])}, "in validation, y has 3999 rows"),
        ({"validation": (X, np.digitize(Y, [0, 1]))}, "in validation, y has the unknown class 2"),
        ({"validation": (X, Y > 0), "ordered": True}, "one or the other"),
        ({"validation": (X, Y > 0), "groups": X.town}, "one or the other"),
        ({"validation": (X, Y > 0), "offset": Y}, "needs .X, y, sample_weight, offset"),
        ({"validation": (X, Y > 0, None, Y)}, "the training rows have none"),
        (
            {"validation": (X.assign(x0=X.x0 + 1), Y > 0), "solver": "prune"},
            "needs a fit that chooses",
        ),
    ],
)
def test_what_does_not_match_is_refused(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fastelm.fit(X, 1 * (Y > 0), **options)


@pytest.mark.parametrize("is_raw", [False, True])
def test_rows_that_cannot_judge_are_refused_or_left_out(is_raw, rng):
    X = pd.DataFrame({"a": rng.normal(size=900), "k": rng.integers(40, size=900)})
    y = (X["a"] + rng.logistic(size=900) > 0).to_numpy()
    settings = {"categorical": ["k"] if is_raw else None, "rng": 0}

    def fit(rows):
        return fastelm.fit(X[:600], y[:600], validation=(X.iloc[rows], y[rows]), **settings)

    with pytest.warns(UserWarning, match="600 of the 900 rows are training rows"):
        assert (
            fit(slice(None)).report.estimated_error == fit(slice(600, None)).report.estimated_error
        )
    for rows, message in (
        (slice(600), "600 of the 600 rows are training rows"),
        (600 + np.flatnonzero(y[600:]), "no row has the class False"),
        (slice(600, 603), "3 rows cannot judge"),
    ):
        with pytest.raises(ValueError, match=message):
            fit(rows)


def test_rows_that_recur_by_chance_all_judge(rng):
    X = rng.integers(4, size=(600, 3))
    y = X[:, 0] + rng.logistic(size=600) > 1.5
    model = fastelm.fit(X[:400], y[:400], validation=(X[400:], y[400:]), rng=0)
    assert model.report.estimated_error == pytest.approx(
        1 - model.score(X[400:], y[400:]), abs=0.02
    )
