"""Progress bars and callbacks."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fastelm._kernels.cache import someone_is_watching
from fastelm._runtime.checks import check_flag
from fastelm._runtime.records import public

_QUIET_SECONDS = 2.0


@public
@dataclass(frozen=True, kw_only=True)
class Step:
    """What a callback is told after each node, generation or round. Returning True stops the fit.

    Attributes
    ----------
    iteration : int
        Iterations finished, from 1.
    objective : float
        The newest entry of the report's history.
    elapsed : float
        Seconds since the fit began.
    """

    iteration: int
    objective: float
    elapsed: float


class Monitor:
    """A solver's line to the user. The default one is silent."""

    def __init__(
        self, progress: bool | None = False, callback: Callable[[Step], object] | None = None
    ) -> None:
        if callback is not None and not callable(callback):
            raise TypeError(f"callback must be a function of one Step, got {callback!r}")
        self.callback, self.has_stopped = callback, False
        self._progress = None if progress is None else check_flag("progress", progress)
        self._started = time.perf_counter()
        self._lock = threading.Lock()
        self._bar: Any = None
        self._total: int | None = None
        self._done, self._unit = 0, ""

    def begin(self, total: int | None, unit: str) -> None:
        """Start a stage of `total` units of work, if that is known."""
        self.close()
        self._total, self._done, self._unit = total, 0, unit

    def advance(self, count: int = 1) -> None:
        """Record finished work, from any thread."""
        if self._progress is False:
            return
        with self._lock:
            self._done += count
            if self._progress is None and time.perf_counter() - self._started > _QUIET_SECONDS:
                self._progress = someone_is_watching()
            if self._bar is not None:
                self._bar.update(count)
            elif self._progress:
                from tqdm import tqdm  # imported late: most fits end before a bar is due

                self._bar = tqdm(
                    desc="fastelm", total=self._total, initial=self._done, unit=self._unit
                )

    def should_stop(self, iteration: int, objective: float) -> bool:
        """Tell the callback of a finished iteration, and return whether it asks to stop."""
        if self.callback is None:
            return False
        elapsed = time.perf_counter() - self._started
        step = Step(iteration=iteration, objective=float(objective), elapsed=elapsed)
        self.has_stopped = bool(self.callback(step))
        return self.has_stopped

    def finish_at_once(self, total: int, unit: str, objective: float) -> None:
        """Report a whole fit that took a single, short step."""
        if self._progress or self.callback:
            self.begin(total, unit)
            self.advance(total)
            self.should_stop(1, objective)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None
