"""Which bits of a port, or of a sum, address a table."""

import math
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.tables import table_luts
from tagforge.compression.prices import Array
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Wire, Words
from tagforge.system.jit import jit

_COVERED = (0.002, 0.998)
_CLAMPED_BITS = (2, 4, 6)
_FINER_BITS = (1, 2, 3, 4)
# After a refit, a coarser address costs less than it seems.
_FELT_BLUR = 0.8


@dataclass(frozen=True)
class Address:
    """A window of `bits` bits above the lowest `drop` of a word, which may be anywhere in `word`.

    The lowest `raw` bits are wired straight to the table. The others number a block, which is clamped to
    the window's blocks from `start` on. A table is constant over an end block where words lie beyond it,
    so no address wraps. With `finer`, one more bit marks the small words, which are read that much lower.
    """

    word: Range
    drop: int
    bits: int
    raw: int
    start: int
    finer: int = 0

    @cached_property
    def width(self) -> int:
        return self.bits + (self.finer > 0)

    @cached_property
    def _blocks(self) -> Range:
        return Range(self.start, self.start + (1 << self.bits - self.raw) - 1)

    @cached_property
    def _reached(self) -> Range:
        return Range(*(end >> self.drop + self.raw for end in self.word))

    @cached_property
    def luts(self) -> float:
        """Of the logic between the word and the table."""
        clamped, read = self.bits - self.raw, self._reached.bits
        if self._blocks.covers(self._reached):
            luts = 0
        elif self.start == self._reached.low == 0:
            luts = math.ceil(clamped / 2) + (math.ceil((read - clamped - 1) / 5) if read - clamped > 3 else 0)
        else:
            luts = math.ceil(clamped / 2) if read <= 5 else min(clamped + 2 * math.ceil((read - 6) / 5), 9)
        return luts + (1 + math.ceil(self.bits / 2) if self.finer else 0)

    @cached_property
    def levels(self) -> float:
        """Roughly, of the LUTs and wide multiplexers that it adds before a table's last LUT."""
        is_simple = self._reached.bits <= (
            self.bits - self.raw + 4 if self.start == self._reached.low == 0 else 6
        )
        clamp = 0 if self._blocks.covers(self._reached) else 2 - is_simple
        return clamp + 1.5 * (self.finer > 0) + 0.4 * max(self.width - 6, 0)

    @cached_property
    def slowness(self) -> float:
        """What it pays, in LUTs, for each unit of haste."""
        return 2.5 * max(self.levels - 1, 0) + 0.5 * self.levels

    def of(self, words: Words) -> Words:
        """The addresses, with the first of each constant block standing for all of that block."""
        first, last = self._blocks
        index = words >> self.drop
        if self._reached.low < first:
            index = np.where(index >> self.raw <= first, first << self.raw, index)
        if self._reached.high > last:
            index = np.minimum(index, last << self.raw)
        index = index & (1 << self.bits) - 1
        if not self.finer:
            return index
        small = words >> self.drop - self.finer
        return np.where(small >> self.bits == 0, small, index | 1 << self.bits)

    def first_words(self) -> Words:
        """For each address, the least word of its step."""
        addresses, origin = np.arange(1 << self.bits), self.start << self.raw
        words = origin + (addresses - origin) % len(addresses) << self.drop
        return np.append(addresses << self.drop - self.finer, words) if self.finer else words

    def build(self, builder: Builder, wire: Wire) -> Wire:
        first, last = self._blocks
        clamped = self.bits - self.raw
        if self._blocks.covers(self._reached):
            address = builder.bit_field(wire, self.drop, self.bits)
        else:
            if first == 0:
                block = builder.requantize(wire, self.drop + self.raw, False, clamped)
            else:
                numbers = np.arange(first, last + 1) % (1 << clamped)
                block = builder.table(builder.shift(wire, -self.drop - self.raw), numbers, first)
            low = builder.bit_field(wire, self.drop, max(self.raw, 1))
            address = builder.concatenate([(block, clamped), (low, self.raw)])
        if not self.finer:
            return address
        lower = self.drop - self.finer
        is_large = builder.less(builder.constant(0), builder.shift(wire, -lower - self.bits))
        address = builder.select(is_large, address, builder.bit_field(wire, lower, self.bits))
        return builder.concatenate([(is_large, 1), (address, self.bits)])


