"""The teacher's trees on a grid of thresholds, with the leaf that each training row reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.prune import kernels
from tagforge.compression.prune.thresholds import comparator_luts, snap
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Words
from tagforge.taggers.as_is.forest import reachable_part, threshold_words
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.trees import FloatTree

# Boosting puts the trees that matter first.
_MOST_TREES = 600


def leaves_reached(tree: FloatTree, words: Words) -> NDArray:
    reached = np.empty(len(words), np.uint16 if len(tree.feature) <= 1 << 16 else np.uint32)
    kernels.route(words, tree.feature, tree.threshold, tree.right, reached)
    return reached


def pruned(tree: FloatTree, splits: NDArray[np.bool_]) -> FloatTree:
    """The part of a tree that `splits` spans."""
    kept = np.sort(np.concatenate([[0], tree.left[splits], tree.right[splits]]))
    inner = splits[kept]
    feature, left, right = (
        np.where(inner, values, LEAF).astype(np.int32)
        for values in (tree.feature[kept], *np.searchsorted(kept, [tree.left[kept], tree.right[kept]]))
    )
    return FloatTree(tree.output, feature, tree.threshold[kept] * inner, left, right, np.zeros(len(kept)))


@dataclass(frozen=True)
class TreePool:
    """`comparators[t]` numbers the comparison of each node of tree t. Leaves have number 0, which is free."""

    trees: list[FloatTree]
    reached: list[NDArray[np.unsignedinteger]]
    comparators: list[NDArray[np.intp]]
    comparator_luts: NDArray[np.float64]

    @staticmethod
    def of(
        forest: FloatForest,
        ports: Sequence[Port],
        words: Words,
        looseness: float,
        most_trees: int | None = _MOST_TREES,
    ) -> "TreePool":
        fracs = np.array([port.type.frac for port in ports])
        ranges = [port.type.range for port in ports]
        ordered = np.sort(words.T, axis=1)
        trees = []
        for score in range(forest.n_scores):
            own = [tree for tree in forest.trees if tree.output == score]
            for tree in own[: most_trees and max(most_trees // forest.n_scores, 20)]:
                tree = reachable_part(tree, threshold_words(tree.threshold, fracs[tree.feature]), ranges)
                tree = reachable_part(tree, _snapped(tree, ordered, looseness), ranges)
                if len(tree.feature) > 1:
                    trees.append(replace(tree, feature=tree.feature.astype(np.int32)))
        numbers = {(LEAF, 0.0): 0}
        comparators = [
            np.array(
                [
                    numbers.setdefault(test, len(numbers))
                    for test in zip(tree.feature.tolist(), tree.threshold.tolist(), strict=True)
                ]
            )
            for tree in trees
        ]
        luts = [0 if k == LEAF else comparator_luts(int(threshold), ranges[k]) for k, threshold in numbers]
        reached = [leaves_reached(tree, words) for tree in trees]
        return TreePool(trees, reached, comparators, np.array(luts, dtype=np.float64))


def _snapped(tree: FloatTree, ordered: Words, looseness: float) -> NDArray[np.float64]:
    thresholds = tree.threshold.copy()
    for k in np.unique(tree.feature[tree.feature != LEAF]):
        nodes = tree.feature == k
        thresholds[nodes] = snap(thresholds[nodes].astype(np.int64), ordered[k], looseness)
    return thresholds
