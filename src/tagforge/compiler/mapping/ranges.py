"""Ranges of a lowered model's wires that know when terms cancel, as in 4x - x."""

from collections import Counter

from tagforge.ir import ops
from tagforge.ir.fixed import Range
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire


def tight_ranges(model: Model) -> list[Range]:
    """A sum gets the exact interval of its linear form, over the wires that are no sums."""
    ranges = list(model.ranges[: len(model.inputs)])
    forms: dict[Wire, dict[Wire, int]] = {}
    unread = Counter(operand for node in model.nodes for operand in node.operands)
    for node, (wire,) in model.steps():
        (bounds,) = node.ranges(*(ranges[operand] for operand in node.operands))
        if factors := _factors(node):
            form: dict[Wire, int] = {}
            for operand, factor in zip(node.operands, factors, strict=True):
                for own, weight in forms.get(operand, {operand: 1}).items():
                    form[own] = form.get(own, 0) + factor * weight
            forms[wire] = form
            ends = [(weight * ranges[own].low, weight * ranges[own].high) for own, weight in form.items()]
            bounds = Range(sum(map(min, ends)), sum(map(max, ends)))
        ranges.append(bounds)
        for operand in node.operands:
            unread[operand] -= 1
            if not unread[operand]:
                forms.pop(operand, None)
    return ranges


def _factors(node: ops.Node) -> tuple[int, ...]:
    if isinstance(node, ops.Shift) and node.amount >= 0:
        return (1 << node.amount,)
    return (1, 1) if isinstance(node, ops.Add) else (1, -1) if isinstance(node, ops.Subtract) else ()
