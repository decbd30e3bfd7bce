"""What each ONNX and QONNX operator computes, on tensors of the graph and on constants."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.network import Network
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, require_size, scaled
from tagforge.taggers.graph.layers import Kernel, Window
from tagforge.taggers.graph.nodes import rounded

# A tensor of the graph, a constant, or a constant that a quantizer has split into levels and scales.
Value = np.ndarray | Kernel
_F = TypeVar("_F", bound=Callable)
_ROUNDINGS = {
    **dict.fromkeys(("ROUND", "HALF_EVEN"), Rounding.RND_CONV),
    **{
        "FLOOR": Rounding.TRN,
        "DOWN": Rounding.TRN_ZERO,
        "HALF_UP": Rounding.RND_INF,
        "HALF_DOWN": Rounding.RND_ZERO,
    },
}
_WINDOW = "auto_pad dilations kernel_shape pads strides"


class Operator(NamedTuple):
    """`on_constants` is the same in NumPy. One that only `moves` values takes any array alike."""

    compute: Callable[..., Any]
    settings: frozenset[str]
    on_constants: Callable[..., Any] | None
    moves: bool


OPERATORS: dict[str, Operator] = {}


def _operator(
    kinds: str, settings: str = "", on_constants: Any = None, moves: bool = False
) -> Callable[[_F], _F]:
    def enter(compute: _F) -> _F:
        operator = Operator(compute, frozenset(settings.split()), on_constants, moves)
        OPERATORS.update(dict.fromkeys(kinds.split(), operator))
        return compute

    return enter


@dataclass(frozen=True)
class Operation:
    """One node. `batch` is the number of rows that the file was exported for; here there is one."""

    graph: Network
    kind: str
    settings: dict[str, Any]
    opset: int
    batch: Any
    has_channels_last: bool
    n_results: int

    def get(self, key: str, default: Any = None) -> Any:
        return self.settings.get(key, default)

    def run(self, operands: list[Any]) -> list[Value]:
        operator, first = OPERATORS[self.kind], next(iter(operands), None)
        if operator.moves and isinstance(first, Kernel) and not any(map(is_tensor, operands)):
            parts = (self.run([np.broadcast_to(part, first.levels.shape), *operands[1:]]) for part in first)
            return [Kernel(*pair) for pair in zip(*parts, strict=True)]
        is_weighted = self.kind in ("MatMul", "Gemm", "Conv")
        operands = [x.weights if isinstance(x, Kernel) and not is_weighted else x for x in operands]
        if operator.on_constants and not any(map(is_tensor, operands)):
            arrays = [x.weights if isinstance(x, Kernel) else x for x in operands]
            require_size(*(np.broadcast_shapes(*map(np.shape, arrays)) if not is_weighted else ()))
            return [np.asarray(operator.on_constants(*arrays))]
        results = operator.compute(self, *operands)
        return [
            x if isinstance(x, Kernel) else np.asarray(x)
            for x in (results if isinstance(results, list) else [results])
        ]

    def given(self, operand: Any, key: str, default: Any = None) -> Any:
        """A constant that later versions pass as an operand and earlier ones as an attribute."""
        if is_tensor(operand):
            raise InputError(f"its {key} is computed from the inputs. Export it as a constant.")
        return self.get(key, default) if operand is None else operand.tolist()

    def on_images(self, x: Tensor, compute: Callable[[Tensor], Tensor]) -> Tensor:
        x = as_tensor(x)
        return compute(x) if self.has_channels_last else np.moveaxis(compute(np.moveaxis(x, 1, -1)), -1, 1)

    def window(self, image: Tensor, size: list[int]) -> Window:
        rank = len(size)
        window = Window(size, self.get("strides", [1] * rank), self.get("dilations", [1] * rank))
        if (mode := self.get("auto_pad", "NOTSET")).startswith("SAME"):
            pads = window.same(image).pads
            return window._replace(pads=pads if mode == "SAME_UPPER" else [pad[::-1] for pad in pads])
        before, after = np.reshape(self.get("pads", [0] * 2 * rank), (2, rank))
        if self.get("ceil_mode"):
            if self.get("count_include_pad"):
                raise InputError("ceil_mode with count_include_pad is not supported. Leave one out.")
            # One more window fits, if it starts within the image.
            lengths = np.array(image.shape[1:-1]) + before
            extra = -(lengths + after - window.reach) % window.strides
            after = after + extra * (after + extra < window.reach)
        return window._replace(pads=list(zip(before.tolist(), after.tolist(), strict=True)))


def _quotient(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def _each(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda op, *operands: function(op.graph, *map(as_tensor, operands))


def _extremum(largest: bool) -> Callable[..., Tensor]:
    return lambda op, *operands: reduce(partial(layers.maximum, op.graph, largest=largest), operands)


def _compared(sign: float, or_equal: bool) -> Callable[..., Tensor]:
    return _each(
        lambda graph, a, b: layers.is_positive(graph, scaled(layers.subtract(graph, a, b), sign), or_equal)
    )


def _whole(rounding: Rounding, sign: float = 1.0) -> Callable[..., Tensor]:
    return _each(lambda graph, x: scaled(graph.quantize(scaled(x, sign), 0, -np.inf, np.inf, rounding), sign))


_ELEMENTWISE: dict[str, tuple[Callable[..., Tensor], Any]] = {
    "Add Sum": (_each(layers.add), lambda *arrays: reduce(np.add, arrays)),
    "Sub": (_each(layers.subtract), np.subtract),
    "Mul": (_each(layers.multiply), np.multiply),
    "Div": (_each(layers.divide), _quotient),
    "Pow": (_each(layers.power), np.power),
    "Mean": (_each(lambda graph, *all: scaled(layers.add(graph, *all), 1 / len(all))), None),
    "Max Or": (_extremum(True), lambda *arrays: reduce(np.maximum, arrays)),
    "Min And": (_extremum(False), lambda *arrays: reduce(np.minimum, arrays)),
    "Neg": (_each(lambda graph, x: scaled(x, -1.0)), np.negative),
    "Not": (_each(lambda graph, x: scaled(x, -1.0, 1.0)), np.logical_not),
    "Abs": (_each(lambda graph, x: layers.leaky_relu(graph, x, -1.0)), np.abs),
    "Sign": (_each(lambda graph, x: graph.staircase(x, np.sign)), np.sign),
    "Floor": (_whole(Rounding.TRN), np.floor),
    "Ceil": (_whole(Rounding.TRN, -1.0), np.ceil),
    "Round": (_whole(Rounding.RND_CONV), np.round),
    "Greater": (_compared(1, False), np.greater),
    "GreaterOrEqual": (_compared(1, True), np.greater_equal),
    "Less": (_compared(-1, False), np.less),
    "LessOrEqual": (_compared(-1, True), np.less_equal),
    "Equal": (
        _each(lambda graph, a, b: graph.staircase(layers.subtract(graph, a, b), lambda v: v == 0)),
        np.equal,
    ),
    "Where": (_each(layers.choose), np.where),
    "Relu": (_each(Network.clip), lambda x: np.maximum(x, 0)),
    "Sigmoid": (_each(Network.sigmoid), lambda x: 1 / (1 + np.exp(-x))),
    "HardSwish": (_each(layers.hard_swish), None),
    "Log": (_each(layers.logarithm), np.log),
    **{
        kind: (_each(partial(Network.function, function=kind.lower())), getattr(np, kind.lower(), None))
        for kind in ("Tanh", "Softsign", "Softplus", "Mish", "Erf", "Exp", "Sqrt", "Reciprocal")
    },
}
for _kinds, (_compute, _on_constants) in _ELEMENTWISE.items():
    _operator(_kinds, "broadcast" * (_kinds.split()[0] in ("Add", "Sub", "Mul", "Div")), _on_constants)(
        _compute
    )

_operator("LeakyRelu", "alpha")(
    lambda op, x: layers.leaky_relu(op.graph, x, np.float32(op.get("alpha", 0.01)))
)
_operator("PRelu")(lambda op, x, slopes: layers.leaky_relu(op.graph, x, np.array(op.given(slopes, "slope"))))
_operator("Elu", "alpha")(lambda op, x: layers.elu(op.graph, x, op.get("alpha", 1.0)))
_operator("Selu", "alpha gamma")(
    lambda op, x: layers.elu(op.graph, x, op.get("alpha", 1.6732632), op.get("gamma", 1.0507010))
)
_operator("Gelu", "approximate")(
    lambda op, x: op.graph.function(x, "gelu_tanh" if op.get("approximate") == "tanh" else "gelu")
)
_operator("Softmax LogSoftmax", "axis")(lambda op, x: op.graph.softmax(x))


@_operator("HardSigmoid", "alpha beta")
def _hard_sigmoid(op: Operation, x: Tensor) -> Tensor:
    result = layers.hard_sigmoid(op.graph, x, op.get("alpha", 0.2), op.get("beta", 0.5))
    return op.graph.probabilities(x, result, "hard sigmoid")


@_operator("Clip", "min max")
def _clip(op: Operation, x: Any, low: Any = None, high: Any = None) -> Any:
    low, high = (
        np.asarray(end, float) for end in (op.given(low, "min", -np.inf), op.given(high, "max", np.inf))
    )
    low, high = (np.where(np.abs(end) > 1e38, end * np.inf, end) for end in (low, high))
    return op.graph.clip(x, low, high) if is_tensor(x) else np.clip(x, low, high).astype(x.dtype)


@_operator("Cast", "to saturate")
@_operator("CastLike", "saturate")
def _cast(op: Operation, x: Any, like: Any = None) -> Any:
    import onnx

    kind = (
        onnx.helper.tensor_dtype_to_np_dtype(op.get("to"))
        if like is None
        else np.dtype(np.float32 if is_tensor(like) else like.dtype)
    )
    if not is_tensor(x):
        return x.astype(kind)
    if kind.kind == "b":
        return layers.is_nonzero(op.graph, x)
    return op.graph.quantize(x, 0, -np.inf, np.inf, Rounding.TRN_ZERO) if kind.kind in "iu" else x


def _kernel(x: Any) -> Any:
    return x if is_tensor(x) or isinstance(x, Kernel) else Kernel(x)


def _moved(x: Any, move: Callable[[np.ndarray], np.ndarray]) -> Any:
    return (
        Kernel(*(move(np.broadcast_to(part, x.levels.shape)) for part in x))
        if isinstance(x, Kernel)
        else move(x)
    )


@_operator("MatMul", on_constants=np.matmul)
def _matmul(op: Operation, a: Any, b: Any) -> Tensor:
    a, b = _kernel(a), _kernel(b)
    rows, columns = (
        label if (x if is_tensor(x) else x.levels).ndim > 1 else "" for x, label in ((a, "i"), (b, "k"))
    )
    if is_tensor(a):
        return layers.einsum(op.graph, f"...{rows}j,...j{columns}->...{rows}{columns}", a, b)
    return layers.einsum(op.graph, f"...j{columns},...{rows}j->...{rows}{columns}", b, a)


@_operator("Gemm", "alpha beta transA transB broadcast")
def _gemm(op: Operation, a: Any, b: Any, c: Any = None) -> Tensor:
    a, b = (_moved(x, np.transpose) if op.get(key) else x for x, key in ((a, "transA"), (b, "transB")))
    bias = as_tensor(0.0 if c is None else c.weights if isinstance(c, Kernel) else c)
    return layers.add(
        op.graph, scaled(_matmul(op, a, b), op.get("alpha", 1.0)), scaled(bias, op.get("beta", 1.0))
    )


@_operator("Einsum", "equation")
def _einsum(op: Operation, *operands: Any) -> Tensor:
    given, arrow, result = op.get("equation").partition("->")
    order = slice(None, None, 1 if is_tensor(operands[0]) else -1)
    equation = ",".join(given.split(",")[order]) + arrow + result
    return layers.einsum(op.graph, equation, operands[order][0], _kernel(operands[order][-1]))


@_operator("Conv", f"{_WINDOW} group")
def _convolution(op: Operation, x: Tensor, weights: Any, bias: Any = None) -> Tensor:
    if is_tensor(weights) or is_tensor(bias):
        raise InputError("its weights are computed from the inputs. Export them as constants.")
    # From filters × channels × cells, or filters × cells × channels.
    kernel = _moved(
        _kernel(weights), lambda w: np.moveaxis(w if op.has_channels_last else np.moveaxis(w, 1, -1), 0, -1)
    )
    offsets = 0.0 if bias is None else _kernel(bias).weights

    def compute(image: Tensor) -> Tensor:
        window = op.window(image, list(kernel.levels.shape[:-2]))
        return scaled(layers.convolve(op.graph, image, kernel, window), 1.0, offsets)

    return op.on_images(x, compute)


@_operator("MaxPool", f"{_WINDOW} ceil_mode storage_order")
@_operator("AveragePool", f"{_WINDOW} ceil_mode count_include_pad")
def _pooling(op: Operation, x: Tensor) -> Tensor:
    def compute(image: Tensor) -> Tensor:
        window = op.window(image, op.get("kernel_shape"))
        if op.kind == "AveragePool":
            return layers.average_pool(op.graph, image, window, bool(op.get("count_include_pad")))
        return layers.max_pool(op.graph, image, window)

    return op.on_images(x, compute)


_REDUCTIONS = {"Sum": layers.total, "Mean": layers.mean, "Max": layers.largest, "Min": layers.smallest}


@_operator("GlobalAveragePool GlobalMaxPool")
def _global_pooling(op: Operation, x: Tensor) -> Tensor:
    return _REDUCTIONS["Max" if "Max" in op.kind else "Mean"](op.graph, x, range(2, x.ndim), True)


@_operator("ReduceSum ReduceMean ReduceMax ReduceMin ReduceSumSquare", "axes keepdims noop_with_empty_axes")
def _reduction(op: Operation, x: Any, axes: Any = None) -> Tensor:
    x, axes = as_tensor(x), op.given(axes, "axes")
    if not axes and op.get("noop_with_empty_axes"):
        return x
    x = op.graph.product(x, x) if op.kind.endswith("Square") else x
    reduction = _REDUCTIONS[op.kind.removeprefix("Reduce").removesuffix("Square")]
    return reduction(op.graph, x, np.ravel(axes or range(x.ndim)).tolist(), bool(op.get("keepdims", 1)))


@_operator("BatchNormalization", "epsilon momentum spatial is_test training_mode")
def _batch_normalization(op: Operation, x: Tensor, gamma: Any, beta: Any, mean: Any, variance: Any) -> Tensor:
    if op.get("training_mode") or not op.get("spatial", 1):
        raise InputError("it is exported for training. Call model.eval() first.")
    gains = gamma / np.sqrt(variance.astype(np.float64) + op.get("epsilon", 1e-5))
    return op.on_images(x, lambda image: scaled(image, gains, beta - mean * gains))


@_operator("Identity", moves=True)
@_operator("Dropout", "ratio seed is_test", moves=True)
def _identity(op: Operation, x: Any, ratio: Any = None, is_training: Any = None) -> Any:
    if is_training:
        raise InputError("it is exported for training. Call model.eval() first.")
    return x


@_operator("Constant", "value value_float value_floats value_int value_ints")
def _constant(op: Operation) -> Any:
    return np.asarray(*op.settings.values())


@_operator("ConstantOfShape", "value")
def _constant_of_shape(op: Operation, shape: Any) -> Any:
    require_size(*op.given(shape, "shape"))
    return np.broadcast_to(op.get("value", np.zeros(1, np.float32)).ravel()[0], shape)


@_operator("Shape", "start end")
def _shape(op: Operation, x: Any) -> Any:
    return np.array(x.shape[op.get("start") : op.get("end")], np.int64)


@_operator("Reshape", "allowzero", moves=True)
def _reshape(op: Operation, x: Any, shape: Any) -> Any:
    sizes = [x.shape[k] if size == 0 else size for k, size in enumerate(op.given(shape, "shape"))]
    if is_tensor(x) and isinstance(op.batch, int) and sizes[0] % op.batch == 0 and math.prod(sizes) != x.size:
        sizes[0] //= op.batch
    return x.reshape(sizes)


_operator("Flatten", "axis", moves=True)(lambda op, x: x.reshape(math.prod(x.shape[: op.get("axis", 1)]), -1))
_operator("Transpose", "perm", moves=True)(lambda op, x: x.transpose(op.get("perm")))
_operator("Unsqueeze", "axes", moves=True)(lambda op, x, axes=None: np.expand_dims(x, op.given(axes, "axes")))


@_operator("Squeeze", "axes", moves=True)
def _squeeze(op: Operation, x: Any, axes: Any = None) -> Any:
    if (chosen := op.given(axes, "axes")) is not None:
        return x.squeeze(tuple(np.ravel(chosen)))
    return x.squeeze()[None] if is_tensor(x) and op.batch != 1 else x.squeeze()


@_operator("Concat", "axis")
def _concatenate(op: Operation, *operands: Any) -> Any:
    return np.concatenate(
        list(map(as_tensor, operands)) if any(map(is_tensor, operands)) else operands, op.get("axis")
    )


@_operator("Split", "axis split num_outputs", moves=True)
def _split(op: Operation, x: Any, sizes: Any = None) -> list[Any]:
    axis = op.get("axis", 0)
    sizes = op.given(sizes, "split") or [-(-x.shape[axis] // op.n_results)] * op.n_results
    return np.split(x, np.cumsum(sizes)[:-1], axis)


@_operator("Slice", "starts ends axes", moves=True)
def _slice(
    op: Operation, x: Any, starts: Any = None, ends: Any = None, axes: Any = None, steps: Any = None
) -> Any:
    starts, key = op.given(starts, "starts"), [slice(None)] * x.ndim
    parts = starts, op.given(ends, "ends"), op.given(steps, "steps", [1] * len(starts))
    for axis, part in zip(op.given(axes, "axes", range(len(starts))), map(slice, *parts), strict=True):
        key[axis] = part
    return x[tuple(key)]


@_operator("Gather", "axis", moves=True)
def _gather(op: Operation, x: Any, indices: Any) -> Any:
    if not is_tensor(indices):
        require_size(indices.size, x.size // x.shape[op.get("axis", 0)])
        return x.take(indices, op.get("axis", 0))
    if is_tensor(x) or op.get("axis", 0):
        raise InputError("its indices are computed from the inputs. Only an embedding may do that.")
    return layers.embedding(op.graph, indices, x.reshape(len(x), -1)).reshape(*indices.shape, *x.shape[1:])


@_operator("Expand", moves=True)
def _expand(op: Operation, x: Any, shape: Any) -> Any:
    require_size(*(whole := np.broadcast_shapes(x.shape, op.given(shape, "shape"))))
    return np.broadcast_to(x, whole)


@_operator("Tile", moves=True)
def _tile(op: Operation, x: Any, repeats: Any) -> Any:
    require_size(x.size, *op.given(repeats, "repeats"))
    return np.tile(x, repeats)


@_operator("Pad", "mode pads value")
def _pad(op: Operation, x: Any, pads: Any = None, value: Any = None, axes: Any = None) -> Tensor:
    pairs, fill = np.zeros((x.ndim, 2), int), np.asarray(op.given(value, "value", 0.0))
    pairs[op.given(axes, "axes", slice(None))] = np.reshape(op.given(pads, "pads"), (2, -1)).T
    return scaled(
        layers.padded(scaled(as_tensor(x), 1.0, -fill), pairs.tolist(), op.get("mode", "constant")), 1.0, fill
    )


@_operator(
    "Resize",
    "mode coordinate_transformation_mode nearest_mode cubic_coeff_a exclude_outside extrapolation_value",
)
@_operator("Upsample", "mode scales")
def _resize(op: Operation, x: Tensor, *operands: Any) -> Tensor:
    given = [array for array in operands if array is not None and array.size] or [np.array(op.get("scales"))]
    factors = np.array(op.given(given[-1], "scales")) / (x.shape if given[-1].dtype.kind == "i" else 1)
    rule = (
        op.get("coordinate_transformation_mode", "half_pixel"),
        op.get("nearest_mode", "round_prefer_floor"),
    )
    repeats = rule in (
        ("asymmetric", "floor"),
        ("half_pixel", "round_prefer_floor"),
        ("half_pixel", "round_prefer_ceil"),
    )
    if op.get("mode", "nearest") != "nearest" or (factors % 1).any() or not repeats:
        raise InputError("only repeating each pixel a whole number of times is supported. Use 'nearest'.")
    require_size(x.size, *factors.astype(int).tolist())
    return reduce(lambda y, axis: np.repeat(y, int(factors[axis]), axis), range(x.ndim), x)


def _quantized(op: Operation, x: Any, scale: Any, zero: Any, low: Any, high: Any, mode: str) -> Any:
    """round(x / scale + zero), between `low` and `high`."""
    op.graph.mark_quantized()
    if any(map(is_tensor, (scale, zero, low, high))):
        raise InputError("its scale is computed from the inputs. Export it as a constant.")
    if mode.upper() not in (*_ROUNDINGS, "CEIL"):
        raise InputError(f"the rounding mode {mode} is not supported. Use ROUND or FLOOR.")
    sign, rounding = -1 if mode.upper() == "CEIL" else 1, _ROUNDINGS.get(mode.upper(), Rounding.TRN)
    low, high = (low, high) if sign > 0 else (-high, -low)
    if not is_tensor(x):
        return sign * np.clip(rounded(sign * (x / scale + zero), rounding), low, high)
    shifted = scaled(layers.divide(op.graph, x, scale), sign, sign * zero)
    return scaled(op.graph.quantize(shifted, 0, low, high, rounding), sign)


def _dequantized(words: Any, scale: Any, zero: Any) -> Value:
    zero = np.asarray(zero, np.float64)
    return scaled(scaled(words, 1.0, -zero), scale) if is_tensor(words) else Kernel(words - zero, scale)


def _signs(op: Operation, x: Any) -> Any:
    op.graph.mark_quantized()
    return op.graph.staircase(x, partial(_signs, op)) if is_tensor(x) else np.where(x >= 0, 1.0, -1.0)


def _word_limits(op: Operation, bits: Any) -> tuple[Any, Any]:
    signed, narrow = op.get("signed", 1), op.get("narrow", 0)
    top = 2.0 ** (np.asarray(op.given(bits, "bit width")) - signed)
    return (narrow - top) * signed, top - 1 - narrow * (not signed)


@_operator("qonnx.Quant qonnx.IntQuant", "signed narrow rounding_mode")
def _quant(op: Operation, x: Any, scale: Any, zero: Any, bits: Any) -> Value:
    if np.all(bits == 1) and op.get("signed", 1):
        return _dequantized(
            _signs(op, scaled(x, 1 / scale, zero) if is_tensor(x) else x / scale + zero), scale, zero
        )
    words = _quantized(op, x, scale, zero, *_word_limits(op, bits), op.get("rounding_mode", "ROUND"))
    return _dequantized(words, scale, zero)


_operator("qonnx.BipolarQuant")(lambda op, x, scale: _dequantized(_signs(op, x), scale, 0))


@_operator("qonnx.Trunc", "signed narrow rounding_mode")
def _trunc(op: Operation, x: Any, scale: Any, zero: Any, bits: Any, *others: Any) -> Value:
    """Its first version has no scale for the result, and does not saturate."""
    words, mode = _quantized(op, x, scale, zero, -np.inf, np.inf, "ROUND"), op.get("rounding_mode", "FLOOR")
    if len(others) == 1:
        return _dequantized(
            _quantized(op, words, 2.0 ** (bits - others[0]), 0, -np.inf, np.inf, mode), scale, zero
        )
    step = 2 ** np.round(np.log2(others[0] / scale))
    return _dequantized(
        _quantized(op, words, step, 0, *_word_limits(op, others[1]), mode), others[0], zero / step
    )


@_operator("qonnx.MultiThreshold", "out_dtype out_scale out_bias data_layout")
def _multi_threshold(op: Operation, x: Tensor, thresholds: Any) -> Tensor:
    op.graph.mark_quantized()
    axis = -1 if op.get("data_layout", "").endswith("C") else 1
    channels = np.moveaxis(x, axis, 0)
    edges = np.broadcast_to(np.sort(thresholds).astype(np.float64), (len(channels), thresholds.shape[1]))
    levels = np.tile(np.arange(edges.shape[1] + 1.0), (len(edges), 1))
    counts = op.graph.steps(channels.reshape(len(edges), -1), edges, levels).reshape(channels.shape)
    return scaled(np.moveaxis(counts, 0, axis), op.get("out_scale", 1.0), op.get("out_bias", 0.0))


@_operator("QuantizeLinear DequantizeLinear", "axis saturate")
def _linear_quantizer(op: Operation, x: Any, scale: Any, zero: Any = None) -> Any:
    zero = np.zeros((), np.uint8) if zero is None else zero
    if zero.dtype.kind not in "iu":
        raise InputError(f"the type {zero.dtype} is not supported. Quantize to integers of 8 bits or more.")
    shape = [-1 if k == op.get("axis", 1) % max(x.ndim, 1) else 1 for k in range(x.ndim)]
    limits = np.iinfo(zero.dtype)
    scale, zero = (
        part.reshape(shape) if part.size > 1 else part.reshape(()) for part in (scale, zero.astype(float))
    )
    if op.kind == "DequantizeLinear":
        op.graph.mark_quantized()
        return _dequantized(x, scale, zero)
    words = _quantized(op, x, scale, 0, limits.min - zero, limits.max - zero, "ROUND")
    return scaled(words, 1.0, zero) if is_tensor(words) else words + zero
