"""`interactions=False` against InterpretML's Explainable Boosting Machine without interactions."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

from asv_bench.compare.harness import THREAD_COUNTS, Row, summaries, timed
from asv_bench.compare.tables import RawTable, numeric_tables, tables

COLUMNS = ("table", "error ÷ the EBM's", "fit time ÷ the EBM's")
MOST_ROWS, SEEDS = 14_000, 2  # on more rows, the EBM takes minutes


def fit_ebm(table: RawTable, X, y, seed: int):
    """Its bags are independent, so all the cores are its best."""
    is_number = table.task == "regression"
    kind = ExplainableBoostingRegressor if is_number else ExplainableBoostingClassifier
    return kind(interactions=0, random_state=seed, n_jobs=THREAD_COUNTS[-1]).fit(X, y)


def measure(table: RawTable) -> np.ndarray:
    coded, found = table.for_lightgbm(), []
    for seed in range(SEEDS):
        train, test = table.split(seed)
        y, truth = table.y.iloc[train], table.y.iloc[test]
        ours, own = timed(partial(table.fit_ours, table.X.iloc[train], y, seed, interactions=False))
        theirs, other = timed(partial(fit_ebm, table, coded.iloc[train], y, seed))
        errors = (
            table.error(ours, table.X.iloc[test], truth),
            table.error(theirs, coded.iloc[test], truth),
        )
        found.append([errors, (own, other)])
    return np.array([np.divide(*np.mean(found, axis=0)[0]), np.divide(*np.min(found, axis=0)[1])])


def chosen(data: Path) -> Iterator[RawTable]:
    for table in (*numeric_tables(data), *tables(data)):
        if len(table.y) <= MOST_ROWS and (table.task == "regression" or table.y.nunique() == 2):
            yield table


def rows(data: Path) -> Iterator[Row]:
    found = []
    for table in chosen(data):
        with warnings.catch_warnings(action="ignore"):
            found.append(measure(table))
        yield table.name, *map("{:.3f}".format, found[-1])
    yield from summaries("all", found)
