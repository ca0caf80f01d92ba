"""The cost of a gradient beside that of a prediction, with 8 features and 900 nodes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fastelm
from asv_bench.compare.harness import COLUMNS, Row, race, within
from asv_bench.suite import inputs

__all__ = ["COLUMNS", "rows"]

NODES = {
    **{name: fastelm.RandomNodes("normal", name) for name in ("sigmoid", "sine", "gaussian")},
    "radial": fastelm.RandomNodes("radial"),
}


def rows(data: Path | None) -> Iterator[Row]:
    X, y = inputs.regression(20_000, 8)
    for name, nodes in NODES.items():
        model = fastelm.fit(X, y, hidden=nodes, n_hidden=900, rng=0)
        for count in (1, 100, 20_000):
            calls = {
                "fastelm": partial(model.gradient, X[:count]),
                "predict": partial(model.predict, X[:count]),
            }
            yield within(f"{name}, {count:,} × 8", race(calls, 3, own=calls)[0], "predict")
