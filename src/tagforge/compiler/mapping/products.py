"""Products as sums of bits, with as few bits as one level of LUTs can give."""

from collections.abc import Sequence
from functools import cache

from tagforge.compiler import truth
from tagforge.compiler.mapping.logic import Logic
from tagforge.compiler.mapping.words import Sum, Word
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, Literal

Twos = tuple[Sequence[Literal], bool]  # bits, lowest first, and whether the top one counts negative


def product(logic: Logic, x: Twos, y: Twos) -> Sum:
    ways = _tiles(logic, x, y), _booth(logic, x, y), _booth(logic, y, x)
    ports = {bit >> 1 for bit in (*x[0], *y[0])}
    # Each bit must be added, and all but the operands' own must be made first.
    return min(ways, key=lambda way: sum(1 + (signal not in ports) for signal, w in way.weights.items() if w))


def square(logic: Logic, x: Twos) -> Sum:
    bits, signed = x
    if len(bits) <= LUT_INPUTS:
        return _tabulated(logic, bits, tuple(value * value for value in _values(len(bits), signed)))
    cut = min(len(bits) // 2, 3) if len(bits) <= LUT_INPUTS + 3 else len(bits) // 2
    low, high = (bits[:cut], False), (bits[cut:], signed)
    total = square(logic, low).add(square(logic, high), 1 << 2 * cut)
    return total.add(product(logic, low, high), 2 << cut)


def _values(count: int, signed: bool) -> list[int]:
    return [row - (signed * row >> count - 1 << count) for row in range(1 << count)]


@cache
def _tables(values: tuple[int, ...]) -> tuple[list[int], int]:
    raised = [value - min(values) for value in values]
    return [truth.of_bit(raised, place) for place in range(max(raised).bit_length())], min(values)


def _tabulated(logic: Logic, bits: Sequence[Literal], values: tuple[int, ...]) -> Sum:
    tables, least = _tables(values)
    return Sum().add(Word(tuple(logic.lut(bits, table) for table in tables), least))


def _tiles(logic: Logic, x: Twos, y: Twos) -> Sum:
    """Products of pieces that have six bits between them."""
    if len(x[0]) > len(y[0]):
        x, y = y, x

    def pieces(word: Twos, size: int) -> list[tuple[int, Sequence[Literal], list[int]]]:
        bits, signed = word
        cuts = [(place, bits[place : place + size]) for place in range(0, len(bits), size)]
        return [(place, own, _values(len(own), signed and place + size >= len(bits))) for place, own in cuts]

    total = Sum()
    for x_place, x_bits, x_values in pieces(x, 3):
        for y_place, y_bits, y_values in pieces(y, LUT_INPUTS - len(x_bits)):
            values = tuple(a * b for b in y_values for a in x_values)
            total.add(_tabulated(logic, [*x_bits, *y_bits], values), 1 << x_place + y_place)
    return total


def _booth_bit(row: int) -> int:
    lower, own, borrowed, low, negative = (row >> k & 1 for k in range(5))
    return (0, own, lower)[abs(borrowed + low - 2 * negative)] ^ negative


_BOOTH_BIT = truth.tabulate(_booth_bit, 5)


def _booth(logic: Logic, x: Twos, y: Twos) -> Sum:
    """One row for every two bits of y, which holds x times a digit from -2 to 2."""
    xs, ys = ([FALSE, *bits, *[bits[-1] if signed else FALSE] * 2] for bits, signed in (x, y))
    x_width, y_width = (len(bits) + (not signed) for bits, signed in (x, y))
    total = Sum()
    for place in range(0, y_width, 2):
        digit = ys[place : place + 3]
        row = [logic.lut([*xs[k : k + 2], *digit], _BOOTH_BIT) for k in range(x_width + 1)]
        total.add(Word.of_twos(row, True), 1 << place)
        total.add_bit(digit[-1], 1 << place)
    return total
