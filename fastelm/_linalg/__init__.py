"""LAPACK calls, the growing basis, column scaling, sparse rows and damping."""
