"""What the layers of Keras and QKeras compute at inference."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.activations import activate, parse_function
from tagforge.frontends.keras.files import Single
from tagforge.frontends.keras.layer import Layer, handles
from tagforge.frontends.keras.qkeras import checked, quantize_signals, quantize_weights
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, require_size, scaled
from tagforge.taggers.graph.layers import Kernel, Window

WEIGHTED = "activation use_bias kernel_quantizer bias_quantizer"
WINDOWED = "strides padding data_format"
CONVOLUTION = f"{WEIGHTED} {WINDOWED} filters kernel_size dilation_rate groups"
NORMALIZED = "axis epsilon center scale renorm"
_FOLDED = f"{NORMALIZED} folding_mode ema_freeze_delay"
_DEPTHWISE = f"{CONVOLUTION} depth_multiplier depthwise_quantizer pointwise_quantizer"


def _quantized(layer: Layer, role: str, values: Single, scaled_by_default: bool = False) -> Kernel:
    function = parse_function(layer.config.get(f"{role}_quantizer"))
    return quantize_weights(layer.graph, function, values, scaled_by_default)


def _parameters(layer: Layer, *roles: str) -> tuple[list[Kernel], Any]:
    """The kernels and the bias, with any batch normalisation of the layer's own folded in, and quantized."""
    has_bias = layer.get("use_bias", layer.get("bias_axes", True))
    arrays = layer.arrays(*roles, *["bias"] * bool(has_bias))
    bias = arrays.pop() if has_bias else None
    if layer.kind.endswith("Batchnorm"):
        gamma, beta, mean, variance = statistics(replace(layer, weights=layer.weights.child("batchnorm")))
        inverse = 1 / np.sqrt(variance + layer["epsilon"]) * gamma
        bias = inverse * ((0 if bias is None else bias) - mean) + beta
        arrays[0] = (
            inverse.reshape(arrays[0].shape[-2:]) if "Depthwise" in layer.kind else inverse
        ) * arrays[0]
    kernels = [
        _quantized(layer, role.partition("_")[0], array, True)
        for role, array in zip(roles, arrays, strict=True)
    ]
    return kernels, 0.0 if bias is None else _quantized(layer, "bias", bias).weights


@handles("Dense QDense", f"units {WEIGHTED}", keeps_mask=True)
@handles("QDenseBatchnorm", f"units {WEIGHTED} {_FOLDED}", keeps_mask=True)
def _dense(layer: Layer, x: Tensor) -> Tensor:
    (kernel,), bias = _parameters(layer, "kernel")
    return activate(layer, scaled(layers.dense(layer.graph, x, kernel), 1.0, bias))


@handles("EinsumDense", "activation equation output_shape bias_axes")
def _einsum_dense(layer: Layer, x: Tensor) -> Tensor:
    (kernel,), bias = _parameters(layer, "kernel")
    return activate(layer, scaled(layers.einsum(layer.graph, layer["equation"], x, kernel), 1.0, bias))


