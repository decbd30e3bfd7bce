"""A core as single bits: LUTs, carry chains and registers.

Signals are numbered in order of definition. A literal is twice a signal's number, plus 1 if inverted.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.device import Device

Signal = int
Literal = int
FALSE, TRUE = 0, 1
# The size of LUT that the mapper plans for. A device with smaller ones gets each split.
LUT_INPUTS = 6
# Yosys builds no carry chain for fewer columns.
SHORTEST_CHAIN = 3


class PortBit(NamedTuple):
    port: int
    place: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return ()


class Lut(NamedTuple):
    inputs: tuple[Signal, ...]
    table: int


@dataclass(frozen=True, eq=False)
class CarryChain:
    """Its literals are constant or not inverted.

    Column k adds `direct[k]` and a second bit, which is known only through `propagate[k]`: the two bits'
    exclusive or. That leaves the second bit five inputs of the column's LUT.
    """

    direct: tuple[Literal, ...]
    propagate: tuple[Literal, ...]
    carry_in: Literal
    sums: range
    luts: tuple[Signal, ...]

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return tuple(bit >> 1 for bit in (*self.direct, *self.propagate, self.carry_in) if bit > TRUE)

    def up_to(self, result: Signal) -> "CarryChain":
        size = max(result + 1 - self.sums.start, SHORTEST_CHAIN)
        propagate = self.propagate[:size]
        luts = tuple(signal for signal in self.luts if 2 * signal in propagate)
        return CarryChain(self.direct[:size], propagate, self.carry_in, self.sums[:size], luts)


@dataclass(frozen=True)
class Delayed:
    """What a signal was `cycles` ago: a later tap of its pipeline registers."""

    source: Signal
    cycles: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return (self.source,)


@dataclass(frozen=True)
class Register:
    """A flip-flop or, for several `cycles`, a shift-register LUT."""

    source: Signal
    cycles: int = 1
    in_delay_line: bool = False

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return (self.source,)


Cell = PortBit | Lut | CarryChain | Delayed | Register


def simplified(literals: Sequence[Literal], table: int) -> Lut:
    """The function over distinct signals, in order, all of which matter."""
    signals = sorted({literal >> 1 for literal in literals} - {0})
    count = len(signals)
    masks = {0: 0} | {signal: truth.variable(k, count) for k, signal in enumerate(signals)}
    arguments = tuple(masks[literal >> 1] ^ truth.ones(count) * (literal & 1) for literal in literals)
    table, kept = truth.shrink(truth.compose(table, arguments, count), count)
    return Lut(tuple(signals[k] for k in kept), table)


@dataclass(eq=False)
class Netlist:
    """`cells` holds the cell that drives each signal, after those that it reads.

    Stage 0 follows the input registers. In a folded core `lanes` share each circuit, and their turns add
    `folding_cycles` to the latency.
    """

    device: Device
    cells: dict[Signal, Cell] = field(default_factory=dict)
    parts: dict[Signal, str] = field(default_factory=dict)
    outputs: list[list[Literal]] = field(default_factory=list)
    stages: dict[Signal, int] = field(default_factory=dict)
    next_signal: Signal = 1
    lanes: int = 1
    folding_cycles: int = 0
    latency_cycles: int = 0

    @property
    def chains(self) -> list[CarryChain]:
        return list(dict.fromkeys(cell for cell in self.cells.values() if isinstance(cell, CarryChain)))

    @property
    def output_signals(self) -> set[Signal]:
        return {bit >> 1 for bits in self.outputs for bit in bits if bit > TRUE}

    @property
    def luts(self) -> int:
        return sum(isinstance(cell, Lut) for cell in self.cells.values())

    def add(self, cell: Cell, part: str) -> Signal:
        signal = self.next_signal
        self.next_signal += 1
        self.cells[signal], self.parts[signal] = cell, part
        return signal
