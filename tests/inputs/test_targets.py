from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, load_iris, load_wine, make_classification

import fastelm
from tests.reference import hidden_matrix, random_layer, ridge_by_svd, smooth_data

CODES = np.arange(120) % 3
X = np.random.default_rng(0).normal(CODES[:, None], 0.05, (120, 2))
WORDS = np.array(["pear", "fig", "äpple"])[CODES]
LABELS = [
    WORDS,
    WORDS.tolist(),
    WORDS.astype(object),
    np.array([b"x", b"y", b"z"])[CODES],
    CODES == 1,
    CODES * -7,
    CODES + 2**62,
    pd.Series(WORDS),
    pd.Series(CODES, dtype="Int64"),
    pd.Series(CODES == 1, dtype="boolean"),
    pd.Categorical(CODES + 0.5, [0.5, 1.5, 2.5, 9]),
    pd.DataFrame({"y": WORDS}),
    pl.Series(WORDS),
    pa.array(WORDS),
    pa.table({"y": pa.array(CODES + 0.5).dictionary_encode()}),
    pd.Index(WORDS),
    pl.Series(WORDS, dtype=pl.Categorical),
]


@pytest.mark.parametrize("y", LABELS, ids=range(len(LABELS)))
def test_the_callers_labels_come_back(y, tmp_path):
    fastelm.fit(X, y, rng=0).save(tmp_path / "m.npz")
    model = fastelm.load(tmp_path / "m.npz")
    expected = np.asarray(y).ravel().tolist()
    assert model.task == "classification"
    assert model.classes.tolist() == sorted(set(expected))
    assert model.predict(X).tolist() == expected
    assert model.score(X, y) == 1


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.arange(120) % 20, "classification"),
        (np.arange(120), "regression"),
        (np.arange(120.0) % 21, "regression"),
        (CODES + 0.5, "regression"),
        (np.eye(3, dtype=int)[CODES], "regression"),
    ],
)
def test_clear_tasks_need_no_warning(y, task):
    assert fastelm.fit(X, y).task == task


@pytest.mark.parametrize("y", [CODES * 1.0, np.arange(120) % 21, np.arange(120) % 100])
def test_a_guess_warns_at_the_callers_line(y):
    with pytest.warns(UserWarning, match="task=") as caught:
        assert fastelm.fit(X, y).task == "regression"
    assert caught[0].filename == __file__
    for task in ("regression", "classification"):
        A, b = np.tile(X, (2, 1)), np.tile(y, 2)  # enough rows that y looks like no identifier
        assert fastelm.fit(A, b, task=task).task == task


@pytest.mark.parametrize(
    ("y", "task", "message"),
    [
        (np.r_[0.5, np.nan, CODES[2:]], "auto", "NaN.* row 1"),
        (np.r_[0, np.nan, CODES[2:]], "classification", "NaN.* row 1"),
        (np.r_[0, np.inf, CODES[2:]], "auto", "infinity at row 1"),
        (["a", np.nan, *WORDS[2:]], "auto", "missing.* row 1"),
        (["a", None, *WORDS[2:]], "auto", "missing.* row 1"),
        (pd.Series(["a", None, *WORDS[2:]], dtype="category"), "auto", "missing.* row 1"),
        (pl.Series([0, None, *CODES[2:].tolist()]), "auto", "missing.* row 1"),
        (["a", 1, *WORDS[2:]], "auto", "mixes types"),
        ([2**63, 2**63 + 1, -1] * 40, "classification", "differ, but not as float64"),
        ([2**64, 2**64 + 1, 5] * 40, "classification", "differ, but not as float64"),
        (["a", "a\0", "b"] * 40, "auto", "differ, but not as str"),
        (["a"] * 120, "auto", "single class"),
        (WORDS, "regression", "text"),
        (CODES + 1j, "auto", "complex"),
        (CODES.astype("datetime64[D]"), "auto", "dates"),
        (np.eye(3)[CODES], "classification", "argmax"),
        (CODES[1:], "auto", "119 rows, but X has 120"),
        (np.empty((120, 0)), "auto", "shape"),
    ],
)
def test_bad_targets(y, task, message):
    with pytest.raises(ValueError, match=f"y .*{message}"):
        fastelm.fit(X, y, task=task)


@pytest.mark.parametrize(("gain", "offset"), [(1e-200, 0), (1e200, 0), (1, 1e8)])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-7), ("float32", 1e-3)])
def test_units_and_offset_of_y_do_not_matter(gain, offset, dtype, tolerance):
    X, y = smooth_data()
    y = y + offset - offset  # so that both fits see the same digits
    expected = fastelm.fit(X, y, rng=0, dtype=dtype)
    model = fastelm.fit(X, gain * y + offset, rng=0, dtype=dtype)
    assert_allclose((model.predict(X) - offset) / gain, expected.predict(X), atol=tolerance)
    assert model.score(X, gain * y + offset) == pytest.approx(expected.score(X, y), abs=tolerance)


