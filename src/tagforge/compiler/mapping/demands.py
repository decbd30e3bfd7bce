"""What the readers of each wire ask of it, found before the wire is mapped."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import cast

from tagforge.compiler.folding import Earlier
from tagforge.compiler.mapping.lookup import suits_lut
from tagforge.compiler.mapping.words import EXACT
from tagforge.compiler.netlist import LUT_INPUTS
from tagforge.ir import ops
from tagforge.ir.fixed import Overflow, Range, Rounding, word_range
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire


class Demands:
    """A wire's `uses` are its readers through shifts. They need `alignments` bits in two's complement."""

    def __init__(self, model: Model, ranges: list[Range]) -> None:
        self.readers, self.uses, self.alignments = _counts(model)
        self.suits = _table_offsets(model, ranges, self.readers)
        self.thresholds, self.shown = _thresholds(model, ranges), _shown(model, ranges)
        self.raised, self.halves = _raised(model, ranges, self.readers), _halves(model, self.readers)


def table_span(table: ops.Table, indices: Range) -> tuple[int, int]:
    """The first and last entry that matter: those out of reach, and repeats at the ends, say nothing."""
    first, last = (min(max(end - table.start, 0), len(table.values) - 1) for end in indices)
    while table.values[first] == table.values[first + 1]:
        first += 1
    while table.values[last] == table.values[last - 1]:
        last -= 1
    return first, last


def _thresholds(model: Model, ranges: list[Range]) -> dict[Wire, set[int]]:
    """For each wire, the constants that it is asked to reach."""
    thresholds = defaultdict(set)
    for node in model.nodes:
        if isinstance(node, ops.Compare):
            for reversed_, (operand, other) in enumerate((node.operands, node.operands[::-1])):
                low, high = ranges[other]
                if low == high:
                    thresholds[operand].add(low + reversed_)
    return thresholds


def _raised(model: Model, ranges: list[Range], readers: list[int]) -> dict[Wire, tuple[Wire, int]]:
    """For each wire that is read only to add a constant to it: that sum, and the constant."""
    return {
        operand: (wire, ranges[other].low)
        for node, (wire,) in model.steps()
        if isinstance(node, ops.Add)
        for operand, other in (node.operands, node.operands[::-1])
        if readers[operand] == 1 and ranges[other].low == ranges[other].high
    }


def _shown(model: Model, ranges: list[Range]) -> set[Wire]:
    """The wires whose bits reach an output with no LUT on the way that could invert them."""
    shown = {output.wire for output in model.outputs}
    for node, (wire,) in reversed(list(model.steps())):
        if wire in shown and isinstance(node, ops.Requantize):
            bounds = Range(*(end >> node.drop for end in ranges[node.operands[0]]))
            if node.overflow is Overflow.WRAP or word_range(node.signed, node.bits, node.overflow).covers(
                bounds
            ):
                shown.update(node.operands)
        elif wire in shown and isinstance(node, ops.Shift | ops.Concatenate):
            shown.update(node.operands)
    return shown


def _table_offsets(
    model: Model, ranges: list[Range], readers: list[int]
) -> dict[Wire, Callable[[int], bool]]:
    """For each wire that only indexes a table, perhaps without its low bits: which offsets suit the table."""
    nodes = {wires[0]: node for node, wires in model.steps()}
    suits: dict[Wire, Callable[[int], bool]] = {}
    for own, table in nodes.items():
        if (
            isinstance(table, ops.Table)
            and readers[wire := table.operands[0]] == 1
            and len({*ranges[own]}) > 1
        ):
            first, last = table_span(table, ranges[wire])
            source, drop = nodes.get(wire), 0
            if ranges[wire].high - ranges[wire].low < 1 << LUT_INPUTS:
                continue
            if isinstance(source, ops.Shift) and source.amount < 0:
                wire, drop = source.operands[0], -source.amount
            suits[wire] = partial(_suits, table.start + first, last + 1 - first, drop)
    return suits


def _suits(start: int, size: int, drop: int, offset: int) -> bool:
    return suits_lut(start - (offset >> drop), size)


def _counts(model: Model) -> tuple[list[int], list[int], list[int]]:
    readers, uses, alignments = ([0] * len(model.ranges) for _ in range(3))
    for output in model.outputs:
        readers[output.wire] += 1
        alignments[output.wire] = EXACT
    for node, (wire,) in reversed(list(model.steps())):
        needed = 0 if isinstance(node, ops.Add | ops.Subtract | ops.Compare | ops.Table) else EXACT
        if isinstance(node, ops.Shift):
            needed = min(max(alignments[wire] - node.amount, 0), EXACT)
        elif isinstance(cast(object, node), Earlier):
            needed = alignments[wire]
        for operand in node.operands:
            readers[operand] += 1
            uses[operand] += uses[wire] if isinstance(node, ops.Shift) else 1
            alignments[operand] = max(alignments[operand], needed)
    return readers, uses, alignments


def _halves(model: Model, readers: list[int]) -> dict[Wire, int]:
    """For each wire that several readers round, or one after a shift: the least half step that they add."""
    halves: dict[Wire, int] = dict.fromkeys((output.wire for output in model.outputs), 0)
    shifted = set[Wire]()
    for node, (wire,) in reversed(list(model.steps())):
        half = 0
        if isinstance(node, ops.Requantize) and node.rounding in (Rounding.RND, Rounding.RND_CONV):
            half = 1 << node.drop >> 1
        elif isinstance(node, ops.Shift) and node.amount < 0:
            half = halves.get(wire, 0) << -node.amount
            shifted.update(node.operands)
        for operand in node.operands:
            halves[operand] = min(halves.get(operand, half), half)
    return {wire: half for wire, half in halves.items() if half and (readers[wire] > 1 or wire in shifted)}
