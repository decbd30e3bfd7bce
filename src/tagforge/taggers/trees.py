"""Trees with real thresholds and leaves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.ops import find_leaves

_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class FloatTree:
    """Laid out as `ir.ops.Tree`. `value` is also set on inner nodes where the source has it, else 0."""

    output: int
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: NDArray[np.float64]

    def leaves(self, columns: NDArray) -> NDArray[np.intp]:
        return find_leaves(columns, self.feature, self.threshold, self.left, self.right)


def summed_leaves(trees: Sequence[FloatTree], base: NDArray, rows: NDArray) -> NDArray[np.float64]:
    """Rows × scores. `rows` are contiguous, and already in the precision in which they are compared."""
    from tagforge.taggers.tree_walk import add_leaves

    margins = np.repeat(base[:, None].astype(np.float64), len(rows), axis=1)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        for tree in trees:
            splits = tree.feature, tree.threshold, tree.left, tree.right
            add_leaves(rows[block], *splits, tree.value, margins[tree.output, block])
    return np.ascontiguousarray(margins.T)
