"""Counts and costs, against LightGBM with the same objective and a plain GLM. It needs --data."""

import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import lightgbm
import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import GammaRegressor, PoissonRegressor
from sklearn.metrics import mean_gamma_deviance, mean_poisson_deviance
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import fastelm
from asv_bench.compare.harness import Row, Threaded, duration, race
from asv_bench.compare.tables import RawTable, tables

COLUMNS = (
    "table",
    "family",
    "deviance",
    "÷ LightGBM's",
    "÷ a plain GLM's",
    "fit time",
    "÷ LightGBM's",
)
# Each table's family, and its column of exposures.
CASES = {
    "bike_hourly": ("poisson", None),
    "mtpl_claims": ("poisson", "expo"),
    "injury_claims": ("gamma", None),
    "king_county": ("gamma", None),
}
_PLAIN = {
    "poisson": (PoissonRegressor, mean_poisson_deviance),
    "gamma": (GammaRegressor, mean_gamma_deviance),
}


def fit_plain(
    family: str, alpha: float, X: pd.DataFrame, y: np.ndarray, weights: np.ndarray
) -> Any:
    columns = make_column_transformer(
        (
            OneHotEncoder(handle_unknown="ignore", max_categories=100, sparse_output=False),
            make_column_selector(dtype_include="category"),
        ),
        remainder=make_pipeline(SimpleImputer(), StandardScaler()),
    )
    model = make_pipeline(columns, _PLAIN[family][0](alpha=alpha, solver="newton-cholesky"))
    return model.fit(X, y, **{f"{model.steps[-1][0]}__sample_weight": weights})


def measure(table: RawTable, family: str, exposure: str | None) -> Row:
    weights = table.X.pop(exposure).to_numpy() if exposure else np.ones(len(table.y))
    y, coded, found = table.y.to_numpy() / weights, table.for_lightgbm(), []
    for seed in range(3):
        train, test = table.split(seed)
        X, A, rest = table.X.iloc[train], coded.iloc[train], (y[train], weights[train])
        settings = {"solver": family, "categorical": table.codes, "rng": seed}
        ours = partial(fastelm.fit, X, y[train], sample_weight=weights[train], **settings)

        def theirs(n_threads: int, data: tuple = (A, *rest)) -> Any:
            return lightgbm.LGBMRegressor(objective=family, verbose=-1, n_jobs=n_threads).fit(*data)

        peers = [theirs(2), *(fit_plain(family, alpha, A, *rest) for alpha in (1e-5, 1e-3, 1e-2))]
        predicted = [
            ours().predict(table.X.iloc[test]),
            *(m.predict(coded.iloc[test]) for m in peers),
        ]
        found.append(
            [_PLAIN[family][1](y[test], p, sample_weight=weights[test]) for p in predicted]
        )
    own, boosted, *plain = np.mean(found, axis=0)
    times, _ = race({"fastelm": ours, "LightGBM": Threaded(theirs)}, 3, warm_up=False)
    return (
        table.name,
        family,
        f"{own:.3g}",
        f"{own / boosted:.3f}",
        f"{own / min(plain):.3f}",
        duration(times["fastelm"]),
        f"{times['fastelm'] / times['LightGBM']:.2f}",
    )


def rows(data: Path | None) -> Iterator[Row]:
    for table in tables(data) if data else ():
        if table.name in CASES:
            with warnings.catch_warnings(action="ignore"):
                row = measure(table, *CASES[table.name])
            yield row
