"""The public tools beside `fit`, each in a file of its own."""
