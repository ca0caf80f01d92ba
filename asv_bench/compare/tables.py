"""Tables as people have them, and what the comparisons do with each.

They need --data, with raw/index.csv listing each table's task, date columns and numeric codes.
"""

import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import lightgbm
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

import fastelm
from asv_bench.compare.data import CLASSIFICATION, REGRESSION, read, rmse


class RawTable(NamedTuple):
    name: str
    X: pd.DataFrame
    y: pd.Series
    task: str
    codes: list[str]
    texts: Sequence[str] = ()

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

    def fit_ours(
        self, X: pd.DataFrame, y: pd.Series, seed: int, solver: Any = "auto", **more: Any
    ) -> fastelm.Model:
        with warnings.catch_warnings(action="ignore"):
            return fastelm.fit(
                X, y, solver=solver, task=self.task, categorical=self.codes, rng=seed, **more
            )

    def fit_lightgbm(
        self, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int, **more: Any
    ) -> Any:
        kind = lightgbm.LGBMRegressor if self.task == "regression" else lightgbm.LGBMClassifier
        return kind(random_state=seed, verbose=-1, n_jobs=n_threads, **more).fit(X, y)

    def error(self, model: Any, X: pd.DataFrame, y: pd.Series) -> float:
        with warnings.catch_warnings(action="ignore"):
            if self.task == "regression":
                return rmse(model.predict(X), y)
            return log_loss(y, model.predict_proba(X))


def tables(data: Path, folder: str = "raw") -> Iterator[RawTable]:
    for entry in pd.read_csv(data / folder / "index.csv").fillna("").itertuples():
        X = pd.read_csv(data / folder / f"{entry.name}.csv.gz")
        with warnings.catch_warnings(action="ignore"):
            for name in filter(None, entry.date_columns.split(";")):
                X[name] = pd.to_datetime(X[name])
        y = X.pop("target")
        codes, texts = (
            list(filter(None, getattr(entry, part, "").split(";")))
            for part in ("numeric_codes", "text_columns")
        )
        yield RawTable(entry.name, X, y, entry.task, codes, texts)


def numeric_tables(data: Path) -> Iterator[RawTable]:
    for name in (*REGRESSION, *CLASSIFICATION):
        X, y = read(data, name, labels=name in CLASSIFICATION)
        task = "classification" if name in CLASSIFICATION else "regression"
        yield RawTable(name, pd.DataFrame(X).add_prefix("x"), pd.Series(y), task, [])


def groups_of(data: Path) -> dict[str, Iterator[RawTable]]:
    groups = {"raw": tables(data), "numeric": numeric_tables(data)}
    return groups | {"text": tables(data, "text"), "TabArena": tables(data, "tabarena")}
