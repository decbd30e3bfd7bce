"""Dense rows as shifts and additions, with the sums that several rows hold computed once."""

import heapq
from collections import defaultdict
from itertools import combinations

from tagforge.compiler.lowering.sums import Term, add_terms, combine, signed_digits
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire

# Pairs grow as the square of a row's terms, so long rows are searched in slices of their operands.
_MOST_PAIRS = 150_000

Pattern = tuple[Wire, Wire, int, int]  # two wires, and the second's shift and sign relative to the first
Use = tuple[int, Term, Term]  # a row and two of its terms, in order


def lower_dense(builder: Builder, node: ops.Dense, share_from: int) -> list[Wire]:
    rows, biases = [], list(node.biases)
    for k, weights in enumerate(node.weights):
        by_wire: dict[Wire, int] = defaultdict(int)
        for wire, weight in zip(node.operands, weights, strict=True):
            known = builder.known_value(wire)
            if known is None:
                by_wire[wire] += weight
            else:
                biases[k] += weight * known
        rows.append(
            [Term(wire, *digit) for wire, weight in by_wire.items() for digit in signed_digits(weight)]
        )
    slices = 1 + sum(len(row) ** 2 for row in rows) // (2 * _MOST_PAIRS)
    remaining: list[list[Term]] = [[] for _ in rows]
    for index in range(slices):
        sliced = [{term for term in row if term.wire % slices == index} for row in rows]
        _share_pairs(builder, sliced, share_from)
        for terms, row_slice in zip(remaining, sliced, strict=True):
            terms += row_slice
    return [add_terms(builder, terms, bias) for terms, bias in zip(remaining, biases, strict=True)]


def _pattern(a: Term, b: Term) -> Pattern:
    return a.wire, b.wire, b.shift - a.shift, a.sign * b.sign


def _share_pairs(builder: Builder, rows: list[set[Term]], share_from: int) -> None:
    """Replace the commonest pair of terms by one wire, again and again."""
    uses: dict[Pattern, list[Use]] = defaultdict(list)
    for k, row in enumerate(rows):
        for a, b in combinations(sorted(row), 2):
            uses[_pattern(a, b)].append((k, a, b))
    queue = sorted((-len(found), abs(key[2]), key) for key, found in uses.items() if len(found) >= share_from)
    while queue:
        count, distance, pattern = heapq.heappop(queue)
        live = uses[pattern] = _still_present(uses[pattern], rows)
        if len(live) < share_from:
            continue
        if len(live) < -count:
            heapq.heappush(queue, (-len(live), distance, pattern))
            continue
        grown = set()
        for k, a, b in live:
            shared = combine(builder, a, b)
            if shared in rows[k]:
                continue
            rows[k] -= {a, b}
            for other in sorted(rows[k]):
                first, second = sorted((other, shared))
                uses[key := _pattern(first, second)].append((k, first, second))
                grown.add(key)
            rows[k].add(shared)
        for key in grown:
            if len(uses[key]) >= share_from:
                heapq.heappush(queue, (-len(uses[key]), abs(key[2]), key))


def _still_present(uses: list[Use], rows: list[set[Term]]) -> list[Use]:
    live, claimed = [], set[tuple[int, Term]]()
    for k, a, b in uses:
        if a in rows[k] and b in rows[k] and (k, a) not in claimed and (k, b) not in claimed:
            claimed.update(((k, a), (k, b)))
            live.append((k, a, b))
    return live
