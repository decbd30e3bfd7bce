"""Differences of angles, sums of products, and the largest of many, on logarithmic codes."""

import math
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from tagforge.circuits.constituents.scales import Point, Scale
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Overflow
from tagforge.ir.ops import Wire


class Angularity(NamedTuple):
    """Σ pT**pt_power × distance**length_power, in GeV and steps of angle.

    A term counts in units of about `least`, and saturates at so many bits.
    """

    pt_power: float
    length_power: int
    least: float
    bits: int


def total(builder: Builder, terms: Sequence[Wire]) -> Wire:
    if len(terms) == 1:
        return terms[0]
    half = len(terms) // 2
    return builder.add(total(builder, terms[:half]), total(builder, terms[half:]))


def largest(builder: Builder, entries: Sequence[tuple[Wire, ...]]) -> tuple[Wire, ...]:
    """The entry whose first wire is the largest. The earliest wins a tie."""
    if len(entries) == 1:
        return entries[0]
    half = len(entries) // 2
    first, second = largest(builder, entries[:half]), largest(builder, entries[half:])
    second_wins = builder.less(first[0], second[0])
    return tuple(builder.select(second_wins, b, a) for a, b in zip(first, second, strict=True))


class Arithmetic:
    def __init__(self, builder: Builder, scale: Scale) -> None:
        self.builder, self.scale = builder, scale
        self.total, self.largest = partial(total, builder), partial(largest, builder)

    def wrapped(self, angle: Wire, drop: int = 0) -> Wire:
        return self.builder.requantize(angle, drop, True, self.scale.angle_bits, overflow=Overflow.WRAP)

    def seen_from(self, point: Point, origin: Point) -> Point:
        eta, phi = (self.wrapped(self.builder.subtract(a, b)) for a, b in zip(point, origin, strict=True))
        return eta, phi

    def lesser(self, a: Wire, b: Wire) -> Wire:
        return self.builder.select(self.builder.less(a, b), a, b)

    def product(self, pt: Wire, length: Wire, pt_power: float = 1, length_power: int = 1) -> Wire:
        """The powers are 0 or powers of two."""
        builder = self.builder
        distance = builder.shift(length, length_power.bit_length() - 1)
        if not pt_power:
            return distance
        weight = builder.shift(pt, round(math.log2(pt_power)))
        return builder.add(builder.select(length, weight, builder.constant(0)), distance)

    def unit(self, kind: Angularity) -> float:
        """What 1 stands for in such a sum."""
        return self._unit_of_code_0(kind) * 2 ** (self._least_code(kind) / self.scale.per_octave)

    def angularity(self, kind: Angularity, pts: Iterable[Wire], lengths: Iterable[Wire]) -> Wire:
        least, per_octave = self._least_code(kind), self.scale.per_octave
        codes = np.arange(least - per_octave, least + per_octave * kind.bits + 1)
        values = np.minimum(np.rint(2.0 ** ((codes - least) / per_octave)), (1 << kind.bits) - 1)
        products = (
            self.product(pt, length, kind.pt_power, kind.length_power)
            for pt, length in zip(pts, lengths, strict=False)
        )
        return self.total([self.builder.table(product, values, codes[0]) for product in products])

    def _unit_of_code_0(self, kind: Angularity) -> float:
        return self.scale.pt_unit**kind.pt_power * self.scale.length_unit**kind.length_power

    def _least_code(self, kind: Angularity) -> int:
        return round(self.scale.per_octave * math.log2(kind.least / self._unit_of_code_0(kind)))
