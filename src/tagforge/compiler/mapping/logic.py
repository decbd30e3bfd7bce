"""A netlist under construction: it shares equal LUTs and knows when its signals arrive."""

from collections.abc import Sequence

from tagforge.compiler import truth
from tagforge.compiler.device import Device
from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.netlist import (
    FALSE,
    TRUE,
    CarryChain,
    Cell,
    Delayed,
    Literal,
    Lut,
    Netlist,
    PortBit,
    Signal,
    simplified,
)


class Logic(Netlist):
    def __init__(self, device: Device, clock: Clock) -> None:
        super().__init__(device)
        self.clock, self.part = clock, "ports"
        # Known once the logic before a signal has been packed.
        self.arrivals: dict[Signal, Arrival] = {0: clock.start}
        self._literals: dict[Lut | Delayed, Literal] = {}
        self._inverters: dict[Literal, Literal] = {}

    @property
    def last_arrival(self) -> Arrival:
        return max((self.arrivals[signal] for signal in self.output_signals), default=self.clock.start)

    def port(self, port: int, bits: int) -> list[Literal]:
        return [2 * self._define(PortBit(port, place), self.clock.start) for place in range(bits)]

    def lut(self, literals: Sequence[Literal], table: int) -> Literal:
        gate = simplified(literals, table)
        if len(gate.inputs) < 2:
            return 2 * sum(gate.inputs) + (gate.table & 1)
        if len(gate.inputs) > self.device.lut_inputs:
            *rest, top = (2 * signal for signal in gate.inputs)
            high, low = divmod(gate.table, 1 << (1 << len(rest)))
            return self.choose(top, self.lut(rest, high), self.lut(rest, low))
        if gate not in self._literals:
            self._literals[gate] = literal = 2 * self._define(gate)
            self._literals[Lut(gate.inputs, gate.table ^ truth.ones(len(gate.inputs)))] = literal + 1
        return self._literals[gate]

    def delayed(self, literal: Literal, cycles: int) -> Literal:
        """The literal must have been timed."""
        if literal <= TRUE:
            return literal
        cell = self.cells[literal >> 1]
        source, before = (cell.source, cell.cycles) if isinstance(cell, Delayed) else (literal >> 1, 0)
        tap = Delayed(source, before + cycles)
        if tap not in self._literals:
            edge = self.clock.edge(self.arrivals[source]) - (tap.cycles - 1) * self.clock.period
            is_port = isinstance(self.cells[source], PortBit)
            self._literals[tap] = 2 * self._define(tap, self.clock.start + (0 if is_port else max(edge, 0)))
        return self._literals[tap] ^ literal & 1

    def choose(self, condition: Literal, if_set: Literal, if_clear: Literal) -> Literal:
        return self.lut((if_clear, if_set, condition), 0b11001010)

    def any_of(self, literals: Sequence[Literal]) -> Literal:
        bits = sorted(set(literals) - {FALSE})
        while len(bits) > self.device.lut_inputs:
            bits = [*bits[self.device.lut_inputs :], self.any_of(bits[: self.device.lut_inputs])]
        return self.lut(bits, truth.ones(len(bits)) - 1)

    def upright(self, literal: Literal) -> Literal:
        """For a reader that is not a LUT and so cannot invert."""
        if literal <= TRUE or not literal & 1:
            return literal
        if literal not in self._inverters:
            self._inverters[literal] = 2 * self._define(Lut((literal >> 1,), 0b01))
        return self._inverters[literal]

    def adder(
        self,
        direct: Sequence[Literal],
        second: Sequence[Literal],
        carry_in: Literal,
        arrivals: Sequence[Arrival],
    ) -> list[Literal]:
        """The sum, with as many bits as there are columns."""
        carry_in, *direct = map(self.upright, (carry_in, *direct))
        pairs = zip(direct, second, strict=True)
        gates = [simplified(pair, 0b0110) for pair in pairs]
        propagate = [
            self.upright(self.lut([2 * s for s in gate.inputs], gate.table))
            if len(gate.inputs) < 2
            else FALSE
            for gate in gates
        ]
        # The columns' own LUTs come after all that the adder reads.
        luts = []
        for column, gate in enumerate(gates):
            if len(gate.inputs) == 2:
                luts.append(self._define(gate))
                propagate[column] = 2 * luts[-1]
        results = range(self.next_signal, self.next_signal + len(propagate))
        adder = CarryChain(tuple(direct), tuple(propagate), carry_in, results, tuple(luts))
        return [2 * self._define(adder, arrival) for arrival in arrivals]

    def _define(self, cell: Cell, arrival: Arrival | None = None) -> Signal:
        signal = self.add(cell, self.part)
        if arrival is not None:
            self.arrivals[signal] = arrival
        return signal
