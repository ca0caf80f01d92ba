"""One call with no settings, against LightGBM's defaults. Every figure is a ratio to its."""

import timeit
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from asv_bench.compare.harness import THREAD_COUNTS, Row, Threaded, race, summaries
from asv_bench.compare.tables import RawTable, groups_of

COLUMNS = ("table", "error", "fit time", "predicting the test rows", "one row")
SEEDS = 4
_errors: dict[str, np.ndarray] = {}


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
    _errors[table.name] = np.array(errors)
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


def errors_of(table: RawTable) -> np.ndarray:
    """Return fastelm's and LightGBM's for each seed, from this run's measurement."""
    if table.name not in _errors:
        measure(table)
    return _errors[table.name]


def rows(data: Path) -> Iterator[Row]:
    for title, group in groups_of(data).items():
        found = []
        for table in group:
            with warnings.catch_warnings(action="ignore"):
                found.append(measure(table))
            yield table.name, *map("{:.2f}".format, found[-1])
        yield from summaries(title, found)
