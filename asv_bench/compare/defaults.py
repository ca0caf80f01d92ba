"""One call with no settings, against scikit-learn's defaults. It needs --data."""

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
from asv_bench.compare.harness import Row, duration, race

COLUMNS = (
    "set",
    "test error",
    "÷ boosting's",
    "÷ the MLP's",
    "fit time",
    "÷ boosting's",
    "log loss ÷ boosting's",
    "estimated ÷ test error",
)


def fit_ours(X: np.ndarray, y: np.ndarray, seed: int) -> fastelm.Model:
    task = "classification" if y.dtype.kind == "U" else "regression"  # as the peers are told
    return fastelm.fit(X, y, task=task, rng=seed)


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


def errors(fit: Callable, X: np.ndarray, y: np.ndarray, n_splits: int) -> np.ndarray:
    """Return the mean test error, log loss, and any estimate of the former."""
    found = []
    for seed in range(n_splits):
        X_train, X_test, y_train, y_test = split(X, y, seed)
        with warnings.catch_warnings(action="ignore"):
            model = fit(X_train, y_train, seed)
        estimate = model.report.estimated_error if fit is fit_ours else np.nan
        if y.dtype.kind == "U":
            found.append(
                [
                    1 - model.score(X_test, y_test),
                    log_loss(y_test, model.predict_proba(X_test)),
                    estimate,
                ]
            )
        else:
            found.append([rmse(model.predict(X_test), y_test), np.nan, estimate])
    return np.mean(found, axis=0)


def cells(title: str, ratios: np.ndarray, form: str = "{:.2f}") -> Row:
    a, b, *others = ("" if np.isnan(ratio) else form.format(ratio) for ratio in ratios)
    return (title, "", a, b, "", *others)


def rows(data: Path | None) -> Iterator[Row]:
    if data is None:
        return
    ratios = {}
    for name in (*REGRESSION, *CLASSIFICATION):
        X, y = read(data, name, labels=name in CLASSIFICATION)
        ours, boosting, mlp = (errors(fit, X, y, 3) for fit in (fit_ours, fit_boosting, fit_mlp))
        train = (*split(X, y, 0)[::2], 0)
        fits = {"fastelm": partial(fit_ours, *train), "boosting": partial(fit_boosting, *train)}
        times, _ = race(fits, 3, warm_up=False)
        ratios[name] = [
            ours[0] / boosting[0],
            ours[0] / mlp[0],
            times["fastelm"] / times["boosting"],
            ours[1] / boosting[1],
            ours[2] / ours[0],
        ]
        _, _, a, b, _, *others = cells(name, ratios[name])
        yield (
            name,
            f"{ours[0]:.{3 if ours[0] < 100 else 6}g}",
            a,
            b,
            duration(times["fastelm"]),
            *others,
        )

    table, best = np.array(list(ratios.values())), min(ratios, key=lambda name: ratios[name][0])
    yield cells("**geometric mean**", gmean(table, nan_policy="omit"))
    yield cells(
        f"the same without {best}",
        gmean([r for n, r in ratios.items() if n != best], nan_policy="omit"),
    )
    yield cells("**median**", np.nanmedian(table, axis=0))
    yield *cells("**worst**", np.nanmax(table, axis=0)[:-1]), ""
    yield *cells("**sets lost**", (table > 1).sum(axis=0)[:-1], "{}"), ""

    small = [
        [errors(fit, *read(data, name, labels=True), 20)[0] for fit in (fit_ours, fit_logistic)]
        for name in PAPER_SETS
    ]
    ours, logistic = 100 * (1 - np.mean(small, axis=0))
    result = f"accuracy {ours:.1f}%; logistic regression {logistic:.1f}%"
    yield ("eight small sets, 20 splits", result, *[""] * 6)
