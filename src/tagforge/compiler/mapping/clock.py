"""Arrival times in a pipeline, for planning logic before its registers are placed."""

from typing import NamedTuple

from tagforge.compiler.device import Device

Arrival = int  # picoseconds since the clock edge that loaded the input registers


class Clock(NamedTuple):
    period: int
    start: int  # of a stage, lost to its registers
    end: int
    level: int  # a LUT with the net before it
    column: int  # from the inputs of a column's LUT to its sum
    ripple: int  # and onwards per four columns

    @staticmethod
    def of(device: Device, period: int) -> "Clock":
        """A very fast clock is planned for as a slower one: each adder needs a cycle of its own anyway."""
        delays = device.delays
        level, ripple = delays.net + delays.lut, delays.dedicated_net + delays.carry_from_carry
        column = level + delays.dedicated_net + delays.carry_from_data
        period = max(period, delays.clock_to_q + column + 8 * ripple)
        return Clock(period, delays.clock_to_q, delays.dedicated_net, level, column, ripple)

    def edge(self, arrival: Arrival) -> Arrival:
        """The edge that began the stage."""
        return arrival - arrival % self.period

    def left(self, arrival: Arrival) -> int:
        """The time for more logic in this stage."""
        return self.period - self.end - arrival % self.period

    def after(self, arrival: Arrival, delay: int) -> Arrival:
        if delay <= self.left(arrival):
            return arrival + delay
        return self.edge(arrival) + self.period + self.start + delay

    def before(self, arrival: Arrival, delay: int) -> Arrival:
        """The latest start for logic that must end by then."""
        if arrival % self.period - delay >= self.start:
            return arrival - delay
        return self.edge(arrival) - self.end - delay

    def sums(self, operands: list[Arrival], has_carry: bool) -> list[Arrival]:
        """When each column of an adder is ready, given when its operands are. It stays within one stage."""
        edge = self.edge(max(operands))
        while True:
            ripple, arrivals = edge + self.start, []
            for column, operand in enumerate(operands, has_carry):
                ripple = max(
                    ripple + self.ripple * (column % 4 == 0), max(operand, edge + self.start) + self.column
                )
                arrivals.append(ripple)
            if ripple - edge <= self.period - self.end or max(operands) <= edge + self.start:
                return arrivals
            edge += self.period
