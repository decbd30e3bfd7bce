"""Chooses the one carry chain that does most for a matrix of bits.

Each column of a chain absorbs a value of 0, 1 or 2: one bit that enters directly, and one output of a counter
of up to five more bits within the column's LUT. A chain is a row of such counters, its atoms. The best of
them remove two bits with each LUT, where a plain adder removes one.
"""

from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from tagforge.compiler.netlist import LUT_INPUTS


class Top(IntEnum):
    """Where the highest bit of an atom's counter goes."""

    OWN_COLUMN = 0
    FOLDED = 1  # into the column below, which then adds 0, 1 or 2 and has no direct bit
    EXPORTED = 2  # into the next atom as its direct bit: a three-input adder


class Entry(IntEnum):
    """How a column may take a direct bit. Only the second output of its LUT can invert one."""

    NONE = 0
    PIN = 1
    PIN_OR_LUT = 2


class Slot(NamedTuple):
    """One column of an atom. It is `alone` if it adds plain bits, with no counter."""

    counted: int
    entry: Entry
    alone: bool


class Atom(NamedTuple):
    counts: tuple[int, ...]  # the bits counted in each of its columns
    top: Top = Top.OWN_COLUMN


class Supply(NamedTuple):
    """A column's bits: how many are ready, and of those not inverted and fusible; and how many too many."""

    ready: int
    upright: int
    fusible: int
    excess: int

    def without_carry(self) -> "Supply":
        upright = self.upright - 1
        return Supply(self.ready - 1, upright, min(self.fusible, upright), self.excess - 1)


class Prices(NamedTuple):
    """In LUTs: what removing a bit is worth while a column holds more than `goal`, and what the delay of a
    three-input adder's column costs."""

    bit: float
    goal: int
    export: float


class Choice(NamedTuple):
    value: float
    has_direct: bool
    fuses: bool
    luts: float


class Chain(NamedTuple):
    start: int
    has_carry: bool
    atoms: tuple[Atom, ...]


_ATOMS = sorted(
    [
        *map(Atom, [(0,), (1,), (2, 0), (3, 0), (2, 2, 0), (3, 2, 0), (4, 0, 0), (4, 1, 0), (5, 0, 0)]),
        *(Atom(counts, Top.FOLDED) for counts in ((2, 1), (3, 1), (4, 0), (5, 0))),
        *(Atom(counts, Top.EXPORTED) for counts in ((2,), (3,))),
    ]
)
_SLOTS = [Slot(counted, entry, alone) for counted, entry, alone in product(range(6), Entry, (False, True))]
# In LUTs: a fusible bit that stays unfused, a site whose LUT is idle, and the carry cell of one more chain.
_FUSIBLE_LUTS, _IDLE_LUTS, _CHAIN_LUTS = 0.6, 0.18, 0.15
# A bit removed beyond need is worth a little, as the next chain's carry may land there.
_SPARE_BIT = 0.08
_IMPOSSIBLE = -1e9
_NO_CHAIN: tuple[float, tuple] = (_IMPOSSIBLE, ())
_BEYOND_THE_TOP = [_IMPOSSIBLE if slot.counted else 0.0 for slot in _SLOTS]


@lru_cache
def slots(atom: Atom, imports: bool) -> tuple[Slot, ...]:
    """An atom `imports` its first direct bit if the one below exports."""
    has_room = sum(atom.counts) + 1 < LUT_INPUTS and atom.top != Top.EXPORTED
    entries = [Entry.PIN_OR_LUT if has_room else Entry.PIN] * len(atom.counts)
    if atom.top == Top.FOLDED:
        entries[-1] = Entry.NONE
    if imports:
        entries[0] = Entry.NONE
    return tuple(Slot(*own, atom.counts in ((0,), (1,))) for own in zip(atom.counts, entries, strict=True))


# For each atom: its numbers in `_SLOTS`, and that of its first column when it imports.
_NUMBERED = [
    (atom, [_SLOTS.index(slot) for slot in slots(atom, False)], _SLOTS.index(slots(atom, True)[0]))
    for atom in _ATOMS
]


