"""90% prediction intervals, against split-conformal LightGBM; and how well quantiles hold."""

import math
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import gmean

from asv_bench.compare.harness import Row
from asv_bench.compare.tables import RawTable, numeric_tables, tables

COLUMNS = (
    "set",
    "covered",
    "in the worst tenth",
    "LightGBM's",
    "in its worst tenth",
    "interval score ÷ LightGBM's",
    "the quantiles' largest miss",
)
_LEVELS = np.array([0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95])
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


def tenths(X: pd.DataFrame, predicted: np.ndarray) -> np.ndarray:
    """Return masks of the tenths by each number and the prediction, and of levels that large."""
    masks = []
    for column in (pd.Series(predicted), *(X[name] for name in X)):
        if column.dtype.kind in "iufM" and column.nunique() > 10:
            column = pd.qcut(column.rank(method="first"), 10, labels=False)
        shares = column.value_counts() / len(column)
        masks += [(column == level).to_numpy() for level in shares.index[shares > 0.08]]
    return np.array(masks)


def measure(table: RawTable) -> list[float]:
    coded, found, below = table.for_lightgbm(), [], []
    for seed in range(3):
        train, test = table.split(seed)
        X, y, truth = table.X.iloc[train], table.y.iloc[train], table.y.iloc[test].to_numpy()
        model, new = table.fit_ours(X, y, seed), table.X.iloc[test]
        both = (
            model.predict_interval(new, 1 - _MISSED),
            split_conformal(table, coded.iloc[train], y, coded.iloc[test]),
        )
        masks, hits = (
            tenths(new, model.predict(new)),
            [(a <= truth) & (truth <= b) for a, b in both],
        )
        worst = [(masks @ (1.0 * own) / masks.sum(axis=1)).min() for own in hits]
        scores = [interval_score(*bounds, truth) for bounds in both]
        found.append(np.transpose([np.mean(hits, axis=1), worst, scores]))
        quantiles = model.predict_quantiles(new, _LEVELS).T
        below.append([(truth < quantiles).mean(axis=1), (truth <= quantiles).mean(axis=1)])
    (*ours, score), (*theirs, peer_score) = np.mean(found, axis=0)
    misses = np.abs(np.clip(_LEVELS, *np.mean(below, axis=0)) - _LEVELS)  # ties count either way
    return [*ours, *theirs, score / peer_score, misses.max()]


def rows(data: Path) -> Iterator[Row]:
    found, forms = [], (*["{:.1%}"] * 4, "{:.2f}", "{:.1%}")
    for table in (*numeric_tables(data), *tables(data)):
        if table.task == "regression":
            with warnings.catch_warnings(action="ignore"):
                found.append(measure(table))
            yield table.name, *map(str.format, forms, found[-1])
    for title, summary in (("geometric mean", gmean), ("median", np.median)):
        yield f"**{title}**", *map(str.format, forms, summary(found, axis=0))
