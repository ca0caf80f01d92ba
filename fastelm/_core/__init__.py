"""What every solver shares: layers, nodes, row summaries, threads, reports and files."""
