"""Chooses the lanes that are mapped once and printed as one module.

Lanes are found before lowering, which may then share sums between them, as between the windows of a
convolution. What they share is left outside them.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from tagforge.compiler.lanes import Lane, Step, gather, in_lanes, steps_of
from tagforge.ir import ops
from tagforge.ir.fixed import Range
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# Little logic merges across a module's border, so a lane must lie mostly within it.
_LEAST_STEPS_PER_BORDER_WIRE = 2
_LEAST_SAVED_SHARE = 0.2


class Owner(NamedTuple):
    """The lane for which a node was first made. Lanes of one kind and depth are siblings."""

    siblings: Hashable
    lane: int


def lowered_by_lane(model: Model, lower: Callable[[Model], Model]) -> tuple[Model, dict[Wire, Owner]]:
    """Each node's lane passes through the lowering as a number before the name of its part."""
    owners: list[Owner] = []
    numbers: dict[Wire, int] = {}
    for depth, lane in _with_depths(in_lanes(model)):
        if isinstance(lane, Lane):
            numbers.update((step.wires[0], len(owners)) for step in lane.steps)
            owners.append(Owner((lane.kind, depth), len(owners)))
    if not owners:
        return lower(model), {}
    parts = tuple(f"{numbers.get(step.wires[0], '')} {step.part}" for step in steps_of(model))
    lowered = lower(replace(model, parts=parts))
    named = [part.split(" ", 1) for part in lowered.parts]
    owned = {wire: owners[int(k)] for wire, (k, _) in enumerate(named, len(model.inputs)) if k}
    return replace(lowered, parts=tuple(part for _, part in named)), owned


def in_bundles(
    model: Model, ranges: Sequence[Range], owners: dict[Wire, Owner]
) -> Sequence[Step | list[Lane]]:
    """The steps of a lowered model, each after its operands, with bundles of equal lanes among them.

    The lanes of a bundle lie equally deep in the model, so none of them reads another.
    """
    steps = steps_of(model)
    if not owners:
        return steps
    constants = [step for step in steps if isinstance(step.node, ops.Constant)]
    shifts = {step.wires[0]: step.node.operands[0] for step in steps if isinstance(step.node, ops.Shift)}
    _, gathered = gather(model, _regions([s for s in steps if not isinstance(s.node, ops.Constant)], owners))
    # At each depth the steps come first, since any lane there may read them.
    levels: dict[tuple[int, bool], list[Step | list[Lane]]] = defaultdict(list)
    alike: dict[Hashable, list[Lane]] = {}
    for depth, item in _with_depths(gathered):
        if isinstance(item, Step):
            levels[depth, False].append(item)
            continue
        border = {shifts.get(wire, wire) for wire in (*item.arguments, *item.results)}
        if len(item.steps) < _LEAST_STEPS_PER_BORDER_WIRE * len(border):
            levels[depth, True] += item.steps
            continue
        key = item.kind, depth, *(ranges[wire] for wire in item.wires)
        if key not in alike:
            levels[depth, True].append(alike.setdefault(key, []))
        alike[key].append(item)
    saved = sum(len(lane.steps) for lanes in alike.values() for lane in lanes[1:])
    if saved < _LEAST_SAVED_SHARE * len(steps):
        return steps
    ordered: list[Step | list[Lane]] = [*constants]
    for own in (own for level in sorted(levels) for own in levels[level]):
        ordered += own[0].steps if isinstance(own, list) and len(own) == 1 else [own]
    return ordered


def _with_depths(items: Iterable[Step | Lane]) -> Iterator[tuple[int, Step | Lane]]:
    """Only lanes add to the depth, so the windows at an edge lie as deep as the others."""
    depths: dict[Wire, int] = {}
    for item in items:
        read = item.arguments if isinstance(item, Lane) else item.node.operands
        depth = max((depths.get(wire, 0) for wire in read), default=0)
        depths |= (
            dict.fromkeys(item.results, depth + 1)
            if isinstance(item, Lane)
            else dict.fromkeys(item.wires, depth)
        )
        yield depth, item


def _regions(steps: list[Step], owners: dict[Wire, Owner]) -> list[list[Step]]:
    """The steps that each lane has to itself, and single ones outside, each region after those that it reads.

    Steps inside have odd levels. A level rises at each border, so no path leaves a region and comes back.
    """
    shared: set[Wire] = set()
    for node, (wire,), _ in reversed(steps):
        if owner := owners.get(wire):
            near = (own for own in node.operands if own in owners and owners[own].siblings == owner.siblings)
            shared.update([own for own in near if wire in shared or owners[own] != owner])
    inside = {wire: owner for wire, owner in owners.items() if wire not in shared}
    levels: dict[Wire, int] = {}
    regions: dict[tuple[int, Hashable], list[Step]] = defaultdict(list)
    for step in steps:
        owner = inside.get(wire := step.wires[0])
        reached = (levels[own] + (inside.get(own) != owner) for own in step.node.operands if own in levels)
        level = max(reached, default=0)
        levels[wire] = level + (level % 2 != (owner is not None))
        regions[levels[wire], owner or wire].append(step)
    return [regions[key] for key in sorted(regions, key=lambda key: key[0])]
