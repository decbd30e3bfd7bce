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
    position: int  # from the pins of a chain's LUT to its sum
    ripple: int  # and onwards into the next carry cell
    carry_columns: int
    has_time_to_export: bool

    @staticmethod
    @cache
    def of(device: Device, period: int) -> "Clock":
        """A very fast clock is planned for as a slower one: each adder needs a cycle of its own anyway."""
        delays = device.delays
        nets = tuple(map(delays.general_net, range(MOST_FANOUT + 1)))
        position = delays.lut + delays.dedicated_net + delays.carry_from_data
        export, ripple = nets[2] + delays.lut, delays.dedicated_net + delays.carry_from_carry
        end = delays.dedicated_net + delays.setup + delays.detour
        one_adder = (
            delays.clock_to_q + nets[MOST_FANOUT] + position + 16 // device.carry_columns * ripple + end
        )
        return Clock(
            period=max(round(period * (1 - _CAUTION)), one_adder),
            start=delays.clock_to_q,
            end=end,
            nets=nets,
            lut=delays.lut,
            wide_mux=delays.dedicated_net + delays.wide_mux,
            position=position,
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

    def at_pin(self, arrival: Arrival, net: int) -> Arrival:
        """When a signal reaches an adder, which needs time after it within the stage."""
        return self.after(arrival, net, self.position) - self.position

    def with_second_pin(self, ready: Arrival, net: int) -> tuple[Arrival, int]:
        """One more pin slows a net of a single pin the most."""
        slower = (self.nets[2] - self.nets[1]) // (1 if net <= self.nets[1] else 3)
        return ready + slower, net + slower

    def ripples(self, first: int, count: int) -> int:
        """What these positions of a chain lose between its carry cells."""
        return self.ripple * sum(place % self.carry_columns == 0 for place in range(first, first + count))

    def in_one_stage(
        self, pins: list[tuple[Arrival, int]], delay: int, spare: int = 0
    ) -> tuple[Arrival, Arrival]:
        """The edge before a cell, and when it is ready. A pin has a time, and a net after a register."""
        last = max((ready for ready, _ in pins), default=0)
        edge = self.edge(max(last, 0))
        first = self.start + max((net for _, net in pins), default=0)
        if last > edge + self.start + self.nets[-1] and self.left(last) < delay + spare:
            edge += self.period
        return edge, max(last, edge + first) + delay
