"""A table's entries: their step, their bits, and how much of the address each of those bits reads.

An entry's high bits change seldom, so they can do without the address's low bits and take fewer LUTs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.prices import LUTS_PER_TERM_BIT, Array, bit_luts
from tagforge.ir.ops import Words
from tagforge.system.jit import jit

_MOST_BITS = 10
_PAIRED_WIDTH = 5
_FLOORS = 25
_USUAL_LEAD = 4
# Address bits × entry bits.
_USUAL_LUTS = np.cumsum(
    bit_luts(np.minimum.outer(np.arange(12), np.arange(_MOST_BITS + 2) + _USUAL_LEAD - 1))
    * (np.arange(_MOST_BITS + 2) > 0),
    axis=1,
)


def table_luts(width: NDArray[np.integer] | int, bits: Array | float) -> Array:
    """What a table will about cost. `bits` need not be whole."""
    whole, part = np.divmod(np.minimum(bits, _MOST_BITS), 1)
    below, above = (_USUAL_LUTS[width, whole.astype(int) + more] for more in (0, 1))
    return below + part * (above - below)


@dataclass(frozen=True)
class Entries:
    """They stand for `floor + step * words`. `cost` is their error and their LUTs, both in LUTs."""

    words: Words
    floor: float
    step: float
    cost: float

    @property
    def values(self) -> Array:
        return self.floor + self.step * self.words


def best_entries(wanted: Array, worth: Array, usual_step: float, terms: int, raw: int) -> Entries:
    """Each address costs `worth` times its squared error. The entries become so many `terms` of sums.

    Their step is `usual_step` times a power of two. Where `wanted` and `worth` do not depend on the lowest
    `raw` bits of the address, the entries do not either.
    """
    width, options = len(wanted).bit_length() - 1, []
    finest = np.ceil(np.log2(max(np.ptp(wanted) / abs(usual_step) / 2**_MOST_BITS, 0.5)))
    for step in (usual_step * 2.0 ** (finest + np.arange(4))).tolist():
        curve, mass = wanted / step, worth * step**2
        natural = min(int(np.ptp(curve) + 1).bit_length(), _MOST_BITS)
        for bits in range(max(natural - 2, 1), natural + 1):
            floor, error = _best_floor(curve, mass, bits)
            luts = LUTS_PER_TERM_BIT * terms * bits
            options.append((error + luts + _USUAL_LUTS[width, bits], luts, step, bits, floor))
    found = list(_wired_entries(wanted, worth, usual_step, terms, raw))
    for _, luts, step, bits, floor in sorted(options)[:3]:
        errors = (worth * step**2)[:, None] * ((wanted / step - floor)[:, None] - np.arange(1 << bits)) ** 2
        # The top bit reads `lead` bits of the address, and each lower bit one more.
        leads = range(min(_PAIRED_WIDTH + 1 - bits, width), width + 1)
        readings = np.clip(np.add.outer(leads, np.arange(bits)), min(_PAIRED_WIDTH, width), width)
        # A top bit that reads only the address's top bit is a wire.
        readings = np.vstack([readings, np.where(np.arange(bits), readings, 1)])
        costs = np.ceil((bit_luts(readings) * (readings > 1)).sum(axis=1))
        for widths, read_luts in zip(readings, costs, strict=True):
            error, words = _best_words(errors, widths)
            found.append(Entries(words, floor * step, step, error + luts + read_luts))
    return min(found, key=lambda entries: entries.cost)


def _wired_entries(wanted: Array, worth: Array, usual_step: float, terms: int, raw: int) -> Iterator[Entries]:
    """Straight lines, whose entries are the address's own top bits and take no LUT."""
    count = len(wanted)
    # A window that starts halfway through the addresses has its top bit inverted.
    for bits, inverted in product(range(1, count.bit_length() - raw), (0, count // 2)):
        words = ((np.arange(count) ^ inverted) << bits) // count
        centred = words - np.average(words, weights=worth)
        if slope := (worth * centred) @ wanted / ((worth * centred) @ centred + 1e-30) / usual_step:
            words = words if slope > 0 else words.max() - words
            step = usual_step * 2.0 ** np.round(np.log2(abs(slope)))
            floor = np.average(wanted - step * words, weights=worth)
            error = worth @ (wanted - step * words - floor) ** 2
            yield Entries(words, floor, step, error + LUTS_PER_TERM_BIT * terms * bits)


@jit()
def _best_floor(curve: Array, mass: Array, bits: int) -> tuple[float, float]:
    """The value of the entry 0, and the error that is left."""
    top, whole = (1 << bits) - 1, mass.sum()
    first, span = curve.min() - 0.5, max(curve.max() - curve.min() - top, 0) + 1
    for _ in range(2):
        best, least = first, np.inf
        for k in range(_FLOORS):
            floor, total, squares = first + span * k / (_FLOORS - 1), 0.0, 0.0
            for address in range(len(curve)):
                miss = curve[address] - floor - min(max(np.rint(curve[address] - floor), 0), top)
                total += mass[address] * miss
                squares += mass[address] * miss**2
            if squares - total**2 / whole < least:
                best, least = floor + total / whole, squares - total**2 / whole
        first, span = best - 0.5, 1.0
    return best, least


@jit()
def _best_words(errors: Array, widths: Words) -> tuple[float, Words]:
    """The entries with the least `errors` (addresses × words), whose bits read `widths`, the top one first.

    From the lowest bit up, addresses that a bit cannot tell apart are joined, and choose it together.
    """
    count, choices = len(errors), []
    for width in widths[::-1]:
        joined = len(errors) >> width
        least = np.empty((1 << width, errors.shape[1] // 2))
        is_set = np.empty(least.shape, np.bool_)
        for group in range(len(least)):
            for upper in range(least.shape[1]):
                zero = one = 0.0
                for address in range(group * joined, (group + 1) * joined):
                    zero += errors[address, 2 * upper]
                    one += errors[address, 2 * upper + 1]
                least[group, upper], is_set[group, upper] = min(zero, one), one < zero
        choices.append(is_set)
        errors = least
    words = np.zeros(count, np.int64)
    while choices:
        is_set = choices.pop()
        for address in range(count):
            words[address] = 2 * words[address] + is_set[address * len(is_set) // count, words[address]]
    return errors.sum(), words
