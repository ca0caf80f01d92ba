"""What `Auto(effort=)` and its grids buy, on the TabArena tables. It needs --data."""

import pickle
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from asv_bench.compare.harness import Row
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
    coded, found, theirs = table.for_lightgbm(), [], []
    for seed in range(3):
        train, test = table.split(seed)
        y, truth = table.y.iloc[train], table.y.iloc[test]
        peer = table.fit_lightgbm(coded.iloc[train], y, seed, 1)
        theirs.append(table.error(peer, coded.iloc[test], truth))
        for solver in SOLVERS.values():
            started = time.perf_counter()
            model = table.fit_ours(table.X.iloc[train], y, seed, solver)
            seconds = time.perf_counter() - started
            error = table.error(model, table.X.iloc[test], truth)
            found.append([error, seconds, len(pickle.dumps(model))])
    errors, times, sizes = np.reshape(found, (3, len(SOLVERS), 3)).T
    return np.array([errors.mean(axis=1) / np.mean(theirs), np.median(times, 1), sizes.max(axis=1)])


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    errors, times, sizes = np.transpose(list(map(measure, tables(data, "tabarena"))), (1, 2, 0))
    for name, error, seconds, size in zip(SOLVERS, errors, times, sizes, strict=True):
        figures = (f"{summary(error):.3f}" for summary in (gmean, np.median, np.max))
        yield (
            f"`{name}`",
            *figures,
            f"{gmean(seconds / times[0]):.2f}",
            f"{size.max() / 1e6:.1f} MB",
        )
