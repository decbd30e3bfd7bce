"""Finds, on the chip, the bin that a port's value lies in."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire

_LONGEST_TABLE = 4096


def bin_of(builder: Builder, port: int, edges: Sequence[float], first: int = 0) -> Wire:
    """`first` plus the number of `edges` at or below the value on the port."""
    wire, step = builder.inputs[port], builder.ports[port].type.step
    low, high = builder.ranges[wire]
    starts = [math.ceil(edge / step) for edge in edges]
    first += sum(start <= low for start in starts)
    starts = [start for start in starts if low < start <= high]
    if not starts:
        return builder.constant(first)
    drop = min(((start & -start).bit_length() - 1 for start in starts if start), default=0)
    coarse = np.array(starts) >> drop
    if coarse[-1] - coarse[0] > _LONGEST_TABLE:
        passed = (builder.less(builder.constant(start - 1), wire) for start in starts)
        return reduce(builder.add, passed, builder.constant(first))
    words = np.arange(coarse[0] - 1, coarse[-1] + 1)
    return builder.table(
        builder.shift(wire, -drop), first + np.searchsorted(coarse, words, "right"), words[0]
    )
