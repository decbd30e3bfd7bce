"""Bounds on a graph's values that hold for any inputs within given limits."""

import numpy as np

from tagforge.taggers.graph import Graph
from tagforge.taggers.graph.nodes import Array, Clip, Index, Linear

_MOST_COEFFICIENTS = 1 << 23


def traced_bounds(graph: Graph, values: Index, low: Array, high: Array) -> tuple[Array, Array]:
    """The least and greatest of `values`, given such limits `low` and `high` on all values up to them.

    Plain intervals widen by several bits a layer. Here each ReLU is held between two straight lines and
    the sums are traced back to the inputs, so that terms which cancel are seen to.
    """
    count, known = len(values), values.max() + 1
    greatest = np.r_[-low[values], high[values]]
    if 2 * count * graph.n_values <= _MOST_COEFFICIENTS:
        weights, constant = np.zeros((graph.n_values, 2 * count)), np.zeros(2 * count)
        weights[np.r_[values, values], np.arange(2 * count)] = np.repeat([-1, 1], count)
        for node, results in reversed(list(graph.steps())):
            if results.start >= known or not isinstance(node, Linear | Clip) or not weights[results].any():
                continue
            on_results, weights[results] = weights[results].copy(), 0
            if isinstance(node, Linear):
                constant += node.biases.ravel() @ on_results
                on_operands = node.weights[:, None] @ on_results.reshape(*node.biases.shape, -1)
            else:
                on_operands, offset = _through_clip(node, on_results, low[node.operands], high[node.operands])
                constant += offset
            np.add.at(weights, node.operands, on_operands)
            reached = high @ np.maximum(weights, 0) + low @ np.minimum(weights, 0)
            greatest = np.minimum(greatest, constant + reached)
    return -greatest[:count], greatest[count:]


def _through_clip(node: Clip, weights: Array, least: Array, most: Array) -> tuple[Array, Array]:
    """Weights on the operands, and a constant, that bound `weights` on the results from above."""
    corners = np.array([least, np.clip(node.low, least, most), np.clip(node.high, least, most), most])
    clipped = np.clip(corners, node.low, node.high)
    chord = (clipped[-1] - clipped[0]) / np.maximum(most - least, 1e-300)
    # The chord follows the outside of a bend. On its inside, the longer of the two arms does.
    bends_up = node.high == np.inf
    upper, lower = np.where(bends_up, chord, np.round(chord)), np.where(bends_up, np.round(chord), chord)
    above, below = (clipped - upper * corners).max(axis=0), (clipped - lower * corners).min(axis=0)
    slopes = np.where(weights > 0, upper[:, None], lower[:, None])
    return weights * slopes, above @ np.maximum(weights, 0) + below @ np.minimum(weights, 0)
