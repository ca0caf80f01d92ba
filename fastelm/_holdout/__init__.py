"""Which rows judge a fit, and by what measure: folds, copies and metrics."""
