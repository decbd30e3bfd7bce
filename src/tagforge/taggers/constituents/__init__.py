"""Taggers that start from a jet's constituents, and compute their own features on the chip."""

from tagforge.taggers.constituents.grades import Grade, grades
from tagforge.taggers.constituents.stage import feature_stage
from tagforge.taggers.constituents.staged import StagedTagger, features_of, joined

__all__ = ["Grade", "StagedTagger", "feature_stage", "features_of", "grades", "joined"]
