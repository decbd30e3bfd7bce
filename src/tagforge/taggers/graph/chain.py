"""Chains of dense layers, which training makes and starts from, to and from a graph."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.taggers.graph import Graph
from tagforge.taggers.graph.builder import GraphBuilder, scaled
from tagforge.taggers.graph.layers import Kernel, dense
from tagforge.taggers.graph.nodes import Array, Clip, Decorrelation, Function, Index, Linear, Quantize
from tagforge.taggers.pca.transform import BinnedMap

_MOST_WEIGHTS = 1 << 25


@dataclass(frozen=True)
class FloatLayer:
    """`inputs @ weights + biases`, then a ReLU if `relu`, which stops rising at `ceiling`."""

    weights: Array
    biases: Array
    relu: bool
    ceiling: float | Array = np.inf

    def apply(self, inputs: Array) -> Array:
        sums = inputs @ self.weights + self.biases
        return np.clip(sums, 0, self.ceiling) if self.relu else sums


@dataclass(frozen=True)
class Chain:
    """A feature in `log_floors` enters as log2(max(value, floor)).

    With a `decorrelation`, the last two features are mass and pT, and only choose its bin.
    """

    features: tuple[str, ...]
    layers: tuple[FloatLayer, ...]
    log_floors: Mapping[str, float] = field(default_factory=dict)
    decorrelation: BinnedMap | None = None

    def margins(self, values: NDArray[np.floating]) -> Array:
        return self.graph().evaluate(values)

    def first_layer_inputs(self, values: NDArray[np.floating]) -> Array:
        return replace(self, layers=()).margins(values)

    def graph(self) -> Graph:
        graph = GraphBuilder({"features": (len(self.features),)})
        x = graph.inputs[0][0]
        if self.decorrelation:
            node = Decorrelation("decorrelation", graph.values(x), self.decorrelation)
            x = graph.emit(node, (node.size,))
        elif self.log_floors:
            logged = [self.features.index(name) for name in self.log_floors]
            with graph.layer("logarithms"):
                x[logged] = graph.function(x[logged], "log2", list(self.log_floors.values()))
        for depth, layer in enumerate(self.layers, 1):
            with graph.layer(f"layer {depth}"):
                x = scaled(dense(graph, x, Kernel(layer.weights)), 1.0, layer.biases)
                x = graph.clip(x, 0.0, layer.ceiling) if layer.relu else x
        return graph.finish([x])


def chain_of(graph: Graph, features: tuple[str, ...]) -> Chain | None:
    """The graph unrolled into dense layers, without its quantizers' rounding.

    None unless all behind the logarithms or the decorrelation is sums, clipping and quantizers.
    """
    steps, chain, basis = list(graph.steps()), Chain(features, ()), np.arange(graph.n_inputs)
    first, results = steps[0] if steps else (None, slice(0))
    if isinstance(first, Decorrelation):
        chain, basis = replace(chain, decorrelation=first.binned), np.r_[steps.pop(0)[1]]
    elif isinstance(first, Function) and first.function == "log2" and (first.floors > 0).all():
        floors = {features[k]: float(floor) for k, floor in zip(first.operands, first.floors, strict=True)}
        chain, basis[first.operands] = replace(chain, log_floors=floors), np.r_[steps.pop(0)[1]]

    last_read = np.full(graph.n_values, -1)
    for at, (node, _) in enumerate(steps):
        last_read[node.operands] = at
    last_read[graph.outputs] = len(steps)
    # Each value is `forms` times the last layer's neurons, plus its offset.
    forms, offsets = _sparse(1.0, basis, np.arange(len(basis)), graph, len(basis)), np.zeros(graph.n_values)
    layers = []
    for at, (node, results) in enumerate(steps):
        if isinstance(node, Linear):
            sums = np.r_[results].reshape(node.biases.shape)[:, :, None]
            matrix = _sparse(node.weights[:, None], sums, node.operands[..., None], graph, graph.n_values)
            forms, offsets = forms + matrix @ forms, offsets + matrix @ offsets
            offsets[results] += node.biases.ravel()
            continue
        passing = np.flatnonzero(last_read[: results.start] > at)
        if (
            not isinstance(node, Clip | Quantize)
            or forms.shape[1] * (node.size + len(passing)) > _MOST_WEIGHTS
        ):
            return None
        layer, forms, offsets = _next_layer(graph, node, forms, offsets, np.r_[results, passing])
        layers.append(layer)
    weights, biases = forms[graph.outputs].toarray().T, offsets[graph.outputs]
    if not layers or biases.any() or not np.array_equal(weights, np.eye(len(biases))):
        layers.append(FloatLayer(weights, biases, False))
    return replace(chain, layers=tuple(layers))


def _next_layer(
    graph: Graph, node: Clip | Quantize, forms: Any, offsets: Array, values: Index
) -> tuple[FloatLayer, Any, Array]:
    """`values` are the node's, then those that pass it by. Each takes a ReLU, or two if it has no limit."""
    gains, shifts, low, high = (np.full(len(values), number) for number in (1.0, 0.0, -np.inf, np.inf))
    own = slice(node.size)
    low[own], high[own] = node.low, node.high
    if isinstance(node, Quantize):
        gains[own], shifts[own] = node.gains, node.offsets
        low[own], high[own] = np.ldexp([node.low, node.high], -node.fracs)
    sources = np.r_[node.operands, values[node.size :]]
    is_free = (low == -np.inf) & (high == np.inf)
    corners = np.where(is_free, 0.0, np.where(low > -np.inf, low, high))
    which = np.r_[: len(values), np.flatnonzero(is_free)]
    signs = np.r_[np.where((low > -np.inf) | is_free, 1.0, -1.0), -np.ones(is_free.sum())]
    weights = forms[sources[which]].toarray().T * gains[which] * signs
    biases, ceilings = (offsets[sources] * gains + shifts - corners)[which] * signs, (high - low)[which]
    layer = FloatLayer(
        weights, biases, True, float(ceilings[0]) if (ceilings == ceilings[0]).all() else ceilings
    )
    forms = _sparse(signs, values[which], np.arange(len(which)), graph, len(which))
    return layer, forms, np.bincount(values, corners, graph.n_values).astype(np.float64)


def _sparse(numbers: Any, rows: Index, columns: Index, graph: Graph, width: int) -> Any:
    """A matrix with a row for each value."""
    from scipy.sparse import csr_array

    numbers, rows, columns = (part.ravel() for part in np.broadcast_arrays(numbers, rows, columns))
    return csr_array((numbers, (rows, columns)), shape=(graph.n_values, width))
