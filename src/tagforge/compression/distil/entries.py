"""A table's entries: their step, their bits, and how much of the index each of those bits reads.

An entry's high bits change seldom, so they can do without the index's low bits and take fewer LUTs.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.prices import Array, bit_luts
from tagforge.ir.ops import Words
from tagforge.system.jit import jit

MOST_BITS = 10
PAIRED_WIDTH = 5
_FLOORS = 12
_SHIFTS = np.array([0, -1, 1, -2, -3, -0.3, 0.3])
_USUAL_LEAD = 4
# In LUTs, for each index bit that the high bits do without.
_WIDE_ERROR = 0.3
# A bit without a partner has a LUT to itself, unless an adder's LUT has room for it.
_ODD_BIT_LUTS = 0.35
# Index bits × entry bits.
USUAL_LUTS = np.cumsum(
    bit_luts(np.minimum.outer(np.arange(12), np.arange(MOST_BITS + 2) + _USUAL_LEAD - 1))
    * (np.arange(MOST_BITS + 2) > 0),
    axis=1,
)


def table_luts(width: NDArray[np.integer] | int, bits: Array | float) -> Array:
    """What a table will about cost. `bits` need not be whole."""
    whole, part = np.divmod(np.minimum(bits, MOST_BITS), 1)
    below, above = (USUAL_LUTS[width, whole.astype(int) + more] for more in (0, 1))
    return below + part * (above - below)


@dataclass(frozen=True, eq=False)
class Entries:
    """For each value of the index, `floor + 2**exponent * words`. `cost` is their error plus their `luts`."""

    words: Words
    floor: float
    exponent: int
    luts: float
    cost: float
    is_ramp: bool = False

    @cached_property
    def bits(self) -> int:
        return int(self.words.max()).bit_length()


def nearest_entries(wanted: Array, worth: Array, exponent: int, bits: int, phase: float) -> Entries:
    """Each entry costs `worth` LUTs times its squared error. A `phase` of 0 to 1 varies the floors tried.

    They are priced as `best_entries` usually come out, which spares a search the luck of each table.
    """
    step, width = 2.0**exponent, len(wanted).bit_length() - 1
    floor, error = best_floor(wanted / step, worth * step**2, bits, phase)
    words = np.minimum(np.maximum(wanted / step - floor + 0.5, 0).astype(np.int64), (1 << bits) - 1)
    words -= (lowest := int(words.min()))
    luts = USUAL_LUTS[width, int(words.max()).bit_length()] + _WIDE_ERROR * max(width - PAIRED_WIDTH, 0)
    return Entries(words, (floor + lowest) * step, exponent, luts, error + luts)


def best_entries(wanted: Array, worth: Array, exponent: int, bits: int, phase: float) -> Entries:
    """Where the high bits change depends on the floor, so several are tried."""
    step = 2.0**exponent
    curve, mass = wanted / step, worth * step**2
    words, floor, error, luts = _best_entries(curve, mass, bits, best_floor(curve, mass, bits, phase)[0])
    return Entries(words, floor * step, exponent, luts, error + luts)


def ramp_entries(wanted: Array, worth: Array, steps: Words, phase: float) -> Entries:
    """They rise or fall with `steps`, so that their bits may be the index's own."""
    centred = steps - worth @ steps / worth.sum()
    slope = (worth * centred) @ wanted / (worth @ centred**2 + 1e-30)
    exponent = int(np.floor(np.log2(abs(slope) + 1e-9) + 0.2 + 0.6 * phase))
    bits = int(steps.max()).bit_length()
    words = steps if slope > 0 else (1 << bits) - 1 - steps
    floor = worth @ (wanted - 2.0**exponent * words) / worth.sum()
    luts = _luts(words, len(words).bit_length() - 1, bits)
    return Entries(words, float(floor), exponent, luts, luts, True)


_kernel = jit(fastmath=True, error_model="numpy")


@_kernel
def best_floor(curve: Array, mass: Array, bits: int, phase: float) -> tuple[float, float]:
    """The value of the entry 0, and the error that is left."""
    top, low, high, total = (1 << bits) - 1.0, curve[0], curve[0], 1e-300
    for k in range(len(curve)):
        low, high, total = min(low, curve[k]), max(high, curve[k]), total + mass[k]
    excess = high - low - top
    first, span = low - 0.5 + min(excess, 0.0) * phase, max(excess, 0.0) + 1
    best, least = low, 1e300
    for _ in range(3 if excess > 2 else 1):
        for trial in range(_FLOORS):
            floor, shift, error = first + span * (trial + phase) / _FLOORS, 0.0, 0.0
            for k in range(len(curve)):
                miss = curve[k] - floor - min(max(np.floor(curve[k] - floor + 0.5), 0.0), top)
                shift += mass[k] * miss
                error += mass[k] * miss * miss
            if error - shift * shift / total < least:
                best, least = floor + shift / total, error - shift * shift / total
        span = max(span / 4, 1.0)
        first = best - span / 2
    return best, least


