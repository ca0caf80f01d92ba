"""What reading a raw table costs: in a fit, and in predicting one row. It needs --data."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from asv_bench.compare.harness import Row, Threaded, race
from asv_bench.compare.tables import RawTable, tables
from fastelm._fit.reading import read_problem
from fastelm._fit.settings import check_settings

COLUMNS = ("over the raw tables", "share of the fit spent encoding", "one row's time ÷ LightGBM's")


def measure(table: RawTable) -> tuple[float, float]:
    train, _ = table.split(0)
    X, A, y = table.X.iloc[train], table.for_lightgbm().iloc[train], table.y.iloc[train]
    ours, theirs, row = table.fit_ours(X, y, 0), table.fit_lightgbm(A, y, 0, 2), A[:1]
    settings = check_settings("auto", None, "auto", table.task, True, categorical=table.codes)
    fits = {
        "fastelm": partial(table.fit_ours, X, y, 0),
        "encoding": partial(read_problem, X, y, None, settings),
    }
    one_row = {
        "fastelm": partial(ours.predict, X[:1]),
        "LightGBM": Threaded(lambda n: theirs.booster_.predict(row, num_threads=n)),
    }
    with warnings.catch_warnings(action="ignore"):
        times, latencies = race(fits, 3, own=fits, warm_up=False)[0], race(one_row, 5)[0]
    return times["encoding"] / times["fastelm"], latencies["fastelm"] / latencies["LightGBM"]


def rows(data: Path | None) -> Iterator[Row]:
    if data is not None:
        found = [measure(table) for table in tables(data)]
        for title, summary in (("geometric mean", gmean), ("median", np.median), ("worst", np.max)):
            yield title, *map("{:.2f}".format, summary(found, axis=0))