@lru_cache(maxsize=1 << 16)
def best_choice(supply: Supply, slot: Slot, bit_price: float) -> Choice:
    spare, is_idle = supply.ready - slot.counted, slot.alone and slot.counted == 0
    options = []
    for fuses in {False, slot.alone and slot.counted == 1 and supply.fusible > 0}:
        luts = _IDLE_LUTS if is_idle else 1 - _FUSIBLE_LUTS * fuses
        if spare >= 0:
            options.append((False, fuses, luts))
        if spare > 0 and slot.entry != Entry.NONE:
            is_free = supply.upright > fuses or (slot.entry == Entry.PIN_OR_LUT and not fuses and not is_idle)
            options.append((True, fuses, luts + (not is_free)))

    def value(has_direct: bool, luts: float) -> float:
        return _gain(supply.excess, slot.counted + has_direct - 1, bit_price) - luts

    choices = (
        Choice(value(has_direct, luts), has_direct, fuses, luts) for has_direct, fuses, luts in options
    )
    return max(choices, default=Choice(_IMPOSSIBLE, False, False, 0))


def _gain(excess: int, removed: int, bit_price: float) -> float:
    return bit_price * (max(excess, 0) - max(excess - removed, 0)) + _SPARE_BIT * removed


@lru_cache(maxsize=1 << 12)
def _values(supply: Supply, bit_price: float) -> list[float]:
    return [best_choice(supply, slot, bit_price).value for slot in _SLOTS]


@lru_cache(maxsize=1 << 14)
def best_chain(supplies: tuple[Supply, ...], prices: Prices) -> Chain | None:
    """A dynamic programme from the top column down. None if no chain is worth its LUTs."""
    values = [*(_values(supply, prices.bit) for supply in supplies), _BEYOND_THE_TOP, _BEYOND_THE_TOP]
    # For each column: the value of the best rest of a chain, with its atoms as a linked list.
    plain: list[tuple[float, tuple]] = [(0.0, ())] * (len(supplies) + 3)
    importing = list(plain)
    best_value, best = _CHAIN_LUTS, None
    for column, supply in reversed(list(enumerate(supplies))):
        own, carries = values[column], supply.upright and supply.ready > 2
        after_carry = _values(supply.without_carry(), prices.bit) if carries else None
        first = second = third = _NO_CHAIN
        for atom, numbers, imported in _NUMBERED:
            if atom.counts[0] > supply.ready:
                break
            if atom.top == Top.EXPORTED:
                rest, link = importing[column + 1]
                rest -= prices.export
            else:
                rest, link = plain[column + len(numbers)]
                for k in range(1, len(numbers)):
                    rest += values[column + k][numbers[k]]
            if (value := rest + own[numbers[0]]) > first[0]:
                first = value, (atom, link)
            if (value := rest + own[imported]) > second[0]:
                second = value, (atom, link)
            if after_carry and (value := rest + after_carry[numbers[0]]) > third[0]:
                third = value, (atom, link)
        carry_out = _gain(supply.excess, -1, prices.bit)
        plain[column], importing[column] = first if first[0] > carry_out else (carry_out, ()), second
        if first[0] > best_value:
            best_value, best = first[0], (column, False, first[1])
        if (value := third[0] + _gain(supply.excess, 1, prices.bit)) > best_value:
            best_value, best = value, (column, True, third[1])
    return best and Chain(best[0], best[1], _unlinked(best[2], len(supplies) - best[0]))


def _unlinked(link: tuple, room: int) -> tuple[Atom, ...]:
    """Carries out of the top are dropped."""
    atoms = []
    while link:
        atom, link = link
        is_cut = len(atom.counts) + (atom.top == Top.EXPORTED) > room
        atoms.append(Atom(atom.counts[:room]) if is_cut else atom)
        room -= len(atom.counts)
    return tuple(atoms)
