"""Distillation into the smallest cores: logarithms, sparse sums of shifts, and trained tables."""

from tagforge.compression.distil.search import models

__all__ = ["models"]
