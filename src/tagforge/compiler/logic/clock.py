"""Moments in a pipeline, for planning logic before its registers are placed."""

from typing import NamedTuple

from tagforge.compiler import delays

Moment = int  # picoseconds since the clock edge that loaded the input registers
START = delays.CLOCK_TO_Q
LEVEL = delays.GENERAL_NET + delays.LUT
# From the inputs of a column's LUT to its sum, and onwards per four columns.
COLUMN = LEVEL + delays.DEDICATED_NET + delays.CARRY_FROM_DATA
RIPPLE = delays.DEDICATED_NET + delays.CARRY4_FROM_CARRY


class Clock(NamedTuple):
    period: int

    def edge(self, moment: Moment) -> Moment:
        """The edge that began the moment's stage."""
        return moment - moment % self.period

    def left(self, moment: Moment) -> int:
        """The time for more logic in this stage."""
        return self.period - delays.DEDICATED_NET - moment % self.period

    def after(self, moment: Moment, delay: int) -> Moment:
        if delay <= self.left(moment):
            return moment + delay
        return self.edge(moment) + self.period + START + delay

    def before(self, moment: Moment, delay: int) -> Moment:
        """The latest start for logic that must end by then."""
        if moment % self.period - delay >= START:
            return moment - delay
        return self.edge(moment) - delays.DEDICATED_NET - delay

    def sums(self, operands: list[Moment], has_carry: bool) -> list[Moment]:
        """When each column of an adder is ready, given when its operands are. It stays within one stage."""
        edge = self.edge(max(operands))
        while True:
            ripple, moments = edge + START, []
            for column, operand in enumerate(operands, has_carry):
                ripple = max(ripple + RIPPLE * (column % 4 == 0), max(operand, edge + START) + COLUMN)
                moments.append(ripple)
            if ripple - edge <= self.period - delays.DEDICATED_NET or max(operands) <= edge + START:
                return moments
            edge += self.period
