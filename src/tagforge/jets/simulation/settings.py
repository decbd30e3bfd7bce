"""What a run simulates: the papers' presets, and the checks on a user's changes to them."""

import difflib
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tagforge.errors import InputError, flag_of
from tagforge.jets.options import SimulateOptions, Window
from tagforge.jets.simulation.processes import ALIASES, ANY_MASS, PROCESSES
from tagforge.system.options import from_keywords

ZPRIME_OVER_PT = 2.2
# Room above a decay's threshold, in GeV, for its quarks to become hadrons.
HADRONISATION_MARGIN = 3.0
MAX_SHARDS = 1_000_000


@dataclass(frozen=True)
class Settings(SimulateOptions):
    """All that decides a jet table. A process named twice gets twice the events."""

    processes: tuple[str, ...] = ()
    event_file: str | None = None

    @property
    def shards(self) -> int:
        assert self.events is not None
        return -(-self.events // self.shard_events)


_LIGHT_AND_B = ("mi_uu", "mi_bb", "mi_udd", "mi_4u", "mi_4b")


def _first_paper(pt_min: float, mass: Window, resonance: float, zprime: float) -> Settings:
    # Z + jet gives one jet in an event and a pair of resonances two, and fewer of its jets are in the window.
    processes = (*_LIGHT_AND_B, "mi_ubb", *("zq", "zg") * (30 if resonance > 100 else 15))
    return Settings(
        processes=processes, pt=(pt_min, math.inf), mass=mass, resonance_mass=(resonance,) * 2, zprime=zprime
    )


_XGENT = (*_LIGHT_AND_B, "mi_udb", *("qcd",) * 6)
_LEVEL_1 = Settings(pileup=200.0, puppi=True, min_particle_pt=2.0)
_NAMED = ("w", "a200_bb", "top", "n80_eqq", "h80_aa30_4b", "h200_ww")
PRESETS = {
    "xgent": Settings(processes=_XGENT),
    "level1": replace(_LEVEL_1, processes=_XGENT),
    "level1_rate": replace(_LEVEL_1, processes=("qcd_rate",), pt=(150.0, 3000.0)),
    "level1_signals": replace(_LEVEL_1, processes=_NAMED, pt=(150.0, math.inf), zprime=1600.0),
    "std500": _first_paper(500, (65, 105), 80, 1100),
    "std1000": _first_paper(1000, (65, 105), 80, 2200),
    "std1500": _first_paper(1500, (350, 450), 400, 3300),
    "pca500_80": _first_paper(500, (0, math.inf), 80, 1100),
    "pca1000_80": _first_paper(1000, (0, math.inf), 80, 2200),
    "pca1000_200": _first_paper(1000, (0, math.inf), 200, 2200),
}
_FILE_ONLY = ("label", "leading")
_GENERATED_ONLY = ("resonance_mass", "zprime")


def catalogue() -> str:
    lines = ["Presets"]
    for name, preset in PRESETS.items():
        ranges = "pT {:g} to {:g}, mass {:g} to {:g} GeV".format(*preset.pt, *preset.mass)
        ranges += (
            f", pile-up {preset.pileup:g} with PUPPI, particles from {preset.min_particle_pt:g} GeV"
            * preset.puppi
        )
        lines.append(f"  {name:<16}{ranges}: {' '.join(dict.fromkeys(preset.processes))}")
    lines.append("Processes, with their labels")
    aliases = {name: f" (also {alias})" for alias, name in ALIASES.items()}
    for name, process in PROCESSES.items():
        origin = f", from a Z' of {process.zprime:g} GeV" if process.zprime else ""
        lines.append(f"  {name:<16}{process.label}  {process.description}{origin}{aliases.get(name, '')}")
    return "\n".join(lines)


def choose_settings(samples: Sequence[str | Path], **options: Any) -> Settings:
    """`samples` is one preset, one event file or several processes. An option that is None is not given."""
    checked = from_keywords(SimulateOptions, options)
    options = {name: value for name, value in vars(checked).items() if options.get(name) is not None}
    names = [ALIASES.get(str(sample).lower(), str(sample).lower()) for sample in samples]
    if len(names) == 1 and names[0] in PRESETS:
        base = PRESETS[names[0]]
    elif names and all(name in PROCESSES for name in names):
        base = _for_processes(names, options.get("zprime"))
    elif len(names) == 1 and Path(samples[0]).is_file():
        base = Settings(event_file=str(Path(samples[0]).absolute()), pt=(200.0, math.inf))
    else:
        raise InputError(_unknown_sample(samples, names))
    for name in options.keys() & _without_effect(base, options):
        raise InputError(f"{flag_of(name)} has no effect on {samples[0]}. Leave it out.")
    settings = replace(replace(base, puppi=False) if options.get("pileup") == 0 else base, **options)
    if settings.events is None and not settings.event_file:
        settings = replace(settings, events=10_000)
    _check(settings)
    return settings


def _without_effect(base: Settings, options: dict[str, Any]) -> set[str]:
    if base.event_file:
        return {*_GENERATED_ONLY} if options.get("pileup") else {*_GENERATED_ONLY, "energy"}
    processes = [PROCESSES[name] for name in base.processes]
    idle = set(_FILE_ONLY)
    if all(process.pythia for process in processes):
        idle.add("zprime")
    if not any(process.resonance and process.resonance.mass == ANY_MASS for process in processes):
        idle.add("resonance_mass")
    return idle


def _for_processes(names: list[str], zprime: float | None) -> Settings:
    processes = [PROCESSES[name] for name in names]
    masses = [zprime] if zprime else [process.zprime for process in processes if process.zprime]
    thresholds = [round(mass / ZPRIME_OVER_PT, 6) for mass in masses]
    thresholds += [process.pt_min for process in processes if process.pt_min]
    if not thresholds:
        return Settings(processes=tuple(names))
    flat = any(process.flat_in_pt for process in processes)
    return Settings(processes=tuple(names), pt=(min(thresholds), 1.3 * max(thresholds) if flat else math.inf))


def _unknown_sample(samples: Sequence[str | Path], names: list[str]) -> str:
    for sample, name in zip(samples, names, strict=True):
        if name not in PROCESSES and name not in PRESETS and not Path(sample).is_file():
            close = difflib.get_close_matches(name, [*PRESETS, *PROCESSES], n=1)
            hint = f"Did you mean {close[0]}? " if close else ""
            return f"{sample}: is no preset, process or file. {hint}`tagforge simulate --list` names them."
    return (
        "Give one preset, one event file, or any number of processes. `tagforge simulate --list` names them."
    )


def _check(settings: Settings) -> None:
    def require(condition: bool, option: str, remedy: str) -> None:
        if not condition:
            value = getattr(settings, option)
            shown = " ".join(f"{end:g}" for end in value) if isinstance(value, tuple) else value
            raise InputError(f"{flag_of(option)} {shown}: {remedy}.")

    few_enough = settings.events is None or settings.shards <= MAX_SHARDS
    require(few_enough, "events", f"give at most {MAX_SHARDS} shards' worth, or raise --shard-events")
    if settings.puppi and (settings.detector or not settings.pileup):
        raise InputError("--puppi works on particle-level pile-up. Give --pileup, and no --detector.")
    if settings.event_file:
        return
    reach = 0.35 * settings.energy
    require(20 <= settings.pt[0] < reach, "pt", f"start between 20 and {reach:g} GeV")
    lightest, heaviest = settings.resonance_mass
    require(
        0 < lightest <= heaviest < reach, "resonance_mass", f"give the lower end first, below {reach:g} GeV"
    )
    require(
        settings.zprime is None or 200 <= settings.zprime < 2 * reach, "zprime", f"give 200 to {2 * reach:g}"
    )
    for name in dict.fromkeys(settings.processes):
        process = PROCESSES[name]
        zprime = None if process.pythia else settings.zprime or process.zprime
        if zprime:
            remedy = (
                f"{name} comes from a Z' of {zprime:g} GeV. Keep {zprime / 2:g} GeV in range, or set --zprime"
            )
            require(zprime / 10 < settings.pt[1] and settings.pt[0] < zprime / 2, "pt", remedy)
        elif process.flat_in_pt or not process.pythia:
            require(
                settings.pt[1] <= reach, "pt", f"{name} is filled evenly, so end at {reach:g} GeV or less"
            )
        if process.resonance and process.resonance.mass == ANY_MASS:
            needed = process.resonance.threshold + HADRONISATION_MARGIN
            require(heaviest >= needed, "resonance_mass", f"{name} needs at least {needed:g} GeV")
