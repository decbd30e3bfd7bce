"""Dense rows as shifts and additions, with the sums that several rows hold computed once.

A row holds a term, a wire times plus or minus a power of two, if taking it away leaves a weight with fewer
signed digits. So every shortest spelling of each weight is searched, not just one.
"""

import heapq
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.lowering.sums import Term, add_terms, signed_digits
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire

# A large layer is searched in blocks, so that time stays linear.
_BLOCK_ROWS, _BLOCK_WIRES = 96, 64
_FARTHEST_SHIFT = 3
_MOST_TERMS = 8
_BEAM = 6
# Adding up a sum on its own costs this many times as much as within a large compressor tree, by its terms.
_ALONE = {2: 1.9, 3: 1.1, 4: 1.35}
_ALONE_LARGE = 1.2
# How much a sum's saving is discounted by the bits that it takes from other sums. Found by trial.
_DISCOUNT = 0.9
# A sum is taken out if its merit comes this near to the best that any other might have.
_NEAR_ENOUGH = 0.95

Matrix = NDArray[np.int64]
Floats = NDArray[np.float64]
Use = tuple[int, int, int]  # a row, and the shift and sign with which it holds a sum


class _Sharing(NamedTuple):
    """The terms name columns of the block, not wires."""

    merit: float
    terms: list[Term]
    uses: list[Use]


class _Others(NamedTuple):
    """Terms, relative to an anchor term, and which of the anchor's places hold each."""

    columns: NDArray[np.intp]
    shifts: NDArray[np.intp]
    signs: NDArray[np.intp]
    places: NDArray[np.bool_]


class _Find(NamedTuple):
    merit: float
    members: NDArray[np.intp]
    places: NDArray[np.bool_]
    removed_bits: Floats
    bits: Floats


def lower_dense(builder: Builder, node: ops.Dense, depth: int) -> list[Wire]:
    """Shared sums may be built from others, up to `depth` deep."""
    weights, biases = np.array(node.weights, dtype=np.int64), list(node.biases)
    columns: dict[Wire, Matrix] = {}
    for wire, column in zip(node.operands, weights.T, strict=True):
        if (known := builder.known_value(wire)) is not None:
            biases = [bias + weight * known for bias, weight in zip(biases, column.tolist(), strict=True)]
        elif column.any():
            columns[wire] = columns.get(wire, 0) + column
    rows: list[list[Term]] = [[] for _ in biases]
    for wires in _blocks(list(columns), _BLOCK_WIRES):
        for numbers in _blocks(list(range(len(rows))), _BLOCK_ROWS):
            matrix = np.stack([columns[wire][numbers] for wire in wires], axis=1)
            spans = tuple(high - low for low, high in (builder.ranges[wire] for wire in wires))
            sums, rests = _shared(tuple(map(tuple, matrix.tolist())), spans, depth)
            own = list(wires)
            for terms in sums:
                own.append(add_terms(builder, [term._replace(wire=own[term.wire]) for term in terms], 0))
            for number, rest in zip(numbers, rests, strict=True):
                pairs = zip(own, rest, strict=True)
                rows[number] += [Term(wire, *digit) for wire, w in pairs if w for digit in signed_digits(w)]
    return [add_terms(builder, terms, bias) for terms, bias in zip(rows, biases, strict=True)]


