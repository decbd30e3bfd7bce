"""Arrival times in a pipeline, for planning logic before its registers are placed."""

from typing import NamedTuple

from tagforge.compiler.device import Device

Arrival = int  # picoseconds since the clock edge that loaded the input registers
# Nets are planned for before their readers exist.
_USUAL_FANOUT = 3


class Clock(NamedTuple):
    period: int
    start: int  # of a stage, lost to its registers
    end: int
    level: int  # a LUT with the net before it
    column: int  # from the inputs of a column's LUT to its sum
    ripple: int  # and onwards into the next carry cell
    carry_columns: int
    wide_mux: int

    @staticmethod
    def of(device: Device, period: int) -> "Clock":
        """A very fast clock is planned for as a slower one: each adder needs a cycle of its own anyway."""
        delays = device.delays
        level = delays.general_net(_USUAL_FANOUT) + delays.lut
        column = level + delays.dedicated_net + delays.carry_from_data
        ripple = delays.dedicated_net + delays.carry_from_carry
        end = delays.dedicated_net + delays.setup + delays.detour
        period = max(period, delays.clock_to_q + level + column + 32 // device.carry_columns * ripple + end)
        wide_mux = delays.dedicated_net + delays.wide_mux
        return Clock(period, delays.clock_to_q, end, level, column, ripple, device.carry_columns, wide_mux)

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

    def sums(self, operands: list[Arrival], lags: list[int], has_carry: bool) -> list[Arrival]:
        """When each column of an adder is ready. It stays within one stage, with its operands' `lags`."""
        edge = self.edge(max(operands))
        while True:
            ripple, arrivals = edge + self.start, []
            for column, (operand, lag) in enumerate(zip(operands, lags, strict=True), has_carry):
                ripple += self.ripple * (column % self.carry_columns == 0)
                ripple = max(ripple, max(operand, edge + self.start) + lag + self.column)
                arrivals.append(ripple)
            if ripple - edge <= self.period - self.end or max(operands) <= edge + self.start:
                return arrivals
            edge += self.period
