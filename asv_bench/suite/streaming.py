"""Streams."""

from . import workloads


class Stream:
    params = ((1, 1000),)
    param_names = ("batch_rows",)

    def setup(self, batch_rows: int) -> None:
        self.X, self.y = workloads.regression(2000 if batch_rows == 1 else 100_000, 20)
        self.layer = workloads.uniform_layer(20, 200)
        self.time_stream(batch_rows)

    def time_stream(self, batch_rows: int) -> None:
        workloads.stream(self.X, self.y, self.layer, batch_rows)
