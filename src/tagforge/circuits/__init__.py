"""Functions that build integer graphs."""
