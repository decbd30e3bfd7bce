"""The options of a study."""

from dataclasses import dataclass
from typing import Literal

from tagforge.options import DEFAULT_LUMINOSITY
from tagforge.system.options import option


@dataclass(frozen=True)
class StudyOptions:
    quick: bool = option(False, "short trainings, on a small bundled sample unless tables are given")
    compress: bool = option(False, "also show the core of each tagger that the study trains")
    seed: int = option(0, "of the trainings", "N", ge=0, lt=2**32)
    retrainings: int = option(100, "of the bootstrap; 3 with --quick", "N", ge=2, le=1000)
    efficiency: float = option(0.05, "share of QCD jets that pass a cut", "E", gt=0, lt=1)
    threshold: float | None = option(None, "cut each score here instead", "SCORE", allow_inf_nan=False)
    p_min: float = option(0.4, "for prongness", "P", gt=0, lt=1)
    luminosity: float = option(DEFAULT_LUMINOSITY, "for rate, in cm^-2 s^-1", "L", gt=1e26, lt=1e38)
    pt_threshold: float = option(500.0, "of the plain single-jet seed", "GEV", gt=0, lt=1e6)
    tag_pt: float = option(0.0, "for seed: the least pT of a tagged jet", "GEV", ge=0, lt=1e6)
    plots: Literal["png", "svg", "pdf", "none"] = option("png", "their format")
