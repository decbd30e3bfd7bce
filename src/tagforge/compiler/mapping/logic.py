"""A netlist under construction: it shares equal LUTs and knows when its signals arrive."""

from collections import Counter
from collections.abc import Mapping, Sequence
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


def pins_of(readers: int) -> int:
    """Some of an adder's bits go to two pins."""
    return round(1.2 * readers)


class Logic(Netlist):
    def __init__(self, device: Device, clock: Clock, hurry: bool = False) -> None:
        super().__init__(device)
        self.clock, self.hurry, self.part = clock, hurry, "ports"
        # Known once the logic before a signal has been packed.
        self.arrivals: dict[Signal, Arrival] = {0: 0}
        self.definitions: dict[Signal, Cell] = {}
        # How many readers the bits of words with several are going to have.
        self.expected_readers: dict[Signal, int] = {}
        # How many LUTs read each set of signals.
        self.alike = Counter[tuple[Signal, ...]]()
        self._literals: dict[Lut | Delayed, Literal] = {}
        self._inverters: dict[Literal, Literal] = {}

    @property
    def last_arrival(self) -> Arrival:
        return max((self.arrivals[signal] for signal in self.output_signals), default=0)

    def port(self, port: int, bits: int) -> list[Literal]:
        return [2 * self._define(PortBit(port, place), 0) for place in range(bits)]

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
            earlier = (2 * tap.cycles - 1) * self.clock.stage // 2
            self._literals[tap] = 2 * self._define(tap, max(self.arrivals[source] - earlier, 0))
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

    def chain_lut(self, literals: Sequence[Literal], table: int, inner: Mapping[Signal, Lut]) -> Literal:
        """A LUT for a site of the next chain. It computes those of its inputs that are `inner` itself."""
        signal = self._define(gate := simplified(literals, table))
        if inner:
            self.cells[signal] = substituted(gate, inner)
        return 2 * signal

    def chain(
        self, positions: Sequence[tuple[Literal, Literal]], carry_in: Literal, first_lut: Signal
    ) -> range:
        """The sums of these direct and propagating bits. All signals from `first_lut` on are its own LUTs."""
        direct, propagate = zip(*positions, strict=True)
        sums = range(self.next_signal, self.next_signal + len(positions))
        chain = CarryChain(direct, propagate, carry_in, sums, range(first_lut, sums.start))
        for _ in sums:
            self._define(chain)
        return sums

    def _define(self, cell: Cell, arrival: Arrival | None = None) -> Signal:
        signal = self.add(cell, self.part)
        self.definitions[signal] = cell
        if arrival is not None:
            self.arrivals[signal] = arrival
        return signal
