"""Dense nodes, written by hls4ml from their integer weights."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tagforge.backends.hls.headers import licence_of, with_includes
from tagforge.backends.hls.spelling import integer_type, native_type, union
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Dense
from tagforge.system.files import scratch_folder

# g++ takes half a millisecond for each weight that is an ap_int, and no time for one of a built-in type.
_MOST_AP_WEIGHTS = 30_000


@dataclass(frozen=True)
class DenseCall:
    """The function `name` around hls4ml's `call`, which reads the array `input` and fills `result`."""

    name: str
    input: str
    input_type: str
    n_inputs: int
    result: str
    result_type: str
    n_results: int
    call: str


def write_layers(
    nodes: Sequence[Dense], ranges: Sequence[Range], namespace: str
) -> tuple[list[DenseCall], dict[str, str]]:
    """The layers, and hls4ml's files by their paths inside its `firmware` folder."""
    from hls4ml.model import ModelGraph

    names = [f"dense_{k}" for k in range(len(nodes))]
    descriptions: list[dict[str, Any]] = []
    precisions = {}
    for name, node in zip(names, nodes, strict=True):
        operands = [ranges[wire] for wire in node.operands]
        descriptions += _describe(name, node)
        precisions[f"{name}_input"] = {"Precision": {"result": integer_type(union(*operands))}}
        precisions[name] = {"Precision": _precisions(node, operands)}

    with scratch_folder() as folder:
        config = {
            "Backend": "Vitis",
            "OutputDir": str(folder),
            "ProjectName": "dense",
            "IOType": "io_parallel",
            "WriterConfig": {"Namespace": namespace, "WriteWeightsTxt": False, "WriteTar": False},
            "HLSConfig": {
                "Model": {"Precision": "ap_int<8>", "ReuseFactor": 1, "Strategy": "Latency"},
                "LayerName": precisions,
            },
        }
        graph = ModelGraph.from_layer_list(config, descriptions, [f"{name}_input" for name in names], names)
        for name in names:
            # Leaves out the streaming layers, whose pragmas differ between Vivado HLS and Vitis.
            graph.graph[name].set_attr("include_header", ["nnet_utils/nnet_dense.h"])
        writer = graph.config.backend.writer
        writer.write_project_dir(graph)
        writer.write_weights(graph)
        writer.write_defines(graph)
        writer.write_parameters(graph)
        writer.write_nnet_utils(graph)
        files = with_includes(folder / "firmware", ["defines.h", "parameters.h"])

    is_large = sum(len(node.operands) * len(node.biases) for node in nodes) > _MOST_AP_WEIGHTS
    layers, built_in = [], {}
    for name, node in zip(names, nodes, strict=True):
        layer = graph.graph[name]
        built_in[layer.get_weights("weight").type.name] = native_type(_weight_range(node))
        source, result = layer.get_input_variable(), layer.get_output_variable()
        layers.append(
            DenseCall(
                name,
                *(source.name, source.type.name, len(node.operands)),
                *(result.name, result.type.name, len(node.biases)),
                layer.get_attr("function_cpp"),
            )
        )
    if is_large:
        files["defines.h"] = re.sub(
            r"typedef ap_int<\d+> (\w+);",
            lambda found: f"typedef {built_in[found[1]]} {found[1]};" if found[1] in built_in else found[0],
            files["defines.h"],
        )
    return layers, {**files, "LICENSE": licence_of("hls4ml")}


def _describe(name: str, node: Dense) -> list[dict[str, Any]]:
    """Each node gets an input of its own, since tagforge prints what lies between them."""
    return [
        {"class_name": "InputLayer", "name": f"{name}_input", "input_shape": [len(node.operands)]},
        {
            "class_name": "Dense",
            "name": name,
            "inputs": [f"{name}_input"],
            "n_in": len(node.operands),
            "n_out": len(node.biases),
            "weight_data": np.array(node.weights, dtype=np.float64).T,
            "bias_data": np.array(node.biases, dtype=np.float64),
        },
    ]


def _weight_range(node: Dense) -> Range:
    """hls4ml reads one-bit weights as ±1 and signed two-bit weights as ternary."""
    return union(Range(-4, 3), *(Range(min(row), max(row)) for row in node.weights))


def _precisions(node: Dense, operands: Sequence[Range]) -> dict[str, str]:
    # A partial sum may wrap. The total is right modulo the word, and the word holds every total.
    sums = integer_type(union(*node.ranges(*operands)))
    weights, biases = _weight_range(node), Range(min(node.biases), max(node.biases))
    return {"weight": integer_type(weights), "bias": integer_type(biases), "accum": sums, "result": sums}
