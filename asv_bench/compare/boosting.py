"""One call with no settings, against LightGBM's defaults. Every figure is a ratio to its."""

import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from asv_bench.compare.harness import THREAD_COUNTS, Row, Threaded, race, summaries
from asv_bench.compare.tables import RawTable, numeric_tables, tables

COLUMNS = ("table", "error", "fit time", "predicting the test rows", "one row")
SEEDS = 2


def measure(table: RawTable) -> list[float]:
    coded, errors, times = table.for_lightgbm(), [], []
    for seed in range(SEEDS):
        train, test = table.split(seed)
        y, truth = table.y.iloc[train], table.y.iloc[test]
        fits = {
            "fastelm": partial(table.fit_ours, table.X.iloc[train], y, seed),
            "LightGBM": Threaded(partial(table.fit_lightgbm, coded.iloc[train], y, seed)),
        }
        raced, (ours, theirs) = (found := race(fits, 1, warm_up=False))[0], found[1].values()
        X, A = table.X.iloc[test], coded.iloc[test]
        errors.append([table.error(ours, X, truth), table.error(theirs, A, truth)])
        times.append(list(raced.values()))
    ratios = [np.divide(*np.mean(errors, axis=0)), np.divide(*np.min(times, axis=0))]
    predict = ours.predict if table.task == "regression" else ours.predict_proba
    for rows, repeats in ((slice(None), 2), (slice(1), 20)):
        peers = (partial(theirs.booster_.predict, A[rows], num_threads=n) for n in THREAD_COUNTS)
        own, *others = (
            min(timeit.repeat(call, number=1, repeat=repeats))
            for call in (partial(predict, X[rows]), *peers)
        )
        ratios.append(own / min(others))
    return ratios


def rows(data: Path) -> Iterator[Row]:
    groups = {"raw": tables(data), "numeric": numeric_tables(data)}
    groups |= {"text": tables(data, "text"), "TabArena": tables(data, "tabarena")}
    for title, group in groups.items():
        found = []
        for table in group:
            with warnings.catch_warnings(action="ignore"):
                found.append(measure(table))
            yield table.name, *map("{:.2f}".format, found[-1])
        yield from summaries(title, found)
