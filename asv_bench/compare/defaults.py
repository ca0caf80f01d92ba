"""One call against scikit-learn's MLP, and how true its estimate is. It needs --data."""

import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from scipy.stats import gmean
from sklearn.compose import TransformedTargetRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fastelm
from asv_bench.compare.data import CLASSIFICATION, PAPER_SETS, REGRESSION, read, rmse, split
from asv_bench.compare.harness import Row

COLUMNS = ("over the numeric sets", "test error ÷ the MLP's", "estimated ÷ test error")


def fit_ours(X: np.ndarray, y: np.ndarray, seed: int) -> fastelm.Model:
    task = "classification" if y.dtype.kind == "U" else "regression"  # as the peers are told
    return fastelm.fit(X, y, task=task, rng=seed)


def fit_mlp(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    """Inputs are standardised, and so is a numeric target, or large units would defeat it."""
    if y.dtype.kind == "U":
        return make_pipeline(StandardScaler(), MLPClassifier(random_state=seed)).fit(X, y)
    network = make_pipeline(StandardScaler(), MLPRegressor(random_state=seed))
    return TransformedTargetRegressor(network, transformer=StandardScaler()).fit(X, y)


def fit_logistic(X: np.ndarray, y: np.ndarray, seed: int) -> Any:
    return make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)


def errors(fit: Callable, X: np.ndarray, y: np.ndarray, n_splits: int) -> np.ndarray:
    """Return the mean RMSE or error rate, and any estimate of it."""
    found = []
    for seed in range(n_splits):
        X_train, X_test, y_train, y_test = split(X, y, seed)
        with warnings.catch_warnings(action="ignore"):
            model = fit(X_train, y_train, seed)
            predicted = model.predict(X_test)
        error = np.mean(predicted != y_test) if y.dtype.kind == "U" else rmse(predicted, y_test)
        found.append([error, model.report.estimated_error if fit is fit_ours else np.nan])
    return np.mean(found, axis=0)


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    names, ratios = (*REGRESSION, *CLASSIFICATION), []
    for name in names:
        X, y = read(data, name, labels=name in CLASSIFICATION)
        (ours, estimate), (theirs, _) = (errors(fit, X, y, 3) for fit in (fit_ours, fit_mlp))
        ratios.append([ours / theirs, estimate / ours])
    summaries = {"geometric mean": gmean, "median": np.median, "least": np.min, "greatest": np.max}
    for title, summary in summaries.items():
        yield title, *map("{:.2f}".format, summary(ratios, axis=0))
    to_mlp, estimates = np.transpose(ratios)
    missed = to_mlp > 1, np.abs(estimates - 1) > 0.15
    yield "lost, or off by over 15%", *(", ".join(np.array(names)[sets]) for sets in missed)

    small = [
        [errors(fit, *read(data, name, labels=True), 20)[0] for fit in (fit_ours, fit_logistic)]
        for name in PAPER_SETS
    ]
    ours, logistic = 100 * (1 - np.mean(small, axis=0))
    result = f"accuracy {ours:.1f}%; logistic regression {logistic:.1f}%"
    yield "eight small sets, 20 splits", result, ""
