"""Refinement, against scikit-learn's MLP of the same size. It needs --data."""

import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastelm
from asv_bench.compare import harness
from asv_bench.compare.data import read, rmse, split
from asv_bench.compare.harness import Row, faster, race

COLUMNS = harness.COLUMNS


def fit_ours(X: np.ndarray, y: np.ndarray, seed: int) -> fastelm.Model:
    return fastelm.fit(X, y, solver="refine", n_hidden=10, rng=seed)


def fit_mlp(X: np.ndarray, y: np.ndarray, seed: int) -> TransformedTargetRegressor:
    network = MLPRegressor(
        hidden_layer_sizes=10,
        activation="logistic",
        solver="lbfgs",
        max_iter=500,
        random_state=seed,
    )
    model = TransformedTargetRegressor(
        make_pipeline(StandardScaler(), network), transformer=StandardScaler()
    )
    with warnings.catch_warnings(action="ignore"):
        return model.fit(X, y)


def mean_error(fit: Callable, splits: list[list[np.ndarray]]) -> float:
    errors = [
        rmse(fit(X, y, seed).predict(X_new), y_new)
        for seed, (X, X_new, y, y_new) in enumerate(splits)
    ]
    return float(np.mean(errors))


def rows(data: Path | None) -> Iterator[Row]:
    for name in ("concrete", "airfoil", "kin8nm") if data else ():
        splits = [split(*read(data, name), seed) for seed in range(5)]
        fits = {"fastelm": fit_ours, "L-BFGS MLP": fit_mlp}
        times, errors = race(
            {who: partial(mean_error, fit, splits) for who, fit in fits.items()}, 3
        )
        ours, theirs = errors.values()
        figures = (f"{ours:.3g}", "L-BFGS MLP", f"{theirs:.3g}", f"{ours / theirs:.3f}×")
        yield (f"{name}, 10 nodes: test RMSE over 5 splits", *figures)
        yield faster(f"{name}: the 5 fits", times, "L-BFGS MLP")
