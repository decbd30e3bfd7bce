"""HGQ2's layers that become tables."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras import layers as stock
from tagforge.frontends.keras.activations import ACTIVATIONS, activate, parse_function
from tagforge.frontends.keras.files import Single, Weights
from tagforge.frontends.keras.hgq.quantizers import own_quantizer, quantized_layer
from tagforge.frontends.keras.layer import Layer
from tagforge.frontends.network import Network
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, scaled

_TABLE = "activation subnn_activation n_hl d_hl toq_conf table_idxs batch_norm bn_center bn_scale bn_epsilon"


def _in_numpy(layer: Layer, key: str) -> Callable[[Single], Single]:
    """One of the layer's activations, by running it as a graph."""
    graph = Network({"x": (1,)})
    if parse_function(layer.config.get(key)).name not in {*ACTIVATIONS, "hard_sigmoid"} - {
        "softmax",
        "log_softmax",
        "glu",
    }:
        raise InputError(f"its {key} is not supported in a table. Use one such as tanh.")
    function = graph.finish([activate(replace(layer, graph=graph), graph.inputs[0], key)])
    return lambda x: function.evaluate(x.reshape(-1, 1)).reshape(x.shape).astype(np.float32)


@quantized_layer(
    "QUnaryFunctionLUT QAffinedUnaryFunctionLUT",
    "activation allow_heterogeneous_table allow_heterogeneous_input",
    keeps_mask=True,
    quantizes_inputs=False,
)
def _function_table(layer: Layer, x: Tensor) -> Tensor:
    gain, offset = (
        layer.arrays("scale", "bias") if "Affined" in layer.kind else (np.float32(1), np.float32(0))
    )
    graph, inputs = layer.graph, own_quantizer(layer, "iq")
    if inputs.fracs is None or parse_function(layer["activation"]).name == "sigmoid":
        return activate(layer, scaled(inputs.of_signals(graph, x), gain, offset))
    function, outputs = _in_numpy(layer, "activation"), own_quantizer(layer, "oq")
    layer.config = layer.config | {"enable_oq": False}
    return inputs.tabulate(graph, x, lambda values: outputs.of_numbers(function(values * gain + offset)))


def _tables(
    layer: Layer, x: Tensor, labels: str, own: str, has_bias: bool, normalize: Callable[[Single], Single]
) -> Tensor:
    """Each term of `x` through a table, which is trained as a small network with weights along `own`."""
    hidden, outputs, roles = (
        _in_numpy(layer, "subnn_activation"),
        own_quantizer(layer, "toq"),
        ["kernel", *["bias"] * has_bias],
    )
    folders = (f"module/layers/einsum_dense{f'_{k}' * (k > 0)}" for k in range(layer["n_hl"] + 1))
    *inner, (last, *last_bias) = (layer.weights.child(folder).arrays(*roles) for folder in folders)

    def function(values: Single) -> Single:
        signals = values[..., None]
        for kernel, *bias in inner:
            signals = hidden(
                sum(bias, np.einsum(f"{labels}Y,{own}YZ->{labels}Z", signals, kernel, optimize=True))
            )
        return outputs.of_numbers(
            normalize(sum(last_bias, np.einsum(f"{labels}Y,{own}Y->{labels}", signals, last)))
        )

    return own_quantizer(layer, "iq").tabulate(layer.graph, x, function)


def _normalizer(layer: Layer, weights: Weights, count: int, shape: Any = -1) -> Callable[[Single], Single]:
    if not layer["batch_norm"]:
        return lambda values: values
    config = {key: layer[f"bn_{key}"] for key in ("center", "scale")}
    gamma, beta, mean, variance = stock.statistics(replace(layer, config=config, weights=weights))
    gains = gamma / np.sqrt(variance + np.float32(layer["bn_epsilon"]))
    return lambda values: (
        (values * gains.reshape(shape) + (beta - mean * gains).reshape(shape)) / np.float32(math.sqrt(count))
    )


@quantized_layer("QDenseT", f"{_TABLE} n_out use_bias", quantizes_inputs=False)
@quantized_layer("QConvT1D QConvT2D", f"{_TABLE} {stock.CONVOLUTION}", quantizes_inputs=False)
def _dense_tables(layer: Layer, x: Tensor) -> Tensor:
    if "kernel_size" in layer.config:
        if layer.get("data_format") == "channels_first" or layer.get("groups", 1) != 1:
            raise InputError("only one group, with the channels last, is supported. Use that.")
        patches = stock.window_of(layer, x).patches(x)
        x = patches.reshape(*patches.shape[:-2], -1)
    x = np.broadcast_to(x[..., None], (*x.shape, layer.get("n_out") or layer["filters"]))
    normalize = _normalizer(layer, layer.weights.child("bn_module"), x.shape[-2])
    return activate(
        layer, layers.total(layer.graph, _tables(layer, x, "...io", "io", layer["use_bias"], normalize), [-2])
    )


@quantized_layer(
    "QEinsumDenseT", f"{_TABLE} equation output_shape bias_axes normalize_axes", quantizes_inputs=False
)
def _einsum_tables(layer: Layer, x: Tensor) -> Tensor:
    own = layer["equation"].partition(",")[2].partition("->")[0]
    given, own, result = layers.einsum_labels(layer["equation"], x.ndim, len(own))
    if {"Y", "Z"} & {*given, *own}:
        raise InputError("the labels Y and Z are not supported in its equation. Rename them.")
    labels = given + "".join(label for label in own if label not in given)
    kernel = layer.weights.child("module/layers/einsum_dense").arrays("kernel")[0]
    sizes = dict(zip(own, kernel.shape, strict=False)) | dict(zip(given, x.shape, strict=True))
    x = np.broadcast_to(
        x.reshape(*x.shape, *[1] * (len(labels) - x.ndim)), [sizes[label] for label in labels]
    )
    summed = [k for k, label in enumerate(labels) if label not in result]
    shape = [sizes[label] if label in (layer["normalize_axes"] or "") else 1 for label in labels]
    normalize = _normalizer(layer, layer.weights, math.prod(x.shape[k] for k in summed), shape)
    terms = _tables(
        layer, x, labels, own, layer["bias_axes"] is not None and not layer["batch_norm"], normalize
    )
    kept = [label for label in labels if label in result]
    return activate(
        layer, layers.total(layer.graph, terms, summed).transpose([kept.index(label) for label in result])
    )
