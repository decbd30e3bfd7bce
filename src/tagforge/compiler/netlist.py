"""A core as single bits: LUTs, wide multiplexers, carry chains and registers.

Signals are numbered in order of definition. A literal is twice a signal's number, plus 1 if inverted.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.device import Device

if TYPE_CHECKING:
    from tagforge.compiler.mapping.logic import Derivation

Signal = int
Literal = int
FALSE, TRUE = 0, 1
# The size of LUT that the mapper plans for. On a device with smaller ones, each is split.
LUT_INPUTS = 6
# The table of (if clear, if set, condition).
CHOOSE = 0b11001010


class PortBit(NamedTuple):
    """`in_valid` is the port after the model's last."""

    port: int
    place: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return ()


class Lut(NamedTuple):
    inputs: tuple[Signal, ...]
    table: int

    @property
    def is_buffer(self) -> bool:
        return len(self.inputs) == 1 and self.table == 0b10


class WideMux(NamedTuple):
    """MUXF7 at level 1, which chooses between two LUTs; or MUXF8 or MUXF9, between two of the level below.

    Nothing else reads those two.
    """

    inputs: tuple[Signal, ...]  # if clear, if set, condition
    level: int


class Position(NamedTuple):
    """One LUT site of a carry chain."""

    direct: Literal
    propagate: Literal
    sum: Signal | None


@dataclass(frozen=True, eq=False)
class CarryChain:
    """Each column adds 1 where `propagate` is set, and else twice `direct`. No literal is inverted.

    `luts` are the signals of the LUTs in the chain's own sites. Others read only their second outputs.
    `sums` are numbered in a row, but for the last of a chain that hands its carry on to another.
    """

    direct: tuple[Literal, ...]
    propagate: tuple[Literal, ...]
    carry_in: Literal
    sums: Sequence[Signal]
    luts: range

    @cached_property
    def inputs(self) -> tuple[Signal, ...]:
        return tuple(bit >> 1 for bit in (*self.direct, *self.propagate, self.carry_in) if bit > TRUE)

    @cached_property
    def positions(self) -> list[Position]:
        """A carry from the fabric takes a position of its own, as its pin is the first column's `direct`."""
        entry = [Position(self.carry_in, FALSE, None)] * (self.carry_in > TRUE)
        return entry + list(map(Position, self.direct, self.propagate, self.sums))

    def up_to(self, last: Signal) -> "CarryChain":
        size = last + 1 - self.sums[0]
        direct = (*self.direct[: size - 1], FALSE)
        return CarryChain(direct, self.propagate[:size], self.carry_in, self.sums[:size], self.luts)

    def split(self, place: int, first_lut: Signal, carry: Signal) -> tuple["CarryChain", "CarryChain"]:
        """The columns below `place`, with one more that gives their `carry`; and the others."""
        (direct, propagate), sums = (
            ((*bits[:place], FALSE) for bits in (self.direct, self.propagate)),
            self.sums,
        )
        below, above = range(self.luts.start, first_lut), range(first_lut, self.luts.stop)
        return (
            CarryChain(direct, propagate, self.carry_in, (*sums[:place], carry), below),
            CarryChain(self.direct[place:], self.propagate[place:], 2 * carry, sums[place:], above),
        )

    def reading(self, source: Callable[[Signal], Signal]) -> "CarryChain":
        def moved(*bits: Literal) -> tuple[Literal, ...]:
            return tuple(bit if bit <= TRUE else 2 * source(bit >> 1) for bit in bits)

        (carry_in,) = moved(self.carry_in)
        return replace(self, direct=moved(*self.direct), propagate=moved(*self.propagate), carry_in=carry_in)


@dataclass(frozen=True)
class Delayed:
    """What a signal was `cycles` ago. It becomes a later tap of that signal's registers."""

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

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return (self.source,)


class Bundle(NamedTuple):
    """Equal lanes, of which a netlist holds only one."""

    number: int
    lanes: int


@dataclass(frozen=True)
class Entry:
    """A wire into a bundle. Each lane gets its own signal among the `inputs`."""

    inputs: tuple[Signal, ...]


@dataclass(frozen=True)
class Exit:
    """A wire out of one lane of a bundle."""

    source: Signal
    lane: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return (self.source,)


Cell = PortBit | Lut | WideMux | CarryChain | Delayed | Register | Entry | Exit


def simplified(literals: Sequence[Literal], table: int) -> Lut:
    """The function over distinct signals, in order, all of which matter."""
    signals = sorted({literal >> 1 for literal in literals} - {0})
    count = len(signals)
    masks = {0: 0} | {signal: truth.variable(k, count) for k, signal in enumerate(signals)}
    arguments = tuple(masks[literal >> 1] ^ truth.ones(count) * (literal & 1) for literal in literals)
    table, kept = truth.shrink(truth.compose(table, arguments, count), count)
    return Lut(tuple(signals[k] for k in kept), table)


