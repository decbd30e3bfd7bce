"""ONNX's arithmetic, activations and reductions."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np

from tagforge.frontends.network import Network
from tagforge.frontends.onnx.operation import BY_REFERENCE, Operation, operator
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import Tensor, as_tensor, is_tensor, scaled


def _quotient(a: Any, b: Any) -> Any:
    return a / b if a.dtype.kind == "f" else np.trunc(a / b).astype(a.dtype)


def _each(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda op, *operands: function(op.graph, *map(as_tensor, op.batch.one_row([*operands])))


def _extremum(largest: bool) -> Callable[..., Tensor]:
    return lambda op, *operands: reduce(
        partial(layers.maximum, op.graph, largest=largest), op.batch.one_row([*operands])
    )


def _compared(sign: float, or_equal: bool) -> Callable[..., Tensor]:
    return _each(
        lambda graph, a, b: layers.is_positive(graph, scaled(layers.subtract(graph, a, b), sign), or_equal)
    )


@operator("Where", on_constants=np.where)
def _where(op: Operation, *operands: Any) -> Tensor:
    condition, a, b = op.batch.one_row([*operands])
    if is_tensor(condition):
        return layers.choose(op.graph, condition, a, b)
    return np.where(condition, *(x if is_tensor(x) else layers.filling(x) for x in (a, b)))


def _never(op: Operation, x: Tensor) -> Any:
    """A port carries neither a NaN nor an infinity."""
    return np.zeros(x.shape, bool)


_ELEMENTWISE: dict[str, tuple[Callable[..., Any], Any]] = {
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
    "Abs": (_each(layers.absolute), np.abs),
    "Sign": (_each(lambda graph, x: graph.staircase(x, np.sign)), np.sign),
    "Floor": (_each(partial(layers.whole, rounding=Rounding.TRN)), np.floor),
    "Ceil": (_each(partial(layers.whole, rounding=Rounding.TRN, sign=-1.0)), np.ceil),
    "Round": (_each(partial(layers.whole, rounding=Rounding.RND_CONV)), np.round),
    "Greater": (_compared(1, False), np.greater),
    "GreaterOrEqual": (_compared(1, True), np.greater_equal),
    "Less": (_compared(-1, False), np.less),
    "LessOrEqual": (_compared(-1, True), np.less_equal),
    "Equal": (
        _each(lambda graph, a, b: graph.staircase(layers.subtract(graph, a, b), lambda v: v == 0)),
        np.equal,
    ),
    "Relu": (_each(Network.clip), lambda x: np.maximum(x, 0)),
    "Sigmoid": (_each(Network.sigmoid), lambda x: 1 / (1 + np.exp(-x))),
    "HardSwish": (_each(layers.hard_swish), None),
    "Cosh": (_each(partial(layers.hyperbolic, sign=1.0)), np.cosh),
    "Sinh": (_each(partial(layers.hyperbolic, sign=-1.0)), np.sinh),
    "IsNaN": (_never, np.isnan),
    "Log": (_each(layers.logarithm), np.log),
    **{
        kind: (_each(partial(Network.function, function=kind.lower())), getattr(np, kind.lower(), None))
        for kind in [
            "Tanh",
            "Softsign",
            "Softplus",
            "Mish",
            "Erf",
            "Exp",
            "Sqrt",
            "Reciprocal",
            "Sin",
            "Cos",
            "Atan",
            "Asinh",
        ]
    },
}
for _kinds, (_compute, _on_constants) in _ELEMENTWISE.items():
    operator(_kinds, "broadcast" * (_kinds.split()[0] in ("Add", "Sub", "Mul", "Div")), _on_constants)(
        _compute
    )

operator("LeakyRelu", "alpha")(
    lambda op, x: layers.leaky_relu(op.graph, x, np.float32(op.get("alpha", 0.01)))
)
operator("PRelu")(lambda op, x, slopes: layers.leaky_relu(op.graph, x, np.array(op.given(slopes, "slope"))))
operator("Elu", "alpha")(lambda op, x: layers.elu(op.graph, x, op.get("alpha", 1.0)))
operator("Celu", "alpha")(lambda op, x: layers.celu(op.graph, x, op.get("alpha", 1.0)))
operator("Shrink", "bias lambd")(
    lambda op, x: layers.shrunk(op.graph, x, op.get("lambd", 0.5), op.get("bias", 0.0))
)
operator("Swish", "alpha")(
    lambda op, x: scaled(op.graph.function(scaled(x, op.get("alpha", 1.0)), "silu"), 1 / op.get("alpha", 1.0))
)
operator("ThresholdedRelu", "alpha")(
    lambda op, x: op.graph.product(x, layers.is_positive(op.graph, scaled(x, 1.0, -op.get("alpha", 1.0))))
)
operator("IsInf", "detect_negative detect_positive", BY_REFERENCE)(_never)
operator("Selu", "alpha gamma")(
    lambda op, x: layers.elu(op.graph, x, op.get("alpha", 1.6732632), op.get("gamma", 1.0507010))
)
operator("Gelu", "approximate")(
    lambda op, x: op.graph.function(x, "gelu_tanh" if op.get("approximate") == "tanh" else "gelu")
)


@operator("Softmax LogSoftmax", "axis")
def _softmax(op: Operation, x: Tensor) -> Tensor:
    axes = [op.get("axis", -1)] if op.opset >= 13 else range(x.ndim)[op.get("axis", 1) :]
    op.batch.require_within_row(x, axes)
    return op.graph.softmax(x, axes, op.kind == "LogSoftmax")


@operator("HardSigmoid", "alpha beta")
def _hard_sigmoid(op: Operation, x: Tensor) -> Tensor:
    result = layers.hard_sigmoid(op.graph, x, op.get("alpha", 0.2), op.get("beta", 0.5))
    return op.graph.probabilities(x, result, "hard sigmoid")


@operator("Clip", "min max")
def _clip(op: Operation, x: Any, low: Any = None, high: Any = None) -> Any:
    low, high = (
        np.asarray(end, float) for end in (op.given(low, "min", -np.inf), op.given(high, "max", np.inf))
    )
    low, high = (np.where(np.abs(end) > 1e38, end * np.inf, end) for end in (low, high))
    return op.graph.clip(x, low, high) if is_tensor(x) else np.clip(x, low, high).astype(x.dtype)


@operator("Cast", "to saturate")
@operator("CastLike", "saturate")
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
    return op.graph.whole_part(x) if kind.kind in "iu" else x


_REDUCTIONS: dict[str, Callable[..., Tensor]] = {
    "ReduceSum": layers.total,
    "ReduceMean": layers.mean,
    "ReduceMax": layers.largest,
    "ReduceMin": layers.smallest,
    "ReduceProd": layers.product_along,
    "ReduceL2": layers.norm,
    "ReduceL1": lambda graph, x, *how: layers.total(graph, layers.absolute(graph, x), *how),
    "ReduceSumSquare": lambda graph, x, *how: layers.total(graph, graph.product(x, x), *how),
}


@operator(" ".join(_REDUCTIONS), "axes keepdims noop_with_empty_axes", BY_REFERENCE)
def _reduction(op: Operation, x: Tensor, axes: Any = None) -> Tensor:
    if (axes := op.given(axes, "axes")) in (None, []):
        if op.get("noop_with_empty_axes"):
            return x
        axes = range(x.ndim)
    op.batch.require_within_row(x, axes)
    return _REDUCTIONS[op.kind](op.graph, x, np.ravel(axes).tolist(), bool(op.get("keepdims", 1)))


@operator("CumSum", "exclusive reverse")
def _running_total(op: Operation, x: Tensor, axis: Any) -> Tensor:
    axis = np.ravel(op.given(axis, "axis"))[0]
    if not is_tensor(x):
        return op.by_reference(x, axis)
    op.batch.require_within_row(x, axis)
    return layers.running_total(op.graph, x, axis, op.get("exclusive", 0), op.get("reverse", 0))


@operator("Mod", "fmod", BY_REFERENCE)
def _remainder(op: Operation, x: Any, divisor: Any) -> Tensor:
    divisor = np.array(op.given(divisor, "divisor"))
    rounding = Rounding.TRN_ZERO if op.get("fmod") else Rounding.TRN
    times = op.graph.whole_part(layers.divide(op.graph, x, divisor), rounding)
    return layers.subtract(op.graph, x, scaled(times, divisor))


@operator("OneHot", "axis")
def _one_hot(op: Operation, x: Any, depth: Any, values: Any) -> Tensor:
    (off, on), count = op.given(values, "values"), int(np.ravel(op.given(depth, "depth"))[0])
    marks = layers.one_hot(op.graph, as_tensor(x), count)
    return np.moveaxis(scaled(marks, on - off, off), -1, op.get("axis", -1))