def test_a_constant_quantity_is_predicted():
    assert_array_equal(fastelm.fit(X, np.full(120, 2.5)).predict(X), 2.5)


@pytest.mark.parametrize(
    "y",
    [
        pd.cut(X[:, 0], 3),
        pd.qcut(pd.Series(X[:, 0]), 3),
        pd.Categorical(CODES.astype("datetime64[D]"), ordered=True),
    ],
)
def test_categories_of_any_type_are_named_by_their_text(y):
    model = fastelm.fit(X, y, solver="back_allocation", rng=0)
    assert model.score(X, y) == 1
    assert model.report.class_order.tolist() == [model.predict(X)[code] for code in range(3)]
    assert str(pd.Series(y).iloc[0]).startswith(model.predict(X)[0][:10])


def test_wide_integers_are_labels():
    assert fastelm.fit(X, pl.Series(CODES, dtype=pl.Int128)).classes.tolist() == [0, 1, 2]


@pytest.mark.parametrize("learn", [fastelm.fit, lambda X, y: fastelm.Stream().update(X, y).model()])
def test_an_identifier_warns(learn):
    with pytest.warns(UserWarning, match="120 classes in 120 rows.*identifier") as caught:
        learn(X, [f"id{row}" for row in range(120)])
    assert caught[0].filename == __file__


@pytest.mark.parametrize("n_classes", [3, 20, 21])
def test_each_class_is_a_column_of_signs(n_classes):
    y, layer = np.arange(120) % n_classes, random_layer(2, 6)
    model = fastelm.fit(X, y, hidden=layer, solver=fastelm.LeastSquares(1), task="classification")
    H = hidden_matrix(layer, X)
    beta, offset = ridge_by_svd(H, 2 * np.eye(n_classes)[y] - 1, 1)
    assert_allclose(model.decision_function(X), H @ beta + offset, atol=1e-9)


@pytest.mark.parametrize("balanced", [False, True])
def test_class_weights_multiply_the_rows_weights(balanced, rng):
    weights, layer = rng.uniform(size=120) * (1 + CODES), random_layer(2, 6)
    totals = np.array([weights[code == CODES].sum() for code in range(3)])
    factors = weights.sum() / (3 * totals) if balanced else np.array([1, 7, 1])
    settings = {"sample_weight": weights, "class_weight": "balanced" if balanced else {1: 7}}
    model = fastelm.fit(X, CODES, hidden=layer, solver=fastelm.LeastSquares(1), **settings)
    H = hidden_matrix(layer, X)
    beta, offset = ridge_by_svd(H, 2 * np.eye(3)[CODES] - 1, 1, weights * factors[CODES])
    assert_allclose(model.decision_function(X), H @ beta + offset, atol=1e-9)


@pytest.mark.parametrize(
    "make",
    [
        lambda x, rng: np.minimum(rng.poisson(np.exp(-1.5 + 0.4 * x)), 3),
        lambda x, rng: np.minimum(rng.poisson(np.exp(-1.5 + 0.4 * x)), 2),
        lambda x, rng: np.minimum(rng.poisson(np.exp(-1 + 0.05 * x)), 2),
        lambda x, rng: np.minimum(rng.poisson(np.exp(0.4 * x)), 3),
        lambda x, rng: np.minimum(rng.poisson(np.exp(0.4 * x)), 6),
        lambda x, rng: 1 + np.digitize(x + rng.normal(size=len(x)), [-1.2, -0.4, 0.4, 1.2]),
        lambda x, rng: 1 + np.digitize(x + rng.normal(size=len(x)), [-1, 0, 1]),
    ],
)
@pytest.mark.parametrize("encode", [False, True])
def test_counts_and_marks_that_are_taken_for_classes_get_a_warning(make, encode, rng):
    A = rng.standard_normal((1000, 6))
    with pytest.warns(UserWarning, match="look like counts or marks.*task='regression'"):
        fastelm.fit(A, y := make(A[:, 0], rng), n_hidden=5, encode=encode)
    fastelm.fit(A, y, n_hidden=5, encode=encode, task="classification")


@pytest.mark.parametrize(
    "load",
    [
        *(partial(load, return_X_y=True) for load in (load_iris, load_digits, load_wine)),
        *(
            partial(
                make_classification,
                1000,
                n_informative=6,
                n_classes=len(w),
                weights=w,
                random_state=0,
            )
            for w in (
                [0.8, 0.15, 0.05],
                [0.6, 0.25, 0.1, 0.05],
                [0.2] * 5,
                [0.5, 0.25, 0.15, 0.07, 0.03],
            )
        ),
    ],
)
def test_real_classes_get_none(load, recwarn):
    assert fastelm.fit(*load(), n_hidden=5).task == "classification"
    assert not recwarn