def on_images(layer: Layer, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
    """`compute` sees the channels last, wherever the layer has them."""
    if layer.get("data_format") != "channels_first":
        return compute(x)
    return np.moveaxis(compute(np.moveaxis(x, 1, -1)), -1, 1)


def window_of(layer: Layer, x: Tensor) -> Window:
    size = layer.get("pool_size") or layer["kernel_size"]
    given = size, layer.get("strides") or size, layer.get("dilation_rate", 1)
    window = Window(*(np.broadcast_to(numbers, x.ndim - 2).tolist() for numbers in given))
    if layer["padding"].lower() == "causal":
        return window._replace(pads=[(reach - 1, 0) for reach in window.reach])
    return {"same": window.same(x), "valid": window}[layer["padding"].lower()]


def convolved(layer: Layer, x: Tensor, kernel: Kernel, bias: Any, pointwise: Kernel | None = None) -> Tensor:
    def compute(image: Tensor) -> Tensor:
        sums = layers.convolve(layer.graph, image, kernel, window_of(layer, image))
        if pointwise:
            ones = [1] * (x.ndim - 2)
            sums = layers.convolve(layer.graph, sums, pointwise, Window(ones, ones, ones))
        return scaled(sums, 1.0, bias)

    return activate(layer, on_images(layer, x, compute))


@handles("Conv1D Conv2D Conv3D QConv1D QConv2D", CONVOLUTION)
@handles("QConv2DBatchnorm", f"{CONVOLUTION} {_FOLDED}")
def _convolution(layer: Layer, x: Tensor) -> Tensor:
    (kernel,), bias = _parameters(layer, "kernel")
    return convolved(layer, x, kernel, bias)


@handles("Conv1DTranspose Conv2DTranspose QConv2DTranspose", f"{CONVOLUTION} output_padding")
def _transposed_convolution(layer: Layer, x: Tensor) -> Tensor:
    (kernel,), bias = _parameters(layer, "kernel")
    swapped = Kernel(*(np.broadcast_to(part, kernel.levels.shape).swapaxes(-1, -2) for part in kernel))

    def compute(image: Tensor) -> Tensor:
        window, is_same = window_of(layer, image), layer["padding"].lower() == "same"
        reach, strides, extra = np.array(window.reach), np.array(window.strides), layer.get("output_padding")
        if extra is None:
            cut = reach - strides if is_same else np.minimum(reach - strides, 0)
        else:
            cut = reach // 2 * 2 * is_same - np.array(extra)
        pads = [(max(both, 0) // 2, both - max(both, 0) // 2) for both in cut.tolist()]
        return scaled(
            layers.convolve_transposed(layer.graph, image, swapped, window._replace(pads=pads)), 1.0, bias
        )

    return activate(layer, on_images(layer, x, compute))


@handles("DepthwiseConv1D DepthwiseConv2D QDepthwiseConv2D", _DEPTHWISE)
@handles("QDepthwiseConv2DBatchnorm", f"{_DEPTHWISE} {_FOLDED}")
def _depthwise(layer: Layer, x: Tensor) -> Tensor:
    (kernel,), bias = _parameters(layer, "depthwise_kernel")
    return convolved(layer, x, layers.depthwise(kernel), bias)


@handles("SeparableConv1D SeparableConv2D QSeparableConv1D QSeparableConv2D", _DEPTHWISE)
def _separable(layer: Layer, x: Tensor) -> Tensor:
    (kernel, pointwise), bias = _parameters(layer, "depthwise_kernel", "pointwise_kernel")
    return convolved(layer, x, layers.depthwise(kernel), bias, pointwise)


@handles("MaxPooling1D MaxPooling2D MaxPooling3D", f"pool_size {WINDOWED}")
def _max_pooling(layer: Layer, x: Tensor) -> Tensor:
    return on_images(layer, x, lambda image: layers.max_pool(layer.graph, image, window_of(layer, image)))


@handles("AveragePooling1D AveragePooling2D AveragePooling3D", f"pool_size {WINDOWED}")
@handles("QAveragePooling2D", f"pool_size {WINDOWED} average_quantizer activation")
def _average_pooling(layer: Layer, x: Tensor) -> Tensor:
    means = on_images(
        layer, x, lambda image: layers.average_pool(layer.graph, image, window_of(layer, image))
    )
    return _with_quantized_share(layer, means, math.prod(window_of(layer, x).size))


def _with_quantized_share(layer: Layer, means: Tensor, count: int) -> Tensor:
    """QKeras multiplies the sum by a quantized 1 / count."""
    if layer.get("average_quantizer"):
        share = _quantized(layer, "average", np.full(1, 1 / count, np.float32)).weights
        means = scaled(scaled(means, count), share)
    return activate(layer, means)


def _spatial_axes(layer: Layer, x: Tensor) -> range:
    return range(2, x.ndim) if layer.get("data_format") == "channels_first" else range(1, x.ndim - 1)


@handles("GlobalMaxPooling1D GlobalMaxPooling2D GlobalMaxPooling3D", "data_format keepdims")
def _global_max_pooling(layer: Layer, x: Tensor) -> Tensor:
    return layers.largest(layer.graph, x, _spatial_axes(layer, x), layer.get("keepdims"))


@handles("GlobalAveragePooling1D GlobalAveragePooling2D GlobalAveragePooling3D", "data_format keepdims")
@handles("QGlobalAveragePooling2D", "data_format keepdims average_quantizer activation")
def _global_average_pooling(layer: Layer, x: Tensor) -> Tensor:
    axes = _spatial_axes(layer, x)
    if layer.mask is not None and x.ndim == 3:
        mask = np.expand_dims(layer.mask, 3 - axes[0])
        return layers.masked_mean(layer.graph, x, mask, axes[0], layer.get("keepdims"))
    means = layers.mean(layer.graph, x, axes, layer.get("keepdims"))
    return _with_quantized_share(layer, means, x.size // means.size)


def statistics(layer: Layer) -> tuple[Single, Single, Single, Single]:
    """Gamma, beta, mean and variance of a batch normalisation."""
    if layer.get("renorm"):
        raise InputError("batch renormalisation is not supported. Train with renorm=False.")
    learnt = ["gamma"] * layer.get("scale", True) + ["beta"] * layer.get("center", True)
    *arrays, mean, variance = layer.weights.arrays(*learnt, "moving_mean", "moving_variance")
    found = dict(zip(learnt, arrays, strict=True))
    return found.get("gamma", np.ones_like(mean)), found.get("beta", np.zeros_like(mean)), mean, variance


def along_axes(layer: Layer, x: Tensor, values: Any) -> Any:
    """`values`, shaped to lie along the layer's `axis` of `x`."""
    axes: Any = [] if layer.get("axis", -1) is None else np.ravel(layer.get("axis", -1)) % x.ndim
    shape = [size if k in axes else 1 for k, size in enumerate(x.shape)]
    return np.reshape(values, shape) if np.size(values) > 1 else np.ravel(values)


@handles("BatchNormalization", NORMALIZED, keeps_mask=True)
@handles(
    "QBatchNormalization",
    f"{NORMALIZED} gamma_quantizer beta_quantizer mean_quantizer variance_quantizer inverse_quantizer",
    keeps_mask=True,
)
def _batch_normalization(layer: Layer, x: Tensor) -> Tensor:
    def quantized(role: str, values: Single, is_used: bool = True, scaled_by_default: bool = False) -> Single:
        return (
            _quantized(layer, role, values, scaled_by_default).weights.astype(np.float32)
            if is_used
            else values
        )

    gamma, beta, mean, variance = statistics(layer)
    gamma, beta = (
        quantized("gamma", gamma, layer.get("scale", True), True),
        quantized("beta", beta, layer.get("center", True)),
    )
    inverse = 1 / np.sqrt(quantized("variance", variance, True, True) + layer["epsilon"]) * gamma
    gains = quantized("inverse", inverse).astype(np.float64)
    return scaled(
        x, along_axes(layer, x, gains), along_axes(layer, x, beta - quantized("mean", mean) * gains)
    )


@handles("Normalization", "axis mean variance invert", keeps_mask=True)
def _normalization(layer: Layer, x: Tensor) -> Tensor:
    stored = (
        layer.arrays("mean", "variance") if layer.get("mean") is None else (layer["mean"], layer["variance"])
    )
    mean, variance = (along_axes(layer, x, np.float32(values)) for values in stored)
    deviation = np.maximum(np.sqrt(variance), 1e-7).astype(np.float64)
    return scaled(x, deviation, mean) if layer.get("invert") else scaled(x, 1 / deviation, -mean / deviation)


@handles("Rescaling", "scale offset", keeps_mask=True)
def _rescaling(layer: Layer, x: Tensor) -> Tensor:
    return scaled(x, np.float32(layer["scale"]), np.float32(layer["offset"]))


@handles("QScaleShift", "activation use_bias weight_quantizer bias_quantizer")
def _scale_and_shift(layer: Layer, x: Tensor) -> Tensor:
    (gain,), bias = _parameters(layer, "weight")
    return activate(layer, scaled(x, gain.weights, bias))


@handles(
    "QAdaptiveActivation",
    "activation total_bits symmetric per_channel relu_neg_slope relu_upper_bound po2_rounding current_step "
    "quantization_delay ema_freeze_delay ema_decay",
)
def _adaptive_activation(layer: Layer, x: Tensor) -> Tensor:
    """Its weights are its count of steps and the extremes that it has seen."""
    _, least, most = layer.arrays("Variable", "ema_min", "ema_max")
    settings = {"bits": layer["total_bits"], "symmetric": layer["symmetric"]}
    if is_relu := layer["activation"] == "quantized_relu":
        settings = {"bits": layer["total_bits"], "negative_slope": layer["relu_neg_slope"]}
        settings |= {"relu_upper_bound": layer.get("relu_upper_bound"), "is_quantized_clip": False}
    is_signed = not is_relu or bool(layer["relu_neg_slope"])
    bits, ends = layer["total_bits"] - is_signed, np.array([least, most])
    sizes = np.abs(ends) if is_signed else np.maximum(ends, 0)
    integers = (np.round if layer["po2_rounding"] else np.ceil)(np.log2(np.maximum(sizes, 1)))
    if not layer["po2_rounding"]:
        is_beyond = ends * [[-1], [1]] > 2**integers - 2 ** np.minimum(integers - bits, 0)
        integers += is_beyond & [[bool(layer["symmetric"]) and is_signed], [True]]
    settings["integer"] = np.minimum(integers.max(axis=0), bits).astype(int)
    return quantize_signals(layer.graph, checked(layer["activation"], settings), x)


handles("Activation", "activation", keeps_mask=True)(activate)
handles("QActivation", "activation")(activate)


@handles("ReLU", "max_value negative_slope threshold", keeps_mask=True)
def _relu(layer: Layer, x: Tensor) -> Tensor:
    graph, ceiling = layer.graph, np.float32(np.inf if layer.get("max_value") is None else layer["max_value"])
    slope, threshold = (np.float32(layer.get(key) or 0) for key in ("negative_slope", "threshold"))
    if not threshold:
        return layers.leaky_relu(graph, x, slope, max(float(ceiling), 0.0))
    above = graph.product(graph.clip(x, 0.0, ceiling), layers.is_positive(graph, scaled(x, 1.0, -threshold)))
    return layers.add(graph, above, scaled(graph.clip(scaled(x, 1.0, -threshold), -np.inf, 0.0), slope))


@handles("ThresholdedReLU", "theta", keeps_mask=True)
def _thresholded_relu(layer: Layer, x: Tensor) -> Tensor:
    return _relu(replace(layer, config={"threshold": layer["theta"]}), x)


@handles("LeakyReLU", "alpha negative_slope", keeps_mask=True)
def _leaky_relu(layer: Layer, x: Tensor) -> Tensor:
    return layers.leaky_relu(layer.graph, x, np.float32(layer.get("negative_slope", layer.get("alpha"))))


@handles("PReLU", "shared_axes", keeps_mask=True)
def _prelu(layer: Layer, x: Tensor) -> Tensor:
    return layers.leaky_relu(layer.graph, x, layer.arrays("alpha")[0])


@handles("ELU", "alpha", keeps_mask=True)
def _elu(layer: Layer, x: Tensor) -> Tensor:
    return layers.elu(layer.graph, x, layer["alpha"])


@handles("Softmax", "axis", keeps_mask=True)
def _softmax(layer: Layer, x: Tensor) -> Tensor:
    return layer.graph.softmax(x, layer.get("axis", -1))


@handles("Identity ActivityRegularization", "l1 l2", keeps_mask=True)
@handles(
    "Dropout SpatialDropout1D SpatialDropout2D SpatialDropout3D AlphaDropout",
    "rate noise_shape data_format",
    keeps_mask=True,
)
@handles("GaussianDropout GaussianNoise", "rate stddev", keeps_mask=True)
def _identity(layer: Layer, x: Tensor) -> Tensor:
    return x


@handles("Masking", "mask_value", keeps_mask=True)
def _masking(layer: Layer, x: Tensor) -> Tensor:
    differs = layers.is_nonzero(layer.graph, scaled(x, 1.0, -np.float32(layer["mask_value"])))
    layer.mask = layers.largest(layer.graph, differs, [-1])
    return layer.graph.product(x, layer.mask[..., None]) if layer["mask_value"] else x


@handles("Embedding", "input_dim output_dim mask_zero input_length", keeps_mask=True)
def _embedding(layer: Layer, x: Tensor) -> Tensor:
    layer.mask = layers.is_nonzero(layer.graph, x) if layer.get("mask_zero") else None
    return layers.embedding(layer.graph, x, *layer.arrays("embeddings"))


@handles("Discretization", "bin_boundaries num_bins epsilon output_mode sparse")
def _discretization(layer: Layer, x: Tensor) -> Tensor:
    if layer.get("output_mode", "int") != "int":
        raise InputError("only the output mode 'int' is supported. Put a CategoryEncoding behind it.")
    edges = np.array([layer["bin_boundaries"]], np.float32).astype(np.float64)
    return layer.graph.steps(x.reshape(1, -1), edges, np.arange(edges.size + 1.0)[None]).reshape(x.shape)


@handles("CategoryEncoding", "num_tokens output_mode sparse")
def _category_encoding(layer: Layer, x: Tensor) -> Tensor:
    marks = layers.one_hot(layer.graph, x, layer["num_tokens"])
    if layer["output_mode"] == "one_hot":
        return marks[..., 0, :] if x.shape[-1] == 1 and x.ndim > 1 else marks
    return {"count": layers.total, "multi_hot": layers.largest}[layer["output_mode"]](
        layer.graph, marks, [-2]
    )


def _ranked(inputs: list[Tensor]) -> list[Tensor]:
    """Keras gives an operand of lower rank new axes just behind the batch."""
    rank = max(x.ndim for x in inputs)
    return [x.reshape(len(x), *[1] * (rank - x.ndim), *x.shape[1:]) for x in inputs]


@handles("Add Average")
def _add(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return scaled(
        layers.add(layer.graph, *_ranked(inputs)), 1 / len(inputs) if "Average" in layer.kind else 1.0
    )


@handles("Subtract")
def _subtract(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return layers.subtract(layer.graph, *_ranked(inputs))


@handles("Multiply")
def _multiply(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return reduce(layer.graph.product, _ranked(inputs))


@handles("Maximum Minimum")
def _extremum(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return layer.graph.extremum(layers.stacked(_ranked(inputs)), "Maximum" in layer.kind)


@handles("Concatenate", "axis")
def _concatenate(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return np.concatenate(inputs, layer["axis"])


@handles("Dot", "axes normalize")
def _dot(layer: Layer, inputs: list[Tensor]) -> Tensor:
    if layer.get("normalize"):
        raise InputError("a cosine similarity is not supported. Use normalize=False.")
    labels = []
    for x, axis, letters in zip(inputs, np.broadcast_to(layer["axes"], 2), ("bcdefg", "hijklm"), strict=True):
        own = ["a", *letters[: x.ndim - 1]]
        own[axis] = "z"
        labels.append("".join(own))
    result = (labels[0] + labels[1][1:]).replace("z", "")
    products = layers.einsum(layer.graph, f"{labels[0]},{labels[1]}->{result}", *inputs)
    return products if products.ndim > 1 else products[:, None]


@handles("Flatten", "data_format")
def _flatten(layer: Layer, x: Tensor) -> Tensor:
    return (np.moveaxis(x, 1, -1) if layer.get("data_format") == "channels_first" else x).reshape(len(x), -1)


@handles("Reshape", "target_shape")
def _reshape(layer: Layer, x: Tensor) -> Tensor:
    return x.reshape(len(x), *layer["target_shape"])


@handles("Permute", "dims")
def _permute(layer: Layer, x: Tensor) -> Tensor:
    return x.transpose(0, *layer["dims"])


@handles("RepeatVector", "n")
def _repeat_vector(layer: Layer, x: Tensor) -> Tensor:
    require_size(x.size, layer["n"])
    return np.repeat(x[:, None], layer["n"], 1)


@handles("UpSampling1D UpSampling2D UpSampling3D", "size data_format interpolation")
def _up_sampling(layer: Layer, x: Tensor) -> Tensor:
    if layer.get("interpolation", "nearest") != "nearest":
        raise InputError("only the interpolation 'nearest' is supported. Use that.")
    for axis, times in zip(
        _spatial_axes(layer, x), np.broadcast_to(layer["size"], x.ndim - 2).tolist(), strict=True
    ):
        require_size(x.size, times)
        x = np.repeat(x, times, axis)
    return x


@handles("ZeroPadding1D ZeroPadding2D ZeroPadding3D", "padding data_format")
def _zero_padding(layer: Layer, x: Tensor) -> Tensor:
    pads = [(0, 0), *_pairs(layer["padding"]), (0, 0)]
    return on_images(layer, x, lambda image: layers.padded(image, pads))


@handles("Cropping1D Cropping2D Cropping3D", "cropping data_format")
def _cropping(layer: Layer, x: Tensor) -> Tensor:
    kept = (slice(None), *(slice(before, -after or None) for before, after in _pairs(layer["cropping"])))
    return on_images(layer, x, lambda image: image[kept])


def _pairs(saved: Any) -> list[tuple[int, int]]:
    return [(before, after) for before, after in np.reshape(saved, (-1, 2)).tolist()]
