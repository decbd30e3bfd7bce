"""What each layer of hls4ml computes, before its result is assigned to the type of its output."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.hls4ml.arithmetic import Layer, Typed, Word
from tagforge.ir.fixed import MAX_BITS, Overflow, Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, require_size, scaled
from tagforge.taggers.graph.layers import Window
from tagforge.taggers.graph.nodes import Array

_F = TypeVar("_F", bound=Callable)
_LONGEST_TABLE = 1 << 20
_SELU = 1.0507009873554805, 1.6732632423543772

LAYERS: dict[str, Callable[..., Tensor]] = {}


def _layer(kinds: str) -> Callable[[_F], _F]:
    def enter(compute: _F) -> _F:
        LAYERS.update(dict.fromkeys(kinds.split(), compute))
        return compute

    return enter


@_layer("Reshape Repack Clone")
def _same(layer: Layer, x: Typed) -> Tensor:
    return x.tensor


@_layer("Dense")
def _dense(layer: Layer, x: Typed) -> Tensor:
    return layer.weighted_sums(Typed(x.tensor.reshape(-1, layer["n_in"], 1), x.word))


def _image(layer: Layer, x: Typed) -> tuple[Tensor, list[str], list[tuple[int, int]]]:
    """The input with its channels last, the names of its spatial axes, and their padding."""
    if layer.get("data_format", "channels_last") != "channels_last":
        raise InputError("its channels come first. Convert it with the channels last.")
    axes = ["height", "width"] if "in_height" in layer.attributes else ["width"]
    sides = {"height": ("top", "bottom"), "width": ("left", "right")}
    pads = [(layer.get(f"pad_{sides[axis][0]}", 0), layer.get(f"pad_{sides[axis][1]}", 0)) for axis in axes]
    return x.tensor.reshape(1, *(layer.get(f"in_{axis}", layer.get("n_in")) for axis in axes), -1), axes, pads


def _window(layer: Layer, axes: list[str], pads: list[tuple[int, int]], prefix: str) -> Window:
    if any(layer.get(key, 1) != 1 for key in ("dilation", "dilation_height", "dilation_width")):
        raise InputError(
            "hls4ml does not compute a dilated convolution. Give the model from which it converted."
        )
    size, strides = ([layer[f"{name}_{axis}"] for axis in axes] for name in (prefix, "stride"))
    return Window(size, strides, [1] * len(axes), pads)


@_layer("Conv1D Conv2D PointwiseConv1D PointwiseConv2D Conv2DBatchnorm DepthwiseConv1D DepthwiseConv2D")
def _convolution(layer: Layer, x: Typed) -> Tensor:
    image, axes, pads = _image(layer, x)
    patches = _window(layer, axes, pads, "filt").patches(image)
    groups = image.shape[-1] if layer.kind.startswith("Depthwise") else 1
    return layer.weighted_sums(
        Typed(patches.reshape(-1, np.prod(patches.shape[-2:]) // groups, groups), x.word), groups=groups
    )


@_layer("BatchNormalization ApplyAlpha")
def _scaling(layer: Layer, x: Typed) -> Tensor:
    (gains, word), shape = layer.weights("scale"), x.tensor.shape
    return scaled(
        layer.products(x, np.resize(gains, shape), word), 1.0, np.resize(layer.weights("bias")[0], shape)
    )


@_layer("BatchNormalizationQuantizedTanh")
def _thresholds(layer: Layer, x: Typed) -> Tensor:
    def above(name: str, or_equal: bool = False) -> Tensor:
        shifted = scaled(x.tensor, 1.0, -np.resize(layer.weights(name)[0], x.tensor.shape))
        return layers.is_positive(layer.graph, shifted, or_equal)

    if layer["quantize"] == 2:
        return above("threshold", True)
    return layers.choose(layer.graph, above("threshold_hi"), 1.0, scaled(above("threshold_lo"), 1.0, -1.0))


@_layer("Pooling1D Pooling2D")
def _pooling(layer: Layer, x: Typed) -> Tensor:
    image, axes, pads = _image(layer, x)
    window = _window(layer, axes, pads, "pool")
    patches, inside = (
        np.moveaxis(window.patches(y), -2, -1) for y in (image, as_tensor(np.ones(image.shape)))
    )
    if layer["pool_op"] == "Max":
        # The padding has only its top bit set.
        fill = x.word.cast(2.0 ** (x.word.bits - x.word.frac - 1) * (-1 if x.word.signed else 1))
        patches = np.where(inside["offset"] > 0, patches, as_tensor(fill))
    counts = patches.shape[-1] if layer.get("count_pad") else inside["offset"].sum(axis=-1)
    return _pooled(layer, Typed(patches, x.word), counts)


@_layer("GlobalPooling1D GlobalPooling2D")
def _global_pooling(layer: Layer, x: Typed) -> Tensor:
    cells = x.tensor.reshape(-1, layer["n_filt"]).T
    return _pooled(layer, Typed(cells, x.word), cells.shape[1])


def _pooled(layer: Layer, cells: Typed, counts: Any) -> Tensor:
    accumulator, is_streamed = layer.word("accum"), layer.is_streamed
    if layer["pool_op"] == "Max":
        terms = layer.cast(cells.tensor, accumulator) if is_streamed else cells.tensor
        return layer.cast(layers.largest(layer.graph, terms, [-1]), accumulator)
    reach = cells.tensor.shape[-1] * np.abs(cells.word.limits).max()
    sums = layer.accumulated(cells.tensor, accumulator, reach, 0.0, not is_streamed, is_streamed)
    return layer.quotient(Typed(sums, accumulator), counts)


@_layer("Merge")
def _merge(layer: Layer, a: Typed, b: Typed) -> Tensor:
    graph, size = layer.graph, max(a.tensor.size, b.tensor.size)
    x, y = np.resize(a.tensor, size), np.resize(b.tensor, size)
    merges: dict[str, Callable[[], Tensor]] = {
        "add": lambda: layers.add(graph, x, y),
        "subtract": lambda: layers.subtract(graph, x, y),
        "multiply": lambda: graph.product(x, y),
        "average": lambda: scaled(layers.add(graph, x, y), 0.5),
        "maximum": lambda: layers.maximum(graph, x, y),
        "minimum": lambda: layers.maximum(graph, x, y, largest=False),
    }
    if layer["op"].lower() not in merges:
        raise InputError(
            f"the bits of its {layer['op']} are not known. Give the model from which it converted."
        )
    return merges[layer["op"].lower()]()


@_layer("Dot")
def _dot(layer: Layer, a: Typed, b: Typed) -> Tensor:
    if {a.word.kind, b.word.kind} != {"Fixed"}:
        raise InputError("it multiplies binary or integer values. Give its inputs ap_fixed types.")
    reach = a.tensor.size * np.abs(np.outer(a.word.limits, b.word.limits)).max()
    return layer.accumulated(layer.graph.product(a.tensor, b.tensor), layer.word("accum"), reach)


@_layer("Concatenate")
def _concatenate(layer: Layer, a: Typed, b: Typed) -> Tensor:
    return np.concatenate([a.tensor, b.tensor], layer["axis"])


@_layer("Transpose")
def _transpose(layer: Layer, x: Typed) -> Tensor:
    return x.tensor[0].transpose(layer["perm"])


@_layer("Broadcast")
def _broadcast(layer: Layer, x: Typed) -> Tensor:
    return np.broadcast_to(x.tensor[0], [size for size in layer["target_shape"] if size])


@_layer("ZeroPadding1D ZeroPadding2D")
def _zero_padding(layer: Layer, x: Typed) -> Tensor:
    image, _, pads = _image(layer, x)
    return layers.padded(image, [(0, 0), *pads, (0, 0)])


@_layer("Resize")
def _resize(layer: Layer, x: Typed) -> Tensor:
    if layer.get("algorithm", "nearest") != "nearest":
        raise InputError("only the algorithm 'nearest' is supported. Use that.")
    image, axes, _ = _image(layer, x)
    for k, axis in enumerate(axes, 1):
        require_size(image.size, size := layer[f"out_{axis}"])
        image = image.take(np.arange(size) * image.shape[k] // size, k)
    return image


@_layer("Embedding")
def _embedding(layer: Layer, x: Typed) -> Tensor:
    return layers.embedding(layer.graph, x.tensor, layer.weights("embeddings")[0])


@_layer("FixedPointQuantizer")
def _quantizer(layer: Layer, x: Typed) -> Tensor:
    signs, bits, integers = (np.asarray(part, np.float64) for part in layer["mask_kbi"])
    overflow, top = Overflow[layer["SAT"]], np.exp2(bits - signs)
    low, high = np.array([-signs * (top - (overflow is Overflow.SAT_SYM)), top - 1]) * (bits > 0)
    return layer.graph.quantize(
        x.tensor, bits - integers, low, high, Rounding[layer["RND"]], overflow is Overflow.WRAP
    )


@_layer("UnaryLUT")
def _table(layer: Layer, x: Typed) -> Tensor:
    table, word = layer.weights("table")
    words = np.arange(checks.count(1 << x.word.bits, "entries in a table", _LONGEST_TABLE)) - (
        x.word.signed << x.word.bits - 1
    )
    grid: Array = np.ldexp(words, -x.word.frac)
    return layer.look_up(x.tensor, grid, lambda _: table[words % len(words)], word)


def _single(numbers: Any) -> Any:
    return np.asarray(numbers, np.float32)


def _exp(x: Array) -> Any:
    return _single(np.exp(x))


# For each activation: half the range that its table covers, and its entries as the C++ computes them.
_TABLES: dict[str, tuple[int, Callable[[Array], Any]]] = {
    "sigmoid": (8, lambda x: 1 / (1 + _exp(-x))),
    "tanh": (4, lambda x: _single(np.tanh(x))),
    "softplus": (8, lambda x: _single(np.log(_exp(x).astype(np.float64) + 1))),
    "softsign": (8, lambda x: _single(x / (np.abs(x) + 1))),
}


def _tabulated(layer: Layer, x: Typed, low: float, high: float, function: Callable[[Array], Any]) -> Tensor:
    """Its index is rounded towards 0, and the table begins at whichever of `low` and `high` comes first."""
    size = checks.count(layer["table_size"], "entries in a table", _LONGEST_TABLE)
    per_unit, first = size / (high - low), low * size / (high - low)
    index = layer.graph.quantize(scaled(x.tensor, per_unit), 0, first, first + size - 1, Rounding.TRN_ZERO)
    grid = first + np.arange(size, dtype=np.float64)
    return layer.look_up(index, grid, lambda k: function(k / per_unit), layer.word("table"))


@_layer("Activation ParametrizedActivation PReLU HardActivation TernaryTanh")
def _activation(layer: Layer, x: Typed) -> Tensor:
    graph, name = layer.graph, layer["activation"].lower().replace("_", "")
    if name in _TABLES:
        return _tabulated(layer, x, -_TABLES[name][0], *_TABLES[name])
    if name in ("linear", "relu", "relu6", "relu1"):
        return x.tensor if name == "linear" else graph.clip(x.tensor, 0.0, float(name[4:] or np.inf))
    if name in ("hardsigmoid", "hardtanh"):
        y = layers.hard_sigmoid(
            graph, x.tensor, *(float(layer.word(key).cast(layer[key])) for key in ("slope", "shift"))
        )
        return y if name == "hardsigmoid" else scaled(y, 2.0, -1.0)
    if name == "binarytanh":
        y = layers.is_positive(graph, x.tensor, or_zero=True)
        return y if (layer.word("result").bits, layer.word("result").frac) == (1, 0) else scaled(y, 2.0, -1.0)
    if name == "ternarytanh":
        return graph.staircase(layer.cast(scaled(x.tensor, 2.0), x.word), lambda y: (y > 1) * 1 - (y <= -1))
    if name == "prelu":
        return layers.leaky_relu(graph, x.tensor, layer.weights("param")[0].reshape(x.tensor.shape))
    if name == "selu":
        gain = (x.word if layer.is_streamed else Word(False, 16, 15)).cast(_SELU[0])
        below = _tabulated(
            layer, x, 0, -8, lambda y: _single(_SELU[0] * (_SELU[1] * (_exp(y).astype(np.float64) - 1)))
        )
        return layers.add(graph, scaled(graph.clip(x.tensor), gain), below)
    parameter = layer.word("param").cast(layer["activ_param"]) if "activ_param" in layer.attributes else 1.0
    if name == "leakyrelu":
        return layers.leaky_relu(graph, x.tensor, parameter)
    if name == "thresholdedrelu":
        return graph.product(x.tensor, layers.is_positive(graph, scaled(x.tensor, 1.0, -parameter)))
    if name == "elu":
        below = _tabulated(layer, x, 0, -8, lambda y: _single(_exp(y).astype(np.float64) - 1))
        return layers.add(graph, graph.clip(x.tensor), scaled(below, parameter))
    raise InputError(
        f"the bits of its {layer['activation']} are not known. Give the model from which it converted."
    )


@_layer("Softmax")
def _softmax(layer: Layer, x: Typed) -> Tensor:
    graph, how, accumulator = layer.graph, layer["implementation"], layer.word("accum")
    if how not in ("stable", "latency"):
        raise InputError(f"the implementation {how!r} is not supported. Use 'stable' or 'latency'.")
    exp_size, inverse_size = (
        int(layer.get(f"{name}_table_size", layer["table_size"])) for name in ("exp", "inv")
    )
    count = (
        x.tensor.shape[-1]
        if layer.is_streamed
        else x.tensor.size // layer.get("n_outer", 1) // layer.get("n_inner", 1)
    )
    slices, word = (
        x.tensor.reshape(-1, count, 1 if layer.is_streamed else layer.get("n_inner", 1)).swapaxes(1, 2),
        x.word,
    )
    if how == "stable":
        if "inp_norm_t" in layer.attributes:
            word = layer.word("inp_norm")
        else:
            word = Word(False, word.bits - word.signed, word.frac)
            exp_size = min(inverse_size, 1 << word.bits) if x.word.signed else exp_size
        below = layers.subtract(graph, layers.largest(graph, slices, [-1], True), slices)
        # It is never negative. Said so, it need not fill a word that is too wide for any wire.
        slices = layer.cast(graph.clip(below) if word.bits >= MAX_BITS else below, word)
    gain = np.float32(layer.get("exp_scale", 1.0)) * (-1 if how == "stable" else 1)
    exps = _by_top_bits(
        layer,
        Typed(slices, word),
        exp_size,
        lambda y: _exp((_single(y) * gain).astype(np.float64)),
        "exp_table",
    )
    exps = layer.cast(exps, accumulator)
    summed = layer.word(
        "exp_table" if layer["inv_inp_t"]["state"]["name"] == "model_default_t" else "inv_inp"
    )
    sums = layer.cast(_balanced_sums(layer, exps, accumulator), summed)
    inverses = _by_top_bits(layer, Typed(sums, summed), inverse_size, lambda y: 1 / _single(y), "inv_table")
    return graph.product(exps, inverses[..., None]).swapaxes(1, 2)


def _by_top_bits(layer: Layer, x: Typed, size: int, function: Callable[[Array], Any], table: str) -> Tensor:
    bits = (checks.count(size, "entries in a table", _LONGEST_TABLE) - 1).bit_length()
    if bits > x.word.bits:
        raise InputError("a table has more entries than its input has values. Lower its table_size.")
    top = replace(
        x.word,
        bits=bits,
        frac=x.word.frac - x.word.bits + bits,
        rounding=Rounding.TRN,
        overflow=Overflow.WRAP,
    )
    grid = np.ldexp(np.arange(top.words[0], top.words[1] + 1), -top.frac)
    return layer.look_up(layer.cast(x.tensor, top), grid, function, layer.word(table))


def _balanced_sums(layer: Layer, terms: Tensor, word: Word) -> Tensor:
    """Along the last axis, in the tree of hls4ml's `reduce`."""
    if terms.shape[-1] == 1:
        return terms[..., 0]
    halves = np.split(terms, [1 << (terms.shape[-1] - 1).bit_length() - 1], -1)
    return layer.cast(layers.add(layer.graph, *(_balanced_sums(layer, half, word) for half in halves)), word)
