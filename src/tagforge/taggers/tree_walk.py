"""The compiled walk of many rows through a float tree."""

import numpy as np
from numpy.typing import NDArray

from tagforge.system.jit import jit

_BLOCK = 64


@jit()
def add_leaves(
    values: NDArray,
    feature: NDArray,
    threshold: NDArray,
    left: NDArray,
    right: NDArray,
    leaf: NDArray,
    margins: NDArray,
) -> None:
    """A block of rows descends in step and without branches, with each leaf as its own child."""
    children, depths = np.empty(2 * len(feature), np.uint32), np.zeros(len(feature), np.int32)
    for node in range(len(feature)):
        children[2 * node] = children[2 * node + 1] = node
        if feature[node] >= 0:
            children[2 * node], children[2 * node + 1] = right[node], left[node]
            depths[left[node]] = depths[right[node]] = depths[node] + 1
    column, nodes, depth = np.maximum(feature, 0).astype(np.uint32), np.empty(_BLOCK, np.uint32), depths.max()
    for start in range(0, len(values), _BLOCK):
        block, sums = values[start : start + _BLOCK], margins[start : start + _BLOCK]
        nodes[:] = 0
        for _ in range(depth):
            for row in range(len(block)):
                at = nodes[row]
                nodes[row] = children[at + at + np.uint32(block[row, column[at]] < threshold[at])]
        for row in range(len(block)):
            sums[row] += leaf[nodes[row]]
