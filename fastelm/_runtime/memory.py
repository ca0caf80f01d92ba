"""Refuse work that cannot fit in memory, before allocating for it."""

import math
import sys
from pathlib import Path

import proclimits

from fastelm._runtime.records import public

_ALWAYS_FITS = 64 << 20


@public
class MemoryLimitError(MemoryError, ValueError):
    """The requested size needs more memory than this process can have."""


def memory_limit() -> float:
    """The least of the machine's memory, its container's or job's share, and `ulimit`, in bytes."""
    budget = proclimits.get_memory_budget()  # a Windows job's may exceed the machine's
    limits = [
        budget.limit if budget else math.inf,
        proclimits.get_machine_memory_bytes() or math.inf,
    ]
    if sys.platform == "linux":  # elsewhere these limits are absent, or not enforced
        import resource

        for kind, field in ((resource.RLIMIT_AS, 0), (resource.RLIMIT_DATA, 5)):
            if (soft := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                # Libraries and thread stacks take up much of it before any array does.
                pages = int(Path("/proc/self/statm").read_text().split()[field])
                limits.append(max(soft - pages * resource.getpagesize(), 0))
    return min(limits)


def require_memory(n_bytes: float, purpose: str, remedy: str, *figures: int) -> None:
    """Where speed matters, `purpose` is a template for `figures`, filled in only on failure."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        purpose = purpose.format(*figures) if figures else purpose
        raise MemoryLimitError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but only {limit / 1e9:,.1f} GB is available; {remedy}"
        )


def has_room(n_bytes: float) -> bool:
    return n_bytes <= _ALWAYS_FITS or n_bytes <= memory_limit()
