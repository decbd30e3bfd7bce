"""The options of `simulate` and `features`."""

import math
from dataclasses import dataclass
from typing import Literal

from tagforge.errors import InputError
from tagforge.system.options import option

Window = tuple[float, float]
ANY = (0.0, math.inf)


@dataclass(frozen=True)
class WorkerOptions:
    workers: int | None = option(None, "processes on this machine (default: one for each core)", "N")
    scheduler: str | None = option(None, "run the shards on this Dask cluster", "ADDRESS")


@dataclass(frozen=True)
class SimulateOptions:
    """A sample has defaults of its own for the ranges."""

    events: int | None = option(None, "each has up to two jets (default: 10000, or a whole file)", "N", gt=0)
    seed: int = option(1, "independent samples need different ones", "N", ge=0)
    shard_events: int = option(2000, "200 for HepMC; changes the random numbers", "N", gt=0, le=100_000)
    energy: float = option(13000.0, "of the collisions", "GEV", ge=1000, le=100_000)
    radius: float = option(0.8, "of the anti-kT jets", "R", ge=0.1, le=1.5)
    pt: tuple[float, float] = option(
        (200.0, 2200.0), "of the jets in GeV, unless the sample has its own", "LOW HIGH"
    )
    mass: tuple[float, float] = option(ANY, "of the ungroomed jets, likewise", "LOW HIGH")
    max_eta: float = option(2.0, "largest |η| of a jet", "ETA", gt=0, le=5)
    resonance_mass: tuple[float, float] = option(
        (10.0, 800.0), "of the model-independent signals in GeV", "LOW HIGH"
    )
    zprime: float | None = option(None, "mass of the Z' that makes the signal, such as 2200", "GEV")
    pileup: float = option(0.0, "soft collisions laid over each event", "MEAN", ge=0, le=1000)
    puppi: bool = option(False, "remove the pile-up again by PUPPI")
    min_particle_pt: float = option(0.0, "drop softer particles, as a trigger does", "GEV", ge=0, lt=1e6)
    detector: Literal["cms"] | None = option(None, "run Delphes (default: particle level)")
    label: int | None = option(None, "of a file's jets: 0 for QCD, or the prongs", "N", ge=0, le=127)
    leading: int = option(1, "jets to keep from each event of a file, hardest first", "N", gt=0)

    def __post_init__(self) -> None:
        _require_windows(mass=self.mass, pt=self.pt)


@dataclass(frozen=True)
class FeatureOptions(WorkerOptions):
    paper: Literal["1709.01087", "2305.04957"] | None = option(None, "groom and balance as this paper does")
    groom: str | None = option(
        None, "for mass and pT: none, trim[:R_SUB,F_CUT] or rsd[:N,Z_CUT,BETA]", "GROOMER"
    )
    groom_tau: bool = option(False, "take τ from the groomed jet too")
    tau: tuple[str, ...] = option((), "further τ, such as 7:1.5", "N:BETA...")
    mass: tuple[float, float] = option(ANY, "keep only jets in this range, in GeV", "LOW HIGH")
    pt: tuple[float, float] = option(ANY, "the same for pT", "LOW HIGH")
    balance: Literal["fine", "2305.04957", "none"] | None = option(
        None, "bins in which signal and QCD weigh the same (default: fine, for labelled jets without weights)"
    )
    label: int | None = option(None, "for jets without one: 0 for QCD, or the prongs", "N", ge=0, le=127)
    keep: tuple[str, ...] | None = option(
        None, "pass on only these (* is a wildcard), besides label and weight (default: all)", "COLUMN..."
    )
    radius: float | None = option(None, "of the jets (default for whole events: 0.8)", "R", ge=0.1, le=1.5)
    whole_events: bool = option(False, "each row of the file lists the particles of an event, not of a jet")
    min_pt: float | None = option(
        None, "of the jets found in whole events (default: 20)", "GEV", ge=0, lt=1e6
    )
    max_eta: float | None = option(None, "their largest |η| (default: 2)", "ETA", gt=0, le=10)

    def __post_init__(self) -> None:
        _require_windows(mass=self.mass, pt=self.pt)


def _require_windows(**windows: Window) -> None:
    for name, (low, high) in windows.items():
        if not 0 <= low < high:
            raise InputError(f"--{name} {low:g} {high:g}: give the lower end first, in GeV.")
