"""Plots of a model. Each draws on `ax`, or on a new figure's axes, and returns those axes."""

from typing import Any

import numpy as np

from fastelm import IncrementalReport, LeastSquaresReport
from fastelm._model import Model, require_model
from fastelm._runtime.extras import needs_extra
from fastelm.diagnostics import numerical_rank

with needs_extra("plots", "matplotlib"):
    from matplotlib.axes import Axes

__all__ = ["convergence", "growth_curve", "ridge_path", "singular_values"]

_STEP_NAMES = {"incremental": "nodes", "genetic": "generation", "quantile": "iteration"}


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot  # only now, because it picks a backend

    new: Axes = pyplot.subplots(layout="constrained")[1]
    return new


def _mark(ax: Axes, x: float, label: str) -> Axes:
    ax.axvline(x, color="grey", linestyle=":", label=label)
    ax.legend()
    return ax


def growth_curve(model: Model, ax: Axes | None = None) -> Axes:
    """Plot an incremental fit's training and validation RMSE against its size."""
    report = require_model(model).report
    if not isinstance(report, IncrementalReport):
        raise ValueError("growth_curve needs a model fitted with solver='incremental'")
    ax, sizes = _axes(ax), np.arange(len(report.history)) + 1
    ax.plot(sizes, report.training_rmse, label="training")
    if report.validation and report.validation_rmse is not None:
        ax.plot(sizes, report.validation_rmse, label=report.validation.replace("_", "-"))
    if top := report.training_rmse[0]:  # validation errors soar near interpolation
        ax.set_ylim(0, 1.25 * top)
    ax.set(xlabel="nodes", ylabel="RMSE")
    return _mark(ax, model.n_hidden, f"{model.n_hidden} nodes kept")


def convergence(model: Model, ax: Axes | None = None) -> Axes:
    """Plot the objective after each node, generation, iteration or round."""
    report = require_model(model).report
    ax, history = _axes(ax), report.history
    marker = "." if len(history) < 100 else None
    ax.plot(np.arange(len(history)) + 1, history, marker=marker, label=report.solver)
    ax.set(xlabel=_STEP_NAMES.get(report.solver, "round"), ylabel="objective")
    if 0 < 30 * history.min() < history.max():
        ax.set_yscale("log")
    ax.legend()
    return ax


def singular_values(model: Model, X: Any, ax: Axes | None = None) -> Axes:
    """Plot the singular values of H on X, and mark its numerical rank."""
    H = np.asarray(require_model(model).transform(X))
    values, ax = np.linalg.svd(H.astype(np.float64), compute_uv=False), _axes(ax)
    ax.semilogy(np.arange(len(values)) + 1, values, marker=".")
    ax.set(xlabel="index", ylabel="singular value of H")
    return _mark(ax, rank := numerical_rank(H), f"numerical rank {rank}")


def ridge_path(model: Model, ax: Axes | None = None) -> Axes:
    """Plot the criterion by which least squares chose its ridge."""
    report = require_model(model).report
    if (
        not isinstance(report, LeastSquaresReport)
        or report.ridges is None
        or report.ridge_criterion is None
    ):
        raise ValueError("ridge_path needs a least-squares model fitted with ridge='auto'")
    ax, errors = _axes(ax), report.ridge_criterion
    shown = errors <= 3 * errors[-1]  # the error soars where the ridge gets too small
    ax.loglog(report.ridges[shown], errors[shown], marker=".")
    ax.set(xlabel="ridge", ylabel="cross-validation criterion")
    for ridge in np.unique(report.ridge).tolist():
        _mark(ax, ridge, f"chosen: {ridge:.3g}")
    return ax
