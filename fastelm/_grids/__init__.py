"""Grids of threshold nodes, added round by round to a smooth fit under any loss."""
