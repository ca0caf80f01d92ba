"""The test error of `precision="fast"` over that of "exact", on one layer. It needs --data."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.metrics import log_loss

import fastelm
from asv_bench.compare.data import CLASSIFICATION, REGRESSION, read, rmse, split
from asv_bench.compare.harness import Row

COLUMNS = ("set", "RMSE or error rate", "log loss", "fits that rounded")
SPLITS = 5


def measure(X: np.ndarray, y: np.ndarray, seed: int) -> tuple[list[list[float]], bool]:
    X, X_test, y, y_test = split(X, y, seed)
    fit = partial(fastelm.fit, X, y, task="classification" if y.dtype.kind == "U" else "regression")
    layer = fit(rng=seed).hidden
    models = [
        fit(hidden=layer, solver=fastelm.LeastSquares(precision=p)) for p in ("fast", "exact")
    ]
    if y.dtype.kind == "U":
        errors = [
            [1 - m.score(X_test, y_test), log_loss(y_test, m.predict_proba(X_test))] for m in models
        ]
    else:
        errors = [[rmse(model.predict(X_test), y_test), np.nan] for model in models]
    return errors, models[0].report.precision == "fast"


def rows(data: Path | None) -> Iterator[Row]:
    ratios = []
    for name in (*REGRESSION, *CLASSIFICATION) if data else ():
        X, y = read(data, name, labels=name in CLASSIFICATION)
        errors, rounded = zip(*(measure(X, y, seed) for seed in range(SPLITS)), strict=True)
        ratios.append(np.divide(*np.mean(errors, axis=0)))
        yield (
            name,
            *("" if np.isnan(r) else f"{r:.4f}" for r in ratios[-1]),
            f"{sum(rounded)} of {SPLITS}",
        )
    for title, summary in (("**median**", np.nanmedian), ("**worst**", np.nanmax)) if data else ():
        yield (title, *(f"{ratio:.4f}" for ratio in summary(ratios, axis=0)), "")