@_kernel
def _best_entries(curve: Array, mass: Array, bits: int, usual: float) -> tuple[Words, float, float, float]:
    """The top bit reads `lead` bits of the index, and each lower bit one more."""
    width = int(np.log2(len(curve)) + 0.5)
    mirrored = np.zeros(1 << bits, np.float32)
    for word in range(1 << bits):
        for bit in range(bits):
            mirrored[word] += (word >> bit & 1) << bits - 1 - bit
    errors, widths = np.empty((bits + 1, len(curve), 1 << bits), np.float32), np.empty(bits, np.int64)
    best, best_floor, least_error, least_luts = np.zeros(len(curve), np.int64), usual, 1e300, 0.0
    first, last = width, (PAIRED_WIDTH + 1 - bits if width > PAIRED_WIDTH else width)
    for shift in _SHIFTS[: len(_SHIFTS) if width > PAIRED_WIDTH else 1]:
        for k in range(len(curve)):
            wanted, worth = np.float32(curve[k] - usual - shift), np.float32(mass[k])
            for word in range(1 << bits):
                errors[bits, k, word] = worth * (wanted - mirrored[word]) ** 2
        least, best_lead = 1e300, width
        for lead in range(first, last - 1, -1):
            for k in range(bits):
                widths[k] = min(max(lead + k, PAIRED_WIDTH), width)
            error, words = _best_words(errors, widths)
            luts = _luts(words, width, bits)
            if error + luts < least:
                least, best_lead = error + luts, lead
            elif error + luts > least + 1:
                break
            if error + luts < least_error + least_luts:
                best, best_floor, least_error, least_luts = words, usual + shift, error, luts
        if not shift:
            first, last = best_lead, max(best_lead - 1, last)
    lowest = best.min()
    if lowest == best.max():
        return best - lowest, best_floor + lowest, least_error, 0.0
    return best, best_floor, least_error, least_luts


@_kernel
def _best_words(errors: NDArray[np.float32], widths: Words) -> tuple[float, Words]:
    """The entries with the least error whose bits read `widths`, the top one first.

    `errors[-1]` holds each index's error for each word, by its mirrored bits. From the lowest bit up, the
    indices that a bit cannot tell apart are joined, and choose it together. The other layers hold those sums.
    """
    bits, count = len(widths), errors.shape[1]
    finer = count
    for place in range(bits - 1, -1, -1):
        groups, half, below = 1 << widths[place], 1 << place, errors[place + 1]
        size = 2 * half
        for group in range(groups):
            joined = errors[place, group]
            for word in range(size):
                joined[word] = 0
            for member in range(group * finer // groups, (group + 1) * finer // groups):
                clear = below[member]
                with_bit = clear if place == bits - 1 else clear[size:]
                for word in range(size):
                    joined[word] += min(clear[word], with_bit[word])
        finer = groups
    words, error = np.zeros(count, np.int64), 0.0
    for k in range(count):
        mirrored = 0
        for place in range(bits):
            joined = errors[place, k * (1 << widths[place]) // count]
            bit = int(joined[mirrored + (1 << place)] < joined[mirrored])
            words[k], mirrored = 2 * words[k] + bit, mirrored + (bit << place)
    for group in range(finer):
        error += min(errors[0, group, 0], errors[0, group, 1])
    return error, words


@_kernel
def _luts(words: Words, width: int, bits: int) -> float:
    """By the index bits that each entry bit depends on. A copy of one of them is free."""
    luts, paired = 0.0, 0
    reads = np.zeros(bits, np.int64)
    for place in range(width):
        changed = 0
        for k in range(len(words)):
            changed |= words[k] ^ words[k ^ 1 << place]
        for bit in range(bits):
            reads[bit] += changed >> bit & 1
    for bit in range(bits):
        count = int(reads[bit])
        paired += 1 < count <= PAIRED_WIDTH
        luts += 2.0 ** (max(count, PAIRED_WIDTH) - 6) * (count > 1)
    return luts + _ODD_BIT_LUTS * (paired % 2)
