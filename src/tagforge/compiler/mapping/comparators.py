"""Comparisons of a word with constants.

Many thresholds on one word are factored. They fall into aligned windows, and each is then one LUT of its
window's two edges, a few bits within the window, and the outcome for the bits below those, its tail. A tail
matters only while the upper bits equal the threshold's, so those bits can choose among several thresholds'
tails in one shared comparator.
"""

import operator
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from typing import NamedTuple

from tagforge.compiler import truth
from tagforge.compiler.mapping.logic import Logic
from tagforge.compiler.mapping.packing import settle
from tagforge.compiler.netlist import FALSE, LUT_INPUTS, TRUE, Literal
from tagforge.compiler.scheduling import LEAST_FANOUT

_HALF = LUT_INPUTS - 1  # the inputs of a LUT that shares its site
_INDEX_BITS = 3
# In LUTs: an edge of a window, and each bit of a tail in a shared comparator.
_EDGE_LUTS, _TAIL_LUTS = 1.3, 1 / 13


class _Window(NamedTuple):
    """Thresholds that agree above their low `size` bits. The low `tail` bits are compared apart."""

    thresholds: tuple[int, ...]
    size: int
    tail: int
    shares_tails: bool

    @property
    def edges(self) -> tuple[int, int]:
        start = self.thresholds[0] >> self.size << self.size
        return start, start + (1 << self.size)


def at_least(logic: Logic, bits: Sequence[Literal], threshold: int) -> Literal:
    """Whether the unsigned number reaches the threshold."""
    if threshold <= 0 or threshold >> len(bits):
        return TRUE if threshold <= 0 else FALSE
    place, reached = _zeros(threshold), TRUE
    # The top bits decide last, so they get the full LUTs and thresholds can share those of the low bits.
    size = (len(bits) - place - 2) % _HALF + 2
    while place < len(bits):
        chunk = bits[place : place + size]
        reached = _reaches(logic, [reached, *chunk], 2 * (threshold >> place & (1 << len(chunk)) - 1) + 1)
        place, size = place + size, _HALF
    return reached


def comparator_bank(logic: Logic, bits: Sequence[Literal], thresholds: Collection[int]) -> dict[int, Literal]:
    """`at_least` for each threshold."""
    inside = tuple(sorted(threshold for threshold in thresholds if 0 < threshold < 1 << len(bits)))
    windows = (
        _Planner(inside, len(bits)).best(inside, len(bits))[1] if len(inside) > 2 and not logic.hurry else ()
    )
    reached = {}
    if windows:
        edges = comparator_bank(logic, bits, {edge for window in windows for edge in window.edges})
        tails = dict(_shared_tails(logic, bits, [window for window in windows if window.shares_tails]))
        for window in windows:
            start, end = window.edges
            middle = bits[window.tail : window.size]
            for threshold in window.thresholds:
                prefix, low = divmod(threshold - start, 1 << window.tail)
                tail = tails[threshold] if threshold in tails else at_least(logic, bits[: window.tail], low)
                least = (1 << len(middle) + 1) + 2 * prefix + 1
                reached[threshold] = _reaches(logic, [tail, *middle, edges[start], edges[end]], least)
    return {own: reached[own] if own in reached else at_least(logic, bits, own) for own in thresholds}


def _zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def _reaches(logic: Logic, bits: Sequence[Literal], least: int) -> Literal:
    return logic.lut(bits, truth.ones(len(bits)) >> least << least)


def _plain_luts(width: int, threshold: int) -> float:
    inputs = width - _zeros(threshold) if threshold else 0
    return 0 if inputs < 2 else (inputs - 2) // _HALF + (1.0 if inputs % _HALF == 1 else 0.6)


