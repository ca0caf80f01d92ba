import datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm._kernels import rows
from fastelm._kernels.arrays import read_only
from tests.reference import smooth_data

NAMES = ["a", "b", "c"]
X = np.random.default_rng(0).integers(0, 9, (40, 3)).astype(float)
Y = np.sin(X.sum(axis=1))
FORMS = {
    "list": X.tolist(),
    "list of arrays": list(X),
    "integer": X.astype(np.uint8),
    "float32": X.astype(np.float32),
    "big-endian": X.astype(">f8"),
    "object": X.astype(object),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "read-only": read_only(X),
    "unmasked": np.ma.masked_array(X),
    "pandas": pd.DataFrame(X, columns=NAMES),
    "pandas nullable": pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": "Float32"}),
    "polars": pl.DataFrame(X, NAMES).cast({"a": pl.Int8, "b": pl.Decimal(9, 2)}),
    "polars 128-bit": pl.DataFrame(X, NAMES).cast(pl.Int128),
    "arrow": pa.table(dict(zip(NAMES, X.T, strict=True))),
    "arrow batch": pa.record_batch(dict(zip(NAMES, X.T.astype("i2"), strict=True))),
    "pandas on arrow": pd.DataFrame(X, columns=NAMES).astype("double[pyarrow]"),
}


def with_value(value, dtype=float):
    spoiled = X.astype(dtype)
    spoiled[7, 1] = value
    return spoiled


def with_column(library, values):
    return library.DataFrame({"a": X[:, 0], "b": values, "c": X[:, 2]})


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model_and_compiles_nothing(form):
    clean = fastelm.fit(X, Y, rng=0)
    expected, compiled = clean.predict(X), list(rows.standardize.signatures)
    model = fastelm.fit(FORMS[form], Y, rng=0)
    assert_array_equal(model.output_weights, clean.output_weights)
    assert_array_equal(model.predict(FORMS[form]), expected)
    assert rows.standardize.signatures == compiled
    assert [str(types[0].dtype) for types in rows.all_finite.signatures].count("float64") == 1


def test_booleans_are_zero_and_one():
    expected = fastelm.fit(1.0 * (X > 4), Y, rng=0).output_weights
    for form in (X > 4, pd.DataFrame(X > 4, dtype="boolean"), pl.DataFrame(X > 4)):
        assert_array_equal(fastelm.fit(form, Y, rng=0).output_weights, expected)


GAP = [1] * 7 + [None] + [2] * 32
DAYS = [datetime.date(2020, 1, 1)] * 40
BAD = [
    (with_value(np.nan), r"NaN\) at row 7, column 1; drop"),
    (with_value(-np.inf), "infinity at row 7, column 1"),
    (np.ma.masked_invalid(with_value(np.nan)), "masked.* row 7, column 1"),
    (list(np.ma.masked_equal(with_value(-9), -9)), "masked.* row 7"),
    (with_value(None, object), "missing.* row 7, column 1"),
    (with_value("3", object).tolist(), "text.* row 7, column 1; encode"),
    (with_value(10**400, object), "too large"),
    (X.astype(str), "text"),
    (X + 0j, "complex"),
    (X.astype("datetime64[D]"), "dates"),
    (pd.DataFrame(with_value(np.nan), columns=NAMES), "row 7, column 'b'"),
    (with_column(pd, pd.array(GAP, dtype="Int64")), "missing.* row 7, column 'b'"),
    (with_column(pl, GAP), "missing.* row 7, column 'b'"),
    (with_column(pd, ["1"] * 40), "text.*column 'b'"),
    (with_column(pl, ["1"] * 40), "text.*column 'b'"),
    (with_column(pd, pd.Categorical([1] * 40)), "categories in column 'b'"),
    (with_column(pd, pd.to_datetime(DAYS, utc=True)), "dates.*column 'b'"),
    (with_column(pl, DAYS), "dates.*column 'b'"),
    (pa.table(with_column(pl, GAP)), "missing.* row 7, column 'b'"),
    (pa.table(with_column(pd, pd.Categorical([1] * 40))), "categories in column 'b'"),
    (pa.table(with_column(pl, DAYS)), "dates.*column 'b'"),
    (X[:0], "empty"),
    (X[:, :0], "empty"),
    (X[:, 0], "reshape"),
    (X[:, :, None], "2-D"),
    ([[1, 2, 3], [1, 2]], "row 1 has 2 values"),
]


