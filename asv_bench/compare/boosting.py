"""One call with no settings, against three gradient boosters at their defaults. It needs --data.

Every figure is a ratio to LightGBM's. CatBoost takes too long to race: each of its three fits is
timed once, the first on one thread, and the quickest stands.
"""

import time
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from asv_bench.compare.harness import THREAD_COUNTS, Row, Threaded, duration, race
from asv_bench.compare.tables import RawTable, numeric_tables, tables

COLUMNS = (
    "table",
    "LightGBM's error",
    "fastelm's ÷ it",
    "CatBoost's",
    "scikit-learn's",
    "LightGBM's time",
    "fastelm's ÷ it",
    "CatBoost's",
    "scikit-learn's",
)
# A seeded draw of five from each group. The size of the layer and the choice of its nodes were
# tuned on the others.
SET_ASIDE = (
    *("king_county", "german_credit", "hotel_bookings", "bengaluru_houses", "online_shoppers"),
    *("kin8nm", "phoneme", "abalone", "airfoil", "segment"),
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


def fit_sklearn(task: str, X: pd.DataFrame, y: pd.Series, seed: int) -> Any:
    kind = HistGradientBoostingRegressor if task == "regression" else HistGradientBoostingClassifier
    return kind(random_state=seed).fit(X, y)


def measure(table: RawTable) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors and the times of LightGBM, fastelm, CatBoost and scikit-learn."""
    coded, results, catboost_times = table.for_lightgbm(), [], []
    forms = coded, table.X, for_catboost(coded), for_sklearn(coded)
    for seed in range(3):
        train, test = table.split(seed)
        A, X, B, C = ((form.iloc[train], table.y.iloc[train], seed) for form in forms)
        started = time.perf_counter()
        slowest = fit_catboost(table.task, *B, THREAD_COUNTS[-1] if seed else 1)
        catboost_times.append(time.perf_counter() - started)
        fits = {
            "LightGBM": Threaded(partial(table.fit_lightgbm, *A)),
            "fastelm": partial(table.fit_ours, *X),
            "scikit-learn": partial(fit_sklearn, table.task, *C),
        }
        times, models = race(fits, 1, warm_up=False)
        fitted = models["LightGBM"], models["fastelm"], slowest, models["scikit-learn"]
        results.append(
            [
                *(
                    table.error(model, form.iloc[test], table.y.iloc[test])
                    for model, form in zip(fitted, forms, strict=True)
                ),
                *times.values(),
            ]
        )
    errors, times = np.split(np.array(results), [len(forms)], axis=1)
    return errors.mean(axis=0), np.insert(np.median(times, axis=0), 2, min(catboost_times))


def cells(title: str, ratios: Iterable, forms: str = ".2f .1f", own: Row = ("", "")) -> Row:
    errors, times = (
        [format(ratio, form) for ratio in half]
        for half, form in zip(np.split(np.array(ratios), 2), forms.split(), strict=True)
    )
    return title, own[0], *errors, own[1], *times


def group_rows(title: str, group: Iterable[RawTable]) -> Iterator[Row]:
    found = {}
    for table in sorted(group, key=lambda table: table.name in SET_ASIDE):
        errors, times = measure(table)
        found[table.name] = ratios = [*errors[1:] / errors[0], *times[1:] / times[0]]
        own = f"{errors[0]:.3g}" if errors[0] < 1000 else f"{errors[0]:,.0f}", duration(times[0])
        yield cells(table.name + "†" * (table.name in SET_ASIDE), ratios, own=own)
    ratios, is_aside = np.array(list(found.values())), np.isin(list(found), SET_ASIDE)
    for part, kept in (("tuned on", ~is_aside), ("set aside", is_aside), ("all", slice(None))):
        yield cells(f"**{title}, {part}: geometric mean**", gmean(ratios[kept]), ".3f .2f")
        yield cells("median", np.median(ratios[kept], axis=0), ".3f .2f")
    yield cells("worst", ratios.max(axis=0))
    yield cells("tables lost", (ratios > 1).sum(axis=0), "d d")


def rows(data: Path | None) -> Iterator[Row]:
    if data is not None:
        yield from group_rows("raw", tables(data))
        yield from group_rows("numeric", numeric_tables(data))
