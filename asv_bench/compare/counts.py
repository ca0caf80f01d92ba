"""Counts and costs, against LightGBM with the same objective."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import lightgbm
import numpy as np
from sklearn.metrics import mean_tweedie_deviance

from asv_bench.compare.harness import Row
from asv_bench.compare.tables import RawTable, tables

POWERS = {"poisson": 1, "tweedie": 1.5, "gamma": 2}
COLUMNS = ("table", *POWERS)
# Each table's column of exposures.
EXPOSURES = {"bike_hourly": None, "mtpl_claims": "expo", "injury_claims": None, "king_county": None}


def deviance_ratio(table: RawTable, offset: np.ndarray | None, family: str) -> float:
    coded, y, found = table.for_lightgbm(), table.y.to_numpy(), []
    known = np.zeros(len(y)) if offset is None else offset
    for seed in range(2):
        train, test = table.split(seed)
        seen, new = (None if offset is None else offset[rows] for rows in (train, test))
        ours = table._replace(task="regression").fit_ours(
            table.X.iloc[train], y[train], seed, family, offset=seen
        )
        level = np.log(
            y[train].sum() / np.exp(known[train]).sum()
        )  # an init_score replaces its own
        theirs = lightgbm.LGBMRegressor(objective=family, verbose=-1)
        theirs.fit(coded.iloc[train], y[train], init_score=known[train] + level)
        both = (
            ours.predict(table.X.iloc[test], offset=new),
            theirs.predict(coded.iloc[test]) * np.exp(known[test] + level),
        )
        found.append([mean_tweedie_deviance(y[test], p, power=POWERS[family]) for p in both])
    return float(np.divide(*np.mean(found, axis=0)))


def rows(data: Path) -> Iterator[Row]:
    for table in tables(data):
        if table.name in EXPOSURES:
            column = EXPOSURES[table.name]
            offset = np.log(table.X.pop(column).to_numpy()) if column else None
            families = [name for name in POWERS if name != "gamma" or table.y.min() > 0]
            with warnings.catch_warnings(action="ignore"):
                ratios = {name: f"{deviance_ratio(table, offset, name):.3f}" for name in families}
            yield table.name, *(ratios.get(name, "") for name in POWERS)
