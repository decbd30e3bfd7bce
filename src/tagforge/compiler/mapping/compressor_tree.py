"""Adds up a whole sum with one compressor tree."""

import collections
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from graphlib import TopologicalSorter
from typing import NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.lowering.sums import signed_digits
from tagforge.compiler.mapping.clock import Arrival
from tagforge.compiler.mapping.compressor_plan import (
    GATE_INPUTS,
    MANY_READERS,
    Adder,
    Bit,
    Counter,
    Plan,
    Polarity,
    plan_tree,
)
from tagforge.compiler.mapping.logic import Logic, pins_of
from tagforge.compiler.mapping.packing import settle
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, TRUE, Literal, Lut, Signal
from tagforge.ir.fixed import Range

Weighted = Sequence[tuple[Literal, int]]  # bits with their columns
_MOST_BITS_FOR_BOTH = 150
_MAJORITY = 0b11101000
_NUDGES = sorted(range(16), key=int.bit_count)
# Picks one of several ways, from their LUTs and when they are ready.
Chooser = Callable[[list[tuple[float, Arrival]]], int]


class Reading(NamedTuple):
    """What the readers of a sum ask of its word.

    The offset must be a multiple of 2**alignment, and is best one that `suits`. The lowest bits are `unread`.
    Each bit costs the readers `bit_luts`, and `inverted_luts` more if it comes inverted.
    """

    alignment: int
    unread: int = 0
    bit_luts: float = 0.0
    inverted_luts: float = 0.0
    suits: Callable[[int], bool] | None = None


class _Layout(NamedTuple):
    """The word is the offset plus the sum of the matrix and the constant, or else plus its complement."""

    offset: int
    width: int
    matrix: Weighted
    constant: int
    is_complement: bool


def add_up(
    logic: Logic, total: Sum, bounds: Range, reading: Reading, fusible: Container[Signal], choose: Chooser
) -> Word:
    """The part of the constant that the offset can carry costs nothing."""
    bits, least = [], total.constant
    for signal, weight in total.weights.items():
        for column, sign in signed_digits(weight):
            bits.append((2 * signal + (sign < 0), column))
            least -= (sign < 0) << column
    # An inverted bit cannot enter a chain by its pin, so the complement may be easier to add up.
    layouts = [_layout(bits, least, bounds, reading, is_complement) for is_complement in (False, True)]
    layout = layouts[0]
    if len({bit >> 1 for bit, _ in layout.matrix}) <= LUT_INPUTS:
        result = _count(logic, layout.matrix, layout.constant, layout.width)
    else:
        if len(bits) > _MOST_BITS_FOR_BOTH:
            del layouts[sum(bit & 1 for bit, _ in bits) < 0.7 * len(bits)]
        layout, result = _reduced(logic, layouts, reading, fusible, choose)
    result = [bit ^ layout.is_complement for bit in result]
    is_exact = reading.alignment >= bounds.bits
    return Word.of_twos(result, bounds.signed) if is_exact else Word(tuple(result), layout.offset)


def _layout(bits: Weighted, least: int, bounds: Range, reading: Reading, is_complement: bool) -> _Layout:
    most, alignment = least + sum(1 << column for _, column in bits), reading.alignment
    offset, width = 0, bounds.bits
    if alignment < width:
        # With this offset there is the least left to add.
        free = (-(-(most + 1) >> alignment) if is_complement else least >> alignment) << alignment
        ways = (
            _window(free + (nudge << alignment) * (1 if is_complement else -1), bounds, alignment)
            for nudge in _NUDGES
        )
        first = next(ways)
        suited = (way for way in (first, *ways) if reading.suits(way[0])) if reading.suits else iter(())
        offset, width = next(suited, first)
    constant = offset - 1 - most if is_complement else least - offset
    matrix = [(bit ^ is_complement, column) for bit, column in bits if column < width]
    return _Layout(offset, width, matrix, constant % (1 << width), is_complement)


def _window(free: int, bounds: Range, alignment: int) -> tuple[int, int]:
    """The offset and width of the narrowest word whose offset differs from `free` in its top bit or above."""
    width = (bounds.high - bounds.low).bit_length()
    while True:
        offset = bounds.low - (bounds.low - free) % (1 << max(width - 1, alignment))
        if not bounds.high - offset >> width:
            return offset, width
        width += 1


