"""Numba kernels: arrays and scalars in and out, no checks, no policy."""
