"""Time contenders in turn, check their answers, and format the result."""

import itertools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numba
import numpy as np
from scipy.stats import gmean
from threadpoolctl import threadpool_limits

COLUMNS = ("work", "fastelm", "against", "theirs", "ratio")
Row = tuple[str, ...]

_CORES = numba.config.NUMBA_NUM_THREADS
THREAD_COUNTS = sorted({_CORES, *(2**power for power in range(_CORES.bit_length()))})

_ROUNDS_TO_JUDGE, _HOPELESS = 2, 1.4
_LEAST_SECONDS = 0.1  # quick calls repeat for this long, so that they are measured warm
SETTLE_SECONDS = 0.15  # OpenBLAS workers spin for a while, which would slow the next contender


class Threaded(NamedTuple):
    """A contender with threads of its own: call(n_threads). BLAS then gets one."""

    call: Callable[[int], Any]


class Times(dict[str, float]):
    """Seconds by contender. `threads` has the best count of those that were tried at each."""

    def __init__(self, *seconds: Any) -> None:
        super().__init__(*seconds)
        self.threads: dict[str, int] = {}

    def label(self, name: str) -> str:
        count = self.threads.get(name)
        return name if count is None else f"{name}, {count} thread{'s' * (count > 1)}"


def _once(contender: Callable[[], Any] | Threaded, n_threads: int | None) -> tuple[float, Any]:
    is_threaded = isinstance(contender, Threaded)
    run = partial(contender.call, n_threads) if is_threaded else contender
    with threadpool_limits(1 if is_threaded else n_threads):
        time.sleep(SETTLE_SECONDS)
        started, calls, elapsed = time.perf_counter(), 0, 0.0
        while elapsed < _LEAST_SECONDS:
            result = run()
            calls, elapsed = calls + 1, time.perf_counter() - started
    return elapsed / calls, result


def race(
    contenders: dict[str, Callable[[], Any] | Threaded],
    rounds: int = 7,
    *,
    own: Collection[str] = ("fastelm",),
    warm_up: bool = True,
    paired: bool = False,
) -> tuple[Times, dict[str, Any]]:
    """Return median seconds per call over interleaved rounds, and each contender's result.

    Each is timed at every thread count and keeps its best, except that plain calls named in `own`
    run with their defaults. If `paired`, a time is the last contender's, times the median ratio to
    it within a round. That resolves small differences on a machine whose speed jumps.
    """
    samples = {
        name: {
            n: []
            for n in (THREAD_COUNTS if isinstance(run, Threaded) or name not in own else [None])
        }
        for name, run in contenders.items()
    }
    results = {
        name: _once(run, max(samples[name]))[1] for name, run in contenders.items() if warm_up
    }
    for finished in range(1, rounds + 1):
        for name, by_count in samples.items():
            for count, seconds in by_count.items():
                elapsed, results[name] = _once(contenders[name], count)
                seconds.append(elapsed)
            if finished >= _ROUNDS_TO_JUDGE:  # further rounds are not spent on hopeless counts
                limit = _HOPELESS * min(map(statistics.median, by_count.values()))
                samples[name] = {n: s for n, s in by_count.items() if min(s) <= limit}
    best = {
        name: min(s.items(), key=lambda pair: statistics.median(pair[1]))
        for name, s in samples.items()
    }
    *_, (_, last) = best.values()
    unit = statistics.median(last) / np.array(last) if paired else 1
    times = Times(
        {name: float(np.median(unit * np.array(seconds))) for name, (_, seconds) in best.items()}
    )
    times.threads = {name: count for name, (count, _) in best.items() if count}
    return times, results


def require_close(what: str, ours: Any, theirs: Any, tolerance: float) -> None:
    gap = np.abs(np.ravel(ours) - np.ravel(theirs)).max() / np.abs(theirs).max()
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {gap:.1e}, more than {tolerance:.0e}")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def faster(work: str, times: Times, peer: str, ours: str = "fastelm") -> Row:
    ratio = times[peer] / times[ours]
    figure = f"{ratio:.{2 if ratio < 10 else 1 if ratio < 100 else 0}f}× as fast"
    return (work, duration(times[ours]), times.label(peer), duration(times[peer]), figure)


def within(work: str, times: Times, floor: str, ours: str = "fastelm") -> Row:
    return (*faster(work, times, floor, ours)[:-1], f"{times[ours] / times[floor]:.2f}× the time")


def in_new_process(code: str) -> list[float]:
    """Return the numbers that `code` prints, and last its peak resident memory in GB (Linux)."""
    report = "\nprint(int(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]) / 1e6)"
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", code + report], cwd=root)
    return list(map(float, output.split()))


def summaries(title: str, ratios: Any) -> Iterator[Row]:
    """Sum up ratios, (n_tables, n_columns), of which the lower is the better."""
    yield f"**{title}: geometric mean**", *(f"**{mean:.3f}**" for mean in gmean(ratios))
    yield "median", *map("{:.3f}".format, np.median(ratios, axis=0))
    yield "worst", *map("{:.2f}".format, np.max(ratios, axis=0))
    yield f"lost, of {len(ratios)}", *map(str, np.sum(np.array(ratios) > 1, axis=0))


def timed(call: Callable[[], Any]) -> tuple[Any, float]:
    """For what takes too long to repeat."""
    started = time.perf_counter()
    return call(), time.perf_counter() - started


def printed_table(columns: Sequence[str], rows: Iterable[Row]) -> str:
    """Print the rows in Markdown as they come, and return the whole."""
    lines = []
    for row in itertools.chain([columns, ["---"] * len(columns)], rows):
        print(line := f"| {' | '.join(row)} |", flush=True)
        lines.append(line)
    return "\n".join(lines)
