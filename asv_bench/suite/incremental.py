"""Growth by QR update."""

from . import workloads


class Growth:
    params = ((2000, 20_000),)
    param_names = ("n_samples",)

    def setup(self, n_samples: int) -> None:
        self.X, self.y = workloads.regression(n_samples, 20)
        self.columns, _ = workloads.hidden_columns(n_samples, 200)
        workloads.add_one_at_a_time(self.columns[:2], self.y)
        workloads.grow(self.X, self.y, 10)

    def time_whole_path(self, n_samples: int) -> None:
        workloads.grow(self.X, self.y, 400)

    def time_single_columns(self, n_samples: int) -> None:
        workloads.add_one_at_a_time(self.columns, self.y)
