"""The damping policy of Levenberg-Marquardt."""

from collections.abc import Callable
from typing import Protocol, TypeVar

_LEAST, _MOST = 1e-12, 1e9


class HasLoss(Protocol):
    @property
    def loss(self) -> float: ...


Point = TypeVar("Point", bound=HasLoss)


class Damping:
    def __init__(self, value: float) -> None:
        self._value = value

    def improve(
        self, current: Point, attempt: Callable[[float], Point | None], rtol: float
    ) -> Point:
        """Raise the damping until attempt(damping) lowers the loss, or else return `current`."""
        value = self._value
        while value < _MOST:
            trial = attempt(value)
            if trial is not None and trial.loss < current.loss:
                self._value = max(value / 3, _LEAST)
                return trial
            if trial is not None and trial.loss <= current.loss * (1 + 1e-3 * rtol):
                break  # shorter steps cannot change the loss enough to matter
            value *= 5
        return current
