"""Makes single edits to both Verilog files of some cores, and has ABC judge those that the proof passes."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.results import store
from tagforge.backends.names import interface
from tagforge.backends.verilog import verilog_project
from tagforge.checks.proof import Prover
from tagforge.system import process
from tagforge.target import Target
from tagforge.tools.yosys import FLATTEN_ALL, run_yosys
from tests.support.mutants import edited, harmful, random_edits, survivors
from tests.support.random_cores import forest_core, lane_core, network_core, table_core

CORES = {
    "forest": (forest_core(0, 10, 5), Target()),
    "network": (network_core(0, 4), Target("xc7k325tffg900-2", 200)),
    "tables": (table_core(0, 6), Target()),
    "folded": (lane_core(4, 2, bits=5), Target(ii=2)),
}
_TO_AIGER = ["proc", *FLATTEN_ALL, "techmap", "dffunmap", "aigmap", "setundef -zero -init", "opt_clean"]


def harness(model, ii):
    """Keeps jets apart, and hides the outputs between them."""
    names = interface(model)
    inputs = [
        f"input [{port.type.bits - 1}:0] {n}" for n, port in zip(names.inputs, model.inputs, strict=True)
    ]
    widths = [model.output_type(output).bits for output in model.outputs]
    outputs = [f"wire [{bits - 1}:0] {name};" for name, bits in zip(names.outputs, widths, strict=True)]
    ports = ("clk", "in_valid", "out_valid", *names.inputs, *names.outputs)
    return f"""
        module the__harness (input clk, input wanted, {", ".join(inputs)}, output [{sum(widths)}:0] seen);
        reg [{ii}:0] recent = 0; wire out_valid, in_valid = wanted & ~|(recent & {(1 << ii - 1) - 1});
        always @(posedge clk) recent <= {{recent, in_valid}};
        {" ".join(outputs)} assign seen = out_valid ? {{1'b1, {", ".join(names.outputs)}}} : 0;
        {names.top} core ({", ".join(f".{port}({port})" for port in ports)});
        endmodule"""


def write_aiger(folder, name, text):
    (folder / "core.v").write_text(text)
    commands = [*_TO_AIGER, f"write_aiger -zinit {folder / name}", "tee -o done.txt stat"]
    cells = ["read_verilog -defer +/xilinx/cells_sim.v"]
    run_yosys([folder / "core.v", folder / "harness.v"], "the__harness", commands, "done.txt", first=cells)


def are_harmless(folder, text, edits):
    write_aiger(folder, "edited.aig", edited(text, *edits))
    command = [files("pyosys") / "yosys-abc", "-c", "dsec -n built.aig edited.aig"]
    return "Networks are equivalent" in process.run(command, cwd=folder, timeout_s=600).output


def judge(folder, prover, text, count):
    edits = list(random_edits(text, count, np.random.default_rng(1)))
    passed = list(survivors(prover, text, edits))
    write_aiger(folder, "built.aig", text)
    judged = partial(are_harmless, folder, text)
    if all(judged([edit]) for edit in edits if edit.kind in ("operator", "table bit")):
        sys.exit("ABC finds no edit harmful, so it cannot judge.")
    return {
        "edits": count,
        "failed_proof": count - len(passed),
        "passed_proof": dict(Counter(edit.kind for edit in passed)),
        "passed_but_harmful": len(harmful(passed, judged)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--edits", type=int, default=125, help="to each file")
    count, missed = parser.parse_args().edits, 0
    for name, (model, target) in CORES.items():
        with tempfile.TemporaryDirectory() as scratch:
            folder, project = Path(scratch), verilog_project(model, target)
            project.write(folder)
            (folder / "harness.v").write_text(harness(model, target.ii))
            prover, top = Prover(folder / "proof", model, target.ii), interface(model).top
            figures = {
                design: judge(folder, prover, project.files[f"{design}/{top}.v"], count)
                for design in ("rtl", "netlist")
            }
        print(name, json.dumps(figures), flush=True)
        store("proof/mutations", name, figures, "proof, and ABC's dsec on Yosys's gates")
        missed += sum(own["passed_but_harmful"] for own in figures.values())
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
