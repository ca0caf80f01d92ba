"""`fit`, step by step: its settings, reading the rows, solving, and finishing the model.

check_batch            gives a Batch: finite or raw X, checked y, positive weights
in_one_form            merges copies and writes tallies out, for rows in memory
encoded                turns a raw Table into features, out of fold
Dataset.of             makes y the columns Y, by a Coding
Settings.problem       adds the shared settings
Problem.hidden_matrix  is H, with its summary and its products
Rows.reduce            is one pass: each chunk goes tile by tile to the kernels

Rows in memory are one chunk, and take each step once. For rows on disk or in Dask, the Problem
holds a sample, and each pass checks, encodes and codes every chunk. A Stream does so for each
batch, and keeps only summaries. What holds between chunks or batches, such as equal columns, is
checked by whatever joins them.
"""

from fastelm._fit.entry import fit

__all__ = ["fit"]  # pickles of format 1 look for it here
