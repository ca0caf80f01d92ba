"""`Stream`: least squares on rows that are seen once."""
