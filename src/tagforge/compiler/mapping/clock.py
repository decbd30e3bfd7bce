"""Arrival times for planning logic. They run on through the stages, as the registers are placed later."""

from dataclasses import dataclass
from functools import cache

from tagforge.compiler.device import Device
from tagforge.compiler.scheduling import LEAST_FANOUT, MOST_FANOUT

Arrival = int  # picoseconds since the input registers gave their words


@dataclass(frozen=True, eq=False)
class Clock:
    stage: int  # the time for logic in one cycle
    nets: tuple[int, ...]  # by fan-out, up to a register's most
    lut: int
    wide_mux: int
    position: int  # from the pins of a chain's LUT to its sum
    ripple: int  # and onwards into the next carry cell
    carry_columns: int
    has_time_to_export: bool  # for a chain to read the second outputs of its own LUTs

    @staticmethod
    @cache
    def of(device: Device, period: int) -> "Clock":
        delays = device.delays
        nets = tuple(map(delays.general_net, range(MOST_FANOUT + 1)))
        position = delays.lut + delays.dedicated_net + delays.carry_from_data
        ripple = delays.dedicated_net + delays.carry_from_carry
        stage = period - delays.clock_to_q - delays.dedicated_net - delays.setup - delays.detour
        one_adder = nets[MOST_FANOUT] + position + ripple
        return Clock(
            stage=max(stage, one_adder),
            nets=nets,
            lut=delays.lut,
            wide_mux=delays.dedicated_net + delays.wide_mux,
            position=position,
            ripple=ripple,
            carry_columns=device.carry_columns,
            has_time_to_export=stage >= one_adder + nets[2] + delays.lut,
        )

    @property
    def level(self) -> int:
        """A LUT with a usual net before it."""
        return self.nets[3] + self.lut

    def at_pin(self, arrival: Arrival, net: int) -> Arrival:
        """The input registers are copied to shorten their nets."""
        return arrival + (net if arrival else min(net, self.nets[LEAST_FANOUT]))
