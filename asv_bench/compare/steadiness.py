"""How bad a fit can be, by its split or by its seed alone, and how large its model."""

import pickle
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.stats import gmean

from asv_bench.compare.boosting import SEEDS, errors_of
from asv_bench.compare.harness import Row
from asv_bench.compare.tables import RawTable, groups_of

COLUMNS = (
    "tables",
    "the worst fit's error ÷ LightGBM's",
    "worst seed ÷ best: mean",
    "median",
    "worst",
    "largest model",
)


def measure(table: RawTable) -> list[float]:
    train, test = table.split(0)
    models = [table.fit_ours(table.X.iloc[train], table.y.iloc[train], s) for s in range(SEEDS)]
    errors = [table.error(model, table.X.iloc[test], table.y.iloc[test]) for model in models]
    size = max(len(pickle.dumps(model)) for model in models)
    return [np.divide(*errors_of(table).T).max(), max(errors) / min(errors), size]


def rows(data: Path) -> Iterator[Row]:
    for title, group in groups_of(data).items():
        worst, spreads, sizes = np.transpose(list(map(measure, group)))
        figures = worst.max(), gmean(spreads), np.median(spreads), spreads.max()
        yield title, *map("{:.3f}".format, figures), f"{sizes.max() / 1e6:.1f} MB"
