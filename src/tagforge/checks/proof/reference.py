"""The integer model's operations as the plainest gates, for the compiler's gates to be compared with."""

from collections.abc import Sequence

from tagforge.checks.proof.linear import Linear
from tagforge.checks.proof.logic import FALSE, TRUE, Literal, Logic
from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, rounds_up, word_range
from tagforge.tools.verilog import truth

_PARITY, _MAJORITY = 0b10010110, 0b11101000
_TABLE_INPUTS = 6


def low_bits(logic: Logic, value: Linear, count: int, first: int = 0) -> list[Literal]:
    """In two's complement, from bit `first` to bit `count`."""
    columns: list[list[Literal]] = [[] for _ in range(count + 1)]
    parts = [(signal + (weight < 0), abs(weight)) for signal, weight in value.weights.items()]
    for literal, weight in (*parts, (TRUE, value.bounds().low)):
        weight &= (1 << count) - 1
        while weight:
            columns[(weight & -weight).bit_length() - 1].append(literal)
            weight &= weight - 1
    for place, column in enumerate(columns[:count]):
        while len(column) > 1:
            three, column[:3] = [*column[:3], FALSE][:3], []
            if column or place >= first:
                column.append(logic.gate(three, _PARITY))
            if place + 1 < count and (carry := logic.gate(three, _MAJORITY)):
                columns[place + 1].append(carry)
    return [column[0] if column else FALSE for column in columns[first:count]]


def is_negative(logic: Logic, value: Linear) -> Literal:
    bounds = value.bounds()
    if bounds.low >= 0 or bounds.high < 0:
        return int(bounds.high < 0)
    return low_bits(logic, value, bounds.bits, bounds.bits - 1)[0]


def beyond(logic: Logic, value: Linear, bounds: Range) -> tuple[Literal, Literal]:
    """Whether it lies below, and whether above."""
    return is_negative(logic, value.plus(-bounds.low)), is_negative(
        logic, value.plus(-bounds.high - 1)
    ) ^ TRUE


def differ(logic: Logic, a: Linear, b: Linear) -> Literal:
    (a_low, a_high), (b_low, b_high) = a.bounds(), b.bounds()
    count = max(a_high - b_low, b_high - a_low).bit_length()
    pairs = zip(*(low_bits(logic, value.plus(-a_low), count) for value in (a, b)), strict=True)
    return logic.any_of(logic.gate(pair, truth.XOR) for pair in pairs if pair[0] != pair[1])


def result(logic: Logic, node: ops.Node, operands: Sequence[Linear]) -> Linear | None:
    """Of a primitive that is not linear. None for a product, which gates cannot be compared with."""
    match node:
        case ops.Shift(_, amount):
            return Linear.of_word(_signed_bits(logic, operands[0], -amount)[-amount:], signed=True)
        case ops.Requantize():
            return _fitted(logic, node, _rounded(logic, node, operands[0]))
        case ops.Compare():
            return Linear.of_word([is_negative(logic, operands[0].minus(operands[1]))])
        case ops.Select():
            return _chosen(logic, logic.any_of(_signed_bits(logic, operands[0])), *operands[1:])
        case ops.Concatenate(_, widths):
            fields = [low_bits(logic, *field) for field in zip(operands, widths, strict=True)]
            return Linear.of_word([bit for field in reversed(fields) for bit in field])
        case ops.Table(_, start, values):
            return _looked_up(logic, operands[0].plus(-start), values)
    return None


def _signed_bits(logic: Logic, value: Linear, least: int = 0) -> list[Literal]:
    """At least that many bits, and then a sign."""
    return low_bits(logic, value, max(value.bounds().bits, least) + 1)


def _chosen(logic: Logic, condition: Literal, if_set: Linear, if_clear: Linear) -> Linear:
    if condition <= TRUE:
        return if_set if condition else if_clear
    ends = (*if_set.bounds(), *if_clear.bounds())
    bounds = Range(min(ends), max(ends))
    arms = zip(low_bits(logic, if_set, bounds.bits), low_bits(logic, if_clear, bounds.bits), strict=True)
    return Linear.of_word([logic.choose(condition, *pair) for pair in arms], bounds.signed)


def _rounded(logic: Logic, node: ops.Requantize, value: Linear) -> Linear:
    drop = node.drop
    if not drop:
        return value
    bits = _signed_bits(logic, value, drop + 1)
    # Rounding looks at the remainder's two classes of bits, and at the floor's parity and sign.
    evidence = [logic.any_of(bits[: drop - 1]), bits[drop - 1], bits[drop], bits[-1]]
    rows = (rounds_up(node.rounding, (row >> 2 & 1) - 2 * (row >> 3), row & 3, 2) for row in range(16))
    up = logic.gate(evidence, sum(int(goes_up) << row for row, goes_up in enumerate(rows)))
    return Linear.sum([(Linear.of_word(bits[drop:], signed=True), 1), (Linear.of_word([up]), 1)])


def _fitted(logic: Logic, node: ops.Requantize, value: Linear) -> Linear:
    limits = word_range(node.signed, node.bits, node.overflow)
    word = Linear.of_word(low_bits(logic, value, node.bits), node.signed)
    if node.overflow is not Overflow.WRAP:
        for outside, limit in zip(beyond(logic, value, limits), limits, strict=True):
            word = _chosen(
                logic, outside, Linear({}, 0 if node.overflow is Overflow.SAT_ZERO else limit), word
            )
    return word


def _looked_up(logic: Logic, index: Linear, values: Sequence[int]) -> Linear:
    low, high = index.bounds()
    last = len(values) - 1
    if high - low <= 2 * last + (1 << _TABLE_INPUTS):
        entries = [values[min(max(at, 0), last)] for at in range(low, high + 1)]
        return _entry(logic, index.plus(-low), entries)
    below, above = beyond(logic, index, Range(0, last))
    inside = _chosen(logic, above, Linear({}, values[last]), _entry(logic, index, values))
    return _chosen(logic, below, Linear({}, values[0]), inside)


def _entry(logic: Logic, index: Linear, values: Sequence[int]) -> Linear:
    """Right for any index within the table."""
    address, least = low_bits(logic, index, (len(values) - 1).bit_length()), min(values)
    inner, outer = address[:_TABLE_INPUTS], address[_TABLE_INPUTS:]
    size, bits = 1 << len(inner), []
    for place in range((max(values) - least).bit_length()):
        column = [(value - least) >> place & 1 for value in values]
        blocks = (column[first : first + size] for first in range(0, size << len(outer), size))
        arms = [logic.gate(inner, sum(bit << row for row, bit in enumerate(block))) for block in blocks]
        for bit in outer:
            arms = [logic.choose(bit, high, low) for low, high in zip(arms[::2], arms[1::2], strict=True)]
        bits += arms
    return Linear.of_word(bits).plus(least)
