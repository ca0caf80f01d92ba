"""However a table is stored or spelt, it must give the same model, or a message."""

import datetime
import decimal
import re

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from tests.tables.houses import houses

FRAME, Y = houses(400)


def fit(X, y=Y, **options):
    return fastelm.fit(X, y, **{"n_hidden": 30, "hidden": "normal", "rng": 0} | options)


def features(X, column="a", **options):
    X = pd.DataFrame({column: X})
    return fit(X, np.arange(len(X)) % 7 + 0.5, **options).hidden.encoder


@pytest.fixture(scope="module")
def model():
    return fit(FRAME, categorical=["code"])


def with_decimals(frame):
    return frame.assign(area=[None if a != a else decimal.Decimal(str(a)) for a in frame["area"]])


def as_typed(frame):
    """Every cell as text, as a careless reader of CSV files leaves it, but for the durations."""
    text = frame.astype(object).where(frame.notna(), " ").map(str)
    return text.assign(
        wait=frame["wait"],
        town=[" " + t.upper() if i % 3 else t for i, t in enumerate(text["town"])],
    )


FORMS = {
    "polars": pl.from_pandas,
    "arrow": pa.Table.from_pandas,
    "objects": lambda frame: frame.to_numpy(object),
    "rows": lambda frame: frame.to_numpy(object).tolist(),
    "object columns": lambda frame: frame.astype(object),
    "nullable": lambda frame: frame.convert_dtypes(),
    "arrow types": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype(
        dict.fromkeys(["town", "code", "heating"], "category")
    ),
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"town": pl.Categorical}),
    "float codes": lambda frame: frame.astype({"code": float, "garden": int}),
    "decimals": with_decimals,
    "arrow decimals": lambda frame: pa.Table.from_pandas(with_decimals(frame)),
    "polars decimals": lambda frame: pl.from_arrow(pa.Table.from_pandas(with_decimals(frame))),
    "typed": as_typed,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_one_model_and_one_answer(form, model):
    X, expected = FORMS[form](FRAME), model.predict(FRAME)
    assert_allclose(model.predict(X), expected, atol=1e-12)
    assert_allclose(model.predict(X[:5]), expected[:5], atol=1e-12)
    assert_allclose(fit(X, categorical=[1]).predict(FRAME), expected, atol=1e-9)


def test_the_input_is_not_changed_and_columns_are_matched_by_name(model):
    frame = FRAME[FRAME.columns[::-1]].copy()
    for rows in (slice(3), slice(None)):
        assert_array_equal(model.predict(frame[rows]), model.predict(FRAME[rows]))
        with pytest.raises(ValueError, match="missing the columns 'area'"):
            model.predict(frame[rows].drop(columns="area"))
    pd.testing.assert_frame_equal(frame[FRAME.columns], houses(400)[0])
    assert model.feature_names == tuple(FRAME.columns)


def test_the_report_shows_how_each_column_was_read(model):
    assert model.report.columns.tolist() == [
        "'town': category of 40 levels",
        "'code': category of 6 levels",
        "'area': number; blanks flagged",
        "'garden': number",
        "'sold': date",
        "'wait': duration",
        "'heating': category of 3 levels",
    ]
    assert re.search(r"\n  sold +\d+% +date\n", repr(model.report))


@given(
    st.text(min_size=1, max_size=6).filter(str.strip),
    st.sampled_from([str.lower, str.casefold, str]),
)
def test_a_level_is_found_however_it_is_padded_or_cased(level, respell):
    encoder = features([level, "another level", "a third level"] * 12, categorical=["a"])
    assert_array_equal(encoder.transform([[f" {respell(level)}\t"]]), encoder.transform([[level]]))
    assert (
        encoder.transform([[level]])[0, :3].sum() == encoder.transform([[level]])[0, :3].max() == 1
    )


def test_new_levels_and_new_blanks_are_neutral():
    few, many = features(list("aaabbc") * 10), features([f"t{i % 20}" for i in range(200)])
    for cell in ("new", None):
        assert_allclose(few.transform([[cell]]), [[1 / 2, 1 / 3, 1 / 6]])
        assert_allclose(many.transform([[cell]])[0], np.append(np.zeros(12), np.log(11)))
    numbers = features(np.arange(41.0), encode=True)
    assert_array_equal(numbers.transform([[np.nan]]), numbers.transform([[20]]))


@pytest.mark.parametrize("n_rows", [1, 400])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"area": "large"}, "column 'area' held numbers in training, but now holds 'large'"),
        ({"town": 3}, "column 'town' held categories in training, but now holds numbers"),
        ({"code": "north"}, "column 'code' held categories in training, but now holds text"),
        ({"sold": 1.6e9}, "column 'sold' held dates"),
        ({"sold": "3/4/21"}, "column 'sold' held dates in training, but now holds '3/4/21'"),
        ({"sold": pd.Timestamp("2021-03-04", tz="UTC")}, "column 'sold' had no time zone"),
        ({"wait": 5}, "column 'wait' held durations"),
        ({"area": np.inf}, "infinity at row 0, column 'area'"),
        ({"area": "-inf"}, "infinity at row 0, column 'area'"),
    ],
)
def test_a_change_that_has_no_meaning_is_refused(change, message, n_rows, model):
    with pytest.raises(ValueError, match=message):
        model.predict(FRAME[:n_rows].assign(**change))


