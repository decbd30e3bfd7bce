"""The operations of the integer model: each one's exact range and its meaning in plain NumPy.

Wires carry integers; only ports have a binary point. A node reads the wires numbered in `operands`
and defines the next wire, or for `Forest` and `Dense` the next few.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.fixed import Overflow, Range, Rounding, drop_bits, fit_word, word_range

Wire = int
Words = NDArray[np.int64]
LEAF = -1
_WALKS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class Constant:
    operands: tuple[()]
    value: int

    def ranges(self) -> list[Range]:
        return [Range(self.value, self.value)]

    def evaluate(self) -> list[Words]:
        return [np.array([self.value], dtype=np.int64)]


@dataclass(frozen=True)
class Add:
    operands: tuple[Wire, Wire]

    def ranges(self, a: Range, b: Range) -> list[Range]:
        return [Range(a.low + b.low, a.high + b.high)]

    def evaluate(self, a: Words, b: Words) -> list[Words]:
        return [a + b]


@dataclass(frozen=True)
class Subtract:
    operands: tuple[Wire, Wire]

    def ranges(self, a: Range, b: Range) -> list[Range]:
        return [Range(a.low - b.high, a.high - b.low)]

    def evaluate(self, a: Words, b: Words) -> list[Words]:
        return [a - b]


@dataclass(frozen=True)
class Multiply:
    operands: tuple[Wire, Wire]

    def ranges(self, a: Range, b: Range) -> list[Range]:
        corners = [x * y for x in a for y in b]
        is_square = self.operands[0] == self.operands[1]
        return [Range(max(0, min(corners)) if is_square else min(corners), max(corners))]

    def evaluate(self, a: Words, b: Words) -> list[Words]:
        return [a * b]


@dataclass(frozen=True)
class Shift:
    """Times 2**amount. A negative amount drops bits, which rounds down."""

    operands: tuple[Wire]
    amount: int

    def ranges(self, a: Range) -> list[Range]:
        return [Range(*(end << self.amount if self.amount >= 0 else end >> -self.amount for end in a))]

    def evaluate(self, a: Words) -> list[Words]:
        return [a << self.amount if self.amount >= 0 else a >> -self.amount]


@dataclass(frozen=True)
class Requantize:
    """Round away `drop` low bits, then fit the result into a word, as an `ap_fixed` assignment does."""

    operands: tuple[Wire]
    drop: int
    signed: bool
    bits: int
    rounding: Rounding
    overflow: Overflow

    def ranges(self, a: Range) -> list[Range]:
        low, high = (int(drop_bits(end, self.drop, self.rounding)) for end in a)
        word = word_range(self.signed, self.bits, self.overflow)
        if word.covers(Range(low, high)):
            return [Range(low, high)]
        if self.overflow is Overflow.WRAP:
            start = (low - word.low) % (1 << self.bits) + word.low
            return [Range(start, start + high - low) if start + high - low <= word.high else word]
        low, high = (min(max(end, word.low), word.high) for end in (low, high))
        return [Range(min(low, 0), max(high, 0)) if self.overflow is Overflow.SAT_ZERO else Range(low, high)]

    def evaluate(self, a: Words) -> list[Words]:
        return [fit_word(drop_bits(a, self.drop, self.rounding), self.signed, self.bits, self.overflow)]


@dataclass(frozen=True)
class Compare:
    """1 if the first operand is less than the second, else 0."""

    operands: tuple[Wire, Wire]

    def ranges(self, a: Range, b: Range) -> list[Range]:
        return [Range(int(a.high < b.low), int(a.low < b.high))]

    def evaluate(self, a: Words, b: Words) -> list[Words]:
        return [(a < b).astype(np.int64)]


@dataclass(frozen=True)
class Select:
    """The second operand where the first is not 0, else the third."""

    operands: tuple[Wire, Wire, Wire]

    def ranges(self, condition: Range, a: Range, b: Range) -> list[Range]:
        return [Range(min(a.low, b.low), max(a.high, b.high))]

    def evaluate(self, condition: Words, a: Words, b: Words) -> list[Words]:
        return [np.where(condition != 0, a, b)]


@dataclass(frozen=True)
class Concatenate:
    """The low `widths` bits of each operand side by side, the first on top, as an unsigned word."""

    operands: tuple[Wire, ...]
    widths: tuple[int, ...]

    def ranges(self, *fields: Range) -> list[Range]:
        low = high = 0
        for field, width in zip(fields, self.widths, strict=True):
            word = Range.of_word(False, width)
            kept = field if word.covers(field) else word
            low, high = (low << width) + kept.low, (high << width) + kept.high
        return [Range(low, high)]

    def evaluate(self, *fields: Words) -> list[Words]:
        word = np.zeros(1, dtype=np.int64)
        for field, width in zip(fields, self.widths, strict=True):
            word = (word << width) | (field & ((1 << width) - 1))
        return [word]


@dataclass(frozen=True)
class Table:
    """`values[operand - start]`. An operand beyond either end reads that end."""

    operands: tuple[Wire]
    start: int
    values: tuple[int, ...]

    def ranges(self, a: Range) -> list[Range]:
        first, last = (min(max(end - self.start, 0), len(self.values) - 1) for end in a)
        reached = self.values[first : last + 1]
        return [Range(min(reached), max(reached))]

    def evaluate(self, a: Words) -> list[Words]:
        return [np.array(self.values, dtype=np.int64).take(a - self.start, mode="clip")]


@dataclass(frozen=True)
class Tree:
    """Node 0 is the root and children follow their parents. `operand < threshold` goes left.

    `feature` indexes the forest's operands, or is LEAF. A leaf adds its `value` to score `output`.
    """

    output: int
    feature: tuple[int, ...]
    threshold: tuple[int, ...]
    left: tuple[int, ...]
    right: tuple[int, ...]
    value: tuple[int, ...]

    @cached_property
    def leaf_range(self) -> Range:
        leaves = [value for value, feature in zip(self.value, self.feature, strict=True) if feature == LEAF]
        return Range(min(leaves), max(leaves))

    @property
    def depth(self) -> int:
        depths = [0] * len(self.feature)
        for node, feature in enumerate(self.feature):
            if feature != LEAF:
                depths[self.left[node]] = depths[self.right[node]] = depths[node] + 1
        return max(depths)


def find_leaves(
    columns: NDArray, feature: NDArray, threshold: NDArray, left: NDArray, right: NDArray, roots: Any = 0
) -> NDArray:
    """The leaf that each row reaches from each of the `roots`, for `columns` of shape features × rows."""
    count = columns.shape[1]
    node = np.repeat(roots, count)
    moving = np.flatnonzero(feature[node] != LEAF)
    while len(moving):
        at = node[moving]
        node[moving] = at = np.where(
            columns[feature[at], moving % count] < threshold[at], left[at], right[at]
        )
        moving = moving[feature[at] != LEAF]
    return node.reshape(*np.shape(roots), count)


class TreeNodes(NamedTuple):
    """The nodes of several trees, numbered through. `roots` has one more entry, where the last tree ends."""

    roots: Words
    feature: Words
    threshold: Words
    left: Words
    right: Words
    value: Words


@dataclass(frozen=True)
class Forest:
    """One score per entry of `base`: that entry plus the leaves of its trees."""

    operands: tuple[Wire, ...]
    trees: tuple[Tree, ...]
    base: tuple[int, ...]

    def ranges(self, *features: Range) -> list[Range]:
        scores = [Range(base, base) for base in self.base]
        for tree in self.trees:
            score, leaves = scores[tree.output], tree.leaf_range
            scores[tree.output] = Range(score.low + leaves.low, score.high + leaves.high)
        return scores

    def evaluate(self, *features: Words) -> list[Words]:
        columns, (roots, *splits, value) = _stacked(features), self.nodes
        scores = np.repeat(np.array(self.base, np.int64)[:, None], columns.shape[1], axis=1)
        step = 1 + _WALKS_AT_ONCE // max(columns.shape[1], 1)
        for start in range(0, len(self.trees), step):
            leaves = find_leaves(columns, *splits, roots[:-1][start : start + step])  # type: ignore[call-arg]
            for tree, values in zip(self.trees[start : start + step], value[leaves], strict=True):
                scores[tree.output] += values
        return list(scores)

    @cached_property
    def nodes(self) -> TreeNodes:
        roots = np.cumsum([0, *(len(tree.feature) for tree in self.trees)])
        feature, threshold, left, right, value = (
            np.fromiter(chain.from_iterable(getattr(tree, name) for tree in self.trees), np.int64, roots[-1])
            for name in TreeNodes._fields[1:]
        )
        own_root = np.repeat(roots[:-1], np.diff(roots))
        return TreeNodes(roots, feature, threshold, own_root + left, own_root + right, value)


@dataclass(frozen=True)
class Dense:
    """One exact sum per row of `weights`: its bias plus the weighted operands."""

    operands: tuple[Wire, ...]
    weights: tuple[tuple[int, ...], ...]
    biases: tuple[int, ...]

    def ranges(self, *inputs: Range) -> list[Range]:
        sums = []
        for row, bias in zip(self.weights, self.biases, strict=True):
            terms = [(weight * a.low, weight * a.high) for weight, a in zip(row, inputs, strict=True)]
            sums.append(Range(bias + sum(map(min, terms)), bias + sum(map(max, terms))))
        return sums

    def evaluate(self, *inputs: Words) -> list[Words]:
        weights = np.array(self.weights, dtype=np.int64)
        return list(weights @ _stacked(inputs) + np.array(self.biases, dtype=np.int64)[:, None])


def _stacked(operands: Sequence[Words]) -> Words:
    return np.stack(np.broadcast_arrays(*operands))


Primitive = Constant | Add | Subtract | Multiply | Shift | Requantize | Compare | Select | Concatenate | Table
Node = Primitive | Forest | Dense
