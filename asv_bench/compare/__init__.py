"""Side-by-side comparisons, one module per table of the docs."""
