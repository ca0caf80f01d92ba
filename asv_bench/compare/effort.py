"""What `Auto(effort=)` and its grids buy, on the TabArena tables."""

import pickle
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from asv_bench.compare.harness import Row, timed
from asv_bench.compare.tables import RawTable, tables
from fastelm import Auto

COLUMNS = (
    "solver",
    "error ÷ LightGBM's",
    "median",
    "worst",
    "time ÷ the default's",
    "largest model",
)
SOLVERS = {
    "Auto()": Auto(),
    "Auto(effort=0.2)": Auto(effort=0.2),
    "Auto(effort=5)": Auto(effort=5),
    "Auto(grids=False)": Auto(grids=False),
}


def measure(table: RawTable) -> np.ndarray:
    """Return each solver's error over LightGBM's, its time and its model's size."""
    (train, test), coded, found = table.split(0), table.for_lightgbm(), []
    y, truth = table.y.iloc[train], table.y.iloc[test]
    theirs = table.error(table.fit_lightgbm(coded.iloc[train], y, 0, 1), coded.iloc[test], truth)
    for solver in SOLVERS.values():
        model, seconds = timed(partial(table.fit_ours, table.X.iloc[train], y, 0, solver))
        error = table.error(model, table.X.iloc[test], truth)
        found.append([error / theirs, seconds, len(pickle.dumps(model))])
    return np.transpose(found)


def rows(data: Path) -> Iterator[Row]:
    errors, times, sizes = np.transpose(list(map(measure, tables(data, "tabarena"))), (1, 2, 0))
    for name, error, seconds, size in zip(SOLVERS, errors, times, sizes, strict=True):
        figures = (f"{summary(error):.3f}" for summary in (gmean, np.median, np.max))
        yield (
            f"`{name}`",
            *figures,
            f"{gmean(seconds / times[0]):.2f}",
            f"{size.max() / 1e6:.1f} MB",
        )
