"""The layers that all libraries share, each written once on tensors. Images have their channels last."""

import math
import string
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir.fixed import Rounding
from tagforge.taggers.graph.builder import (
    GraphBuilder,
    Tensor,
    as_tensor,
    is_tensor,
    require_size,
    scaled,
    terms,
)
from tagforge.taggers.graph.nodes import Array

Pads = Sequence[tuple[int, int]]
# Masks fill in an infinity or the largest float, and only mean a value beyond all others.
_LARGEST_FILL = 2.0**30
_HIGHEST_POWER = 8


class Kernel(NamedTuple):
    """Weights as `levels` times `scales`, so that a quantizer's levels stay short whatever its scale."""

    levels: NDArray[np.floating]
    scales: Any = 1.0

    @property
    def weights(self) -> Array:
        return self.levels * np.asarray(self.scales, np.float64)


def einsum(graph: GraphBuilder, equation: str, x: Tensor, other: Tensor | Kernel) -> Tensor:
    shape = other.levels.shape if isinstance(other, Kernel) else other.shape
    first, second, result = einsum_labels(equation, x.ndim, len(shape))
    sizes: dict[str, int] = {}
    for label, size in (*zip(first, x.shape, strict=True), *zip(second, shape, strict=True)):
        sizes[label] = np.broadcast_shapes((size,), (sizes.get(label, 1),))[0]
    require_size(*sizes.values())

    def arranged(array: NDArray, labels: str, *parts: str) -> NDArray:
        order = "".join(parts)
        array = array.transpose(np.argsort([order.index(label) for label in labels]))
        array = np.expand_dims(array, [k for k, label in enumerate(order) if label not in labels])
        whole = np.broadcast_to(array, [sizes[label] for label in order])
        return whole.reshape([math.prod(sizes[label] for label in part) for part in parts])

    summed = "".join(label for label in sizes if label not in result)
    if not isinstance(other, Kernel):
        products = graph.product(
            arranged(x, first, *result, summed), arranged(other, second, *result, summed)
        )
        return total(graph, products, [-1])
    groups, lanes, outputs = (
        "".join(label for label in result if (label in first, label in second) == kind)
        for kind in ((True, True), (True, False), (False, True))
    )
    levels, scales = (
        arranged(np.broadcast_to(part, shape).astype(np.float64), second, groups, summed, outputs)
        for part in other
    )
    inputs = arranged(x, first, groups, lanes, summed)
    if (scales == scales[:, :1]).all() and not graph.arithmetic.is_exact(scales).all():
        sums = scaled(graph.linear(inputs, levels), scales[:, :1])
    else:
        sums = graph.linear(inputs, levels * scales)
    order = groups + lanes + outputs
    return sums.reshape([sizes[label] for label in order]).transpose([order.index(label) for label in result])


def einsum_labels(equation: str, *ranks: int) -> tuple[str, ...]:
    """The labels of each operand and of the result, with an ellipsis spelt out."""
    operands, arrow, result = equation.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(label for label in operands if label.isalpha() and operands.count(label) == 1)
        result = "..." * ("..." in operands) + "".join(once)
    parts = operands.split(",")
    hidden = [rank - len(part.replace("...", "")) for part, rank in zip(parts, ranks, strict=True)]
    spare = "".join(label for label in string.ascii_letters if label not in equation)[: max(hidden)]
    parts = [part.replace("...", spare[len(spare) - n :]) for part, n in zip(parts, hidden, strict=True)]
    if any(len(set(part)) < len(part) for part in parts):
        raise InputError(f"the equation {equation!r} takes a diagonal. Index the tensor instead.")
    return *parts, result.replace("...", spare)


def contraction(graph: GraphBuilder, equation: str, operands: Sequence[Tensor | Kernel]) -> Tensor:
    """An einsum of any number of operands, of which at least one is a tensor."""
    *labels, result = einsum_labels(
        equation, *((x.levels if isinstance(x, Kernel) else x).ndim for x in operands)
    )
    (own, x), *rest = sorted(zip(labels, operands, strict=True), key=lambda pair: isinstance(pair[1], Kernel))
    assert not isinstance(x, Kernel)
    for k, (theirs, other) in enumerate(rest := rest or [("", Kernel(np.ones(())))], 1):
        later = "".join(label for label, _ in rest[k:]) + result
        kept = "".join(dict.fromkeys(c for c in own + theirs if c in later)) if k < len(rest) else result
        x, own = einsum(graph, f"{own},{theirs}->{kept}", x, other), kept
    return x


def dense(graph: GraphBuilder, x: Tensor, kernel: Kernel) -> Tensor:
    if x.shape[-1] != len(kernel.levels):
        raise ValueError(f"a kernel for {len(kernel.levels)} inputs is given {x.shape[-1]}")
    return einsum(graph, "...i,io->...o", x, kernel)


