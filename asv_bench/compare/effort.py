"""What `Auto(effort=)` and its grids buy, on the TabArena tables."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from asv_bench.compare.boosting import SEEDS
from asv_bench.compare.harness import Row, timed
from asv_bench.compare.tables import RawTable, tables
from fastelm import Auto

COLUMNS = (
    "solver",
    "error ÷ LightGBM's",
    "median",
    "worst",
    "the worst fit",
    "time ÷ the default's",
    "largest model",
)
SOLVERS = {
    "Auto()": Auto(),
    "Auto(effort=0.2)": Auto(effort=0.2),
    "Auto(effort=5)": Auto(effort=5),
    "Auto(grids=False)": Auto(grids=False),
}


def measure(table: RawTable, seed: int) -> np.ndarray:
    """Return each solver's error, LightGBM's, its time and its model's size."""
    (train, test), coded, found = table.split(seed), table.for_lightgbm(), []
    y, truth = table.y.iloc[train], table.y.iloc[test]
    theirs = table.error(table.fit_lightgbm(coded.iloc[train], y, seed, 1), coded.iloc[test], truth)
    for solver in SOLVERS.values():
        model, seconds = timed(partial(table.fit_ours, table.X.iloc[train], y, seed, solver))
        error = table.error(model, table.X.iloc[test], truth)
        found.append([error, theirs, seconds, len(pickle.dumps(model))])
    return np.transpose(found)


def rows(data: Path) -> Iterator[Row]:
    found = [[measure(table, seed) for seed in range(SEEDS)] for table in tables(data, "tabarena")]
    by_solver = np.transpose(found, (3, 2, 0, 1))
    for name, (errors, theirs, seconds, sizes) in zip(SOLVERS, by_solver, strict=True):
        ratios = errors.mean(axis=1) / theirs.mean(axis=1)
        figures = gmean(ratios), np.median(ratios), ratios.max(), (errors / theirs).max()
        yield (
            f"`{name}`",
            *map("{:.3f}".format, figures),
            f"{gmean(seconds.sum(axis=1) / by_solver[0, 2].sum(axis=1)):.2f}",
            f"{sizes.max() / 1e6:.1f} MB",
        )