@lru_cache(maxsize=1 << 14)
def _edges(address: Address) -> Words:
    """The words at which the address changes."""
    words = np.unique(address.first_words())
    return words[1:][np.diff(address.of(words)) != 0]


class Addresses:
    """The addresses that suit some rows of words, and how much of a signal each would blur."""

    def __init__(self, word: Range, words: Words, widths: range, has_segments: bool = False) -> None:
        self._order = np.argsort(words)
        ordered = words[self._order]
        self.options = _catalogue(word, ordered, widths, has_segments)
        self._luts = np.array([address.luts for address in self.options])
        self._widths = np.array([address.width for address in self.options])
        self._slowness = np.array([address.slowness for address in self.options])
        edges = [np.searchsorted(ordered, _edges(address)) for address in self.options]
        self._ends = np.concatenate([np.append(rows, len(words)) for rows in edges])
        self._counts = np.array([len(rows) + 1 for rows in edges])

    def best(self, signal: NDArray, gains: NDArray, entry_bits: float, haste: float) -> Address:
        """For a table of `signal`. `gains` is the loss's curvature in each row's signal, in LUTs."""
        seen = len(self._order)
        moments = (np.asarray(moment[:seen], np.float64) for moment in (signal, gains))
        kept = _kept_squares(*moments, self._order, self._ends, self._counts)
        kept *= float(gains.sum()) / float(gains[:seen].sum() + 1e-30)
        luts = self._luts + table_luts(self._widths, entry_bits) + haste * self._slowness
        return self.options[np.argmin(luts - _FELT_BLUR * kept / 2)]


@jit()
def _kept_squares(signal: Array, gains: Array, order: Words, ends: Words, counts: Words) -> Array:
    """The weighted square of the signal's means, for each run of so many `counts` of cells."""
    mass, total = np.zeros(len(order) + 1), np.zeros(len(order) + 1)
    for rank, row in enumerate(order):
        mass[rank + 1], total[rank + 1] = mass[rank] + gains[row], total[rank] + gains[row] * signal[row]
    kept, cell, least = np.zeros(len(counts)), 0, 1e-12 * mass[-1] + 1e-300
    for option, count in enumerate(counts):
        first = 0
        for end in ends[cell : cell + count]:
            kept[option] += (total[end] - total[first]) ** 2 / (mass[end] - mass[first] + least)
            first = end
        cell += count
    return kept


def _catalogue(word: Range, ordered: Words, widths: range, has_segments: bool) -> list[Address]:
    low, high = (int(ordered[round(share * (len(ordered) - 1))]) for share in _COVERED)
    needed = (high - low or int(ordered[-1] - ordered[0])).bit_length()
    found = []
    for span, bits in product(range(max(needed - 1, 1), min(needed + 2, word.bits) + 1), widths):
        bits = min(bits, span)
        drop = span - bits
        if (word.high >> drop) - (word.low >> drop) < 1 << bits:
            windows = [Address(word, drop, bits, 0, word.low >> drop)]
        else:
            windows = []
            for clamped in {min(count, bits) for count in _CLAMPED_BITS}:
                shift, blocks = span - clamped, 1 << clamped
                centred = ((low + high) // 2 >> shift) - blocks // 2
                # A window at an end of the word's range needs no clamp there.
                least, most = word.low >> shift, (word.high >> shift) - blocks + 1
                starts = {centred, centred + 1, least if low >> shift < least + blocks // 2 else centred}
                windows += [
                    Address(word, drop, bits, bits - clamped, max(min(start, most), least))
                    for start in sorted(starts)
                ]
        found += windows
        if has_segments and word.low == 0 and 3 <= bits < widths[-1]:
            found += [
                Address(word, drop, bits, window.raw, 0, finer)
                for window, finer in product(windows, _FINER_BITS)
                if window.start == 0 and finer <= min(drop, bits - 1)
            ]
    return list(dict.fromkeys(found))
