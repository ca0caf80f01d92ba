"""What the timing benchmarks have in common."""

import os
from collections.abc import Callable

from .workloads import Call

DTYPES = ("float64", "float32")
SOLVERS = ("least_squares", "incremental", "quantile", "genetic", "back_allocation", "refine")
THREADS = tuple(count for count in (1, 2, 4, 8, 16) if count <= (os.cpu_count() or 1))


class _Timed:
    """Times the call that `workload` makes of the parameters. The underscore hides it from asv."""

    workload: Callable[..., Call]
    timeout = 300  # room for compiling, on the first run of a commit
    rounds, repeat = 2, (3, 8, 0.5)

    def setup(self, *parameters: object) -> None:
        self.call = type(self).workload(**dict(zip(self.param_names, parameters, strict=True)))

    def time_call(self, *parameters: object) -> None:
        self.call()
