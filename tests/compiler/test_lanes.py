"""Equal lanes are found, and gathering them keeps every step after its operands."""

import pytest
from random_cores import lane_core
from random_models import random_forest, random_graph, random_network, side_by_side

from tagforge.compiler import lanes
from tagforge.compiler.lanes import Lane, in_lanes
from tagforge.compiler.lowering import lower


def lanes_of(model):
    """Also checks that every wire is visible where it is read."""
    constants = {wire for wire, (low, high) in enumerate(model.ranges) if low == high}
    visible, found = {*range(len(model.inputs)), *constants}, []
    for item in in_lanes(model):
        if isinstance(item, Lane):
            assert visible.issuperset(item.arguments)
            inside = {*item.arguments, *constants}
            for step in item.steps:
                assert inside.issuperset(step.node.operands)
                inside.update(step.wires)
            assert inside.issuperset(item.results)
            visible.update(item.results)
            found.append(item)
        else:
            assert visible.issuperset(item.node.operands)
            visible.update(item.wires)
    assert visible.issuperset(output.wire for output in model.outputs)
    return found


def test_lanes_are_found_on_both_sides_of_a_step_that_needs_them_all():
    model = lane_core(16, 3)
    found = lanes_of(model)
    assert sum(len(lane.steps) for lane in found) > 0.7 * len(model.nodes)
    assert len({lane.kind for lane in found}) <= 5


@pytest.mark.parametrize("make", [random_forest, random_network, random_graph])
def test_a_model_without_lanes_keeps_its_order(make):
    for model in (make(0), lower(make(0))):
        wires = [step.wires.start for step in in_lanes(model)]
        assert wires == sorted(wires)


def test_any_repetition_is_gathered_soundly(monkeypatch):
    monkeypatch.setattr(lanes, "_LEAST_SAVING", 1)
    monkeypatch.setattr(lanes, "_SMALLEST_LANE", 1)
    models = [side_by_side([make(seed)] * 3) for make in (random_network, random_graph) for seed in range(20)]
    assert sum(bool(lanes_of(model)) for model in models) > 20
