"""Thresholds that are cheap to compare with: words that end in many zeros, and so are widely shared."""

import math

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.fixed import Range


def roundest(low: int, high: int) -> int:
    """The word from `low` to `high` with the most trailing zeros."""
    if low <= 0 <= high:
        return 0
    zeros = ((low - 1) ^ high).bit_length() - 1
    return high >> zeros << zeros


def snap(thresholds: NDArray, ordered: NDArray[np.int64], looseness: float) -> NDArray[np.int64]:
    """Move each threshold past a few of the `ordered` words of its port, and past fewer in the tails."""
    count = len(ordered)
    ranks = np.searchsorted(ordered, thresholds)
    reach = (looseness * np.sqrt(ranks * (count - ranks))).astype(np.int64)
    lows = ordered[np.clip(ranks - reach - 1, 0, count - 1)] + 1
    highs = ordered[np.clip(ranks + reach, 0, count - 1)]
    return np.array(
        [
            roundest(int(low), int(high)) if 0 < rank < count else threshold
            for low, high, rank, threshold in zip(lows, highs, ranks, thresholds, strict=True)
        ],
        dtype=np.int64,
    )


def comparator_luts(threshold: int, port: Range) -> int:
    """Only the bits above the threshold's trailing zeros are read: six by one LUT, five by each further."""
    offset = threshold - port.low
    read = port.bits - (offset & -offset).bit_length() + 1
    return math.ceil((read - 1) / 5)
