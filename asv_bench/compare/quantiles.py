"""The pinball loss and the fit time of `Quantile`, over those of LightGBM's quantile objective."""

import itertools
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import mean_pinball_loss

from asv_bench.compare.harness import Row, Threaded, race, summaries
from asv_bench.compare.tables import RawTable, numeric_tables, tables
from fastelm import Quantile

LEVELS, SEEDS = (0.1, 0.5, 0.9), 2
COLUMNS = ("table", *(f"{what} at {level}" for what in ("loss", "time") for level in LEVELS))


def measure(table: RawTable, level: float) -> tuple[float, float]:
    coded, losses, times = table.for_lightgbm(), [], []
    for seed in range(SEEDS):
        train, test = table.split(seed)
        y, truth = table.y.iloc[train], table.y.iloc[test]
        peer = partial(table.fit_lightgbm, coded.iloc[train], y, seed, objective="quantile")
        fits = {
            "fastelm": partial(table.fit_ours, table.X.iloc[train], y, seed, Quantile(level)),
            "LightGBM": Threaded(partial(peer, alpha=level)),
        }
        raced, models = race(fits, 1, warm_up=False)
        with warnings.catch_warnings(action="ignore"):
            found = zip(models.values(), (table.X.iloc[test], coded.iloc[test]), strict=True)
            losses.append([mean_pinball_loss(truth, m.predict(X), alpha=level) for m, X in found])
        times.append(list(raced.values()))
    return np.divide(*np.mean(losses, axis=0)), np.divide(*np.min(times, axis=0))


def rows(data: Path) -> Iterator[Row]:
    found = []
    for table in itertools.chain(tables(data), numeric_tables(data)):
        if table.task == "regression":
            found.append(np.transpose([measure(table, level) for level in LEVELS]).ravel())
            yield table.name, *map("{:.2f}".format, found[-1])
    yield from summaries("all", found)
