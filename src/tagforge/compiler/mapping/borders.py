"""Carries values into the one lane that stands for a bundle, and out of it for each of the lanes."""

from collections.abc import Container, Sequence

from tagforge.compiler.mapping.logic import Claim, Logic
from tagforge.compiler.mapping.packing import settle
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import TRUE, Entry, Exit, Literal, Lut, Signal
from tagforge.compiler.unrolling import LANE_STRIDE
from tagforge.ir.ops import Wire


class Border:
    def __init__(self, logic: Logic, fusible: Container[Signal]) -> None:
        self.entries: list[Signal] = []
        self.copied: list[Signal] = []
        self._logic, self._fusible = logic, fusible
        self._signals: dict[Entry | Exit, Signal] = {}

    def entered(self, words: Sequence[Word]) -> Word:
        """From one word for each lane, all with the same offset and length."""
        settle(self._logic, (bit >> 1 for word in words for bit in word.bits))
        return Word(
            tuple(map(self._entered, zip(*(word.bits for word in words), strict=True))), words[0].offset
        )

    def left(self, value: Word | Sum, lane: int) -> Word | Sum:
        bits = value.bits if isinstance(value, Word) else [2 * signal for signal in value.weights]
        settle(self._logic, (own for bit in bits if bit > TRUE for own in self._leaving(bit >> 1)))
        bits = [self._left(bit, lane) for bit in bits]
        if isinstance(value, Word):
            return Word(tuple(bits), value.offset)
        total = Sum(constant=value.constant)
        for bit, weight in zip(bits, value.weights.values(), strict=True):
            total.add_bit(bit, weight)
        return total

    def _entered(self, bits: tuple[Literal, ...]) -> Literal:
        if len(set(bits)) == 1 and bits[0] <= TRUE:
            return bits[0]
        logic, inverted = self._logic, int(all(bit & 1 for bit in bits))
        sources = tuple(logic.as_signal(bit ^ inverted) for bit in bits)
        settle(logic, sources)
        self.entries.append(signal := self._signal(Entry(sources)))
        return 2 * signal + inverted

    def _leaving(self, signal: Signal) -> tuple[Signal, ...]:
        """A LUT that the next adder could compute itself is made outside the lane."""
        is_open = signal in self._fusible and signal not in self._logic.arrivals
        return self._logic.cells[signal].inputs if is_open else (signal,)

    def _left(self, bit: Literal, lane: int) -> Literal:
        if bit <= TRUE:
            return bit
        logic, leaving = self._logic, self._leaving(bit >> 1)
        outside = [
            2
            * (
                cell.inputs[lane]
                if isinstance(cell := logic.cells[s], Entry)
                else self._signal(Exit(s, lane))
            )
            for s in leaving
        ]
        if leaving == (bit >> 1,):
            return outside[0] ^ bit & 1
        gate, first = logic.cells[bit >> 1], logic.next_signal
        assert isinstance(gate, Lut)
        logic.part = logic.parts[bit >> 1]
        copy = logic.lut(outside, gate.table)
        self.copied += range(first, logic.next_signal)
        return copy ^ bit & 1

    def _signal(self, cell: Entry | Exit) -> Signal:
        if cell not in self._signals:
            self._signals[cell] = self._logic.crossing(cell)
        return self._signals[cell]


def in_lane(claim: Claim, wires: dict[Wire, Wire], lane: int) -> Claim:
    """What is claimed of a bundle's first lane, for another whose `wires` stand in place of the first's."""
    own, value = claim[0], Sum().add(claim[1])
    weights = {signal + lane * LANE_STRIDE: weight for signal, weight in value.weights.items()}
    return {wires.get(wire, wire): factor for wire, factor in own.items()}, Sum(weights, value.constant)
