"""The entry point: check, encode the targets, run one solver, build the model."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from fastelm._fit.baseline import baseline_of, mean_outputs
from fastelm._fit.calibration import calibrated
from fastelm._fit.clipping import gains_by_clipping
from fastelm._fit.dependence import with_block_error
from fastelm._fit.held_out import report_and_intervals, with_doubts
from fastelm._fit.intervals import set_masses
from fastelm._fit.reading import read_problem
from fastelm._fit.settings import Settings, check_settings
from fastelm._fit.summary import with_class_metrics, with_importances
from fastelm._fit.validation import check_validation, with_judges
from fastelm._fit.watching import watched_range
from fastelm._inputs.identifiers import notes
from fastelm._kernels.arrays import frozen_copy
from fastelm._layers.schemes import RandomNodes
from fastelm._model.hidden_layer import HiddenLayer, published
from fastelm._model.model import Model
from fastelm._network.layer import with_dropped
from fastelm._network.ranges import FEWEST_RANGE_ROWS, training_ranges
from fastelm._runtime.blas_threads import serial_blas
from fastelm._runtime.monitor import Step
from fastelm._runtime.records import altered, public, unchecked
from fastelm._training.problem import Problem, Solution
from fastelm._training.protocol import Solver


@public
def fit(
    X: Any,
    y: Any,
    *,
    solver: str | Solver = "auto",
    n_hidden: int | None = None,
    hidden: str | RandomNodes | HiddenLayer = "auto",
    task: str = "auto",
    intercept: bool = True,
    sample_weight: Any = None,
    class_weight: str | Mapping[Any, float] | None = None,
    groups: Any = None,
    ordered: bool = False,
    validation: Sequence[Any] | None = None,
    offset: Any = None,
    monotone: Mapping[Any, int] | None = None,
    interactions: bool | Sequence[Sequence[str | int]] = True,
    categorical: Sequence[str | int] | None = None,
    encode: bool | Literal["auto"] = "auto",
    dtype: DTypeLike = "float64",
    rng: int | np.random.Generator | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Model:
    """Fit an Extreme Learning Machine.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        Numbers in any units, text, categories, dates and blanks: an array, a list, a pandas, Polars
        or Arrow frame, a SciPy sparse matrix, a memmap, h5py or Zarr array, or a Dask collection.
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Numbers, or one label a row.
    solver : str or solver settings
        A name means that solver with its defaults. "auto" is `Auto`: least squares for numbers,
        and logistic regression for classes.
    n_hidden : int, optional
        The number of hidden nodes. By default it is chosen from the data.
    hidden : str, RandomNodes or HiddenLayer
        How to draw the nodes (a string is a `RandomNodes` scheme), or a finished layer.
    task : {"auto", "regression", "classification", "multilabel"}
        "auto" takes text, booleans, categoricals and integers with at most 20 distinct values as
        classes, and warns where it has to guess. "multilabel" takes a 0-or-1 column for each label.
    intercept : bool
        Whether to fit a constant term. It is never penalised.
    sample_weight : array-like of shape (n_samples,), optional
        Multiplies each row's loss. A row of weight 0 is left out.
    class_weight : "balanced" or dict, optional
        Multiplies the weights of each class's rows: so that all classes weigh the same, or by
        the positive factor given for its label.
    groups : array-like of shape (n_samples,), optional
        A label for each row, such as its customer. Validation then leaves whole groups out, so the
        model and its `estimated_error` are meant for new groups.
    ordered : bool
        The rows are in time order. Validation then predicts later rows from earlier ones. With
        `groups`, a group's time is that of its first row.
    validation : tuple, optional
        (X, y), (X, y, sample_weight) or (X, y, sample_weight, offset). These rows stop, blend and
        calibrate the fit in place of held-out training rows, and are never trained on.
    offset : array-like of shape (n_samples,), optional
        A known term on the scale of the link: a value, a log (of an exposure or a tariff), or for
        two classes log odds. The model fits the rest, and needs an offset for each new row.
    monotone : dict, optional
        From a column's name or position to 1, if the output may never fall with it, or -1, if it
        may never rise. That holds for every input.
    interactions : bool or lists of columns
        False gives an additive model: a curve for each column, and nothing else. With lists such as
        ``[["a", "b"], ["c", "d", "e"]]``, only the columns of one list act together.
    categorical : sequence of str or int, optional
        The names or positions of columns whose numbers are codes.
    encode : "auto" or bool
        Whether the model gets an encoder for raw columns. "auto" gives it one if X is more than
        complete numbers, or `categorical` is given. False refuses such an X.
    dtype : {"float64", "float32"}
        The type in which H is computed.
    rng : int or numpy.random.Generator, optional
        The source of all randomness. Global random state is never used.
    n_threads : int, optional
        By default, all cores available to the process.
    progress : bool, optional
        By default a bar shows on a terminal or in a notebook after two seconds.
    callback : callable, optional
        Called with a `Step` after each iteration; returning True stops the fit.

    Returns
    -------
    Model

    References
    ----------
    Huang, Zhu and Siew (2006). Extreme learning machine: theory and applications.

    Examples
    --------
    >>> table = {"plan": ["basic", "plus"] * 20, "age": range(20, 60)}
    >>> model = fastelm.fit(table, [10.0, 25.0] * 20, task="regression", rng=0)
    >>> model.predict({"plan": "plus", "age": 33}).round()
    array([25.])
    """
    settings = check_settings(
        solver,
        n_hidden,
        hidden,
        task,
        intercept,
        class_weight,
        dtype,
        rng,
        n_threads,
        progress,
        callback,
        ordered,
        encode,
        categorical,
        monotone,
        interactions,
    )
    return fit_rows(X, y, sample_weight, settings, groups, offset, validation).model


class Fitted(NamedTuple):
    model: Model
    problem: Problem
    solution: Solution


def fit_rows(
    X: Any,
    y: Any,
    sample_weight: Any,
    settings: Settings,
    groups: Any = None,
    offset: Any = None,
    validation: Any = None,
) -> Fitted:
    """`fit`, for callers that also need what the model does not keep."""
    try:
        if validation is not None:
            validation = check_validation(validation, settings, groups, offset)
        elif not settings.chooses:  # a small fit of given nodes has no time to hold BLAS
            problem = read_problem(X, y, sample_weight, settings, groups, offset)
            return fit_problem(settings.solver, problem)
        with serial_blas:  # once woken, its workers would spin against ours
            problem = read_problem(X, y, sample_weight, settings, groups, offset)
            problem = with_judges(problem, validation, settings) if validation else problem
            fitted = fit_problem(settings.solver, problem)
            if report := with_block_error(fitted.model, problem, settings.solver):
                vars(fitted.model)["report"] = report
        return fitted
    finally:
        settings.monitor.close()


def fit_problem(solver: Solver, problem: Problem, *, base_rates: bool = False) -> Fitted:
    """With `base_rates`, each class's constant is calibrated whatever the solver."""
    solver = solver._for(problem)
    if problem.judges and not solver._takes_judges(problem):
        raise ValueError(
            "validation needs a fit that chooses by held-out rows: solver='auto' or a GLM, with "
            "automatic nodes or ridge, or 'quantile' with both; leave it out, or change those"
        )
    base_rates = base_rates or solver._calibrates_rates
    solution = calibrated(solver._fit(problem), problem, solver, base_rates)
    weights, intercept = solution.output_weights, solution.intercept
    feature_range = target_range = None
    # A pass that chooses nothing reads no X.
    predicts_y = problem.is_regression and (solution.loss is None or solution.loss.predicts_y)
    if predicts_y and problem.X.shape[1] and problem.n_rows >= FEWEST_RANGE_ROWS:
        feature_range, target_range = training_ranges(problem.X, problem.Y, problem.intercept)
    is_clipped = target_range is not None and gains_by_clipping(problem, solution, target_range)
    report, intervals = report_and_intervals(
        problem, solution, target_range if is_clipped else None
    )
    report = with_class_metrics(report, solution.held_classes, problem)
    hidden = solution.hidden
    if encoder := problem.encoder:
        hidden = altered(hidden, encoder=encoder, feature_names=encoder.feature_names)
        report = altered(report, columns=frozen_copy(encoder.columns, None))
    elif dropped := problem.dropped:
        hidden = with_dropped(hidden, dropped)
        report = altered(report, columns=frozen_copy(notes(hidden.feature_names, dropped), None))
    model = unchecked(
        Model,
        hidden=published(hidden),
        output_weights=weights[:, 0] if problem.flat else weights,
        intercept=intercept[0, ...] if problem.flat else intercept,
        report=report,
        grids=solution.grids,
        is_clipped=is_clipped,
        link="logit" if problem.is_multilabel else solution.link,
        intervals=intervals,
        set_masses=set_masses(solution.held_classes),
        baseline=baseline_of(problem),
        takes_offset=problem.offsets is not None,
        classes=None if problem.classes is None else frozen_copy(problem.classes, None),
        feature_range=feature_range,
        target_range=target_range,
        watched_range=watched_range(problem, solution.hidden),
        n_range_rows=None if target_range is None else problem.n_rows,
        sharpness=1.0 if solution.sharpness is None else solution.sharpness,
        dtype="float64" if problem.dtype.itemsize == 8 else "float32",  # `.name` is slow
    )
    if model.baseline is not None:  # what the finished model tells of itself
        vars(model)["mean_outputs"] = mean_outputs(model, problem, solution.held_scores)
        vars(model)["intervals"] = with_doubts(model, problem)
        vars(model)["report"] = with_importances(report, model)
    return Fitted(model, problem, solution)
