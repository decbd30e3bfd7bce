"""Sums of shifted wires."""

import heapq
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire


class Term(NamedTuple):
    wire: Wire
    shift: int = 0
    sign: int = 1


def signed_digits(value: int) -> list[tuple[int, int]]:
    """The fewest (shift, sign) pairs that sum to `value`; its plain binary digits if those are as few."""
    sign, size = (1 if value > 0 else -1), abs(value)
    triple = 3 * size
    ups, downs = (triple & ~size) >> 1, (size & ~triple) >> 1
    if (ups | downs).bit_count() == size.bit_count():
        ups, downs = size, 0
    places = range(ups.bit_length())
    return [(k, sign if ups >> k & 1 else -sign) for k in places if (ups | downs) >> k & 1]


def digit_counts(weights: NDArray[np.int64]) -> NDArray[np.int64]:
    """How many `signed_digits` each weight has."""
    return np.bitwise_count(3 * abs(weights) ^ abs(weights)).astype(np.int64)


def combine(builder: Builder, a: Term, b: Term) -> Term:
    shift = min(a.shift, b.shift)
    if a.sign < b.sign:
        a, b = b, a
    left, right = (builder.shift(term.wire, term.shift - shift) for term in (a, b))
    return Term(
        builder.add(left, right) if a.sign == b.sign else builder.subtract(left, right), shift, a.sign
    )


def add_terms(builder: Builder, terms: Iterable[Term], constant: int) -> Wire:
    """A balanced tree that pairs the smallest terms first, which keeps its adders narrow."""

    def entry(depth: int, term: Term) -> tuple[int, int, Term]:
        low, high = builder.ranges[term.wire]
        return depth, (high - low) << term.shift, term

    queue = sorted(entry(0, term) for term in terms)
    if not queue:
        return builder.constant(constant)
    while len(queue) > 1:
        (_, _, a), (depth, _, b) = heapq.heappop(queue), heapq.heappop(queue)
        heapq.heappush(queue, entry(depth + 1, combine(builder, a, b)))
    return combine(builder, queue[0][2], Term(builder.constant(constant))).wire
