"""Counts an alkaid design: its LUTs by alkaid and by Yosys, and its cycles under the compiler's delays."""

import math
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace.passes import add_surrogate, dead_code_elimin, fuse_ternary_adders
from alkaid.trace.pipeline import to_pipeline
from alkaid.types import CombLogic

from tagforge.compiler.device import DEFAULT_DEVICE
from tagforge.target import Target
from tagforge.tools.yosys import map_verilog

_TOP = "core"
_SIMULATED_ROWS = 300
_TESTBENCH = """
module bench;
    reg clk = 0;
    reg [{input_bits}-1:0] rows [0:{rows}-1], row;
    wire [{output_bits}-1:0] scores;
    integer k;
    core core (.clk(clk), .model_inp(row), .model_out(scores));
    initial begin
        $readmemb("rows", rows);
        for (k = 0; k < {rows} + 2; k = k + 1) begin
            row = rows[k];
            #1 if (k >= 2) $display("%b", scores);
            clk = 1;
            #1 clk = 0;
        end
    end
endmodule
"""


def used_bits(logic: CombLogic) -> list[tuple[int, int]]:
    """The lowest bit and the width that the design reads of each input."""
    return [(-int(q.kif.fractional), int(sum(q.kif))) for q in logic.inp_qint]


def estimated_lut(logic: CombLogic) -> int:
    """alkaid's figure for Vivado, with or without three-input adders, whichever is lower."""
    fused = add_surrogate(dead_code_elimin(fuse_ternary_adders(logic)), _skip_op8_cost=True)
    return round(min(logic.cost, fused.cost))


def measure(logic: CombLogic, signals: np.ndarray) -> dict:
    """Maps all the logic between one pair of registers, and simulates it on the first rows of `signals`.

    The cycles are those that a perfect retiming of that netlist would need.
    """
    with tempfile.TemporaryDirectory() as name:
        verilog = _write_verilog(logic, Path(name))
        _simulate(logic, verilog, signals[:_SIMULATED_ROWS].astype(float))
        mapped = map_verilog([verilog], _TOP)
    path_ns = mapped.slowest_path_ns
    return {"yosys_lut": mapped.lut, "unpipelined_ns": path_ns, "latency_cycles": retimed_cycles(path_ns)}


def retimed_cycles(unpipelined_ns: float) -> int:
    delays = DEFAULT_DEVICE.delays
    each_stage_ns = (delays.clock_to_q + delays.setup + delays.detour) / 1000
    return math.ceil((unpipelined_ns - each_stage_ns) / (Target().usable_ns - each_stage_ns)) + 1


def _write_verilog(logic: CombLogic, folder: Path) -> Path:
    RTLModel(to_pipeline(logic, 1, verbose=False), folder, _TOP, ternary_fuse=False).write()
    paths = sorted(path for path in (folder / "src").rglob("*.v") if path.stem != f"{_TOP}_wrapper")
    (folder / "whole.v").write_text(_restated("\n".join(path.read_text() for path in paths)))
    return folder / "whole.v"


def _restated(verilog: str) -> str:
    """The same function, without the two forms that Yosys maps deeper than Vivado would.

    Those are tables that merge with their neighbours, and subtractions with a borrow as a third operand.
    """
    upper = "[BW_ADD-1:ABS_SHIFT]"
    difference = f"wire [BW_ADD-1:0] whole = in0_ext - in1_ext; assign accum{upper} = whole{upper};"
    verilog = re.sub(r"assign accum.* - borrow;", difference, verilog)
    return verilog.replace("\nmodule table_", "\n(* keep_hierarchy *) module table_")


def _simulate(logic: CombLogic, verilog: Path, signals: np.ndarray) -> None:
    """Under Icarus, the scores must be those of alkaid's emulator."""
    folder, rows = verilog.parent, _packed(signals, logic.inp_qint)
    scores = _packed(logic.predict(signals, n_threads=1), logic.out_qint)
    sizes = {"rows": len(rows), "input_bits": len(rows[0]), "output_bits": len(scores[0])}
    (folder / "bench.v").write_text(_TESTBENCH.format(**sizes))
    (folder / "rows").write_text("\n".join(rows))
    subprocess.run(["iverilog", "-g2012", "-s", "bench", verilog, "bench.v"], cwd=folder, check=True)
    if subprocess.check_output(["vvp", "a.out"], cwd=folder, text=True).split() != scores:
        raise RuntimeError("The Verilog differs from its emulator.")


def _packed(values: np.ndarray, intervals: list) -> list[str]:
    """Each row as the bits of alkaid's one port, with the first field lowest."""
    fields = [(k, int(sum(q.kif)), 2.0**q.kif.fractional) for k, q in enumerate(intervals) if sum(q.kif)]
    return [
        "".join(f"{int(np.floor(row[k] * scale)) % 2**bits:0{bits}b}" for k, bits, scale in reversed(fields))
        for row in values
    ]
