"""alkaid on real trigger networks: its estimate of their LUTs, and their cycles under our delays."""

import argparse
import json
from pathlib import Path

import keras
import numpy as np
from alkaid.converter import trace_model
from alkaid.trace import FVArray, trace
from hgq.layers import QDenseT

from benchmarks.compiler.alkaid_timing import slowest_path_ns
from benchmarks.folders import ROOT
from benchmarks.frontier.peers import hgq_tracing, synthesis
from benchmarks.results import store
from tagforge.frontends import load_tagger
from tagforge.ir.fixed import FixedType
from tagforge.taggers.graph.nodes import Linear

ZOO = ROOT.parent / "shared/data/zoo"
MODELS = ("hgq2_jsc_1572", "hgq2_jsc_13285", "hgqlut_jsc_6604", "qkeras_3layer", "hgq2_jedi_linear_32x3")


def traced(path, source, options):
    if path.suffix == ".keras":
        model = keras.models.load_model(path, {"hgq2>QDenseT": QDenseT}, compile=False)
        return trace(*trace_model(model, solver_options=options))
    # alkaid does not read QKeras, so it is given the quantized weights layer by layer.
    # It is spared the rounding to even: ties round up.
    graph, port = load_tagger(path).source.graph, FixedType.parse(source["options"][1])
    ports = FVArray.new(graph.n_inputs, solver_options=options)
    wires = ports.quantize(port.signed, port.bits - port.frac - port.signed, port.frac)
    for node in graph.nodes:
        if isinstance(node, Linear):
            wires = wires @ node.weights[0] + node.biases[0, 0]
        else:
            whole_bits = np.log2(node.high + 1).astype(int) - node.fracs
            wires = wires.relu().quantize(0, whole_bits, node.fracs, overflow_mode="SAT", round_mode="RND")
    return trace(ports, wires)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each model's files in a folder of its name")
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--yosys", action="store_true", help="time the netlist that Yosys maps instead")
    args = parser.parse_args()
    for name in args.models:
        source = json.loads((ZOO / name / "source.json").read_text())
        designs = [
            traced(args.folder / name / Path(source["paths"][0]).name, source, each)
            for each in hgq_tracing.OPTIONS
        ]
        quickest = min(designs, key=slowest_path_ns)
        if args.yosys:
            figures = synthesis.measure(
                quickest, np.loadtxt(ZOO / name / "inputs.csv", delimiter=",", skiprows=1)
            )
            store("compiler/real_models_yosys", name, figures, "Yosys under our delays")
        else:
            figures = {
                "alkaid_lut": min(map(synthesis.estimated_lut, designs)),
                "unpipelined_ns": slowest_path_ns(quickest),
                "latency_cycles": synthesis.retimed_cycles(slowest_path_ns(quickest)),
            }
            store(
                "compiler/real_models_alkaid",
                name,
                figures,
                "alkaid's estimate, and its operations under our delays",
            )
        print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
