"""Permutation importance, against scikit-learn's on the same model. It needs --data."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from sklearn.inspection import permutation_importance

import fastelm
from asv_bench.compare.harness import COLUMNS, Row, Threaded, faster, race, require_close
from asv_bench.compare.tables import RawTable, numeric_tables, tables
from fastelm.sklearn import ELMClassifier, ELMRegressor

__all__ = ["COLUMNS", "rows"]

SETS = (
    "concrete",
    "kin8nm",
    "power_plant",
    "magic",
    "pendigits",
    "spambase",
    "adult",
    "king_county",
    "bike_hourly",
)


def measure(table: RawTable) -> Row:
    train, test = table.split(0)
    kind = ELMRegressor if table.task == "regression" else ELMClassifier
    estimator = kind(categorical=table.codes or None, random_state=0).fit(
        table.X.iloc[train], table.y.iloc[train]
    )
    X, y = table.X.iloc[test], table.y.iloc[test]

    def theirs(n_threads: int) -> Any:
        return permutation_importance(
            estimator.set_params(n_threads=n_threads), X, y, random_state=0
        )

    times, found = race(
        {
            "fastelm": partial(fastelm.diagnostics.importance, estimator.model_, X, y),
            "scikit-learn": Threaded(theirs),
        },
        3,
    )
    require_close(table.name, found["fastelm"].importances, found["scikit-learn"].importances, 1e-2)
    return faster(f"{table.name}, {len(X):,} × {X.shape[1]}", times, "scikit-learn")


def rows(data: Path | None) -> Iterator[Row]:
    for table in (*numeric_tables(data), *tables(data)) if data else ():
        if table.name in SETS:
            with warnings.catch_warnings(action="ignore"):
                row = measure(table)
            yield row
