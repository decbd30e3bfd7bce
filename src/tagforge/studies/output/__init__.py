"""A study's findings as files and as text."""
