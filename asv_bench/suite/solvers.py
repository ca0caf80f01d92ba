"""Whole fits, predictions and streams."""

from functools import partial

from . import workloads
from .timed import DTYPES, SOLVERS, THREADS, _Timed, _TimedOften


class LeastSquares(_Timed):
    """The shape is the rows, the features and the nodes."""

    workload = workloads.fit
    param_names = ("shape", "dtype", "n_threads")
    params = (
        ((100_000, 20, 100), (20_000, 20, 500)),
        DTYPES,
        THREADS,
    )


class FastLeastSquares(_Timed):
    """The integer kernel, with a Gram matrix for each thread and with a shared one."""

    workload = partial(workloads.fit, precision="fast")
    param_names = ("shape", "n_threads")
    params = (((100_000, 20, 100), (20_000, 20, 500), (5000, 20, 2000)), THREADS)


class MoreNodesThanRows(_Timed):
    workload = partial(workloads.fit, (500, 20, 5000))
    param_names = ("ridge",)
    params = ((workloads.RIDGE, "auto"),)


class Classes(_Timed):
    workload = workloads.classify
    param_names = ("n_classes",)
    params = ((5, 500),)


class SmallFitVariants(_TimedOften):
    workload = partial(workloads.fit, (150, 4, 20))
    param_names = ("ridge",)
    params = ((0, "auto"),)


class SmallFit(_TimedOften):
    workload = workloads.fit
    param_names = ("shape",)
    params = (((150, 4, 20), (150, 4, 100)),)


class Ridge(_Timed):
    """The SVD route, and the choice of a ridge, on 20,000 × 20 with 200 nodes."""

    workload = partial(workloads.fit, (20_000, 20, 200))
    param_names = ("ridge",)
    params = ((0, "auto"),)


class Incremental(_Timed):
    """The path to 400 nodes."""

    workload = workloads.growth
    param_names = ("n_samples", "n_threads")
    params = (
        (2000, 20_000),
        THREADS,
    )


class Quantile(_Timed):
    """The exact L1 fit with 50 nodes."""

    workload = workloads.quantile
    param_names = ("n_samples", "n_threads")
    params = (
        (2000, 50_000),
        THREADS,
    )


class Refine(_Timed):
    """Twenty rounds with 10 nodes."""

    workload = workloads.refine
    param_names = ("n_samples", "method")
    params = (
        (500, 10_000),
        ("levenberg_marquardt", "lbfgs"),
    )


class Defaults(_Timed):
    """One call with no settings, on 2,000 rows."""

    workload = partial(workloads.default_fit, task="regression", n_samples=2000)
    param_names = ("solver",)
    params = (("auto", *SOLVERS),)


class RawTable(_Timed):
    """One call on numbers with blanks, and two categories."""

    workload = workloads.raw_table
    param_names = ("n_samples",)
    params = ((2000, 20_000),)


class ManyRows(_Timed):
    """One call on a raw table, by the threads that it has."""

    workload = partial(workloads.default_of, "raw_table")
    param_names = ("size", "n_threads")
    params = ((50_000, 500_000), THREADS)
    rounds, repeat = 1, 2


class ManyColumns(ManyRows):
    workload = partial(workloads.default_of, "wide")
    param_names = ("size",)
    params = ((200, 2000),)


class Words(ManyColumns):
    workload = partial(workloads.default_of, "named_items")
    params = ((3000, 30_000),)


class RawQuestions(_Timed):
    workload = workloads.raw_question
    param_names = ("name", "n_samples")
    params = (("predict", "contributions"), (1, 2000))


class SmallAutomaticFit(_TimedOften):
    """150 rows and 20 given nodes."""

    workload = partial(workloads.fit, (150, 4, 20))
    param_names = ("ridge",)
    params = (("auto",),)
    rounds, repeat = 1, 2


class GLM(_Timed):
    workload = workloads.glm
    param_names = ("family", "ridge")
    params = (("logistic", "poisson", "gamma"), (1.0, "auto"))


class Questions(_Timed):
    workload = workloads.question
    param_names = ("name",)
    params = (("predict_interval", "gradient", "importance"),)


class Predict(_Timed):
    """100,000 rows of 20 features, with 100 nodes."""

    workload = partial(workloads.predict, 100_000)
    param_names = ("dtype", "n_threads")
    params = (DTYPES, THREADS)


class PredictLatency(_TimedOften):
    workload = workloads.predict
    param_names = ("n_samples", "dtype")
    params = ((1, 100), DTYPES)


class Stream(_Timed):
    """A hundred batches and one model, with 200 nodes."""

    workload = partial(workloads.streaming, 100)
    param_names = ("batch_rows",)
    params = ((1, 1000),)


class Additive(_Timed):
    workload = workloads.additive_fit
    param_names = ("n_samples",)
    params = ((2000, 20_000),)
