"""ONNX and QONNX networks, as PyTorch, Brevitas and the converters of Keras export them."""

from pathlib import Path
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.network import Network
from tagforge.frontends.onnx.operators import OPERATORS, Operation, Value
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.builder import as_tensor, require_size
from tagforge.taggers.graph.layers import Kernel
from tagforge.taggers.quantized import QuantizedTagger

_QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_CHANNELS_LAST = "qonnx.custom_op.channels_last"
_REMEDY = "Use dense, convolution, pooling, embedding, arithmetic, reshaping and activation operators."


def read_onnx_network(model: Any, folder: Path | None) -> FloatNetwork | QuantizedTagger:
    """`folder` holds any weights that are stored apart."""
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)
    values: dict[str, Value | None] = {
        stored.name: _array(stored, folder) for stored in model.graph.initializer
    }
    shapes = {
        entry.name: [size.dim_value or size.dim_param or None for size in entry.type.tensor_type.shape.dim]
        for entry in model.graph.input
        if entry.name not in values
    }
    graph = Network({name: shape[1:] or shape for name, shape in shapes.items()})
    values |= {
        name: x if len(shapes[name]) > 1 else x[0] for name, x in zip(shapes, graph.inputs, strict=True)
    }
    batch = next(iter(shapes.values()))[0]
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 1)

    for node in _needed(model.graph):
        name = node.name or node.output[0]
        kind = node.op_type
        if node.domain not in ("", "ai.onnx", _CHANNELS_LAST):
            kind = f"{'qonnx' if node.domain in _QONNX_DOMAINS else node.domain}.{kind}"
        operands, results = [values[key] if key else None for key in node.input], None
        settings = {attribute.name: _setting(attribute, folder) for attribute in node.attribute}
        try:
            if kind not in OPERATORS:
                raise InputError(f"it is not supported. {_REMEDY}")
            if unknown := sorted(settings.keys() - OPERATORS[kind].settings):
                raise InputError(f"its attribute {', '.join(unknown)} is not understood. Export it without.")
            if all(values[key] is not None for key in filter(None, node.input)):
                operation = Operation(
                    graph, kind, settings, opset, batch, node.domain == _CHANNELS_LAST, len(node.output)
                )
                with graph.layer(name):
                    results = operation.run(operands)
        except InputError as error:
            graph.causes.append(f"node {name!r} ({kind}): {error}")
        values |= dict.fromkeys(node.output) | dict(zip(node.output, results or (), strict=False))
    outputs = [values[entry.name] for entry in model.graph.output]
    if not graph.causes and any(x is None for x in outputs):
        raise InputError(
            "an output is the indices or the mask of an operator. Export the model without that."
        )
    return graph.tagger(
        [as_tensor(x.weights if isinstance(x, Kernel) else x) for x in outputs if x is not None]
    )


def _needed(graph: Any) -> list[Any]:
    """The nodes that an output depends on, in order."""
    wanted, nodes = {entry.name for entry in graph.output}, []
    for node in reversed(graph.node):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            nodes.append(node)
    return nodes[::-1]


def _array(stored: Any, folder: Path | None) -> np.ndarray:
    import onnx

    require_size(*stored.dims)
    try:
        if folder is None and onnx.external_data_helper.uses_external_data(stored):
            raise onnx.checker.ValidationError("the model is not a file")
        return onnx.numpy_helper.to_array(stored, str(folder or ""))
    except onnx.checker.ValidationError as error:
        raise InputError(
            f"its weights lie in a file that cannot be read ({error}). Put that beside the model."
        ) from None


def _setting(attribute: Any, folder: Path | None) -> Any:
    import onnx

    value = onnx.helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return _array(value, folder)
    return value.decode() if isinstance(value, bytes) else value
