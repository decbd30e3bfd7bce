"""Tables as LUTs.

A table of more than six bits is decomposed: some of its index bits are replaced by fewer bits that tell
only as much about them as the table needs. Saturating an index is the commonest case of that.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.mapping.comparators import at_least
from tagforge.compiler.mapping.logic import Logic
from tagforge.compiler.netlist import LUT_INPUTS, Literal

Values = tuple[int, ...]
_WIDEST_INDEX = 11
_WINDOW = 1 << LUT_INPUTS
_LEVEL_PRICE = 0.6


class _Step(NamedTuple):
    """Index bits `first` to `last` become `codes[those bits]`, and `values` is the table after that."""

    first: int
    last: int
    codes: Values
    values: Values


def look_up(
    logic: Logic, bits: Sequence[Literal], start: int, values: Sequence[int]
) -> Iterator[list[Literal]]:
    """Ways to the bits of `values[index - start]`, none negative, holding the index within the table."""
    width, last = max(values).bit_length(), len(values) - 1
    kept = last.bit_length()
    if len(bits) > LUT_INPUTS and last <= 2 * _WINDOW + 1:
        yield _saturated_afterwards(logic, bits, start, values)
    if len(bits) <= max(_WIDEST_INDEX, kept + 2):
        entries = [values[min(max(index - start, 0), last)] for index in range(1 << len(bits))]
    else:
        inside = [values[min((low - start) % (1 << kept), last)] for low in range(1 << kept)]
        ends = [at_least(logic, bits, start), at_least(logic, bits, start + last + 1)]
        bits = [*bits[:kept], *ends]
        entries = [values[0]] * len(inside) + inside + [values[last]] * 2 * len(inside)
    yield _build(logic, list(bits), tuple(entries), width)


def suits_lut(start: int, size: int) -> bool:
    """Whether a table's inner entries lie in as few aligned blocks as one LUT per bit needs them to."""
    inner = size - 2
    for low_bits in range(LUT_INPUTS - 2, 0, -1):
        room = _WINDOW - (2 << low_bits)
        if inner <= room:
            return (start + 1) % (1 << low_bits) + inner <= room
    return (start + 1) % 8 + inner <= -(-inner // 32) * 32


def _saturated_afterwards(
    logic: Logic, bits: Sequence[Literal], start: int, values: Sequence[int]
) -> list[Literal]:
    """The low index bits read a window of the table or two, while the others tell which, or which end."""
    last = len(values) - 1
    size = min(_WINDOW, 1 << max(last - 2, 0).bit_length())
    windows = 1 + (last - 1 > size)

    def rounded(step: int) -> tuple[int, int]:
        return (start + 1) // step * step, -(-(start + last) // step) * step

    spans = (rounded(size >> k) for k in range(size.bit_length()))
    low, high = next(span for span in spans if span[1] - span[0] <= windows * size)
    edges = [low, *[low + size] * (windows - 1), high]
    reached = [at_least(logic, bits, edge) for edge in edges]
    results = []
    for place in range(max(values).bit_length()):
        result = values[0] >> place & 1
        for (first, end), is_reached in zip(pairwise(edges), reached, strict=False):
            count = max(end - first - 1, 0).bit_length()
            indices = (first + (row - first) % (1 << count) for row in range(1 << count))
            entries = [values[min(max(index - start, 0), last)] for index in indices]
            result = logic.choose(is_reached, logic.lut(bits[:count], truth.of_bit(entries, place)), result)
        results.append(logic.choose(reached[-1], values[last] >> place & 1, result))
    return results


def _build(logic: Logic, bits: list[Literal], values: Values, width: int) -> list[Literal]:
    for step in _decompose(values)[1]:
        bound = bits[step.first : step.last]
        places = range(max(step.codes).bit_length())
        bits[step.first : step.last] = [logic.lut(bound, truth.of_bit(step.codes, k)) for k in places]
        values = step.values
    return [_expand(logic, bits, truth.of_bit(values, place)) for place in range(width)]


def _expand(logic: Logic, bits: Sequence[Literal], table: int) -> Literal:
    """One function. A wide one becomes LUTs under a tree of multiplexers."""
    table, kept = truth.shrink(table, len(bits))
    bits = [bits[k] for k in kept]
    if len(bits) <= LUT_INPUTS:
        return logic.lut(bits, table)
    high, low = (_expand(logic, bits[:-1], half) for half in divmod(table, 1 << (1 << len(bits) - 1)))
    return logic.choose(bits[-1], high, low)


def _luts(table: int, count: int) -> float:
    """A gate with a spare input is likely to merge into an adder."""
    inputs = len(truth.support(table, count))
    if inputs <= LUT_INPUTS:
        return 0 if inputs < 2 else 0.7 if inputs < LUT_INPUTS else 1
    return 1 << inputs - LUT_INPUTS


def _direct_luts(values: Values) -> float:
    count = len(values).bit_length() - 1
    return sum(_luts(truth.of_bit(values, place), count) for place in range(max(values).bit_length()))


@lru_cache(maxsize=1 << 14)
def _decompose(values: Values) -> tuple[float, tuple[_Step, ...]]:
    """The cheapest steps found, with their price in LUTs."""
    count = len(values).bit_length() - 1
    best: tuple[float, tuple[_Step, ...]] = (_direct_luts(values), ())
    if count < LUT_INPUTS:
        return best
    priced = [(_code_luts(step), step) for step in _steps(values, count)]
    priced.sort(key=lambda entry: (entry[0] + 1.5 * len(entry[1].values).bit_length(), entry[1].first))
    for luts, step in priced[: 3 if count <= _WIDEST_INDEX else 1]:
        if luts < best[0]:
            rest, steps = _decompose(step.values)
            if luts + rest < best[0]:
                best = (luts + rest, (step, *steps))
    return best


def _code_luts(step: _Step) -> float:
    tables = (truth.of_bit(step.codes, place) for place in range(max(step.codes).bit_length()))
    luts = sum(_luts(table, step.last - step.first) > 0 for table in tables)
    return luts + _LEVEL_PRICE * (luts > 0)


def _steps(values: Values, count: int) -> Iterator[_Step]:
    """Ways to shorten the index at its top or its bottom."""
    for size in range(1, min(count - 1, LUT_INPUTS) + 1):
        rest = 1 << count - size
        tops = [values[k * rest : (k + 1) * rest] for k in range(1 << size)]
        for passed in dict.fromkeys((0, 1, 1 << size - 1, 1 | 1 << size - 1, 3 % (1 << size))):
            if found := _encode(tops, passed):
                yield _Step(count - size, count, found[0], tuple(v for part in found[1] for v in part))
        if found := _encode([values[k :: 1 << size] for k in range(1 << size)], 0):
            yield _Step(0, size, found[0], tuple(v for row in zip(*found[1], strict=True) for v in row))


def _encode(parts: list[Values], passed: int) -> tuple[Values, list[Values]] | None:
    """A shorter code for each part, which ends in the bits `passed` of its position; and each code's part."""
    places = [k for k in range(passed.bit_length()) if passed >> k & 1]
    seen: list[dict[Values, int]] = [{} for _ in range(1 << len(places))]
    codes = []
    for position, part in enumerate(parts):
        group = sum((position >> place & 1) << k for k, place in enumerate(places))
        codes.append(seen[group].setdefault(part, len(seen[group])) << len(places) | group)
    size = 1 << max(codes).bit_length()
    if size >= len(parts):
        return None
    groups = [list(group) for group in seen]
    decoded = [(groups[code % len(groups)], code // len(groups)) for code in range(size)]
    return tuple(codes), [group[min(rank, len(group) - 1)] for group, rank in decoded]
