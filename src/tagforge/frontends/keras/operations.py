"""Functions that a functional model applies between its layers: `keras.ops`, and TensorFlow's in Keras 2."""

import inspect
import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.activations import ACTIVATIONS, unary
from tagforge.frontends.keras.layer import HANDLERS
from tagforge.frontends.network import Network
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, require_size, scaled
from tagforge.taggers.graph.layers import Kernel

_ACROSS_ROWS = "it works across the rows of a batch. Leave axis 0 alone."
_SYNONYMS = {
    **{"absolute": "abs", "truediv": "divide", "true_divide": "divide", "pow": "power", "add_v2": "add"},
    **{"getitem": "get_item", "clip_by_value": "clip", "amax": "max", "amin": "min", "exponential": "exp"},
    **{"stop_gradient": "linear", "identity": "linear", "any": "max", "all": "min", "logical_or": "maximum"},
    **{"logical_and": "minimum", "concat": "concatenate", "gather": "take", "reverse": "flip"},
    **{"arctan": "atan", "arcsinh": "asinh", "variance": "var", "convert_to_tensor": "linear"},
}
_KEYWORDS = {
    **{"x2": "y", "newshape": "shape", "perm": "axes", "slice_spec": "key", "alpha": "negative_slope"},
    **{"x_min": "low", "x_max": "high", "clip_value_min": "low", "clip_value_max": "high", "b": "y"},
    **{"multiples": "repeats", "paddings": "pad_width", "subscripts": "equation", "depth": "num_classes"},
    "num_or_size_splits": "sizes",
}


