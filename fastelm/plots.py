"""Plots of a model. Each draws on `ax`, or on a new figure's axes, and returns those axes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fastelm import diagnostics
from fastelm._model.contributions import Contributions
from fastelm._model.model import Model, require_model
from fastelm._runtime.checks import check_integer
from fastelm._runtime.extras import needs_extra
from fastelm._solvers.incremental import IncrementalReport
from fastelm._tools.effects import Effect, columns_for_effects, effect_in
from fastelm._tools.importance import Importance
from fastelm._training.ridge_report import RidgeReport

with needs_extra("plots", "matplotlib"):
    from matplotlib.axes import Axes

__all__ = [
    "contributions",
    "convergence",
    "effects",
    "growth_curve",
    "held_out_loss",
    "importance",
    "ridge_path",
    "singular_values",
]

_STEP_NAMES = {
    "incremental": "nodes",
    "prune": "nodes",
    "genetic": "generation",
    "quantile": "iteration",
}
_AS_IT_IS: dict[str, Any] = {"parse_math": False, "usetex": False}  # for the user's text
_MOST_BARS, _MOST_EFFECTS, _MOST_CURVES, _MOST_STEPS = 25, 6, 10, 10
_INCHES_A_LETTER, _INCHES_A_LINE = 0.085, 0.25


def _new_axes(count: int, size: tuple[float, float] | None = None) -> list[Axes]:
    """`size` is that of each, in inches."""
    from matplotlib import pyplot  # only now, because it picks a backend

    across = min(count, 3 if count > 4 else 2)
    down = -(-count // across)
    figure = pyplot.figure(
        figsize=size and (across * size[0], down * size[1]), layout="constrained"
    )
    return [figure.add_subplot(down, across, place + 1) for place in range(count)]


def _axes(ax: Axes | None) -> Axes:
    return _new_axes(1)[0] if ax is None else ax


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
    losses = getattr(report, "held_out_losses", None)  # in format 3, the history has two units
    ax, history = _axes(ax), report.history if losses is None else losses
    marker = "." if len(history) < 100 else None
    ax.plot(np.arange(len(history)) + 1, history, marker=marker, label=report.solver)
    ax.set(xlabel=_STEP_NAMES.get(report.solver, "round"), ylabel="objective")
    if 0 < 30 * history.min() < history.max():
        ax.set_yscale("log")
    ax.legend()
    return ax


def held_out_loss(model: Model, ax: Axes | None = None) -> Axes:
    """Plot the held-out loss by round of grids, beside that of the smooth nodes and the model."""
    report = require_model(model).report
    if not isinstance(report, RidgeReport) or report.held_out_losses is None:
        raise ValueError(
            "held_out_loss needs a model for which grids were tried: a default fit to noisy data"
        )
    ax, smooth = _axes(ax), 1 - (report.smooth_gain or 0)
    ax.plot(report.held_out_losses, label="with grids")
    ax.axhline(smooth, color="grey", linestyle=":", label="smooth nodes alone")
    ax.axhline(smooth - (report.grid_gain or 0), color="black", linestyle="--", label="the model")
    ax.set(xlabel="round", ylabel="held-out loss ÷ a constant's")
    ax.legend()
    return ax


def singular_values(model: Model, X: Any, ax: Axes | None = None) -> Axes:
    """Plot the singular values of H on X, and mark its numerical rank."""
    H = np.asarray(require_model(model).transform(X))
    values, ax = np.linalg.svd(H.astype(np.float64), compute_uv=False), _axes(ax)
    ax.semilogy(np.arange(len(values)) + 1, values, marker=".")
    ax.set(xlabel="index", ylabel="singular value of H")
    return _mark(ax, rank := diagnostics.numerical_rank(H), f"numerical rank {rank}")


def ridge_path(model: Model, ax: Axes | None = None) -> Axes:
    """Plot the criterion by which least squares chose its ridge."""
    report = require_model(model).report
    if (
        not isinstance(report, RidgeReport)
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


def _room_for(labels: Sequence[str]) -> tuple[float, float]:
    """The size of axes that have these labels down their side."""
    return 3.5 + _INCHES_A_LETTER * max(map(len, labels)), max(
        3.0, 1 + _INCHES_A_LINE * len(labels)
    )


def _label_rows(ax: Axes, labels: Sequence[str]) -> None:
    ax.set_yticks(range(len(labels)), labels, **_AS_IT_IS)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def importance(
    model: Model | Importance,
    X: Any = None,
    y: Any = None,
    ax: Axes | None = None,
    *,
    offset: Any = None,
) -> Axes:
    """Plot the 25 most important columns, with the spread over the shuffles.

    For other settings, pass the result of `diagnostics.importance` alone.
    """
    if isinstance(model, Importance) != (X is None and y is None and offset is None):
        raise TypeError("pass a model with X and y, or the result of diagnostics.importance alone")
    found = (
        model
        if isinstance(model, Importance)
        else diagnostics.importance(model, X, y, offset=offset)
    )
    shown = np.argsort(-found.importances_mean, kind="stable")[:_MOST_BARS]
    labels = [found.columns[column] for column in shown]
    ax = _new_axes(1, _room_for(labels))[0] if ax is None else ax
    ax.barh(range(len(shown)), found.importances_mean[shown], xerr=found.importances_std[shown])
    _label_rows(ax, labels)
    ax.set_xlabel("fall in the score when shuffled")
    ax.locator_params(axis="x", nbins=5)
    return ax


def contributions(
    model: Model | Contributions,
    X: Any = None,
    row: int = 0,
    output: int | None = None,
    ax: Axes | None = None,
    *,
    offset: Any = None,
) -> Axes:
    """Plot how one row's largest contributions lead from the baseline to its output.

    Pass a model and X, or the result of `Model.contributions` alone. Of several outputs, the
    row's highest is drawn, unless `output` gives the position of another.
    """
    if isinstance(model, Contributions) != (X is None and offset is None):
        raise TypeError("pass a model with X, or the result of model.contributions alone")
    found = (
        model
        if isinstance(model, Contributions)
        else require_model(model).contributions(X, offset=offset)
    )
    row = check_integer("row", row, -len(found.values), len(found.values) - 1)
    shares, bases = found.values[row].reshape(len(found.feature_names), -1), found.base_values[row]
    if output is None:
        output = int(np.argmax(bases + shares.sum(axis=0)))
    shares = shares[:, check_integer("output", output, 0, np.size(bases) - 1)]
    order = np.argsort(-np.abs(shares), kind="stable")
    shown, rest = np.split(order, [_MOST_STEPS + (len(order) == _MOST_STEPS + 1)])
    cells = found._labels(row)
    labels = [cells[c] for c in shown] + [f"{len(rest)} others"] * bool(len(rest))
    steps = np.append(shares[shown], shares[rest].sum())[: len(labels)]
    ends = np.cumsum([np.ravel(bases)[output], *steps])
    width, height = _room_for(labels)
    ax = _new_axes(1, (width + 1.5, height + 0.5))[0] if ax is None else ax
    ax.use_sticky_edges = False
    colours = np.where(steps > 0, "tab:red", "tab:blue")
    bars = ax.barh(range(len(steps)), steps, 0.7, ends[:-1], color=colours)
    digits = max(0, 2 - int(np.floor(np.log10(np.abs(steps).max() or 1))))
    form, backing = f",.{digits}f" if digits < 7 else ".3g", {"color": "white", "pad": 0.5}
    ax.bar_label(bars, [format(step, f"+{form}") for step in steps], padding=3, bbox=backing)
    ax.axvline(ends[0], color="grey", linestyle=":", label=f"baseline, {ends[0]:{form}}")
    ax.axvline(ends[-1], color="black", linewidth=1, label=f"this row, {ends[-1]:{form}}")
    _label_rows(ax, labels)
    ax.margins(x=0.3)
    ax.locator_params(axis="x", nbins=5)
    ax.set_xlabel("output, on the scale of the link" + f", output {output}" * (np.size(bases) > 1))
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False)
    return ax


def _size_of(effect: Effect) -> float:
    middle = np.average(effect.average, axis=0, weights=effect.shares)
    return float(np.max(effect.shares @ np.abs(effect.average - middle)))


def _tick_labels(values: Any) -> list[str]:
    if values.dtype.kind == "m":
        return [f"{days:.3g} d" for days in values / np.timedelta64(1, "D")]
    if values.dtype.kind == "M":
        return list(np.datetime_as_string(values, "auto"))
    return [value if isinstance(value, str) else f"{value:.4g}" for value in values.tolist()]


def _side_labels(effect: Effect) -> list[str]:
    if isinstance(effect.column, tuple):
        return [f"{label:25}" for label in _tick_labels(effect.values[0])] + [""] * 3
    return list(effect.values.tolist()) if effect.values.dtype.kind == "U" else [" " * 8]


def _draw_pair(ax: Axes, effect: Effect, model: Model) -> None:
    """Of several outputs, the one that varies most is drawn."""
    maps = effect.average.reshape(*effect.shares.shape, -1)
    is_binary = model.classes is not None and len(model.classes) == 2
    shown = 1 if is_binary else int(np.ptp(maps, axis=(0, 1)).argmax())
    measure = "mean prediction" if model.task == "regression" else "mean probability"
    if maps.shape[2] > 1:
        measure += f" of {f'output {shown}' if model.classes is None else model.classes[shown]}"
    image = ax.imshow(maps[:, :, shown], origin="lower", aspect="auto")
    ax.figure.colorbar(image, ax=ax).set_label(measure, **_AS_IT_IS)
    down, across = map(_tick_labels, effect.values)
    ax.set_yticks(range(len(down)), down, **_AS_IT_IS)
    ax.set_xticks(range(len(across)), across, rotation=60, ha="right", **_AS_IT_IS)
    ax.set_ylabel(effect.column[0], **_AS_IT_IS)
    ax.set_xlabel(effect.column[1], **_AS_IT_IS)


def _draw_effect(ax: Axes, effect: Effect, model: Model) -> None:
    if isinstance(effect.column, tuple):
        _draw_pair(ax, effect, model)
        return
    curves, values = effect.average.reshape(len(effect.values), -1).T, effect.values
    names = (
        [f"output {k}" for k in range(len(curves))]
        if model.classes is None
        else list(map(str, model.classes))
    )
    measure = "mean prediction" if model.task == "regression" else "mean probability"
    if model.classes is not None and len(curves) == 2:
        curves, measure = curves[1:], f"{measure} of {names[1]}"
    shown = np.sort(np.argsort(-np.ptp(curves, axis=1), kind="stable")[:_MOST_CURVES])
    if values.dtype.kind == "U":
        lines = ax.plot(curves[shown].T, range(len(values)), "o")
        _label_rows(ax, values.tolist())
        ax.grid(axis="y", linestyle=":")
        ax.locator_params(axis="x", nbins=5)
        ax.set_xlabel(measure, **_AS_IT_IS)
    else:
        rug = values[:0] if effect.rug is None else effect.rug
        if values.dtype.kind == "m":
            values, rug = values / np.timedelta64(1, "D"), rug / np.timedelta64(1, "D")
            ax.set_xlabel("days")
        lines = ax.plot(values, curves[shown].T, marker=".")
        ax.vlines(rug, 0, 0.04, "grey", linewidth=0.5, transform=ax.get_xaxis_transform())
        if values.dtype.kind == "M":
            ax.tick_params(axis="x", labelrotation=30)
        ax.set_ylabel(measure, **_AS_IT_IS)
    ax.set_title(effect.column, **_AS_IT_IS)
    if len(curves) > 1:
        for text in ax.legend(lines, [names[k] for k in shown]).get_texts():
            text.set(**_AS_IT_IS)


def effects(model: Model, X: Any, columns: Any = None, ax: Any = None) -> Any:
    """Plot the partial dependence on columns of X; see `diagnostics.effect`.

    One name or position takes, and returns, one Axes. So does a tuple of two, which is drawn as a
    heat map. A list of those goes with a list of Axes. By default the six largest effects are
    shown, or as many as there are Axes. On a new figure, a date's cycles follow its trend.
    """
    rows, given = columns_for_effects(model, X), None if ax is None else list(np.ravel(ax))
    is_pair = isinstance(columns, tuple) and len(columns) == 2 and len(given or "1") == 1
    is_one = is_pair or (
        columns is not None and (isinstance(columns, str) or not np.iterable(columns))
    )
    if columns is None:
        found = [effect_in(rows, c) for c in range(len(rows.names)) if len(rows.usable(c))]
        found = sorted((part for own in found for part in (own, *own.cycles)), key=_size_of)[::-1]
        found = found[: len(given) if given else _MOST_EFFECTS]
    else:
        found = [effect_in(rows, own, "columns") for own in ([columns] if is_one else columns)]
        found += [] if given else [cycle for own in found for cycle in own.cycles]
    n_asked = len(found) if columns is None else 1 if is_one else len(columns)
    if not found or (given and len(given) < len(found)):
        raise ValueError(
            f"there are {len(found)} columns to plot; give at least one, and an Axes for each"
        )
    width, height = np.max([_room_for(_side_labels(effect)) for effect in found], axis=0)
    titles = 1 + 0.1 * max(len(str(effect.column)) for effect in found)
    axes = given or _new_axes(len(found), (max(width, titles), height))
    for own, effect in zip(axes, found, strict=False):
        _draw_effect(own, effect, model)
    return axes[0] if is_one else axes[: None if given else n_asked]
