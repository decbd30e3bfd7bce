"""What a trigger asks of a tagger and its core."""
