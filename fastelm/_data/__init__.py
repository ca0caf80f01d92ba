"""Rows in memory, on disk or in Dask, behind one interface."""
