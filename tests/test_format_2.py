"""Files and pickles of format 2 go on opening. Add to tests/fixtures, but change nothing there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from tests.tables.awkward_cells import AWKWARD, LATER
from tests.test_compatibility import FIXTURES, X, Y
from tests.test_pickles import saved_entries

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FORMAT_2 = FIXTURES / "format_2"
with np.load(FORMAT_2 / "expected.npz") as file:
    EXPECTED = dict(file)
ROWS = np.arange(len(X))
TABLE = pd.DataFrame(
    {
        "town": np.array(["Ely", "Hull", " hull", "Bath", None])[ROWS % 5],
        "code": ROWS % 3,
        "area": np.where(ROWS % 7, X[:, 0], np.nan),
        "sold": pd.date_range("2024-01-01", periods=len(X), freq="9D"),
    }
)
MODELS = (
    *("default", "fast", "logistic", "poisson", "gamma", "multilabel", "prune", "radial_direct"),
    *("table_regression", "table_classes"),
)
STREAMS = ("fast_radial", "table_waiting", "table_summarised")


def rows_for(name):
    return TABLE if "table" in name else X


def answers(model, rows):
    if model.task != "regression":
        return model.predict_proba(rows)
    return np.array(
        [model.predict(rows), *(model.predict_interval(rows, 0.8) if model.intervals else ())]
    )


def opened(stem, load, how):
    if how == "file":
        return load(FORMAT_2 / f"{stem}.npz")
    return pickle.loads((FORMAT_2 / "pickles.pkl").read_bytes())[stem]


def assert_is_whole(value, stem, folder):
    found = saved_entries(value, folder / "again")
    with np.load(FORMAT_2 / f"{stem}.npz") as stored:
        for entry in set(stored.files) - {"format_version", "entries"}:
            np.testing.assert_array_equal(found[entry], stored[entry], err_msg=entry)


@pytest.mark.parametrize("how", ["file", "pickle"])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_opens_whole(name, how, tmp_path):
    model = opened(stem := f"model_{name}", fastelm.load, how)
    assert_allclose(answers(model, rows_for(name)), EXPECTED[stem], atol=1e-8, strict=True)
    assert_is_whole(model, stem, tmp_path)


@pytest.mark.parametrize("how", ["file", "pickle"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_goes_on(name, how, tmp_path):
    """Each was saved after the first 40 rows. One that still waits may draw other nodes."""
    stream, rows = opened(stem := f"stream_{name}", fastelm.Stream.load, how), rows_for(name)
    assert_is_whole(stream, stem, tmp_path)
    predicted = stream.update(rows[40:], Y[40:]).model().predict(rows)
    assert stream.n_samples == len(X)
    assert np.std(predicted - EXPECTED[stem]) < (0.3 if "waiting" in name else 1e-3) * Y.std()


def test_a_pickled_estimator_of_a_raw_table_predicts_as_it_did():
    estimator = opened("estimator_table", None, "pickle")
    assert_allclose(estimator.predict_proba(TABLE), EXPECTED["estimator_table"], atol=1e-8)
    assert estimator.get_params()["categorical"] == ["code"]


def test_cells_that_are_read_otherwise_today_predict_as_they_did(tmp_path):
    model = fastelm.load(FORMAT_2 / "model_table_awkward.npz")
    rows, expected = pd.concat([AWKWARD, LATER]), np.load(FORMAT_2 / "expected_awkward.npy")
    for again in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(again.predict(rows), expected, atol=1e-12)
    alone = [model.predict(rows[row : row + 1])[0] for row in range(len(rows))]
    assert_allclose(alone, expected, atol=1e-12)
    assert_is_whole(model, "model_table_awkward", tmp_path)


def test_waiting_dates_whose_zone_had_no_name_stay_in_utc():
    model = fastelm.Stream.load(FORMAT_2 / "stream_zone_repr.npz").model()
    sine = model.hidden.encoder.transform(AWKWARD[["fixed"]])[:, 1]
    assert_allclose(
        sine, np.sin(AWKWARD["fixed"].dt.tz_convert("UTC").dt.hour / 12 * np.pi), atol=1e-9
    )


def test_a_waiting_stream_keeps_the_row_number_that_it_used():
    stream, rows = (
        fastelm.Stream.load(FORMAT_2 / "stream_id_waiting.npz"),
        {"Id": ROWS, "a": X[:, 0]},
    )
    for again in (stream, pickle.loads(pickle.dumps(stream))):
        assert_allclose(again.model().predict(rows), np.load(FORMAT_2 / "expected_id.npy"))
