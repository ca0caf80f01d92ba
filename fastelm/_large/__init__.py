"""Data that is never in memory whole: on-disk arrays, Dask collections and streams."""
