"""Time contenders in turn, check their answers, and format the result."""

import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

COLUMNS = ("work", "fastelm", "against", "theirs", "ratio", "target", "met")
Row = tuple[str, ...]

_LEAST_SECONDS = 0.1  # quick calls repeat for this long, so that they are measured warm
SETTLE_SECONDS = 0.15  # OpenBLAS workers spin for a while, which would slow the next contender


def race(
    contenders: dict[str, Callable[[], Any]],
    rounds: int = 7,
    *,
    warm_up: bool = True,
    paired: bool = False,
) -> tuple[dict[str, float], dict[str, Any]]:
    """Return median seconds per call over interleaved rounds, and each contender's result.

    If `paired`, a time is the last contender's, times the median ratio to it within a round. That
    resolves small differences on a machine whose speed jumps between two levels.
    """
    results = {name: run() for name, run in contenders.items() if warm_up}
    times: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(rounds):
        for name, run in contenders.items():
            time.sleep(SETTLE_SECONDS)
            started, calls, elapsed = time.perf_counter(), 0, 0.0
            while elapsed < _LEAST_SECONDS:
                results[name] = run()
                calls, elapsed = calls + 1, time.perf_counter() - started
            times[name].append(elapsed / calls)
    if paired:
        *_, last = times.values()
        unit = statistics.median(last) / np.array(last)
        times = {name: list(unit * values) for name, values in times.items()}
    return {name: statistics.median(values) for name, values in times.items()}, results


def require_close(what: str, ours: Any, theirs: Any, tolerance: float) -> None:
    gap = np.abs(np.ravel(ours) - np.ravel(theirs)).max() / np.abs(theirs).max()
    if not gap <= tolerance:
        raise SystemExit(f"{what}: the answers differ by {gap:.1e}, more than {tolerance:.0e}")


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-6:.3g} µs"


def verdict(met: bool) -> str:
    return "yes" if met else "**no**"


def faster(work: str, times: dict[str, float], peer: str, target: float | None = None) -> Row:
    """A row for "at least `target` times as fast as `peer`"."""
    ratio = times[peer] / times["fastelm"]
    goal = ("", "") if target is None else (f"≥ {target:g}×", verdict(ratio >= target))
    ours, theirs = duration(times["fastelm"]), duration(times[peer])
    return (work, ours, peer, theirs, f"{ratio:.{3 if ratio < 1000 else 4}g}× as fast", *goal)


def within(work: str, times: dict[str, float], floor: str, target: float) -> Row:
    """A row for "at most `target` times the time of `floor`"."""
    ratio = times["fastelm"] / times[floor]
    ours, theirs = duration(times["fastelm"]), duration(times[floor])
    goal = (f"≤ {target:g}×", verdict(ratio <= target))
    return (work, ours, floor, theirs, f"{ratio:.2f}× the time", *goal)


def peak_bytes(code: str) -> int:
    """Run `code` in a new process, and return that process's peak resident memory (Linux)."""
    report = "\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", code + report], cwd=root)
    return 1024 * int(output.split()[-1])


def traced_bytes(run: Callable[[], Any]) -> int:
    tracemalloc.start()
    try:
        run()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def print_table(columns: Sequence[str], rows: Iterable[Row]) -> None:
    print("| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)
