"""The logistic readout, against least squares on the same layer and scikit-learn on the same H."""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import fastelm
from asv_bench.compare.harness import Row, duration, race

COLUMNS = ("classes", "case", "time", "ratio")
N_ROWS, N_HIDDEN, RIDGE = 50_000, 500, 1.0  # that ridge is scikit-learn's default
PEER_SOLVERS = ("newton-cholesky", "newton-cg", "lbfgs")


def problem(n_classes: int) -> tuple[np.ndarray, np.ndarray, fastelm.HiddenLayer]:
    rng = np.random.default_rng(0)
    X = rng.standard_normal((N_ROWS, 16))
    scores = np.tanh(X @ rng.standard_normal((16, 30)) / 3) @ rng.standard_normal((30, n_classes))
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    drawn = fastelm.fit(X[:2000], X[:2000, 0], n_hidden=N_HIDDEN, hidden="normal", rng=0)
    return X, y, drawn.hidden


def fit_peer(H: np.ndarray, y: np.ndarray, solver: str, tol: float) -> LogisticRegression:
    with warnings.catch_warnings(action="ignore"):
        return LogisticRegression(solver=solver, tol=tol, max_iter=3000).fit(H, y)


def objective(peer: LogisticRegression, H: np.ndarray, y: np.ndarray) -> float:
    deviance = 2 * log_loss(y, peer.predict_proba(H), normalize=False)
    return deviance + RIDGE * np.square(peer.coef_).sum()


def against_scikit_learn(fit: partial, X: np.ndarray, y: np.ndarray) -> Iterator[Row]:
    """Each gets H ready made, and the loosest tolerance that gets within 1e-6 of our loss."""
    ours = partial(fit, solver=fastelm.GLM("logistic", RIDGE))
    model = ours()
    H, fits = model.transform(X), {"fastelm": ours}
    quickest = np.inf
    for solver in PEER_SOLVERS:
        for tol in 10.0 ** -np.arange(3, 9):
            peer, started = partial(fit_peer, H, y, solver, tol), time.perf_counter()
            loss, seconds = objective(peer(), H, y), time.perf_counter() - started
            if seconds > 2 * quickest:  # it cannot win, and would take minutes to race
                break
            if loss < (1 + 1e-6) * model.report.objective:
                fits[solver], quickest = peer, min(quickest, seconds)
                break
    times, _ = race(fits, 3, warm_up=False)
    for solver in list(fits)[1:]:
        ratio = f"{times[solver] / times['fastelm']:.1f}× ours"
        yield "2", f"scikit-learn's {solver}, at equal loss", duration(times[solver]), ratio
    gap = np.abs(fit_peer(H, y, "newton-cholesky", 1e-12).predict_proba(H) - model.predict_proba(X))
    yield "2", "largest gap to its probabilities", "", f"{gap.max():.0e}"


def rows(data: Path | None) -> Iterator[Row]:
    for n_classes in (2, 26):
        X, y, layer = problem(n_classes)
        fit = partial(fastelm.fit, X, y, hidden=layer, task="classification")
        for ridge in ("auto", RIDGE):
            solvers = {"linear": fastelm.LeastSquares(ridge), "glm": fastelm.GLM("logistic", ridge)}
            times, _ = race(
                {name: partial(fit, solver=s) for name, s in solvers.items()}, 5, own=solvers
            )
            ratio = f"{times['glm'] / times['linear']:.2f}× least squares"
            yield str(n_classes), f"ridge={ridge!r}", duration(times["glm"]), ratio
        if n_classes == 2:
            yield from against_scikit_learn(fit, X, y)
