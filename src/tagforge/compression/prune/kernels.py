"""The loops over rows and nodes. Trees are in preorder, so a left child directly follows its parent."""

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.ops import LEAF
from tagforge.system.jit import jit

# Added to each leaf's curvature, in units of one row's weight.
RIDGE = 2.0


@jit()
def route(words: NDArray, feature: NDArray, threshold: NDArray, right: NDArray, reached: NDArray) -> None:
    for row in range(len(words)):
        node = 0
        while feature[node] != LEAF:
            node = node + 1 if words[row, feature[node]] < threshold[node] else right[node]
        reached[row] = node


@jit()
def totals(reached: NDArray, pull: NDArray, curvature: NDArray, count: int) -> NDArray:
    """Per node, the sums of `pull` and `curvature` over the rows that end there."""
    sums = np.zeros((count, 2))
    for row in range(len(reached)):
        node = reached[row]
        sums[node, 0] += pull[row]
        sums[node, 1] += curvature[row]
    return sums


@jit()
def move(reached: NDArray, change: NDArray, margins: NDArray, pull: NDArray, curvature: NDArray) -> None:
    """Add each leaf's `change` to its rows' margins, and follow with `pull` to first order."""
    for row in range(len(reached)):
        step = change[reached[row]]
        margins[row] += step
        pull[row] -= step * curvature[row]


@jit()
def best_pruning(
    sums: NDArray, right: NDArray, split_luts: NDArray, tree_luts: NDArray, price: float
) -> tuple[float, float, NDArray]:
    """The pruning with the most gain per LUT: its gain, its LUTs, and which nodes still split.

    A knapsack over branches finds the best pruning for each number k of splits, with LUTs at
    `price`. It costs `tree_luts[k]` and its nodes' `split_luts`.
    """
    count, sizes = len(right), len(tree_luts)
    net = np.full((count, sizes), -np.inf)
    paid = np.zeros((count, sizes))
    on_left = np.zeros((count, sizes), np.int64)
    most = np.zeros(count, np.int64)
    for node in range(count - 1, -1, -1):
        a, b = node + 1, right[node]
        if b != LEAF:
            for part in range(2):
                sums[node, part] = sums[a, part] + sums[b, part]
            most[node] = min(most[a] + most[b] + 1, sizes - 1)
            for i in range(most[a] + 1):
                for j in range(min(most[b] + 1, sizes - 1 - i)):
                    value, k = net[a, i] + net[b, j] - price * split_luts[node], i + j + 1
                    if value > net[node, k]:
                        net[node, k], on_left[node, k] = value, i
                        paid[node, k] = paid[a, i] + paid[b, j] + split_luts[node]
        net[node, 0] = sums[node, 0] ** 2 / (sums[node, 1] + RIDGE) / 2

    best_gain, best_luts = 0.0, 1.0
    splits = np.zeros(count, np.int64)
    for k in range(1, most[0] + 1):
        gain, luts = net[0, k] + price * paid[0, k] - net[0, 0], paid[0, k] + tree_luts[k]
        if gain * best_luts > best_gain * luts:
            best_gain, best_luts, splits[0] = gain, luts, k
    for node in range(count):
        if splits[node]:
            splits[node + 1] = on_left[node, splits[node]]
            splits[right[node]] = splits[node] - 1 - splits[node + 1]
    return best_gain, best_luts, splits > 0


@jit()
def worthwhile_splits(sums: NDArray, right: NDArray, split_price: float) -> tuple[NDArray, NDArray]:
    """Which nodes still split if each split must gain `split_price`, and the node that stands for each."""
    count = len(right)
    best, splits, merged_into = np.zeros(count), np.zeros(count, np.bool_), np.arange(count)
    for node in range(count - 1, -1, -1):
        a, b, divided = node + 1, right[node], -np.inf
        if b != LEAF:
            for part in range(2):
                sums[node, part] = sums[a, part] + sums[b, part]
            divided = best[a] + best[b] - split_price
        whole = sums[node, 0] ** 2 / sums[node, 1] / 2
        best[node], splits[node] = max(whole, divided), divided > whole
    for node in range(count):
        if right[node] != LEAF and not splits[node]:
            splits[node + 1] = splits[right[node]] = False
            merged_into[node + 1] = merged_into[right[node]] = merged_into[node]
    return splits, merged_into
