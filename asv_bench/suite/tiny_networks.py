"""The solvers that tune their nodes."""

import fastelm

from . import workloads


class BackAllocation:
    params = ((500, 100_000),)
    param_names = ("n_samples",)

    def setup(self, n_samples: int) -> None:
        self.X, self.y = workloads.ordered_classes(n_samples)
        self.time_fit(n_samples)

    def time_fit(self, n_samples: int) -> None:
        fastelm.fit(self.X, self.y, solver="back_allocation", n_hidden=10, rng=0)


class Refine:
    params = (("levenberg_marquardt", "lbfgs"),)
    param_names = ("method",)

    def setup(self, method: str) -> None:
        self.X, self.y = workloads.regression(5000, 8)
        self.time_fit(method)

    def time_fit(self, method: str) -> None:
        solver = fastelm.Refine(method=method, rtol=0, max_rounds=30)
        fastelm.fit(self.X, self.y, solver=solver, n_hidden=10, rng=0)
