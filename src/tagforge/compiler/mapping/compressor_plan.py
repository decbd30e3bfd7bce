"""Chooses the adders that reduce a matrix of bits to one bit per column.

Each column of a carry chain takes one bit directly, and one output of a counter of up to five more bits
within the same LUT. The best counters remove five bits with three LUTs, where a plain adder removes three.
Counters without a chain remove three as well, but fit into the time that two adders leave of a cycle.
"""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.netlist import LUT_INPUTS


class Kind(IntEnum):
    INVERTED = 0  # needs a LUT of its own to enter a chain directly
    UPRIGHT = 1
    FUSIBLE = 2  # a function of few bits with no other reader, free as a column's whole second operand


class Bit(NamedTuple):
    ready: Arrival
    kind: Kind
    number: int


BitMatrix = tuple[tuple[Bit, ...], ...]
Counter = tuple[int, ...]  # the bits counted in each column that its result spans


class PlannedAdder(NamedTuple):
    """Bits are named by number. The results are numbered next, from the lowest column up."""

    start: int
    carry_in: int | None
    direct: tuple[int | None, ...]
    counters: tuple[tuple[tuple[int, ...], ...], ...]
    arrivals: tuple[Arrival, ...]


class PlannedCounter(NamedTuple):
    """The bits counted in each column that the result spans."""

    columns: tuple[tuple[int, ...], ...]


Step = PlannedAdder | PlannedCounter


class Plan(NamedTuple):
    luts: int
    ready: Arrival
    steps: tuple[Step, ...]
    result: tuple[int | None, ...]


class _Supply(NamedTuple):
    """A column's bits: those that are ready, by kind, and all that it still holds."""

    inverted: int
    upright: int
    fusible: int
    height: int


class _Prices(NamedTuple):
    """What removing a bit is worth, in LUTs, and the premium while its column holds more than two."""

    bit: float
    tall: float


_COUNTERS: list[Counter] = [(0,), (1,)] + [
    (*counts, 0)[:width]
    for counts in product(range(2, 6), range(4), range(3), range(2))
    if sum(counts) <= 5
    and not any(counts[(width := sum(n << k for k, n in enumerate(counts)).bit_length()) :])
    and all(sum(n << k for k, n in enumerate(counts[:cut])) >> cut for cut in range(1, width))
]
_FINISH = _Prices(100.0, 0.0)
# The heights that one, two, three and four levels of adders can finish: at best, and with ease.
_BOLD_HEIGHTS, _SAFE_HEIGHTS = (2, 5, 13, 34), (2, 4, 10, 26)
_STRATEGIES = [
    (_Prices(0.7, 0.7), _BOLD_HEIGHTS),
    (_Prices(0.8, 0.0), ()),
    (_Prices(0.62, 0.45), ()),
    (_Prices(0.7, 0.0), ()),
    (_Prices(0.8, 0.45), ()),
    (_Prices(0.55, 0.45), ()),
    (_Prices(0.55, 0.45), _SAFE_HEIGHTS),
    (_Prices(0.4, 0.45), _BOLD_HEIGHTS),
    (_Prices(1.05, 0.7), _BOLD_HEIGHTS),
]
# A larger matrix gets the first three strategies only.
_MOST_BITS_FOR_ALL = 200
_SEEN = 24
_IMPOSSIBLE = -1e9


@lru_cache(maxsize=4096)
def plan_tree(matrix: BitMatrix, clock: Clock) -> tuple[Plan, ...]:
    """Ways to add the matrix up, from the smallest to the fastest. Carries out of the top are dropped."""
    strategies = _STRATEGIES[: None if sum(map(len, matrix)) <= _MOST_BITS_FOR_ALL else 3]
    plans = [plan for strategy in strategies for plan in _attempt(matrix, clock, *strategy)]
    plans.sort(key=lambda plan: plan[:2])
    best = [plans[0]]
    for plan in plans:
        if plan.ready < best[-1].ready - clock.ripple * (plan.luts > best[-1].luts + 2):
            best.append(plan)
    return tuple(best)


