"""The options of a study."""

from dataclasses import dataclass
from typing import Literal

from tagforge.system.options import option


@dataclass(frozen=True)
class StudyOptions:
    quick: bool = option(False, "short trainings, on a small bundled sample unless tables are given")
    compress: bool = option(False, "also show the core of each tagger that the study trains")
    seed: int = option(0, "of the trainings", "N", ge=0, lt=2**32)
    retrainings: int = option(100, "of the bootstrap; 3 with --quick", "N", ge=2, le=1000)
    efficiency: float = option(0.05, "share of QCD jets that pass in sculpting and rate", "E", gt=0, lt=1)
    threshold: float | None = option(None, "cut each score here instead", "SCORE", allow_inf_nan=False)
    p_min: float = option(0.4, "for prongness", "P", gt=0, lt=1)
    luminosity: float = option(7.5e34, "for rate, in cm^-2 s^-1", "L", gt=1e26, lt=1e38)
    pt_threshold: float = option(500.0, "the plain cut whose rate the taggers may spend", "GEV", gt=0, lt=1e6)
    plots: Literal["png", "svg", "pdf", "none"] = option("png", "their format")
