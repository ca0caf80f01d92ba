"""Raw tables: reading their cells, and the encoder that turns them into features."""
