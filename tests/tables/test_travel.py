"""The encoder goes wherever the model does."""

import dataclasses
import pickle

import dask.dataframe as dd
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score
from sklearn.utils import get_tags

import fastelm
from fastelm import LeastSquares, Stream
from fastelm.sklearn import ELMClassifier, ELMRegressor, HiddenLayerTransformer
from tests.solver_sweep import FOR_ANY_TARGET
from tests.tables.houses import houses

X, Y = houses(2400)
NEW, NEW_Y = houses(300, seed=1)
NEW.loc[:3, ["town", "code", "sold", "wait"]] = ["Nowhere", 999, pd.NaT, pd.NaT]
OPTIONS = {"categorical": ["code"], "n_hidden": 60, "rng": 0}


@pytest.fixture(scope="module")
def model():
    return fastelm.fit(X, Y, **OPTIONS)


@pytest.mark.parametrize("solver", FOR_ANY_TARGET)
def test_every_solver_saves_and_pickles_it(solver, tmp_path):
    model = fastelm.fit(X[:500], Y[:500], solver=solver, **OPTIONS | {"n_hidden": 12})
    model.save(tmp_path / "model")
    with np.load(tmp_path / "model", allow_pickle=False) as entries:
        assert b"gas" in bytes(entries["hidden.encoder.description"])
    assert model.score(NEW, NEW_Y) > 0.2
    for again in (fastelm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.predict(NEW), model.predict(NEW))
        assert repr(again.report) == repr(model.report)


def test_a_damaged_encoder_is_refused(model, tmp_path):
    entries = model._entries()
    np.savez(tmp_path / "model", **entries | {"hidden.encoder.tables": np.zeros((6, 3))})
    with pytest.raises(fastelm.FileFormatError, match="tables or names do not match"):
        fastelm.load(tmp_path / "model.npz")


def test_a_refit_on_its_layer_is_the_same_model(model):
    layer = pickle.loads(pickle.dumps(model.hidden))
    again = fastelm.fit(X, Y, hidden=layer, solver=LeastSquares(model.report.ridge))
    assert_allclose(again.predict(NEW), model.predict(NEW), atol=1e-8)
    assert (
        fastelm.fit(X, Y, hidden=layer, solver="incremental", n_hidden=70).score(NEW, NEW_Y) > 0.8
    )
    assert again.transform(X).shape == (2400, 60)
    for options in ({"encode": False}, {"categorical": ["area"]}):
        with pytest.raises(ValueError, match="given hidden layer"):
            fastelm.fit(X, Y, hidden=layer, **options)


def test_a_stream_learns_it_from_its_first_rows(tmp_path):
    stream, whole = Stream(warmup_rows=1500, **OPTIONS), Stream(warmup_rows=1500, **OPTIONS)
    for start in range(0, 2400, 300):
        batch = X[start : start + 300]
        whole.update(batch, Y[start : start + 300])
        stream.update(batch[batch.columns[::-1]] if start else batch, Y[start : start + 300])
        stream.save(tmp_path / "stream")
        stream = Stream.load(tmp_path / "stream")
    assert_allclose(stream.model().predict(NEW), whole.model().predict(NEW), atol=1e-9)
    assert stream.update(NEW, NEW_Y).model().score(NEW, NEW_Y) > 0.8
    assert len(stream.model().report.columns) == 7


def test_a_stream_may_meet_its_first_blank_while_warming_up():
    A = X[["area", "code"]].to_numpy()
    first = np.flatnonzero(np.isnan(A[:, 0]))[0]
    stream = Stream(n_hidden=10, rng=0).update(A[:first], Y[:first]).update(A[first:], Y[first:])
    assert stream.model().report.columns[0] == "0: number; blanks flagged"


def test_streams_on_one_layer_merge(model):
    first, second = (Stream(hidden=model.hidden, ridge=0.1) for _ in range(2))
    merged = first.update(X[:900], Y[:900]).merge(second.update(X[900:1800], Y[900:1800]))
    merged.merge(Stream(ridge=0.1).update(X[1800:], Y[1800:]))
    expected = fastelm.fit(X, Y, hidden=model.hidden, solver=LeastSquares(0.1))
    assert_allclose(merged.model().predict(NEW), expected.predict(NEW), atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"task": "classification"}])
def test_dask_frames(options, monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 100)
    frame = X.assign(y=Y > 5 if "task" in options else Y)
    lazy = dd.from_pandas(frame, npartitions=3)
    model = fastelm.fit(lazy[list(X)], lazy["y"], **OPTIONS, **options)
    assert model.score(lazy[list(X)], lazy["y"]) > 0.8
    assert_array_equal(
        model.decision_function(lazy[list(X)]).compute().round(9),
        model.decision_function(X).round(9),
    )
    if not options:  # the means are of all the rows, and not of the sample
        layers = model.hidden, fastelm.fit(X, Y, **OPTIONS).hidden
        means = [h.encoder.transform(X)[:, h.feature_names.index("town mean")] for h in layers]
        assert np.corrcoef(means)[0, 1] > 0.999


