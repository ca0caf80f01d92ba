"""What the timing benchmarks have in common."""

import os
from collections.abc import Callable

from .workloads import Call

DTYPES = ("float64", "float32")
SOLVERS = (
    "least_squares",
    "incremental",
    "quantile",
    "genetic",
    "back_allocation",
    "refine",
    "prune",
)
THREADS = tuple(count for count in (1, 2, 4, 8, 16) if count <= (os.cpu_count() or 1))


class _Prepared:
    """Holds the call that `workload` makes of the parameters. An underscore hides it from asv."""

    workload: Callable[..., Call]
    timeout = 300  # room for compiling, on the first run of a commit
    rounds, repeat, number, warmup_time = 2, (3, 15, 0.5), 1, 0
    _parameters = None

    def setup(self, *parameters: object) -> None:
        if parameters != self._parameters:  # asv calls this before every sample
            self.call = type(self).workload(**dict(zip(self.param_names, parameters, strict=True)))
            self._parameters = parameters


class _Timed(_Prepared):
    def time_call(self, *parameters: object) -> None:
        self.call()


class _TimedOften(_Prepared):
    """For calls too short to time singly. Read the milliseconds as microseconds a call."""

    def time_1000_calls(self, *parameters: object) -> None:
        for _ in range(1000):
            self.call()
