"""Integers as bits. Every bit counts upwards, and one constant offset carries the sign."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from tagforge.compiler.netlist import FALSE, TRUE, Literal, Signal
from tagforge.ir.fixed import Range

# An alignment that asks for plain two's complement.
EXACT = 128


@dataclass(frozen=True)
class Word:
    """`offset` plus the unsigned number that `bits` spell, lowest first."""

    bits: tuple[Literal, ...]
    offset: int = 0

    @staticmethod
    def of_twos(bits: Sequence[Literal], signed: bool) -> "Word":
        return Word((*bits[:-1], bits[-1] ^ 1), -(1 << len(bits) - 1)) if signed else Word(tuple(bits))

    def is_aligned(self, alignment: int) -> bool:
        """Whether that many low bits of the value can be read off without an addition."""
        return self.offset % (1 << min(alignment, max(len(self.bits) - 1, 0))) == 0

    def twos(self, count: int) -> list[Literal]:
        """The value's low bits in two's complement. The word must be aligned that far."""
        *bits, top = self.bits or (FALSE,)
        if_clear = self.offset >> len(bits)
        for k in range(count - len(bits)):
            clear = if_clear >> k & 1
            bits.append(clear if clear == (if_clear + 1) >> k & 1 else top ^ clear)
        return bits[:count]

    def within(self, bounds: Range) -> "Word":
        """Without the top bits that are always 0."""
        bits = list(self.bits[: (bounds.high - self.offset).bit_length()])
        offset = self.offset
        while bits and bits[-1] <= TRUE:
            offset += bits.pop() << len(bits)
        return Word(tuple(bits), offset)


@dataclass
class Sum:
    """Weighted signals and a constant, not yet added up."""

    weights: dict[Signal, int] = field(default_factory=dict)
    constant: int = 0

    def add_bit(self, literal: Literal, weight: int) -> None:
        if literal & 1:
            self.constant += weight
            weight = -weight
        if literal > TRUE:
            self.weights[literal >> 1] = self.weights.get(literal >> 1, 0) + weight

    def add(self, value: "Word | Sum", factor: int = 1) -> "Sum":
        if isinstance(value, Word):
            self.constant += factor * value.offset
            for place, bit in enumerate(value.bits):
                self.add_bit(bit, factor << place)
        else:
            self.constant += factor * value.constant
            for signal, weight in value.weights.items():
                self.weights[signal] = self.weights.get(signal, 0) + factor * weight
        return self
