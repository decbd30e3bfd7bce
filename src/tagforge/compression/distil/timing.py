"""When a student's signals arrive, in picoseconds of logic since the input registers."""

import math
from bisect import insort
from dataclasses import dataclass
from functools import lru_cache

from tagforge.compiler.device import DEFAULT_DEVICE, Delays, device_for
from tagforge.target import Target

_LUT_INPUTS = 6
# The compiler's paths come out a little longer than these.
_USABLE = 0.94


@dataclass(frozen=True, eq=False)
class Timing:
    """A cycle has `stage` picoseconds for logic. What does not fit in one waits for the next."""

    delays: Delays
    stage: float

    @staticmethod
    def of(target: Target) -> "Timing":
        delays = (device_for(target.part) or DEFAULT_DEVICE).delays
        lost = delays.clock_to_q + delays.dedicated_net + delays.setup + delays.detour
        return Timing(
            delays, max(_USABLE * (1000 * target.usable_ns - lost), delays.general_net(4) + delays.lut)
        )

    def cycles(self, arrival: float) -> float:
        """The latency of an output, without the idle end of its last cycle."""
        return 1 + arrival / self.stage

    def _after(self, arrival: float, delay: float) -> float:
        delay = min(delay, self.stage)
        return max(arrival, (math.ceil((arrival + delay) / self.stage) - 1) * self.stage) + delay

    def addressed(self, arrival: float, levels: int) -> float:
        for _ in range(levels):
            arrival = self._after(arrival, self.delays.general_net(2) + self.delays.lut)
        return arrival

    def looked_up(self, arrival: float, width: int, luts: float, readers: int) -> float:
        """A port's register is copied for a large table, and an address that is computed is not."""
        delays = self.delays
        net = delays.general_net(round(luts if arrival else min(luts, 4)))
        muxes = max(width - _LUT_INPUTS, 0) * (delays.dedicated_net + delays.wide_mux)
        return self._after(arrival, net + delays.lut + muxes + delays.general_net(readers) - delays.net)

    def through_unit(self, arrival: float) -> float:
        """Behind the usual clamp and table on a sum."""
        return self.looked_up(self.addressed(arrival, 1), _LUT_INPUTS, 4, 1)

    def added(self, arrivals: list[float]) -> float:
        return _added(self, tuple(sorted(arrivals)))

    def adder(self, arrival: float, operands: int) -> float:
        delays = self.delays
        column = delays.general_net(2) + delays.lut + delays.dedicated_net + delays.carry_from_data
        ripple = delays.dedicated_net + delays.carry_from_carry
        return self._after(arrival, column + ripple / 2 + (operands - 2) * (delays.net + delays.lut))


@lru_cache(maxsize=1 << 12)
def _added(timing: Timing, arrivals: tuple[float, ...]) -> float:
    """The earliest are added first, three at a time, but for two in the first adder or the last."""
    if len(arrivals) < 2:
        return max(arrivals, default=0.0)
    ends = []
    for count in (2, 3):
        waiting = list(arrivals)
        while len(waiting) > 1:
            taken, waiting, count = waiting[:count], waiting[count:], 3
            insort(waiting, timing.adder(taken[-1], len(taken)))
        ends += waiting
    return min(ends)
