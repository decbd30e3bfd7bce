"""What each supported Keras and QKeras layer computes at inference."""

import json
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tagforge.errors import InputError, naming
from tagforge.frontends.neural.files import Layer, Weights
from tagforge.frontends.neural.quantizers import (
    Single,
    activation_grid,
    parse_function,
    plain,
    quantize,
)
from tagforge.frontends.neural.stages import Chain

_PROBABILITIES = {"sigmoid", "softmax", "hard_sigmoid", "smooth_sigmoid", "quantized_sigmoid"}
_IDLE_AT_INFERENCE = {
    *("InputLayer", "Identity", "Flatten", "ActivityRegularization"),
    *("Dropout", "AlphaDropout", "GaussianDropout", "GaussianNoise"),
}
_KNOWN_SETTING = re.compile(
    r"\w+_(initializer|regularizer|constraint|quantizer|range|shape)|name|trainable|dtype|units|activation"
    r"|use_bias|quantization_config|lora_\w+|kernel_pruner|axis|momentum|epsilon|center|scale|synchronized"
    r"|renorm\w*|ema_freeze_delay|folding_mode|mean|variance|invert|offset|max_value|negative_slope|threshold"
)
_SUPPORTED = "Use dense, normalisation, ReLU and dropout layers, and a final sigmoid or softmax."


