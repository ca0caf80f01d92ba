"""Files and pickles of format 4 go on opening. Add to tests/fixtures, but change nothing there."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fastelm
from tests.test_compatibility import FIXTURES
from tests.test_format_3 import TABLE, answers

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FORMAT_4 = FIXTURES / "format_4"


@pytest.mark.parametrize("name", ["tweedie", "classes", "additive", "stream", "estimator"])
def test_it_answers_as_it_did(name):
    opened = [pickle.loads((FORMAT_4 / "pickles.pkl").read_bytes())[name]]
    if name != "estimator":
        load = fastelm.Stream.load if name == "stream" else fastelm.load
        opened.append(load(FORMAT_4 / f"{name}.npz"))
    kept = [0] if name == "stream" else slice(None)
    with np.load(FORMAT_4 / "expected.npz") as file:
        for fitted in opened:
            assert_allclose(answers(fitted)[:, kept], file[name][:, kept], rtol=1e-6, atol=1e-7)
            if name == "classes":
                assert (fitted.predict_set(TABLE) == file["sets"]).all()
