"""Builds tensor graphs.

A `Tensor` is a NumPy array of terms, each a value of the graph times a gain plus an offset. Scaling and
constants therefore add no node: they fold into whichever weights or quantizer come next.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.circuits.staircase import find_steps
from tagforge.errors import InputError
from tagforge.ir.fixed import Rounding, rounded
from tagforge.taggers.graph import Arithmetic, Graph
from tagforge.taggers.graph.nodes import (
    FUNCTIONS,
    PERIODIC,
    Array,
    Clip,
    Extremum,
    Function,
    Index,
    Linear,
    Node,
    Product,
    Quantize,
    Steps,
)
from tagforge.taggers.graph.simplify import simplified

Tensor = NDArray[np.void]
TERM = np.dtype([("value", np.int64), ("gain", np.float64), ("offset", np.float64)])
MAX_TERMS = 1 << 24
_MOST_STEPS = 1 << 12
# Between two of these, no activation or quantizer both rises and falls.
_KNOTS = np.append(np.linspace(-16, 16, 4097), np.outer([-1, 1], 2.0 ** np.arange(-30, 31))).astype(
    np.float32
)


def require_size(*shape: int) -> None:
    if math.prod(shape) > MAX_TERMS:
        raise InputError(f"it has more than {MAX_TERMS:,} values or products. Train a smaller network.")


def is_tensor(x: Any) -> bool:
    return isinstance(x, np.ndarray | np.void) and x.dtype == TERM


def terms(values: ArrayLike, gains: ArrayLike = 1.0, offsets: ArrayLike = 0.0) -> Tensor:
    shape = np.broadcast_shapes(np.shape(values), np.shape(gains), np.shape(offsets))
    require_size(*shape)
    tensor = np.empty(shape, TERM)
    tensor["value"], tensor["gain"], tensor["offset"] = np.where(gains, values, 0), gains, offsets
    if not (np.isfinite(tensor["gain"]).all() and np.isfinite(tensor["offset"]).all()):
        raise InputError("there is a NaN or an infinity in its scales or offsets. Train the model again.")
    return tensor


def as_tensor(x: Any) -> Tensor:
    """Numbers become constant terms."""
    return np.asarray(x) if is_tensor(x) else terms(0, 0.0, x)


def scaled(x: Tensor, gains: Any = 1.0, offsets: Any = 0.0) -> Tensor:
    return terms(x["value"], x["gain"] * gains, x["offset"] * gains + offsets)


class GraphBuilder:
    """The input tensors have the given shapes behind a batch axis of length 1."""

    def __init__(
        self, shapes: Mapping[str, Sequence[int]], arithmetic: Arithmetic = Arithmetic.FLOAT
    ) -> None:
        self.arithmetic = arithmetic
        self._sizes = {name: math.prod(shape) for name, shape in shapes.items()}
        self._count = self._terms = 0
        self.inputs = [self._next((1, *shape)) for shape in shapes.values()]
        self._nodes: list[Node] = []
        self._starts: list[int] = []
        # By the first result of a Clip or a Function: the node, and the terms that it was given.
        self._unary: dict[int, tuple[Clip | Function, Tensor]] = {}
        self._name = "outputs"

    @contextmanager
    def layer(self, name: str) -> Iterator[None]:
        """Name the nodes that are built in this block."""
        outer, self._name = self._name, name
        try:
            yield
        finally:
            self._name = outer

    def finish(self, outputs: Sequence[Tensor]) -> Graph:
        values = self.values(np.concatenate([output.ravel() for output in outputs]))
        return simplified(Graph(self._sizes, tuple(self._nodes), values, self.arithmetic))

    def mark_quantized(self) -> None:
        if self.arithmetic is Arithmetic.FLOAT:
            self.arithmetic = Arithmetic.QUANTIZED

    def emit(self, node: Node, shape: Sequence[int]) -> Tensor:
        self._terms += node.operands.size * (node.weights.shape[2] if isinstance(node, Linear) else 1)
        require_size(self._terms)
        self._nodes.append(node)
        self._starts.append(self._count)
        return self._next(shape)

    def values(self, x: Tensor) -> Index:
        """The numbers of values that equal the terms of `x`."""
        values, is_scaled = x["value"].copy(), (x["gain"] != 1) | (x["offset"] != 0)
        if is_scaled.any():
            distinct, which = np.unique(x[is_scaled], return_inverse=True)
            order = np.lexsort((distinct["offset"], distinct["gain"]))
            counts = np.unique(distinct["gain"], return_counts=True)[1]
            # Equal gains, as on the particles of a set, become lanes.
            operands, gains, offsets = _fields(distinct[order].reshape(-1, int(np.gcd.reduce(counts)), 1))
            node = Linear(self._name, operands, gains[:, :1], offsets)
            values[is_scaled] = self.emit(node, order.shape)["value"][np.argsort(order)][which]
        return values

    def linear(self, x: Tensor, weights: Array) -> Tensor:
        """`x` (groups × lanes × inputs) times `weights` (groups × inputs × outputs)."""
        if not np.isfinite(weights).all():
            raise InputError("there is a NaN or an infinity in its weights. Train the model again.")
        if x.shape[2] == 1:
            return scaled(x, weights)
        gains = np.take_along_axis(x["gain"], np.abs(x["gain"]).argmax(axis=1)[:, None], axis=1)
        folds, common = ((x["gain"] == gains) | (x["gain"] == 0)).all(), np.ones((len(x), 1, 1))
        if self.arithmetic.is_exact(weights).all() and not self.arithmetic.is_exact(gains).all():
            # Short weights must stay short: a gain that all inputs share moves on, and others stay before.
            common = np.abs(gains).max(axis=2, keepdims=True)
            common[common == 0] = 1
            folds &= self.arithmetic.is_exact(gains / common).all()
        if not folds:
            return self.linear(terms(self.values(x)), weights)
        operands = self.values(terms(x["value"], x["gain"] != 0))
        biases = np.zeros((*x.shape[:2], weights.shape[2]))
        node = Linear(self._name, operands, weights * (gains / common).swapaxes(1, 2), biases)
        return scaled(self.emit(node, biases.shape), common, x["offset"] @ weights)

    def product(self, a: Tensor, b: Tensor) -> Tensor:
        a, b = np.broadcast_arrays(a, b)
        for factor, other in ((a, b), (b, a)):
            if not factor["gain"].any():
                return scaled(other, factor["offset"])
        gains = [np.where((x["offset"] == 0) & (x["gain"] != 0), x["gain"], 1.0) for x in (a, b)]
        pairs = np.stack(
            [terms(x["value"], x["gain"] / g, x["offset"]) for x, g in zip((a, b), gains, strict=True)], -1
        )
        node = Product(self._name, self.values(pairs).reshape(-1, 2))
        return scaled(self.emit(node, a.shape), gains[0] * gains[1])

    def extremum(self, x: Tensor, largest: bool) -> Tensor:
        """Along the last axis."""
        gains, offsets = x["gain"][..., :1], x["offset"][..., :1]
        if not ((x["gain"] == gains) & (x["offset"] == offsets) & (gains > 0)).all():
            return self.extremum(terms(self.values(x)), largest)
        node = Extremum(self._name, x["value"].reshape(-1, x.shape[-1]), largest)
        return scaled(self.emit(node, x.shape[:-1]), gains[..., 0], offsets[..., 0])

    def clip(self, x: Tensor, low: Any = 0.0, high: Any = np.inf) -> Tensor:
        node = Clip(self._name, self.values(x).ravel(), _each(low, x), _each(high, x))
        self._unary[self._count] = node, x.ravel()
        return self.emit(node, x.shape)

    def function(self, x: Tensor, function: str, floors: Any = -np.inf) -> Tensor:
        node = Function(self._name, self.values(x).ravel(), function, _each(floors, x))
        self._unary[self._count] = node, x.ravel()
        return self.emit(node, x.shape)

    def quantize(
        self, x: Tensor, fracs: Any, low: Any, high: Any, rounding: Rounding, wraps: bool = False
    ) -> Tensor:
        """`low` and `high` are words."""
        self.mark_quantized()
        flat, result = x.ravel(), np.empty(x.size, TERM)
        fracs, low, high = _each(fracs, x).astype(np.int64), _each(low, x), _each(high, x)
        # A clip or a function just before the quantizer becomes part of it.
        starts = np.array([0, *self._starts])[np.searchsorted(self._starts, flat["value"], "right")]
        starts[~np.isin(starts, list(self._unary))] = 0
        for start in np.unique(starts).tolist():
            own = starts == start
            result[own] = self._quantized(flat[own], start, fracs[own], low[own], high[own], rounding, wraps)
        return result.reshape(x.shape)

    def whole_part(self, x: Tensor, rounding: Rounding = Rounding.TRN_ZERO) -> Tensor:
        """As of a cast to integers, which does not make a float network a quantized one."""
        arithmetic, result = self.arithmetic, self.quantize(x, 0, -np.inf, np.inf, rounding)
        self.arithmetic = arithmetic
        return result

    def _quantized(
        self, x: Tensor, start: int, fracs: Any, low: Any, high: Any, rounding: Rounding, wraps: bool
    ) -> Tensor:
        source, given = self._unary.get(start, (None, x))
        slots = x["value"] - start
        if isinstance(source, Clip) and wraps:
            # Rounded before it is clipped, a sum takes the half step in with its other terms.
            x = self._quantized(x, start, fracs, low - np.inf, high + np.inf, rounding, False)
        elif isinstance(source, Clip) and (x["gain"] > 0).all():
            ends = np.array([source.low[slots], source.high[slots]]) * x["gain"] + x["offset"]
            with np.errstate(invalid="ignore"):
                low, high = np.clip(rounded(np.ldexp(ends, fracs), rounding), low, high)
            x = scaled(given[slots], x["gain"], x["offset"])
        node = Quantize(self._name, *_fields(x), fracs, low, high, rounding, wraps)
        if (
            isinstance(source, Function)
            and source.function not in PERIODIC
            and (merged := self._tabulated(source, given, slots, node)) is not None
        ):
            return merged
        is_constant = (low == high) | (x["gain"] == 0)
        constants = node.evaluate(np.zeros((len(x), 1)))[:, 0] * is_constant
        return scaled(self.emit(node, x.shape), ~is_constant, constants)

    def steps(self, x: Tensor, edges: Array, levels: Array) -> Tensor:
        """`x` is groups × lanes, and each group has its row of `edges` and of `levels`."""
        rises = levels[:, 1:] != levels[:, :-1]
        kept = np.argsort(~rises, axis=1, kind="stable")[:, : rises.sum(axis=1).max()]
        is_edge = np.take_along_axis(rises, kept, 1)
        edges = np.where(is_edge, np.take_along_axis(edges, kept, 1), np.inf)
        after = np.where(is_edge, np.take_along_axis(levels, kept + 1, 1), levels[:, -1:])
        node = Steps(self._name, *_fields(x), edges, np.hstack([levels[:, :1], after]))
        self._terms += edges.size
        varies = is_edge.any(axis=1, keepdims=True)
        return scaled(self.emit(node, x.shape), varies, levels[:, :1] * ~varies)

    def staircase(self, x: Tensor, formula: Callable[[NDArray[np.float32]], NDArray]) -> Tensor:
        """A function of one value that moves in steps, given as the library computes it."""

        def number(rank: Index) -> NDArray[np.float32]:
            return np.abs(rank).astype(np.int32).view(np.float32) * np.sign(rank).astype(np.float32)

        ranks = np.unique(np.abs(_KNOTS).view(np.int32) * np.sign(_KNOTS).astype(np.int32))
        starts, levels = find_steps(lambda rank: formula(number(rank)), ranks.astype(np.int64))
        edges = number(starts).astype(np.float64)
        return self.steps(x.reshape(1, -1), edges[None], levels.astype(np.float64)[None]).reshape(x.shape)

    def _tabulated(self, source: Function, given: Tensor, slots: Index, node: Quantize) -> Tensor | None:
        """A function and its quantizer as one staircase, which is exact. None if that is too long."""
        given = given[slots]
        settings = [source.floors[slots], node.gains, node.offsets, node.fracs, node.low, node.high]
        _, examples, kinds = np.unique(np.column_stack(settings), True, True, axis=0)

        def formula(k: int, node: Quantize, x: NDArray[np.floating]) -> Array:
            y = FUNCTIONS[source.function](np.maximum(x.astype(np.float64), source.floors[slots[k]]))
            # The libraries' tanh and sigmoid reach 1 as soon as single precision does.
            return node.words(y.astype(np.float32).astype(np.float64), k) * 2.0 ** -node.fracs[k]

        result = np.empty(len(slots), TERM)
        unwrapped = replace(node, low=node.low - np.inf, high=node.high + np.inf, wraps=False)
        for kind, k in enumerate(examples):
            rises = np.diff(formula(k, unwrapped if node.wraps else node, np.sort(_KNOTS)))
            if np.abs(rises).sum() * 2.0 ** node.fracs[k] > _MOST_STEPS:
                return None
            result[kinds == kind] = self.staircase(given[kinds == kind], partial(formula, k, node))
        return result

    def _next(self, shape: Sequence[int]) -> Tensor:
        require_size(*shape)
        first, self._count = self._count, self._count + math.prod(shape)
        return terms(np.arange(first, self._count).reshape(shape))


def _fields(x: Tensor) -> tuple[Index, Array, Array]:
    return x["value"].copy(), x["gain"].copy(), x["offset"].copy()


def _each(values: Any, x: Tensor) -> Array:
    return np.broadcast_to(np.asarray(values, np.float64), x.shape).flatten()
