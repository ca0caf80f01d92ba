"""What a report tells people: how good the model is beside a constant, and what matters to it."""

from typing import Any

import numpy as np

from fastelm._data.sample import spread_rows
from fastelm._holdout.metrics import area_under_curve, judged, log_loss, rmse
from fastelm._kernels.arrays import Array, frozen, frozen_copy
from fastelm._model.model import Model
from fastelm._runtime.records import altered
from fastelm._training.problem import HeldOut, Problem
from fastelm._training.report import Report

_RANKED_VALUES = 20_000


def _with_metrics(report: Report, names: tuple[str, ...], metrics: Any) -> Report:
    return altered(
        report, metric_names=frozen_copy(names, None), metrics=frozen_copy(np.nan_to_num(metrics))
    )


@np.errstate(all="ignore")
def with_errors(report: Any, held: HeldOut, constant: Array) -> Report:
    """The held rows may be easier than the others, which the estimated error allows for."""
    errors = []
    for predicted in (held.predicted, constant + 0 * held.predicted):
        predicted, Y, shares = judged(predicted, held.Y, held.shares)
        errors.append(
            [
                rmse(predicted, Y, shares),
                np.average(np.abs(Y - predicted).mean(axis=1), weights=shares),
            ]
        )
    table = np.array(errors)
    if report.estimated_error and table[0, 0] and report.solver != "quantile":
        table *= report.estimated_error / table[0, 0]
    explained = 1 - np.square(table[:, :1] / table[1, 0])
    return _with_metrics(report, ("RMSE", "MAE", "R²"), np.hstack([table, explained]))


def with_class_metrics(report: Report, held: HeldOut | None, problem: Problem) -> Report:
    if held is None:
        return report
    whole, codes, chances = problem.in_proportion(), held.Y, held.predicted
    rates = np.bincount(np.asarray(whole.codes), whole.all_weights(), chances.shape[1])
    some = spread_rows(len(codes), _RANKED_VALUES // (chances.shape[1] - 1))
    areas = area_under_curve(chances[some], codes[some], held.shares[some]), 0.5
    metrics = [
        [
            log_loss(own, codes, held.shares),
            area,
            np.average(own.argmax(axis=1) == codes, weights=held.shares),
        ]
        for own, area in zip(
            (chances, np.broadcast_to(rates / rates.sum(), chances.shape)), areas, strict=True
        )
    ]
    return _with_metrics(report, ("log loss", "AUC", "accuracy"), metrics)


def with_importances(report: Report, model: Model) -> Report:
    if (effects := model._effects) is None:
        return report
    if model.task == "regression":  # each output counts alike, whatever its unit
        effects = effects / (effects.sum(axis=0) + 1e-300)
    sizes = effects.sum(axis=1)
    names = model.feature_names and frozen_copy(model.feature_names, None)
    return altered(report, importances=frozen(sizes / (sizes.sum() or 1)), column_names=names)
