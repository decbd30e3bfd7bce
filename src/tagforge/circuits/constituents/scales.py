"""Momenta and distances as logarithmic codes, so that a product is a short sum. Code 0 stands for nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from tagforge.circuits.logarithm import choose, log_code, logarithm
from tagforge.circuits.slots import PT_TYPE
from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire

Point = tuple[Wire, Wire]

# Angles keep this many of their port's bits, which reach to ±1.1.
REACH_BITS = 9


@dataclass(frozen=True)
class Scale:
    """A code c stands for about unit × 2**(c / per_octave): GeV for a pT, and steps of angle for a length."""

    per_octave: int
    angle_drop: int
    pt_unit: float
    length_unit: float
    pt_code: Callable[[Builder, Wire], Wire]
    length_code: Callable[[Builder, Point], Wire]

    @property
    def angle_bits(self) -> int:
        return REACH_BITS - self.angle_drop


_HALF_OCTAVES = log_code(np.arange(128), 1, 0, 7)


def _half_octaves(builder: Builder, word: Wire, drop: int) -> Wire:
    """Of up to 13 bits above `drop`."""
    low = builder.table(builder.bit_field(word, drop, 7), _HALF_OCTAVES)
    high = builder.shift(word, -drop - 6)
    return builder.select(builder.shift(high, -1), builder.table(high, _HALF_OCTAVES + 12), low)


def _sizes(width: int) -> list[int]:
    """For a sign above `width` bits: those bits, inverted if it is negative."""
    return [*range(1 << width), *reversed(range(1 << width))]


def _signed_fields(builder: Builder, point: Point, sign: int, place: int, width: int) -> Wire:
    fields = [(sign, 1), (place, width)]
    return builder.concatenate(
        [(builder.bit_field(angle, lowest, bits), bits) for angle in point for lowest, bits in fields]
    )


@cache
def _length_bits(width: int) -> list[int]:
    """The larger size's low bit, also set if both have the high."""
    return [(max(a, b) | (a & b) >> 1) & 1 for a in _sizes(width) for b in _sizes(width)]


def _coarse_length(builder: Builder, point: Point) -> Wire:
    """Close to the Euclidean length, from one LUT per bit and no carry."""
    sign, bits = REACH_BITS - 2, []
    for place in reversed(range(sign)):
        width = min(2, sign - place)
        bits.append(
            (builder.table(_signed_fields(builder, point, sign, place, width), _length_bits(width)), 1)
        )
    return _half_octaves(builder, builder.concatenate(bits), 0)


_LEADING_BITS = 3
_CENTRES = np.arange(1 << _LEADING_BITS) + 0.5
# Lowered by 2, so that the longest length's code fits five bits.
_HYPOTENUSES = np.maximum(np.floor(4 * np.log2(np.hypot.outer(_CENTRES, _CENTRES))) - 2, 1).ravel()
_HYPOTENUSES[0] = 0


def _fine_length(builder: Builder, point: Point) -> Wire:
    """Both sizes are shifted alike until the larger has three bits, and one table gives their hypotenuse."""
    sign, shifts = REACH_BITS - 1, REACH_BITS - 1 - _LEADING_BITS
    either = [a | b for a in _sizes(1) for b in _sizes(1)]
    high_bits = [
        (builder.table(_signed_fields(builder, point, sign, place, 1), either), 1)
        for place in reversed(range(_LEADING_BITS, sign))
    ]
    shift = builder.table(builder.concatenate(high_bits), [high.bit_length() for high in range(1 << shifts)])
    sizes = []
    for angle in point:
        field = choose(
            builder, shift, [builder.bit_field(angle, k, _LEADING_BITS) for k in range(shifts + 1)]
        )
        signed = builder.concatenate([(builder.bit_field(angle, sign, 1), 1), (field, _LEADING_BITS)])
        sizes.append((builder.table(signed, _sizes(_LEADING_BITS)), _LEADING_BITS))
    return builder.add(builder.table(builder.concatenate(sizes), _HYPOTENUSES), builder.shift(shift, 2))


COARSE = Scale(2, 1, 0.6, 2.62, lambda builder, pt: _half_octaves(builder, pt, 1), _coarse_length)
FINE = Scale(4, 0, 0.568, 1.54, lambda builder, pt: logarithm(builder, pt, 2, 0, PT_TYPE.bits), _fine_length)
