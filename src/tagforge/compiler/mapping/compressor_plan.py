"""Chooses the adders that reduce a matrix of bits to one bit per column.

Each column of a carry chain absorbs a value of 0, 1 or 2: one bit that enters directly, and one output of a
counter of up to five more bits within the column's LUT. The best of these atoms remove two bits with each
LUT, where a plain adder removes one. Counters without a chain remove one as well, but fit into the time that
the adders leave of a cycle.
"""

from bisect import insort
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.netlist import LUT_INPUTS


class Kind(IntEnum):
    INVERTED = 0  # enters a chain directly only through the second output of its column's LUT
    UPRIGHT = 1
    FUSIBLE = 2  # a function of few bits with no other reader, free as a column's whole second operand


class Bit(NamedTuple):
    ready: Arrival
    kind: Kind
    number: int


BitMatrix = tuple[tuple[Bit, ...], ...]


class Top(IntEnum):
    """Where the highest bit of an atom's counter goes."""

    OWN_COLUMN = 0
    FOLDED = 1  # into the column below, which then adds 0, 1 or 2 and has no direct bit
    EXPORTED = 2  # into the next atom as its direct bit: a three-input adder


class Atom(NamedTuple):
    counts: tuple[int, ...]  # the bits counted in each of its columns
    top: Top = Top.OWN_COLUMN


class _Entry(IntEnum):
    """How a column may take a direct bit."""

    NONE = 0
    PIN = 1
    PIN_OR_LUT = 2


class PlannedAdder(NamedTuple):
    """Bits are named by number. The results are numbered next, from the lowest column up."""

    start: int
    carry_in: int | None
    direct: tuple[int | None, ...]
    atoms: tuple[tuple[tuple[tuple[int, ...], ...], Top], ...]
    arrivals: tuple[Arrival, ...]


class PlannedCounter(NamedTuple):
    """The bits counted in each column that the result spans."""

    columns: tuple[tuple[int, ...], ...]


Step = PlannedAdder | PlannedCounter


class Plan(NamedTuple):
    luts: float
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
    """In LUTs: what removing a bit is worth, the premium while its column holds more than two, and what the
    delay of a three-input adder's column costs."""

    bit: float
    tall: float
    export: float


