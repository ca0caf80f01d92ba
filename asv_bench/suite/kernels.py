"""The kernels, each through the thinnest call that reaches it."""

from functools import partial

from . import workloads
from .timed import DTYPES, THREADS, _Timed


class Sigmoid(_Timed):
    """`fastelm.sigmoid`, in cache and from memory."""

    workload = workloads.sigmoid
    param_names = ("size", "dtype", "n_threads")
    params = (
        (10**5, 10**7),
        DTYPES,
        THREADS,
    )


class Mapping(_Timed):
    """Each activation, on 100,000 rows of 2 features and 100 nodes."""

    workload = partial(workloads.predict, 100_000, 2)
    param_names = ("activation", "dtype")
    params = (
        ("sigmoid", "tanh", "relu", "sine", "gaussian"),
        DTYPES,
    )


class QrUpdate(_Timed):
    """One column added to 300."""

    workload = workloads.qr_update
    param_names = ("n_samples", "n_threads")
    params = (
        (2000, 20_000),
        THREADS,
    )
    repeat = 15  # every call adds a column, so the count must not vary


class Genetic(_Timed):
    """The size is the rows, the nodes, the population and the generations."""

    workload = workloads.genetic
    param_names = ("size", "n_threads")
    params = (
        ((150, 4, 50, 1000), (10_000, 32, 200, 100)),
        THREADS,
    )


class BackAllocation(_Timed):
    """Ten rounds of the α/V optimiser with 10 nodes."""

    workload = workloads.back_allocation
    param_names = ("n_samples", "method", "n_threads")
    params = (
        (500, 20_000),
        ("projection", "alternation"),
        THREADS,
    )


class Grids(_Timed):
    """Choosing one grid's cuts, and summing the rows in its cells; each beside its floor."""

    workload = workloads.grid_kernel
    param_names = ("name", "floor")
    params = (("choose_cuts", "add_and_sum"), (False, True))
