"""Ridge regression on a hidden layer, by the fastest route that is accurate."""
