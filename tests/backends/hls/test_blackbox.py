"""The HLS black box: its C model, and its Verilog as the JSON describes it."""

import json
import re
import shutil

import numpy as np
import pytest
from mixed_language import amd_cells, bus, needs_icarus, play
from random_cores import lane_core
from random_models import random_words

from tagforge.backends.hls import hls_project
from tagforge.backends.verilog import verilog_project
from tagforge.checks.blackbox import blackbox_check
from tagforge.circuits.output_types import with_output_types
from tagforge.compiler.cost import core_cost
from tagforge.errors import InputError
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.target import Target
from tagforge.tools.csim import hls_simulator


def wide_model():
    """Its inputs fill two arguments. One score waits in a shift register, and all are widened."""
    builder = Builder([Port(name, FixedType(k % 2 == 1, 40, 3)) for k, name in enumerate(NAMES)])
    fields = [builder.bit_field(wire, 36, 4) for wire in builder.inputs]
    sums = builder.dense(fields, [range(-15, 15)], [3])
    return with_output_types(builder.finish("y", scores([*sums, 0, 29], 3)), ["ap_fixed<45,41>"])


NAMES = ["x0", "op", "core", "y_blackbox", *(f"in{k}" for k in range(26))]
MODEL, TARGET = wide_model(), Target(latency_cycles=12)
WORDS = random_words(MODEL, 100)
EXPECTED = MODEL.evaluate(WORDS)


@pytest.fixture
def build(tmp_path):
    hls_project(MODEL, TARGET, WORDS, EXPECTED, "blackbox", core_cost(MODEL, TARGET)).write(tmp_path)
    verilog_project(MODEL, TARGET).write(tmp_path)
    return tmp_path


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_the_c_model_gives_the_models_words_behind_the_usual_top(build):
    with hls_simulator(build, MODEL) as simulator:
        assert np.array_equal(simulator.run(WORDS), EXPECTED)
    flat = hls_project(MODEL, TARGET, WORDS, EXPECTED, "flat", core_cost(MODEL, TARGET))
    assert (build / "hls/y.h").read_text() == flat.files["hls/y.h"]


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_the_c_model_shares_equal_lanes(tmp_path):
    model = lane_core(16, 2, bits=5)
    words = random_words(model, 100)
    expected = model.evaluate(words)
    hls_project(model, Target(), words, expected, "blackbox", core_cost(model, Target())).write(tmp_path)
    assert "::lane_0(" in (tmp_path / "hls/lanes_16_blackbox.cpp").read_text()
    with hls_simulator(tmp_path, model) as simulator:
        assert np.array_equal(simulator.run(words), expected)


@needs_icarus
def test_the_verilog_keeps_the_declared_latency_through_stalls(build):
    described = json.loads((build / "hls/y_blackbox.json").read_text())
    signals, latency = described["rtl_common_signal"], int(described["rtl_performance"]["latency"])
    inputs = [entry["rtl_ports"]["data_read_in"] for entry in described["c_parameters"]]
    result = described["c_return"]["rtl_ports"]["data_write_out"]
    sources = [build / name for name in described["rtl_files"]]
    header = sources[0].read_text().partition("\nmodule ")[2].partition(";")[0]
    assert set(re.findall(r"put .*?(\w+),?\n", header)) == {*signals.values(), *inputs, result} - {""}
    assert "module y " not in sources[1].read_text() and "SRL" in sources[1].read_text()
    (build / "harness.v").write_text(f"""
        module harness (input clk, input [1200:0] given, output [134:0] seen);
            {described["rtl_top_module_name"]} box (
                .{signals["module_clock"]}(clk), .{signals["module_reset"]}(1'b0),
                .{signals["module_clock_enable"]}(given[1200]),
                .{inputs[0]}(given[999:0]), .{inputs[1]}(given[1199:1000]), .{result}(seen));
        endmodule""")
    enabled = np.random.default_rng(0).random(len(WORDS)) < 0.6
    stimulus = [bus([*row, enable], [40] * 30 + [1]) for row, enable in zip(WORDS, enabled, strict=True)]
    seen = play([build / "harness.v", *sources, amd_cells(build)], stimulus, 1201, 135, build)
    taken = [word for word, enable in zip(seen, enabled, strict=True) if enable]
    assert latency == 12 and taken[latency:] == [bus(row, [45] * 3) for row in EXPECTED[enabled][:-latency]]


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("hls/y__core.v", ".I0(", ".I0(~"),
        ("hls/y_blackbox.v", "x0[39:0]", "x0[40:1]"),
        ("netlist/y.v", ".I0(", ".I0(~"),
    ],
)
def test_verilog_that_is_not_the_proved_netlist_fails(name, old, new, build):
    assert blackbox_check(build, MODEL).state == "passed"
    (build / name).write_text((build / name).read_text().replace(old, new, 1))
    assert blackbox_check(build, MODEL).state == "failed"


def folded_model():
    builder = Builder([Port(f"x{k}", FixedType(False, 10, 0)) for k in range(8)])
    squares = [builder.multiply(wire, wire) for wire in builder.inputs]
    return builder.finish("folded", scores(builder.dense(squares, [[1] * 8], [0]), 0))


def many_outputs():
    builder = Builder([Port("x", FixedType(False, 50, 0))])
    return builder.finish("many", scores([0] * 21, 0))


@pytest.mark.parametrize(
    ("model", "target", "cause"),
    [
        (MODEL, Target("xcvc1902"), "cells of xcvc1902"),
        (folded_model(), Target(ii=4), "folded"),
        (many_outputs(), Target(), "1,024 bits"),
    ],
)
def test_what_a_black_box_cannot_hold_is_refused(model, target, cause):
    words = random_words(model, 1)
    with pytest.raises(InputError, match=cause):
        hls_project(model, target, words, model.evaluate(words), "blackbox", core_cost(model, target))
