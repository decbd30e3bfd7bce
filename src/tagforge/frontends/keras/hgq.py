"""What the layers of HGQ2 compute at inference. Each weight and each signal may have its own type."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras import layers as stock
from tagforge.frontends.keras.activations import ACTIVATIONS, activate, parse_function
from tagforge.frontends.keras.files import NumberedWeights, Single, Spec, Weights
from tagforge.frontends.keras.layer import HANDLERS, Layer, handles, plain
from tagforge.frontends.network import Network
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, require_size, scaled
from tagforge.taggers.graph.layers import Kernel
from tagforge.taggers.graph.nodes import fitted, rounded

_EPSILON = np.float32(1e-7)
_COMMON = (
    "enable_iq enable_oq iq_conf iq_confs oq_conf enable_ebops ebops_factor beta0 parallelization_factor"
)
_WEIGHTED = "activation use_bias kq_conf bq_conf"
_EINSUM = f"{_WEIGHTED} equation output_shape bias_axes"
_TABLE = "activation subnn_activation n_hl d_hl toq_conf table_idxs batch_norm bn_center bn_scale bn_epsilon"
# The saved weights of each kind of quantizer: those that it trains, then the others.
_PARAMETERS = {"kbi": "bik", "kif": "ifk", "kbi WRAP": "bki", "kif WRAP": "fki"}
_QUANTIZER_SETTINGS = {
    *("q_type", "place", "scaler", "affine", "round_mode", "overflow_mode", "is_weight", "trainable"),
    *("homogeneous_axis", "heterogeneous_axis", "qnoise_factor", "i_decay_speed"),
    *(letter + ending for letter in "kbif" for ending in "0cr"),
}
_TABLE_ROWS = 256


@dataclass(frozen=True)
class _Quantizer:
    """`fracs`, `low` and `high` are arrays, and None where nothing is rounded to fixed point."""

    config: Spec
    fracs: Any = None
    low: Any = None
    high: Any = None

    @property
    def rounding(self) -> Rounding:
        return Rounding[self.config["round_mode"].upper().removeprefix("S_")]

    @property
    def wraps(self) -> bool:
        return self.config["overflow_mode"].upper() == "WRAP"

    def of_numbers(self, values: Single) -> Single:
        values = values / np.float32(self.config.get("scaler") or 1)
        if self.fracs is not None:
            shifted = np.ldexp(values, self.fracs)
            words = (
                np.floor(shifted + np.float32(0.5))
                if self.rounding is Rounding.RND
                else rounded(shifted, self.rounding)
            )
            # A weight that is still being trained is never wrapped, as its integer bits lag behind.
            is_free = self.wraps and self.config.get("is_weight") and self.config.get("trainable", True)
            if not is_free or (self.config["q_type"] == "kbi" and self.rounding is not Rounding.RND):
                words = fitted(words.astype(np.float64), self.low, self.high, self.wraps)
            values = np.ldexp(words, -self.fracs)
        gain, offset = self._after
        return (values * gain + offset).astype(np.float32)

    def of_signals(self, graph: Network, x: Tensor) -> Tensor:
        x = layers.divide(graph, x, np.float32(self.config.get("scaler") or 1))
        if self.fracs is not None:
            x = graph.quantize(x, self.fracs, self.low, self.high, self.rounding, self.wraps)
        return scaled(x, *self._after)

    def tabulate(self, graph: Network, x: Tensor, function: Callable[[Single], Single]) -> Tensor:
        """`function` of the quantized `x`, which it takes with rows of arguments in place of the batch."""
        if self.fracs is None:
            raise InputError("a table needs a fixed-point quantizer on its input. Set enable_iq=True.")
        count = int(np.max(self.high - self.low)) + 1
        require_size(count, x.size)
        words = np.minimum(self.low + np.arange(count).reshape(-1, *[1] * (x.ndim - 1)), self.high)
        arguments = np.broadcast_to(np.ldexp(words, -self.fracs), (count, *x.shape[1:]))
        gain, offset = self._after
        blocks = np.array_split((arguments * gain + offset).astype(np.float32), -(-count // _TABLE_ROWS))
        levels = np.concatenate(list(map(function, blocks))).reshape(count, -1).T.astype(np.float64)
        words_only = replace(self, config=self.config | {"affine": None})
        quantized = layers.divide(graph, words_only.of_signals(graph, x), words_only._after[0])
        return graph.steps(quantized.reshape(-1, 1), arguments.reshape(count, -1).T[:, 1:], levels).reshape(
            x.shape
        )

    @property
    def _after(self) -> tuple[np.float32, np.float32]:
        gain, offset = np.array(plain(self.config.get("affine")) or (1, 0), np.float32)
        return gain * np.float32(self.config.get("scaler") or 1), offset


def check_quantizer(saved: Spec) -> None:
    config = saved["config"]
    if config["q_type"] not in ("kbi", "kif", "dummy"):
        raise InputError(f"the quantizer {config['q_type']!r} is not supported. Use kif or kbi.")
    if unknown := sorted(key for key in config.keys() - _QUANTIZER_SETTINGS if config[key] is not None):
        raise InputError(f"its quantizer's setting {', '.join(unknown)} is not understood. Leave it out.")
    if config["q_type"].startswith("k") and config["overflow_mode"].upper() not in ("WRAP", "SAT", "SAT_SYM"):
        raise InputError(
            f"the overflow mode {config['overflow_mode']} is not supported. Use WRAP, SAT or SAT_SYM."
        )


def _quantizer(saved: Spec | None, weights: Weights) -> _Quantizer:
    if saved is None or (config := saved["config"])["q_type"] == "dummy":
        return _Quantizer({} if saved is None else config)
    quantizer = _Quantizer(config)
    names = _PARAMETERS[config["q_type"] + " WRAP" * quantizer.wraps]
    found = dict(zip(names, map(np.round, weights.child("quantizer").arrays(*names)), strict=True))
    fracs = found["f"] if "f" in found else found["b"] - found["i"]
    return replace(quantizer, **_words(found["k"], found["i"] + fracs, fracs, config["overflow_mode"]))


def _words(signs: Single, bits: Single, fracs: Single, overflow: str) -> dict[str, Any]:
    """`bits` do not count the sign. A word of no bits is always 0."""
    top = np.exp2(np.maximum(bits, 0).astype(np.float64))
    low = -signs * (top - (overflow.upper() == "SAT_SYM")) * (signs + bits > 0)
    return {"fracs": fracs.astype(np.int32), "low": low, "high": top - 1}


def _own(layer: Layer, role: str) -> _Quantizer:
    """`role` is iq, oq, kq, bq or toq."""
    saved = layer.config.get(f"{role}_conf") if layer.get(f"enable_{role}", True) else None
    return _quantizer(saved, layer.weights.child(role))


def _hgq(kinds: str, settings: str = "", keeps_mask: bool = False, quantizes_inputs: bool = True) -> Callable:
    """Enter a handler between the layer's input and output quantizers."""

    def around(compute: Callable[[Layer, Any], Tensor], layer: Layer, x: Any) -> Tensor:
        if not isinstance(layer.weights, NumberedWeights):
            raise InputError("HGQ2's layers are not read from a .h5 file. Use model.save('model.keras').")
        graph, layer.weights = layer.graph, replace(layer.weights, skips_scalars=True)
        graph.mark_quantized()
        if isinstance(x, list) and layer.get("enable_iq", True):
            folders = (f"iq/quantizers/quantizer{f'_{k}' * (k > 0)}" for k in range(len(x)))
            own = map(_quantizer, layer["iq_confs"], map(layer.weights.child, folders))
            x = [quantizer.of_signals(graph, each) for quantizer, each in zip(own, x, strict=True)]
        elif quantizes_inputs and not isinstance(x, list):
            x = _own(layer, "iq").of_signals(graph, x)
        return _own(layer, "oq").of_signals(graph, compute(layer, x))

    def enter(compute: Callable[[Layer, Any], Tensor]) -> Callable[[Layer, Any], Tensor]:
        named = " ".join(f"hgq>{kind}" for kind in kinds.split())
        handles(named, f"{_COMMON} {settings}", keeps_mask)(partial(around, compute))
        return compute

    return enter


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
    _hgq(f"Q{_kind}", " ".join(HANDLERS[_kind].settings))(
        partial(lambda compute, layer, x: compute(replace(layer, mask=None), x), _stock)
    )


