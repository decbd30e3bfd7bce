"""Simulates VHDL around Verilog: GHDL turns the VHDL into Verilog, and Icarus runs both."""

import re
import shutil
import subprocess

import pytest

from tagforge.tools.yosys import run_yosys

needs_icarus = pytest.mark.skipif(not shutil.which("iverilog"), reason="needs Icarus Verilog")
needs_ghdl = pytest.mark.skipif(
    not (shutil.which("ghdl") and shutil.which("iverilog")), reason="needs GHDL and Icarus"
)

_TESTBENCH = """`timescale 1ns / 1ps
module testbench;
    reg clk = 0;
    reg [{given}:0] given, stimulus [0:{cycles}];
    wire [{seen}:0] seen;
    integer cycle;
    harness under_test (.clk(clk), .given(given), .seen(seen));
    initial begin
        $readmemh("stimulus.txt", stimulus);
        for (cycle = 0; cycle <= {cycles}; cycle = cycle + 1) begin
            given = stimulus[cycle];
            #1 $display("%b", seen);
            clk = 1;
            #1 clk = 0;
        end
    end
endmodule
"""


def run(command, folder):
    finished = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr + finished.stdout
    return finished


def harness_from_vhdl(sources, components, folder):
    """The entity `harness` as a Verilog file, without the empty modules that stand for `components`."""
    text = run(["ghdl", "--synth", "--std=93", "--out=verilog", *sources, "-e", "harness"], folder).stdout
    for name in components:
        text = re.sub(rf"(?ms)^module {name}\b.*?^endmodule", "", text)
    (folder / "harness.v").write_text(text)
    return folder / "harness.v"


def play(sources, stimulus, given_bits, seen_bits, folder):
    """The module `harness`'s bus `seen` in each cycle, for those of `given`. Unknown bits read as 0."""
    sizes = {"given": given_bits - 1, "seen": seen_bits - 1, "cycles": len(stimulus) - 1}
    (folder / "testbench.v").write_text(_TESTBENCH.format(**sizes))
    (folder / "stimulus.txt").write_text("".join(f"{word:x}\n" for word in stimulus))
    includes = {f"-I{source.parent}" for source in sources}
    compiled = run(["iverilog", "-s", "testbench", *includes, "testbench.v", *sources], folder)
    assert "expects" not in compiled.stderr, "a port has another width"
    return [int(line.replace("x", "0"), 2) for line in run(["vvp", "a.out"], folder).stdout.split()]


def amd_cells(folder):
    """Yosys's models of AMD's cells, as a file."""
    (folder / "empty.v").write_text("module empty; endmodule")
    copy = ["write_file cells.v +/xilinx/cells_sim.v"]
    (folder / "cells.v").write_text(run_yosys([folder / "empty.v"], "empty", copy, "cells.v"))
    return folder / "cells.v"


def bus(words, widths):
    """The first word takes the lowest bits."""
    return sum((int(word) % (1 << widths[k])) << sum(widths[:k]) for k, word in enumerate(words))
