"""One estimator a file: the mathematics on plain arrays, then the routine that reports it."""
