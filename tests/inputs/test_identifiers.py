"""Row numbers give away a sorted file's y; quantities with like names must stay."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastelm
from fastelm._solvers import SOLVERS
from fastelm.sklearn import ELMClassifier

RNG = np.random.default_rng(0)
Y = np.r_[np.repeat([0, 1, 2], 50), RNG.integers(3, size=150)]
PLAIN = pd.DataFrame(RNG.normal(size=(300, 2)) + 2.5 * Y[:, None], columns=["a", "b"])
X = PLAIN.assign(Id=np.arange(300))
OPTIONS = {"n_hidden": 12, "rng": 0}


def assert_ignores_it(model, X=X, name="Id"):
    assert model.report.columns[2].startswith(f"{name!r}: dropped: an identifier")
    cells = X.to_numpy()[150:]  # by position, so that the layer itself must ignore it
    assert_allclose(model.predict_proba(cells), model.predict_proba(X[150:].drop(columns=name)))
    assert model.score(cells, Y[150:]) > 0.8


@pytest.mark.parametrize("name", ["Id", "PassengerId", "row_no", "rownames", "Unnamed: 0", "idx"])
@pytest.mark.parametrize("encode", ["auto", True, False])
@pytest.mark.parametrize("rows", [np.arange(150), RNG.permutation(150)[:110]])
def test_a_row_number_is_dropped_with_or_without_an_encoder(name, encode, rows):
    frame = X.rename(columns={"Id": name})
    model = fastelm.fit(frame.iloc[rows], Y[rows], encode=encode, **OPTIONS)
    assert (model.hidden.encoder is not None) == (encode is True)
    assert_ignores_it(model, frame, name)


@pytest.mark.parametrize("solver", SOLVERS)
def test_every_solver_drops_it_and_so_does_its_saved_layer(solver, tmp_path):
    fastelm.fit(X[:150], Y[:150], solver=solver, **OPTIONS).save(tmp_path / "model")
    assert_ignores_it(model := fastelm.load(tmp_path / "model"))
    again = {"solver": "refine" if solver == "back_allocation" else solver, "hidden": model.hidden}
    assert_ignores_it(fastelm.fit(X.to_numpy()[:150], Y[:150], **again))


@pytest.mark.parametrize(
    "hidden",
    [
        "radial",
        fastelm.RandomNodes("uniform", standardize=False),
        fastelm.RandomNodes("radial", standardize=False),
        fastelm.RandomNodes(direct=True),
    ],
)
def test_every_kind_of_node_drops_it(hidden):
    assert_ignores_it(fastelm.fit(X[:150], Y[:150], hidden=hidden, **OPTIONS))


def test_streams_dask_and_the_estimators_drop_it(monkeypatch):
    monkeypatch.setattr("fastelm._data.survey._SAMPLE_ROWS", 100)
    order = np.r_[0:150:2, 1:150:2]
    stream = fastelm.Stream(warmup_rows=75, **OPTIONS)
    for rows in np.split(order, 10):
        stream.update(X.iloc[rows], Y[rows])
    assert_ignores_it(stream.model())
    assert_ignores_it(fastelm.fit(dd.from_pandas(X[:150], 3), Y[:150], **OPTIONS))
    estimator = ELMClassifier(12, random_state=0).fit(X[:150], Y[:150])
    assert_ignores_it(estimator.model_)
    assert_ignores_it(estimator.partial_fit(X[:150], Y[:150]).model_)


@pytest.mark.parametrize(("name", "fate"), [("obs", "used"), ("sample_index", "dropped")])
@pytest.mark.parametrize("encode", [True, False])
def test_a_count_of_the_rows_that_y_follows_gets_a_warning(name, fate, encode):
    frame = X.rename(columns={"Id": name})
    with pytest.warns(UserWarning, match=f"column '{name}' looks like a row number.*It is {fate}"):
        model = fastelm.fit(frame[:150], Y[:150], encode=encode, **OPTIONS)
    assert ("dropped" in str(model.report.columns)) == (fate == "dropped")
    fastelm.fit(frame[150:], Y[150:], encode=encode, **OPTIONS)
    timed = fastelm.fit(frame[:150], Y[:150], encode=encode, ordered=True, **OPTIONS)
    assert "dropped" not in str(timed.report.columns)


@pytest.mark.parametrize("name", ["price_index", "sort_key", "id"])
@pytest.mark.parametrize("encode", [True, False])
def test_a_quantity_is_kept_whatever_its_name(name, encode, recwarn):
    frame = PLAIN.assign(**{name: np.random.default_rng(1).integers(1000, 99999, 300)})
    model = fastelm.fit(frame, y := frame[name] / 1000, encode=encode, **OPTIONS)
    assert model.score(frame, y) > 0.99
    assert len(recwarn) == (name == "id")


@pytest.mark.parametrize(
    ("name", "n_warnings"), [("index", 1), ("key", 1), ("price_index", 0), ("year", 0)]
)
def test_an_unsorted_quantity_is_kept_however_close_its_values(name, n_warnings, recwarn):
    frame = PLAIN.assign(**{name: 1700 + np.random.default_rng(1).permutation(300)})
    model = fastelm.fit(frame, y := frame[name] / 100, **OPTIONS)
    assert model.score(frame, y) > 0.99
    assert len(recwarn) == n_warnings


def test_a_sorted_index_is_dropped():
    frame = X.rename(columns={"Id": "index"})
    assert_ignores_it(fastelm.fit(frame[:150], Y[:150], **OPTIONS), frame, "index")


@pytest.mark.parametrize("encode", [True, False])
def test_a_stream_does_not_ask_for_it_after_the_warm_up(encode):
    stream = fastelm.Stream(warmup_rows=150, encode=encode, **OPTIONS).update(X[:150], Y[:150])
    assert_ignores_it(model := stream.update(PLAIN[150:], Y[150:]).model())
    assert_ignores_it(fastelm.Stream(hidden=model.hidden).update(PLAIN, Y).model())