def inputs_after(reader: Lut, luts: Mapping[Signal, Lut]) -> set[Signal]:
    """What the reader would read if it computed these LUTs itself."""
    return {own for signal in reader.inputs for own in (luts[signal].inputs if signal in luts else (signal,))}


def substituted(reader: Lut, luts: Mapping[Signal, Lut]) -> Lut:
    inputs = sorted(inputs_after(reader, luts))
    count = len(inputs)
    masks = {source: truth.variable(k, count) for k, source in enumerate(inputs)}
    arguments = tuple(
        truth.compose(lut.table, tuple(masks[own] for own in lut.inputs), count)
        if (lut := luts.get(signal))
        else masks[signal]
        for signal in reader.inputs
    )
    table, kept = truth.shrink(truth.compose(reader.table, arguments, count), count)
    return Lut(tuple(inputs[k] for k in kept), table)


@dataclass(eq=False)
class Netlist:
    """`cells` holds the cell that drives each signal, after those that it reads.

    `pairs` holds the LUTs that share a site, as the outputs O6 and O5 of a LUT6_2. Stage 0 follows the input
    registers. In a folded core `lanes` share each circuit, and their turns add `folding_cycles`.
    A signal in `bundles` stands for one in each lane. Only entries and exits join those to the others.
    """

    device: Device
    cells: dict[Signal, Cell] = field(default_factory=dict)
    parts: dict[Signal, str] = field(default_factory=dict)
    pairs: dict[Signal, Signal] = field(default_factory=dict)
    bundles: dict[Signal, Bundle] = field(default_factory=dict)
    stages: dict[Signal, int] = field(default_factory=dict)
    register_fanouts: dict[Signal, int] = field(
        default_factory=dict
    )  # the most readers of each one's registers
    outputs: list[list[Literal]] = field(default_factory=list)
    in_valid: Signal = 0
    out_valid: Signal = 0
    next_signal: Signal = 1
    lanes: int = 1
    folding_cycles: int = 0
    latency_cycles: int = 0
    derivation: "Derivation | None" = None

    @property
    def chains(self) -> list[CarryChain]:
        return list(dict.fromkeys(cell for cell in self.cells.values() if isinstance(cell, CarryChain)))

    @property
    def output_signals(self) -> set[Signal]:
        return {bit >> 1 for bits in self.outputs for bit in bits if bit > TRUE}

    @property
    def luts(self) -> int:
        return sum(self.bundles[s].lanes if s in self.bundles else 1 for s in self.lut_cells())

    @property
    def crossings(self) -> dict[Signal, Entry | Exit]:
        cells = self.cells.items() if self.bundles else ()
        return {signal: cell for signal, cell in cells if isinstance(cell, Entry | Exit)}

    def lut_cells(self) -> Iterator[Signal]:
        """One signal of each LUT and shift register."""
        halves = set(self.pairs.values())
        for signal, cell in self.cells.items():
            if signal not in halves and (type(cell) is Lut or (type(cell) is Register and cell.cycles > 1)):
                yield signal

    def distinct_cells(self) -> Iterator[tuple[Signal, Cell]]:
        """A carry chain comes once, with the first of its sums."""
        last = None
        for signal, cell in self.cells.items():
            if cell is not last or type(cell) is not CarryChain:
                yield signal, cell
            last = cell

    def private_signals(self, cell: Cell) -> list[Signal]:
        """Those that share the cell's slices and so its stage, in order."""
        if isinstance(cell, WideMux):
            return [s for arm in cell.inputs[:2] for s in (*self.private_signals(self.cells[arm]), arm)]
        return [s for s in cell.luts if s in self.cells] if isinstance(cell, CarryChain) else []

    def fanouts(self) -> Counter[Signal]:
        """The pins that each signal drives. Two LUTs in one site share theirs."""
        pins = Counter(source for _, cell in self.distinct_cells() for source in cell.inputs)
        for first, second in self.pairs.items():
            pins.subtract(set(self.cells[first].inputs).intersection(self.cells[second].inputs))
        return pins

    def hosted_luts(self) -> set[Signal]:
        """The LUTs that sit in a chain's sites. Any other signal reaches `propagate` through an idle LUT."""
        drives = Counter(bit >> 1 for chain in self.chains for bit in chain.propagate)
        luts = {
            signal for signal, count in drives.items() if count == 1 and type(self.cells.get(signal)) is Lut
        }
        return luts.difference(self.pairs.values())

    def invert(self, signal: Signal) -> None:
        """Of a LUT or a wide multiplexer. That cannot invert, so its LUTs do."""
        if isinstance(cell := self.cells[signal], Lut):
            self.cells[signal] = Lut(cell.inputs, cell.table ^ truth.ones(len(cell.inputs)))
        else:
            for arm in cell.inputs[:2]:
                self.invert(arm)

    def add(self, cell: Cell, part: str) -> Signal:
        signal = self.next_signal
        self.next_signal += 1
        self.cells[signal], self.parts[signal] = cell, part
        return signal
