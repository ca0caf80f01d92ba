"""Refuse work that cannot fit in memory, before allocating for it."""

import math
import os
from pathlib import Path

from fastelm._runtime.records import public

_ALWAYS_FITS = 64 << 20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


@public
class MemoryLimitError(MemoryError, ValueError):
    """The requested size needs more memory than this process can have."""


def memory_limit() -> float:
    """Physical memory in bytes, or the container's share of it; infinity where unknown."""
    try:
        limit = float(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    except (AttributeError, ValueError, OSError):
        return math.inf
    for path in _CONTAINER_LIMITS:
        try:
            limit = min(limit, int(Path(path).read_text()))
        except (OSError, ValueError):  # no such file, or "max"
            continue
    return limit


def require_memory(n_bytes: float, purpose: str, remedy: str, *figures: int) -> None:
    """Where speed matters, `purpose` is a template for `figures`, filled in only on failure."""
    if n_bytes > _ALWAYS_FITS and n_bytes > (limit := memory_limit()):
        purpose = purpose.format(*figures) if figures else purpose
        raise MemoryLimitError(
            f"{purpose} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"but only {limit / 1e9:,.1f} GB is available; {remedy}"
        )
