"""ONNX and QONNX networks, as PyTorch, Brevitas and the converters of Keras export them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.network import Network
from tagforge.frontends.onnx import arithmetic, moves, quantizers, weighted  # noqa: F401
from tagforge.frontends.onnx.operation import ONE_ROW, OPERATORS, Batch, Operation, Value
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.builder import as_tensor, is_tensor, require_size
from tagforge.taggers.graph.layers import Kernel
from tagforge.taggers.quantized import QuantizedTagger

_QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_CHANNELS_LAST = "qonnx.custom_op.channels_last"
_FLOAT = 1
_REMEDY = "Use dense, convolution, pooling, embedding, arithmetic, reshaping and activation operators."
_REMEDIES = {
    "ArgMax": "Export the scores before it.",
    "qonnx.FloatQuant": "Quantize to integers, since a core computes in fixed point.",
}


def read_onnx_network(model: Any, folder: Path | None) -> FloatNetwork | QuantizedTagger:
    """`folder` holds any weights that are stored apart."""
    if model.functions:
        from onnx.inliner import inline_local_functions

        model = inline_local_functions(model)
    stored = {entry.name for entry in model.graph.initializer}
    shapes = {entry.name: _shape(entry) for entry in model.graph.input if entry.name not in stored}
    if not shapes:
        raise ValueError("it has no inputs")
    wanted = _without_labels(model.graph)
    batch = _batch(list(shapes.values()), list(map(_shape, wanted)))
    graph = Network({name: shape[1:] if batch else shape for name, shape in shapes.items()})
    if len(wanted) < len(model.graph.output):
        graph.note("The output that names the likeliest class is left out.")
    opset = next((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), 1)
    tracer = _Tracer(graph, batch or Batch(1), opset, folder)
    tracer.values |= {name: x if batch else x[0, ...] for name, x in zip(shapes, graph.inputs, strict=True)}
    outputs = tracer.run(model.graph, [entry.name for entry in wanted])
    if not graph.causes and any(x is None for x in outputs):
        raise InputError(
            "an output is the indices or the mask of an operator. Export the model without that."
        )
    tensors = [as_tensor(x.weights if isinstance(x, Kernel) else x) for x in outputs if x is not None]
    if tracer.batch.is_fixed and any(x.shape[:1] != (1,) for x in tensors):
        graph.causes.append(f"its rows cannot be told apart. {ONE_ROW}")
    return graph.tagger(tensors)


def _shape(entry: Any) -> list[Any]:
    return [size.dim_value or size.dim_param or None for size in entry.type.tensor_type.shape.dim]


def _batch(inputs: list[list[Any]], outputs: list[list[Any]]) -> Batch | None:
    """The first axis, unless that is the only one or the inputs and outputs do not share it."""
    if not all(inputs):
        return None
    if not isinstance(size := inputs[0][0], int):
        return Batch(size)
    firsts = {shape[0] for shape in inputs + outputs * (size > 1) if shape and isinstance(shape[0], int)}
    return Batch(size) if firsts == {size} and max(map(len, inputs)) > 1 else None


def _without_labels(graph: Any) -> list[Any]:
    """The outputs, but for those behind an ArgMax if there are others."""
    labels: set[str] = set()
    for node in graph.node:
        if node.op_type == "ArgMax" or labels.intersection(node.input):
            labels.update(node.output)
    is_label = [entry.name in labels and entry.type.tensor_type.elem_type != _FLOAT for entry in graph.output]
    return [
        entry for entry, left_out in zip(graph.output, is_label, strict=True) if all(is_label) or not left_out
    ]


class _Tracer:
    """A value is None behind a refused node."""

    def __init__(self, graph: Network, batch: Batch, opset: int, folder: Path | None) -> None:
        self.graph, self.batch, self._opset, self._folder = graph, batch, opset, folder
        self.values: dict[str, Value | None] = {}

    def run(self, body: Any, outputs: list[str]) -> list[Value | None]:
        self.values |= {stored.name: _array(stored, self._folder) for stored in body.initializer}
        for node in _needed(body, set(outputs)):
            name, kind, results = node.name or node.output[0], node.op_type, None
            if node.domain not in ("", "ai.onnx", _CHANNELS_LAST):
                kind = f"{'qonnx' if node.domain in _QONNX_DOMAINS else node.domain}.{kind}"
            try:
                with self.graph.layer(name):
                    results = self._results(node, kind)
            except InputError as error:
                self.graph.causes.append(f"node {name!r} ({kind}): {error}")
            except (ValueError, IndexError) as error:
                remedy = ONE_ROW if self.batch.is_fixed else "Check that ONNX Runtime runs the model."
                self.graph.causes.append(
                    f"node {name!r} ({kind}): its operands do not fit ({error}). {remedy}"
                )
            self.values |= dict.fromkeys(node.output) | dict(zip(node.output, results or (), strict=False))
        return [self.values[name] for name in outputs]

    def _results(self, node: Any, kind: str) -> Sequence[Value | None]:
        operands = [self.values[key] if key else None for key in node.input]
        settings = {attribute.name: _setting(attribute, self._folder) for attribute in node.attribute}
        if kind not in (*OPERATORS, "If"):
            raise InputError(f"it is not supported. {_REMEDIES.get(kind, _REMEDY)}")
        if kind != "If" and (unknown := sorted(settings.keys() - OPERATORS[kind].settings)):
            raise InputError(f"its attribute {', '.join(unknown)} is not understood. Export it without.")
        if any(self.values[key] is None for key in filter(None, node.input)):
            return []
        if kind != "If":
            is_last = node.domain == _CHANNELS_LAST
            return Operation(self.graph, node, kind, settings, self._opset, self.batch, is_last).run(operands)
        if is_tensor(operands[0]):
            raise InputError("its condition is computed from the inputs. Use torch.where in its place.")
        branch = settings["then_branch" if operands[0] else "else_branch"]
        return self.run(branch, [entry.name for entry in branch.output])


def _needed(body: Any, wanted: set[str]) -> list[Any]:
    """The nodes that the `wanted` values depend on, in order. All that they read is added to those."""
    nodes = []
    for node in reversed(body.node):
        if wanted.intersection(node.output):
            wanted.update(node.input)
            nodes.append(node)
            for branch in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
                wanted.update(entry.name for entry in branch.output)
                _needed(branch, wanted)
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
