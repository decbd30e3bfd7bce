"""A netlist under construction: it shares equal LUTs and knows when its signals arrive."""

from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.device import Device
from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import (
    CHOOSE,
    FALSE,
    TRUE,
    CarryChain,
    Cell,
    Delayed,
    Entry,
    Exit,
    Literal,
    Lut,
    Netlist,
    PortBit,
    Signal,
    inputs_after,
    simplified,
    substituted,
)
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# These multiples of the lowered model's wires add up to this value.
Claim = tuple[dict[Wire, int], Word | Sum]


class Derivation(NamedTuple):
    """How the logic came about, for the proof: each cell and output as first defined, before any packing."""

    model: Model
    definitions: dict[Signal, Cell]
    claims: list[Claim]
    outputs: list[list[Literal]]


class Source(Enum):
    """Where a carry chain gets a column's direct bit from."""

    PIN = auto()
    OWN_LUT = auto()
    LUT_BELOW = auto()


class Column(NamedTuple):
    """Two bits to add. The column's LUT computes those of them that are `inner` itself."""

    direct: Literal
    second: Literal
    source: Source
    inner: Mapping[Signal, Lut]


class Logic(Netlist):
    def __init__(self, device: Device, clock: Clock, hurry: bool = False) -> None:
        super().__init__(device)
        self.clock, self.hurry, self.part = clock, hurry, "ports"
        # Known once the logic before a signal has been packed.
        self.arrivals: dict[Signal, Arrival] = {0: clock.start}
        self.definitions: dict[Signal, Cell] = {}
        # The fan-out that the bits of words with many readers are going to have.
        self.expected_pins: dict[Signal, int] = {}
        # How many LUTs read each set of signals.
        self.alike = Counter[tuple[Signal, ...]]()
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
            self.alike[gate.inputs] += 1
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
        return self.lut((if_clear, if_set, condition), CHOOSE)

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

    def as_signal(self, literal: Literal) -> Signal:
        return self._define(Lut((), literal)) if literal <= TRUE else self.upright(literal) >> 1

    def crossing(self, cell: Entry | Exit) -> Signal:
        """Its inputs must have been timed."""
        return self._define(cell, max(self.arrivals[source] for source in cell.inputs))

    def adder(
        self, columns: Sequence[Column], carry_in: Literal, arrivals: Sequence[Arrival]
    ) -> list[Literal]:
        """The sum, with as many bits as there are columns.

        Each column gets a LUT for `propagate`, and one for its direct bit unless that comes by its pin.
        """
        carry_in = self.upright(carry_in)
        first, direct, propagate = self.next_signal, [], list[Literal]()
        for bit, second, source, inner in columns:
            if second <= TRUE and source is Source.PIN:
                bit, second = second, bit
            if bit > TRUE and (source is not Source.PIN or bit & 1):
                bit = 2 * self._define(simplified([bit], 0b10))
                self._fuse(bit >> 1, inner)
            direct.append(bit)
            signal = self._define(simplified((bit, second), 0b0110))
            if bit >> 1 >= first and source is not Source.LUT_BELOW:
                self._pair(signal, bit >> 1, inner)
            else:
                self._fuse(signal, {s: lut for s, lut in inner.items() if s == second >> 1})
                if bit >> 1 >= first:
                    self._pair(propagate[-1] >> 1, bit >> 1, {})
            propagate.append(2 * signal)
        sums = range(self.next_signal, self.next_signal + len(columns))
        chain = CarryChain(tuple(direct), tuple(propagate), carry_in, sums, range(first, sums.start))
        return [2 * self._define(chain, arrival) for arrival in arrivals]

    def _fuse(self, signal: Signal, inner: Mapping[Signal, Lut]) -> None:
        lut = self.cells[signal]
        assert isinstance(lut, Lut)
        if inner and len(inputs_after(lut, inner)) <= self.device.lut_inputs:
            self.cells[signal] = substituted(lut, inner)

    def _pair(self, signal: Signal, half: Signal, inner: Mapping[Signal, Lut]) -> None:
        """The site of a column's LUT also gives `half`, if it has the inputs for both."""
        lut, other = self.cells[signal], self.cells[half]
        assert isinstance(lut, Lut) and isinstance(other, Lut)
        both = substituted(lut, {**inner, half: other})
        if len({*both.inputs, *other.inputs}) < self.device.lut_inputs and signal not in self.pairs:
            self.cells[signal], self.pairs[signal] = both, half
        else:
            self._fuse(signal, inner)

    def _define(self, cell: Cell, arrival: Arrival | None = None) -> Signal:
        signal = self.add(cell, self.part)
        self.definitions[signal] = cell
        if arrival is not None:
            self.arrivals[signal] = arrival
        return signal
