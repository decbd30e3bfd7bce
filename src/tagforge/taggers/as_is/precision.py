"""How finely each value of a graph is computed where it cannot be exact.

Each weight and each value gets the step at which its rounding adds the same noise to the outputs. Before a
quantizer, an error counts instead by the chance that it changes the step taken.
"""

from dataclasses import dataclass

import numpy as np

from tagforge.taggers.graph import Graph
from tagforge.taggers.graph.nodes import (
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

_TINY = 1e-30
# Values that barely move their readers on the trial rows may do so on others.
_LEAST_ACTIVITY = 0.25


@dataclass(frozen=True)
class Precision:
    """By value: its mean and spread on the trial rows, the error that each term may add, and its bits."""

    mean: Array
    spread: Array
    error: Array
    fracs: Index


def precision_for(graph: Graph, values: Array, noise: float, guard_bits: int, output_frac: int) -> Precision:
    """`values` are the graph's on trial rows. Before a quantizer, errors lie `guard_bits` below its step."""
    mean = values.mean(axis=1)
    # The fourth moment, because the limit is on the worst row.
    spread = np.maximum(np.square(np.square(values - mean[:, None])).mean(axis=1) ** 0.25, _TINY)
    # The inverse squares of each value's error and of its step.
    needs = np.zeros((graph.n_values, 2))
    needs[graph.outputs] = 1 / (noise**2 * len(graph.outputs)), 4.0**output_frac
    for node, results in reversed(list(graph.steps())):
        if isinstance(node, Quantize | Steps):
            density = _step_density(node, spread[node.operands]) * 2.0**guard_bits
            is_read = (needs[results, 0].reshape(density.shape) > 0) & (node.gains != 0)
            passed = (np.maximum(density, _TINY) ** 2 * is_read)[..., None] * [16.0, 1.0]
        else:
            passed = _passed_back(node, values, needs[results])
        np.add.at(needs, node.operands, np.where(passed > 0, np.clip(passed, _TINY**2, _TINY**-2), 0))
    with np.errstate(divide="ignore"):
        error, step = (needs**-0.5).T
    return Precision(mean, spread, error, frac_of_step(step))


def frac_of_step(step: Array) -> Index:
    return np.round(-np.log2(np.clip(step, _TINY, 1 / _TINY))).astype(np.int64)


def _step_density(node: Quantize | Steps, spread: Array) -> Array:
    """Steps per unit of each operand."""
    if isinstance(node, Quantize):
        return np.abs(node.gains) * 2.0**node.fracs
    count = np.isfinite(node.edges).sum(axis=1, keepdims=True)
    width = np.abs(np.where(np.isfinite(node.edges), node.edges, 0)).max(axis=1, keepdims=True, initial=0)
    return (
        count
        * np.abs(node.gains)
        / np.maximum(4 * spread * np.abs(node.gains), np.clip(width / 16, 2.0**-10, 1))
    )


def _passed_back(node: Node, values: Array, needs: Array) -> Array:
    """The operands' needs, from those of the results."""
    if isinstance(node, Linear):
        squares, needs = node.weights[:, None] ** 2, needs.reshape(*node.biases.shape, 2)
        if node.is_elementwise:
            return squares * needs
        # A bit of a value widens every adder that it feeds, so it is worth that many bits of weights.
        return squares @ needs[..., :1] * [1, 1 / node.biases.shape[2]]
    x = values[node.operands]
    if isinstance(node, Clip):
        is_active = (node.low[:, None] < x) & (x < node.high[:, None])
        return needs * np.column_stack([np.maximum(is_active.mean(axis=1), _LEAST_ACTIVITY), np.ones(len(x))])
    if isinstance(node, Extremum):
        return np.broadcast_to(needs[:, None], (*node.operands.shape, 2))
    if isinstance(node, Product):
        return needs[:, None] * np.maximum(np.square(x[:, ::-1]).max(axis=2, keepdims=True), 2.0**-8)
    if isinstance(node, Function):
        nudge = np.maximum(np.abs(x), 1e-9) * 1e-4
        slopes = (node.evaluate(x + nudge) - node.evaluate(x)) / nudge
        return needs * np.maximum(np.square(slopes).max(axis=1, keepdims=True), 2.0**-8)
    return np.broadcast_to(needs.max(axis=0), (*node.operands.shape, 2))
