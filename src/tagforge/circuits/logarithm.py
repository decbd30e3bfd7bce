"""Cheap logarithms: the bits of a small floating-point number, read as an integer."""

import numpy as np

from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire, Words

_LUT_INPUTS = 6


def log_code(words: Words, mantissa_bits: int, drop: int, window_bits: int, curve_bits: int = 0) -> Words:
    """What `logarithm` computes, in NumPy."""
    window = np.clip(words >> drop, 0, (1 << window_bits) - 1)
    shift = np.maximum(np.frexp(window)[1] - 1 - mantissa_bits, 0)
    code = (shift << mantissa_bits) + (window >> shift)
    if not curve_bits:
        return code
    curve = _curve(mantissa_bits, curve_bits)
    return (code >> mantissa_bits << curve_bits) + curve[(window >> shift) % len(curve)]


def logarithm(
    builder: Builder, wire: Wire, mantissa_bits: int, drop: int, window_bits: int, curve_bits: int = 0
) -> Wire:
    """A code that rises by 2**mantissa_bits per octave, along straight lines within each.

    It reads `window_bits` bits above the lowest `drop` and saturates beyond them. The smallest words
    are their own code, so that the code of 0 is one step below that of 1. With `curve_bits`, a table
    bends each line into the true logarithm, and the code rises by 2**curve_bits per octave.
    """
    window = builder.requantize(wire, drop, False, window_bits)
    shifts = max(1, window_bits - mantissa_bits)
    exponent = builder.bit_field(window, mantissa_bits, 1)
    for shift in range(1, shifts):
        leading_one = builder.bit_field(window, shift + mantissa_bits, 1)
        exponent = builder.select(leading_one, builder.constant(shift + 1), exponent)
    if mantissa_bits == 0:
        return exponent
    fields = [builder.bit_field(window, max(0, value - 1), mantissa_bits) for value in range(shifts + 1)]
    mantissa = choose(builder, exponent, fields)
    if curve_bits:
        curve = _curve(mantissa_bits, curve_bits)
        if len(curve) > 1 << mantissa_bits:
            is_normal = builder.less(builder.constant(0), exponent)
            mantissa = builder.concatenate([(is_normal, 1), (mantissa, mantissa_bits)])
        mantissa = builder.table(mantissa, curve)
    return builder.concatenate([(exponent, shifts.bit_length()), (mantissa, curve_bits or mantissa_bits)])


def segment_log_code(
    words: Words, index_bits: int, drop: int, segments: int, octaves: int, curve_bits: int
) -> Words:
    """What `segment_logarithm` computes, in NumPy."""
    window_bits = index_bits + octaves * (segments - 1)
    window = np.clip(words >> drop, 0, (1 << window_bits) - 1)
    segment = np.maximum(np.frexp(window)[1] - index_bits + octaves - 1, 0) // octaves
    curve = _segment_curve(index_bits, octaves, curve_bits)
    code = (segment * octaves << curve_bits) + curve[window >> segment * octaves]
    if segments.bit_count() == 1:
        return code
    return np.where(words >> drop > window, segments * octaves << curve_bits, code)


def segment_logarithm(
    builder: Builder, wire: Wire, index_bits: int, drop: int, segments: int, octaves: int, curve_bits: int
) -> Wire:
    """A true logarithm, 2**curve_bits per octave, that is constant outside `segments` of `octaves` each.

    One table of `index_bits` serves all segments. With two octaves to a segment (it must be a power of
    two), a single LUT per bit shifts across eight octaves, where `logarithm` needs two.
    """
    window_bits = index_bits + octaves * (segments - 1)
    # A segment number that is left over can stand for "too large", which saves saturating the window.
    has_spare = segments.bit_count() > 1
    saturates_first = not has_spare and segments > 2
    window = builder.requantize(
        wire, drop, False, window_bits if saturates_first else builder.ranges[wire].bits
    )
    zero = builder.constant(0)
    # Per segment: the bits that show it is reached, its number and its index.
    steps = [
        (
            builder.bit_field(window, index_bits + octaves * (number - 1), octaves) if number else zero,
            builder.constant(number),
            builder.bit_field(window, octaves * number, index_bits),
        )
        for number in range(segments)
    ]
    if builder.ranges[window].bits > window_bits:
        beyond = (segments, 0) if has_spare else (segments - 1, (1 << index_bits) - 1)
        steps.append(
            (builder.shift(window, -window_bits), builder.constant(beyond[0]), builder.constant(beyond[1]))
        )
    _, segment, index = steps[0]
    for leading_bits, number, field in steps[1:]:
        is_reached = builder.less(zero, leading_bits)
        segment, index = builder.select(is_reached, number, segment), builder.select(is_reached, field, index)
    # Choosing by the segment's number is smaller, but slower where that number takes two levels of LUTs.
    if segments > 3 or (segments == 3 and builder.ranges[window].bits <= index_bits + _LUT_INPUTS):
        index = choose(builder, segment, [field for _, _, field in steps])
    fraction = builder.table(index, _segment_curve(index_bits, octaves, curve_bits))
    return builder.concatenate(
        [(segment, segments.bit_length()), (fraction, curve_bits + octaves.bit_length() - 1)]
    )


def _segment_curve(index_bits: int, octaves: int, curve_bits: int) -> Words:
    logs = np.log2(np.arange(1 << index_bits) + 0.5) - (index_bits - octaves)
    return np.floor(np.maximum(logs, 0) * (1 << curve_bits)).astype(np.int64)


def choose(builder: Builder, index: Wire, options: list[Wire]) -> Wire:
    for bit in range((len(options) - 1).bit_length()):
        is_odd = builder.bit_field(index, bit, 1)
        pairs = [options[k : k + 2] for k in range(0, len(options), 2)]
        options = [builder.select(is_odd, pair[-1], pair[0]) for pair in pairs]
    return options[0]


def _curve(mantissa_bits: int, curve_bits: int) -> Words:
    """The logarithm within an octave. Where a LUT has an input to spare, the lowest words get their own."""
    steps = 1 << mantissa_bits
    logs = np.log2((np.arange(2 * steps) + 0.5) / steps)
    fractions = np.append(np.maximum(logs[:steps] + 1, 0), logs[steps:])
    curve = np.floor(fractions * (1 << curve_bits)).astype(np.int64)
    return curve if mantissa_bits < _LUT_INPUTS else curve[steps:]
