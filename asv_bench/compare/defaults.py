"""One call with no settings, against scikit-learn's defaults. It needs --data."""

import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastelm
from asv_bench.compare.data import CLASSIFICATION, PAPER_SETS, REGRESSION, read, rmse, split
from asv_bench.compare.harness import SETTLE_SECONDS, Row, duration, verdict

COLUMNS = (
    "set",
    "test error",
    "÷ boosting's",
    "÷ the MLP's",
    "fit time",
    "÷ boosting's",
    "log loss ÷ the MLP's",
)


def fit_ours(X: np.ndarray, y: np.ndarray, seed: int) -> fastelm.Model:
    return fastelm.fit(X, y, rng=seed)


def fit_boosting(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    model = HistGradientBoostingClassifier if y.dtype.kind == "U" else HistGradientBoostingRegressor
    return model(random_state=seed).fit(X, y)


def fit_mlp(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """Inputs are standardised, and so is a numeric target, or large units would defeat it."""
    if y.dtype.kind == "U":
        return make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)).fit(X, y)
    network = make_pipeline(StandardScaler(), MLPRegressor(random_state=seed))
    return TransformedTargetRegressor(network, transformer=StandardScaler()).fit(X, y)


def fit_logistic(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)


def measure(fit: Callable, X: np.ndarray, y: np.ndarray, seed: int, pause: float) -> list[float]:
    """Return the test error, the fit's seconds and the log loss."""
    X, X_test, y, y_test = split(X, y, seed)
    time.sleep(pause)
    with warnings.catch_warnings(action="ignore"):
        started = time.perf_counter()
        model = fit(X, y, seed)
        seconds = time.perf_counter() - started
    if y.dtype.kind != "U":
        return [rmse(model.predict(X_test), y_test), seconds, np.nan]
    return [1 - model.score(X_test, y_test), seconds, log_loss(y_test, model.predict_proba(X_test))]


def contest(
    fits: tuple[Callable, ...], X: np.ndarray, y: np.ndarray, n_splits: int, pause: float = 0
) -> np.ndarray:
    return np.mean(
        [[measure(fit, X, y, seed, pause) for fit in fits] for seed in range(n_splits)], axis=0
    )


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    fits, ratios = (fit_ours, fit_boosting, fit_mlp), []
    load = partial(read, data)
    contest(fits[:2], *load("iris", labels=True), 1)  # warm up
    for name in (*REGRESSION, *CLASSIFICATION):
        ours, boosting, mlp = contest(
            fits, *load(name, labels=name in CLASSIFICATION), 3, SETTLE_SECONDS
        )
        ratios.append(
            [ours[0] / boosting[0], ours[0] / mlp[0], ours[1] / boosting[1], ours[2] / mlp[2]]
        )
        a, b, c, d = ("" if np.isnan(ratio) else f"{ratio:.2f}" for ratio in ratios[-1])
        yield (name, f"{ours[0]:.{3 if ours[0] < 100 else 6}g}", a, b, duration(ours[1]), c, d)

    means, targets = gmean(ratios, nan_policy="omit"), (1.0, 0.9, 0.7, 1.1)
    a, b, c, d = (
        f"**{m:.3f}** (≤ {t}: {verdict(m <= t)})" for m, t in zip(means, targets, strict=True)
    )
    yield ("**geometric mean**", "", a, b, "", c, d)
    worst = max(ratio[0] for ratio in ratios)
    yield ("the worst set", "", f"{worst:.2f} (≤ 1.3: {verdict(worst <= 1.3)})", "", "", "", "")

    small = [contest((fit_ours, fit_logistic), *load(name, labels=True), 20) for name in PAPER_SETS]
    ours, logistic = 100 * (1 - np.mean(small, axis=0)[:, 0])
    result = (
        f"accuracy {ours:.1f}%; logistic regression {logistic:.1f}% ({verdict(ours >= logistic)})"
    )
    yield ("eight small sets, 20 splits", result, "", "", "", "", "")
