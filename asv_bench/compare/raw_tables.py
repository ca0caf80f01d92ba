"""One call on tables as people have them, against LightGBM with its native categories.

It needs --data, with raw/index.csv listing each table's task, date columns and numeric codes.
"""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import fastelm
from asv_bench.compare.data import CLASSIFICATION, REGRESSION, read, rmse
from asv_bench.compare.harness import Row, Threaded, duration, race
from fastelm._problem import check_settings, read_problem

COLUMNS = (
    "table",
    "log loss or RMSE",
    "÷ LightGBM's",
    "fit time",
    "÷ LightGBM's",
    "share of it encoding",
    "one row's time ÷ LightGBM's",
)


class RawTable(NamedTuple):
    name: str
    X: pd.DataFrame
    y: pd.Series
    task: str
    codes: list[str]

    def split(self, seed: int) -> list[np.ndarray]:
        strata = self.y if self.task == "classification" else None
        return train_test_split(
            np.arange(len(self.y)), test_size=0.3, random_state=seed, stratify=strata
        )

    def for_lightgbm(self) -> pd.DataFrame:
        """Text and codes become categories, and dates seconds. That is not timed."""
        X = self.X.copy()
        for name, column in self.X.items():
            if column.dtype.kind == "M":
                X[name] = (column - pd.Timestamp(0)).dt.total_seconds()
            elif column.dtype.kind not in "biuf" or name in self.codes:
                X[name] = column.astype("category")
        return X

    def fit_ours(self, X: pd.DataFrame, y: pd.Series, seed: int) -> fastelm.Model:
        with warnings.catch_warnings(action="ignore"):
            return fastelm.fit(X, y, task=self.task, categorical=self.codes, rng=seed)

    def fit_lightgbm(self, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int) -> Any:
        kind = lightgbm.LGBMRegressor if self.task == "regression" else lightgbm.LGBMClassifier
        return kind(random_state=seed, verbose=-1, n_jobs=n_threads).fit(X, y)

    def error(self, model: Any, X: pd.DataFrame, y: pd.Series) -> float:
        with warnings.catch_warnings(action="ignore"):
            if self.task == "regression":
                return rmse(model.predict(X), y)
            return log_loss(y, model.predict_proba(X))


def tables(data: Path) -> Iterator[RawTable]:
    for entry in pd.read_csv(data / "raw/index.csv").fillna("").itertuples():
        X = pd.read_csv(data / f"raw/{entry.name}.csv.gz")
        with warnings.catch_warnings(action="ignore"):
            for name in filter(None, entry.date_columns.split(";")):
                X[name] = pd.to_datetime(X[name])
        y = X.pop("target")
        yield RawTable(
            entry.name, X, y, entry.task, list(filter(None, entry.numeric_codes.split(";")))
        )


def numeric_tables(data: Path) -> Iterator[RawTable]:
    for name in (*REGRESSION, *CLASSIFICATION):
        X, y = read(data, name, labels=name in CLASSIFICATION)
        task = "classification" if name in CLASSIFICATION else "regression"
        yield RawTable(name, pd.DataFrame(X).add_prefix("x"), pd.Series(y), task, [])


def measure(table: RawTable) -> tuple[float, float, list[float]]:
    """Return our error and time, and the four ratios."""
    coded, errors = table.for_lightgbm(), []
    for seed in range(3):
        train, test = table.split(seed)
        X, A, y = table.X.iloc[train], coded.iloc[train], table.y.iloc[train]
        ours, theirs = table.fit_ours(X, y, seed), table.fit_lightgbm(A, y, seed, 2)
        pairs = (ours, table.X), (theirs, coded)
        errors.append([table.error(m, rows.iloc[test], table.y.iloc[test]) for m, rows in pairs])
    settings = check_settings("auto", None, "auto", table.task, True, categorical=table.codes)
    with warnings.catch_warnings(action="ignore"):
        fits = {
            "fastelm": partial(table.fit_ours, X, y, 0),
            "encoding": partial(read_problem, X, y, None, settings),
            "LightGBM": Threaded(partial(table.fit_lightgbm, A, y, 0)),
        }
        times, _ = race(fits, 3, own=("fastelm", "encoding"), warm_up=False)
        row = A[:1]
        one_row = {
            "fastelm": partial(ours.predict, X[:1]),
            "LightGBM": Threaded(lambda n: theirs.booster_.predict(row, num_threads=n)),
        }
        latencies, _ = race(one_row, 9)
    error, peer_error = np.mean(errors, axis=0)
    ratios = [
        error / peer_error,
        times["fastelm"] / times["LightGBM"],
        times["encoding"] / times["fastelm"],
        latencies["fastelm"] / latencies["LightGBM"],
    ]
    return error, times["fastelm"], ratios


def cells(title: str, ratios: Any, error: str = "", time: str = "", form: str = "{:.2f}") -> Row:
    first, *others = map(form.format, ratios)
    return title, error, first, time, *others


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    found = []
    for table in tables(data):
        error, seconds, ratios = measure(table)
        found.append(ratios)
        yield cells(table.name, ratios, f"{error:.{3 if error < 100 else 6}g}", duration(seconds))
    yield cells("**geometric mean**", gmean(found), form="{:.3f}")
    yield cells("**median**", np.median(found, axis=0))
    yield cells("**worst**", np.max(found, axis=0))
    yield cells("**tables lost**", (np.array(found) > 1).sum(axis=0), form="{}")
