"""The part, the clock and the budget that a core must meet."""

import math
import re
from dataclasses import dataclass

from tagforge.errors import InputError, flag_of

BUNCH_CROSSING_NS = 25.0
_MOST_CYCLES = 500


@dataclass(frozen=True)
class Capacity:
    lut: int
    ff: int
    dsp: int
    bram18: int


_CAPACITIES = {
    "xcvu13p": Capacity(1_728_000, 3_456_000, 12_288, 5_376),
    "xcvu9p": Capacity(1_182_240, 2_364_480, 6_840, 4_320),
    "xcku15p": Capacity(522_720, 1_045_440, 1_968, 1_968),
}


@dataclass(frozen=True)
class Target:
    part: str = "xcvu13p-flga2577-2-e"
    clock_mhz: float = 360.0
    budget_ns: float = 100.0
    max_luts: int | None = None
    ii: int = 1
    timing_margin: float = 0.1
    latency_cycles: int | None = None

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", self.part):
            raise InputError(f"{self.part!r} is not a part name. Give one such as {Target.part}.")
        for name in ("clock_mhz", "budget_ns", "max_luts", "ii", "latency_cycles"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"{flag_of(name)} is {value}. Give a positive number.")
        if (self.latency_cycles or 0) > _MOST_CYCLES:
            raise InputError(f"--latency-cycles is {self.latency_cycles}. Give at most {_MOST_CYCLES}.")
        if not 0 <= self.timing_margin < 1:
            raise InputError(f"--timing-margin is {self.timing_margin}. Give a share of the period below 1.")

    @property
    def clock_ns(self) -> float:
        return 1000.0 / self.clock_mhz

    @property
    def usable_ns(self) -> float:
        """What the slowest path may take."""
        return self.clock_ns * (1 - self.timing_margin)

    @property
    def budget_cycles(self) -> int:
        """Budgets are compared in whole cycles: 100 ns at 360 MHz is exactly 36."""
        return math.floor(self.budget_ns * self.clock_mhz / 1000.0 + 1e-6)

    @property
    def capacity(self) -> Capacity | None:
        """The part's resources, where tagforge knows them."""
        return _CAPACITIES.get(self.part.lower().split("-")[0])

    @property
    def most_resources(self) -> Capacity:
        """A part of unknown size is taken for the largest known."""
        return self.capacity or max(_CAPACITIES.values(), key=lambda each: each.lut)
