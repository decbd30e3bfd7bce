"""Chooses the lanes that are mapped once and printed as one module."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from tagforge.compiler.lanes import Lane, Step, in_lanes, steps_of
from tagforge.ir import ops
from tagforge.ir.fixed import Range
from tagforge.ir.model import Model

# Little logic merges across a module's border, so a lane must lie mostly within it.
_LEAST_STEPS_PER_BORDER_WIRE = 2
_LEAST_SAVED_SHARE = 0.2


def in_bundles(model: Model, ranges: Sequence[Range]) -> Sequence[Step | list[Lane]]:
    """The steps of a lowered model, each after its operands, with bundles of equal lanes among them.

    The lanes of a bundle lie equally deep in the model, so none of them reads another.
    """
    steps, depths = steps_of(model), [0] * len(ranges)
    levels: dict[int, list[Step | list[Lane]]] = defaultdict(list)
    alike: dict[Hashable, list[Lane]] = {}
    for item in in_lanes(model):
        read, made = (
            (item.arguments, item.results) if isinstance(item, Lane) else (item.node.operands, item.wires)
        )
        depth = 1 + max((depths[wire] for wire in read), default=0)
        for wire in made:
            depths[wire] = depth
        if isinstance(item, Step):
            levels[depth].append(item)
        elif len(item.steps) < _LEAST_STEPS_PER_BORDER_WIRE * (len(read) + len(made)):
            levels[depth] += item.steps
        else:
            key = item.kind, depth, *(ranges[wire] for wire in item.wires)
            if key not in alike:
                levels[depth].append(alike.setdefault(key, []))
            alike[key].append(item)
    if sum(len(lane.steps) for lanes in alike.values() for lane in lanes[1:]) < _LEAST_SAVED_SHARE * len(
        steps
    ):
        return steps
    ordered: list[Step | list[Lane]] = [step for step in steps if isinstance(step.node, ops.Constant)]
    for own in (own for depth in sorted(levels) for own in levels[depth]):
        ordered += own[0].steps if isinstance(own, list) and len(own) == 1 else [own]
    return ordered
