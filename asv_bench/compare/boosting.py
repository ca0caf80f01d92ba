"""One call with no settings, against four gradient boosters at their defaults. It needs --data.

Every figure is a ratio to LightGBM's. CatBoost and ChimeraBoost take too long to race: each of
their three fits is timed once, the first on one thread, and the quickest stands.
"""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import chimeraboost
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from asv_bench.compare.harness import THREAD_COUNTS, Row, Threaded, duration, race
from asv_bench.compare.tables import RawTable, numeric_tables, tables

PEERS = ("CatBoost's", "ChimeraBoost's", "scikit-learn's")
COLUMNS = (
    "table",
    *("LightGBM's error", "fastelm's ÷ it", *PEERS),
    *("LightGBM's time", "fastelm's ÷ it", *PEERS),
)
_MOST_LEVELS = 255  # that scikit-learn takes


def for_catboost(coded: pd.DataFrame) -> pd.DataFrame:
    """It takes no blank in a category, so those become a level."""
    names = coded.select_dtypes("category")
    return coded.assign(**{name: coded[name].cat.codes.astype("category") for name in names})


def for_sklearn(coded: pd.DataFrame) -> pd.DataFrame:
    """Levels beyond its limit, the rarest, become blanks."""
    kept = {
        name: column.cat.set_categories(list(column.value_counts().index[:_MOST_LEVELS]))
        for name, column in coded.select_dtypes("category").items()
    }
    return coded.assign(**kept)


def fit_catboost(task: str, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int) -> Any:
    kind = catboost.CatBoostRegressor if task == "regression" else catboost.CatBoostClassifier
    model = kind(random_seed=seed, thread_count=n_threads, verbose=0, allow_writing_files=False)
    return model.fit(X, y, cat_features=list(X.select_dtypes("category")))


def fit_chimera(task: str, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int) -> Any:
    is_regression = task == "regression"
    kind = (
        chimeraboost.ChimeraBoostRegressor if is_regression else chimeraboost.ChimeraBoostClassifier
    )
    places = [X.columns.get_loc(name) for name in X.select_dtypes("category")]
    return kind(random_state=seed, thread_count=n_threads).fit(X, y, cat_features=places)


def fit_sklearn(task: str, X: pd.DataFrame, y: pd.Series, seed: int) -> Any:
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return kind(random_state=seed).fit(X, y)


def measure(table: RawTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors and the times of LightGBM, fastelm and the peers."""
    coded, errors, times = table.for_lightgbm(), [], []
    forms = coded, table.X, for_catboost(coded), for_catboost(coded), for_sklearn(coded)
    for seed in range(3):
        train, test = table.split(seed)
        A, X, B, C, D = ((form.iloc[train], table.y.iloc[train], seed) for form in forms)
        fits = {
            "LightGBM": Threaded(partial(table.fit_lightgbm, *A)),
            "fastelm": partial(table.fit_ours, *X),
            "scikit-learn": partial(fit_sklearn, table.task, *D),
        }
        raced, models = race(fits, 1, warm_up=False)
        for name, fit, rows in (("cat", fit_catboost, B), ("chimera", fit_chimera, C)):
            started = time.perf_counter()
            models[name] = fit(table.task, *rows, THREAD_COUNTS[-1] if seed else 1)
            raced[name] = time.perf_counter() - started
        order = "LightGBM", "fastelm", "cat", "chimera", "scikit-learn"
        times.append([raced[name] for name in order])
        errors.append(
            [
                table.error(models[name], form.iloc[test], table.y.iloc[test])
                for name, form in zip(order, forms, strict=True)
            ]
        )
    is_raced = [True, True, False, False, True]
    return np.mean(errors, axis=0), np.where(is_raced, np.median(times, 0), np.min(times, 0))


def cells(title: str, ratios: Iterable, forms: str = ".2f .1f", own: Row = ("", "")) -> Row:
    errors, times = (
        [format(ratio, form) for ratio in half]
        for half, form in zip(np.split(np.array(ratios), 2), forms.split(), strict=True)
    )
    return title, own[0], *errors, own[1], *times


def group_rows(title: str, group: Iterable[RawTable]) -> Iterator[Row]:
    found = []
    for table in group:
        errors, times = measure(table)
        found.append([*errors[1:] / errors[0], *times[1:] / times[0]])
        own = f"{errors[0]:.3g}" if errors[0] < 1000 else f"{errors[0]:,.0f}", duration(times[0])
        yield cells(table.name, found[-1], own=own)
    yield cells(f"**{title}: geometric mean**", gmean(found), ".3f .2f")
    yield cells("median", np.median(found, axis=0), ".3f .2f")
    yield cells("worst", np.max(found, axis=0))
    yield cells("tables lost", (np.array(found) > 1).sum(axis=0), "d d")


def rows(data: Path | None) -> Iterator[Row]:
    if data is not None:
        yield from group_rows("raw", tables(data))
        yield from group_rows("numeric", numeric_tables(data))
        yield from group_rows("TabArena", tables(data, "tabarena"))
