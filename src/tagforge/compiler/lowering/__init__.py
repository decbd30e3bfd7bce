"""Turns `Forest` and `Dense` nodes into primitives."""

from dataclasses import replace

from tagforge.compiler.lowering.dense import lower_dense
from tagforge.compiler.lowering.forest import lower_forest
from tagforge.ir import ops
from tagforge.ir.builder import Builder, with_operands
from tagforge.ir.model import Model


def lower(model: Model, share_from: int = 2) -> Model:
    """The same ports and output words from primitives alone. An output's range may differ.

    A sum of two terms is computed once if dense rows hold it at least `share_from` times.
    """
    builder = Builder(model.inputs)
    wires = list(builder.inputs)
    for original, part in zip(model.nodes, model.parts, strict=True):
        node = with_operands(original, wires)
        with builder.part(part):
            if isinstance(node, ops.Dense):
                wires += lower_dense(builder, node, share_from)
            elif isinstance(node, ops.Forest):
                wires += lower_forest(builder, node, part)
            else:
                wires += builder.emit(node)
    outputs = [replace(output, wire=wires[output.wire]) for output in model.outputs]
    return builder.finish(model.name, outputs, model.jet_definition)
