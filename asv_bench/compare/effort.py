"""What `Auto(effort=)` buys, beside the boosters that a user might pick, on the TabArena tables."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import chimeraboost
import numpy as np
import pandas as pd
from scipy.stats import gmean

from asv_bench.compare.boosting import SEEDS
from asv_bench.compare.harness import THREAD_COUNTS, Row, timed
from asv_bench.compare.other_boosters import fit_catboost, for_catboost
from asv_bench.compare.tables import RawTable, tables
from fastelm import Auto

COLUMNS = (
    "contender",
    "error",
    "median",
    "worst",
    "lost",
    "the worst fit",
    "fit time",
    "largest model",
)
SOLVERS = {
    "`Auto()`": Auto(),
    "`Auto(effort=0.2)`": Auto(effort=0.2),
    "`Auto(effort=5)`": Auto(effort=5),
    "`Auto(grids=False)`": Auto(grids=False),
}
_TRIAL_TREES = 30


def fit_chimeraboost(
    table: RawTable, X: pd.DataFrame, y: pd.Series, seed: int, n_threads: int, **more: Any
) -> Any:
    is_number = table.task == "regression"
    kind = chimeraboost.ChimeraBoostRegressor if is_number else chimeraboost.ChimeraBoostClassifier
    categories = np.flatnonzero(X.dtypes == "category").tolist()
    return kind(random_state=seed, thread_count=n_threads, **more).fit(X, y, categories or None)


def at_its_best(fit: Callable[..., Any], table: RawTable, X: pd.DataFrame, **short: int) -> Any:
    """Short fits choose the thread count. They also compile what needs it."""
    trials = {n: partial(fit, table, X, table.y, 0, n, **short) for n in THREAD_COUNTS}
    seconds = {n: min(timed(trial)[1] for _ in range(2)) for n, trial in trials.items()}
    return partial(fit, table, n_threads=min(seconds, key=seconds.get)), X


def measure(table: RawTable) -> np.ndarray:
    """Return the error, the time and the model's size, by seed and contender. LightGBM is last."""
    coded, found = for_catboost(table), []
    contenders = [
        *((partial(table.fit_ours, solver=solver), table.X) for solver in SOLVERS.values()),
        at_its_best(fit_catboost, table, coded, iterations=_TRIAL_TREES),
        at_its_best(fit_chimeraboost, table, coded, n_estimators=_TRIAL_TREES),
        at_its_best(RawTable.fit_lightgbm, table, table.for_lightgbm()),
    ]
    for seed in range(SEEDS):
        train, test = table.split(seed)
        for fit, X in contenders:
            model, seconds = timed(partial(fit, X.iloc[train], table.y.iloc[train], seed))
            error = table.error(model, X.iloc[test], table.y.iloc[test])
            found.append([error, seconds, len(pickle.dumps(model))])
    return np.reshape(found, (SEEDS, len(contenders), -1))


def rows(data: Path) -> Iterator[Row]:
    *others, (theirs, their_seconds, _) = np.transpose(
        list(map(measure, tables(data, "tabarena"))), (2, 3, 0, 1)
    )
    names = *SOLVERS, "CatBoost", "ChimeraBoost"
    for name, (errors, seconds, sizes) in zip(names, others, strict=True):
        ratios = errors.mean(axis=1) / theirs.mean(axis=1)
        yield (
            name,
            *map("{:.3f}".format, (gmean(ratios), np.median(ratios), ratios.max())),
            f"{np.sum(ratios > 1)} of {len(ratios)}",
            f"{(errors / theirs).max():.3f}",
            f"{gmean(seconds.min(axis=1) / their_seconds.min(axis=1)):.2f}",
            f"{sizes.max() / 1e6:.1f} MB",
        )
