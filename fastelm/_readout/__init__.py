"""From nodes and y to output weights: one pipeline for any loss, and exact ridge regression."""
