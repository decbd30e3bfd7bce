"""Each pass on its own, judged by evaluating the cells that it leaves."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from random_cores import forest_core, network_core
from random_models import random_graph, random_tree, random_words

from tagforge.compiler.device import DEFAULT_DEVICE
from tagforge.compiler.folding import Folded
from tagforge.compiler.lowering import lower
from tagforge.compiler.lowering.sums import signed_digits
from tagforge.compiler.mapping import map_to_cells
from tagforge.compiler.mapping.clock import Clock
from tagforge.compiler.mapping.comparators import at_least, comparator_bank
from tagforge.compiler.mapping.compressor_tree import Reading, add_up
from tagforge.compiler.mapping.logic import Logic
from tagforge.compiler.mapping.lookup import look_up
from tagforge.compiler.mapping.packing import pack
from tagforge.compiler.mapping.ranges import tight_ranges
from tagforge.compiler.mapping.words import EXACT, Sum
from tagforge.compiler.netlist import CHOOSE, CarryChain, Lut, PortBit, Register, WideMux
from tagforge.compiler.pairing import pair_luts
from tagforge.compiler.registers import insert_registers
from tagforge.compiler.scheduling import MOST_FANOUT, schedule
from tagforge.compiler.timing import slowest_path_ns
from tagforge.ir import ops
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Overflow, Range, Rounding
from tagforge.ir.model import Port

PERIOD = 2500


def evaluate(netlist, words):
    """The unsigned output words, with the registers as wires."""
    values = {0: np.zeros(len(words), dtype=np.int64)}

    def bit(literal):
        return values[literal >> 1] ^ literal & 1

    for signal, cell in netlist.distinct_cells():
        if isinstance(cell, PortBit):
            values[signal] = (
                values[0] if signal == netlist.in_valid else words[:, cell.port] >> cell.place & 1
            )
        elif isinstance(cell, CarryChain):
            carry = bit(cell.carry_in)
            for direct, propagate, own in zip(cell.direct, cell.propagate, cell.sums, strict=True):
                values[own], carry = bit(propagate) ^ carry, np.where(bit(propagate), carry, bit(direct))
        elif isinstance(cell, Register):
            values[signal] = values[cell.source]
        else:
            table = cell.table if isinstance(cell, Lut) else CHOOSE
            rows = sum((values[source] << k for k, source in enumerate(cell.inputs)), values[0])
            values[signal] = np.array([table >> row & 1 for row in range(64)])[rows]
    return np.stack([sum(bit(own) << k for k, own in enumerate(bits)) for bits in netlist.outputs], axis=1)


def new_logic():
    return Logic(DEFAULT_DEVICE, Clock.of(DEFAULT_DEVICE, PERIOD))


def finished(logic, outputs):
    logic.outputs = [[logic.upright(bit) for bit in bits] for bits in outputs]
    logic.in_valid = logic.port(99, 1)[0] >> 1
    pack(logic)
    schedule(logic, PERIOD)
    pair_luts(logic)
    return logic


def mapped(model, device=DEFAULT_DEVICE):
    bits = [model.output_type(output).bits for output in model.outputs]
    return map_to_cells(Folded(lower(model)), {}, bits, device, PERIOD, hurry=False)


def assert_equal(netlist, model):
    words = random_words(model, 500)
    masks = [(1 << model.output_type(output).bits) - 1 for output in model.outputs]
    np.testing.assert_array_equal(evaluate(netlist, words), model.evaluate(words) & masks)


@pytest.mark.parametrize(("rows", "most_luts"), [(2, 12), (3, 14), (9, 56), (30, 185)])
def test_a_compressor_tree_removes_nearly_two_bits_with_each_lut(rows, most_luts):
    logic, total = new_logic(), Sum()
    for row in range(rows):
        for place, bit in enumerate(logic.port(row, 12)):
            total.add_bit(bit, 1 << place)
    word = add_up(logic, total, Range(0, rows * 4095), Reading(EXACT), (), lambda ways: ways.index(min(ways)))
    words = np.random.default_rng(rows).integers(0, 4096, (300, rows))
    np.testing.assert_array_equal(evaluate(finished(logic, [word.bits]), words)[:, 0], words.sum(1))
    assert logic.luts <= most_luts


@pytest.mark.parametrize("period", [900, PERIOD])
def test_ragged_sums_of_gates_tables_and_inverted_bits_are_right(period):
    rng = np.random.default_rng(period)
    for _ in range(150):
        logic = Logic(DEFAULT_DEVICE, Clock.of(DEFAULT_DEVICE, period))
        ports, words = logic.port(0, 40), rng.integers(0, 2**40, (64, 1))
        bits = list(rng.permutation(ports)[: rng.integers(7, 40)].tolist())
        for count in rng.choice([2, 2, 3, 5], rng.integers(20)):
            inputs = rng.permutation(ports)[:count].tolist()
            bits.append(logic.lut(inputs, int(rng.integers(1 << (1 << count)))))
        weights = rng.choice([-3, -1, 1, 1, 5], len(bits)) << rng.integers(rng.integers(1, 9), size=len(bits))
        total = Sum(constant=(constant := int(rng.integers(-999, 999))))
        for bit, weight in zip(bits, weights.tolist(), strict=True):
            total.add_bit(bit, weight)
        ends = (constant + int(weights[side].sum()) for side in (weights < 0, weights > 0))
        reading = Reading(int(rng.choice([0, 3, EXACT])), unread=int(rng.integers(4)))
        fusible = {bit >> 1 for bit in bits} - {bit >> 1 for bit in ports}
        word = add_up(logic, total, Range(*ends), reading, fusible, lambda ways: rng.integers(len(ways)))
        found = evaluate(finished(logic, [word.bits, *([bit] for bit in bits)]), words)
        np.testing.assert_array_equal(found[:, 0] + word.offset, found[:, 1:] @ weights + constant)
        assert word.is_aligned(reading.alignment)


def test_a_relu_needs_no_luts_where_a_pooling_reads_it():
    builder = Builder([Port(f"x{k}", FixedType(True, 9, 0)) for k in range(24)])
    relus = [builder.requantize(wire, 0, False, 8) for wire in builder.inputs]
    model = builder.finish("pooled", scores(builder.dense(relus, [[1] * 24], [0]), 0))
    netlist = next(mapped(model))
    assert_equal(netlist, model)
    # Apart, the gates and the adders would each take half a LUT for a bit.
    assert netlist.luts < 0.75 * 24 * 8


@pytest.mark.parametrize("period", [1100, 1600])
def test_wide_adders_are_split_between_stages(period):
    builder = Builder([Port(f"x{k}", FixedType(False, 48, 0)) for k in range(2)])
    model = builder.finish("wide", scores([builder.add(0, 1)], 0))
    netlist = next(mapped(model, replace(DEFAULT_DEVICE, carry_columns=4)))
    schedule(netlist, period)
    insert_registers(netlist)
    assert_equal(netlist, model)
    assert len(netlist.chains) > 1 and slowest_path_ns(netlist) <= period / 1000


@pytest.mark.parametrize("spread", ["even", "octaves", "dense"])
def test_a_bank_of_comparators_is_right_for_every_word_and_smaller_than_its_parts(spread):
    rng = np.random.default_rng(0)
    drawn = {
        "even": rng.integers(0, 2**14, 60),
        "octaves": 2 ** rng.uniform(0, 14, 60),
        "dense": rng.integers(0, 150, 90),
    }
    thresholds = sorted({-1, 0, 2**14, *map(int, drawn[spread])})
    shared, plain = new_logic(), new_logic()
    bank, bits = comparator_bank(shared, shared.port(0, 14), thresholds), plain.port(0, 14)
    finished(shared, [[bank[threshold]] for threshold in thresholds])
    finished(plain, [[at_least(plain, bits, threshold)] for threshold in thresholds])
    words = np.arange(2**14)[:, None]
    np.testing.assert_array_equal(evaluate(shared, words), words >= thresholds)
    assert shared.luts < 0.8 * plain.luts


@pytest.mark.parametrize(
    ("inputs", "luts", "muxes"), [(5, 2, {}), (6, 4, {}), (7, 8, {1: 4}), (9, 32, {1: 16, 2: 8, 3: 4})]
)
def test_a_table_takes_half_luts_or_wide_multiplexers(inputs, luts, muxes):
    logic, values = new_logic(), np.random.default_rng(0).integers(0, 16, 1 << inputs).tolist()
    *_, bits = look_up(logic, logic.port(0, inputs), 0, values)
    assert evaluate(finished(logic, [bits]), np.arange(1 << inputs)[:, None])[:, 0].tolist() == values
    assert logic.luts == luts
    assert Counter(cell.level for cell in logic.cells.values() if isinstance(cell, WideMux)) == muxes


def test_rows_share_the_sums_that_they_hold_in_any_spelling():
    builder = Builder([Port(f"x{k}", FixedType(False, 8, 0)) for k in range(3)])
    # x + 2y - 4z is in each row, in the last only as 3 = 4 - 1 and 6 = 8 - 2.
    weights = [[1, 2, -4], [-2, -4, 8], [4, 8, -16], [3, 6, 4]]
    model = builder.finish("rows", scores(builder.dense(builder.inputs, weights, [0] * 4), 0))
    lowered, words = lower(model), random_words(model, 100)
    np.testing.assert_array_equal(lowered.evaluate(words), model.evaluate(words))
    assert sum(isinstance(node, ops.Add | ops.Subtract) for node in lowered.nodes) <= 6


@pytest.mark.parametrize(("bits", "most_share"), [(6, 0.75), (42, 1)])
def test_shared_sums_keep_every_row_even_at_the_widest_wire(bits, most_share):
    rng = np.random.default_rng(0)
    builder = Builder([Port(f"x{k}", FixedType(True, bits, 0)) for k in range(12)])
    weights = rng.integers(-127, 128, (12, 12))
    model = builder.finish("layer", scores(builder.dense(builder.inputs, weights, [0] * 12), 0))
    lowered, words = lower(model), random_words(model, 100)
    np.testing.assert_array_equal(lowered.evaluate(words), model.evaluate(words))
    digits = sum(len(signed_digits(weight)) for weight in weights.ravel().tolist() if weight)
    assert sum(isinstance(node, ops.Add | ops.Subtract) for node in lowered.nodes) <= most_share * digits


@pytest.mark.parametrize("depth", [2, 4, 6, 9])
def test_trees_of_any_depth_become_tables_of_six_inputs_at_most(depth):
    rng = np.random.default_rng(depth)
    builder = Builder([Port(f"x{k}", FixedType(True, 6, 0)) for k in range(12)])
    trees = [random_tree(rng, builder.ranges, 0, depth) for _ in range(12)]
    model = builder.finish("trees", scores(builder.forest(builder.inputs, trees, [0]), 0))
    lowered, words = lower(model), random_words(model, 5000)
    np.testing.assert_array_equal(lowered.evaluate(words), model.evaluate(words))
    assert max(len(node.operands) for node in lowered.nodes) <= 6


def test_ranges_know_that_terms_cancel():
    builder = Builder([Port("x", FixedType(False, 4, 0))])
    model = builder.finish("triple", scores([builder.subtract(builder.shift(0, 2), 0)], 0))
    assert (model.ranges[-1], tight_ranges(model)[-1]) == (Range(-15, 60), Range(0, 45))


@pytest.mark.parametrize("overflow", Overflow)
def test_every_rounding_of_every_word(overflow):
    builder = Builder([Port("x", FixedType(True, 9, 0)), Port("y", FixedType(False, 2, 0))])
    sums = [
        builder.add(0, 1),
        builder.add(0, builder.constant(259)),
        builder.subtract(1, builder.constant(3)),
    ]
    shapes = [(drop, signed) for drop in (1, 3) for signed in (False, True)]
    wires = [
        builder.requantize(w, *shape, 4, way, overflow) for w in sums for shape in shapes for way in Rounding
    ]
    model = builder.finish("roundings", scores(wires, 0))
    words = np.stack(np.meshgrid(range(-256, 256), range(4)), axis=-1).reshape(-1, 2)
    masks = [(1 << model.output_type(output).bits) - 1 for output in model.outputs]
    np.testing.assert_array_equal(evaluate(next(mapped(model)), words), model.evaluate(words) & masks)


@pytest.mark.parametrize(
    "model", [forest_core(1, 12), network_core(1, 6), random_graph(5)], ids=lambda m: m.name
)
def test_each_pass_keeps_the_function_and_its_promise(model):
    for netlist in mapped(model):
        assert_equal(netlist, model)
        schedule(netlist, PERIOD)
        stages, unpaired = netlist.stages, netlist.luts
        assert all(stages[s] <= stages[own] for own, cell in netlist.cells.items() for s in cell.inputs)
        pair_luts(netlist)
        assert netlist.luts < unpaired
        insert_registers(netlist)
        assert_equal(netlist, model)
        for first, second in netlist.pairs.items():
            assert len({*netlist.cells[first].inputs, *netlist.cells[second].inputs}) <= 5
        for signal, cell in netlist.cells.items():
            waits = cell.cycles if isinstance(cell, Register) else 0
            assert all(stages[source] + waits == stages[signal] for source in cell.inputs)
        pins = netlist.fanouts()
        assert max(pins[s] for s, cell in netlist.cells.items() if isinstance(cell, Register)) <= MOST_FANOUT
        assert slowest_path_ns(netlist) <= PERIOD / 1000


@pytest.mark.parametrize("model", [forest_core(1, 12), network_core(0, 4)], ids=lambda m: m.name)
def test_a_device_with_smaller_luts_gets_only_those(model):
    netlist = next(mapped(model, replace(DEFAULT_DEVICE, lut_inputs=4, mux_levels=0)))
    assert_equal(netlist, model)
    assert max(len(cell.inputs) for cell in netlist.cells.values() if isinstance(cell, Lut)) == 4
    assert not any(isinstance(cell, WideMux) for cell in netlist.cells.values())
