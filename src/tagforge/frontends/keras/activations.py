"""Activations and quantizers as Keras saves them, and what each activation computes."""

import ast
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras import qkeras
from tagforge.frontends.keras.files import class_name
from tagforge.frontends.keras.layer import HANDLERS, Layer, plain
from tagforge.frontends.keras.qkeras import Function
from tagforge.frontends.network import Network
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, scaled

_SELU = 1.6732632423543772, 1.0507009873554805


def unary(name: str) -> Callable[[Network, Tensor], Tensor]:
    return lambda graph, x: graph.function(x, name)


def _squareplus(graph: Network, x: Tensor) -> Tensor:
    return scaled(layers.add(graph, x, graph.function(scaled(graph.product(x, x), 1.0, 4.0), "sqrt")), 0.5)


def _sparse_plus(graph: Network, x: Tensor) -> Tensor:
    rising = layers.hard_sigmoid(graph, x, 0.5)
    return layers.add(graph, graph.product(rising, rising), graph.clip(scaled(x, 1.0, -1.0)))


def _glu(graph: Network, x: Tensor, axis: int = -1) -> Tensor:
    values, gates = np.split(x, 2, axis)
    return graph.product(values, graph.function(gates, "sigmoid"))


ACTIVATIONS: dict[str, Callable[..., Tensor]] = {
    **{name: unary(name) for name in ("tanh", "softsign", "softplus", "silu", "gelu", "mish")},
    "linear": lambda graph, x: x,
    "relu": Network.clip,
    "relu6": lambda graph, x: graph.clip(x, 0.0, 6.0),
    "leaky_relu": lambda graph, x: layers.leaky_relu(graph, x, np.float32(0.2)),
    "hard_tanh": lambda graph, x: graph.clip(x, -1.0, 1.0),
    "elu": layers.elu,
    "celu": layers.celu,
    "selu": lambda graph, x: layers.elu(graph, x, *_SELU),
    "swish": unary("silu"),
    "exponential": unary("exp"),
    "hard_silu": layers.hard_swish,
    "hard_swish": layers.hard_swish,
    "log_sigmoid": lambda graph, x: scaled(graph.function(scaled(x, -1.0), "softplus"), -1.0),
    "squareplus": _squareplus,
    "soft_shrink": lambda graph, x: layers.shrunk(graph, x, 0.5, 0.5),
    "hard_shrink": lambda graph, x: layers.shrunk(graph, x, 0.5, 0.0),
    "tanh_shrink": lambda graph, x: layers.subtract(graph, x, graph.function(x, "tanh")),
    "sparse_plus": _sparse_plus,
    "sparse_sigmoid": lambda graph, x: layers.hard_sigmoid(graph, x, 0.5),
    "glu": _glu,
    "sigmoid": Network.sigmoid,
    "softmax": Network.softmax,
    "softmax_v2": Network.softmax,
    "log_softmax": partial(Network.softmax, is_log=True),
}
_LAYERS_AS_ACTIVATIONS = ("ReLU", "LeakyReLU", "PReLU", "ELU", "Softmax", "ThresholdedReLU")


def parse_function(saved: Any) -> Function:
    """From a saved object, or from text such as "quantized_relu(6, 2)", which is parsed and never run."""
    if isinstance(saved, dict) and saved["class_name"] == "function":
        saved = saved["config"]
    if isinstance(saved, dict):
        name, given = class_name(saved), {key: plain(value) for key, value in saved["config"].items()}
    elif "(" in (saved or ""):
        try:
            call: Any = ast.parse(saved.strip(), mode="eval").body
            name, arguments = call.func.id, [ast.literal_eval(argument) for argument in call.args]
            given = {keyword.arg: ast.literal_eval(keyword.value) for keyword in call.keywords}
            given |= dict(
                zip(list(qkeras.SIGNATURES.get(name, ()))[: len(arguments)], arguments, strict=True)
            )
        except (SyntaxError, ValueError, AttributeError, MemoryError):
            raise InputError(f"{saved[:80]!r} is not understood. Give its settings by keyword.") from None
    else:
        name, given = saved or "linear", {}
    if name in qkeras.SIGNATURES:
        return qkeras.checked(name, given)
    if name == "bernoulli":
        raise InputError("bernoulli draws random numbers even at inference. Use binary(use_01=True).")
    if name not in (*ACTIVATIONS, *qkeras.SIGMOIDS, *_LAYERS_AS_ACTIVATIONS):
        raise InputError(
            f"the activation or quantizer {name} is not supported. Use one of Keras's or QKeras's own, "
            "such as relu, tanh or quantized_bits."
        )
    return Function(name, given)


def activate(layer: Layer, x: Tensor, key: str = "activation") -> Tensor:
    graph, function = layer.graph, parse_function(layer.config.get(key))
    if function.name in qkeras.SIGNATURES:
        return qkeras.quantize_signals(graph, function, x)
    if function.name == "hard_sigmoid" and not layer.is_qkeras:
        result = layers.hard_sigmoid(graph, x, float(np.float32(0.2)) if layer.is_keras_2 else 1 / 6)
        return graph.probabilities(x, result, function.name)
    if function.name in ACTIVATIONS:
        return ACTIVATIONS[function.name](graph, x)
    if function.name in qkeras.SIGMOIDS:
        return qkeras.sigmoid(graph, function.name, x)
    inner = Layer(graph, function.name, function.settings, layer.weights.child(key), layer.is_keras_2)
    return HANDLERS[function.name].compute(inner, x)
