"""Every ELM package that installs. Each draws its own nodes, fits with a ridge, and predicts."""

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from sklearn.datasets import load_iris
from sklearn.metrics import r2_score

import fastelm
from asv_bench.compare.harness import Row, duration, race
from asv_bench.suite.inputs import regression
from asv_bench.suite.workloads import RIDGE

# As the peers do: no scaling, and one source of random numbers for all fits.
_NODES, _RNG = fastelm.RandomNodes("normal", standardize=False), np.random.default_rng(0)


def _is_classes(y: np.ndarray) -> bool:
    return y.dtype.kind == "i"


def _fastelm(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    solver = module.LeastSquares(RIDGE)
    return module.fit(X, y, n_hidden=n_hidden, hidden=_NODES, solver=solver, rng=_RNG)


def _hpelm(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    if classifies := _is_classes(y):  # it takes one-hot columns only
        y = 1.0 * (y[:, None] == np.unique(y))
    model = module.ELM(X.shape[1], y.size // len(y), norm=RIDGE)
    model.add_neurons(n_hidden, "sigm")
    model.train(X, y, "c" if classifies else "r")
    return model


def _scikit_elm(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    make = module.ELMClassifier if _is_classes(y) else module.ELMRegressor
    return make(n_neurons=n_hidden, ufunc="sigm", alpha=RIDGE).fit(X, y)


def _pyoselm(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    make = module.ELMClassifier if _is_classes(y) else module.ELMRegressor
    return make(n_hidden=n_hidden, activation_func="sigmoid").fit(X, y)


def _gfdl(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    make = module.GFDLClassifier if _is_classes(y) else module.GFDLRegressor
    return make((n_hidden,), activation="sigmoid", direct_links=False, reg_alpha=RIDGE).fit(X, y)


def _wlearn(module: ModuleType, X: np.ndarray, y: np.ndarray, n_hidden: int) -> Any:
    make = module.BasisClassifier if _is_classes(y) else module.BasisRegressor
    return make(method="elm", n_components=n_hidden, readout="ridge", alpha=RIDGE).fit(X, y)


FITS: dict[str, Callable[..., Any]] = {
    name: partial(fit, importlib.import_module(module))
    for name, module, fit in (
        ("fastelm", "fastelm", _fastelm),
        ("hpelm", "hpelm", _hpelm),
        ("scikit-elm", "skelm", _scikit_elm),
        ("gfdl", "gfdl.model", _gfdl),
        ("pyoselm", "pyoselm", _pyoselm),
        ("wlearn-basis", "wlearn_basis", _wlearn),
    )
    if importlib.util.find_spec(module.partition(".")[0])
}
COLUMNS = ("work", *FITS)


def _row(work: str, times: dict[str, float]) -> Row:
    ours, *theirs = times.values()
    return (work, duration(ours), *(f"{time / ours:#.3g}".rstrip(".") + "×" for time in theirs))


def _require_fitted(name: str, predicted: np.ndarray, y: np.ndarray) -> None:
    """The nodes differ, so the answers cannot be compared; but each must have learnt something."""
    if _is_classes(y):
        score = np.mean((predicted if predicted.ndim == 1 else predicted.argmax(axis=1)) == y)
    else:
        score = r2_score(y, predicted)
    if not score > (0.6 if _is_classes(y) else 0.05):
        raise SystemExit(f"{name} scores only {score:.2f} on its training rows")


def _fit_row(verb: str, X: np.ndarray, y: np.ndarray, n_hidden: int, rounds: int) -> Row:
    fits = {name: partial(fit, X, y, n_hidden) for name, fit in FITS.items()}
    times, models = race(fits, rounds, warm_up=rounds > 3)
    for name, model in models.items():
        _require_fitted(name, model.predict(X[:2000]), y[:2000])
    return _row(f"{verb} {len(X):,} × {X.shape[1]}, {n_hidden} nodes", times)


def rows(data: Path | None) -> Iterator[Row]:
    yield _fit_row("fit", *regression(150, 4), 20, 9)
    yield _fit_row("classify", *load_iris(return_X_y=True), 20, 9)
    yield _fit_row("fit", *regression(150, 4), 100, 5)
    yield _fit_row("fit", *regression(2000, 10), 100, 5)
    X, y = regression(100_000, 20)
    yield _fit_row("fit", X, y, 100, 5)
    yield _fit_row("fit", X[:30_000], y[:30_000], 500, 3)
    models = {name: fit(X[:2000], y[:2000], 100) for name, fit in FITS.items()}
    for work, count in (("one row", 1), ("150 rows", 150), ("100,000 rows", len(X))):
        times, _ = race(
            {name: partial(model.predict, X[:count]) for name, model in models.items()}, 5
        )
        yield _row(f"predict {work}, 100 nodes", times)