def _reduced(
    logic: Logic, layouts: list[_Layout], reading: Reading, fusible: Container[Signal], choose: Chooser
) -> tuple[_Layout, list[Literal]]:
    widest, clock, size = max(layouts, key=lambda layout: layout.width), logic.clock, logic.device.lut_inputs
    uses = collections.Counter(bit >> 1 for bit, _ in widest.matrix)
    settle(logic, uses)
    start = min(logic.arrivals[signal] for signal in uses)

    def described(signal: Signal) -> Bit:
        readers = max(logic.expected_readers.get(signal, 0), uses[signal])
        net = logic.device.delays.general_net(pins_of(readers))
        inputs = len(logic.cells[signal].inputs) * (signal in fusible and size == LUT_INPUTS)
        can_fuse = readers == 1 < inputs < LUT_INPUTS or (inputs == GATE_INPUTS and readers < MANY_READERS)
        ready = clock.at_pin(logic.arrivals[signal], net) - start
        return Bit(ready, 0, Polarity.UPRIGHT, min(readers, MANY_READERS), inputs * can_fuse)

    bits, ways = {signal: described(signal) for signal in uses}, []
    for layout in layouts:
        # Equal shapes then share one cached plan.
        matrix = sorted((column, bits[bit >> 1], bit & 1, bit) for bit, column in layout.matrix)
        columns: list[list[Bit]] = [[] for _ in range(layout.width)]
        for number, (column, (ready, _, _, *rest), is_inverted, _) in enumerate(matrix, 2):
            columns[column].append(Bit(ready, number, Polarity(is_inverted), *rest))
        plans = plan_tree(tuple(map(tuple, columns)), layout.constant, reading.unread, clock, size)
        ways += [(layout, plan, matrix) for plan in plans]

    def priced(layout: _Layout, plan: Plan, _: object) -> tuple[float, Arrival]:
        bit_luts = reading.bit_luts + reading.inverted_luts * layout.is_complement
        return plan.luts + bit_luts * layout.width, start + plan.ready

    layout, plan, matrix = ways[choose([priced(*way) for way in ways])]
    literals = dict(enumerate([FALSE, TRUE, *(bit for *_, bit in matrix)]))
    for adder in _in_order(plan.adders):
        build = _loose_counter if adder.carry_in is None else _chain
        literals |= build(logic, adder, literals, plan.inverted)
    for number, arrival in plan.arrivals.items():
        logic.arrivals.setdefault(literals[number] >> 1, start + arrival)
    return layout, [literals[number >> 1] ^ number & 1 for number in plan.result]


def _in_order(adders: list[Adder]) -> Iterator[Adder]:
    makers = {
        number: adder
        for adder in adders
        for step in adder.steps
        for number in (step.sum, step.carry)
        if number
    }
    graph = {}
    for adder in adders:
        numbers = (adder.carry_in, *(number for step in adder.steps for number in step.bits))
        graph[adder] = dict.fromkeys(makers[n] for n in numbers if n in makers and makers[n] is not adder)
    return iter(TopologicalSorter(graph).static_order())


def _loose_counter(
    logic: Logic, adder: Adder, literals: Mapping[int, Literal], inverted: Container[int]
) -> dict[int, Literal]:
    (step,) = adder.steps
    bits, results = [literals[number] for number in step.bits], {}
    for number, table in zip((step.sum, step.carry), _sum_tables((1,) * len(bits), 0, 2), strict=True):
        if number:
            is_inverted = number in inverted
            results[number] = logic.lut(bits, table ^ truth.ones(len(bits)) * is_inverted) ^ is_inverted
    return results


def _chain(
    logic: Logic, adder: Adder, literals: dict[int, Literal], inverted: Container[int]
) -> dict[int, Literal]:
    assert adder.carry_in is not None
    # The chain's LUTs are numbered without a gap, so its inverters are made before them.
    carry_in = logic.upright(literals[adder.carry_in])
    pins = {}
    for counter, numbers, *_, by_pin in adder.steps:
        if (by_pin or counter is Counter.IDLE) and numbers[0] in literals:
            is_plus_one = counter is Counter.IDLE and numbers[1] == TRUE
            pins[numbers[0]] = logic.upright(literals[numbers[0]] ^ is_plus_one) ^ is_plus_one
    first_lut, positions, counted = logic.next_signal, [], list[Literal]()
    for step in adder.steps:
        bits = [pins.get(number, literals[number]) for number in step.bits]
        fused = (literals[number] >> 1 for number in step.fused)
        inner = {signal: lut for signal in fused if isinstance(lut := logic.cells[signal], Lut)}
        direct, half = bits[0] if step.by_pin else FALSE, None
        if step.counter is Counter.AFTER_WIDE:
            _, twos, fours = _sum_tables((1,) * len(counted), 0, 3)
            direct = half = logic.chain_lut(counted, fours, {})
            propagate = logic.chain_lut(counted, twos, {})
        else:
            counted = bits[1:]
            if step.carry:
                is_inverted = step.carry in inverted
                half = logic.chain_lut(counted, _MAJORITY ^ truth.ones(3) * is_inverted, inner)
                literals[step.carry] = half ^ is_inverted
            elif (
                step.counter in (Counter.PLAIN, Counter.IDLE)
                and not step.by_pin
                and (direct := min(bits)) > TRUE
            ):
                direct = half = logic.chain_lut([direct], 0b10, inner)
            propagate = logic.chain_lut(bits, _sum_tables((1,) * len(bits), 0, 1)[0], inner)
        if half:
            logic.pairs[propagate >> 1] = half >> 1
        positions.append((direct, propagate))
    sums = logic.chain(positions, carry_in, first_lut)
    return {step.sum: 2 * signal for step, signal in zip(adder.steps, sums, strict=True)}


def _count(logic: Logic, matrix: Weighted, constant: int, width: int) -> list[Literal]:
    """The sum of a few signals as plain logic."""
    total = Sum({}, constant)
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
