"""Boolean functions as integers: bit r of a table is its value where input k is bit k of r."""

from collections.abc import Sequence
from functools import cache, lru_cache

BUFFER, AND, XOR, OR = 0b10, 0b1000, 0b0110, 0b1110
# The first input if the third is clear, else the second.
CHOICE = 0b11001010


def ones(count: int) -> int:
    return (1 << (1 << count)) - 1


@cache
def variables(count: int) -> list[int]:
    if not count:
        return []
    half = 1 << count - 1
    return [*(table << half | table for table in variables(count - 1)), ones(count - 1) << half]


def cofactor(table: int, count: int, place: int, value: int) -> int:
    """The table, over the same inputs, with one of them held at a value."""
    half = (table >> (value << place)) & ~variables(count)[place]
    return half | half << (1 << place)


def support(table: int, count: int) -> list[int]:
    """The inputs that matter."""
    return [k for k, mask in enumerate(variables(count)) if (table >> (1 << k) ^ table) & ~mask]


@lru_cache(maxsize=1 << 14)
def diagram(table: int, count: int) -> tuple[list[tuple[int, int, int]], int]:
    """A decision diagram and its root. Entries 0 and 1 are constants; the rest are (input, low, high)."""
    entries: list[tuple[int, int, int]] = []
    seen: dict[tuple[int, int], int] = {}

    def entry(table: int, count: int) -> int:
        if table == 0 or table == ones(count):
            return table & 1
        if (table, count) not in seen:
            low, high = table & ones(count - 1), table >> (1 << count - 1)
            if low == high:
                return entry(low, count - 1)
            entries.append((count - 1, entry(low, count - 1), entry(high, count - 1)))
            seen[table, count] = len(entries) + 1
        return seen[table, count]

    return entries, entry(table, count)


def compose(table: int, inputs: Sequence[int], true: int) -> int:
    """The table applied to other tables, whose rows are the set bits of `true`."""
    entries, root = diagram(table, len(inputs))
    values = [0, true]
    for place, low, high in entries:
        values.append(values[low] ^ (values[low] ^ values[high]) & inputs[place])
    return values[root]
