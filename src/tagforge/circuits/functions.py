"""Smooth functions to any accuracy: look up, and interpolate where one table would be too long."""

import math
from collections.abc import Callable

import numpy as np

from tagforge.circuits.signals import Array, Signal, clamp
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Wire

_PLAIN_TABLE_BITS = 8
_MOST_INDEX_BITS = 14
LOG_FRAC_LIMIT = 22


def smooth_function(
    builder: Builder, signal: Signal, limits: Array, function: Callable[[Array], Array], frac: int
) -> Signal:
    """`function` of a signal that stays between two `limits`, within three steps of 2**-frac."""
    wire, drop = signal.wire, 0

    def in_steps(words: Array) -> Array:
        middles = np.ldexp(words, drop) + (2.0**drop - 1) / 2
        return np.ldexp(function(np.ldexp(middles, -signal.frac)), frac)

    low, high = np.round(np.ldexp(limits, signal.frac)).astype(int).tolist()
    sizes = np.round(2 ** np.arange(0, 53, 0.125))
    words = np.unique(np.clip(np.r_[np.round(np.linspace(low, high, 1025)), 0, sizes, -sizes], low, high))
    values = in_steps(words)
    moved = [np.flatnonzero(np.abs(values - end) > 0.25) for end in values[[0, -1]]]
    if not len(moved[0]) or not len(moved[1]):
        return Signal(builder.constant(round(values.mean())), frac)
    # Saturate where the function has levelled off, and drop the bits that it does not feel.
    varying = Range(int(words[moved[0][0] - 1]), int(words[moved[1][-1] + 1]))
    drop = max(math.floor(-math.log2(np.abs(np.diff(values) / np.diff(words)).max())), 0)
    word = Range.of_word(varying.signed, varying.bits)
    wire = clamp(builder, wire, word.low >> drop, word.high >> drop, drop)
    low, high = max(word.low, low) >> drop, min(word.high, high) >> drop
    return Signal(_interpolated(builder, wire, in_steps, low, high), frac)


def _interpolated(
    builder: Builder, wire: Wire, function: Callable[[Array], Array], low: int, high: int
) -> Wire:
    """Right from `low` to `high`. A narrow stretch that bends too sharply gets segments of its own."""
    bits = (high - low).bit_length()
    if bits <= _PLAIN_TABLE_BITS:
        return builder.table(wire, np.round(function(np.arange(low, high + 1.0))), low)
    for index_bits in range(4, _MOST_INDEX_BITS + 1):
        rest = bits - index_bits
        first = low >> rest
        quarters = function(np.ldexp(np.arange(4 * first, 4 * (high >> rest) + 5.0), rest - 2))
        knots = quarters[::4]
        errors = np.abs(np.interp(np.arange(len(quarters)) / 4, np.arange(len(knots)), knots) - quarters)
        bent = np.flatnonzero(errors > 0.5) // 4 if rest else np.zeros(0, int)
        if not len(bent) or (index_bits >= _PLAIN_TABLE_BITS and np.ptp(bent) < len(knots) / 4):
            break
    bases, slopes, index = (
        np.round(knots[:-1] + 0.5 * (rest > 0)),
        np.round(np.diff(knots)),
        builder.shift(wire, -rest),
    )
    bases[bent] = slopes[bent] = 0
    result = builder.table(index, bases, first)
    if rest:
        rise = builder.multiply(builder.table(index, slopes, first), builder.bit_field(wire, 0, rest))
        result = builder.add(result, builder.shift(rise, -rest))
    if not len(bent) or np.ptp(bent) >= len(knots) / 4:
        return result
    start, end = (first + int(bent[0]) << rest), (first + int(bent[-1]) + 1 << rest) - 1
    is_bent = builder.table(index, np.isin(np.arange(len(bases)), bent), first)
    return builder.select(is_bent, _interpolated(builder, wire, function, start, end), result)


def accurate_log2(builder: Builder, wire: Wire, frac: int, floor: float, result_frac: int) -> Wire:
    """log2(max(wire × 2**-frac, floor)) × 2**result_frac, within two steps."""
    scale = 2.0**result_frac
    low, high = builder.ranges[wire]
    first = math.floor(math.ldexp(floor, frac)) + 1
    at_floor = builder.constant(round(math.log2(floor) * scale))
    if high < first:
        return at_floor
    bits = high.bit_length()
    word = builder.bit_field(wire, 0, bits)

    # Shift left by halving amounts until the top bit is set; the decisions spell the shift.
    decisions = []
    for stage in reversed(range((bits - first.bit_length()).bit_length())):
        amount = 1 << stage
        is_small = builder.less(builder.bit_field(word, bits - amount, amount), builder.constant(1))
        word = builder.select(
            is_small, builder.shift(builder.bit_field(word, 0, bits - amount), amount), word
        )
        decisions.append((is_small, 1))
    exponent = builder.constant(bits - 1 - frac)
    if decisions:
        exponent = builder.subtract(exponent, builder.concatenate(decisions))

    log = builder.add(builder.shift(exponent, result_frac), _mantissa_log(builder, word, bits, result_frac))
    if low >= first:
        return log
    return builder.select(builder.less(wire, builder.constant(first)), at_floor, log)


def _mantissa_log(builder: Builder, word: Wire, bits: int, result_frac: int) -> Wire:
    kept = min(bits - 1, result_frac + 1)
    if kept == 0:
        return builder.constant(0)
    unread = bits - 1 - kept
    middle = (1 - 2.0**-unread) / 2 * 2.0**-kept
    index_bits = kept if kept <= _PLAIN_TABLE_BITS else min(kept, max(6, (result_frac + 1) // 2))
    index = builder.bit_field(word, bits - 1 - index_bits, index_bits)
    knots = np.log2(1 + middle + np.arange((1 << index_bits) + 1) / (1 << index_bits)) * 2.0**result_frac
    rest_bits = kept - index_bits
    if rest_bits == 0:
        return builder.table(index, np.round(knots[:-1]))
    slope = builder.table(index, np.round(np.diff(knots)))
    rise = builder.shift(builder.multiply(slope, builder.bit_field(word, unread, rest_bits)), -rest_bits)
    return builder.add(builder.table(index, np.round(knots[:-1] + 0.5)), rise)
