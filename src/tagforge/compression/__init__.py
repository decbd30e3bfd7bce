"""Fits small integer models to a float tagger."""
