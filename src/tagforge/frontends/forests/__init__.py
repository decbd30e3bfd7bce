"""Readers of tree ensembles. Each keeps its library's comparison and precision."""