@pytest.mark.parametrize(("bad", "message"), BAD, ids=range(len(BAD)))
def test_bad_features_are_named_at_fit_and_at_predict(bad, message):
    with pytest.raises(ValueError, match=message):
        fastelm.fit(bad, Y, encode=False)
    with pytest.raises(ValueError, match=message):
        fastelm.fit(X, Y, n_hidden=5).predict(bad)


@pytest.mark.parametrize("bad", [None, "data.csv", {1, 2}, pl.DataFrame(X).lazy()])
def test_wrong_types(bad):
    with pytest.raises(TypeError, match="X "):
        fastelm.fit(bad, Y)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_columns_are_matched_by_name(library):
    frame = FORMS[library]
    model = fastelm.fit(frame, Y, rng=0)
    assert model.feature_names == ("a", "b", "c")
    assert_array_equal(model.predict(frame[["c", "a", "b"]]), model.predict(X))
    refit = fastelm.fit(frame[["b", "c", "a"]], Y, hidden=model.hidden)
    assert_array_equal(refit.transform(frame), model.transform(frame))
    with pytest.raises(ValueError, match="missing the columns 'b'"):
        model.predict(frame[["a", "c"]])
    with pytest.raises(ValueError, match="extra columns 'd'"):
        model.predict(FORMS["pandas"].assign(d=1))
    with pytest.raises(ValueError, match="2 columns"):
        model.predict(X[:, :2])


@pytest.mark.parametrize("form", ["arrow", "arrow batch"])
def test_arrow_columns_are_matched_by_name(form):
    model = fastelm.fit(FORMS[form], Y, rng=0)
    assert model.feature_names == ("a", "b", "c")
    assert_array_equal(model.predict(FORMS[form].select(["c", "a", "b"])), model.predict(X))


def test_duplicate_names_cannot_be_reordered():
    model = fastelm.fit(pd.DataFrame(X, columns=["a", "a", "b"]), Y)
    with pytest.raises(ValueError, match="duplicate"):
        model.predict(pd.DataFrame(X, columns=["a", "b", "a"]))


# Y looks like noise, so its fit is nearly a constant, whatever becomes of the columns.
@pytest.mark.parametrize("y", [Y, np.sin(X / 3).sum(axis=1)], ids=["noise", "signal"])
def test_units_and_offsets_of_columns_do_not_matter(y):
    moved = X * [1e-200, 1e200, 1] + [0, 0, 1e12]
    expected = fastelm.fit(X, y, hidden="uniform", rng=0).predict(X)
    assert_allclose(
        fastelm.fit(moved, y, hidden="uniform", rng=0).predict(moved), expected, atol=1e-3
    )


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_constant_duplicate_and_offset_columns(dtype):
    X, y = smooth_data(500, 2)
    almost_constant = np.where(y > 0, 0.3, 0.1 + 0.2)
    wide = np.column_stack([X + 1e9, X[:, 0], np.full(500, 1e30), almost_constant])
    model = fastelm.fit(wide, y, rng=0, dtype=dtype)
    assert model.score(wide, y) > 0.8
    assert_array_equal(model.predict(wide * [1, 1, 1, 0, 7]), model.predict(wide))


def test_overflow_is_an_error_not_a_nan():
    layer = fastelm.HiddenLayer(np.full((3, 2), 1e10), [0, 1], "relu")
    with pytest.raises(ValueError, match="overflows"):
        fastelm.fit(X * 1e300, Y, hidden=layer)
    model = fastelm.fit(X, Y, hidden=layer)
    for method in (model.predict, model.transform):
        with pytest.raises(ValueError, match=r"row 7 .* overflows"):
            method(with_value(1e300))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (np.r_[1, 1, -2, np.ones(37)], r"negative \(-2\) at row 2"),
        (np.r_[1, np.nan, np.ones(38)], "NaN.* at row 1"),
        (np.zeros(40), "zero for every row"),
        (np.ones(39), "39 rows"),
        (np.ones((40, 1)), "1-D"),
        (np.full(40, 1e300), "rescale"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=f"sample_weight.*{message}"):
        fastelm.fit(X, Y, sample_weight=weights)


def test_rows_of_zero_weight_are_left_out():
    weighted = fastelm.fit(with_value(1e99), Y, sample_weight=np.arange(40) > 9, rng=0)
    assert_allclose(weighted.predict(X), fastelm.fit(X[10:], Y[10:], rng=0).predict(X), atol=1e-8)