def total(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    rows = _along(x, axes, keepdims)
    count = rows.shape[-1]
    return graph.linear(rows.reshape(-1, 1, count), np.ones((rows.size // count, count, 1))).reshape(
        rows.shape[:-1]
    )


def mean(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    sums = total(graph, x, axes, keepdims)
    return scaled(sums, sums.size / x.size)


def masked_mean(graph: GraphBuilder, x: Tensor, mask: Tensor, axis: int, keepdims: bool) -> Tensor:
    """0 where the mask, of zeros and ones, leaves nothing."""
    count, counts = total(graph, mask, [axis], keepdims), np.arange(1.0, x.shape[axis] + 1)
    shares = graph.steps(count.reshape(1, -1), counts[None] - 0.5, np.r_[0, 1 / counts][None])
    return graph.product(total(graph, graph.product(x, mask), [axis], keepdims), shares.reshape(count.shape))


def largest(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    return graph.extremum(_along(x, axes, keepdims), True)


def smallest(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    return graph.extremum(_along(x, axes, keepdims), False)


def product_along(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    return reduce(graph.product, np.moveaxis(_along(x, axes, keepdims)[..., None], -2, 0))[..., 0]


def norm(graph: GraphBuilder, x: Tensor, axes: Sequence[int], keepdims: bool = False) -> Tensor:
    return graph.function(total(graph, graph.product(x, x), axes, keepdims), "sqrt")


def running_total(graph: GraphBuilder, x: Tensor, axis: int, exclusive: Any = 0, reverse: Any = 0) -> Tensor:
    require_size(x.size, count := x.shape[axis])
    ones = np.triu(np.ones((count, count)), int(exclusive))
    return np.moveaxis(dense(graph, np.moveaxis(x, axis, -1), Kernel(ones.T if reverse else ones)), -1, axis)


def softmax(graph: GraphBuilder, x: Tensor, axes: Sequence[int], is_log: bool = False) -> Tensor:
    """The clips change no value. They tell a core how far each can reach."""
    below = graph.clip(subtract(graph, x, largest(graph, x, axes, True)), -np.inf, 0.0)
    powers = graph.function(below, "exp")
    sums = graph.clip(total(graph, powers, axes, True), 1.0)
    return subtract(graph, below, logarithm(graph, sums)) if is_log else divide(graph, powers, sums)


def _along(x: Tensor, axes: Sequence[int], keepdims: bool) -> Tensor:
    """With `axes` joined into a last one."""
    axes = [range(x.ndim)[axis] for axis in axes]
    shape = [1 if k in axes else size for k, size in enumerate(x.shape) if keepdims or k not in axes]
    return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(*shape, -1)


def stacked(operands: Sequence[Any]) -> Tensor:
    """Tensors or numbers, broadcast, along a new last axis."""
    return np.stack(np.broadcast_arrays(*map(as_tensor, operands)), axis=-1)


def add(graph: GraphBuilder, *operands: Any) -> Tensor:
    tensors = list(map(as_tensor, operands))
    constant = sum((x["offset"] for x in tensors if not x["gain"].any()), np.zeros(()))
    varying = [x for x in tensors if x["gain"].any()] or [as_tensor(0.0)]
    return scaled(total(graph, stacked(varying), [-1]), 1.0, constant)


def subtract(graph: GraphBuilder, a: Any, b: Any) -> Tensor:
    return add(graph, a, scaled(as_tensor(b), -1.0))


def multiply(graph: GraphBuilder, a: Any, b: Any) -> Tensor:
    return graph.product(as_tensor(a), as_tensor(b))


def divide(graph: GraphBuilder, a: Any, b: Any) -> Tensor:
    a, b = as_tensor(a), as_tensor(b)
    if b["gain"].any():
        return graph.product(a, graph.function(b, "reciprocal"))
    return terms(a["value"], a["gain"] / b["offset"], a["offset"] / b["offset"])


def maximum(graph: GraphBuilder, a: Any, b: Any, largest: bool = True) -> Tensor:
    """Or the minimum. Against a constant it is a clip."""
    pairs = stacked([a, b])
    for x, bound in (np.moveaxis(pairs, -1, 0), np.moveaxis(pairs, -1, 0)[::-1]):
        if not bound["gain"].any():
            return graph.clip(x, bound["offset"]) if largest else graph.clip(x, -np.inf, bound["offset"])
    return graph.extremum(pairs, largest)


def power(graph: GraphBuilder, x: Any, exponent: Any) -> Tensor:
    x, exponent = as_tensor(x), as_tensor(exponent)
    if not x["gain"].any():
        return graph.function(scaled(exponent, np.log(x["offset"])), "exp")
    if len(exponents := np.unique(exponent)) > 1 or exponents["gain"].any():
        raise InputError("its exponent is not one constant. Use one, or exp and log.")
    if (n := exponents["offset"][0]) < 0:
        return graph.function(power(graph, x, -n), "reciprocal")
    if n == 0.5:
        return graph.function(x, "sqrt")
    if n % 1:
        return graph.function(scaled(logarithm(graph, x), n), "exp")
    if n > _HIGHEST_POWER:
        raise InputError(f"whole powers above {_HIGHEST_POWER} are not supported. Use exp and log.")
    return reduce(graph.product, [x] * int(n), as_tensor(np.ones(x.shape)))


def is_positive(graph: GraphBuilder, x: Tensor, or_zero: bool = False) -> Tensor:
    """1 or 0."""
    return graph.staircase(x, lambda v: v >= 0 if or_zero else v > 0)


def is_nonzero(graph: GraphBuilder, x: Tensor) -> Tensor:
    return graph.staircase(x, lambda v: v != 0)


def filling(numbers: Any) -> Tensor:
    return as_tensor(np.clip(np.float64(numbers), -_LARGEST_FILL, _LARGEST_FILL))


def choose(graph: GraphBuilder, condition: Tensor, a: Any, b: Any) -> Tensor:
    """`a` where the condition is 1, and `b` where it is 0."""
    a, b = (x if is_tensor(x) else filling(x) for x in (a, b))
    return add(graph, multiply(graph, condition, a), multiply(graph, scaled(condition, -1.0, 1.0), b))


def absolute(graph: GraphBuilder, x: Tensor) -> Tensor:
    return leaky_relu(graph, x, -1.0)


def whole(graph: GraphBuilder, x: Tensor, rounding: Rounding, sign: float = 1.0) -> Tensor:
    """With a `sign` of −1, rounding down goes up."""
    return scaled(graph.quantize(scaled(x, sign), 0, -np.inf, np.inf, rounding), sign)


def leaky_relu(graph: GraphBuilder, x: Tensor, slopes: Any, ceiling: float = np.inf) -> Tensor:
    positive = graph.clip(x, 0.0, ceiling)
    return add(graph, positive, scaled(graph.clip(x, -np.inf, 0.0), slopes)) if np.any(slopes) else positive


def elu(graph: GraphBuilder, x: Tensor, alpha: float = 1.0, scale: float = 1.0) -> Tensor:
    below = scaled(graph.function(graph.clip(x, -np.inf, 0.0), "exp"), alpha, -alpha)
    return scaled(add(graph, graph.clip(x), below), scale)


def celu(graph: GraphBuilder, x: Tensor, alpha: float = 1.0) -> Tensor:
    return elu(graph, scaled(x, 1 / alpha), 1.0, alpha)


def shrunk(graph: GraphBuilder, x: Tensor, threshold: float, step: float) -> Tensor:
    """0 within ±`threshold`, and beyond that `step` nearer to 0."""
    above, below = (is_positive(graph, scaled(x, sign, -threshold)) for sign in (1.0, -1.0))
    return add(graph, graph.product(above, scaled(x, 1.0, -step)), graph.product(below, scaled(x, 1.0, step)))


def hyperbolic(graph: GraphBuilder, x: Tensor, sign: float) -> Tensor:
    """cosh for a `sign` of 1, and sinh for −1."""
    rising, falling = (graph.function(scaled(x, way), "exp") for way in (1.0, -1.0))
    return scaled(add(graph, rising, scaled(falling, sign)), 0.5)


def hard_sigmoid(graph: GraphBuilder, x: Tensor, slope: float, middle: float = 0.5) -> Tensor:
    return graph.clip(scaled(x, slope, middle), 0.0, 1.0)


def hard_swish(graph: GraphBuilder, x: Tensor, shift: float = 3.0, ceiling: float = 6.0) -> Tensor:
    return scaled(graph.product(x, graph.clip(scaled(x, 1.0, shift), 0.0, ceiling)), 1 / ceiling)


def logarithm(graph: GraphBuilder, x: Tensor) -> Tensor:
    return scaled(graph.function(x, "log2"), math.log(2))


def embedding(graph: GraphBuilder, x: Tensor, vectors: NDArray) -> Tensor:
    """The row of `vectors` at the whole part of each value. Beyond the ends it is the nearest row."""
    count, width = vectors.shape
    edges = np.broadcast_to(np.arange(1.0, count), (width, count - 1))
    columns = graph.steps(np.broadcast_to(x.ravel(), (width, x.size)), edges, vectors.T.astype(np.float64))
    return columns.T.reshape(*x.shape, width)


def one_hot(graph: GraphBuilder, x: Tensor, count: int) -> Tensor:
    """Along a new last axis. All are 0 for a value that is out of range."""
    require_size(count, count)
    return embedding(graph, scaled(x, 1.0, 1.0), np.eye(count + 2)[:, 1:-1])


def padded(x: Tensor, pads: Pads, mode: Any = "constant") -> Tensor:
    """With zeros, or as `numpy.pad` does in another mode. `pads` has a pair for every axis."""
    require_size(*(size + sum(pad) for size, pad in zip(x.shape, pads, strict=True)))
    return np.append(as_tensor(0.0), x)[np.pad(np.arange(1, x.size + 1).reshape(x.shape), pads, mode)]


class Window(NamedTuple):
    """Each field has an entry for each spatial axis."""

    size: Sequence[int]
    strides: Sequence[int]
    dilation: Sequence[int]
    pads: Pads = ()

    @property
    def reach(self) -> list[int]:
        return [(size - 1) * gap + 1 for size, gap in zip(self.size, self.dilation, strict=True)]

    def same(self, x: Tensor) -> "Window":
        """Padded so that a stride of 1 keeps the size of `x`. An odd cell goes after."""
        sums = [
            max((-(-length // stride) - 1) * stride + reach - length, 0)
            for length, stride, reach in zip(x.shape[1:-1], self.strides, self.reach, strict=True)
        ]
        return self._replace(pads=[(both // 2, both - both // 2) for both in sums])

    def patches(self, x: Tensor) -> Tensor:
        """Batch × places… × cells × channels."""
        rank = len(self.size)
        x = padded(x, [(0, 0), *(self.pads or [(0, 0)] * rank), (0, 0)])
        view = sliding_window_view(x, self.reach, tuple(range(1, rank + 1)))
        every = [slice(None, None, step) for step in (1, *self.strides, 1, *self.dilation)]
        view = np.moveaxis(view[tuple(every)], rank + 1, -1)
        require_size(*view.shape)
        return view.reshape(*view.shape[: rank + 1], -1, x.shape[-1])


def convolve(graph: GraphBuilder, x: Tensor, kernel: Kernel, window: Window) -> Tensor:
    """The kernel is cells… × channels of a group × filters."""
    patches, (*_, per_group, filters) = window.patches(x), kernel.levels.shape
    groups = x.shape[-1] // per_group
    shape = (-1, per_group, groups, filters // groups)
    grouped = Kernel(*(np.broadcast_to(part, kernel.levels.shape).reshape(shape) for part in kernel))
    sums = einsum(
        graph, "...kgc,kcgf->...gf", patches.reshape(*patches.shape[:-1], groups, per_group), grouped
    )
    return sums.reshape(*sums.shape[:-2], filters)


def convolve_transposed(graph: GraphBuilder, x: Tensor, kernel: Kernel, window: Window) -> Tensor:
    """The kernel is laid out as for `convolve`. The window's `pads` are cut from the whole result."""
    rank, sides = len(window.size), zip(x.shape[1:-1], window.strides, strict=True)
    shape = (len(x), *((side - 1) * stride + 1 for side, stride in sides), x.shape[-1])
    spread = terms(np.broadcast_to(0, shape), 0.0)
    spread[:, *(slice(None, None, stride) for stride in window.strides)] = x
    pads = [
        (reach - 1, reach - 1 + max(-after, 0))
        for reach, (_, after) in zip(window.reach, window.pads, strict=True)
    ]
    flipped = Kernel(
        *(np.flip(np.broadcast_to(part, kernel.levels.shape), (*range(rank),)) for part in kernel)
    )
    result = convolve(graph, spread, flipped, window._replace(strides=[1] * rank, pads=pads))
    return result[:, *(slice(before, -after if after > 0 else None) for before, after in window.pads)]


def depthwise(kernel: Kernel) -> Kernel:
    """From cells… × channels × multiplier to the layout that `convolve` takes."""
    shape = kernel.levels.shape
    return Kernel(*(np.broadcast_to(part, shape).reshape(*shape[:-2], 1, -1) for part in kernel))


def max_pool(graph: GraphBuilder, x: Tensor, window: Window) -> Tensor:
    patches, is_inside = window.patches(x), window.patches(as_tensor(np.ones(x.shape)))["offset"] > 0
    # A cell of the padding repeats one of the image.
    inside = np.take_along_axis(patches, is_inside.argmax(axis=-2)[..., None, :], -2)
    return largest(graph, np.where(is_inside, patches, inside), [-2])


def average_pool(graph: GraphBuilder, x: Tensor, window: Window, counts_padding: bool = False) -> Tensor:
    patches = window.patches(x)
    cells = window.patches(as_tensor(np.ones(x.shape)))["offset"].sum(axis=-2)
    return scaled(total(graph, patches, [-2]), 1 / (patches.shape[-2] if counts_padding else cells))
