"""Shares one circuit between equal lanes of a core, which take their turns in consecutive cycles.

Each wire of the unfolded model gets a *turn*: the number of cycles, beyond those of pipelining, after which
its value for a jet is on a wire of the folded model. Equal operations on equal inputs form a group with
consecutive turns, and multiplexers stand only where a group reads anything but another group in order.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from tagforge.compiler.lanes import wire_kinds
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import FixedType, Overflow, Range
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Wire

Group = tuple[Wire, ...]
_PART = "folding"


@dataclass(frozen=True)
class Earlier:
    """What the operand was `cycles` ago. It depends on time, so no saved model holds it."""

    operands: tuple[Wire]
    cycles: int

    def ranges(self, a: Range) -> list[Range]:
        return [a]


class Folded(NamedTuple):
    """With `lanes` above 1, the model has `in_valid` as a last port and gives its outputs `cycles` late."""

    model: Model
    lanes: int = 1
    cycles: int = 0


def foldings(lowered: Model, interval: int) -> Iterator[Folded]:
    """A model of primitives, folded in several ways for jets `interval` cycles apart, and then as it is."""
    kinds = _kinds(lowered) if interval > 1 else []
    most = min(interval, max(map(len, kinds), default=1))
    for lanes in sorted({most, *(1 << k for k in range(most.bit_length()))} - {1}, reverse=True):
        if groups := _worth_folding(lowered, _groups(lowered, kinds, lanes)):
            yield _Folder(lowered, groups).folded()
    yield Folded(lowered)


def _operands(model: Model, group: Group) -> Iterator[Group]:
    return zip(*(model.nodes[wire - len(model.inputs)].operands for wire in group), strict=True)


def _depths(model: Model) -> list[int]:
    depths = [0] * len(model.inputs)
    for node in model.nodes:
        depths.append(1 + max((depths[operand] for operand in node.operands), default=-1))
    return depths


def _kinds(model: Model) -> list[list[Wire]]:
    """The nodes of each kind, deepest first."""
    kinds, depths = wire_kinds(model), _depths(model)
    members: dict[int, list[Wire]] = defaultdict(list)
    for wire in range(len(model.inputs), len(kinds)):
        members[kinds[wire]].append(wire)
    return sorted(members.values(), key=lambda wires: -depths[wires[0]])


def _groups(model: Model, kinds: list[list[Wire]], lanes: int) -> list[Group]:
    """From the outputs backwards: the operands of a group form groups in the same order where they can."""
    asked: dict[Wire, list[Group]] = defaultdict(list)
    groups = []
    for wires in kinds:
        free, found = set(wires), []
        for group in (group for wire in wires for group in asked[wire]):
            if len(free.intersection(group)) == lanes:
                free.difference_update(group)
                found.append(group)
        rest, stride = sorted(free), len(free) // lanes
        found += [tuple(rest[first : stride * lanes : stride]) for first in range(stride)]
        for group in found:
            for operands in _operands(model, group):
                asked[operands[0]].append(operands)
        groups += found
    return groups


def _rough_luts(model: Model, wire: Wire) -> float:
    node, bits = model.nodes[wire - len(model.inputs)], model.ranges[wire].bits
    if isinstance(node, ops.Multiply):
        return bits * bits / 4
    if isinstance(node, ops.Compare):
        return min(model.ranges[operand].bits for operand in node.operands) / 2
    wraps = isinstance(node, ops.Requantize) and node.overflow is Overflow.WRAP
    return (
        0
        if wraps or isinstance(node, ops.Shift | ops.Concatenate)
        else (1.0 if isinstance(node, ops.Table) else 0.7) * bits
    )


def _worth_folding(model: Model, groups: list[Group]) -> list[Group]:
    """The groups of each connected region that repays its multiplexers."""
    neighbours: dict[Group, list[Group]] = {group: [] for group in groups}
    for group in groups:
        for operands in _operands(model, group):
            if operands in neighbours:
                neighbours[group].append(operands)
                neighbours[operands].append(group)
    kept, seen = [], set()
    for first in groups:
        region = [] if first in seen else [first]
        seen.add(first)
        for group in region:
            new = dict.fromkeys(other for other in neighbours[group] if other not in seen)
            seen.update(new)
            region += new
        entering = {own for group in region for own in _operands(model, group) if own not in neighbours}
        bounds = (model.ranges[own[0]] for own in entering)
        cost = sum(own.bits for own in bounds if own.low < own.high) * max(0.5, (len(first) - 1) / 3)
        gain = (len(first) - 1) * sum(_rough_luts(model, group[0]) for group in region)
        if gain > cost:
            kept += region
    return kept


class _Folder:
    def __init__(self, model: Model, groups: list[Group]) -> None:
        self._model, self._lanes = model, len(groups[0])
        self._group_of = {wire: group for group in groups for wire in group}
        self._builder = Builder([*model.inputs, Port("in_valid", FixedType(False, 1, 0))])
        # For each wire of the unfolded model: the wire that carries it, and its turn.
        self._places: dict[Wire, tuple[Wire, int]] = {wire: (wire, 0) for wire in range(len(model.inputs))}

    def folded(self) -> Folded:
        model, ports = self._model, len(self._model.inputs)
        depths = _depths(model)
        for wire in sorted(range(ports, len(depths)), key=depths.__getitem__):
            if wire not in self._places:
                self._build(self._group_of.get(wire, (wire,)))
        last = max(self._places[output.wire][1] for output in model.outputs)
        outputs = [replace(output, wire=self._at(output.wire, last)) for output in model.outputs]
        return Folded(self._builder.finish(model.name, outputs), self._lanes, last)

    def _build(self, group: Group) -> None:
        index = group[0] - len(self._model.inputs)
        sources = [self._in_turns(operands) for operands in _operands(self._model, group)]
        first = max((turn for _, turn in sources), default=0)
        operands = tuple(self._earlier(wire, first - turn) for wire, turn in sources)
        with self._builder.part(self._model.parts[index]):
            (shared,) = self._builder.emit(replace(self._model.nodes[index], operands=operands))  # type: ignore[arg-type]
        self._places.update((wire, (shared, turn)) for turn, wire in enumerate(group, first))

    def _in_turns(self, wires: Group) -> tuple[Wire, int]:
        """One wire that carries these in consecutive turns, and the first of those."""
        first = max(self._places[wire][1] - lane for lane, wire in enumerate(wires))
        options = [self._at(wire, turn) for turn, wire in enumerate(wires, first)]
        with self._builder.part(_PART):
            for bit in range((len(wires) - 1).bit_length()):
                is_odd = self._earlier(self._lane_bit(bit), first)
                pairs = [options[k : k + 2] for k in range(0, len(options), 2)]
                options = [self._builder.select(is_odd, pair[-1], pair[0]) for pair in pairs]
        return options[0], first

    def _lane_bit(self, bit: int) -> Wire:
        """A bit of the number of cycles since the last jet came."""
        builder = self._builder
        is_set = builder.constant(0)
        for lane in range(self._lanes):
            if lane >> bit & 1:
                is_set = builder.select(self._earlier(builder.inputs[-1], lane), builder.constant(1), is_set)
        return is_set

    def _at(self, wire: Wire, turn: int) -> Wire:
        carrier, own_turn = self._places[wire]
        return self._earlier(carrier, turn - own_turn)

    def _earlier(self, wire: Wire, cycles: int) -> Wire:
        return self._builder.emit(cast(ops.Node, Earlier((wire,), cycles)))[0] if cycles else wire
