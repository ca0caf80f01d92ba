"""A row has one prediction: alone or in a batch, in every library, after saving, and in ONNX."""

import datetime as dt
import pickle
import warnings
from decimal import Decimal
from zoneinfo import ZoneInfo

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fastelm
from tests.tables.columns import by_level, fit

N_ROWS, CASE = 240, str.maketrans("abAB", "ABab")
WORDS = st.text("abAB éÉß1_.0-", min_size=1, max_size=4).map("w{}".format)
MOMENTS = st.datetimes(dt.datetime(1950, 1, 1), dt.datetime(2035, 1, 1))
ZONES = {"Europe/Berlin": ZoneInfo("Europe/Berlin"), "-03:00": dt.timezone(dt.timedelta(hours=-3))}
# Each kind of column: its cells, and their type in Arrow.
KINDS = {
    "words": (WORDS | st.sampled_from(["?", "7", "true"]), pa.string()),
    "digits": (st.from_regex(r"0?[0-9]{1,2}(\.[0-9]0?)?", fullmatch=True), pa.string()),
    "amounts": (st.integers(0, 10**7).map(lambda n: f"${n / 100:,.2f}"), pa.string()),
    "typed dates": (MOMENTS.map(lambda m: f"{m:%d %b %Y %H:%M}"), pa.string()),
    "integers": (st.integers(-50, 50), pa.int64()),
    "long integers": (st.integers(2**62, 2**62 + 50), pa.int64()),
    "floats": (st.floats(-1e6, 1e6), pa.float64()),
    "float32": (st.integers(0, 99).map(lambda n: float(np.float32(n / 10))), pa.float32()),
    "decimals": (st.integers(0, 999).map(lambda n: Decimal(n).scaleb(-2)), pa.decimal128(9, 2)),
    "booleans": (st.booleans(), pa.bool_()),
    "days": (MOMENTS.map(dt.datetime.date), pa.date32()),
    "moments": (MOMENTS, pa.timestamp("us")),
    "durations": (st.timedeltas(dt.timedelta(-9), dt.timedelta(9)), pa.duration("us")),
    **{
        name: (
            MOMENTS.map(lambda m, z=zone: m.replace(tzinfo=dt.UTC).astimezone(z)),
            pa.timestamp("us", name),
        )
        for name, zone in ZONES.items()
    },
}


@st.composite
def tables(draw):
    """Return an Arrow table, y, and the columns that are declared codes."""
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    columns, y, codes = {"x": rng.normal(size=N_ROWS)}, rng.normal(0, 0.1, N_ROWS), []
    for kind in draw(st.lists(st.sampled_from(list(KINDS)), min_size=1, max_size=4, unique=True)):
        cells = draw(st.lists(KINDS[kind][0], min_size=2, max_size=11)) + [None] * draw(
            st.booleans()
        )
        places = rng.integers(len(cells), size=N_ROWS)
        places[-1] = 0
        cells[0] = draw(KINDS[kind][0])
        columns[kind] = pa.array([cells[place] for place in places], KINDS[kind][1])
        y += rng.normal(size=len(cells))[places] * draw(st.booleans())
        codes += [kind] * draw(st.booleans())
    return pa.table(columns), y, codes


def forms_of(table):
    records = table.to_pylist()
    typed = table.to_pandas(integer_object_nulls=True)
    objects = pd.DataFrame(records, dtype=object)
    return {
        "arrow": table,
        "polars": pl.from_arrow(table),
        "pandas": typed,
        "arrow types": table.to_pandas(types_mapper=pd.ArrowDtype),
        "objects": objects,
        "categories": objects.apply(
            lambda c: pd.Categorical(c, pd.Index(c.dropna().unique(), object))
        ),
        "records": records,
        "rows": [list(record.values()) for record in records],
    }


def onnx_predictions(model, feed, folder, **options):
    fastelm.onnx.export(model, folder / "model", **options)
    session = onnxruntime.InferenceSession(folder / "model")
    types = {"tensor(float)": "f4", "tensor(double)": "f8", "tensor(string)": object}
    inputs = {
        i.name: np.array(feed(i.name, types[i.type]), types[i.type]) for i in session.get_inputs()
    }
    return session.run(None, inputs)[-1]


def as_documented(cell, kind, dtype):
    """What the manual says to feed."""
    if dtype is object or cell is None:
        return cell
    if kind == "amounts":
        return cell[1:].replace(",", "")
    if isinstance(cell, dt.date) or kind == "typed dates":
        cell = pd.Timestamp(cell).tz_localize(None) - pd.Timestamp(0).as_unit("us")
    return cell / dt.timedelta(seconds=1) if isinstance(cell, dt.timedelta) else cell


