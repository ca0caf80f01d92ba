"""The absolute-error solvers."""

import fastelm

from . import workloads


class Genetic:
    params = (((150, 4, 50, 1000), (10_000, 32, 200, 100)), (1, 2))
    param_names = ("rows, nodes, population, generations", "n_threads")

    def setup(self, size: tuple[int, int, int, int], n_threads: int) -> None:
        self.X, self.y, self.layer = workloads.heavy_tailed(*size[:2])
        self.time_fit(size, n_threads)

    def fit(self, solver: fastelm.Genetic | fastelm.Quantile, n_threads: int) -> fastelm.Model:
        return fastelm.fit(
            self.X, self.y, hidden=self.layer, solver=solver, rng=0, n_threads=n_threads
        )

    def time_fit(self, size: tuple[int, int, int, int], n_threads: int) -> None:
        self.fit(fastelm.Genetic(*size[2:]), n_threads)

    def track_error_over_optimum(self, size: tuple[int, int, int, int], n_threads: int) -> float:
        optimum = 2 * self.fit(fastelm.Quantile(ridge=0), n_threads).report.objective
        return self.fit(fastelm.Genetic(*size[2:]), n_threads).report.objective / optimum


class Quantile:
    params = ((10_000, 100_000), (0.5, 0.95))
    param_names = ("n_samples", "quantile")

    def setup(self, n_samples: int, quantile: float) -> None:
        self.X, self.y, self.layer = workloads.heavy_tailed(n_samples, 50)
        self.time_fit(n_samples, quantile)

    def time_fit(self, n_samples: int, quantile: float) -> None:
        fastelm.fit(self.X, self.y, hidden=self.layer, solver=fastelm.Quantile(quantile, ridge=0))
