"""Turns `Forest` and `Dense` nodes into primitives."""

from dataclasses import replace

from tagforge.compiler.lowering.dense import lower_dense, search_efforts
from tagforge.compiler.lowering.forest import lower_forest
from tagforge.errors import InputError
from tagforge.ir import ops
from tagforge.ir.builder import Builder, with_operands
from tagforge.ir.model import Model


def lower(model: Model, hurry: bool = False) -> Model:
    """The same ports and output words from primitives alone. An output's range may differ.

    In a `hurry`, no shared sum waits for another.
    """
    try:
        return _lowered(model, 1 if hurry else 2)
    except InputError:
        # Ranges do not know that the terms of shared sums cancel, and may outgrow the widest wire.
        return _lowered(model, 0)


def _lowered(model: Model, depth: int) -> Model:
    builder, efforts = Builder(model.inputs), search_efforts(model)
    wires = list(builder.inputs)
    for original, part in zip(model.nodes, model.parts, strict=True):
        node = with_operands(original, wires)
        with builder.part(part):
            if isinstance(node, ops.Dense):
                wires += lower_dense(builder, node, depth, efforts[original])
            elif isinstance(node, ops.Forest):
                wires += lower_forest(builder, node, part)
            else:
                wires += builder.emit(node)
    outputs = [replace(output, wire=wires[output.wire]) for output in model.outputs]
    return builder.finish(model.name, outputs, model.jet_definition)
