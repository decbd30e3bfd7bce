"""Functions of a word that move in steps: finding the steps, and building them."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.signals import clamp
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import MAX_BITS, Range
from tagforge.ir.ops import Wire, Words

_WHOLE_TABLE = 256
_ENTRIES_PER_STEP = 8
_FEW_STEPS = 7


def find_steps(function: Callable[[Words], NDArray], knots: Words) -> tuple[Words, NDArray]:
    """The words at which `function` changes, and its levels: that at the first knot, then after each.

    Between two of the rising `knots` it must not return to a level that it has left.
    """
    values = function(knots)
    low, high, below, above = knots[:-1], knots[1:], values[:-1], values[1:]
    starts, levels = [knots[:1]], [values[:1]]
    while len(low):
        is_found, is_open = (below != above) & (high - low == 1), (below != above) & (high - low > 1)
        starts.append(high[is_found])
        levels.append(above[is_found])
        low, high, below, above = low[is_open], high[is_open], below[is_open], above[is_open]
        middle = (low + high) >> 1
        between = function(middle)
        low, high, below, above = (
            np.r_[low, middle],
            np.r_[middle, high],
            np.r_[below, between],
            np.r_[between, above],
        )
    order = np.argsort(np.concatenate(starts))
    return np.concatenate(starts)[order][1:], np.concatenate(levels)[order]


def staircase(builder: Builder, wire: Wire, starts: Words, levels: Words) -> Wire:
    """The entry of `levels` after as many as there are `starts` at or below the word."""
    changes = levels[1:] != levels[:-1]
    starts, levels = starts[changes], levels[np.r_[True, changes]]
    if not len(starts):
        return builder.constant(int(levels[0]))
    common = int(np.bitwise_or.reduce(starts)) or 1 << builder.ranges[wire].bits
    aligned = (common & -common).bit_length() - 1
    # Each segment of this many bits holds one step at most.
    apart = int(np.diff(starts).min(initial=1 << 62)).bit_length() - 1
    span = int(starts[-1] - starts[0])
    low, high = (end >> aligned for end in builder.ranges[wire])
    if high - low < _WHOLE_TABLE or (
        len(starts) > _FEW_STEPS and span >> aligned <= _ENTRIES_PER_STEP * len(starts)
    ):
        if high - low >= _WHOLE_TABLE:
            low, high = (starts[0] >> aligned) - 1, starts[-1] >> aligned
        entries = levels[np.searchsorted(starts, np.arange(low, high + 1) << aligned, "right")]
        return builder.table(builder.shift(wire, -aligned), entries, low)
    if len(starts) <= 2 * _FEW_STEPS or span >> apart > _ENTRIES_PER_STEP * len(starts):
        half = len(starts) // 2
        below = staircase(builder, wire, starts[:half], levels[: half + 1])
        above = staircase(builder, wire, starts[half + 1 :], levels[half + 1 :])
        return builder.select(builder.less(wire, builder.constant(int(starts[half]))), below, above)
    first, segment = (starts[0] >> apart) - 1, builder.shift(wire, -apart)
    bases = np.arange(first, (starts[-1] >> apart) + 2) << apart
    passed = np.searchsorted(starts, bases, "right")
    inside = np.minimum(np.r_[starts, 1 << 62][passed] - bases, 1 << apart)
    before, after = (builder.table(segment, levels[passed + k], first) for k in (0, inside < 1 << apart))
    is_before = builder.less(
        builder.bit_field(wire, 0, apart), builder.table(segment, inside % (1 << apart), first)
    )
    return builder.select(is_before, before, after)


def even_staircase(builder: Builder, wire: Wire, starts: Words, levels: Words, slope: float) -> Wire:
    """The same for levels along a line of `slope`, as a short product if one steps at the same words."""
    if len(starts) <= _FEW_STEPS:
        return staircase(builder, wire, starts, levels)
    words, limits = builder.ranges[wire], Range(int(levels.min()), int(levels.max()))
    # The line must lie within each level at both its ends, but may leave the two outer ones outwards.
    ends = np.stack([np.r_[words.low, starts, starts - 1, words.high], np.r_[levels, levels]])
    reach, stay_below = ends[:, ends[1] > limits.low], ends[:, ends[1] < limits.high] + [[0], [1]]
    for shift in range(MAX_BITS - 1 - limits.bits):
        ideal = math.ldexp(slope, shift)
        if abs(ideal) * 2.0**words.bits >= 2.0 ** (MAX_BITS - 1):
            break
        for factor in sorted({math.floor(ideal), math.ceil(ideal)} - {0}, key=int.bit_count):
            least = int(((reach[1] << shift) - factor * reach[0]).max())
            if least < ((stay_below[1] << shift) - factor * stay_below[0]).min():
                product = wire if factor == 1 else builder.multiply(wire, builder.constant(factor))
                return clamp(builder, builder.add(product, builder.constant(least)), *limits, shift)
    return staircase(builder, wire, starts, levels)
