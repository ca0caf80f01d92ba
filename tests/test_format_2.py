"""Files and pickles of format 2 go on opening. Add to tests/fixtures, but change nothing there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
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