@dataclass
class _Reduction:
    clock: Clock
    columns: list[list[Bit]]
    count: int
    luts: int = 0
    steps: tuple[Step, ...] = ()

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
        return Plan(self.luts, self.last, self.steps, result)

    def _put(self, start: int, arrivals: list[Arrival], kind: Kind, step: Step) -> None:
        for bits, ready in zip(self.columns[start:], arrivals, strict=False):
            insort(bits, Bit(ready, kind, self.count))
            self.count += 1
        self.steps += (step,)

    def add_counters(self, now: Arrival, goal: int) -> None:
        """Count just enough of the bits that are ready `now` to leave `goal` in each column."""
        for start, bits in enumerate(self.columns):
            while len(bits) > goal:
                ready = [bit for bit in bits[:_SEEN] if bit.ready <= now]
                size = min(len(ready), LUT_INPUTS if len(bits) - goal > 2 else len(bits) - goal + 1)
                above = self.columns[start + 1] if start + 1 < len(self.columns) else []
                upper = [bit for bit in above[:_SEEN] if bit.ready <= now]
                if size < 2:
                    break
                # A full adder keeps its second column for its carry. Any other counter has room there.
                room = 0 if size < 4 and len(above) < goal else min(LUT_INPUTS - size, (7 - size) // 2)
                taken = [
                    sorted(own, key=lambda bit: bit.kind)[:n] for own, n in ((ready, size), (upper, room))
                ]
                for own, chosen in zip((bits, above), taken, strict=True):
                    for bit in chosen:
                        own.remove(bit)
                width = min((size + 2 * len(taken[1])).bit_length(), len(self.columns) - start)
                done = self.clock.after(max(bit.ready for own in taken for bit in own), self.clock.level)
                kind = Kind.FUSIBLE if size + len(taken[1]) < LUT_INPUTS else Kind.UPRIGHT
                numbers = [tuple(bit.number for bit in own) for own in (*taken, ())]
                self.luts += width
                self._put(start, [done] * width, kind, PlannedCounter(tuple(numbers[:width])))

    def add_adder(self, now: Arrival, prices: _Prices) -> bool:
        """Build the most valuable adder from the bits that are ready `now`, if any is worth its LUTs."""
        supplies = tuple(_supply(column, now) for column in self.columns)
        found = _best_adder(supplies, prices)
        if found is None:
            return False
        start, has_carry, counters = found
        operands = [0] * (len(self.columns) + 1)

        def take(column: int, *kinds: Kind) -> int:
            bits = self.columns[column]
            ready = (bit for kind in kinds for bit in bits[:_SEEN] if bit.kind == kind and bit.ready <= now)
            bit = next(ready)
            # An inverted bit that enters the chain directly passes a LUT of its own first.
            needs_lut = bit.kind == Kind.INVERTED and kinds[0] != Kind.INVERTED
            operands[column] = max(
                operands[column], self.clock.after(bit.ready, self.clock.level * needs_lut)
            )
            bits.remove(bit)
            return bit.number

        def take_column(column: int, count: int, alone: bool, supply: _Supply) -> tuple[int | None, tuple]:
            _, has_direct, luts = _column_choice(supply, count, alone, prices)
            self.luts += luts
            order = (Kind.FUSIBLE,) if alone and count and supply.fusible else ()
            counted = [take(column, *order) for _ in order]
            direct = take(column, Kind.UPRIGHT, Kind.FUSIBLE, Kind.INVERTED) if has_direct else None
            counted += [take(column, *Kind) for _ in range(count - len(counted))]
            return direct, tuple(counted)

        carry_in = take(start, Kind.UPRIGHT, Kind.FUSIBLE) if has_carry else None
        directs, groups, column, largest = [], [], start, int(has_carry) << start
        for counter in counters:
            group = []
            for count in counter:
                supply = (
                    _without_carry(supplies[column]) if has_carry and column == start else supplies[column]
                )
                direct, counted = take_column(column, count, counter in ((0,), (1,)), supply)
                directs.append(direct)
                group.append(counted)
                largest += count + (direct is not None) << column
                column += 1
            groups.append(tuple(group))
        if column < len(self.columns) and largest >> column:
            directs.append(None)
            groups.append(((),))
        arrivals = self.clock.sums(operands[start : start + len(directs)], has_carry)
        adder = PlannedAdder(start, carry_in, tuple(directs), tuple(groups), tuple(arrivals))
        self._put(start, arrivals, Kind.UPRIGHT, adder)
        return True

    def finished(self) -> Plan | None:
        """The plan, if one more adder is enough."""
        heights = list(map(len, self.columns))
        if max(heights) > 7 or sum(heights) > 3 * len(heights):
            return None
        ending = self.copy()
        ending.add_adder(self.last, _FINISH)
        return ending.plan() if ending.height < 2 else None


def _attempt(matrix: BitMatrix, clock: Clock, prices: _Prices, heights: tuple[int, ...]) -> Iterator[Plan]:
    """Add the earliest bits first. With `heights`, counters go first wherever they delay no adder."""
    state = _Reduction(clock, [sorted(column) for column in matrix], sum(map(len, matrix)))
    now = 0
    while state.height > 1:
        if plan := state.finished():
            yield plan
            if state.steps or state.height < 3:
                return
        elif heights and state.height < 5:
            counted = state.copy()
            counted.add_counters(state.last, 2)
            if plan := counted.finished():
                yield plan
        later = [bit.ready for column in state.columns for bit in column if bit.ready > now]
        if not later:
            state.add_adder(now, _Prices(_FINISH.bit, _FINISH.bit))
            continue
        first = min(later)
        now = max(ready for ready in later if ready <= first + clock.level // 2)
        adders, spare = divmod(clock.left(first), clock.column + clock.ripple)
        if state.height > 3 and (spare >= clock.level or adders == 2) and heights:
            goal = max(height for height in heights if height < state.height)
            steps = len(state.steps)
            if 2 < goal >= state.height / 2.5:
                state.add_counters(now, goal)
            if len(state.steps) > steps:
                continue
        if adders == 0:
            # The adders wait for the next cycle, and so does every bit of this one.
            if heights and any(now < ready < clock.edge(first) + clock.period for ready in later):
                continue
            now = max(now, clock.edge(first) + clock.period)
        while state.add_adder(now, prices):
            if state.height < 4 and (plan := state.finished()):
                yield plan
                return
    yield state.plan()


def _supply(column: list[Bit], now: Arrival) -> _Supply:
    kinds = [bit.kind for bit in column[:8] if bit.ready <= now]
    return _Supply(
        kinds.count(Kind.INVERTED), kinds.count(Kind.UPRIGHT), kinds.count(Kind.FUSIBLE), min(len(column), 10)
    )


def _without_carry(supply: _Supply) -> _Supply:
    inverted, upright, fusible, height = supply
    return _Supply(inverted, max(upright - 1, 0), fusible - (upright == 0), height - 1)


def _burden(height: int, prices: _Prices) -> float:
    return prices.bit * max(height - 1, 0) + prices.tall * max(height - 2, 0)


@lru_cache(maxsize=1 << 16)
def _column_choice(supply: _Supply, count: int, alone: bool, prices: _Prices) -> tuple[float, bool, int]:
    """The value, whether a bit enters directly, and the LUTs, if a counter takes `count` bits here."""
    inverted, upright, fusible, height = supply
    spare = inverted + upright + fusible - count
    fused = alone and count == 1 and fusible > 0
    luts = 0 if fused or (alone and count == 0) else 1
    options = []
    if spare >= 0 and (count or not alone or height == 0):
        options.append((False, luts))
    if spare > 0:
        options.append((True, luts + (upright + fusible - fused == 0)))
    before = _burden(height, prices) - 0.001
    values = [(before - _burden(height - count - d + 1, prices) - cost, d, cost) for d, cost in options]
    return max(values, default=(_IMPOSSIBLE, False, 0))


@lru_cache(maxsize=1 << 14)
def _column_values(supply: _Supply, prices: _Prices) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """By bits counted: within a counter of several columns, and alone."""
    shared, alone = (range(6), range(2))
    return (
        tuple(_column_choice(supply, count, False, prices)[0] for count in shared),
        tuple(_column_choice(supply, count, True, prices)[0] for count in alone),
    )


@lru_cache(maxsize=1 << 16)
def _best_adder(
    supplies: tuple[_Supply, ...], prices: _Prices
) -> tuple[int, bool, tuple[Counter, ...]] | None:
    """Its first column, whether it has a carry in, and its counters: a dynamic programme from the top."""
    width = len(supplies)
    values = [_column_values(supply, prices) for supply in supplies]
    onward: list[tuple[float, tuple[Counter, ...]]] = [(0.0, ())] * (width + 1)

    def extend(column: int, supply: _Supply) -> tuple[float, tuple[Counter, ...]]:
        shared, alone = _column_values(supply, prices)
        best, chosen = _IMPOSSIBLE, _COUNTERS[0]
        for counter in _COUNTERS:
            value = (alone if len(counter) == 1 else shared)[counter[0]]
            if value == _IMPOSSIBLE:
                break
            if column + len(counter) > width:
                if any(counter[width - column :]):
                    continue
                counter = counter[: width - column]
            for k in range(1, len(counter)):
                value += values[column + k][0][counter[k]]
            value += onward[column + len(counter)][0]
            if value > best:
                best, chosen = value, counter
        return best, (chosen, *onward[column + len(chosen)][1])

    best_value, best = 0.0, None
    for column, supply in reversed(list(enumerate(supplies))):
        plain = extend(column, supply)
        carry_out = _burden(supply.height, prices) - _burden(supply.height + 1, prices)
        onward[column] = max(plain, (carry_out, ()))
        if plain[0] > best_value:
            best_value, best = plain[0], (column, False, plain[1])
        if supply.upright + supply.fusible and sum(supply[:3]) > 2:
            value, counters = extend(column, _without_carry(supply))
            value += _burden(supply.height, prices) - _burden(supply.height - 1, prices)
            if value > best_value:
                best_value, best = value, (column, True, counters)
    return best
