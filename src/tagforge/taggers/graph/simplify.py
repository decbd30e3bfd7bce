"""Folds scales into the sums before them, and drops the nodes that no output reads."""

from dataclasses import replace

import numpy as np

from tagforge.taggers.graph import Arithmetic, Graph
from tagforge.taggers.graph.nodes import Array, Linear, Node, Quantize, Steps


def simplified(graph: Graph) -> Graph:
    return without_idle_nodes(_with_scales_folded(without_idle_nodes(graph)))


def _scale(node: Node) -> tuple[Array, Array] | None:
    """The gains and offsets, if the node begins by scaling each operand."""
    if isinstance(node, Quantize | Steps):
        return node.gains, node.offsets
    if isinstance(node, Linear) and node.is_elementwise:
        return np.broadcast_to(node.weights, node.biases.shape), node.biases
    return None


def _with_scales_folded(graph: Graph) -> Graph:
    """A sum takes over the scale that all its readers apply, as from a batch normalisation."""
    least, most = np.full((2, graph.n_values), np.inf), np.full((2, graph.n_values), -np.inf)
    for operands, scale in [*((node.operands, _scale(node)) for node in graph.nodes), (graph.outputs, None)]:
        for k, numbers in enumerate(scale or (np.ones(1), np.zeros(1))):
            np.minimum.at(least[k], operands, numbers)
            np.maximum.at(most[k], operands, numbers)
    wanted = np.where((least == most).all(axis=0), least, [[1.0], [0.0]])
    wanted[:, least[0] == np.inf] = np.nan

    gains, offsets = np.ones(graph.n_values), np.zeros(graph.n_values)
    nodes = []
    for node, results in graph.steps():
        if scale := _scale(node):
            left = scale[0] / gains[node.operands]
            node = _rescaled(node, left, scale[1] - left * offsets[node.operands])
        elif isinstance(node, Linear):
            gain, offset = wanted[:, results].reshape(2, *node.biases.shape)
            gain, offset = _foldable(node, gain, offset, graph.arithmetic)
            gains[results], offsets[results] = np.broadcast_to(gain, offset.shape).ravel(), offset.ravel()
            node = replace(node, weights=node.weights * gain, biases=node.biases * gain + offset)
        nodes.append(node)
    return replace(graph, nodes=tuple(nodes))


def _foldable(node: Linear, gains: Array, offsets: Array, arithmetic: Arithmetic) -> tuple[Array, Array]:
    """Lanes share their weights, and exact sums stay exact. A NaN stands for a result that nothing reads."""
    gain = np.fmax.reduce(gains, axis=1, keepdims=True)
    is_float = ~arithmetic.is_exact(node.weights).all(axis=(1, 2), keepdims=True) | (
        arithmetic is Arithmetic.FLOAT
    )
    is_shared = gain == np.fmin.reduce(gains, axis=1, keepdims=True)
    gain = np.where(is_shared & (gain != 0) & (is_float | (np.abs(np.frexp(gain)[0]) == 0.5)), gain, 1.0)
    is_short = arithmetic.is_exact(offsets).all(axis=(1, 2), keepdims=True)
    return gain, np.where((gains == gain) & (is_float | is_short), offsets, 0.0)


def _rescaled(node: Node, gains: Array, offsets: Array) -> Node:
    if isinstance(node, Quantize | Steps):
        return replace(node, gains=gains, offsets=offsets)
    if (gains == gains[:, :1]).all():
        return Linear(node.name, node.operands, gains[:, :1], offsets)
    alone = (-1, 1, 1)
    return Linear(node.name, node.operands.reshape(alone), gains.reshape(alone), offsets.reshape(alone))


def without_idle_nodes(graph: Graph) -> Graph:
    same = np.arange(graph.n_values)
    for node, results in graph.steps():
        if isinstance(node, Linear) and node.is_elementwise:
            is_identity = ((node.weights == 1) & (node.biases == 0)).ravel()
            same[results][is_identity] = same[node.operands.ravel()[is_identity]]
    is_kept = np.arange(graph.n_values) < graph.n_inputs
    is_kept[same[graph.outputs]] = True
    kept = []
    for node, results in reversed(list(graph.steps())):
        if is_kept[results].any():
            is_kept[results] = is_kept[same[node.operands]] = True
            kept.append(node)
    numbers = (np.cumsum(is_kept) - 1)[same]
    nodes = tuple(replace(node, operands=numbers[node.operands]) for node in reversed(kept))
    return replace(graph, nodes=nodes, outputs=numbers[graph.outputs])
