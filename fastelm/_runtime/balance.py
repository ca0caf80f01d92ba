"""Hand work out on demand, so that a slow core holds up no other, yet get the same result."""

import functools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import pairwise

from fastelm._runtime.threads import Item, Result, share_out

# Each thread's share is cut into runs that end at these fractions of it.
_WAVES = (1 / 2, 3 / 4, 7 / 8, 15 / 16, 31 / 32, 1)
_LEAST_BALANCED = 8  # items for each thread


def on_demand(
    work: Callable[[Item], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Do `work` on each item, in any thread and order. Return the results in the items' order."""
    if (n_threads := min(n_threads, len(items))) <= 1:
        return list(map(work, items))
    queue, results = deque(enumerate(items)), dict[int, Result]()

    def serve(turns: Iterator[int]) -> None:
        with suppress(_Finished):
            for _ in turns:
                place, item = _claim(queue)
                results[place] = work(item)

    share_out(serve, range(n_threads * len(items)), n_threads)
    return [results[place] for place in range(len(items))]


def reduce_balanced(
    work: Callable[[Iterator[Item]], Result],
    absorb: Callable[[Result, Result], Result],
    items: Sequence[Item],
    n_threads: int,
) -> Result:
    """As `share_out`, but in ever shorter runs, whose results are absorbed in their order.

    absorb(total, next) may overwrite both.
    """
    if n_threads == 1 or len(items) < _LEAST_BALANCED * n_threads:
        return functools.reduce(absorb, share_out(work, items, n_threads))
    edges = [0]
    for start, stop in pairwise((0, *_WAVES)):
        edges += [
            round(len(items) * (start + (stop - start) * (part + 1) / n_threads))
            for part in range(n_threads)
        ]
    queue = deque(enumerate(pairwise(sorted(set(edges)))))
    finished: dict[int, Result] = {}
    totals: list[Result] = []
    lock, due = threading.Lock(), 0

    def serve(turns: Iterator[int]) -> None:
        nonlocal due
        with suppress(_Finished):
            while True:
                position, (start, stop) = _claim(queue)
                # Taking a turn for each item is how a failure in another thread is noticed.
                result = work(item for item, _ in zip(items[start:stop], turns, strict=False))
                with lock:
                    finished[position] = result
                    while due in finished:
                        result, due = finished.pop(due), due + 1
                        totals[:] = [absorb(totals[0], result) if totals else result]
                del result

    share_out(serve, range(n_threads * len(items)), n_threads)
    return totals[0]


class _Finished(Exception):
    """No work is left."""


def _claim(queue: deque[Item]) -> Item:
    try:
        return queue.popleft()
    except IndexError:
        raise _Finished from None
