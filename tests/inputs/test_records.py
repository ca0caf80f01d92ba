"""Rows that name their own cells are matched by name."""

import sqlite3
from collections import deque
from contextlib import closing
from dataclasses import make_dataclass

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

import fastelm
from fastelm.sklearn import ELMClassifier, ELMRegressor, HiddenLayerTransformer
from tests.tables.houses import houses

RAW, Y = houses(300)
RAW.insert(2, "Id", np.arange(300))
NUMBERS = RAW[["code", "Id", "garden"]].assign(area=RAW["area"].fillna(50))
MANY = {
    "dicts": lambda rows: rows.to_dict("records"),
    "lists": lambda rows: rows.to_dict("list"),
    "arrays": lambda rows: {name: column.to_numpy() for name, column in rows.items()},
    "columns": lambda rows: pl.from_pandas(rows).to_dict(),
    "series": lambda rows: [row for _, row in rows.iterrows()],
    "tuples": lambda rows: list(rows.itertuples(index=False)),
}


@pytest.fixture(scope="module", params=[RAW, NUMBERS], ids=["raw", "numbers"])
def X(request):
    return request.param


@pytest.fixture(scope="module")
def estimator(X):
    return ELMRegressor(30, random_state=0).fit(X, Y)


@pytest.mark.parametrize("form", MANY)
@pytest.mark.parametrize("n_rows", [1, 40])
@pytest.mark.parametrize("dropped", [[], ["Id"]])
def test_records_give_the_frames_answers(form, n_rows, dropped, X, estimator):
    model, rows = estimator.model_, X[:n_rows]
    records = MANY[form](rows[rows.columns[::-1]].drop(columns=dropped))
    for method in (model.predict, model.transform, model.predict_interval, estimator.predict):
        assert_allclose(method(records), method(rows), atol=1e-9)
    assert model.score(records, Y[:n_rows]) == pytest.approx(model.score(rows, Y[:n_rows]))
    assert_allclose(model.gradient(records, ["garden"]), model.gradient(rows, ["garden"]))
    if isinstance(records, list):
        assert_allclose(model.predict(records[0]), model.predict(rows[:1]), atol=1e-9)


def test_no_frame_needs_a_dropped_column(X, estimator):
    expected, rows = estimator.predict(X), X.drop(columns="Id")
    for frame in (rows, pl.from_pandas(rows), dd.from_pandas(rows[rows.columns[::-1]], 2)):
        assert_allclose(estimator.model_.predict(frame), expected, atol=1e-9)
    assert_allclose(estimator.predict(rows), expected, atol=1e-9)
    assert_allclose(estimator.model_.predict(X.assign(Id="new")), expected, atol=1e-9)


def test_a_fit_takes_them_too(X, estimator):
    for records in (X.to_dict("records"), X.to_dict("list"), list(X.itertuples(index=False))):
        model = fastelm.fit(records, Y, n_hidden=30, rng=0)
        assert_allclose(model.predict(X[X.columns[::-1]]), estimator.predict(X), atol=1e-6)


def test_tuples_whose_names_are_no_identifiers():
    X = NUMBERS.rename(columns={"area": "area (m²)"})
    model = fastelm.fit(X, Y, n_hidden=10)
    for rows in (X, X[X.columns[::-1]]):
        assert_allclose(model.predict(list(rows.itertuples(index=False))), model.predict(X))


def test_tuples_that_have_lost_several_names():
    X = NUMBERS[["code", "area"]].set_axis(["post code", "area (m²)"], axis=1)
    with pytest.raises(ValueError, match=r"lost the names of _0, _1.*plain tuples"):
        fastelm.fit(X, Y, n_hidden=10).predict(list(X.itertuples(index=False)))
    assert fastelm.fit(list(X.itertuples(index=False)), Y, n_hidden=10).feature_names is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: row | {"Area": 1}, "extra columns 'Area'"),
        (lambda row: pd.Series(row).drop("area"), "missing the columns 'area'"),
        (lambda row: [row, {"code": 7}], "row 1 of X lacks 'area'"),
        (lambda row: [row, list(row.values())], "row 1 has none"),
        (lambda row: row | {"area": [1, 2]}, "'area' a list of 2"),
        (lambda row: row | {"area": {0: 1}}, "nested value under 'area'"),
    ],
)
def test_bad_records(change, message, X, estimator):
    with pytest.raises(ValueError, match=message):
        estimator.model_.predict(change(X.iloc[0].to_dict()))


def test_the_estimators_match_a_dask_frames_columns():
    X, lazy = NUMBERS[["code", "area"]], dd.from_pandas(NUMBERS, 2)
    estimator = ELMClassifier(10, random_state=0).fit(X, Y > 5)
    assert_allclose(estimator.predict_proba(lazy[list(X)]), estimator.predict_proba(X))
    with pytest.raises(ValueError, match="same order"):
        estimator.predict(lazy[["area", "code"]])
    transformer = HiddenLayerTransformer(5, random_state=0)
    assert_allclose(
        transformer.fit_transform(dd.from_pandas(RAW, 2), Y), transformer.fit_transform(RAW, Y)
    )


def from_sqlite(table):
    with closing(sqlite3.connect(":memory:")) as database:
        table.to_sql("t", database, index=False)
        database.row_factory = sqlite3.Row
        return database.execute("select * from t").fetchall()


class DriverRow(list):
    """As psycopg2's DictRow."""

    def keys(self):
        return iter(["area", "code"])


@pytest.mark.parametrize(
    "form",
    [
        from_sqlite,
        lambda table: deque(table.itertuples(index=False)),
        lambda table: dict(enumerate(table.itertuples(index=False))).values(),
        lambda table: table.to_records(index=False),
        lambda table: list(table.to_records(index=False)),
        lambda table: list(map(DriverRow, table.to_numpy())),
        lambda table: list(map(make_dataclass("Row", list(table)), table.area, table.code)),
        lambda table: pa.RecordBatch.from_pandas(table),
    ],
)
def test_anything_with_field_names_is_matched_by_name(form):
    X = NUMBERS[["code", "area"]]
    swapped = form(X[["area", "code"]])
    for fitted in (fastelm.fit(X, Y, n_hidden=9, rng=0), ELMRegressor(9).fit(X, Y)):
        assert_allclose(fitted.predict(swapped), fitted.predict(X))
    estimator = ELMRegressor(9).fit(swapped, Y)
    assert estimator.feature_names_in_.tolist() == ["area", "code"]
    assert_allclose(estimator.predict(X.to_dict("records")), estimator.predict(X[["area", "code"]]))


def test_one_blank_passes_through_cross_validation():
    X = NUMBERS[["code", "area"]].astype("Float64")
    expected = cross_val_score(ELMRegressor(20, random_state=0), X, Y)
    X.loc[7, "area"] = None
    assert_allclose(cross_val_score(ELMRegressor(20, random_state=0), X, Y), expected, atol=0.1)
