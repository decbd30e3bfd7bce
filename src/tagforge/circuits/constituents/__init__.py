"""Computes a jet's features from its constituents, in integers and without a multiplier."""