@_hgq("Quantizer", "config", keeps_mask=True)
def _quantizer_layer(layer: Layer, x: Tensor) -> Tensor:
    return _quantizer(layer["config"], layer.weights).of_signals(layer.graph, x)


@handles("FixedPointQuantizer HGQ>FixedPointQuantizer", "RND SAT shape overrides fusible")
def _proxy_quantizer(layer: Layer, x: Tensor) -> Tensor:
    """Of the first HGQ's proxy models, whose bits count the sign."""
    signs, bits, integers = layer.arrays("keep_negative", "bits", "integers")
    config = {"q_type": "kif", "round_mode": layer["RND"], "overflow_mode": layer["SAT"]}
    check_quantizer({"config": config})
    return _Quantizer(config, **_words(signs, bits - signs, bits - integers, layer["SAT"])).of_signals(
        layer.graph, x
    )


def _parameters(layer: Layer, kernel: Single, bias: Single | None) -> tuple[Kernel, Any]:
    return Kernel(_own(layer, "kq").of_numbers(kernel)), 0.0 if bias is None else _own(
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


@_hgq("QDense", f"units {_WEIGHTED}", keeps_mask=True)
@_hgq("QBatchNormDense", f"units scale epsilon {_WEIGHTED}", keeps_mask=True)
def _dense(layer: Layer, x: Tensor) -> Tensor:
    if layer.kind.endswith("NormDense"):
        unscaled, bias, mean, gains = _folded(layer, layer["epsilon"])
        kernel, bias = _parameters(layer, gains[:, None] * unscaled, bias - mean @ unscaled)
    else:
        kernel, bias = _plain_parameters(layer)
    return activate(layer, scaled(layers.dense(layer.graph, x, kernel), 1.0, bias))


@_hgq("QEinsumDense QEinsumDenseBatchnorm", _EINSUM)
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


@_hgq("QConv1D QConv2D QConv3D", f"{stock.CONVOLUTION} {_WEIGHTED}", quantizes_inputs=False)
def _convolution(layer: Layer, x: Tensor) -> Tensor:
    if layer["padding"] == "causal":
        # HGQ2 pads before it quantizes.
        x = stock.on_images(
            layer,
            x,
            lambda image: layers.padded(image, [(0, 0), *stock.window_of(layer, image).pads, (0, 0)]),
        )
        layer = replace(layer, config=layer.config | {"padding": "valid"})
    return stock.convolved(layer, _own(layer, "iq").of_signals(layer.graph, x), *_plain_parameters(layer))


@_hgq("QBatchNormalization", f"{stock.NORMALIZED} kq_conf bq_conf", keeps_mask=True)
def _batch_normalization(layer: Layer, x: Tensor) -> Tensor:
    gamma, beta, mean, variance = stock.statistics(layer)
    gains = gamma / np.sqrt(variance + np.float32(layer["epsilon"]))
    # Without a centre, HGQ2 adds 1.
    kernel, offsets = _parameters(layer, gains, (beta if layer["center"] else 1) - mean * gains)
    return scaled(x, stock.along_axes(layer, x, kernel.levels), stock.along_axes(layer, x, offsets))


@_hgq("QSum QMeanPow2", "axes scale keepdims")
def _sum(layer: Layer, x: Tensor) -> Tensor:
    sums = layers.total(layer.graph, x, layer["axes"], layer["keepdims"])
    return scaled(sums, np.float32(layer.get("scale", 2.0 ** round(math.log2(sums.size / x.size)))))


@_hgq("QAveragePow2")
def _average(layer: Layer, inputs: list[Tensor]) -> Tensor:
    sums = HANDLERS["Add"].compute(replace(layer, kind="Add"), inputs)
    return scaled(sums, 2.0 ** round(-math.log2(len(inputs))))


@_hgq("QEinsum", "equation")
def _einsum(layer: Layer, inputs: list[Tensor]) -> Tensor:
    return layers.einsum(layer.graph, layer["equation"], inputs[0], inputs[-1])


@_hgq(
    "QSoftmax",
    "axes axis stable exp_oq_conf exp_iq_conf inv_oq_conf inv_iq_conf allow_heterogeneous_table input_scaler",
    quantizes_inputs=False,
)
def _softmax(layer: Layer, x: Tensor) -> Tensor:
    return layer.graph.softmax(x)


def _in_numpy(layer: Layer, key: str) -> Callable[[Single], Single]:
    """One of the layer's activations, by running it as a graph."""
    graph = Network({"x": (1,)})
    if parse_function(layer.config.get(key)).name not in {*ACTIVATIONS, "hard_sigmoid"} - {
        "softmax",
        "log_softmax",
    }:
        raise InputError(f"its {key} is not supported in a table. Use one such as tanh.")
    function = graph.finish([activate(replace(layer, graph=graph), graph.inputs[0], key)])
    return lambda x: function.evaluate(x.reshape(-1, 1)).reshape(x.shape).astype(np.float32)


@_hgq(
    "QUnaryFunctionLUT QAffinedUnaryFunctionLUT",
    "activation allow_heterogeneous_table allow_heterogeneous_input",
    keeps_mask=True,
    quantizes_inputs=False,
)
def _function_table(layer: Layer, x: Tensor) -> Tensor:
    gain, offset = (
        layer.arrays("scale", "bias") if "Affined" in layer.kind else (np.float32(1), np.float32(0))
    )
    graph, inputs = layer.graph, _own(layer, "iq")
    if inputs.fracs is None or parse_function(layer["activation"]).name == "sigmoid":
        return activate(layer, scaled(inputs.of_signals(graph, x), gain, offset))
    function, outputs = _in_numpy(layer, "activation"), _own(layer, "oq")
    layer.config = layer.config | {"enable_oq": False}
    return inputs.tabulate(graph, x, lambda values: outputs.of_numbers(function(values * gain + offset)))


def _tables(
    layer: Layer, x: Tensor, labels: str, own: str, has_bias: bool, normalize: Callable[[Single], Single]
) -> Tensor:
    """Each term of `x` through a table, which is trained as a small network with weights along `own`."""
    hidden, outputs, roles = (
        _in_numpy(layer, "subnn_activation"),
        _own(layer, "toq"),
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

    return _own(layer, "iq").tabulate(layer.graph, x, function)


def _normalizer(layer: Layer, weights: Weights, count: int, shape: Any = -1) -> Callable[[Single], Single]:
    if not layer["batch_norm"]:
        return lambda values: values
    config = {key: layer[f"bn_{key}"] for key in ("center", "scale")}
    gamma, beta, mean, variance = stock.statistics(replace(layer, config=config, weights=weights))
    gains = gamma / np.sqrt(variance + np.float32(layer["bn_epsilon"]))
    return lambda values: (
        (values * gains.reshape(shape) + (beta - mean * gains).reshape(shape)) / np.float32(math.sqrt(count))
    )


@_hgq("QDenseT", f"{_TABLE} n_out use_bias", quantizes_inputs=False)
@_hgq("QConvT1D QConvT2D", f"{_TABLE} {stock.CONVOLUTION}", quantizes_inputs=False)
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


@_hgq("QEinsumDenseT", f"{_TABLE} equation output_shape bias_axes normalize_axes", quantizes_inputs=False)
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
