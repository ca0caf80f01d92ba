"""The automatic fit, for any loss: candidates are fitted, and blended by their held-out loss."""

from fastelm._contest.contest import contest

__all__ = ["contest"]
