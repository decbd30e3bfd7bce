"""Counts an alkaid design: its LUTs by alkaid and by Yosys, and its cycles under the compiler's delays."""

import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace.passes import add_surrogate, dead_code_elimin, fuse_ternary_adders
from alkaid.trace.pipeline import to_pipeline
from alkaid.types import CombLogic

from benchmarks.frontier.peers.pipelining import STAGE_PS, Placer, Plan, stage_count
from tagforge.target import Target
from tagforge.tools.yosys import Mapped, map_verilog

_TOP = "core"
# The share of a stage's time that each attempt plans with. The plan's delays can err either way.
_ATTEMPTS = (1.1, *[1.0] * 5, 0.9, 0.9, 0.8, 0.8, 0.7, 0.6, 0.5)
_BOLDER_ATTEMPTS = (1.15, 1.25, 1.35)
_ROOMY_ATTEMPTS = 3
_SIMULATED_ROWS = 300
_NO_SHIFT_REGISTER = '(* shreg_extract = "no" *)'
_TESTBENCH = """
module bench;
    reg clk = 0;
    reg [{input_bits}-1:0] rows [0:{rows}-1], row;
    wire [{output_bits}-1:0] scores;
    integer k;
    core core (.clk(clk), .model_inp(row), .model_out(scores));
    initial begin
        $readmemb("rows", rows);
        for (k = 0; k < {rows} + {cycles}; k = k + 1) begin
            row = rows[k];
            #1 if (k >= {cycles}) $display("%b", scores);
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
    """The pipeline with the fewest stages found to meet the clock. `signals` are rows to simulate."""
    placer, tried = Placer(logic), dict[Plan, Mapped]()

    def meets_clock(plan: Plan) -> bool:
        if plan not in tried:
            tried[plan] = _attempt(placer, plan)
        return tried[plan].slowest_path_ns <= Target().usable_ns

    best = next(filter(meets_clock, (placer.balanced(share * STAGE_PS) for share in _ATTEMPTS)), None)
    if best is None:
        raise RuntimeError("No pipeline meets the clock.")
    for share in _BOLDER_ATTEMPTS:
        plan = placer.balanced(share * STAGE_PS)
        if stage_count(plan) < min(map(stage_count, tried)) and meets_clock(plan):
            best = plan
    return _figures(logic, best, tried[best], signals)


def measure_roomy(logic: CombLogic, signals: np.ndarray) -> dict:
    """For designs too large to map often, the pipeline takes all the cycles of the budget."""
    placer = Placer(logic, cautious=True)
    for _ in range(_ROOMY_ATTEMPTS):
        plan = placer.deepest(Target().budget_cycles - 1, STAGE_PS)
        mapped = _attempt(placer, plan)
        if mapped.slowest_path_ns <= Target().usable_ns:
            break
    return _figures(logic, plan, mapped, signals)


def _verilog(logic: CombLogic, plan: Plan) -> str:
    pipeline = to_pipeline(Placer(logic).staged(plan), stage_count(plan), verbose=False)
    with tempfile.TemporaryDirectory() as folder:
        RTLModel(pipeline, folder, _TOP, ternary_fuse=False).write(no_shreg=True)
        paths = sorted(Path(folder, "src").rglob("*.v"))
        text = "\n".join(path.read_text() for path in paths if path.stem != f"{_TOP}_wrapper")
    # Yosys ignores Vivado's attribute against shift registers, which would count as LUTs.
    return _restated(
        text.replace(f"output {_NO_SHIFT_REGISTER}", "output").replace(_NO_SHIFT_REGISTER, "(* keep *)")
    )


def _restated(verilog: str) -> str:
    """The same function, without the two forms that Yosys maps deeper than Vivado would.

    Those are tables that merge with their neighbours, and subtractions with a borrow as a third operand.
    """
    upper = "[BW_ADD-1:ABS_SHIFT]"
    difference = f"wire [BW_ADD-1:0] whole = in0_ext - in1_ext; assign accum{upper} = whole{upper};"
    verilog = re.sub(r"assign accum.* - borrow;", difference, verilog)
    return verilog.replace("\nmodule table_", "\n(* keep_hierarchy *) module table_")


def _attempt(placer: Placer, plan: Plan) -> Mapped:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "core.v").write_text(_verilog(placer.logic, plan))
        mapped = map_verilog([Path(folder, "core.v")], _TOP)
    print(f"    {stage_count(plan)} stages: {mapped.lut} LUTs, {mapped.slowest_path_ns} ns", flush=True)
    placer.learn(
        plan, {name: ns for name, ns in mapped.path_ns_by_register.items() if ns > Target().usable_ns}
    )
    return mapped


def _figures(logic: CombLogic, plan: Plan, mapped: Mapped, signals: np.ndarray) -> dict:
    cycles = stage_count(plan) + 1
    _simulate(logic, _verilog(logic, plan), cycles, signals[:_SIMULATED_ROWS].astype(float))
    return {
        "yosys_lut": mapped.lut,
        "ff": mapped.ff,
        "latency_cycles": cycles,
        "slowest_path_ns": mapped.slowest_path_ns,
        "meets_clock": mapped.slowest_path_ns <= Target().usable_ns,
    }


def _simulate(logic: CombLogic, verilog: str, cycles: int, signals: np.ndarray) -> None:
    """Under Icarus, with a new row in every cycle, the scores must be the emulator's after `cycles`."""
    rows, scores = (
        _packed(signals, logic.inp_qint),
        _packed(logic.predict(signals, n_threads=1), logic.out_qint),
    )
    sizes = {"rows": len(rows), "input_bits": len(rows[0]), "output_bits": len(scores[0])}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.v").write_text(verilog + _TESTBENCH.format(cycles=cycles, **sizes))
        Path(folder, "rows").write_text("\n".join(rows))
        subprocess.run(["iverilog", "-g2012", "-s", "bench", "bench.v"], cwd=folder, check=True)
        printed = subprocess.run(
            ["vvp", "a.out"], cwd=folder, check=True, capture_output=True, text=True
        ).stdout
    if printed.split() != scores:
        raise RuntimeError("The Verilog differs from its emulator.")


def _packed(values: np.ndarray, intervals: list) -> list[str]:
    """Each row as the bits of alkaid's one port, with the first field lowest."""
    fields = [(k, int(sum(q.kif)), 2.0**q.kif.fractional) for k, q in enumerate(intervals) if sum(q.kif)]
    return [
        "".join(f"{int(np.floor(row[k] * scale)) % 2**bits:0{bits}b}" for k, bits, scale in reversed(fields))
        for row in values
    ]
