"""The regression gates. `python -m tests.benchmarks BASE` runs them."""
