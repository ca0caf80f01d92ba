"""The sigmoid kernel, the least-squares fit and prediction."""

import numpy as np

import fastelm

from . import workloads


class Sigmoid:
    params = (("float64", "float32"), (1, 2))
    param_names = ("dtype", "n_threads")

    def setup(self, dtype: str, n_threads: int) -> None:
        self.x = workloads.sigmoid_input(10**7, dtype)
        self.out = fastelm.sigmoid(self.x)

    def time_sigmoid(self, dtype: str, n_threads: int) -> None:
        fastelm.sigmoid(self.x, self.out, n_threads=n_threads)


class LeastSquares:
    params = ((100, 500), (workloads.RIDGE, 0, "auto"), ("float64", "float32"))
    param_names = ("n_hidden", "ridge", "dtype")

    def setup(self, n_hidden: int, ridge: float, dtype: str) -> None:
        self.X, self.y = workloads.regression(100_000, 20)
        self.settings = {
            "hidden": workloads.uniform_layer(20, n_hidden),
            "solver": fastelm.LeastSquares(ridge),
            "dtype": dtype,
        }
        fastelm.fit(self.X[:5000], self.y[:5000], **self.settings)

    def time_fit(self, *params: object) -> None:
        fastelm.fit(self.X, self.y, **self.settings)

    def peakmem_fit(self, *params: object) -> None:
        fastelm.fit(self.X, self.y, **self.settings)


class Predict:
    params = ((1, 100, 100_000),)
    param_names = ("n_samples",)

    def setup(self, n_samples: int) -> None:
        X, y = workloads.regression(100_000, 20)
        self.model = fastelm.fit(X[:5000], y[:5000], hidden=workloads.uniform_layer(20, 100))
        self.X = np.array(X[:n_samples])
        self.model.predict(self.X)

    def time_predict(self, n_samples: int) -> None:
        self.model.predict(self.X)
