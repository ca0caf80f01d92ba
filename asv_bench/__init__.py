"""Benchmarks: `suite` runs under asv, `compare` runs beside other libraries."""
