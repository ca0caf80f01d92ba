import dataclasses
import io
import pickle
import zipfile
from importlib.metadata import version

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from sklearn.metrics import accuracy_score, r2_score

import fastelm
from tests.reference import smooth_data
from tests.solver_sweep import FOR_ANY_TARGET

X, Y = smooth_data(60, n_outputs=2)


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X, Y, n_hidden=5, rng=0)


@pytest.fixture
def path(model, tmp_path):
    model.save(tmp_path / "model.npz")
    return tmp_path / "model.npz"


def assert_same(found, expected):
    assert type(found.report) is type(expected.report)
    assert_equal(vars(found.report), vars(expected.report))
    assert_equal(vars(found.hidden), vars(expected.hidden))
    assert_array_equal(found.predict(X), expected.predict(X), strict=True)
    if expected.task == "classification":
        assert_array_equal(found.predict_proba(X), expected.predict_proba(X))
    for array in (found.output_weights, found.hidden.weights, found.report.history):
        with pytest.raises(ValueError, match="read-only"):
            array[...] = 0


@pytest.mark.parametrize("solver", FOR_ANY_TARGET)
@pytest.mark.parametrize("y", [Y[:, 0], Y[:, :1], Y, Y[:, 0] > 0, np.arange(60) % 3])
def test_saving_and_pickling_keep_everything(solver, y, tmp_path):
    frame = pd.DataFrame(X, columns=list("abcé"))
    model = fastelm.fit(frame, y, solver=solver, n_hidden=4, rng=0)
    model.save(tmp_path / "no_suffix")
    assert_same(fastelm.load(tmp_path / "no_suffix"), model)
    assert_same(pickle.loads(pickle.dumps(model)), model)
    assert model.predict(X).shape == y.shape
    assert "stop_reason" in str(model.report)
    assert model.report.solver in repr(model)
    assert solver in ("auto", model.report.solver)


def test_a_file_names_the_release_that_saved_it(path):
    with np.load(path) as file:
        assert file["fastelm_version"] == fastelm.__version__ == version("fastelm")


def test_a_model_is_immutable(model):
    for owner, name in ((model, "intercept"), (model.hidden, "bias"), (model.report, "objective")):
        with pytest.raises(dataclasses.FrozenInstanceError):
            setattr(owner, name, 0)


def test_scores_match_scikit_learn(model, rng):
    weights = rng.uniform(size=60)
    expected = r2_score(Y, model.predict(X), sample_weight=weights)
    assert model.score(X, Y, weights) == pytest.approx(expected)
    classifier = fastelm.fit(X, labels := Y[:, 0] > 0, n_hidden=2, rng=0)
    expected = accuracy_score(labels, classifier.predict(X), sample_weight=weights)
    assert classifier.score(X, labels, weights) == pytest.approx(expected)
    with pytest.raises(ValueError, match="labels like"):
        classifier.score(X, labels.astype(str))
    with pytest.raises(ValueError, match="1 outputs"):
        model.score(X, Y[:, 0])
    with pytest.raises(ValueError, match="regression"):
        model.predict_proba(X)


def test_probabilities_agree_with_predict_on_a_near_tie():
    fitted = fastelm.fit(X, Y[:, 0] > 0, n_hidden=2)
    model = dataclasses.replace(fitted, output_weights=np.zeros(2), intercept=np.array(1e-30))
    assert model.predict(X).all()
    assert model.predict_proba(X).argmax(axis=1).all()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "version 99.*upgrade"),
        ({"format_version": 99, "fastelm_version": "7.1.0"}, r"upgrade fastelm to 7\.1\.0"),
        ({"format_version": "one"}, "version"),
        ({"format": "other"}, "not a fastelm model"),
        ({"solver": "unknown"}, "solver"),
        ({"task": "ranking"}, "task"),
        ({"hidden.bias": np.zeros(4)}, "bias must have shape"),
        ({"hidden.activation": "step"}, "activation"),
        ({"hidden.scale": None}, "scale.* is missing"),
        ({"output_weights": np.zeros((6, 2))}, "output_weights must have shape"),
        ({"output_weights": np.full((5, 2), np.nan)}, "finite"),
        ({"intercept": np.zeros(3)}, "intercept"),
        ({"intercept": np.array([None, None])}, "object"),
        ({"task": "classification", "classes": np.arange(3)}, "output_weights"),
        ({"report.history": "text"}, "history"),
    ],
)
def test_inconsistent_files(path, changes, message):
    with np.load(path, allow_pickle=False) as file:
        entries = dict(file) | changes
    np.savez(path, **{name: value for name, value in entries.items() if value is not None})
    with pytest.raises(fastelm.FileFormatError, match=message):
        fastelm.load(path)


def test_an_absurd_shape_allocates_nothing(path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 10**9)}
    )
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("extra.npy", header.getvalue())
    with pytest.raises(fastelm.FileFormatError, match="states the shape"):
        fastelm.load(path)


def test_foreign_and_absent_files(path):
    np.savez(path, weights=np.ones(3))
    for content in (path.read_bytes(), b"", pickle.dumps([1])):
        path.write_bytes(content)
        with pytest.raises(fastelm.FileFormatError, match="not a fastelm model"):
            fastelm.load(path)
    with pytest.raises(FileNotFoundError):
        fastelm.load(path.with_name("absent"))


@settings(max_examples=300)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_a_damaged_file_gives_the_model_or_a_clear_error(model, tmp_path_factory, place, flip):
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    model.save(path)
    content = bytearray(path.read_bytes())
    content[int(place * len(content))] ^= flip
    path.write_bytes(content if flip else content[: int(place * len(content))])
    try:
        loaded = fastelm.load(path)
    except fastelm.FileFormatError:
        return
    assert flip
    assert_same(loaded, model)


@pytest.mark.parametrize("step", ["numpy.save", "os.fsync", "os.replace"])
def test_a_failed_save_leaves_the_old_file(path, step, monkeypatch):
    def fail(*arguments, **keywords):
        raise OSError("disk full")

    before = path.read_bytes()
    monkeypatch.setattr(step, fail)
    with pytest.raises(OSError, match="disk full"):
        fastelm.fit(X, Y).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


def test_a_subclass_of_a_report_does_not_take_over_loading(iris, tmp_path):
    class Custom(fastelm.LeastSquaresReport):
        pass

    fastelm.fit(*iris, n_hidden=3, solver="least_squares").save(tmp_path / "model")
    assert type(fastelm.load(tmp_path / "model").report) is fastelm.LeastSquaresReport
