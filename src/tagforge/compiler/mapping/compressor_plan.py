"""Plans the carry chains that reduce a matrix of bits to one bit per column.

The earliest bits are added first, by the thriftiest atoms only. Along the way a plan may branch off to pay
more for an earlier end: it forces every column down to two or three bits, which one last adder finishes.
"""

from bisect import bisect_right, insort
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from tagforge.compiler.mapping.atoms import (
    Chain,
    Entry,
    Prices,
    Slot,
    Supply,
    Top,
    best_chain,
    best_choice,
    slots,
)
from tagforge.compiler.mapping.clock import Arrival, Clock


class Kind(IntEnum):
    INVERTED = 0
    UPRIGHT = 1
    FUSIBLE = 2  # a function of few bits with no other reader, free as a column's whole second operand


class Bit(NamedTuple):
    ready: Arrival
    kind: Kind
    number: int


BitMatrix = tuple[tuple[Bit, ...], ...]


class PlannedAdder(NamedTuple):
    """Bits are named by number. The results are numbered next, from the lowest column up."""

    carry_in: int | None
    direct: tuple[int | None, ...]
    atoms: tuple[tuple[tuple[tuple[int, ...], ...], Top], ...]  # the bits counted in each one's columns
    arrivals: tuple[Arrival, ...]


class Plan(NamedTuple):
    luts: float
    ready: Arrival
    adders: tuple[PlannedAdder, ...]
    result: tuple[int | None, ...]


_NEVER = 1e4
_THRIFTY = Prices(0.58, 3, 0.02)
_QUICK = Prices(0.75, 2, _NEVER)
_FORCED = (Prices(1.2, 3, 0.02), Prices(1.2, 2, _NEVER))
_LAST = (Prices(100.0, 1, 0.1), Prices(100.0, 1, _NEVER))
# A larger matrix is planned the thrifty way only, unless the core is in a hurry.
_MOST_BITS_FOR_ALL = 100
_SEEN = 16
_ANY, _UPRIGHT_FIRST = tuple(Kind), (Kind.UPRIGHT, Kind.FUSIBLE, Kind.INVERTED)


@lru_cache(maxsize=4096)
def plan_tree(matrix: BitMatrix, clock: Clock, is_crowded: bool, hurry: bool) -> tuple[Plan, ...]:
    """Ways to add the matrix up, from the smallest to the fastest. Carries out of the top are dropped."""
    count = sum(map(len, matrix))
    start = _Reduction(clock, [sorted(column) for column in matrix], count, count * is_crowded)
    plans = start.finished() if start.height <= 3 else []
    if not plans or (start.height > 2 and count <= _MOST_BITS_FOR_ALL / 3):
        for prices in (_THRIFTY, _QUICK)[: 1 + (hurry or count <= _MOST_BITS_FOR_ALL)]:
            plans += _attempt(start.copy(), prices)
    plans.sort(key=lambda plan: plan[:2])
    best = [plans[0]]
    for plan in plans:
        if plan.ready < best[-1].ready - clock.ripple * (plan.luts > best[-1].luts + 2):
            best.append(plan)
    return tuple(best)


def _attempt(state: "_Reduction", prices: Prices) -> Iterator[Plan]:
    now, clock = -1, state.clock
    forced = list(_FORCED)
    while state.height > 1:
        later = [column[k].ready for column in state.columns if (k := _ready(column, now)) < len(column)]
        if not later:
            state.add_adders(now, _LAST[0], most=1)
            continue
        # Bits that come nearly together, or that wait for the same clock edge, are added together.
        first = min(later)
        waits = clock.left(first) < clock.column
        now = clock.edge(first) + clock.period + clock.start if waits else first
        now += clock.column // 2
        for own in [own for own in forced if state.can_reach(own.goal, now)]:
            branch = state.copy()
            branch.add_adders(now, own)
            if plans := branch.finished():
                yield from plans
                forced.remove(own)
        if (state.add_adders(now, prices) or state.last <= now) and (plans := state.finished()):
            yield from plans
            return
    yield state.plan()


def _ready(column: list[Bit], now: Arrival) -> int:
    return bisect_right(column, (now + 1,))


