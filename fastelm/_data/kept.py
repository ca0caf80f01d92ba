"""What a fit makes of its rows once, and keeps where they are for many cheap passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Self, TypeVar

from fastelm._kernels.arrays import Array
from fastelm._runtime.threads import share_out

# A named tuple of arrays, of which a pass may change the last.
Part = TypeVar("Part", bound=tuple[Any, ...])


class Kept(ABC, Generic[Part]):
    @abstractmethod
    def sum(self, work: Callable[[Iterable[Part]], Array]) -> Array:
        """Share the parts out, and add up what `work`, which must pickle, gives for each share."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        vars(self).clear()  # even a traceback then holds none of the parts


class KeptHere(Kept[Part]):
    def __init__(self, parts: Sequence[Part], n_threads: int) -> None:
        self._parts, self._n_threads = parts, n_threads

    def sum(self, work: Callable[[Iterable[Part]], Array]) -> Array:
        total, *others = share_out(work, self._parts, self._n_threads)
        for other in others:
            total += other
        return total
