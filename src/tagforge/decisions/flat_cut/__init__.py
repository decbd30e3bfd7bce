"""A cut that passes the same share of the background at every mass and pT, so that it sculpts neither."""

from tagforge.decisions.flat_cut.circuit import FlatCut
from tagforge.decisions.flat_cut.thresholds import Thresholds, fit_thresholds

__all__ = ["FlatCut", "Thresholds", "fit_thresholds"]