@pytest.mark.parametrize(
    "spell",
    [
        lambda i: f"{i} - {i + 5}",
        lambda i: f"{i % 28 + 1}. Juni 2021",
        lambda i: f"{'$€'[i % 2]}{i}",
        lambda i: str(i) if i else "n/a",
        lambda i: f"2021-01-{i % 28 + 1:02}" if i else "unknown",
    ],
)
def test_text_that_is_nearly_numbers_or_dates_gets_a_warning(spell):
    cells = [spell(i % 50) for i in range(200)]
    with pytest.warns(
        UserWarning, match="column 'a' holds .* like '.*convert.*categorical="
    ) as caught:
        features(cells)
    assert any(repr(cell) in str(caught[0].message) for cell in cells)
    assert features(cells, categorical=["a"]).columns[0].startswith("'a': category")


@pytest.mark.parametrize("n_rows", [2, 500])
def test_cycles_follow_the_local_clock(n_rows):
    moments = pd.Series(pd.date_range("2021-01-01", periods=500, freq="19h", tz="Europe/Berlin"))
    encoder, late = features(moments), moments[-n_rows:].to_frame("a")
    found = encoder.transform(late)
    sine = found[:, encoder.feature_names.index("a hour sine")]
    assert_allclose(sine, np.sin(2 * np.pi * late["a"].dt.hour / 24), atol=1e-12)
    elsewhere = late["a"].dt.tz_convert("Asia/Tokyo").to_frame()
    for same in (elsewhere, pl.from_pandas(elsewhere), elsewhere.map(pd.Timestamp.isoformat)):
        assert_array_equal(encoder.transform(same), found)


def test_days_of_every_library_are_alike():
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(3 * i) for i in range(300)] + [None]
    encoder = features(days)
    forms = pl.DataFrame({"a": days}), pa.table({"a": days}), np.array(days, "M8[D]")[:, None]
    expected = encoder.transform(pd.DataFrame({"a": pd.to_datetime(days)}))
    for form in forms:
        assert_array_equal(encoder.transform(form), expected)


def test_long_codes_stay_apart():
    codes = 2**60 + np.arange(90) % 3
    assert features(codes, categorical=["a"]).columns == ("'a': category of 3 levels",)


def test_complete_numbers_get_no_encoder_unless_asked():
    X = FRAME[["code", "garden"]]
    plain = fit(X)
    assert (plain.hidden.encoder, plain.report.columns, plain.is_clipped) == (None, None, False)
    with pytest.raises(ValueError, match=r"missing value.*encode=True"):
        plain.predict(X.assign(code=np.nan))
    with pytest.warns(UserWarning, match="'code' is blank in all 400 rows"):
        assert np.isfinite(fit(X, encode=True).predict(X.assign(code=np.nan))).all()


def test_masked_cells_are_blank():
    X = FRAME[["area"]].to_numpy()
    masked = np.ma.masked_array(np.nan_to_num(X, nan=5), np.isnan(X))
    assert_array_equal(fit(masked).predict(masked), fit(X).predict(X))


@pytest.mark.parametrize(
    ("X", "options", "error", "message"),
    [
        (FRAME, {"encode": False}, ValueError, "column 'town'.*encode=True"),
        (FRAME, {"encode": "yes"}, ValueError, "encode must be"),
        (FRAME, {"categorical": ["Code"]}, ValueError, "categorical has 'Code'.*'code'"),
        (FRAME, {"categorical": [7]}, ValueError, "categorical has 7"),
        (FRAME, {"categorical": [True]}, TypeError, "names or positions"),
        (FRAME, {"categorical": ["code"], "encode": False}, ValueError, "needs an encoder"),
        (FRAME.assign(area=np.inf), {}, ValueError, "infinity at row 0, column 'area'"),
        (FRAME.assign(area=1j), {}, ValueError, "complex"),
        (FRAME, {"y": np.r_[np.nan, Y[1:]]}, ValueError, "y has a missing"),
        (FRAME[["area"]] * np.nan, {}, ValueError, "no column to learn from"),
        (pl.DataFrame({"a": [[1, 2]] * 400}), {}, ValueError, "nested values in column 'a'"),
        (scipy.sparse.eye_array(400), {"encode": True}, ValueError, "sparse"),
    ],
)
def test_bad_input(X, options, error, message):
    with pytest.raises(error, match=message):
        fit(X, **options)


@pytest.mark.parametrize(
    "codes", [["1.1", "1.10", "1.2"], [str(10**18 + i) for i in range(3)], [0.1, 0.2, 0.3]]
)
def test_codes_that_differ_stay_apart_in_any_type(codes):
    declared = None if len(str(codes[0])) > 15 else ["a"]
    encoder, cells = features(codes * 20, categorical=declared), np.array(codes)[:, None]
    cells = cells.astype("f4") if cells.dtype.kind == "f" else cells
    assert_array_equal(encoder.transform(cells)[:, :3], np.eye(3))


def test_periods_are_dates():
    assert features(pd.period_range("2020-01", periods=40, freq="M")).columns == ("'a': date",)


def test_an_integer_that_could_be_a_name_or_a_position():
    X = FRAME[["code", "garden"]]
    assert "category" in fit(X.set_axis([2020, 2021], axis=1), categorical=[2020]).report.columns[0]
    with pytest.raises(ValueError, match="name of one column and the position of another"):
        fit(X.set_axis([1, 0], axis=1), categorical=[1])
