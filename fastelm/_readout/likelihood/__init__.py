"""Readouts under a smooth convex loss other than squared error, on H as an operator."""
