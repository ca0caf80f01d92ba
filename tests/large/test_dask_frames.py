"""X, y and the weights stay paired, and keep their types, however Dask has cut them."""

from functools import partial

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sparse
import xarray
from numpy.testing import assert_allclose, assert_array_equal

import fastelm
from fastelm.sklearn import ELMRegressor
from tests.reference import random_layer, smooth_data

X, Y = smooth_data(3000)
NAMES, LAYER = list("abcd"), random_layer(4, 15)
ROWS = np.arange(len(X))
FRAME = pd.DataFrame(X, columns=NAMES).assign(y=Y, w=ROWS % 3, key=ROWS * 7 % 101)
SETTINGS = {"hidden": LAYER, "solver": fastelm.LeastSquares(0.1)}
EXPECTED = fastelm.fit(X, Y, sample_weight=FRAME.w, **SETTINGS)


@pytest.fixture(params=["merge", "shuffle", "set_index", "parquet", "filtered parquet"])
def lazy(request, tmp_path):
    frame = dd.from_pandas(FRAME, npartitions=6)
    if "parquet" in request.param:
        frame.to_parquet(tmp_path)
        frame = dd.read_parquet(tmp_path)
    return {
        "merge": lambda: frame.merge(dd.from_pandas(pd.DataFrame({"key": range(101)}), 3)),
        "shuffle": lambda: frame.shuffle("key"),
        "set_index": lambda: frame.set_index("key"),
        "parquet": lambda: frame,
        "filtered parquet": lambda: frame[frame.w > 0],
    }[request.param]()


def assert_expected(model):
    assert_allclose(model.predict(X), EXPECTED.predict(X), atol=1e-8)


def test_columns_of_one_frame_stay_paired(lazy):
    data = lazy[NAMES], lazy.y, lazy.w
    assert_expected(fastelm.fit(*data[:2], sample_weight=data[2], **SETTINGS))
    assert EXPECTED.score(*data) == pytest.approx(EXPECTED.score(X, Y, FRAME.w))
    assert_expected(fastelm.Stream(hidden=LAYER, ridge=0.1).update(*data).model())
    estimator = ELMRegressor(**SETTINGS).fit(*data)
    assert_expected(estimator.model_)
    assert estimator.score(*data) == pytest.approx(EXPECTED.score(X, Y, FRAME.w))


@pytest.mark.parametrize(
    "form", [lambda y: y.to_numpy(), lambda y: y, list, lambda y: dd.from_pandas(y, 4)]
)
def test_parquet_beside_a_y_that_is_cut_otherwise(form, tmp_path):
    dd.from_pandas(FRAME, npartitions=6).to_parquet(tmp_path)
    frame = dd.read_parquet(tmp_path)
    model = fastelm.fit(frame[NAMES], form(FRAME.y), sample_weight=frame.w, **SETTINGS)
    assert_expected(model)
    assert_allclose(model.predict(frame[NAMES]).compute(), model.predict(X), atol=1e-12)


@pytest.mark.parametrize("learn", [fastelm.fit, fastelm.Stream(hidden=LAYER).update])
def test_a_shuffle_that_is_not_shared_is_refused(learn):
    shuffled = dd.from_pandas(FRAME, npartitions=6).shuffle("key")
    arrays = shuffled[NAMES].to_dask_array(lengths=True), shuffled.y.to_dask_array(lengths=True)
    for pair in (arrays, (shuffled[NAMES], Y), (X, shuffled.y)):
        with pytest.raises(ValueError, match="cannot be paired"):
            learn(*pair)


def test_the_remedy_for_it_works():
    kept = dd.from_pandas(FRAME, npartitions=6).shuffle("key").persist()
    A, b, w = (kept[name].to_dask_array(lengths=True) for name in (NAMES, "y", "w"))
    assert_expected(fastelm.fit(A, b, sample_weight=w, **SETTINGS))


def test_partitions_are_matched_by_name():
    parts = [FRAME[NAMES][:1500], FRAME[NAMES[::-1]][1500:]]
    mixed = dd.from_delayed(list(map(dask.delayed, parts)), meta=parts[0][:0], verify_meta=False)
    model = fastelm.fit(mixed, Y, n_hidden=60, rng=0)
    assert model.feature_names == tuple(NAMES)
    assert model.score(X, Y) > 0.9


@pytest.mark.parametrize(
    "form",
    [lambda y: y, partial(dd.from_pandas, npartitions=6), partial(dd.from_pandas, npartitions=4)],
)
@pytest.mark.parametrize(
    "A",
    [X, dd.from_pandas(FRAME[NAMES], 6), da.from_array(X, (700, 4))],
    ids=["memory", "frame", "array"],
)
def test_a_categorical_y_is_classes(A, form):
    y = pd.Series(np.digitize(Y, [-0.5, 0.5]) + 0.5, dtype="category")
    model = fastelm.fit(A, form(y), **SETTINGS)
    assert model.classes.tolist() == [0.5, 1.5, 2.5]
    assert_allclose(
        model.decision_function(X), fastelm.fit(X, y, **SETTINGS).decision_function(X), atol=1e-8
    )


@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array, sparse.COO])
def test_sparse_chunks(kind):
    dense = X * (X > 0)
    lazy = da.from_array(dense, (700, 4)).map_blocks(kind)
    model = fastelm.fit(lazy, Y, n_hidden=30, solver=fastelm.LeastSquares(0.1), rng=0)
    expected = fastelm.fit(dense, Y, hidden=model.hidden, solver=fastelm.LeastSquares(0.1))
    assert_allclose(model.predict(lazy).compute(), expected.predict(dense), atol=1e-8)


def legacy_generator():
    return np.random.Generator(np.random.RandomState(3)._bit_generator)


@pytest.mark.parametrize(
    "make", [legacy_generator, lambda: np.random.Generator(np.random.Philox(key=3))]
)
def test_a_generator_that_cannot_spawn(make):
    fits = [
        fastelm.fit(A, Y, hidden="uniform", n_hidden=5, rng=make())
        for A in (X, da.from_array(X, 700))
    ]
    assert_array_equal(fits[0].hidden.weights, fits[1].hidden.weights)


def test_a_random_state():
    fits = [
        fastelm.fit(da.from_array(X, 700), Y, n_hidden=5, rng=np.random.RandomState(seed))
        for seed in (1, 1, 2)
    ]
    assert_array_equal(fits[0].hidden.weights, fits[1].hidden.weights)
    assert (fits[0].hidden.weights != fits[2].hidden.weights).any()


@pytest.mark.parametrize("chunks", [None, 700])
def test_xarray(chunks):
    A, b = (xarray.DataArray(a).chunk(chunks) if chunks else xarray.DataArray(a) for a in (X, Y))
    predicted = fastelm.fit(A, b, sample_weight=FRAME.w, **SETTINGS).predict(A)
    assert isinstance(predicted, da.Array if chunks else np.ndarray)
    assert_allclose(predicted, EXPECTED.predict(X), atol=1e-8)
