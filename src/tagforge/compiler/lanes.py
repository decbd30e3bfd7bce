"""Finds the equal lanes of a model, such as one per constituent."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tagforge.ir import ops
from tagforge.ir.builder import with_operands
from tagforge.ir.model import Model
from tagforge.ir.ops import Node, Wire

# In operations. Less is not worth a function to the reader, nor to g++.
_SMALLEST_LANE = 6
_LEAST_SAVING = 200
_LANE_COUNTS_TRIED = 4


class Step(NamedTuple):
    node: Node
    wires: range
    part: str


@dataclass(frozen=True, eq=False)
class Lane:
    """Steps that can run at once, and the wires that enter and leave them, none of which is constant.

    Lanes of one `kind` compute the same, and their arguments and results have the same ranges.
    """

    kind: int
    steps: tuple[Step, ...]
    arguments: tuple[Wire, ...]
    results: tuple[Wire, ...]

    @property
    def wires(self) -> list[Wire]:
        """In the same order for all lanes of a kind."""
        return [*self.arguments, *(wire for step in self.steps for wire in step.wires)]


def wire_kinds(model: Model) -> list[int]:
    """Equal for wires that compute the same from ports of one type, named alike but for digits."""
    numbers: dict[Hashable, int] = {}
    kinds = [numbers.setdefault((re.sub(r"\d", "", p.name), p.type), len(numbers)) for p in model.inputs]
    for node, wires in model.steps():
        # Lanes may choose between different constants, such as their own numbers.
        sources = {
            own: -1 if isinstance(node, ops.Select) and _is_constant(model, own) else kinds[own]
            for own in node.operands
        }
        kind = numbers.setdefault(with_operands(node, sources), len(numbers))
        kinds += [kind, *(numbers.setdefault((kind, k), len(numbers)) for k in range(1, len(wires)))]
    return kinds


def steps_of(model: Model) -> list[Step]:
    return [Step(node, wires, part) for (node, wires), part in zip(model.steps(), model.parts, strict=True)]


def in_lanes(model: Model) -> Sequence[Step | Lane]:
    """The model's steps but for constants, each after its operands, with repeated ones gathered in lanes."""
    steps = [step for step in steps_of(model) if not isinstance(step.node, ops.Constant)]
    kinds = wire_kinds(model)
    keys = [(kinds[step.wires[0]], *(model.ranges[wire] for wire in step.node.operands)) for step in steps]
    counts = Counter(keys)
    copies = [counts[key] for key in keys]
    repeated: Counter[int] = Counter()
    for step, count in zip(steps, copies, strict=True):
        repeated[count] += _size(step) * (count > 1)
    if repeated.total() < _LEAST_SAVING:
        return steps
    reads = Counter(
        (wire, key) for step, key in zip(steps, keys, strict=True) for wire in {*step.node.operands}
    )
    like_readers: dict[Wire, int] = defaultdict(int)
    for (wire, _), count in reads.items():
        like_readers[wire] = max(like_readers[wire], count)
    spreads = [max(like_readers[wire] for wire in step.wires) for step in steps]
    # Two sorts of step would join the lanes: those that pool them, which have fewer copies than there are
    # lanes, and those that most lanes read, such as the leading constituent's direction.
    tries = (
        gather(
            model,
            _regions(steps, [n >= least >= 2 * spread for n, spread in zip(copies, spreads, strict=True)]),
        )
        for least, size in repeated.most_common(_LANE_COUNTS_TRIED)
        if size
    )
    saving, gathered = max(tries, key=lambda each: each[0])
    return gathered if saving >= _LEAST_SAVING else steps


def distinct_nodes(model: Model) -> list[Node]:
    """The nodes outside lanes, and those of one lane of each kind."""
    gathered = in_lanes(model)
    lanes = {lane.kind: lane for lane in gathered if isinstance(lane, Lane)}
    alone = [step.node for step in gathered if isinstance(step, Step)]
    return alone + [step.node for lane in lanes.values() for step in lane.steps]


def _is_constant(model: Model, wire: Wire) -> bool:
    return model.ranges[wire].low == model.ranges[wire].high


def _size(step: Step) -> int:
    if isinstance(step.node, ops.Forest):
        return sum(len(tree.feature) for tree in step.node.trees)
    return len(step.node.operands) * len(step.wires) if isinstance(step.node, ops.Dense) else 1


def gather(model: Model, regions: list[list[Step]]) -> tuple[int, list[Step | Lane]]:
    """The operations saved, and the regions' steps with each repeated region as a lane."""
    leaving = {output.wire for output in model.outputs}
    entering, alike = [], defaultdict(list)
    for number, region in enumerate(regions):
        shape, arguments = _shape(model, region)
        leaving.update(arguments)
        entering.append(arguments)
        if sum(map(_size, region)) >= _SMALLEST_LANE:
            alike[shape].append(number)
    saving, lanes = 0, {}
    for kind, numbers in enumerate(alike.values()):
        wires = [[wire for step in regions[number] for wire in step.wires] for number in numbers]
        places = sorted(
            {k for own in wires for k, w in enumerate(own) if w in leaving and not _is_constant(model, w)}
        )
        saved = (len(numbers) - 1) * sum(map(_size, regions[numbers[0]])) - len(numbers) * (1 + len(places))
        if saved > 0:
            saving += saved
            for number, own in zip(numbers, wires, strict=True):
                results = tuple(own[k] for k in places)
                lanes[number] = Lane(kind, tuple(regions[number]), entering[number], results)
    gathered: list[Step | Lane] = []
    for number, region in enumerate(regions):
        gathered += [lanes[number]] if number in lanes else region
    return saving, gathered


def _regions(steps: list[Step], is_inside: list[bool]) -> list[list[Step]]:
    """Connected steps inside, and single ones outside, each region after those that it reads.

    A step's level rises wherever a path to it enters or leaves the inside. As a region keeps to one level,
    no path leaves it and comes back.
    """
    source = {wire: k for k, step in enumerate(steps) for wire in step.wires}
    levels: list[int] = []
    roots = list(range(len(steps)))

    def root(k: int) -> int:
        while roots[k] != k:
            roots[k] = roots[roots[k]]
            k = roots[k]
        return k

    for k, (step, inside) in enumerate(zip(steps, is_inside, strict=True)):
        read = [source[wire] for wire in step.node.operands if wire in source]
        level = max((levels[own] for own in read), default=0)
        levels.append(level + (level % 2 != inside))
        for own in read:
            if inside and levels[own] == levels[k]:
                roots[root(k)] = root(own)
    regions = defaultdict(list)
    for k in sorted(range(len(steps)), key=levels.__getitem__):
        regions[root(k)].append(steps[k])
    return list(regions.values())


def _shape(model: Model, region: list[Step]) -> tuple[Hashable, tuple[Wire, ...]]:
    """All that decides what a region computes, and the wires that enter it."""
    places: dict[Wire, int] = {}
    entering = []
    for step in region:
        for wire in step.node.operands:
            if wire not in places:
                places[wire] = len(places)
                entering.append(wire)
        places.update(zip(step.wires, range(len(places), len(places) + len(step.wires)), strict=True))
    nodes = tuple(with_operands(step.node, places) for step in region)
    arguments = tuple(wire for wire in entering if not _is_constant(model, wire))
    return (nodes, *(model.ranges[wire] for wire in entering)), arguments
