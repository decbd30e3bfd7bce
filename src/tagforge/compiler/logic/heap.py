"""Adds up a sum as one heap of bits."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import cache

from tagforge.compiler.logic import truth
from tagforge.compiler.logic.clock import START, Moment
from tagforge.compiler.logic.heap_plan import Bit, Kind, Plan, PlannedAdder, PlannedCounter, plan_heap
from tagforge.compiler.logic.netlist import FALSE, LUT_INPUTS, SHORTEST_CHAIN, TRUE, Literal, Netlist, Signal
from tagforge.compiler.logic.packing import settle
from tagforge.compiler.logic.words import Sum, Word
from tagforge.compiler.lowering.sums import signed_digits
from tagforge.ir.fixed import Range

Weighted = Sequence[tuple[Literal, int]]  # bits with their columns
_NUDGES = sorted(range(16), key=int.bit_count)
# Picks one of the plans, which run from the smallest to the fastest and count time from the given edge.
Chooser = Callable[[Sequence[Plan], Moment], Plan]


def add_up(
    netlist: Netlist,
    total: Sum,
    bounds: Range,
    alignment: int,
    fusible: Container[Signal],
    choose: Chooser,
    suits: Callable[[int], bool] | None = None,
) -> Word:
    """A word whose offset is a multiple of 2**alignment, and which `suits` the reader if it can.

    The rest of the constant costs nothing.
    """
    bits, least = [], total.constant
    for signal, weight in total.weights.items():
        for column, sign in signed_digits(weight):
            bits.append((2 * signal + (sign < 0), column))
            least -= (sign < 0) << column
    most = least + sum(1 << column for _, column in bits)
    exact = alignment >= bounds.bits
    # Inverted bits cannot enter a chain directly. Where they are the most, add up the complement.
    flip = sum(2 * (bit & 1) - 1 for bit, _ in bits if bit >> 1 not in fusible) > exact * 2 * bounds.bits
    nudges = [nudge << alignment for nudge in _NUDGES]
    if exact:
        width, offset = bounds.bits, 0
    elif flip:
        top = -(-(most + 1) >> alignment) << alignment
        if suits:
            top += next((nudge for nudge in nudges if suits(top + nudge)), 0)
        width = max((top - 1 - bounds.low).bit_length(), alignment)
        offset = top - (1 << width)
    else:
        offset = least >> alignment << alignment
        if suits:
            offset -= next((nudge for nudge in nudges if suits(offset - nudge)), 0)
        width = (bounds.high - offset).bit_length()
    constant = offset - 1 - most if flip else least - offset
    heap = [(bit ^ flip, column) for bit, column in bits if column < width]
    heap += [(TRUE, column) for column in range(width) if constant >> column & 1]
    result = [bit ^ flip for bit in _reduce(netlist, heap, width, fusible, choose)]
    return Word.of_twos(result, bounds.signed) if exact else Word(tuple(result), offset)


def _reduce(
    netlist: Netlist,
    heap: Weighted,
    width: int,
    fusible: Container[Signal],
    choose: Chooser,
) -> list[Literal]:
    if len({bit >> 1 for bit, _ in heap} - {0}) <= LUT_INPUTS:
        return _count(netlist, heap, width)

    settle(netlist, (bit >> 1 for bit, _ in heap), fusible)
    edge = netlist.clock.edge(min(netlist.moments[bit >> 1] for bit, _ in heap if bit > TRUE))

    uses = Counter(bit >> 1 for bit, _ in heap)
    fusible = {
        signal
        for signal, count in uses.items()
        if count == 1 and signal in fusible and len(netlist.drivers[signal].inputs) < LUT_INPUTS
    }

    def describe(bit: Literal) -> tuple[Moment, Kind]:
        kind = Kind.INVERTED if bit > TRUE and bit & 1 else Kind.UPRIGHT
        return max(netlist.moments[bit >> 1] - edge, START), Kind.FUSIBLE if bit >> 1 in fusible else kind

    # Equal shapes then share one cached plan.
    heap = sorted(heap, key=lambda entry: (entry[1], describe(entry[0])))
    columns: list[list[Bit]] = [[] for _ in range(width)]
    for number, (bit, column) in enumerate(heap):
        columns[column].append(Bit(*describe(bit), number))
    plan = choose(plan_heap(tuple(map(tuple, columns)), netlist.clock), edge)
    literals = [bit for bit, _ in heap]
    for step in plan.steps:
        if isinstance(step, PlannedCounter):
            literals += _counter(netlist, step.columns, literals)
        else:
            literals += _adder(netlist, step, literals, edge)
    return [FALSE if number is None else literals[number] for number in plan.result]


def _counter(netlist: Netlist, columns: Sequence[Sequence[int]], literals: list[Literal]) -> list[Literal]:
    counted = [(literals[k], column) for column, numbers in enumerate(columns) for k in numbers]
    return _count(netlist, counted, len(columns))


def _adder(netlist: Netlist, adder: PlannedAdder, literals: list[Literal], edge: Moment) -> list[Literal]:
    carry_in, *direct = (FALSE if k is None else literals[k] for k in (adder.carry_in, *adder.direct))
    second = [bit for counter in adder.counters for bit in _counter(netlist, counter, literals)]
    if len(direct) >= SHORTEST_CHAIN:
        return netlist.adder(direct, second, carry_in, [edge + moment for moment in adder.moments])
    rows = [(bit, column) for row in (direct, second, [carry_in]) for column, bit in enumerate(row)]
    return _count(netlist, rows, len(direct))


def _count(netlist: Netlist, heap: Weighted, width: int) -> list[Literal]:
    """The sum of a few signals as plain logic."""
    total = Sum()
    for bit, column in heap:
        total.add_bit(bit, 1 << column)
    tables = _sum_tables(tuple(total.weights.values()), total.constant, width)
    return [netlist.gate([2 * signal for signal in total.weights], table) for table in tables]


@cache
def _sum_tables(weights: tuple[int, ...], constant: int, width: int) -> list[int]:
    sums = [constant]
    for weight in weights:
        sums += [partial + weight for partial in sums]
    return [truth.of_bit(sums, place) for place in range(width)]