def _blocks(items: list[int], size: int) -> list[list[int]]:
    count = -(-len(items) // size)
    return [items[k * len(items) // count : (k + 1) * len(items) // count] for k in range(count)]


@lru_cache(maxsize=256)
def _shared(
    weights: tuple[tuple[int, ...], ...], spans: tuple[int, ...], depth: int
) -> tuple[list[list[Term]], list[list[int]]]:
    """The shared sums, and the weights that are left. Equal lanes are searched once."""
    block = _Block(np.array(weights, dtype=np.int64), spans, depth)
    return list(block.share()), block.weights.tolist()


def _digits(weights: Matrix) -> Matrix:
    size = np.abs(weights)
    return np.bitwise_count(3 * size ^ size).astype(np.int64)


class _Block:
    """Each shared sum becomes a further column of the weights."""

    def __init__(self, weights: Matrix, spans: tuple[int, ...], depth: int) -> None:
        self.weights, self._spans = weights, list(map(float, spans))
        # How many more times each column may be built into a shared sum.
        self._room = [depth] * len(spans)
        shifts = np.arange(int(np.abs(weights).max()).bit_length() + 1)
        self._powers = np.stack([1 << shifts, -1 << shifts])
        self._held = self._holds(weights)

    def share(self) -> Iterator[list[Term]]:
        """Take out the best sum again and again. Merits seldom rise, so old ones serve as bounds."""
        queue = [(-np.inf, column) for column in range(len(self._spans))]
        while queue:
            _, column = heapq.heappop(queue)
            if (best := self._best_with(column)) is None:
                continue
            if not queue or best.merit >= -_NEAR_ENOUGH * queue[0][0]:
                self._take_out(best)
                yield best.terms
                if self._room[-1]:
                    heapq.heappush(queue, (-best.merit, len(self._spans) - 1))
            heapq.heappush(queue, (-best.merit, column))

    def _holds(self, weights: Matrix) -> NDArray[np.bool_]:
        """By row, sign, shift and column. The shifts have a margin on either side."""
        whole = weights[:, None, None, :]
        held = _digits(whole - self._powers[None, :, :, None]) < _digits(whole)
        return np.pad(held, [(0, 0), (0, 0), (_FARTHEST_SHIFT, _FARTHEST_SHIFT), (0, 0)])

    def _best_with(self, anchor: int) -> _Sharing | None:
        """The search may count a use twice, so its finds are recounted, the most hopeful first."""
        rows, signs, shifts = np.nonzero(self._held[..., anchor])
        if len(rows) < 2:
            return None
        near = np.arange(-_FARTHEST_SHIFT, _FARTHEST_SHIFT + 1)
        around = self._held[
            rows[:, None, None], signs[:, None, None] ^ [[0], [1]], shifts[:, None, None] + near
        ]
        flips, offsets, columns = np.nonzero((around.sum(0) > 1) & (np.array(self._room) > 0))
        others = _Others(columns, near[offsets], 1 - 2 * flips, around[:, flips, offsets, columns].T)
        best = None
        for find in sorted(_search(anchor, others, np.array(self._spans)), key=lambda find: -find.merit):
            least_merit = best.merit if best else 0
            if find.merit <= least_merit:
                break
            terms = [Term(anchor), *map(Term, *(field[find.members].tolist() for field in others[:3]))]
            lowest = min(term.shift for term in terms)
            sign = 1 if sum(term.sign for term in terms) >= 0 else -1
            terms = [Term(term.wire, term.shift - lowest, sign * term.sign) for term in terms]
            hoped = np.stack([rows, shifts - _FARTHEST_SHIFT + lowest, sign * (1 - 2 * signs)], axis=1)[
                find.places
            ]
            uses = self._real_uses(terms, hoped.tolist())
            merit = _merit(np.array(len(uses)), len(terms), find.removed_bits, find.bits)
            if len(uses) > 1 and merit > least_merit:
                best = _Sharing(float(merit), terms, uses)
        return best

    def _real_uses(self, terms: list[Term], hoped: list[Use]) -> list[Use]:
        """Terms that a row holds one at a time may rule each other out."""
        left: dict[tuple[int, int], int] = {}
        real = []
        for row, shift, sign in hoped:
            after = dict[tuple[int, int], int]()
            for term in terms:
                place = row, term.wire
                before = after.get(place, left.get(place, int(self.weights[place])))
                after[place] = now = before - (sign * term.sign << shift + term.shift)
                if (3 * abs(now) ^ abs(now)).bit_count() >= (3 * abs(before) ^ abs(before)).bit_count():
                    break
            else:
                left |= after
                real.append((row, shift, sign))
        return real

    def _take_out(self, sharing: _Sharing) -> None:
        terms = sharing.terms
        self._spans.append(sum(self._spans[term.wire] * 2**term.shift for term in terms))
        self._room.append(min(self._room[term.wire] for term in terms) - 1)
        self.weights = np.pad(self.weights, [(0, 0), (0, 1)])
        for row, shift, sign in sharing.uses:
            self.weights[row, -1] += sign << shift
            for term in terms:
                self.weights[row, term.wire] -= sign * term.sign << shift + term.shift
        changed = [*{term.wire for term in terms}, len(self._spans) - 1]
        self._held = np.pad(self._held, [(0, 0)] * 3 + [(0, 1)])
        self._held[..., changed] = self._holds(self.weights[:, changed])


def _search(anchor: int, others: _Others, spans: Floats) -> Iterator[_Find]:
    """A beam search that adds one term at a time to the anchor, keeping the places that hold them all."""
    columns, shifts, _, holds = others
    # Each sum of the beam has members, places, a span, its terms' bits, a lowest shift and terms ruled out.
    members, places = np.zeros((1, 0), dtype=np.intp), np.ones((1, holds.shape[1]), dtype=bool)
    span, bits, lowest = spans[[anchor]], np.log2(spans[[anchor]] + 1), np.zeros(1)
    barred = ((columns == anchor) & (abs(shifts) < 2))[None]
    counter = holds.T.astype(np.float32)
    for count in range(2, _MOST_TERMS + 1):
        uses = places @ counter * ~barred
        sums, terms = np.nonzero(uses > 1)
        own_spans = spans[columns[terms]]
        span, bits = span[sums] + own_spans * 2.0 ** shifts[terms], bits[sums] + np.log2(own_spans + 1)
        lowest = np.minimum(lowest[sums], shifts[terms])
        removed = bits - np.log2(span + 1) + lowest
        merits = _merit(uses[sums, terms], count, removed, bits).round(9)
        distinct: dict[frozenset[int], int] = {}
        for k in np.argsort(-merits, kind="stable")[: 3 * _BEAM].tolist():
            distinct.setdefault(frozenset((*members[sums[k]].tolist(), terms[k])), k)
        if not (kept := list(distinct.values())[:_BEAM]):
            return
        sums, terms, span, bits, lowest = sums[kept], terms[kept], span[kept], bits[kept], lowest[kept]
        members, places = np.column_stack([members[sums], terms]), places[sums] & holds[terms]
        barred = barred[sums] | (columns == columns[terms, None]) & (abs(shifts - shifts[terms, None]) < 2)
        yield from map(_Find, merits[kept], members, places, removed[kept], bits)


def _merit(uses: NDArray, terms: int, removed_bits: Floats, bits: Floats) -> Floats:
    """The LUTs saved, weighed against the bits that other sums can then no longer share."""
    return (
        (uses - _ALONE.get(terms, _ALONE_LARGE)) * removed_bits / (np.maximum(uses, 1.0) * bits) ** _DISCOUNT
    )
