"""Turns `Forest` and `Dense` nodes into primitives."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import replace

from tagforge.compiler.lowering.dense import lower_dense
from tagforge.compiler.lowering.forest import lower_forest
from tagforge.ir import ops
from tagforge.ir.builder import Builder, with_operands
from tagforge.ir.model import Model


def lower(model: Model, hurry: bool = False) -> Model:
    """The same ports and output words from primitives alone. An output's range may differ.

    In a `hurry`, no shared sum waits for another.
    """
    builder = Builder(model.inputs)
    wires = list(builder.inputs)
    copies = Counter(_shape(model, node) for node in model.nodes if isinstance(node, ops.Dense))
    for original, part in zip(model.nodes, model.parts, strict=True):
        node = with_operands(original, wires)
        with builder.part(part):
            if isinstance(node, ops.Dense) and isinstance(original, ops.Dense):
                wires += lower_dense(builder, node, 1 if hurry else 2, copies[_shape(model, original)])
            elif isinstance(node, ops.Forest):
                wires += lower_forest(builder, node, part)
            else:
                wires += builder.emit(node)
    outputs = [replace(output, wire=wires[output.wire]) for output in model.outputs]
    return builder.finish(model.name, outputs, model.jet_definition)


def _shape(model: Model, node: ops.Dense) -> Hashable:
    return node.weights, tuple(model.ranges[wire] for wire in node.operands)
