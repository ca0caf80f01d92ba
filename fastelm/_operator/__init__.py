"""H as an operator: its products and row summaries, wherever the rows live."""
