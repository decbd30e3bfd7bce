"""Signals, which are wires with a binary point, and exact arithmetic on arrays of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.builder import Builder
from tagforge.ir.fixed import MAX_BITS, Overflow, Range, Rounding
from tagforge.ir.ops import Wire

Array = NDArray[np.float64]
_NO_BITS = -1000


class Signal(NamedTuple):
    wire: Wire
    frac: int


def port_signals(builder: Builder) -> list[Signal]:
    return [Signal(wire, port.type.frac) for wire, port in zip(builder.inputs, builder.ports, strict=True)]


def aligned(builder: Builder, signals: Sequence[Signal]) -> tuple[list[Wire], int]:
    """The same values with one binary point."""
    frac = max(signal.frac for signal in signals)
    return [builder.shift(signal.wire, frac - signal.frac) for signal in signals], frac


def clamp(
    builder: Builder, wire: Wire, low: int, high: int, drop: int = 0, rounding: Rounding = Rounding.TRN
) -> Wire:
    """Round away `drop` bits and keep the result between `low` and `high`."""
    if low == high:
        return builder.constant(low)
    limits = Range(low, high)
    if drop or not limits.covers(builder.ranges[wire]):
        overflow = Overflow.SAT_SYM if low == -high else Overflow.SAT
        wire = builder.requantize(wire, drop, limits.signed, min(limits.bits, MAX_BITS), rounding, overflow)
    if builder.ranges[wire].high > high:
        wire = builder.select(builder.less(wire, builder.constant(high)), wire, builder.constant(high))
    if builder.ranges[wire].low < low:
        wire = builder.select(builder.less(wire, builder.constant(low)), builder.constant(low), wire)
    return wire


def exact_fracs(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """The fractional bits that each number needs; 0 needs next to none."""
    mantissas, exponents = np.frexp(values)
    integers = np.ldexp(mantissas, 53).astype(np.int64)
    return np.where(values == 0, _NO_BITS, 54 - exponents - np.frexp(integers & -integers)[1])


def limits(builder: Builder, signals: Sequence[Signal]) -> Array:
    """Two rows: each signal's least value and its greatest."""
    return np.array([[math.ldexp(end, -frac) for end in builder.ranges[wire]] for wire, frac in signals]).T


def constant_signal(builder: Builder, value: float) -> Signal:
    frac = _frac_of(value) if value else 0
    return Signal(builder.constant(round(math.ldexp(value, frac))), frac)


def shortened(builder: Builder, signal: Signal, frac: int) -> Signal:
    """Rounded down to at most `frac` fractional bits."""
    return Signal(builder.shift(signal.wire, frac - signal.frac), frac) if frac < signal.frac else signal


def affine(builder: Builder, signal: Signal, gain: float, offset: float) -> Signal:
    """`signal * gain + offset`, with every bit."""
    if not gain:
        return constant_signal(builder, offset)
    wire, frac = signal.wire, signal.frac + _frac_of(gain)
    if (factor := round(math.ldexp(gain, _frac_of(gain)))) != 1:
        wire = builder.multiply(wire, builder.constant(factor))
    if not offset:
        return Signal(wire, frac)
    wires, frac = aligned(builder, [Signal(wire, frac), constant_signal(builder, offset)])
    return Signal(builder.add(*wires), frac)


def weighted_sums(
    builder: Builder,
    signals: Sequence[Signal],
    weights: Array,
    biases: Array,
    fracs: NDArray[np.int64] | None = None,
) -> list[Signal]:
    """`signals @ weights + biases`: with every bit, or rounded to `fracs`."""
    low, high = limits(builder, signals)
    biases = biases + np.where(low == high, low, 0) @ weights
    read = np.flatnonzero((low != high) & weights.any(axis=1)).tolist()
    weights, input_fracs = weights[read], np.array([signals[k].frac for k in read], np.int64)[:, None]
    sum_fracs = (exact_fracs(weights) + input_fracs).max(axis=0, initial=_NO_BITS)
    wanted = exact_fracs(biases) if fracs is None else np.minimum(exact_fracs(biases), fracs)
    sum_fracs = np.maximum(sum_fracs, wanted)
    sum_fracs[sum_fracs < _NO_BITS // 2] = 0
    fracs = sum_fracs if fracs is None else np.minimum(fracs, sum_fracs)
    # Half a step in the bias turns the cut that follows into rounding.
    offsets = np.round(np.ldexp(biases, sum_fracs) + (2.0 ** (sum_fracs - fracs) - 1) / 2)
    wires = _sums(
        builder, [signals[k].wire for k in read], np.ldexp(weights, sum_fracs - input_fracs).T, offsets
    )
    return [
        shortened(builder, Signal(wire, sum_frac), frac)
        for wire, sum_frac, frac in zip(wires, sum_fracs.tolist(), fracs.tolist(), strict=True)
    ]


def _sums(builder: Builder, wires: list[Wire], rows: Array, offsets: Array) -> list[Wire]:
    """A dense node, unless it would only scale one wire or add a few."""
    varies = np.count_nonzero(rows, axis=1) > 0
    if len(wires) > 1 and (varies.sum() > 1 or (np.abs(np.frexp(rows)[0]) > 0.5).any()):
        sums = iter(builder.dense(wires, rows[varies].tolist(), offsets[varies].tolist()))
        return [
            next(sums) if k else builder.constant(offset) for k, offset in zip(varies, offsets, strict=True)
        ]
    results = []
    for row, offset in zip(rows.tolist(), offsets.tolist(), strict=True):
        added, subtracted = [builder.constant(offset)], list[Wire]()
        for wire, weight in zip(wires, row, strict=True):
            if weight:
                term, frac = affine(builder, Signal(wire, 0), abs(weight), 0.0)
                (added if weight > 0 else subtracted).append(builder.shift(term, -frac))
        results.append(builder.subtract(balanced_sum(builder, added), balanced_sum(builder, subtracted)))
    return results


def balanced_sum(builder: Builder, wires: Sequence[Wire]) -> Wire:
    if len(wires) <= 1:
        return wires[0] if wires else builder.constant(0)
    half = len(wires) // 2
    return builder.add(balanced_sum(builder, wires[:half]), balanced_sum(builder, wires[half:]))


def _frac_of(value: float) -> int:
    numerator, denominator = float(value).as_integer_ratio()
    return denominator.bit_length() - (numerator & -numerator).bit_length()
