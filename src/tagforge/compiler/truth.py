"""Truth tables as integers: bit k is the result when the inputs spell k, the first input lowest."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache


def ones(count: int) -> int:
    return (1 << (1 << count)) - 1


@cache
def variable(place: int, count: int) -> int:
    """The table of input `place` among `count`."""
    return sum(1 << row for row in range(1 << count) if row >> place & 1)


def tabulate(function: Callable[[int], object], count: int) -> int:
    return sum(1 << row for row in range(1 << count) if function(row))


def of_bit(values: Sequence[int], place: int) -> int:
    """The table of one bit of the values."""
    return sum(1 << row for row, value in enumerate(values) if value >> place & 1)


def cofactors(table: int, place: int, count: int) -> tuple[int, int]:
    """The function with one input held at 0 and at 1, still as tables of `count` inputs."""
    mask, distance = variable(place, count), 1 << place
    low, high = table & ~mask, table & mask
    return low | low << distance, high | high >> distance


def support(table: int, count: int) -> list[int]:
    """The inputs that matter."""
    return [k for k in range(count) if (table ^ table >> (1 << k)) & ~variable(k, count) & ones(count)]


@lru_cache(maxsize=1 << 16)
def compose(table: int, arguments: tuple[int, ...], count: int) -> int:
    """The function applied to `arguments`, which are tables of `count` inputs."""
    return _compose(table, arguments, len(arguments), ones(count))


def _compose(table: int, arguments: Sequence[int], used: int, true: int) -> int:
    if table == 0 or used == 0:
        return true if table else 0
    half = 1 << used - 1
    low, high = table & (1 << half) - 1, table >> half
    if_clear = _compose(low, arguments, used - 1, true)
    if low == high:
        return if_clear
    return if_clear ^ (if_clear ^ _compose(high, arguments, used - 1, true)) & arguments[used - 1]


@lru_cache(maxsize=1 << 16)
def shrink(table: int, count: int) -> tuple[int, tuple[int, ...]]:
    """The table over only the inputs that matter, and those inputs."""
    kept = support(table, count)
    if len(kept) < count:
        arguments = tuple(variable(kept.index(k), len(kept)) if k in kept else 0 for k in range(count))
        table = compose(table, arguments, len(kept))
    return table, tuple(kept)
