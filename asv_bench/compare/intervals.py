"""90% prediction intervals, against split-conformal LightGBM. It needs --data."""

import math
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from asv_bench.compare.harness import Row, race
from asv_bench.compare.tables import RawTable, numeric_tables, tables
from fastelm._fit.entry import _intervals, fit_rows
from fastelm._fit.settings import check_settings

COLUMNS = ("set", "covered", "LightGBM's", "interval score ÷ LightGBM's", "time added to the fit")
_MISSED = 0.1


def interval_score(low: np.ndarray, high: np.ndarray, y: np.ndarray) -> float:
    return float(np.mean(high - low + 2 / _MISSED * np.maximum(np.maximum(low - y, y - high), 0)))


def split_conformal(table: RawTable, X: pd.DataFrame, y: pd.Series, new: pd.DataFrame) -> tuple:
    """A fifth of the rows, which are in random order, calibrate."""
    held = len(y) // 5
    model = table.fit_lightgbm(X[held:], y[held:], 0, 2)
    errors = np.sort(np.abs(y[:held] - model.predict(X[:held])))
    reach, predicted = errors[math.ceil((held + 1) * (1 - _MISSED)) - 1], model.predict(new)
    return predicted - reach, predicted + reach


def measure(table: RawTable) -> list[float]:
    coded, found = table.for_lightgbm(), []
    for seed in range(3):
        train, test = table.split(seed)
        X, y, truth = table.X.iloc[train], table.y.iloc[train], table.y.iloc[test].to_numpy()
        both = (
            table.fit_ours(X, y, seed).predict_interval(table.X.iloc[test], 1 - _MISSED),
            split_conformal(table, coded.iloc[train], y, coded.iloc[test]),
        )
        found.append(
            [[np.mean((a <= truth) & (truth <= b)), interval_score(a, b, truth)] for a, b in both]
        )
    (ours, score), (theirs, peer_score) = np.mean(found, axis=0)
    settings = check_settings("auto", None, "auto", table.task, True, categorical=table.codes)
    _, problem, solution = fit_rows(X, y, None, settings)
    calls = {
        "calibration": partial(_intervals, problem, solution, None),
        "fastelm": partial(table.fit_ours, X, y, 0),
    }
    times, _ = race(calls, 3, own=calls, warm_up=False)
    return [
        ours,
        theirs,
        score / peer_score,
        times["calibration"] / (times["fastelm"] - times["calibration"]),
    ]


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    found = []
    for table in (*numeric_tables(data), *tables(data)):
        if table.task == "regression":
            with warnings.catch_warnings(action="ignore"):
                found.append(figures := measure(table))
            yield table.name, *map(str.format, ("{:.1%}", "{:.1%}", "{:.2f}", "{:.1%}"), figures)
    for title, summary in (("geometric mean", gmean), ("median", np.median), ("worst", np.max)):
        score, added = summary(found, axis=0)[2:]
        yield f"**{title}**", "", "", f"{score:.2f}", f"{added:.1%}"