@pytest.mark.filterwarnings("ignore:Dtype inference on a pandas object")  # in making the forms
@settings(max_examples=60)
@given(tables())
def test_any_table_has_one_reading(tmp_path_factory, drawn):
    (table, y, codes), folder = drawn, tmp_path_factory.mktemp("reading")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(taken as blank|begins with a number|far outside)")
        model = fit(table, y, categorical=codes, encode=True)
        expected, forms = model.predict(table), forms_of(table)
        found = {name: model.predict(X) for name, X in forms.items()}
        for name, X in forms.items():
            alone = [model.predict(X[row : row + 1])[0] for row in range(12)]
            assert_allclose(alone, expected[:12], atol=1e-7, err_msg=f"{name}, alone")
        for name in ("pandas", "objects"):
            found[f"dask {name}"] = model.predict(dd.from_pandas(forms[name], 2)).compute()
        for name in ("polars", "pandas"):
            again = fit(forms[name], y, categorical=codes, encode=True)
            found[f"fitted on {name}"] = again.predict(table)
        model.save(folder / "saved")
        found["saved"] = fastelm.load(folder / "saved").predict(table)
        found["pickled"] = pickle.loads(pickle.dumps(model)).predict(table)
    found["onnx"] = onnx_predictions(
        model, lambda n, dtype: [as_documented(c, n, dtype) for c in table[n].to_pylist()], folder
    )
    for name, predicted in found.items():
        assert_allclose(predicted, expected, atol=1e-7, err_msg=name)


@settings(max_examples=20)
@given(st.lists(WORDS, min_size=2, max_size=6), WORDS, st.booleans())
def test_onnx_reads_spellings_that_training_lacked(tmp_path_factory, levels, new, has_blanks):
    cells, y = by_level(levels + [None] * has_blanks, 120)
    later = [new, None, "", " ", "N/A", *(f"  {level.translate(CASE)} " for level in levels)]
    with warnings.catch_warnings(action="ignore"):
        model = fit(pd.DataFrame({"a": cells}), y)
        expected = model.predict({"a": later})
    for rows in (slice(None), slice(2, 3), slice(0)):
        found = onnx_predictions(
            model, lambda *_, r=rows: later[r], tmp_path_factory.mktemp("onnx")
        )
        assert_allclose(found, expected[rows], atol=1e-9)


def test_onnx_has_the_calendar_and_the_order(tmp_path, rng):
    days = pd.Timestamp("1899-01-01") + pd.to_timedelta(rng.integers(75_000, size=3000), "D")
    X = pd.DataFrame({"day": days, "size": pd.cut(rng.random(3000), 5)})
    model = fit(X, 5.0 * days.is_month_end + (days.day == 15) * 5.1)
    assert {"day days left in month mean", "day day of month mean", "size rank"} < set(
        model.hidden.feature_names
    )
    feed = {"day": (days - pd.Timestamp(0).as_unit("us")).total_seconds(), "size": X["size"]}
    assert_allclose(
        onnx_predictions(model, lambda n, _: feed[n], tmp_path), model.predict(X), atol=1e-9
    )


@pytest.mark.parametrize("encode", [False, True])
@pytest.mark.parametrize(("start", "is_held"), [(0.1, True), (20240101, False)])
def test_onnx_refuses_a_float32_input_that_blurs_a_column(encode, start, is_held, tmp_path):
    cells, y = by_level([start + step for step in range(12)])
    model = fit(X := pd.DataFrame({"a": cells}), y, encode=encode, solver=fastelm.LeastSquares(1))
    run = lambda: onnx_predictions(  # noqa: E731
        model, lambda *_: X["a"] if encode else X, tmp_path, input_dtype="float32"
    )
    if is_held:
        assert_allclose(run(), model.predict(X), atol=1e-4)
    else:
        with pytest.raises(ValueError, match=r"values of column 'a' apart.*input_dtype='float64'"):
            run()


def test_onnx_tells_of_a_level_that_a_blank_would_pass_for(tmp_path):
    cells, y = by_level(["None", "Some", None])
    with pytest.warns(UserWarning, match="has blanks, and also the level 'none'"):
        fastelm.onnx.export(fit(pd.DataFrame({"a": cells}), y), tmp_path / "model")


@pytest.mark.parametrize(
    ("levels", "later"),
    [
        (["Ely\r", "Hull\n", "\tBath", "York\xa0", "\t"], []),
        (["7", "-3", "0", "north"], ["07", "+7", " 7.00", "-03.", "00", "-0", "7.5", "70"]),
        ([1e19, 2e19, 2.0**53], [3e19]),
        ([Decimal("1E+19"), Decimal("2.5E+19"), Decimal(5)], [Decimal(10**19 + 1)]),
    ],
)
def test_onnx_reads_codes_as_predict_does(levels, later, tmp_path):
    cells, y = by_level(levels)
    model, cells = fit({"a": cells}, y, categorical=["a"]), levels + later
    expected = model.predict({"a": cells})
    assert len(set(expected[: len(levels)])) == len(levels)
    assert_allclose(onnx_predictions(model, lambda *_: cells, tmp_path), expected, atol=1e-9)


@pytest.mark.parametrize(
    "levels",
    [pd.to_timedelta([-1, 1, 30], "h"), [Decimal("1E+19"), Decimal("2.5E+19"), Decimal(5)]],
)
def test_levels_that_each_library_prints_in_its_own_way(levels):
    cells, y = by_level(levels)
    plain = pd.DataFrame({"a": cells})
    X, arrow = plain.astype("category"), pa.Table.from_pandas(plain)
    for training in (X, dd.from_pandas(plain, 2)):
        model = fit(training, y, categorical=["a"])
        expected = model.predict(X)
        assert len(set(expected.round(9))) == 3
        for rows in (arrow, pl.from_arrow(arrow), arrow.to_pylist(), dd.from_pandas(plain, 2)):
            assert_allclose(model.predict(rows), expected, atol=1e-9)