def _within_rows(x: Tensor, axis: Any) -> Any:
    if axis is None or 0 in np.ravel(axis) % x.ndim:
        raise InputError(_ACROSS_ROWS)
    return np.ravel(axis).tolist()


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compute(graph: Network, x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
        return reduce(graph, x, _within_rows(x, axis), keepdims)

    return compute


def _variance(graph: Network, x: Tensor, axes: list[int], keepdims: bool) -> Tensor:
    deviations = layers.subtract(graph, x, layers.mean(graph, x, axes, True))
    return layers.mean(graph, graph.product(deviations, deviations), axes, keepdims)


def _norm(graph: Network, x: Tensor, ord: Any = 2, axis: Any = None, keepdims: bool = False) -> Tensor:
    if ord not in (1, 2, "euclidean") or len(axes := _within_rows(x, axis)) > 1:
        raise InputError("only the norms 1 and 2 of vectors are supported. Write it with sum.")
    if ord == 1:
        return layers.total(graph, layers.absolute(graph, x), axes, keepdims)
    return layers.norm(graph, x, axes, keepdims)


def _reshape(graph: Network, x: Tensor, shape: Any) -> Tensor:
    """Particles may become rows for a while, as in (-1, 3)."""
    return x.reshape(len(x) if -1 in shape[1:] else -1, *shape[1:])


def _split(
    graph: Network, x: Tensor, indices_or_sections: Any = None, axis: int = 0, sizes: Any = None
) -> Any:
    """Keras takes the places of the cuts, and TensorFlow the sizes between them."""
    if isinstance(sizes, list):
        sizes = np.cumsum([x.shape[axis] - sum(sizes) - 1 if size < 0 else size for size in sizes])[:-1]
    return np.split(x, indices_or_sections if sizes is None else sizes, *_within_rows(x, axis))


def _take(graph: Network, x: Any, indices: Any, axis: Any = None, batch_dims: int = 0) -> Tensor:
    if is_tensor(indices) or batch_dims:
        raise InputError("its indices are computed from the inputs. Use an Embedding.")
    require_size(x.size, np.size(indices))
    return x.take(indices, *_within_rows(x, axis))


def _pad(
    graph: Network, x: Tensor, pad_width: Any, mode: str = "constant", constant_values: Any = 0.0
) -> Tensor:
    return scaled(
        layers.padded(scaled(x, 1.0, -constant_values), pad_width, mode.lower()), 1.0, constant_values
    )


def _repeat(graph: Network, x: Tensor, repeats: Any, axis: Any = None) -> Tensor:
    require_size(x.size, np.max(repeats))
    return np.repeat(x, repeats, *_within_rows(x, axis))


def _einsum(graph: Network, *operands: Any, equation: str | None = None, optimize: Any = None) -> Tensor:
    text, tensors = (operands[0], operands[1:]) if equation is None else (equation, operands)
    if not tensors:
        raise InputError("Keras 2 does not save the operands of tf.einsum. Use Dot or EinsumDense.")
    return layers.contraction(
        graph, text, [x if is_tensor(x) else Kernel(np.asarray(x, np.float32)) for x in tensors]
    )


def _whole(rounding: Rounding, sign: float = 1.0) -> Callable[..., Tensor]:
    def compute(graph: Network, x: Tensor, decimals: int = 0) -> Tensor:
        return scaled(layers.whole(graph, scaled(x, 10.0**decimals), rounding, sign), 10.0**-decimals)

    return compute


def _get_item(graph: Network, x: Tensor, key: Any) -> Tensor:
    parts = [_index(part) for part in (key if isinstance(key, list) else [key])]
    if is_tensor(x) and parts[0] not in (slice(None), Ellipsis):
        raise InputError(_ACROSS_ROWS)
    return np.asarray(x[tuple(parts)])


def _index(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    if saved.get("class_name") == "__ellipsis__":
        return Ellipsis
    return slice(*(saved.get("config", saved)[end] for end in ("start", "stop", "step")))


def _matmul(
    graph: Network, x: Tensor, y: Any, transpose_a: bool = False, transpose_b: bool = False
) -> Tensor:
    x, y = (np.swapaxes(z, -1, -2) if swaps else z for z, swaps in ((x, transpose_a), (y, transpose_b)))
    if not is_tensor(x):
        return layers.einsum(graph, "...jk,...ij->...ik", y, Kernel(np.asarray(x, np.float32)))
    if not is_tensor(y):
        return layers.dense(graph, x, Kernel(np.asarray(y, np.float32)))
    if min(x.ndim, y.ndim) < 3:
        raise InputError(_ACROSS_ROWS)
    return layers.einsum(graph, "...ij,...jk->...ik", x, y)


def _cast(graph: Network, x: Tensor, dtype: str) -> Tensor:
    if "float" in dtype or not is_tensor(x):
        return x
    return layers.is_nonzero(graph, x) if dtype == "bool" else graph.whole_part(x)


def _tile(graph: Network, x: Tensor, repeats: Any) -> Tensor:
    require_size(x.size, *np.ravel(repeats).tolist())
    return np.tile(x, repeats)


def _compared(sign: float, test: Callable[..., Tensor], *options: bool) -> Callable[..., Tensor]:
    return lambda graph, x, y: test(graph, scaled(layers.subtract(graph, x, y), sign), *options)


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **ACTIVATIONS,
    "add": lambda graph, x, y: layers.add(graph, x, y),
    "subtract": lambda graph, x, y: layers.subtract(graph, x, y),
    "multiply": lambda graph, x, y: layers.multiply(graph, x, y),
    "divide": lambda graph, x, y: layers.divide(graph, x, y),
    "power": lambda graph, x, y: layers.power(graph, x, y),
    "matmul": _matmul,
    "maximum": lambda graph, x, y: layers.maximum(graph, x, y, True),
    "minimum": lambda graph, x, y: layers.maximum(graph, x, y, False),
    "negative": lambda graph, x: scaled(x, -1.0),
    "square": lambda graph, x: graph.product(x, x),
    "abs": layers.absolute,
    **{name: unary(name) for name in ("sqrt", "reciprocal", "log2", "erf", "sin", "cos", "atan", "asinh")},
    "rsqrt": lambda graph, x: layers.power(graph, x, -0.5),
    "cosh": lambda graph, x: layers.hyperbolic(graph, x, 1.0),
    "sinh": lambda graph, x: layers.hyperbolic(graph, x, -1.0),
    "log10": lambda graph, x: scaled(graph.function(x, "log2"), math.log10(2)),
    "squared_difference": lambda graph, x, y: layers.power(graph, layers.subtract(graph, x, y), 2),
    "sign": lambda graph, x: graph.staircase(x, np.sign),
    "floor": _whole(Rounding.TRN),
    "ceil": _whole(Rounding.TRN, -1.0),
    "round": _whole(Rounding.RND_CONV),
    "exp": ACTIVATIONS["exponential"],
    "log": layers.logarithm,
    "log1p": lambda graph, x: layers.logarithm(graph, scaled(x, 1.0, 1.0)),
    "clip": lambda graph, x, low, high: graph.clip(x, np.float32(low), np.float32(high)),
    "leaky_relu": lambda graph, x, negative_slope=0.2: layers.leaky_relu(
        graph, x, np.float32(negative_slope)
    ),
    "gelu": lambda graph, x, approximate=False: graph.function(x, "gelu_tanh" if approximate else "gelu"),
    "sum": _reduction(layers.total),
    "mean": _reduction(layers.mean),
    "max": _reduction(layers.largest),
    "min": _reduction(layers.smallest),
    "prod": _reduction(layers.product_along),
    "var": _reduction(_variance),
    "norm": _norm,
    "cumsum": lambda graph, x, axis=None, exclusive=False, reverse=False: layers.running_total(
        graph, x, _within_rows(x, axis)[0], exclusive, reverse
    ),
    "einsum": _einsum,
    "one_hot": lambda graph, x, num_classes, axis=-1, sparse=False: np.moveaxis(
        layers.one_hot(graph, x, num_classes), -1, axis
    ),
    "logical_not": lambda graph, x: scaled(x, -1.0, 1.0),
    "equal": lambda graph, x, y: graph.staircase(layers.subtract(graph, x, y), lambda v: v == 0),
    "not_equal": _compared(1, layers.is_nonzero),
    "greater": _compared(1, layers.is_positive),
    "greater_equal": _compared(1, layers.is_positive, True),
    "less": _compared(-1, layers.is_positive),
    "less_equal": _compared(-1, layers.is_positive, True),
    "where": lambda graph, condition, x, y: layers.choose(graph, condition, x, y),
    "cast": _cast,
    "get_item": _get_item,
    "reshape": _reshape,
    "transpose": lambda graph, x, axes: x.transpose(axes),
    "expand_dims": lambda graph, x, axis: np.expand_dims(x, axis),
    "squeeze": lambda graph, x, axis: x.squeeze(tuple(np.ravel(axis))),
    "concatenate": lambda graph, xs, axis=0: np.concatenate(list(map(as_tensor, xs)), axis),
    "stack": lambda graph, xs, axis=0: np.stack(xs, axis),
    "tile": _tile,
    "split": _split,
    "take": _take,
    "pad": _pad,
    "repeat": _repeat,
    "unstack": lambda graph, x, num=None, axis=0: list(np.moveaxis(x, _within_rows(x, axis), [0])),
    "flip": lambda graph, x, axis=None: np.flip(x, _within_rows(x, axis)),
    "roll": lambda graph, x, shift, axis=None: np.roll(x, shift, _within_rows(x, axis)),
    "swapaxes": lambda graph, x, axis1, axis2: x.swapaxes(axis1, axis2),
    "moveaxis": lambda graph, x, source, destination: np.moveaxis(x, source, destination),
    "zeros_like": lambda graph, x: as_tensor(np.zeros(x.shape)),
    "ones_like": lambda graph, x: as_tensor(np.ones(x.shape)),
    "shape": lambda graph, x, out_type=None: np.array(x.shape),
}


def operation_name(kind: str, config: dict[str, Any]) -> str | None:
    """None for a layer. A `.h5` file of Keras 3 marks a function only by its lack of `trainable`."""
    if kind in ("TFOpLambda", "SlicingOpLambda"):
        name = config["function"].rpartition(".")[2].removeprefix("reduce_")
    elif (
        kind.startswith("ops>")
        or not {"trainable", "layers", "batch_shape", "batch_input_shape"} & config.keys()
    ):
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", kind.removeprefix("ops>")).lower()
    else:
        return None
    name = _SYNONYMS.get(name, name)
    return None if kind in HANDLERS and name not in _OPERATIONS else name


def bind_operation(
    name: str, config: dict[str, Any], args: list[Any], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    """Raises InputError unless the function and all its settings are understood."""
    if name not in _OPERATIONS:
        raise InputError(f"the function {name} is not supported. Use a layer in its place.")
    settings = {key: value for key, value in config.items() if name == "cast" or key != "dtype"} | kwargs
    given = {
        _KEYWORDS.get(key, key) if name not in ("elu", "celu") else key: value
        for key, value in settings.items()
        if value is not None and key not in ("name", "trainable", "function")
    }
    if "function" in config and name == "split" and len(args) > 1:
        args, given = args[:1], given | dict(zip(("sizes", "axis"), args[1:], strict=False))
    try:
        return inspect.signature(_OPERATIONS[name]).bind(None, *args, **given)
    except TypeError as error:
        raise InputError(
            f"a setting of the function {name} is not understood ({error}). Leave it out."
        ) from None


def operate(
    graph: Network, name: str, config: dict[str, Any], args: list[Any], kwargs: dict[str, Any]
) -> Any:
    bound = bind_operation(name, config, args, kwargs)
    return _OPERATIONS[name](graph, *bound.args[1:], **bound.kwargs)
