"""Follows a Keras model through shared, nested and wrapped layers, and gathers all causes to refuse it."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.keras import hgq
from tagforge.frontends.keras.activations import parse_function
from tagforge.frontends.keras.files import (
    KerasModel,
    NamedWeights,
    NumberedWeights,
    Spec,
    Weights,
    class_name,
)
from tagforge.frontends.keras.layer import HANDLERS, Layer, plain
from tagforge.frontends.keras.operations import bind_operation, operate, operation_name
from tagforge.frontends.network import Network, refuse
from tagforge.taggers.graph.builder import Tensor, is_tensor

MAX_LAYERS = 1000
_MOST_CALLS = 20_000
_MODELS = ("Sequential", "Functional", "Model")
_TRAINING_SETTING = re.compile(
    r"\w+_(initializer|regularizer|constraint|range|pruner)|\w*momentum|name|trainable|dtype|seed|autocast"
    r"|batch_input_shape|synchronized|renorm_clipping|lora_\w+|fused|virtual_batch_size|adjustment"
)
_REMEDIES = {
    "Lambda": "Its code is not run: use stock layers or keras.ops in its place.",
    "HGQ": "Save the result of HGQ's to_proxy_model, or train with HGQ2.",
    **dict.fromkeys(
        ("BinaryDense", "TernaryDense"),
        "Convert the model with hls4ml's keras_v2_to_hls, and give the file of its save('model.fml').",
    ),
    "": "Use dense, convolution, pooling, embedding, merging, batch normalisation and activation layers.",
}


class _Value(NamedTuple):
    """A tensor, which is None behind a refused layer, and its mask, or the layer at which that was lost."""

    tensor: Tensor | None
    mask: Tensor | str | None = None


@dataclass(frozen=True)
class _Reference:
    layer: str
    call: int
    output: int


def trace(model: KerasModel) -> tuple[Network, list[Tensor]]:
    """The graph and its outputs."""
    spec = model.architecture
    if class_name(spec) not in _MODELS:
        raise InputError(
            f"{class_name(spec)} is a subclassed model, whose layers are joined by code. "
            "Rebuild it as a Sequential or functional model."
        )
    tracer = _Tracer(Network(_input_shapes(spec)), '"batch_input_shape"' in json.dumps(spec))
    outputs = tracer.model(spec, model.weights, list(map(_Value, tracer.graph.inputs)))
    tensors = [value.tensor for value in outputs if value.tensor is not None]
    if any(len(x) != 1 for x in tensors):
        tracer.graph.causes.append("an output has several rows for each of the input's. Reshape it to one.")
    refuse(tracer.graph.causes)
    return tracer.graph, tensors


def _specs(model: Spec) -> list[Spec]:
    specs = model["config"] if isinstance(model["config"], list) else model["config"]["layers"]
    checks.count(len(specs), "layers", MAX_LAYERS)
    return specs


def _name(spec: Spec) -> str:
    return spec.get("name") or spec["config"]["name"]


def _input_shapes(model: Spec) -> dict[str, list[Any]]:
    specs = _specs(model)
    if class_name(model) != "Sequential":
        by_name = {_name(spec): spec for spec in specs}
        specs = [by_name[reference.layer] for reference in _leaves(_parsed(model["config"]["input_layers"]))]
    shapes = {}
    for spec in specs[: 1 if class_name(model) == "Sequential" else None]:
        given = (spec["config"].get(key) for key in ("batch_shape", "batch_input_shape"))
        shape = next(filter(None, given), None) or _built_shape(model)
        if not shape:
            raise InputError("it does not state the shape of its input. Begin it with keras.Input(shape).")
        shapes[_name(spec)] = plain(shape)[1:]
    return shapes


def _built_shape(model: Spec) -> Any:
    """Of a Sequential model that has learnt it from its first rows."""
    config = model["config"] if isinstance(model["config"], dict) else {}
    return config.get("build_input_shape") or (model.get("build_config") or {}).get("input_shape")


def _parsed(saved: Any) -> Any:
    """Arguments with a `_Reference` for each tensor, however Keras has wrapped it."""
    if isinstance(saved, dict) and saved.get("class_name") == "__keras_tensor__":
        return _Reference(*saved["config"]["keras_history"])
    saved = plain(saved)
    if isinstance(saved, dict):
        return {key: _parsed(value) for key, value in saved.items()}
    if not isinstance(saved, list):
        return saved
    if saved[:1] == ["_CONSTANT_VALUE"]:
        return saved[2]
    is_reference = len(saved) >= 3 and isinstance(saved[0], str) and isinstance(saved[1], int)
    return _Reference(*saved[:3]) if is_reference else list(map(_parsed, saved))


def _call(saved: Any) -> tuple[list[Any], dict[str, Any]]:
    """The positional and the named arguments of one call."""
    if isinstance(saved, dict) and "args" in saved:
        return _parsed(saved["args"]), _parsed(saved["kwargs"])
    first = saved
    while not isinstance(first, list) or not isinstance(first[0], str):
        first = next(iter(first.values() if isinstance(first, dict) else first))
    argument = _parsed(saved)
    is_single = isinstance(argument, list) and len(argument) == 1
    return [argument[0] if is_single else argument], _parsed(first[3]) if len(first) > 3 else {}


def _leaves(tree: Any, kind: type = _Reference) -> list[Any]:
    """Keras flattens a dictionary in the order of its keys."""
    if isinstance(tree, kind):
        return [tree]
    branches = (
        [tree[key] for key in sorted(tree)]
        if isinstance(tree, dict)
        else tree
        if isinstance(tree, list)
        else []
    )
    return [leaf for branch in branches for leaf in _leaves(branch, kind)]


def _mapped(tree: Any, kind: type, function: Callable[[Any], Any]) -> Any:
    if isinstance(tree, kind):
        return function(tree)
    if isinstance(tree, dict):
        return {key: _mapped(branch, kind, function) for key, branch in tree.items()}
    return [_mapped(branch, kind, function) for branch in tree] if isinstance(tree, list) else tree


class _Tracer:
    def __init__(self, graph: Network, is_keras_2: bool) -> None:
        self.graph, self._is_keras_2, self._calls = graph, is_keras_2, 0
        self._shared: dict[str, Weights] = {}

    def model(self, model: Spec, weights: Weights, inputs: list[_Value]) -> list[_Value]:
        specs = {_name(spec): spec for spec in _specs(model)}
        own = dict(self._weights(specs, weights))
        if class_name(model) == "Sequential":
            for name, spec in specs.items():
                if class_name(spec) != "InputLayer":
                    inputs = self._layer(spec, own[name], [inputs[0]], {})
            return inputs

        def place(reference: _Reference, is_output: bool = False) -> tuple[str, int]:
            """The calls of a nested model are counted from 1 in Keras 2, and in Keras 3's list of outputs."""
            spec = specs[reference.layer]
            is_late = class_name(spec) in _MODELS[not self._is_keras_2 :] and (self._is_keras_2 or is_output)
            return reference.layer, reference.call - is_late if len(spec["inbound_nodes"]) > 1 else 0

        starts, ends = (_leaves(_parsed(model["config"][key])) for key in ("input_layers", "output_layers"))
        results = {place(reference): [value] for reference, value in zip(starts, inputs, strict=True)}

        def value_of(reference: _Reference, is_output: bool = False) -> _Value:
            found = results[place(reference, is_output)]
            return found[0] if found[0].tensor is None else found[reference.output]

        pending = [place(reference, True) for reference in ends[::-1]]
        while pending:
            name, call = pending[-1]
            if (name, call) in results:
                pending.pop()
                continue
            args, kwargs = _call(specs[name]["inbound_nodes"][call])
            if not class_name(specs[name]).startswith("GlobalAverage"):
                kwargs.pop("mask", None)
            if missing := [at for at in map(place, _leaves([args, kwargs])) if at not in results]:
                if missing[0] in pending[len(ends) :]:
                    raise ValueError("its layers form a loop")
                pending.append(missing[0])
            else:
                results[name, call] = self._layer(
                    specs[name], own[name], *_mapped([args, kwargs], _Reference, value_of)
                )
        return [value_of(reference, True) for reference in ends]

    def _weights(self, specs: dict[str, Spec], weights: Weights) -> Iterator[tuple[str, Weights]]:
        seen: Counter[str] = Counter()
        for name, spec in specs.items():
            kind = class_name(spec)
            key = re.sub(r"(?<=[^>])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", kind).lower()
            key = key if kind.startswith("ops>") else key.rpartition(">")[2]
            own = weights.of_layer(name, f"{key}_{seen[key]}" if seen[key] else key)
            seen[key] += 1
            # Keras 2 need not name a weight after the nested models that it lies in.
            if isinstance(own, NamedWeights) and kind in _MODELS and not own.entries:
                own = weights if isinstance(weights, NamedWeights) and weights.entries else own
            # A layer that several nested models share is saved with the first.
            if isinstance(own, NumberedWeights) and kind not in _MODELS:
                first = self._shared.setdefault(name, own)
                own = own if own.exists() else first
            yield name, own

    def _layer(self, spec: Spec, weights: Weights, args: list[Any], kwargs: dict[str, Any]) -> list[_Value]:
        kind, name, values = class_name(spec), _name(spec), _leaves([args, kwargs], _Value)
        self._calls = checks.count(self._calls + 1, "calls of layers", _MOST_CALLS)
        if kind in _MODELS:
            return self.model(spec, weights, _leaves(args, _Value))
        if kind == "TimeDistributed":
            inner = spec["config"]["layer"] | {"name": name}
            (value,) = self._distributed(inner, weights.child("layer"), args[0])
            # Keras 3 passes no mask on.
            return [value if self._is_keras_2 else _Value(value.tensor)]
        if kind == "PruneLowMagnitude":
            return self._layer(spec["config"]["layer"] | {"name": name}, weights.pruned(), args, kwargs)

        config, before = spec["config"], len(self.graph.causes)
        operation = operation_name(kind, config)
        tensors = _mapped([args, kwargs], _Value, lambda value: value.tensor)
        with self._noting(name, kind):
            if operation:
                bind_operation(operation, config, *tensors)
        if not operation:
            self._check(name, kind, config, kwargs)
        if len(self.graph.causes) == before and all(value.tensor is not None for value in values):
            with self._noting(name, kind), self.graph.layer(name):
                if operation:
                    result, mask = operate(self.graph, operation, config, *tensors), None
                else:
                    layer = Layer(self.graph, kind, config, weights, self._is_keras_2, others=tensors[0][1:])
                    result, mask = self._computed(layer, args[0], kwargs.get("mask"))
                outputs = result if isinstance(result, list) else [result]
                rows = {1, *(len(value.tensor) for value in values if is_tensor(value.tensor))}
                if operation != "reshape" and any(is_tensor(y) and len(y) not in rows for y in outputs):
                    raise InputError("it works across the rows of a batch. Leave axis 0 alone.")
                return [_Value(output, mask) for output in outputs]
        return [_Value(None)]

    def _computed(self, layer: Layer, argument: Any, given: Any) -> tuple[Tensor, Tensor | str | None]:
        handler, masks = HANDLERS[layer.kind], [value.mask for value in _leaves(argument, _Value)]
        mask = given.tensor if isinstance(given, _Value) else masks[0]
        if isinstance(argument, list) and any(each is not None for each in masks):
            if "Multiply" in layer.kind and not self._is_keras_2:
                raise InputError("Keras 3 multiplies masked steps by other rules. Leave out the mask.")
            mask = mask if all(each is mask for each in masks) and layer.kind != "Dot" else layer["name"]
        if isinstance(mask, str) and layer.kind == "GlobalAveragePooling1D":
            raise InputError(
                f"its mask comes from layer {mask!r}, which joins several. Give it mask= itself."
            )
        layer.mask = own = None if isinstance(mask, str) else mask
        result = handler.compute(layer, _mapped(argument, _Value, lambda value: value.tensor))
        if handler.keeps_mask and layer.mask is not own:
            return result, layer.mask
        return result, mask if handler.keeps_mask or isinstance(argument, list) else None

    def _distributed(self, spec: Spec, weights: Weights, value: _Value) -> list[_Value]:
        """The layer on each step of a sequence."""
        if value.tensor is None or class_name(spec) in ("Dense", "QDense"):
            return self._layer(spec, weights, [value], {})
        steps = [
            self._layer(spec, weights, [_Value(step)], {})[0].tensor for step in value.tensor.swapaxes(0, 1)
        ]
        tensors = [step for step in steps if step is not None]
        return [_Value(np.stack(tensors, 1) if len(tensors) == len(steps) else None, value.mask)]

    def _check(self, name: str, kind: str, config: Spec, kwargs: dict[str, Any]) -> None:
        """Notes all that can be told without the layer's input."""
        if kind not in HANDLERS:
            remedy = _REMEDIES.get(kind.partition(">")[0], _REMEDIES[""])
            self.graph.causes.append(f"layer {name!r} ({kind}) is not supported. {remedy}")
            return
        policy, settings = json.dumps(config.get("dtype")), HANDLERS[kind].settings
        if "float16" in policy:
            self.graph.note("Keras runs this model in half precision; the core follows it in full precision.")
        with self._noting(name, kind):
            if "_from_" in policy or config.get("quantization_config"):
                raise InputError(
                    "Keras's own quantization is not supported. Save the model before quantize()."
                )
            if kwargs.get("training"):
                raise InputError("it is called with training=True. Build the model without that.")
            if unknown := [
                key
                for key, value in (config | kwargs).items()
                if value is not None
                and key not in (*settings, "training", "mask")
                and not _TRAINING_SETTING.fullmatch(key)
            ]:
                raise InputError(f"its setting {', '.join(unknown)} is not understood. Use the stock layer.")
        for key in settings & config.keys():
            with self._noting(name, kind):
                if key.endswith(("activation", "_quantizer")):
                    parse_function(config[key])
                elif key.endswith(("q_conf", "q_confs", "config")) and config[key]:
                    for saved in np.ravel(plain(config[key])):
                        hgq.check_quantizer(saved)

    @contextmanager
    def _noting(self, name: str, kind: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.graph.causes.append(f"layer {name!r} ({kind}): {error}")