def test_blanks_on_disk(tmp_path, monkeypatch, rng):
    monkeypatch.setattr("fastelm._data.disk._CHUNK_VALUES", 2000)
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 100)
    A = rng.standard_normal((4000, 2))
    A[3000::3, 1] = np.nan
    y = np.sin(A[:, 0]) + np.nan_to_num(A[:, 1], nan=3)
    np.save(tmp_path / "X.npy", A)
    stored = np.load(tmp_path / "X.npy", mmap_mode="r")
    assert fastelm.fit(stored, y, n_hidden=60, rng=0).score(stored, y) > 0.999


def test_the_estimators():
    options = {"categorical": ["code"], "random_state": 0}
    regressor = ELMRegressor(60, **options)
    assert cross_val_score(regressor, X, Y, cv=2).min() > 0.8
    assert regressor.fit(X[:1200], Y[:1200]).partial_fit(X[1200:], Y[1200:]).score(NEW, NEW_Y) > 0.8
    assert regressor.feature_names_in_.tolist() == list(X)
    assert ELMClassifier(60, **options).partial_fit(X, Y > 5).score(NEW, NEW_Y > 5) > 0.8
    transformer = HiddenLayerTransformer(20, **options)
    assert 0 < np.abs(transformer.fit_transform(X, Y) - transformer.transform(X)).mean() < 0.05
    tags = [get_tags(ELMRegressor(encode=encode)).input_tags for encode in ("auto", False)]
    assert [(t.allow_nan, t.string) for t in tags] == [(True, True), (False, False)]
    with pytest.warns(UserWarning, match="'code' is blank in all"):
        ELMRegressor(5).fit(X[["code"]], Y).predict(X[["code"]] * np.nan)
    with pytest.raises(ValueError, match="NaN"):
        ELMRegressor(5, encode=False).fit(X[["code"]], Y).predict(X[["code"]] * np.nan)


@pytest.mark.parametrize("y", [Y, np.c_[Y, -Y], np.digitize(Y, [4, 6])])
def test_onnx_has_one_input_for_each_column(y, tmp_path):
    def prepared(frame):
        frame = frame.assign(
            listed=frame["sold"] - frame["wait"],
            rooms=frame["town"].map(lambda town: ord(town[5]) + 0.1),
        )
        return frame.assign(
            floor=np.where(frame.index % 7, frame.index % 3, np.nan),
            ref=[f"r{i}" for i in frame.index],
        )

    model = fastelm.fit(prepared(X), y, **OPTIONS | {"categorical": ["code", "floor"]})
    assert any(name.startswith("rooms mean") for name in model.hidden.feature_names)
    fastelm.onnx.export(model, tmp_path / "model")
    rows = prepared(NEW).assign(area=NEW["area"] ** 1.3)
    feed = {
        name: rows[name].to_numpy(float) for name in ("code", "area", "garden", "rooms", "floor")
    }
    feed |= {name: rows[name].fillna("").to_numpy(object) for name in ("town", "heating")}
    feed |= {
        name: (rows[name] - pd.Timestamp(0)).dt.total_seconds().to_numpy()
        for name in ("sold", "listed")
    }
    feed["wait"] = rows["wait"].dt.total_seconds().to_numpy()
    session = onnxruntime.InferenceSession(tmp_path / "model")
    assert {found.name for found in session.get_inputs()} == set(feed)
    expected = model.predict(rows) if model.classes is None else model.predict_proba(rows)
    assert_allclose(session.run(None, feed)[-1], expected, atol=1e-6)


def test_a_stream_refuses_a_batch_that_it_could_not_use_later():
    stream = Stream(**OPTIONS).update(X[:300], Y[:300])
    with pytest.raises(ValueError, match="column 'area' changes its type"):
        stream.update(X[:9].assign(area=X["sold"]), Y[:9])
    assert (stream.n_samples, stream.model().n_hidden) == (300, 60)
    with pytest.raises(ValueError, match="categorical has 'kode'"):
        Stream(categorical=["kode"]).update(X[:9], Y[:9])


def test_a_stream_warns_when_a_blank_column_fills():
    stream = Stream(warmup_rows=300, **OPTIONS).update(X[:300].assign(area=np.nan), Y[:300])
    with pytest.warns(UserWarning, match="now values in column 'area'"):
        stream.update(X[300:310], Y[300:310])


def test_diagnostics_see_the_features(model):
    features = model.hidden.encoder.transform(X)
    plain = dataclasses.replace(model, hidden=dataclasses.replace(model.hidden, encoder=None))
    assert str(fastelm.diagnostics.diagnose(model, X, Y)) == str(
        fastelm.diagnostics.diagnose(plain, features, Y)
    )
