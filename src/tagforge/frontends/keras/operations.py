"""Functions that a functional model applies between its layers: `keras.ops`, and TensorFlow's in Keras 2."""

import inspect
import re
from collections.abc import Callable
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends.keras.activations import ACTIVATIONS
from tagforge.frontends.network import Network
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, require_size, scaled
from tagforge.taggers.graph.layers import Kernel

_ACROSS_ROWS = "it works across the rows of a batch. Leave axis 0 alone."
_SYNONYMS = {
    **{
        "absolute": "abs",
        "truediv": "divide",
        "true_divide": "divide",
        "pow": "power",
        "concat": "concatenate",
    },
    **{"getitem": "get_item", "clip_by_value": "clip", "amax": "max", "amin": "min", "exponential": "exp"},
    **{"stop_gradient": "linear", "identity": "linear", "any": "max", "all": "min", "logical_or": "maximum"},
    **{"logical_and": "minimum", "add_v2": "add"},
}
_KEYWORDS = {
    **{"x2": "y", "newshape": "shape", "perm": "axes", "slice_spec": "key", "alpha": "negative_slope"},
    **{"x_min": "low", "x_max": "high", "clip_value_min": "low", "clip_value_max": "high", "b": "y"},
    "multiples": "repeats",
}


def _reduction(reduce: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def compute(graph: Network, x: Tensor, axis: Any = None, keepdims: bool = False) -> Tensor:
        if axis is None or 0 in np.ravel(axis) % x.ndim:
            raise InputError(_ACROSS_ROWS)
        return reduce(graph, x, np.ravel(axis).tolist(), keepdims)

    return compute


def _get_item(graph: Network, x: Tensor, key: Any) -> Tensor:
    parts = [_index(part) for part in (key if isinstance(key, list) else [key])]
    if parts[0] not in (slice(None), Ellipsis):
        raise InputError(_ACROSS_ROWS)
    return x[tuple(parts)]


def _index(saved: Any) -> Any:
    if not isinstance(saved, dict):
        return saved
    if saved.get("class_name") == "__ellipsis__":
        return Ellipsis
    return slice(*(saved.get("config", saved)[end] for end in ("start", "stop", "step")))


def _matmul(graph: Network, x: Tensor, y: Any) -> Tensor:
    if not is_tensor(y):
        return layers.dense(graph, x, Kernel(np.asarray(y, np.float32)))
    if min(x.ndim, y.ndim) < 3:
        raise InputError(_ACROSS_ROWS)
    return layers.einsum(graph, "...ij,...jk->...ik", x, y)


def _cast(graph: Network, x: Tensor, dtype: str) -> Tensor:
    if "float" not in dtype:
        raise InputError(f"a cast to {dtype} is not supported. Leave it out.")
    return x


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
    "abs": lambda graph, x: layers.leaky_relu(graph, x, -1.0),
    "sqrt": lambda graph, x: graph.function(x, "sqrt"),
    "exp": ACTIVATIONS["exponential"],
    "log": layers.logarithm,
    "log1p": lambda graph, x: layers.logarithm(graph, scaled(x, 1.0, 1.0)),
    "clip": lambda graph, x, low, high: graph.clip(x, np.float32(low), np.float32(high)),
    "leaky_relu": lambda graph, x, negative_slope=0.2: layers.leaky_relu(
        graph, x, np.float32(negative_slope)
    ),
    "gelu": lambda graph, x, approximate=False: graph.function(x, "gelu_tanh" if approximate else "gelu"),
    "softmax": lambda graph, x, axis=-1: graph.softmax(x),
    "sum": _reduction(layers.total),
    "mean": _reduction(layers.mean),
    "max": _reduction(layers.largest),
    "min": _reduction(layers.smallest),
    "not_equal": _compared(1, layers.is_nonzero),
    "greater": _compared(1, layers.is_positive),
    "greater_equal": _compared(1, layers.is_positive, True),
    "less": _compared(-1, layers.is_positive),
    "less_equal": _compared(-1, layers.is_positive, True),
    "where": lambda graph, condition, x, y: layers.choose(graph, condition, x, y),
    "cast": _cast,
    "get_item": _get_item,
    "reshape": lambda graph, x, shape: x.reshape(1, *shape[1:]),
    "transpose": lambda graph, x, axes: x.transpose(axes),
    "expand_dims": lambda graph, x, axis: np.expand_dims(x, axis),
    "squeeze": lambda graph, x, axis: x.squeeze(tuple(np.ravel(axis))),
    "concatenate": lambda graph, xs, axis=0: np.concatenate(list(map(as_tensor, xs)), axis),
    "stack": lambda graph, xs, axis=0: np.stack(xs, axis),
    "tile": _tile,
    "split": lambda graph, x, indices_or_sections, axis=0: np.split(x, indices_or_sections, axis),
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
    return _SYNONYMS.get(name, name)


def bind_operation(
    name: str, config: dict[str, Any], args: list[Any], kwargs: dict[str, Any]
) -> inspect.BoundArguments:
    """Raises InputError unless the function and all its settings are understood."""
    if name not in _OPERATIONS:
        raise InputError(f"the function {name} is not supported. Use a layer in its place.")
    settings = {key: value for key, value in config.items() if name == "cast" or key != "dtype"} | kwargs
    given = {
        _KEYWORDS.get(key, key) if name != "elu" else key: value
        for key, value in settings.items()
        if value is not None and key not in ("name", "trainable", "function")
    }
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