class _Planner:
    """Finds the cheapest windows by halving the word's range. A threshold in none is compared plainly."""

    def __init__(self, thresholds: tuple[int, ...], width: int) -> None:
        self._width = width
        self._lows = [Counter(own % (1 << tail) for own in thresholds) for tail in range(width + 1)]

    def best(self, thresholds: tuple[int, ...], size: int) -> tuple[float, tuple[_Window, ...]]:
        ways: list[tuple[float, tuple[_Window, ...]]] = [
            (sum(_plain_luts(self._width, t) for t in thresholds), ())
        ]
        if len(thresholds) > 1:
            halves = (tuple(own for own in thresholds if own >> size - 1 & 1 == k) for k in (0, 1))
            (low, below), (high, above) = (self.best(half, size - 1) for half in halves)
            ways.append((low + high, below + above))
            for middle in range(min(size, LUT_INPUTS) + 1):
                for shares in (False, True):
                    window = _Window(thresholds, size, size - middle, shares)
                    ways.append((self._luts(window), (window,)))
        return min(ways, key=lambda way: way[0])

    def _luts(self, window: _Window) -> float:
        thresholds, size, tail, shares = window
        edges = sum(0 < edge < 1 << self._width for edge in window.edges)
        lows = Counter(own % (1 << tail) for own in thresholds)
        whole = lows.pop(0, 0)
        inputs = edges + size - tail + bool(lows)
        if inputs > LUT_INPUTS or tail == size or (shares and not lows):
            return float("inf")
        if shares:
            crowd = max(Counter(own >> tail for own in thresholds).values())
            pairs: float = min(len(thresholds) // 2, len(thresholds) - crowd)
            width = tail - min(map(_zeros, lows))
            tails = max(lows.total() * _TAIL_LUTS, crowd / 8) * max(width, 2)
        else:
            pairs = sum(count // 2 for count in lows.values()) + whole / 2
            tails = sum(_plain_luts(tail, low) * count / self._lows[tail][low] for low, count in lows.items())
        pairs = pairs if inputs <= _HALF else whole // 2 * bool(lows)
        return _EDGE_LUTS * min(edges, 1.3) + len(thresholds) - pairs + tails


def _shared_tails(
    logic: Logic, bits: Sequence[Literal], windows: list[_Window]
) -> Iterator[tuple[int, Literal]]:
    """The thresholds of one window go into a comparator together, so that their last LUTs can pair."""
    left = {w: [own for own in w.thresholds if own % (1 << w.tail)] for w in windows}
    while left := {window: own for window, own in left.items() if own}:
        order = sorted(left, key=lambda window: (-window.tail, -len(left[window])))
        width, waiting = order[0].tail, [own for window in order for own in left[window]]
        upper = range(width, min(len(bits), width + 6))
        choices = combinations(upper, min(_INDEX_BITS, len(upper)))
        members = max((_first_in_each_slot(waiting, places) for places in choices), key=len)
        places = next(
            places
            for count in range(_INDEX_BITS + 1)
            for places in combinations(upper, count)
            if len(_first_in_each_slot(members.values(), places)) == len(members)
        )
        lows = {
            slot: own % (1 << width) for slot, own in _first_in_each_slot(members.values(), places).items()
        }
        reached = _chosen_at_least(logic, bits[:width], [bits[place] for place in places], lows)
        yield from ((own, reached) for own in members.values())
        left = {window: [t for t in own if t not in members.values()] for window, own in left.items()}


def _first_in_each_slot(thresholds: Collection[int], places: Sequence[int]) -> dict[int, int]:
    slots: dict[int, int] = {}
    for threshold in thresholds:
        slots.setdefault(sum((threshold >> place & 1) << k for k, place in enumerate(places)), threshold)
        if len(slots) >> len(places):
            break
    return slots


def _chosen_at_least(
    logic: Logic, bits: Sequence[Literal], index: list[Literal], thresholds: Mapping[int, int]
) -> Literal:
    """Whether the number reaches the threshold that the index chooses."""
    first, step = min(map(_zeros, thresholds.values())), _HALF - len(index)

    def table_of(start: int, count: int, compare: Callable[[int, int], bool]) -> int:
        """Over `count` bits from `start` up, and then the index."""
        chunks = [thresholds.get(slot, 0) >> start & (1 << count) - 1 for slot in range(1 << len(index))]
        return truth.tabulate(
            lambda row: compare(row % (1 << count), chunks[row >> count]), count + len(index)
        )

    def reaches(below: Literal, start: int, end: int) -> Literal:
        chunk, table = bits[start:end], 0
        for slot in range(1 << len(index)):
            least = 2 * (thresholds.get(slot, 0) >> start & (1 << len(chunk)) - 1) + 1
            table |= truth.ones(len(chunk) + 1) >> least << least << (slot << len(chunk) + 1)
        return logic.lut([below, *chunk, *index], table)

    if len(bits) - first <= 2 * step + 1:
        cut = max(len(bits) - step, first + step + 1)
        return reaches(reaches(TRUE, first, cut), cut, len(bits))
    if logic.device.lut_inputs < LUT_INPUTS:
        return reduce(
            lambda below, start: reaches(below, start, start + step), range(first, len(bits), step), TRUE
        )
    signals, clock = [bit >> 1 for bit in (*bits, *index)], logic.clock
    settle(logic, signals)
    first_lut, positions = logic.next_signal, []
    for start in range(first, len(bits), step):
        chunk = bits[start : start + step]
        tables = (table_of(start, len(chunk), compare) for compare in (operator.gt, operator.eq))
        above, level = (logic.chain_lut([*chunk, *index], table, {}) for table in tables)
        logic.pairs[level >> 1] = above >> 1
        positions.append((above, level))
    sums = logic.chain([*positions, (FALSE, logic.chain_lut([], 0, {}))], TRUE, first_lut)
    ready = max(logic.arrivals[signal] for signal in signals) + clock.nets[LEAST_FANOUT] + clock.position
    ready += clock.ripple * (len(positions) // clock.carry_columns)
    logic.arrivals.update(dict.fromkeys(sums, ready))
    return 2 * sums[-1]