@dataclass
class _Reduction:
    clock: Clock
    columns: list[list[Bit]]
    count: int
    crowded: int  # the bits numbered below this have other readers too
    luts: float = 0
    adders: tuple[PlannedAdder, ...] = ()

    def copy(self) -> "_Reduction":
        return replace(self, columns=[list(column) for column in self.columns])

    @property
    def height(self) -> int:
        return max(map(len, self.columns))

    @property
    def last(self) -> Arrival:
        return max(column[-1].ready for column in self.columns if column)

    def plan(self) -> Plan:
        result = tuple(column[0].number if column else None for column in self.columns)
        return Plan(self.luts, self.last, self.adders, result)

    def can_reach(self, goal: int, now: Arrival) -> bool:
        """Whether one level of adders might leave no column taller than that."""
        return self.height > goal and all(
            len(column) - 2 * _ready(column, now) // 3 <= goal + 1 for column in self.columns
        )

    def finished(self) -> list[Plan]:
        """The plans in which one more adder is enough."""
        heights, plans = list(map(len, self.columns)), list[Plan]()
        if max(heights) <= 7 and sum(max(height - 3, 0) for height in heights) <= 4:
            for prices in _LAST:
                ending = self.copy()
                ending.add_adders(self.last, prices, most=1)
                if ending.height > 1:
                    break
                plans.append(ending.plan())
                if not ending.adders or all(top != Top.EXPORTED for _, top in ending.adders[-1].atoms):
                    break
        return plans

    def add_adders(self, now: Arrival, prices: Prices, most: int = 1 << 30) -> int:
        """Build those that are worth their LUTs from the bits that are ready `now`, and count them."""
        if not self.clock.has_time_to_export:
            prices = prices._replace(export=_NEVER)
        supplies = [_supply(column, now, prices.goal) for column in self.columns]
        for count in range(most):
            if (chain := best_chain(tuple(supplies), prices)) is None:
                return count
            for column in self._add(chain, supplies, now, prices.bit):
                supplies[column] = _supply(self.columns[column], now, prices.goal)
        return most

    def _add(self, chain: Chain, supplies: list[Supply], now: Arrival, bit_price: float) -> range:
        """Gives the columns that have changed."""
        operands, imported = [0] * (len(self.columns) + 1), [False] * (len(self.columns) + 1)

        taken: list[int] = []

        def take(column: int, kinds: tuple[Kind, ...]) -> int:
            bits = self.columns[column]
            for kind in kinds:
                for place, bit in enumerate(bits[:_SEEN]):
                    if bit.ready > now:
                        break
                    if bit.kind == kind:
                        operands[column] = max(operands[column], bit.ready)
                        taken.append(bit.number)
                        return bits.pop(place).number
            raise AssertionError("the supply has promised this bit")

        def fill(column: int, slot: Slot) -> tuple[int | None, tuple[int, ...]]:
            choice = best_choice(supplies[column], slot, bit_price)
            self.luts += choice.luts
            counted = [take(column, (Kind.FUSIBLE,))] if choice.fuses else []
            can_invert = slot.entry == Entry.PIN_OR_LUT and slot.counted and not choice.fuses
            direct = take(column, _ANY if can_invert else _UPRIGHT_FIRST) if choice.has_direct else None
            return direct, (*counted, *(take(column, _ANY) for _ in range(slot.counted - len(counted))))

        column, carry_in, imports = chain.start, None, False
        if chain.has_carry:
            carry_in, supplies[column] = take(column, _UPRIGHT_FIRST), supplies[column].without_carry()
        directs, atoms, largest = [], [], int(chain.has_carry) << column
        for atom in chain.atoms:
            if imports:
                operands[column], imported[column] = operands[column - 1], True
            counted = []
            for slot in slots(atom, imports):
                direct, own = fill(column, slot)
                directs.append(direct)
                counted.append(own)
                largest += slot.counted + (direct is not None) << column
                column += 1
            atoms.append((tuple(counted), atom.top))
            imports = atom.top == Top.EXPORTED
        if column < len(self.columns) and largest >> column:
            directs.append(None)
            atoms.append((((),), Top.OWN_COLUMN))
        span = slice(chain.start, chain.start + len(directs))
        arrivals = self.clock.sums(operands[span], imported[span], chain.has_carry, min(taken) < self.crowded)
        self.adders += (PlannedAdder(carry_in, tuple(directs), tuple(atoms), tuple(arrivals)),)
        for bits, ready in zip(self.columns[span], arrivals, strict=True):
            insort(bits, Bit(ready, Kind.UPRIGHT, self.count))
            self.count += 1
        return range(span.start, span.stop)


def _supply(column: list[Bit], now: Arrival, goal: int) -> Supply:
    ready = _ready(column, now)
    kinds = [bit.kind for bit in column[: min(ready, _SEEN)]]
    upright, excess = len(kinds) - kinds.count(Kind.INVERTED), len(column) - goal
    return Supply(min(ready, 7), min(upright, 3), min(kinds.count(Kind.FUSIBLE), 2), min(excess, 7))
