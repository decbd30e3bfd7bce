"""Arrival times in a pipeline, for planning logic before its registers are placed."""

from dataclasses import dataclass
from functools import cache

from tagforge.compiler.device import Device
from tagforge.compiler.scheduling import LEAST_FANOUT, MOST_FANOUT

Arrival = int  # picoseconds since the clock edge that loaded the input registers
# A plan that slips past a clock edge loses a whole adder's time, so plans leave this share of the period.
_CAUTION = 0.03


@dataclass(frozen=True, eq=False)
class Clock:
    period: int
    start: int  # of a stage, lost to its registers
    end: int
    nets: tuple[int, ...]  # by fan-out, up to a register's most
    lut: int
    wide_mux: int
    column: int  # from the net before a column's LUT to its sum
    export: int  # what a three-input adder takes beyond that
    ripple: int  # and onwards into the next carry cell
    carry_columns: int
    has_time_to_export: bool

    @staticmethod
    @cache
    def of(device: Device, period: int) -> "Clock":
        """A very fast clock is planned for as a slower one: each adder needs a cycle of its own anyway."""
        delays = device.delays
        nets = tuple(map(delays.general_net, range(MOST_FANOUT + 1)))
        column = nets[2] + delays.lut + delays.dedicated_net + delays.carry_from_data
        export, ripple = nets[1] + delays.lut, delays.dedicated_net + delays.carry_from_carry
        end = delays.dedicated_net + delays.setup + delays.detour
        one_adder = delays.clock_to_q + nets[MOST_FANOUT] + column + 16 // device.carry_columns * ripple + end
        return Clock(
            period=max(round(period * (1 - _CAUTION)), one_adder),
            start=delays.clock_to_q,
            end=end,
            nets=nets,
            lut=delays.lut,
            wide_mux=delays.dedicated_net + delays.wide_mux,
            column=column,
            export=export,
            ripple=ripple,
            carry_columns=device.carry_columns,
            has_time_to_export=period >= one_adder + export,
        )

    @property
    def level(self) -> int:
        """A LUT with a usual net before it."""
        return self.nets[3] + self.lut

    def edge(self, arrival: Arrival) -> Arrival:
        """The edge that began the stage."""
        return arrival - arrival % self.period

    def left(self, arrival: Arrival) -> int:
        """The time for more logic in this stage."""
        return self.period - self.end - arrival % self.period

    def after(self, arrival: Arrival, net: int, delay: int) -> Arrival:
        """After a net and a cell. Where those start a stage, the register is copied as time allows."""
        if arrival % self.period <= self.start:
            return self.edge(arrival) + self.start + min(net, self.nets[LEAST_FANOUT]) + delay
        if net + delay <= self.left(arrival):
            return arrival + net + delay
        shortest = max(self.nets[LEAST_FANOUT], net + self.nets[2] - self.left(arrival))
        return self.edge(arrival) + self.period + self.start + min(net, shortest, self.nets[-1]) + delay

    def before(self, arrival: Arrival, delay: int) -> Arrival:
        """The latest start for logic that must end by then."""
        if arrival % self.period - delay >= self.start:
            return arrival - delay
        return self.edge(arrival) - self.end - delay

    def sums(
        self, operands: list[Arrival], imports: list[bool], has_carry: bool, is_crowded: bool
    ) -> list[Arrival]:
        """When each column of an adder is ready. It stays within one stage.

        If it `is_crowded`, the registers before it have other readers too.
        """
        edge = self.edge(max(operands))
        while True:
            first = edge + self.start + is_crowded * (self.nets[LEAST_FANOUT] - self.nets[2])
            export = self.export + is_crowded * (self.nets[2] - self.nets[1])
            ripple, arrivals = first, []
            for column, (operand, is_late) in enumerate(zip(operands, imports, strict=True), has_carry):
                ripple += self.ripple * (column % self.carry_columns == 0)
                ripple = max(ripple, max(operand, first) + is_late * export + self.column)
                arrivals.append(ripple)
            if ripple - edge <= self.period - self.end or max(operands) <= edge + self.start + self.nets[-1]:
                return arrivals
            edge += self.period
