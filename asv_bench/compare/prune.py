"""Pruning the same 300 nodes, against hpelm's "LOO", "OP". It needs --data."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import hpelm
import numpy as np

import fastelm
from asv_bench.compare.data import read, rmse, split
from asv_bench.compare.harness import Row, duration, race

COLUMNS = ("set", "nodes kept", "hpelm's", "test RMSE ÷ hpelm's", "time", "hpelm's ÷ it")
SETS = ("abalone", "airfoil", "concrete", "kin8nm", "power_plant", "wine_quality_red")


def fit_hpelm(layer: fastelm.HiddenLayer, X: np.ndarray, y: np.ndarray) -> Any:
    model = hpelm.ELM(X.shape[1], 1)
    model.add_neurons(layer.n_hidden, "sigm", -layer.weights, -layer.bias)
    with contextlib.redirect_stdout(io.StringIO()):
        model.train(X, y, "LOO", "OP", "r")
    return model


def measure(X: np.ndarray, y: np.ndarray) -> Row:
    X, y, found = (X - X.mean(axis=0)) / X.std(axis=0), (y - y.mean()) / y.std(), []
    for seed in range(3):
        seen, new, targets, truth = split(X, y, seed)
        rng = np.random.default_rng(seed)
        layer = fastelm.HiddenLayer(
            rng.normal(0, 2 / np.sqrt(X.shape[1]), (X.shape[1], 300)), rng.standard_normal(300)
        )
        fits = {
            "fastelm": partial(fastelm.fit, seen, targets, hidden=layer, solver="prune"),
            "hpelm": partial(fit_hpelm, layer, seen, targets),
        }
        ours, theirs = (fit() for fit in fits.values())
        found.append(
            [
                ours.n_hidden,
                theirs.nnet.L,
                rmse(ours.predict(new), truth),
                rmse(theirs.predict(new)[:, 0], truth),
            ]
        )
    times, _ = race(fits, 3, warm_up=False)
    kept, peer_kept, error, peer_error = np.mean(found, axis=0)
    return (
        f"{kept:.0f}",
        f"{peer_kept:.0f}",
        f"{error / peer_error:.3f}",
        duration(times["fastelm"]),
        f"{times['hpelm'] / times['fastelm']:.1f}",
    )


def rows(data: Path | None) -> Iterator[Row]:
    for name in SETS if data else ():
        with warnings.catch_warnings(action="ignore"):
            row = measure(*read(data, name))
        yield name, *row