class LayerReader:
    """Reads layers into `chain`, up to the `final` sigmoid or softmax."""

    def __init__(self, layers: list[Layer]) -> None:
        for layer in layers:
            if layer.kind == "PruneLowMagnitude":
                raise InputError(
                    f"{layer} is a pruning wrapper. Call strip_pruning and save the model again."
                )
            if layer.kind not in _IDLE_AT_INFERENCE and layer.kind not in _READERS:
                raise InputError(f"{layer} is not supported. {_SUPPORTED}")
        self.n_features = _input_width(layers)
        self.chain = Chain(self.n_features)
        self.final: str | None = None
        self.is_quantized = False
        self.notes: list[str] = []
        for layer in layers:
            if layer.kind in _READERS:
                with naming(layer):
                    self._read(layer)
        if not self.chain.stages:
            raise InputError(f"the model has no layer that computes anything. {_SUPPORTED}")

    def _read(self, layer: Layer) -> None:
        if unknown := sorted(key for key in layer.config if not _KNOWN_SETTING.fullmatch(key)):
            raise InputError(f"its setting {unknown[0]} is not understood. Use the stock layer.")
        policy = json.dumps(layer.config.get("dtype"))
        if "_from_" in policy or layer.config.get("quantization_config"):
            raise InputError("Keras's own quantization is not supported. Save the model before quantize().")
        if "float16" in policy:
            self._note("Keras runs this model in half precision; the core follows it in full precision.")
        if self.final and layer.kind not in ("Activation", "QActivation"):
            raise InputError(
                f"it follows a {self.final}, which is supported only at the end. Use ReLU there."
            )
        _READERS[layer.kind](self, layer.config["name"], layer.config, layer)

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)

    def _quantize(self, saved: Any, values: Single, scaled_by_default: bool = False) -> tuple[Single, Single]:
        function = parse_function(saved)
        levels, scale = quantize(function, values, scaled_by_default)
        self.is_quantized |= function.name != "linear"
        # QKeras adds the difference back to the float weight, which need not give the level exactly.
        if (values + (levels * scale - values) != levels * scale).any():
            self._note(
                f"QKeras's {function.name} gives some weights only to single precision. The core has their "
                "exact levels, so a sum that falls midway between two steps may round the other way."
            )
        return levels, scale

    def _quantized(self, saved: Any, values: Single, scaled_by_default: bool = False) -> Single:
        return np.multiply(*self._quantize(saved, values, scaled_by_default))

    def dense(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        weights = layer.weights()
        kernel = weights["kernel"] * (weights["mask"] if config.get("kernel_pruner") else 1)
        bias = weights["bias"] if config.get("use_bias", True) else None
        if layer.kind == "QDenseBatchnorm":
            gamma, beta, mean, variance = _statistics(config, weights)
            inverse = 1 / np.sqrt(variance + config["epsilon"]) * gamma
            kernel, bias = inverse * kernel, inverse * ((0 if bias is None else bias) - mean) + beta
        levels, scale = self._quantize(config.get("kernel_quantizer"), kernel, True)
        biases = 0.0 if bias is None else self._quantized(config.get("bias_quantizer"), bias)
        self.chain.dense(name, levels, scale, biases)
        self.activation(name, config, layer)

    def batch_normalization(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        gamma, beta, mean, variance = _statistics(config, layer.weights())
        if config.get("scale", True):
            gamma = self._quantized(config.get("gamma_quantizer"), gamma, True)
        if config.get("center", True):
            beta = self._quantized(config.get("beta_quantizer"), beta)
        mean = self._quantized(config.get("mean_quantizer"), mean)
        variance = self._quantized(config.get("variance_quantizer"), variance, True)
        inverse = 1 / np.sqrt(variance + config["epsilon"]) * gamma
        inverse = self._quantized(config.get("inverse_quantizer"), inverse)
        self.chain.scale(name, inverse, beta - mean * inverse.astype(np.float64))

    def normalization(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        _require_feature_axis(config)
        source = layer.weights() if config.get("mean") is None else config
        mean, variance = (np.asarray(plain(source[key]), dtype=np.float32) for key in ("mean", "variance"))
        deviation = np.maximum(np.sqrt(variance), 1e-7).astype(np.float64)
        if config.get("invert"):
            self.chain.scale(name, deviation, mean)
        else:
            self.chain.scale(name, 1 / deviation, -mean / deviation)

    def rescaling(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        self.chain.scale(name, np.float32(plain(config["scale"])), np.float32(plain(config["offset"])))

    def relu(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        if plain(config.get("negative_slope")) or plain(config.get("threshold")):
            raise InputError("a ReLU with a negative slope or a threshold is not supported. Use a plain one.")
        ceiling = plain(config.get("max_value"))
        self.chain.relu(name, np.inf if ceiling is None else max(float(np.float32(ceiling)), 0.0))

    def softmax(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        _require_feature_axis(config)
        self.final = "softmax"

    def activation(self, name: str, config: dict[str, Any], layer: Layer) -> None:
        function = parse_function(config.get("activation"))
        quantizer = activation_grid(function)
        if function.name == "linear" or (self.final and quantizer):
            return
        if self.final:
            raise InputError(f"it follows a {self.final}, which is supported only at the end. Remove one.")
        if function.settings.get("relu_upper_bound") and "is_quantized_clip" not in function.settings:
            self._note(
                f"Layer {name!r} has a relu_upper_bound, which counts only with is_quantized_clip=False, and "
                "QKeras does not save that flag. The core keeps the bound; QKeras drops it on loading."
            )
        if quantizer:
            grid, before, after = quantizer
            self.is_quantized = True
            self.chain.scale(name, before)
            self.chain.quantize(name, grid)
            self.chain.scale(name, after)
        elif function.name in _PROBABILITIES:
            self.final = function.name
        elif function.name in ("relu", "relu6"):
            self.chain.relu(name, 6.0 if function.name == "relu6" else np.inf)
        elif function.name == "ReLU":
            self.relu(name, function.settings, layer)
        else:
            raise InputError(
                f"the activation {function.name} is not supported. Use relu or a quantized form of it."
            )


_READERS: dict[str, Callable[[LayerReader, str, dict[str, Any], Layer], None]] = {
    **dict.fromkeys(("Dense", "QDense", "QDenseBatchnorm"), LayerReader.dense),
    **dict.fromkeys(("BatchNormalization", "QBatchNormalization"), LayerReader.batch_normalization),
    **dict.fromkeys(("Activation", "QActivation"), LayerReader.activation),
    "Normalization": LayerReader.normalization,
    "Rescaling": LayerReader.rescaling,
    "ReLU": LayerReader.relu,
    "Softmax": LayerReader.softmax,
}


def _require_feature_axis(config: dict[str, Any]) -> None:
    axis = plain(config.get("axis", -1))
    if axis not in (-1, 1, [-1], [1], None, []):
        raise InputError(f"it works along axis {axis}. Use axis=-1.")


def _statistics(config: dict[str, Any], weights: Weights) -> tuple[Single, Single, Single, Single]:
    _require_feature_axis(config)
    if config.get("renorm"):
        raise InputError("batch renormalisation is not supported. Train with renorm=False.")
    mean = weights["moving_mean"]
    gamma = weights["gamma"] if config.get("scale", True) else np.ones_like(mean)
    beta = weights["beta"] if config.get("center", True) else np.zeros_like(mean)
    return gamma, beta, mean, weights["moving_variance"]


def _input_width(layers: list[Layer]) -> int:
    shape = plain(layers[0].config.get("batch_shape") or layers[0].config.get("batch_input_shape"))
    if shape is None:
        kernels = (layer.weights()["kernel"] for layer in layers if "Dense" in layer.kind)
        return len(next(kernels, ()))
    active = next((layer for layer in layers if layer.kind != "InputLayer"), layers[0])
    flattens = active.kind == "Flatten" and active.config.get("data_format") != "channels_first"
    if None in shape[1:] or (len(shape) > 2 and not flattens):
        raise InputError(f"its input has the shape {tuple(shape[1:])}. Give it one flat row of features.")
    return math.prod(map(int, shape[1:]))
