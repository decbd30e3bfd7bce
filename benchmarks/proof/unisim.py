"""Simulates netlists under Icarus Verilog with AMD's own models of the cells, and proves them too."""

import argparse
import json
import re
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.results import store
from tagforge.backends.names import interface
from tagforge.backends.verilog import verilog_project
from tagforge.checks.proof import proof_check
from tagforge.checks.vectors import make_vectors
from tagforge.compiler.cost import core_cost
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.system import process
from tagforge.target import Target
from tagforge.tools.rtl_sim import simulate_rtl
from tests.support.random_cores import forest_core, lane_core, network_core, table_core
from tests.support.random_models import random_graph, side_by_side

# The models ignore the clock for their first 100 ns, while the global reset lasts.
_BENCH = """`timescale 1ns / 1ps
module the__bench;
    reg clk = 0; reg [{last}:0] rows [0:{cycles} - 1]; reg [{last}:0] row = 0; integer cycle; {outputs}
    {top} core (.clk(clk), {connections});
    initial begin
        $readmemh("rows.hex", rows);
        #200 for (cycle = 0; cycle < {cycles}; cycle = cycle + 1) begin
            row = rows[cycle];
            #4 $display("{formats}", {shown}); clk = 1;
            #4 clk = 0;
        end
        $finish(0);
    end
endmodule
"""


def padded(model, target, cycles):
    """The spare cycles become shift registers."""
    return replace(target, latency_cycles=core_cost(model, target).latency_cycles + cycles)


def cores():
    builder = Builder([Port("x", FixedType(False, 9, 0))])
    wide = builder.finish("wide", scores([builder.table(0, np.random.default_rng(0).integers(0, 4, 512))], 0))
    mixed = side_by_side([wide, network_core(0, 4), forest_core(0, 6), table_core(0, 2), random_graph(3)])
    return {
        "UltraScale+": (mixed, padded(mixed, Target(), 12)),
        "7 series": (mixed, padded(mixed, Target("xc7k325tffg900-2", 200), 24)),
        "UltraScale, folded": (lane_core(4, 2, bits=5), Target("xcku040-ffva1156-2-e", 240, ii=2)),
    }


def icarus(library, sources, model, stimulus, longest_latency):
    names, folder = interface(model), sources[0].parents[1]
    inputs = [("in_valid", 1), *zip(names.inputs, (port.type.bits for port in model.inputs), strict=True)]
    widths = (model.output_type(output).bits for output in model.outputs)
    outputs = [("out_valid", 1), *zip(names.outputs, widths, strict=True)]
    rows = np.concatenate([stimulus, stimulus[[0] * longest_latency]])[:, 0].astype(np.uint64)
    (folder / "rows.hex").write_text("\n".join("".join(f"{word:016x}" for word in row[::-1]) for row in rows))
    connections = [f".{name}(row[{64 * k} +: {bits}])" for k, (name, bits) in enumerate(inputs)]
    bench = _BENCH.format(
        top=names.top,
        last=64 * len(inputs) - 1,
        cycles=len(rows),
        outputs=" ".join(f"wire [{bits - 1}:0] {name};" for name, bits in outputs),
        connections=", ".join(connections + [f".{name}({name})" for name, _ in outputs]),
        formats=" ".join(["%0d"] * len(outputs)),
        shown=", ".join(name for name, _ in outputs),
    )
    (folder / "bench.v").write_text(bench)
    tops, cells = ["-s", "the__bench", "-s", "glbl"], [library / "glbl.v", "-y", library / "unisims"]
    process.run(["iverilog", *tops, "bench.v", *sources, *cells], cwd=folder, timeout_s=600).check(
        "compiling"
    )
    lines = process.run(["vvp", "a.out"], cwd=folder, timeout_s=3600).output.splitlines()
    return np.array([list(map(int, line.split())) for line in lines])[:, None]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("library", type=Path, help="a checkout of github.com/Xilinx/XilinxUnisimLibrary")
    parser.add_argument("--vectors", type=int, default=500)
    arguments, faults = parser.parse_args(), 0
    simulator = partial(icarus, arguments.library.resolve() / "verilog/src")
    for name, (model, target) in cores().items():
        words = np.random.default_rng(0).permutation(make_vectors(model).words)[: arguments.vectors]
        project = verilog_project(model, target)
        with tempfile.TemporaryDirectory() as scratch:
            project.write(Path(scratch))
            run = simulate_rtl(Path(scratch), model, words, target.ii, simulator, "netlist")
            proof = proof_check(Path(scratch), model, target.ii, project.files)
        text = project.files[f"netlist/{interface(model).top}.v"]
        figures = {
            "vectors": len(words),
            "differing_words": int(np.count_nonzero(run.words != model.evaluate(words))),
            "latency_cycles": run.latency_cycles,
            "proof": proof.state,
            "cells": dict(sorted(Counter(re.findall(r"^ +([A-Z][A-Z\d_]+) ", text, re.M)).items())),
        }
        print(name, json.dumps(figures), flush=True)
        store("proof/unisim", name, figures, "Icarus Verilog with AMD's UNISIM library")
        faults += figures["differing_words"] + (proof.state != "passed")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
