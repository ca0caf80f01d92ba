"""Released pickles go on opening, and new ones show nothing of the private layout."""

import copy
import dataclasses
import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.pipeline import make_pipeline

import fastelm
from fastelm.sklearn import ELMClassifier
from tests.test_compatibility import EXPECTED, FORMAT_1, LABELS, X, Y

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
PICKLES = FORMAT_1 / "pickles"
FILES = sorted(path.stem for path in PICKLES.glob("*.pkl"))
FRAME = pd.DataFrame(X, columns=list("abc"))
with np.load(PICKLES / "expected.npz") as file:
    LATER = dict(file)


@pytest.fixture(params=["as released", "pickled again"])
def opened(request):
    def load(name):
        value = pickle.loads((PICKLES / f"{name}.pkl").read_bytes())
        return value if request.param == "as released" else pickle.loads(pickle.dumps(value))

    return load


def saved_entries(value, path):
    value.save(path)
    with np.load(path) as file:
        return dict(file)


@pytest.mark.parametrize(
    ("name", "count", "load"), [("models", 12, fastelm.load), ("streams", 4, fastelm.Stream.load)]
)
def test_a_pickle_holds_all_that_its_file_does(opened, name, count, load, tmp_path):
    values = opened(name)
    assert len(values) == count
    for stem, value in values.items():
        expected = saved_entries(load(FORMAT_1 / f"{stem}.npz"), tmp_path / "expected")
        np.testing.assert_equal(saved_entries(value, tmp_path / "found"), expected)


def test_pickled_models_predict_as_they_did(opened):
    for name, model in opened("models").items():
        outputs = model.predict(X) if model.classes is None else model.predict_proba(X)
        assert_allclose(outputs, EXPECTED[name], atol=1e-9, strict=True)


def test_a_stream_pickled_between_batches_goes_on(opened):
    streams = opened("live_streams")
    model = streams["named"].update(FRAME[list("cab")][40:], LABELS[40:]).model()
    assert streams["named"].n_samples == 59
    assert model.feature_names == ("a", "b", "c")
    assert_allclose(model.decision_function(X), LATER["stream_named"], atol=1e-7)
    assert streams["unused"].update(X, Y).model().n_hidden == 6


def test_pickled_estimators_predict_and_go_on(opened):
    estimators = opened("estimators")
    assert_allclose(estimators.pop("transformer").transform(FRAME), LATER["transformer"], atol=1e-9)
    for name, estimator in estimators.items():
        assert_allclose(estimator.model_.decision_function(X), LATER[name], atol=1e-9)
    assert estimators["classifier"].get_params()["solver__precision"] == "exact"
    assert_allclose(estimators["quantile"].predict(FRAME), LATER["quantile"], atol=1e-9)
    for name, y in (("regressor", Y), ("classifier", LABELS)):
        model = estimators[name].partial_fit(FRAME[40:], y[40:]).model_
        # The automatic ridge may differ from that release's; the rows that it is for may not.
        solver = fastelm.LeastSquares(model.report.ridge)
        expected = fastelm.fit(FRAME, y, hidden=model.hidden, solver=solver)
        assert_allclose(model.output_weights, expected.output_weights, atol=1e-7)
    assert estimators["streaming"].partial_fit(FRAME[40:], LABELS[40:])._stream.n_samples == 60


def test_the_other_public_objects_open(opened):
    others = opened("others")
    assert others["solvers"][:3] == [
        fastelm.LeastSquares(0.5),
        fastelm.Incremental(candidates=3),
        fastelm.Quantile(0.9),
    ]
    assert others["nodes"] == fastelm.RandomNodes("ramps", "relu", False)
    assert others["functions"][0] is fastelm.fit
    assert type(others["errors"][1]) is fastelm.MemoryLimitError
    qr = others["qr"]
    norms = qr.add(np.c_[X[:, 2], X[:, 0]])
    beta = np.linalg.lstsq(X, Y)[0]
    assert_allclose(qr.solve(), [*beta, 0], atol=1e-12)
    assert_allclose(norms, np.linalg.norm(Y - X @ beta))


@pytest.mark.parametrize("name", FILES)
def test_a_new_pickle_names_no_private_module(name):
    content = pickle.dumps(pickle.loads((PICKLES / f"{name}.pkl").read_bytes()))
    texts = {text for _, text, _ in pickletools.genops(content) if isinstance(text, str)}
    modules = {text for text in texts if text.split(".")[0] == "fastelm"}
    assert {"fastelm"} <= modules <= {"fastelm", "fastelm.sklearn"}


def test_a_process_that_has_not_imported_fastelm_opens_an_old_pickle():
    code = (
        "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['stream_gram'].n_samples)"
    )
    assert (
        subprocess.check_output([sys.executable, "-c", code, PICKLES / "streams.pkl"]).strip()
        == b"40"
    )


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pipeline_comes_back_in_any_protocol(protocol):
    pipeline = make_pipeline(ELMClassifier(5, random_state=0)).fit(X, LABELS)
    twin = pickle.loads(pickle.dumps(pipeline, protocol))
    for each in (pipeline, twin):
        each[0].partial_fit(X[:9], LABELS[:9])
    assert_array_equal(twin.predict_proba(X), pipeline.predict_proba(X))


def test_a_pickle_from_a_newer_release_is_refused():
    model = fastelm.fit(X, Y, n_hidden=3)
    with pytest.raises(fastelm.FileFormatError, match=r"version 99.*upgrade"):
        fastelm.Model.__new__(fastelm.Model).__setstate__(
            model.__getstate__() | {"format_version": 99}
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class NotedReport(fastelm.Report):
    note: str


def test_what_a_user_has_added_is_kept():
    report = NotedReport(stop_reason="", objective=0.0, history=np.zeros(1), note="mine")
    model = dataclasses.replace(fastelm.fit(X, Y, n_hidden=3), report=report)
    assert pickle.loads(pickle.dumps(model)).report.note == "mine"
    stream = fastelm.Stream(n_hidden=3).update(X, Y)
    stream.name = "mine"
    assert copy.copy(stream).update(X, Y).name == "mine"
    assert stream.n_samples == len(X)
