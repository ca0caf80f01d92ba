"""Run an iterative search under the user's limits."""

from collections.abc import Iterator

import numpy as np

from fastelm._kernels.arrays import Array
from fastelm._linalg.damping import Point
from fastelm._runtime.monitor import Monitor


def follow(points: Iterator[Point], max_rounds: int, monitor: Monitor) -> tuple[Point, Array, str]:
    """Run a search that yields a point each round. Return the last, the history and the reason."""
    history, stop_reason = [], "converged"
    monitor.begin(max_rounds, "round")
    for point in points:
        history.append(point.loss)
        monitor.advance()
        if monitor.should_stop(len(history), point.loss):
            stop_reason = "callback"
            break
        if len(history) == max_rounds:
            stop_reason = "max_rounds"
            break
    return point, np.array(history), stop_reason
