"""Rows whose pandas indexes show that they do not belong together are refused."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import fastelm
from fastelm.sklearn import ELMClassifier, ELMRegressor, HiddenLayerTransformer

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 2)), columns=["a", "b"])
Y, MOVED = X["a"] + X["b"], X.sort_values("a")
OPTIONS = {"n_hidden": 5, "hidden": "normal", "rng": 0}
CALLS = {
    "fit": lambda model: fastelm.fit(MOVED, Y),
    "weights": lambda model: fastelm.fit(X.to_numpy(), Y, sample_weight=MOVED["a"] ** 2),
    "groups": lambda model: fastelm.fit(X, Y.to_frame(), groups=MOVED["a"] > 0),
    "score": lambda model: model.score(MOVED, Y),
    "stream": lambda model: fastelm.Stream().update(MOVED, Y),
    "importance": lambda model: fastelm.diagnostics.importance(model, MOVED, Y),
    "diagnose": lambda model: fastelm.diagnostics.diagnose(model, MOVED, Y),
    "regressor": lambda model: ELMRegressor().fit(X, Y, groups=MOVED["a"] > 0),
    "classifier": lambda model: ELMClassifier().partial_fit(MOVED, Y > 0),
    "transformer": lambda model: HiddenLayerTransformer().fit_transform(MOVED, Y),
    "columns": lambda model: model.predict({"a": X["a"], "b": MOVED["b"]}),
    "columns and y": lambda model: fastelm.fit(dict(MOVED.items()), Y),
    "moved between partitions": lambda model: fastelm.fit(
        dd.from_pandas(X.iloc[np.r_[30:60, :30]], 2, sort=False), dd.from_pandas(Y, 2, sort=False)
    ),
    "moved anywhere": lambda model: model.score(
        dd.from_pandas(MOVED, 3, sort=False), dd.from_pandas(Y, 4, sort=False)
    ),
    "dask sorts": lambda model: fastelm.fit(dd.from_pandas(MOVED, 3), Y[MOVED.index]),
    "partitions": lambda model: model.score(
        dd.from_pandas(MOVED, 1, sort=False), dd.from_pandas(Y, 1)
    ),
}


@pytest.mark.parametrize("call", CALLS)
def test_the_same_index_in_another_order_is_refused(call):
    with pytest.raises(ValueError, match="same index labels in different orders"):
        CALLS[call](fastelm.fit(X, Y, **OPTIONS))


@pytest.mark.parametrize(
    "index",
    [
        pd.Index([f"r{row}" if row % 2 else row for row in range(60)]),
        pd.date_range("2020", periods=20).repeat(3),
        pd.MultiIndex.from_product([range(6), list("abcdefghij")]),
    ],
)
def test_any_kind_of_index(index):
    fastelm.fit(X.set_axis(index), Y.set_axis(index.copy(deep=True)), **OPTIONS)
    with pytest.raises(ValueError, match="same index labels in different orders"):
        fastelm.fit(X.set_axis(index), Y.set_axis(index)[::-1])


@pytest.mark.parametrize("index", [range(30, 90), pd.array(range(60), "Float64"), ["x"] * 60])
def test_other_labels_leave_rows_paired_by_position(index):
    found, expected = (fastelm.fit(X, y, **OPTIONS) for y in (Y.set_axis(index), Y.to_numpy()))
    assert_array_equal(found.output_weights, expected.output_weights)


def test_other_labels_leave_dask_rows_paired_by_position():
    lazy, y = dd.from_pandas(X, 3), dd.from_pandas(Y.set_axis(range(10, 70)), 3)
    found, expected = (fastelm.fit(lazy, y, **OPTIONS) for y in (y, Y.to_numpy()))
    assert_array_equal(found.output_weights, expected.output_weights)
