"""`fit`, step by step: its settings, reading the rows, solving, and finishing the model."""

from fastelm._fit.entry import fit

__all__ = ["fit"]  # pickles of format 1 look for it here
