"""Grids of threshold nodes, added round by round to a smooth fit under any loss."""

from fastelm._grids.result import with_grids

__all__ = ["with_grids"]
