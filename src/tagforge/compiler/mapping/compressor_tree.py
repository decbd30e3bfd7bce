"""Adds up a whole sum with one compressor tree."""

from collections import Counter
from collections.abc import Callable, Container, Sequence
from functools import cache

from tagforge.compiler import truth
from tagforge.compiler.lowering.sums import signed_digits
from tagforge.compiler.mapping.atoms import Top
from tagforge.compiler.mapping.clock import Arrival
from tagforge.compiler.mapping.compressor_plan import (
    Bit,
    Kind,
    Plan,
    PlannedAdder,
    plan_tree,
)
from tagforge.compiler.mapping.logic import Column, Logic, Source
from tagforge.compiler.mapping.packing import settle
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, TRUE, Literal, Lut, Signal
from tagforge.ir.fixed import Range

Weighted = Sequence[tuple[Literal, int]]  # bits with their columns
# A chain takes a whole slice's carry cell, which a narrower sum does not repay.
_SHORTEST_CHAIN = 3
_NUDGES = sorted(range(16), key=int.bit_count)
# Picks one of the plans, which run from the smallest to the fastest and count time from the given edge.
Chooser = Callable[[Sequence[Plan], Arrival], Plan]


def add_up(
    logic: Logic,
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
    # An inverted bit cannot enter a chain by its pin. Where they are the most, add up the complement.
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
    matrix = [(bit ^ flip, column) for bit, column in bits if column < width]
    matrix += [(TRUE, column) for column in range(width) if constant >> column & 1]
    result = [bit ^ flip for bit in _reduce(logic, matrix, width, fusible, choose)]
    return Word.of_twos(result, bounds.signed) if exact else Word(tuple(result), offset)


def _reduce(
    logic: Logic,
    matrix: Weighted,
    width: int,
    fusible: Container[Signal],
    choose: Chooser,
) -> list[Literal]:
    if len({bit >> 1 for bit, _ in matrix} - {0}) <= LUT_INPUTS:
        return _count(logic, matrix, width)

    settle(logic, (bit >> 1 for bit, _ in matrix))
    edge = logic.clock.edge(min(logic.arrivals[bit >> 1] for bit, _ in matrix if bit > TRUE))

    uses = Counter(bit >> 1 for bit, _ in matrix)
    fusible = {
        signal
        for signal, count in uses.items()
        if count == 1 and signal in fusible and len(logic.cells[signal].inputs) < LUT_INPUTS
    }

    def describe(bit: Literal) -> tuple[Arrival, Kind]:
        kind = Kind.INVERTED if bit > TRUE and bit & 1 else Kind.UPRIGHT
        ready = logic.arrivals[bit >> 1]
        if (pins := logic.expected_pins.get(bit >> 1, 0)) > 2:
            rest = logic.clock.column - logic.clock.nets[2]
            ready = logic.clock.after(ready, logic.device.delays.general_net(pins), rest) - logic.clock.column
        return max(ready - edge, logic.clock.start), Kind.FUSIBLE if bit >> 1 in fusible else kind

    # Equal shapes then share one cached plan.
    matrix = sorted(matrix, key=lambda entry: (entry[1], describe(entry[0])))
    columns: list[list[Bit]] = [[] for _ in range(width)]
    for number, (bit, column) in enumerate(matrix):
        columns[column].append(Bit(*describe(bit), number))
    is_crowded = any(logic.expected_pins.get(signal, 0) > 2 for signal in uses)
    plan = choose(plan_tree(tuple(map(tuple, columns)), logic.clock, is_crowded, logic.hurry), edge)
    literals = [bit for bit, _ in matrix]
    for adder in plan.adders:
        literals += _adder(logic, adder, literals, edge, fusible)
    return [FALSE if number is None else literals[number] for number in plan.result]


def _adder(
    logic: Logic, adder: PlannedAdder, literals: list[Literal], edge: Arrival, fusible: Container[Signal]
) -> list[Literal]:
    carry_in, *direct = (FALSE if k is None else literals[k] for k in (adder.carry_in, *adder.direct))
    columns: list[Column] = []
    exported, below = None, dict[Signal, Lut]()
    for numbers, top in adder.atoms:
        counted = [(literals[k], column) for column, own in enumerate(numbers) for k in own]
        bits = _count(logic, counted, len(numbers) + (top == Top.EXPORTED))
        if top == Top.FOLDED:
            bits[-1:] = _half_thermometer(logic, counted)
        made = {bit >> 1 for bit in bits} - {0, *(bit >> 1 for bit, _ in counted)}
        inner = {s: lut for s in made if isinstance(lut := logic.definitions[s], Lut)}
        if len(counted) == 1 and (signal := counted[0][0] >> 1) in fusible:
            inner = {signal: own} if isinstance(own := logic.cells[signal], Lut) else {}
        for place in range(len(numbers)):
            if exported is not None and place == 0:
                columns.append(Column(exported, bits[0], Source.LUT_BELOW, below | inner))
            elif top == Top.FOLDED and place == 1:
                columns.append(Column(bits[2], bits[1], Source.OWN_LUT, inner))
            else:
                columns.append(Column(direct[len(columns)], bits[place], Source.PIN, inner))
        exported, below = (bits[1], inner) if top == Top.EXPORTED else (None, {})
    if len(columns) >= _SHORTEST_CHAIN:
        return logic.adder(columns, carry_in, [edge + arrival for arrival in adder.arrivals])
    rows = [(bit, place) for place, column in enumerate(columns) for bit in column[:2]]
    return _count(logic, [*rows, (carry_in, 0)], len(columns))


def _half_thermometer(logic: Logic, matrix: Weighted) -> list[Literal]:
    """Two bits that add up to half of a sum of at most 5."""
    sums = _sums([1 << column for _, column in matrix], 0)
    tables = (truth.of_bit([total >= least for total in sums], 0) for least in (2, 4))
    return [logic.lut([bit for bit, _ in matrix], table) for table in tables]


def _count(logic: Logic, matrix: Weighted, width: int) -> list[Literal]:
    """The sum of a few signals as plain logic."""
    total = Sum()
    for bit, column in matrix:
        total.add_bit(bit, 1 << column)
    tables = _sum_tables(tuple(total.weights.values()), total.constant, width)
    return [logic.lut([2 * signal for signal in total.weights], table) for table in tables]


@cache
def _sum_tables(weights: tuple[int, ...], constant: int, width: int) -> list[int]:
    sums = _sums(weights, constant)
    return [truth.of_bit(sums, place) for place in range(width)]


def _sums(weights: Sequence[int], constant: int) -> list[int]:
    sums = [constant]
    for weight in weights:
        sums += [partial + weight for partial in sums]
    return sums
