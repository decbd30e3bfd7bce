"""What test vectors must reach in a model: every leaf, table entry and side of a threshold."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, drop_bits, word_range
from tagforge.ir.model import Model
from tagforge.ir.ops import LEAF, Wire

LEAVES, TABLE_ENTRIES, THRESHOLD_SIDES = KINDS = ("leaves", "table_entries", "threshold_sides")
Box = Mapping[Wire, Range]


@dataclass(frozen=True)
class CoverPoint:
    """Reached by port words that put each wire of `box` within its range."""

    kind: str
    box: Box


def cover_points(model: Model) -> list[CoverPoint]:
    """All but those that the wires' ranges rule out."""
    return [CoverPoint(kind, box) for kind, box in _Finder(model).boxes() if box]


class _Finder:
    """A box of None is one that nothing can reach."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.ranges = model.ranges
        self.sources = {wire: node for node, wires in model.steps() for wire in wires}
        self.upstream = cache(self._upstream)

    def boxes(self) -> Iterator[tuple[str, Box | None]]:
        for node in self.model.nodes:
            if isinstance(node, ops.Forest):
                for tree in node.trees:
                    yield from self.tree(node, tree)
            elif isinstance(node, ops.Table):
                low, high = self.ranges[node.operands[0]]
                for index in range(max(low, node.start), min(high + 1, node.start + len(node.values))):
                    yield TABLE_ENTRIES, self.within({}, node.operands[0], index, index)
            elif isinstance(node, ops.Compare) and (cut := self.cut(node)):
                yield from self.sides({}, *cut[:2])
            elif isinstance(node, ops.Requantize) and node.overflow is not Overflow.WRAP:
                word = word_range(node.signed, node.bits, node.overflow)
                for limit in (word.low, word.high + 1):
                    yield from self.sides({}, node.operands[0], self.first_rounding_to(node, limit))

    def tree(self, forest: ops.Forest, tree: ops.Tree) -> Iterator[tuple[str, Box | None]]:
        pending: list[tuple[int, Box | None]] = [(0, {})]
        while pending:
            at, box = pending.pop()
            if box is None or tree.feature[at] == LEAF:
                yield LEAVES, box
                continue
            wire, threshold = forest.operands[tree.feature[at]], tree.threshold[at]
            yield from self.sides(box, wire, threshold)
            pending.append((tree.left[at], self.within(box, wire, self.ranges[wire].low, threshold - 1)))
            pending.append((tree.right[at], self.within(box, wire, threshold, self.ranges[wire].high)))

    def sides(self, box: Box, wire: Wire, threshold: int) -> Iterator[tuple[str, Box | None]]:
        """The two words beside a threshold, on the finest wire that it can be traced back to."""
        low, high = self.ranges[wire]
        above = self.upstream(wire, threshold, high) if low < threshold <= high else None
        if above is None:
            return
        if len(above) == 1:
            ((wire, bounds),) = above.items()
            threshold = bounds.low if bounds.low > self.ranges[wire].low else bounds.high + 1
        for word in (threshold - 1, threshold):
            yield THRESHOLD_SIDES, self.within(box, wire, word, word)

    def within(self, box: Box | None, wire: Wire, low: int, high: int) -> Box | None:
        more = self.upstream(wire, low, high)
        if box is None or more is None:
            return None
        both = dict(box)
        for source, bounds in more.items():
            known = both.get(source, bounds)
            both[source] = Range(max(known.low, bounds.low), min(known.high, bounds.high))
            if both[source].low > both[source].high:
                return None
        return both

    def _upstream(self, wire: Wire, low: int, high: int) -> Box | None:
        """The same condition on wires nearer the ports, where a search has a slope to follow."""
        bounds = self.ranges[wire]
        low, high = max(low, bounds.low), min(high, bounds.high)
        if low > high:
            return None
        if (low, high) == bounds:
            return {}
        node = self.sources.get(wire)
        if isinstance(node, ops.Shift):
            ends = (
                end << -node.amount if node.amount < 0 else -(-end >> node.amount) for end in (low, high + 1)
            )
            return self.upstream(node.operands[0], next(ends), next(ends) - 1)
        if isinstance(node, ops.Requantize) and self.is_monotone(node):
            outer = self.ranges[node.operands[0]]
            first = outer.low if low == bounds.low else self.first_rounding_to(node, low)
            last = outer.high if high == bounds.high else self.first_rounding_to(node, high + 1) - 1
            return self.upstream(node.operands[0], first, last)
        if isinstance(node, ops.Compare) and (cut := self.cut(node)):
            operand, threshold, set_below = cut
            if bool(low) == set_below:
                return self.upstream(operand, self.ranges[operand].low, threshold - 1)
            return self.upstream(operand, threshold, self.ranges[operand].high)
        if isinstance(node, ops.Concatenate) and low == high and self.keeps_all_bits(node):
            box: Box | None = {}
            for operand, width in zip(node.operands[::-1], node.widths[::-1], strict=True):
                start = self.ranges[operand].low
                field = start + (low - start) % (1 << width)
                box, low = self.within(box, operand, field, field), low >> width
            return box
        return {wire: Range(low, high)}

    def cut(self, node: ops.Compare) -> tuple[Wire, int, bool] | None:
        """The wire, the threshold and whether the result is set below it, if one operand is constant."""
        a, b = (self.ranges[wire] for wire in node.operands)
        if b.low == b.high:
            return node.operands[0], b.low, True
        return (node.operands[1], a.low + 1, False) if a.low == a.high else None

    def first_rounding_to(self, node: ops.Requantize, word: int) -> int:
        near = range((word - 1) << node.drop, (word << node.drop) + 1)
        return near[bisect_left(near, word, key=lambda value: drop_bits(value, node.drop, node.rounding))]

    def is_monotone(self, node: ops.Requantize) -> bool:
        rounded = Range(
            *(int(drop_bits(end, node.drop, node.rounding)) for end in self.ranges[node.operands[0]])
        )
        saturates = node.overflow in (Overflow.SAT, Overflow.SAT_SYM)
        return saturates or word_range(node.signed, node.bits, node.overflow).covers(rounded)

    def keeps_all_bits(self, node: ops.Concatenate) -> bool:
        spans = (self.ranges[wire].high - self.ranges[wire].low for wire in node.operands)
        return all(span < 1 << width for span, width in zip(spans, node.widths, strict=True))