_ATOMS = [
    *(
        Atom(counts)
        for counts in ((0,), (1,), (2, 0), (3, 0), (2, 2, 0), (3, 2, 0), (4, 0, 0), (4, 1, 0), (5, 0, 0))
    ),
    *(Atom(counts, Top.FOLDED) for counts in ((2, 1), (3, 1), (4, 0), (5, 0))),
    *(Atom(counts, Top.EXPORTED) for counts in ((2,), (3,))),
]
# What a fusible bit costs unfused, and a column that occupies a site without using its LUT.
_FUSIBLE_LUTS, _IDLE_LUTS = 0.6, 0.1
_FINISH = _Prices(100.0, 0.0, 0.1)
_QUICK_FINISH = _Prices(100.0, 0.0, 1e4)
# The heights that one, two, three and four levels of adders can finish: at best, and with ease.
_BOLD_HEIGHTS, _SAFE_HEIGHTS = (2, 6, 16, 45), (2, 5, 12, 33)
_STRATEGIES = [
    (_Prices(0.7, 0.7, 9), _BOLD_HEIGHTS),
    (_Prices(0.6, 0.0, 0.02), ()),
    (_Prices(0.55, 0.2, 0.1), ()),
    (_Prices(0.7, 0.0, 0.02), ()),
    (_Prices(0.7, 0.45, 0.02), ()),
    (_Prices(0.55, 0.45, 9), _SAFE_HEIGHTS),
    (_Prices(1.05, 0.7, 9), _BOLD_HEIGHTS),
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
    luts: float = 0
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
                self.luts += width if kind == Kind.UPRIGHT else -(-width // 2)
                self._put(start, [done] * width, kind, PlannedCounter(tuple(numbers[:width])))

    def add_adder(self, now: Arrival, prices: _Prices) -> bool:
        """Build the most valuable adder from the bits that are ready `now`, if any is worth its LUTs."""
        supplies = tuple(_supply(column, now) for column in self.columns)
        found = _best_adder(supplies, prices)
        if found is None:
            return False
        start, has_carry, atoms = found
        operands, lags = [0] * (len(self.columns) + 1), [0] * (len(self.columns) + 1)

        def take(column: int, *kinds: Kind) -> int:
            bits = self.columns[column]
            bit = next(bit for kind in kinds for bit in bits[:_SEEN] if bit.kind == kind and bit.ready <= now)
            operands[column] = max(operands[column], bit.ready)
            bits.remove(bit)
            return bit.number

        def take_column(column: int, count: int, alone: bool, entry: _Entry) -> tuple[int | None, tuple]:
            supply = _without_carry(supplies[column]) if has_carry and column == start else supplies[column]
            _, has_direct, fuses, luts = _column_choice(supply, count, alone, entry, prices)
            self.luts += luts
            counted = [take(column, Kind.FUSIBLE)] if fuses else []
            by_lut = entry == _Entry.PIN_OR_LUT and count and not fuses
            order = Kind if by_lut else (Kind.UPRIGHT, Kind.FUSIBLE, Kind.INVERTED)
            direct = take(column, *order) if has_direct else None
            counted += [take(column, *Kind) for _ in range(count - len(counted))]
            return direct, tuple(counted)

        carry_in = take(start, Kind.UPRIGHT, Kind.FUSIBLE) if has_carry else None
        directs, groups, column, largest = [], [], start, int(has_carry) << start
        imports = False
        for atom in atoms:
            group = []
            if imports:
                operands[column], lags[column] = operands[column - 1], self.clock.level
            for count, entry in zip(atom.counts, _entries(atom, imports), strict=True):
                direct, counted = take_column(column, count, _is_alone(atom), entry)
                directs.append(direct)
                group.append(counted)
                largest += count + (direct is not None) << column
                column += 1
            groups.append((tuple(group), atom.top))
            imports = atom.top == Top.EXPORTED
        if column < len(self.columns) and largest >> column:
            directs.append(None)
            groups.append((((),), Top.OWN_COLUMN))
        span = slice(start, start + len(directs))
        arrivals = self.clock.sums(operands[span], lags[span], has_carry)
        adder = PlannedAdder(start, carry_in, tuple(directs), tuple(groups), tuple(arrivals))
        self._put(start, arrivals, Kind.UPRIGHT, adder)
        return True

    def finished(self) -> list[Plan]:
        """The plans in which one more adder is enough."""
        heights, plans = list(map(len, self.columns)), list[Plan]()
        if max(heights) <= 7 and sum(heights) <= 3 * len(heights) + 2:
            for prices in (_FINISH, _QUICK_FINISH):
                ending = self.copy()
                ending.add_adder(self.last, prices)
                if ending.height > 1:
                    break
                plans.append(ending.plan())
                if all(top != Top.EXPORTED for _, top in getattr(ending.steps[-1], "atoms", ())):
                    break
        return plans


def _attempt(matrix: BitMatrix, clock: Clock, prices: _Prices, heights: tuple[int, ...]) -> Iterator[Plan]:
    """Add the earliest bits first. With `heights`, counters go first wherever they delay no adder."""
    state = _Reduction(clock, [sorted(column) for column in matrix], sum(map(len, matrix)))
    now = 0
    while state.height > 1:
        plans = state.finished()
        yield from plans
        if heights and 2 < state.height < 5:
            counted = state.copy()
            counted.add_counters(state.last, 2)
            yield from counted.finished()
        if plans and (state.steps or state.height < 3):
            return
        later = [bit.ready for column in state.columns for bit in column if bit.ready > now]
        if not later:
            state.add_adder(now, _FINISH._replace(tall=_FINISH.bit))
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
            if state.height < 4 and (plans := state.finished()):
                yield from plans
                return
    yield state.plan()


def _supply(column: list[Bit], now: Arrival) -> _Supply:
    kinds = [bit.kind for bit in column[:7] if bit.ready <= now]
    return _Supply(
        kinds.count(Kind.INVERTED), kinds.count(Kind.UPRIGHT), kinds.count(Kind.FUSIBLE), min(len(column), 9)
    )


def _without_carry(supply: _Supply) -> _Supply:
    inverted, upright, fusible, height = supply
    return _Supply(inverted, max(upright - 1, 0), fusible - (upright == 0), height - 1)


def _burden(height: int, prices: _Prices) -> float:
    return prices.bit * max(height - 1, 0) + prices.tall * max(height - 2, 0)


def _is_alone(atom: Atom) -> bool:
    """Whether its column adds plain bits, with no counter."""
    return atom.counts in ((0,), (1,))


@lru_cache
def _entries(atom: Atom, imports: bool) -> tuple[_Entry, ...]:
    has_room = sum(atom.counts) + 1 < LUT_INPUTS and atom.top != Top.EXPORTED
    entries = [_Entry.PIN_OR_LUT if has_room else _Entry.PIN] * len(atom.counts)
    if atom.top == Top.FOLDED:
        entries[-1] = _Entry.NONE
    if imports:
        entries[0] = _Entry.NONE
    return tuple(entries)


@lru_cache(maxsize=1 << 16)
def _column_choice(
    supply: _Supply, count: int, alone: bool, entry: _Entry, prices: _Prices
) -> tuple[float, bool, bool, float]:
    """If an atom counts `count` bits here: the value, whether a bit enters directly, whether the counted
    one is fused, and the LUTs."""
    inverted, upright, fusible, height = supply
    spare, is_idle = inverted + upright + fusible - count, alone and count == 0
    options = []
    for fuses in {False, alone and count == 1 and fusible > 0}:
        luts = _IDLE_LUTS if is_idle else 1 - _FUSIBLE_LUTS * fuses
        if spare >= 0 and (not is_idle or height == 0 or entry == _Entry.NONE):
            options.append((False, fuses, luts))
        if spare > 0 and entry != _Entry.NONE:
            is_free = upright + fusible > fuses or (entry == _Entry.PIN_OR_LUT and not fuses and not is_idle)
            options.append((True, fuses, luts + (not is_free)))
    before = _burden(height, prices) - 0.001
    values = [(before - _burden(height - count - d + 1, prices) - luts, d, f, luts) for d, f, luts in options]
    return max(values, default=(_IMPOSSIBLE, False, False, 0))


@lru_cache(maxsize=1 << 16)
def _atom_values(
    supplies: tuple[_Supply, ...], imports: bool, prices: _Prices
) -> list[tuple[float, int, bool, Atom]]:
    """The best atom of each width, exporting or not, that starts in the first of these columns."""
    best: dict[tuple[int, bool], tuple[float, Atom]] = {}
    for atom in _ATOMS:
        exports = atom.top == Top.EXPORTED
        if len(atom.counts) + exports > len(supplies):
            if atom.top != Top.OWN_COLUMN or any(atom.counts[len(supplies) :]):
                continue
            atom = Atom(atom.counts[: len(supplies)])
        value = -prices.export * exports
        for supply, count, entry in zip(supplies, atom.counts, _entries(atom, imports), strict=False):
            value += _column_choice(supply, count, _is_alone(atom), entry, prices)[0]
        if value > best.get((len(atom.counts), exports), (_IMPOSSIBLE / 2,))[0]:
            best[len(atom.counts), exports] = value, atom
    return [(value, *shape, atom) for shape, (value, atom) in best.items()]


@lru_cache(maxsize=1 << 16)
def _best_adder(supplies: tuple[_Supply, ...], prices: _Prices) -> tuple[int, bool, tuple[Atom, ...]] | None:
    """Its first column, whether it has a carry in, and its atoms: a dynamic programme from the top."""
    nothing: tuple[float, tuple[Atom, ...]] = (0.0, ())
    # For each column: the best rest of the chain, without and with a carry exported from below.
    onward = [(nothing, nothing)] * (len(supplies) + 1)

    def extend(column: int, supply: _Supply, imports: bool) -> tuple[float, tuple[Atom, ...]]:
        best, chosen, rest = _IMPOSSIBLE, _ATOMS[0], nothing
        for value, width, exports, atom in _atom_values(
            (supply, *supplies[column + 1 : column + 3]), imports, prices
        ):
            above = onward[column + width][exports]
            if value + above[0] > best:
                best, chosen, rest = value + above[0], atom, above
        return best, (chosen, *rest[1])

    best_value, best = 0.0, None
    for column, supply in reversed(list(enumerate(supplies))):
        plain = extend(column, supply, False)
        carry_out = _burden(supply.height, prices) - _burden(supply.height + 1, prices)
        onward[column] = max(plain, (carry_out, ())), extend(column, supply, True)
        if plain[0] > best_value:
            best_value, best = plain[0], (column, False, plain[1])
        if supply.upright + supply.fusible and sum(supply[:3]) > 2:
            value, atoms = extend(column, _without_carry(supply), False)
            value += _burden(supply.height, prices) - _burden(supply.height - 1, prices)
            if value > best_value:
                best_value, best = value, (column, True, atoms)
    return best
