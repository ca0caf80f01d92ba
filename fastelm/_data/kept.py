"""What a fit makes of its rows once, and keeps where they are for many cheap passes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, Self, TypeVar

from fastelm._kernels.arrays import Array
from fastelm._runtime.threads import share_out

# A named tuple of arrays, of which a pass may change the last.
Part = TypeVar("Part", bound=tuple[Any, ...])


class Kept(ABC, Generic[Part]):
    @abstractmethod
    def sum(self, work: Callable[[Part], Array]) -> Array:
        """Add up the results of `work`, which must pickle, on all the parts."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        vars(self).clear()  # even a traceback then holds none of the parts


class KeptHere(Kept[Part]):
    def __init__(self, parts: Sequence[Part], n_threads: int) -> None:
        self._parts, self._n_threads = parts, n_threads

    def sum(self, work: Callable[[Part], Array]) -> Array:
        def total(results: Any) -> Array:
            first: Array = next(results)
            for result in results:
                first += result
            return first

        runs = share_out(lambda run: total(map(work, run)), self._parts, self._n_threads)
        return total(iter(runs))
