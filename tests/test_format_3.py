"""Files and pickles of format 3 go on opening. Add to tests/fixtures, but change nothing there."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from tests.test_compatibility import FIXTURES

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
FORMAT_3, ROWS = FIXTURES / "format_3", np.arange(400)
JOBS = ("Nurse", "Clerk", "Cook", "Café Porter", "Vet")
TABLE = pd.DataFrame(
    {
        "title": [f"{('Junior', 'Senior', 'Lead')[row % 3]} {JOBS[row % 5]}" for row in ROWS],
        "hours": [f"{row * 7 % 41},5 h" for row in ROWS],
        "age": 20 + ROWS * 13 % 47,
    }
)
OFFSET = np.sin(ROWS) / 2


def answers(fitted):
    model = (
        fitted.model() if isinstance(fitted, fastelm.Stream) else getattr(fitted, "model_", fitted)
    )
    more = {"offset": OFFSET} if model.takes_offset else {}
    found = [model.decision_function(TABLE, **more), model.contributions(TABLE, **more).base_values]
    if model.task == "regression":
        found += [model.predict_quantiles(TABLE, [0.1, 0.9], **more)]
    return np.column_stack(found)


@pytest.mark.parametrize("name", ["tweedie", "classes", "stream", "estimator"])
def test_it_answers_as_it_did(name):
    with np.load(FORMAT_3 / "expected.npz") as file:
        expected = file[name]
    opened = [pickle.loads((FORMAT_3 / "pickles.pkl").read_bytes())[name]]
    if name != "estimator":
        load = fastelm.Stream.load if name == "stream" else fastelm.load
        opened.append(load(FORMAT_3 / f"{name}.npz"))
    # A stream holds no baseline or intervals; each of its models gets them anew.
    kept = [0] if name == "stream" else slice(None)
    for fitted in opened:
        assert_allclose(answers(fitted)[:, kept], expected[:, kept], rtol=1e-6, atol=1e-7)
