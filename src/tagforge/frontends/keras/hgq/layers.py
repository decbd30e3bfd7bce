"""HGQ2's sums, products, convolutions and pooling."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tagforge.frontends.keras import layers as stock
from tagforge.frontends.keras.activations import activate
from tagforge.frontends.keras.files import NumberedWeights, Single
from tagforge.frontends.keras.hgq.quantizers import own_quantizer, quantized_layer
from tagforge.frontends.keras.layer import HANDLERS, Layer
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, scaled
from tagforge.taggers.graph.layers import Kernel

_EPSILON = np.float32(1e-7)
_WEIGHTED = "activation use_bias kq_conf bq_conf"
_EINSUM = f"{_WEIGHTED} equation output_shape bias_axes"

for _kind in (
    *("Add", "Subtract", "Multiply", "Maximum", "Minimum", "Dot"),
    *(
        f"{scope}{how}Pooling{rank}D"
        for scope in ("", "Global")
        for how in ("Max", "Average")
        for rank in (1, 2, 3)
    ),
):
    _stock = HANDLERS[_kind].compute
    # HGQ2's pooling passes no mask on to Keras's.
    quantized_layer(f"Q{_kind}", " ".join(HANDLERS[_kind].settings))(
        partial(lambda compute, layer, x: compute(replace(layer, mask=None), x), _stock)
    )


def _parameters(layer: Layer, kernel: Single, bias: Single | None) -> tuple[Kernel, Any]:
    return Kernel(own_quantizer(layer, "kq").of_numbers(kernel)), 0.0 if bias is None else own_quantizer(
        layer, "bq"
    ).of_numbers(bias)


def _plain_parameters(layer: Layer) -> tuple[Kernel, Any]:
    kernel, *bias = layer.arrays("kernel", *["bias"] * bool(layer.get("use_bias", layer.get("bias_axes"))))
    return _parameters(layer, kernel, bias[0] if bias else None)


def _folded(layer: Layer, epsilon: Any) -> tuple[Single, Single, Single, Single]:
    """The kernel, the bias, the mean, and the gain of a batch normalisation that is part of the layer."""
    assert isinstance(layer.weights, NumberedWeights)
    has_gamma = len(layer.weights.stored()) > 4
    kernel, bias, *gamma, mean, variance = layer.arrays(
        "kernel", "bias", *["gamma"] * has_gamma, "mean", "variance"
    )
    return kernel, bias, mean, (gamma[0] if gamma else 1) / np.sqrt(variance + np.float32(epsilon))


@quantized_layer("QDense", f"units {_WEIGHTED}", keeps_mask=True)
@quantized_layer("QBatchNormDense", f"units scale epsilon {_WEIGHTED}", keeps_mask=True)
def _dense(layer: Layer, x: Tensor) -> Tensor:
    if layer.kind.endswith("NormDense"):
        unscaled, bias, mean, gains = _folded(layer, layer["epsilon"])
        kernel, bias = _parameters(layer, gains[:, None] * unscaled, bias - mean @ unscaled)
    else:
        kernel, bias = _plain_parameters(layer)
    return activate(layer, scaled(layers.dense(layer.graph, x, kernel), 1.0, bias))


@quantized_layer("QEinsumDense QEinsumDenseBatchnorm", _EINSUM)
def _einsum_dense(layer: Layer, x: Tensor) -> Tensor:
    if layer.kind.endswith("Batchnorm"):
        unscaled, bias, mean, gains = _folded(layer, _EPSILON)
        labels = layer["equation"].partition(",")[2].partition("->")[0]
        normalized = "".join(label for label in labels if label in layer["bias_axes"])
        folded = np.einsum(f"{labels},{normalized}->{labels}", unscaled, gains)
        kernel, bias = _parameters(layer, folded, bias + (-mean * gains).reshape(bias.shape))
    else:
        kernel, bias = _plain_parameters(layer)
    return activate(layer, scaled(layers.einsum(layer.graph, layer["equation"], x, kernel), 1.0, bias))


@quantized_layer("QConv1D QConv2D QConv3D", f"{stock.CONVOLUTION} {_WEIGHTED}", quantizes_inputs=False)
def _convolution(layer: Layer, x: Tensor) -> Tensor:
    if layer["padding"] == "causal":
        # HGQ2 pads before it quantizes.
        x = stock.on_images(
            layer,
            x,
            lambda image: layers.padded(image, [(0, 0), *stock.window_of(layer, image).pads, (0, 0)]),
        )
        layer = replace(layer, config=layer.config | {"padding": "valid"})
    return stock.convolved(
        layer, own_quantizer(layer, "iq").of_signals(layer.graph, x), *_plain_parameters(layer)
    )


@quantized_layer("QBatchNormalization", f"{stock.NORMALIZED} kq_conf bq_conf", keeps_mask=True)
def _batch_normalization(layer: Layer, x: Tensor) -> Tensor:
    gamma, beta, mean, variance = stock.statistics(layer)
    gains = gamma / np.sqrt(variance + np.float32(layer["epsilon"]))
    # Without a centre, HGQ2 adds 1.
    kernel, offsets = _parameters(layer, gains, (beta if layer["center"] else 1) - mean * gains)
    return scaled(x, stock.along_axes(layer, x, kernel.levels), stock.along_axes(layer, x, offsets))


@quantized_layer("QSum QMeanPow2", "axes scale keepdims")
def _sum(layer: Layer, x: Tensor) -> Tensor:
    sums = layers.total(layer.graph, x, layer["axes"], layer["keepdims"])
    return scaled(sums, np.float32(layer.get("scale", 2.0 ** round(math.log2(sums.size / x.size)))))


@quantized_layer("QAveragePow2")
def _average(layer: Layer, inputs: list[Tensor]) -> Tensor:
    sums = HANDLERS["Add"].compute(replace(layer, kind="Add"), inputs)
    return scaled(sums, 2.0 ** round(-math.log2(len(inputs))))


@quantized_layer("QEinsum", "equation")
def _einsum(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return layers.einsum(layer.graph, layer["equation"], inputs[0], inputs[-1])
