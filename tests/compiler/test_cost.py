from pathlib import Path

import numpy as np
import pytest
from random_cores import forest_core, lane_core, table_core

from tagforge.compiler.cost import core_cost
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Tree
from tagforge.target import Target


def cost_at(model, **target):
    return core_cost(model, Target(**target))


def two_ports(bits):
    return Builder([Port(name, FixedType(False, bits, 0)) for name in "xy"])


def test_an_adder_costs_a_lut_per_full_adder_and_both_registers_count():
    builder = two_ports(10)
    cost = cost_at(builder.finish("sum", scores([builder.add(0, 1)], 0)))
    assert (cost.lut, cost.latency_cycles, cost.ff) == (9, 2, 2 + 20 + 11)


def test_a_comparison_costs_less_than_a_subtraction():
    builder = two_ports(10)
    assert cost_at(builder.finish("less", scores([builder.less(0, 1)], 0))).lut < 10


@pytest.mark.parametrize("size", [17, 49, 97])
def test_a_staircase_tree_costs_no_more_than_its_table(size):
    values = np.cumsum(np.random.default_rng(size).integers(0, 3, size)).tolist()
    start, nodes = 100, []

    def grow(low, high):
        index, middle = len(nodes), (low + high) // 2
        nodes.append((LEAF, 0, 0, 0, values[low]))
        if high - low > 1:
            nodes[index] = (0, start + middle, grow(low, middle), grow(middle, high), 0)
        return index

    grow(0, size)
    builder = two_ports(8)
    index = builder.add(0, 1)
    table = builder.finish("table", scores([builder.table(index, values, start)], 0))
    tree = builder.finish(
        "tree", scores(builder.forest([index], [Tree(0, *zip(*nodes, strict=True))], [0]), 0)
    )
    assert cost_at(tree).lut <= cost_at(table).lut + 1
    assert cost_at(tree).latency_cycles <= cost_at(table).latency_cycles


def test_the_parts_add_up_and_a_forest_has_several():
    cost = cost_at(forest_core(0, 12))
    assert sum(cost.lut_by_part.values()) == cost.lut
    assert set(cost.lut_by_part) == {"forest", "forest comparisons", "forest sums"}


def test_a_faster_clock_needs_more_cycles():
    cycles = [cost_at(table_core(0, 6), clock_mhz=mhz).latency_cycles for mhz in (10, 250, 360, 600)]
    assert cycles[0] == 2 and cycles == sorted(set(cycles))


def test_folding_trades_interval_for_area():
    one, two, four = (cost_at(lane_core(8, 2), ii=ii) for ii in (1, 2, 4))
    assert two.lut < 0.7 * one.lut and four.lut < 0.45 * one.lut


def test_a_core_without_equal_lanes_is_not_folded():
    assert cost_at(forest_core(0, 6), ii=4) == cost_at(forest_core(0, 6))


@pytest.mark.parametrize(
    ("name", "luts", "cycles"),
    [("forest", 226, 3), ("network", 564, 6), ("distilled", 461, 4), ("constituents", 463, 7)],
)
def test_stored_models_keep_their_size_and_latency(name, luts, cycles):
    """A gain fails too, so that it is written down here and then guarded."""
    cost = cost_at(storage.load(Path(__file__).parent / "models" / f"{name}.json"))
    assert cost.lut == pytest.approx(luts, rel=0.02) and cost.latency_cycles == cycles


@pytest.mark.parametrize("cycles", [6, 9, 40, 500])
def test_the_latency_is_exactly_the_one_asked_for(cycles):
    assert cost_at(table_core(0, 6), latency_cycles=cycles).latency_cycles == cycles


def test_a_latency_that_cannot_be_met_gives_the_fewest_cycles():
    model = forest_core(0, 12)
    assert 2 < cost_at(model, latency_cycles=2).latency_cycles <= cost_at(model).latency_cycles


@pytest.mark.parametrize("margin", [0, 0.1, 0.3])
def test_paths_leave_the_margin_free(margin):
    assert 1.0 < cost_at(table_core(0, 6), timing_margin=margin).slowest_path_ns <= (1 - margin) / 0.36


def test_a_slower_part_needs_more_cycles():
    parts = ("xcvu13p-flga2577-3-e", "xcku115-flvb2104-1-c", "xc7z020clg400-1")
    cycles = [cost_at(table_core(0, 6), part=part, clock_mhz=150).latency_cycles for part in parts]
    assert cycles == sorted(set(cycles))
    assert cost_at(table_core(0, 6), part=parts[-1]).slowest_path_ns > 1 / 0.36
