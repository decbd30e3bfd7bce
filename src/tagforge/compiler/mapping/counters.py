"""Chooses, for each column of a matrix of bits, the counters that reduce it to one bit.

A column of t bits and carries needs (t - 1) / 2 full adders, however they are wired. A position of a carry
chain is one of them, and its LUT has room for a second. So the work is to leave no LUT with only one.
"""

from collections.abc import Iterator
from enum import Enum, auto
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from tagforge.compiler.netlist import LUT_INPUTS


class Style(Enum):
    THRIFTY = auto()
    QUICK = auto()  # no chain waits for a carry from its own LUTs
    PLAIN = auto()  # for LUTs of fewer than six inputs, which hold no counter


class Stock(NamedTuple):
    """A column's bits, and its bit of the constant.

    `gates` and `tables` are functions, of two inputs and of more, that an adder's LUT could compute itself.
    If some bit `is_shared` with many other sums, so is its inverter.
    """

    upright: int
    inverted: int
    gates: int
    tables: int
    one: int
    is_read: bool
    is_shared: bool


class Mix(NamedTuple):
    """`zeros` pad a column to an odd height. All its counters but the `loose` ones are in chains."""

    zeros: int
    loose: int  # full adders in one LUT's two halves
    plus_zero: int  # one bit and a constant, which need no LUT if the bit comes upright
    plus_one: int  # likewise, if it comes inverted
    singles: int  # two bits
    doubles: int  # four bits, of which three give a carry through the LUT's second output
    wide: int  # six bits, for which the next position adds two carries and no bit


class _Front(NamedTuple):
    """What reaches the next column: chains, other carries, and whether a wide counter has one chain."""

    chains: int
    carries: int
    taken: int


# In LUTs: a site whose LUT is idle, the carry cell of one more chain, and a LUT that can share its site.
IDLE_LUTS, CHAIN_LUTS, HALF_LUT = 0.25, 0.3, 0.55
SHARED_INVERTER_LUTS = 0.3
# Idle sites make a chain longer, and so slower.
_QUICK_IDLE_LUTS = 0.55
_RIPPLE_LUTS = 0.35
_BEAM = 6


@lru_cache(maxsize=1 << 14)
def choose_counters(stocks: tuple[Stock, ...], style: Style) -> tuple[Mix, ...]:
    """For all columns but the top one."""
    ways: dict[_Front, tuple[float, tuple[Mix, ...]]] = {_Front(0, 0, 0): (0.0, ())}
    for place, stock in enumerate(stocks[:-1]):
        ranked = sorted(ways.items(), key=lambda way: way[1][0] + sum(way[0]) / 2)
        # A wide counter may leave no way on, so one way without it always stays.
        kept = [*ranked[:_BEAM], next(way for way in ranked if not way[0].taken)]
        ways = {}
        for front, (before, mixes) in kept:
            for after, luts, mix in _steps(stock, front, style):
                if (after not in ways or before + luts < ways[after][0]) and not (
                    after.taken and place == len(stocks) - 2
                ):
                    ways[after] = before + luts, (*mixes, mix)

    def total(front: _Front) -> float:
        bits = sum(stocks[-1][:4]) + front.carries + max(front.chains - 1, 0)
        parity = -(-bits // LUT_INPUTS) if bits > 1 else 0
        return ways[front][0] + parity + IDLE_LUTS * max(front.chains - (bits > 1), 0)

    return ways[min(ways, key=total)][1]


@lru_cache(maxsize=1 << 16)
def _steps(stock: Stock, front: _Front, style: Style) -> list[tuple[_Front, float, Mix]]:
    """The cheapest mix for each front that it can leave."""
    best: dict[_Front, tuple[_Front, float, Mix]] = {}
    for mix in _mixes(stock, front, style):
        after = _Front(front.taken + sum(mix[2:]), mix.doubles + mix.loose, mix.wide)
        luts = _luts(stock, front, mix, after.chains, _QUICK_IDLE_LUTS if style is Style.QUICK else IDLE_LUTS)
        if luts is not None and (after not in best or luts < best[after][1]):
            best[after] = after, luts, mix
    return list(best.values())


def _mixes(stock: Stock, front: _Front, style: Style) -> Iterator[Mix]:
    height = sum(stock[:5]) + front.chains + front.carries
    for zeros in (1 - height % 2, 3 - height % 2)[: 1 + (front.chains > 0)]:
        adders = (height + zeros) // 2
        # With many gates it pays to give more of them a position of their own.
        many = max(2 * stock.gates - adders, 0) // 3
        sizes = {0, 1, 2, many, many + 1, stock.tables, stock.tables + 1}
        for loose, plus_zero, plus_one in product(
            range(3 - 2 * front.taken), range(min(zeros, 2) + 1), range(stock.one + 1)
        ):
            left = adders - loose - plus_zero - plus_one
            if style is Style.PLAIN:
                yield from [Mix(zeros, loose, plus_zero, plus_one, left, 0, 0)] * (left >= 0)
                continue
            for singles in sizes:
                wide = (left - singles) % 2
                doubles = (left - singles - 3 * wide) // 2
                if (
                    doubles >= 0
                    and not (wide and front.taken)
                    and (style is Style.THRIFTY or singles or not doubles)
                ):
                    yield Mix(zeros, loose, plus_zero, plus_one, singles, doubles, wide)


def _luts(stock: Stock, front: _Front, mix: Mix, chains: int, idle: float) -> float | None:
    """None if the mix cannot be wired. The wiring follows this estimate wherever the bits' times allow."""
    started, ended = max(chains - front.chains, 0), max(front.chains - chains, 0)
    constants = stock.one + mix.zeros - mix.plus_zero - mix.plus_one
    # A loose adder must not read a chain that goes on, as that might read it in turn.
    own = sum(stock[:4]) + constants + ended
    if chains and mix.loose and own < 2 * mix.loose + 1:
        return None
    # Nor may a new chain start from the sum of the only one, or the carries would pass from chain to chain.
    if started and front.taken:
        return None
    luts = mix.singles + mix.doubles + 2 * mix.wide + CHAIN_LUTS * started + idle * ended
    luts += mix.loose + idle * (mix.plus_zero + mix.plus_one)
    if mix.loose:
        # A carry that ripples from LUT to LUT is slow.
        luts += _RIPPLE_LUTS * (own < 3 and constants < 2)
        luts -= constants >= 2
        constants = max(constants - 2, 0)
    luts += idle * max(started - constants, 0)
    if not stock.is_read and (mix.singles if chains else mix.loose):
        luts -= 0.45
    # Carries from LUTs, gates and constants come in either polarity.
    either = stock.gates + stock.tables + constants + 2 * mix.loose + (not started and front.carries > 0)
    first_needs = (started > 0) + (mix.wide or mix.plus_zero > 0 or (mix.doubles > 0 and not mix.plus_one))
    lacking = max(first_needs - stock.upright - ended - either, 0)
    lacking += max(mix.plus_one - stock.inverted - either, 0)
    if not lacking and first_needs + mix.plus_one > stock.upright + stock.inverted + ended + either:
        lacking = 1
    tables = min(stock.tables, mix.singles)
    gates = min(stock.gates, 2 * (mix.singles - tables) + mix.doubles)
    return luts + (SHARED_INVERTER_LUTS if stock.is_shared else 0.7) * lacking - HALF_LUT * (tables + gates)
