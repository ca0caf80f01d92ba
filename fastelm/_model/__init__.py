"""The fitted model, the way from X to H, and its files."""

from fastelm._model.model import Model, load

__all__ = ["Model", "load"]  # pickles of format 1 look for them here
