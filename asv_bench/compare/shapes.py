"""Problems at the edges: very few rows, and very many classes."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.harness import Row, faster, race, within
from asv_bench.compare.least_squares import fit_hpelm, fit_ours
from asv_bench.suite import inputs

COLUMNS = harness.COLUMNS


def small_rows() -> Iterator[Row]:
    X, y = inputs.regression(150, 4)
    fit = partial(fit_ours, X, y, layer := inputs.uniform_layer(4, 20))
    ours = {
        "a given ridge": fit,
        "float32": partial(fit, dtype="float32"),
        "`ridge=0`": partial(fit, 0),
        '`ridge="auto"`': partial(fit, "auto"),
        '`ridge="auto"` and `hidden="dense"`': partial(
            fastelm.fit, X, y, n_hidden=20, hidden="dense"
        ),
    }
    peer = "hpelm with a given ridge"
    times, _ = race(ours | {peer: partial(fit_hpelm, X, y, layer)}, 11, own=ours, paired=True)
    yield from (faster(f"fit 150 × 4, 20 nodes, {name}", times, peer, name) for name in ours)

    calls = {
        name: partial(fit(dtype=dtype).predict, X[:1])
        for name, dtype in (("fastelm", "float32"), ("float64", "float64"))
    }
    yield within("predict one row in float32", race(calls, own=calls, paired=True)[0], "float64")


def class_rows() -> Iterator[Row]:
    calls = {
        name: partial(
            fastelm.fit, *inputs.clusters(50_000, count), n_hidden=500, task="classification"
        )
        for name, count in (("fastelm", 500), ("5 classes", 5))
    }
    yield within(
        "500 classes, 50,000 × 20, 500 automatic nodes", race(calls, 5, own=calls)[0], "5 classes"
    )


def rows(data: Path | None) -> Iterator[Row]:
    yield from small_rows()
    yield from class_rows()
