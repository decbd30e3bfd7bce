"""Mapping and the timing walk."""

import pytest

from tagforge.compiler.device import DEFAULT_DEVICE
from tagforge.errors import ToolError
from tagforge.tools.timing import Wiring
from tagforge.tools.yosys import map_verilog


def path_ends_ns(module):
    return Wiring(module).path_ends_ns(DEFAULT_DEVICE)


def module(*cells):
    """Net 2 is an input port and net 9 an output port."""
    return {
        "ports": {"a": {"direction": "input", "bits": [2]}, "y": {"direction": "output", "bits": [9]}},
        "cells": {str(k): {"type": kind, "connections": pins} for k, (kind, pins) in enumerate(cells)},
    }


def test_the_walk_adds_the_documented_delays():
    ends = path_ends_ns(
        module(
            ("FDRE", {"C": [1], "D": [2], "Q": [3]}),
            ("LUT2", {"I0": [3], "I1": [3], "O": [4]}),
            ("LUT1", {"I0": [4], "O": [5]}),
            ("CARRY4", {"S": [5, "0", "0", "0"], "CO": [10, 11, 12, 6]}),
            ("CARRY4", {"CI": [6], "S": ["0"] * 4, "CO": [16, 17, 18, 19]}),
            ("CARRY4", {"CI": [19], "S": ["0"] * 4, "O": [7, 13, 14, 15]}),
            ("FDRE", {"C": [1], "D": [7], "Q": [9]}),
        )
    )
    nets, carries = (71 + 113) + 71, (30 + 152) + (30 + 75)
    assert ends[9] == pytest.approx((78 + nets + 2 * 109 + carries + 30 + 20 + 342) / 1000)


def test_an_unknown_cell_is_an_error():
    with pytest.raises(ToolError, match="DSP48E2"):
        path_ends_ns(module(("DSP48E2", {"A": [2], "P": [9]})))


def test_a_loop_is_an_error():
    with pytest.raises(ToolError, match="loop"):
        path_ends_ns(module(("LUT2", {"I0": [2], "I1": [3], "O": [9]}), ("INV", {"I": [9], "O": [3]})))


def test_logic_in_a_kept_module_and_shift_registers_are_counted(tmp_path):
    (tmp_path / "top.v").write_text("""
        (* keep_hierarchy *) module parity (input [5:0] a, output y); assign y = ^a; endmodule
        module top (input clk, input [5:0] a, output y);
            wire odd; parity inner (a, odd);
            reg [9:0] line; always @(posedge clk) line <= {line[8:0], odd};
            assign y = line[9];
        endmodule
    """)
    mapped = map_verilog([tmp_path / "top.v"], "top")
    assert (mapped.lut, mapped.cells["LUT6"], mapped.cells["SRL16E"]) == (2, 1, 1)
