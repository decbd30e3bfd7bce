"""Outputs that decide on the scores: the trigger bit, the flat cut and prongs."""
