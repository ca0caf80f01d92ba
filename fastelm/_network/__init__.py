"""The hidden layer, and the map from checked rows to H, outputs and probabilities."""
